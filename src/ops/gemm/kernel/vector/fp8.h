/* The fused block of FP8 and FP6 elements. As in fused32.h, a block has L products, E is the
 * largest exponent among its terms, each term is cut F bits below 2^E, and a "field" is an exponent
 * as f32 stores it. These formats' range is so small that nothing is scaled.
 *
 * The paths take only finite elements whose last bits, with their scales, lie at 2^-50 or above and
 * whose values lie below 2^40, and a c that is zero or between 2^-77 and 2^100. Every sum is then a
 * multiple of 2^-100 and below 2^121, so that no limit of the accumulator's can matter. */
#ifndef TCEMU_OPS_GEMM_KERNEL_VECTOR_FP8_H
#define TCEMU_OPS_GEMM_KERNEL_VECTOR_FP8_H

#include "ops/gemm/kernel/vector/fused32.h"
#include "ops/gemm/kernel/vector/slices.h"

enum {
    LEAST_BIT = -50,
    MOST_EXPONENT = 39,
    /* Stands for E in a block of zeros. */
    LEAST_E = 2 * LEAST_BIT,
    /* The level of a zero. No two other levels add up to it. */
    NO_LEVEL = 63,
    NOT_ZERO = 64,
    MOST_BLOCKS = SLICE_DEPTH / 16
};

/* How to take one operand's codes apart. */
typedef struct fp8_format {
    int fraction_bits, width; /* The second counts all but the sign. */
    int largest;              /* The largest finite code. */
    int least_scale, most_scale;
    float unbias;
    /* For the least 16 codes: what is added to make the code of a normal number, in a format whose
     * bias is greater by `fraction_bits`. And for each fraction: its significand's trailing zeros.
     */
    uint8_t normalizers[16], trailing_zeros[16];
} fp8_format;

typedef struct fp8_rules {
    fp8_format a, b;
    size_t block_size;
    size_t scale_block; /* 0 without scales. */
    int fraction_bits;
    int rebias; /* From the sum of two bytes of `exponents` to their product's field. */
    int least_product_exponent, least_product_bit;
    uint32_t kept; /* The bits of an f32 that a result keeps. */
} fp8_rules;

/* A's byte planes hold each byte four times. B's hold vector v's in byte v.
 *
 * `exponents`: 0 for a zero, and otherwise NOT_ZERO plus the code's exponent field, or 1 for a
 * subnormal. So the sum of two has its top bit set unless their product is zero.
 * `levels`: the sign in the top bit, and below it, how far an element's lowest set bit lies above
 * its format's. Only the short path has them.
 * `scales`: for each block, the scale's exponent where f32 has its field. Only the long path's. */
typedef struct fp8_a {
    ints scales[MOST_BLOCKS];
    words values[SLICE_DEPTH], exponents[SLICE_DEPTH], levels[SLICE_DEPTH];
} fp8_a;

typedef struct fp8_b {
    ints scales[MOST_BLOCKS][VECTORS];
    floats values[SLICE_DEPTH][VECTORS];
    words exponents[SLICE_DEPTH], levels[SLICE_DEPTH];
} fp8_b;

/* As in slice_kernel. For the long path, A's values have the form that drops_tiny_terms describes.
 */
void ISA(set_up_fp8)(const tcemu_unit *unit, void *rules);
bool ISA(prepare_short_a)(const void *rules, const slice *codes, void *a);
bool ISA(prepare_short_b)(const void *rules, const slice codes[VECTORS], void *b);
bool ISA(prepare_long_a)(const void *rules, const slice *codes, void *a);
bool ISA(prepare_long_b)(const void *rules, const slice codes[VECTORS], void *b);

#endif
