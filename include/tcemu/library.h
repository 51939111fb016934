/* Which plan a card's GEMM library gives a PyTorch call. docs/reference/plan-tables.md has the
 * format of the tables, and docs/results/cublas.md says how often they are right. */
#ifndef TCEMU_LIBRARY_H
#define TCEMU_LIBRARY_H

#include <tcemu/gemm.h>

TCEMU_BEGIN_DECLS

typedef struct tcemu_library tcemu_library;

/* What the operands do not tell. Set `size` to the struct's; all zero are PyTorch's defaults. */
typedef struct tcemu_library_options {
    size_t size;
    /* Bytes to which the operands' addresses on the card are aligned. 0 for a fresh tensor's. */
    size_t alignment;
    bool allow_tf32;
    bool fast_accumulation;        /* use_fast_accum of _scaled_mm. */
    bool f16_accumulation;         /* allow_fp16_accumulation. */
    bool full_precision_reduction; /* allow_*_reduced_precision_reduction is False. */
    bool no_split_k;               /* So is its second part, allow_splitk. */
    bool matrix_vector;            /* The call is mv or addmv, with n = 1. */
    /* Nonzero if no element of A or B has its sign set. For k = 1 in f32, all kernels then agree.
     */
    int unsigned_operands;
} tcemu_library_options;

/* Set `size` to the struct's. */
typedef struct tcemu_library_choice {
    size_t size;
    /* Constant. Its unit is the one to run. */
    const tcemu_instruction *instruction;
    tcemu_evidence evidence; /* Recorded, inferred, literature or assumed. */
    char source[256];        /* The card, the library's version and the call recorded, in words. */
    /* What the card launched for that call, or NULL if that is unknown. It lasts as long as the
     * library. */
    const char *kernel;
} tcemu_library_choice;

/* Takes any name that tcemu_model_find does, and reads the tables built in for that card, which
 * takes some milliseconds. An architecture or a target is no card, and has none. */
TCEMU_API tcemu_status tcemu_library_create(const char *gpu, tcemu_library **library,
                                            tcemu_error *error);
TCEMU_API void tcemu_library_free(tcemu_library *library);

/* Adds a copy of a table that validate/pytorch wrote for this card. Where two tables fit a call
 * equally well, the later wins. After a failure the library is as it was. */
TCEMU_API tcemu_status tcemu_library_add_table(tcemu_library *library, const char *text,
                                               size_t length, tcemu_error *error);

/* Overwrites `plan` with the one for the product that `args` describes, as PyTorch would hold it:
 * with the tensors' own strides and formats, `bias` for a one-dimensional addend and `c` for any
 * other. No data is read: a pointer only tells that an optional operand is there, and those of A, B
 * and D may be NULL. `options` may be NULL. A card without a table gets one chain, as assumed. A
 * library may be asked from several threads at once. */
TCEMU_API tcemu_status tcemu_library_plan(const tcemu_library *library, const tcemu_gemm_args *args,
                                          const tcemu_library_options *options, tcemu_plan *plan,
                                          tcemu_library_choice *choice, tcemu_error *error);

TCEMU_END_DECLS
#endif
