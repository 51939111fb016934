/* The plans that a GEMM library plausibly takes for a call whose own is not recorded.
 * docs/reference/unknown-orders.md sums them up, and docs/results/drift.md has how well they hold.
 */
#ifndef TCEMU_SELECT_PLAUSIBLE_H
#define TCEMU_SELECT_PLAUSIBLE_H

#include "select/cublas/tables_of_card.h"

enum {
    TCEMU_MOST_PLAUSIBLE = 80
};

typedef struct tcemu_plausible {
    tcemu_recipe recipe;
    const char *reason; /* What such a kernel does, and where it is known from. */
    bool is_far;        /* It differs from one chain by more than the roundings of f32 sums. */
} tcemu_plausible;

/* No two are equal. The first is the plan that the call gets when nobody asks for another. */
typedef struct tcemu_plausibles {
    tcemu_plausible items[TCEMU_MOST_PLAUSIBLE];
    size_t count;
} tcemu_plausibles;

typedef struct tcemu_open_call {
    const tcemu_library *library;
    const tcemu_call *call;
    const tcemu_library_options *options;
    bool keeps_instruction; /* The caller has fixed the unit, so that only the order is open. */
} tcemu_open_call;

/* Each adds to a list that has its first. The kinds of kernel that the vendor's libraries have: */
void tcemu_add_usual_plans(const tcemu_open_call *open, tcemu_plausibles *list);
/* What the card's tables have for sizes nearby. This takes a dozen searches. */
void tcemu_add_nearby_plans(const tcemu_open_call *open, tcemu_plausibles *list);

/* The one that a variant takes: see tcemu_request. */
const tcemu_plausible *tcemu_plan_of_variant(const tcemu_open_call *open,
                                             const tcemu_plausibles *list, size_t variant);

/* Random bits that depend on the arguments alone, so that a variant always chooses alike. */
uint64_t tcemu_variant_bits(const tcemu_model *model, size_t variant, const size_t *sizes,
                            size_t count);

/* Which plan is wanted of an open call, and what comes back. */
typedef struct tcemu_plan_wish {
    size_t variant; /* These two are tcemu_request's. */
    size_t plausible;
    bool keeps_instruction;

    bool is_open, took_another;
    size_t count; /* Of the plausible plans. It is 0 unless one was asked for. */
} tcemu_plan_wish;

/* tcemu_library_plan, with a wish, which may be NULL. */
tcemu_status tcemu_library_choose(const tcemu_library *library, const tcemu_gemm_args *args,
                                  const tcemu_library_options *options, tcemu_plan_wish *wish,
                                  tcemu_plan *plan, tcemu_library_choice *choice,
                                  tcemu_error *error);

#endif
