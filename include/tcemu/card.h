/* The resolver: the one place that turns a GPU's name and a request into a unit, a plan and their
 * evidence. docs/reference/choosing.md gives its rules. Its messages name a field of the request or
 * of the operands in backquotes, so that a front end can put its own option there. */
#ifndef TCEMU_CARD_H
#define TCEMU_CARD_H

#include <tcemu/library.h>
#include <tcemu/matmul.h>
#include <tcemu/quantize.h>

TCEMU_BEGIN_DECLS

/* A model, and what is recorded of the libraries of the card that was named. */
typedef struct tcemu_card tcemu_card;

/* Takes any name that tcemu_model_find does. Its tables are read when they are first needed. */
TCEMU_API tcemu_status tcemu_card_create(const char *gpu, tcemu_card **card, tcemu_error *error);
TCEMU_API void tcemu_card_free(tcemu_card *card);
TCEMU_API const tcemu_model *tcemu_card_model(const tcemu_card *card);

/* What CUDA reports of a card, and what libraries choose their kernels by. */
typedef struct tcemu_card_facts {
    const char *name; /* As the driver gives it. */
    int major, minor; /* The compute capability. */
    int multiprocessors, threads_per_multiprocessor;
    size_t shared_memory_per_block; /* The most that a kernel can ask for, in bytes. */
    size_t shared_memory_per_multiprocessor, l2_cache, memory;
} tcemu_card_facts;

/* They are constant, and NULL unless the card is NVIDIA's. An architecture, a target or a card that
 * models/cards.c lacks gets those of the nearest card there, and `*own` is then false. `own` may be
 * NULL. */
TCEMU_API const tcemu_card_facts *tcemu_card_properties(const tcemu_card *card, bool *own);

/* As tcemu_library_add_table. */
TCEMU_API tcemu_status tcemu_card_add_table(tcemu_card *card, const char *text, size_t length,
                                            tcemu_error *error);

/* The card that a table names, with that table added. */
TCEMU_API tcemu_status tcemu_card_of_table(const char *text, size_t length, tcemu_card **card,
                                           tcemu_error *error);

/* Sets `chosen` for each of the cards in a comparison: whether to add this table to it. A table is
 * for the cards that are named as it is, or else by its card's short name ("t4" for "Tesla T4"), or
 * else by its architecture or target. It is an error if there are none. Cards that all have one
 * name are all chosen, and tcemu_card_add_table then judges. */
TCEMU_API tcemu_status tcemu_cards_for_table(const char *text, size_t length,
                                             const tcemu_card *const *cards, size_t count,
                                             bool *chosen, tcemu_error *error);

/* Who wants the product. */
typedef enum tcemu_role {
    /* Someone who wants it from the matrix unit: as the bare instruction, unless a plan is named.
     */
    TCEMU_ROLE_DIRECT,
    /* The others are a framework's, whose tensors keep their formats as they would on the card: */
    TCEMU_ROLE_LIBRARY_CALL, /* a call of the GEMM library; */
    TCEMU_ROLE_KERNEL_PART,  /* a part of another kernel, on the matrix unit; */
    TCEMU_ROLE_SCALAR_PART   /* a part of a kernel that uses fused multiply-adds alone. */
} tcemu_role;

/* Set `size` to the struct's. What is zero or NULL is left to the resolver. */
typedef struct tcemu_request {
    size_t size;
    tcemu_role role;
    /* The framework lets an MI200 multiply f16 as bf16, as PyTorch does in a backward pass. */
    bool bf16_alternate;
    /* The caller will point out each value that a format loses, so none is refused. */
    bool shows_overflow;

    const char *instruction; /* As for tcemu_instruction_find. */
    /* For A and B: the name of a format, or of a block format to quantise to. */
    const char *in_format[2];
    tcemu_format acc_format, out_format;
    /* For A and B. If set, the operand is plain numbers, such as text, that suggest no format. They
     * follow the other operand, and count as this format if that is plain numbers too. */
    tcemu_format plain_numbers[2];
    tcemu_scale_rule scale_rule; /* These two are for quantising. */
    double tensor_scale;

    const tcemu_unit *unit;   /* In place of an instruction, and so of the formats too. */
    const char *unit_changes; /* Such as "fraction_bits=24,rounding=up". */

    const tcemu_plan *plan;
    /* Words for tcemu_plan_apply, which change `plan`. One may be "cublas", for the library's plan,
     * followed by any of fast-accumulation, full-precision-reduction, no-split-k and no-tf32. */
    const char *plan_text;
    const tcemu_library_options *switches; /* The framework's. */

    size_t k_limit; /* If not 0, only the first so many products of each sum are taken. */

    /* These three bear on a library's plan alone. If `library_rows` is not 0, every row of A gets
     * the plan that the library gives a call with so many rows. */
    size_t library_rows;
    /* Where the order is open (see tcemu_choice), and this is not 0: the plausible plan with this
     * number. Number 1 is the one that the call gets anyway, and the others are assumed. */
    size_t plausible;
    /* Or the one that a made-up library takes, which goes by the card, the call's sizes and this
     * number. Variant 1 prefers plans that are far from one chain, and 2 those that are near. The
     * operators other than GEMM follow this too. */
    size_t variant;
} tcemu_request;

/* What a request comes to. All that it points to lives as long as it and the operands do. */
typedef struct tcemu_choice {
    const tcemu_model *model;             /* NULL without a card. */
    const tcemu_instruction *instruction; /* NULL for a unit that was given. */
    const tcemu_unit *unit;
    bool changed; /* The unit is not the instruction's. */
    tcemu_evidence evidence;
    const char *source;
    /* For A and B: the format that the data is rounded to, and whether the resolver chose that
     * unasked, for data of another format or of none. */
    tcemu_format multiplied[2];
    bool defaulted[2];

    const tcemu_plan *plan; /* NULL if none was asked for, and so the bare instruction. */
    bool plan_from_library;
    tcemu_evidence plan_evidence;
    const char *plan_source;

    /* The result's format and shape, as numpy.matmul gives it. It has no data. */
    tcemu_tensor result;
    /* The product to run, in which vectors have become matrices. D has no data. */
    tcemu_matmul_args args;
    /* For A and the transpose of B. `format` is NULL unless the resolver quantised that operand. */
    tcemu_blocks blocks[2];

    /* The library's plan for this call is not recorded, and others are plausible too. They are
     * counted only for a request with `plausible` or `variant`. */
    bool order_is_open;
    size_t plausible_count;
} tcemu_choice;

/* Chooses for a product. D may be absent, and is then row-major. Elements are read to quantise them
 * and to see that they fit a format that nobody asked for, unless an operand has no data.
 *
 * With NULL operands, this only finds the unit. With a NULL card, the unit is the request's, or the
 * default one with its changes. With none of the three, the operands are made ready and no unit is
 * chosen. */
TCEMU_API tcemu_status tcemu_resolve(const tcemu_card *card, const tcemu_request *request,
                                     const tcemu_matmul_args *operands, tcemu_choice **choice,
                                     tcemu_error *error);
TCEMU_API void tcemu_choice_free(tcemu_choice *choice);

/* Refuses what tcemu_resolve would refuse for any operands. `formats`, if not NULL, receives those
 * that the request fixes for A and B, or TCEMU_NO_FORMAT where the data decides. */
TCEMU_API tcemu_status tcemu_request_check(const tcemu_card *card, const tcemu_request *request,
                                           tcemu_format formats[2], tcemu_error *error);

/* Computes the product into `d`, which is laid out as the choice's result. */
TCEMU_API tcemu_status tcemu_choice_run(const tcemu_choice *choice, void *d,
                                        const tcemu_context *context, tcemu_error *error);

/* The product as the analyses take it, with its plan. An input is copied if no one stride steps
 * through its batch. `d` may be NULL where nothing will be written, and `args` needs its size. */
TCEMU_API tcemu_status tcemu_choice_flatten(tcemu_choice *choice, void *d,
                                            const tcemu_context *context, tcemu_gemm_args *args,
                                            tcemu_error *error);

TCEMU_END_DECLS
#endif
