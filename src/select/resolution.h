/* A choice as it is being made, and the resolver's steps. */
#ifndef TCEMU_SELECT_RESOLUTION_H
#define TCEMU_SELECT_RESOLUTION_H

#include "ops/gemm/plan.h"
#include "ops/gemm/shapes.h"
#include "select/card.h"
#include "select/plausible.h"
#include "unit/unit.h"

/* Each of A and B may be quantised or rounded, and then each input flattened. */
enum {
    TCEMU_MOST_COPIES = 2 * 2 + TCEMU_MATMUL_INPUTS
};

/* The pairs are for A and B. */
typedef struct tcemu_resolution {
    tcemu_choice choice; /* First, so that a choice's address is its resolution's. */
    const tcemu_card *card;
    bool has_operands;
    bool is_outline; /* The operands have shapes and formats, but no elements to read. */

    /* The request, and what its words say. */
    tcemu_request request;
    tcemu_format asked[2];
    const tcemu_block_format *block_formats[2];
    bool asks_library, forbids_tf32;
    bool changes_plan; /* Something follows the library's plan, or stands in its place. */
    tcemu_library_options switches;
    tcemu_plan_wish wish;

    bool is_plain[2];       /* The data is plain numbers, which suggest no format. */
    tcemu_format stored[2]; /* The data's, or what plain numbers count as. */
    tcemu_unit unit;
    tcemu_plan plan;
    tcemu_phrase plan_source;

    void *copies[TCEMU_MOST_COPIES];
    int copy_count;
} tcemu_resolution;

/* request.c */
tcemu_status tcemu_read_request(tcemu_resolution *self, const tcemu_card *card,
                                const tcemu_request *request, tcemu_error *error);
tcemu_status tcemu_change_unit(const tcemu_request *request, tcemu_unit *unit, tcemu_error *error);
/* `library_plan` is what the word for the library's plan stands for. */
tcemu_status tcemu_change_plan(tcemu_resolution *self, const tcemu_plan *library_plan,
                               tcemu_error *error);

/* instruction.c. A format may be TCEMU_NO_FORMAT, and `name` NULL. */
tcemu_status tcemu_find_for_formats(const tcemu_resolution *self, const char *name,
                                    const tcemu_format formats[2],
                                    const tcemu_instruction **instruction, tcemu_error *error);
tcemu_status tcemu_find_for_data(tcemu_resolution *self, tcemu_error *error);
/* The format that every instruction of the request's name takes for an operand, if there is one. */
tcemu_format tcemu_format_by_name(const tcemu_resolution *self, tcemu_operand operand);
bool tcemu_name_states(const tcemu_resolution *self, tcemu_format format);

/* as_library.c: the instruction and the plan, where a library has a say in them. */
tcemu_status tcemu_choose_as_library(tcemu_resolution *self, tcemu_plan *plan, tcemu_error *error);

/* operands.c */
tcemu_status tcemu_quantize_operands(tcemu_resolution *self, tcemu_error *error);
tcemu_status tcemu_round_operands(tcemu_resolution *self, tcemu_error *error);
tcemu_status tcemu_limit_k(tcemu_resolution *self, tcemu_error *error);
/* The flat arguments of tcemu_choice_flatten, with the strides that its copies would have. */
tcemu_gemm_args tcemu_flat_outline(tcemu_matmul_args *args);

/* range.c */
tcemu_status tcemu_check_ranges(tcemu_resolution *self, tcemu_error *error);

static inline tcemu_format tcemu_input_of(const tcemu_unit *unit, int operand)
{
    return operand ? unit->b_format : unit->a_format;
}

static inline tcemu_tensor *tcemu_factor_of(tcemu_resolution *self, int operand)
{
    return operand ? &self->choice.args.b : &self->choice.args.a;
}

static inline tcemu_tensor *tcemu_scale_of(tcemu_resolution *self, int operand)
{
    return operand ? &self->choice.args.scale_b : &self->choice.args.scale_a;
}

static inline bool tcemu_is_wide(tcemu_format format)
{
    return format == TCEMU_F32 || format == TCEMU_F64;
}

#endif
