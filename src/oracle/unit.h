/* The oracle's own copy of a unit's parameters. docs/reference/arithmetic.md defines them. */
#ifndef TCEMU_ORACLE_UNIT_H
#define TCEMU_ORACLE_UNIT_H

#include "oracle/number.h"

#include <limits.h>
#include <tcemu/unit.h>

/* An integer parameter that is set to its word: "none", "all", "full" or "unlimited". */
#define ORACLE_UNSET INT_MIN

typedef struct oracle_block oracle_block;

/* Returns the block's result, as a code of the accumulator. */
typedef uint64_t (*oracle_summation)(const oracle_block *block);

typedef enum oracle_nan_rule {
    ORACLE_ALL_ONES,
    ORACLE_QUIET,
    ORACLE_NEGATIVE_QUIET,
    ORACLE_PROPAGATE
} oracle_nan_rule;

typedef struct oracle_stages {
    int size, c_headroom, c_reach, sum_guard_bits, normalized_bits, nan_tag;
    bool alternates, join_with_c, ones_complement;
    bool product_overflow, flush_c, signed_underflow, tag_invalid;
    tcemu_format round_through;
} oracle_stages;

typedef struct oracle_unit {
    tcemu_format a_format, b_format, c_format, d_format, scale_format, widen_to;
    oracle_summation sum;
    int block_size, blocks_per_step, interleave, scale_block;
    int sparse_group; /* 0 if dense. */
    bool xors;
    bool c_after_step, widen_c, flush_inputs, flush_outputs, unsigned_zero;
    oracle_target result; /* The accumulator, and how a block is rounded to it. */
    oracle_nan_rule nan;

    int fraction_bits, exponent_floor, carry_bits, group_size;
    tcemu_rounding term_rounding;
    bool sticky, normalize_products, carry_saturates;
    oracle_stages stages;
} oracle_unit;

tcemu_status tcemu_oracle_read_unit(const tcemu_unit *source, oracle_unit *unit,
                                    tcemu_error *error);

#endif
