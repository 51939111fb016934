/* A unit as plain data. docs/reference/arithmetic.md defines each field. */
#ifndef TCEMU_UNIT_UNIT_H
#define TCEMU_UNIT_UNIT_H

#include "format/formats.h"

#include <tcemu/unit.h>

typedef enum tcemu_summation {
    TCEMU_SUM_FUSED,
    TCEMU_SUM_FMA,
    TCEMU_SUM_EXACT,
    TCEMU_SUM_INTEGER,
    TCEMU_SUM_PAIRWISE,
    TCEMU_SUM_STAGED
} tcemu_summation;

enum {
    TCEMU_MAX_BLOCK_SIZE = 256,
    TCEMU_ALL_OF_K = 0,
    TCEMU_FULL_WIDTH = 0,
    TCEMU_UNLIMITED = -1,
    TCEMU_NO_FLOOR = -100000,
    /* A term is cut by any tcemu_rounding, or by this. */
    TCEMU_STICKY = TCEMU_DOWN + 1
};

typedef enum tcemu_carry_overflow {
    TCEMU_CARRY_WRAPS,
    TCEMU_CARRY_SATURATES
} tcemu_carry_overflow;

typedef enum tcemu_c_join {
    TCEMU_C_WITH_PRODUCTS,
    TCEMU_C_AFTER_STEP
} tcemu_c_join;

typedef enum tcemu_nan_rule {
    TCEMU_NAN_ALL_ONES,
    TCEMU_NAN_QUIET,
    TCEMU_NAN_NEGATIVE_QUIET,
    TCEMU_NAN_PROPAGATE
} tcemu_nan_rule;

typedef enum tcemu_stage_join {
    TCEMU_JOIN_BEFORE_C,
    TCEMU_JOIN_WITH_C
} tcemu_stage_join;

typedef enum tcemu_join_rounding {
    TCEMU_JOIN_DOWN,
    TCEMU_JOIN_ONES_COMPLEMENT
} tcemu_join_rounding;

/* A group holds 2 to the power of this many elements. */
typedef enum tcemu_sparsity {
    TCEMU_DENSE,
    TCEMU_SPARSE_1_OF_2,
    TCEMU_SPARSE_2_OF_4,
    TCEMU_SPARSE_4_OF_8
} tcemu_sparsity;

typedef enum tcemu_product_rule {
    TCEMU_PRODUCT_MULTIPLY,
    TCEMU_PRODUCT_XOR
} tcemu_product_rule;

/* Every field is as wide as an int, booleans too, so that one table can set them all. */
struct tcemu_unit {
    tcemu_format a_format, b_format, accumulator;
    tcemu_format c_format, d_format; /* TCEMU_NO_FORMAT for the accumulator's. */
    int widen_c;
    tcemu_format widen_to;
    tcemu_summation summation;

    int block_size, blocks_per_step, interleave;
    tcemu_c_join c_join;

    int fraction_bits;
    int term_rounding;
    int normalize_products;
    int exponent_floor;
    int carry_bits;
    tcemu_carry_overflow carry_overflow;

    tcemu_rounding rounding;
    int result_bits;
    tcemu_overflow overflow;
    int flush_inputs, flush_outputs;
    tcemu_nan_rule nan;

    tcemu_format scale_format;
    int scale_block, group_size;

    tcemu_sparsity sparsity;
    tcemu_product_rule product;

    int unsigned_zero;

    /* Only TCEMU_SUM_STAGED reads these. A zero turns each off. */
    int stage_size, stage_alternates;
    tcemu_stage_join stage_join;
    tcemu_join_rounding join_rounding;
    int c_headroom, c_reach, sum_guard_bits, normalized_bits;
    tcemu_format round_through;
    int product_overflow, flush_c, signed_underflow;
    int nan_tag, tag_invalid;
};

/* How many products are taken at once. 0 if all of them are. */
static inline size_t tcemu_step_size(const tcemu_unit *unit)
{
    return (size_t)unit->block_size * (size_t)unit->blocks_per_step;
}

/* Where in a step the product at `position` of `block` stands. */
static inline size_t tcemu_step_index(const tcemu_unit *unit, int block, int position)
{
    int run = unit->interleave ? unit->interleave : unit->block_size;
    int index = (position / run * unit->blocks_per_step + block) * run + position % run;
    return (size_t)index;
}

/* Whether it aligns terms, and so has an F. */
static inline bool tcemu_unit_aligns(const tcemu_unit *unit)
{
    return unit->summation == TCEMU_SUM_FUSED || unit->summation == TCEMU_SUM_STAGED;
}

/* Whether each step's D, narrower than the accumulator, is the next step's C. */
static inline bool tcemu_narrows_each_step(const tcemu_unit *unit)
{
    return unit->d_format && unit->d_format == unit->c_format &&
           unit->d_format != unit->accumulator;
}

static inline int tcemu_result_bits(const tcemu_unit *unit)
{
    int full = tcemu_formats[unit->accumulator].fraction_bits;
    bool shortened = unit->result_bits != TCEMU_FULL_WIDTH && unit->result_bits < full;
    return shortened ? unit->result_bits : full;
}

#endif
