/* Products with a wrong bit inside the matrix unit. docs/guides/faults.md is the manual.
 *
 * - A product that is infinite or NaN has only its sign struck. One whose exponent a fault takes
 *   past 2047 is infinite.
 * - An accumulator that a fault makes NaN comes out as the unit's own NaN, unless the unit passes
 *   NaNs on.
 * - A sparse unit keeps the pattern of the healthy A. A product that it does not store cannot be
 *   struck.
 */
#ifndef TCEMU_FAULT_H
#define TCEMU_FAULT_H

#include <tcemu/gemm.h>

TCEMU_BEGIN_DECLS

#define TCEMU_MAX_FAULTS 1024
/* In place of a fault's batch, row, column or k: all of them. */
#define TCEMU_EVERY SIZE_MAX

typedef enum tcemu_fault_target {
    /* A factor's code, after the input cast. TF32 has 32 bits, of which the low 13 are ignored. */
    TCEMU_FAULT_A,
    TCEMU_FAULT_B,
    /* Before any block scale and alignment. From bit 0 up: the whole unnormalised significand, the
     * sum of the two biased exponents, and the sign. An integer product is in two's complement, as
     * wide as its factors together. */
    TCEMU_FAULT_PRODUCT,
    TCEMU_FAULT_ACCUMULATOR /* Its code, after the block that holds product k. */
} tcemu_fault_target;

typedef enum tcemu_fault_effect {
    TCEMU_FLIP,
    TCEMU_STUCK_AT_0,
    TCEMU_STUCK_AT_1
} tcemu_fault_effect;

/* Set `size` to the struct's. Functions take an array of these, and apply them in its order. */
typedef struct tcemu_fault {
    size_t size;
    tcemu_fault_target target;
    tcemu_fault_effect effect;
    int bit;                   /* 0 is the least significant. */
    size_t batch, row, column; /* The output whose sum it strikes. */
    size_t k;
} tcemu_fault;

/* "a", "b", "product" and "accumulator", then NULL. */
TCEMU_API const char *tcemu_fault_target_name(tcemu_fault_target target);

/* How many bits the target has in this unit. 0 if either is not valid. */
TCEMU_API int tcemu_fault_width(const tcemu_unit *unit, tcemu_fault_target target);

/* tcemu_gemm, with faults. */
TCEMU_API tcemu_status tcemu_gemm_inject(const tcemu_unit *unit, const tcemu_gemm_args *args,
                                         const tcemu_fault *faults, size_t fault_count,
                                         tcemu_error *error);

TCEMU_END_DECLS
#endif
