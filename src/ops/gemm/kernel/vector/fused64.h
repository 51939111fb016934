/* The fused block in doubles, which hold every product, every exponent and sums of 53 bits exactly.
 * E and F are as in fused32.h. An exponent is kept as that power of two, and as 0 for a term that
 * takes no part in finding E. */
#ifndef TCEMU_OPS_GEMM_KERNEL_VECTOR_FUSED64_H
#define TCEMU_OPS_GEMM_KERNEL_VECTOR_FUSED64_H

#include "ops/gemm/kernel/vector/paths.h"
#include "ops/gemm/kernel/vector/rounding.h"

enum {
    ROW_VECTORS = WIDTH / DOUBLE_LANES,
    /* A power of two that is below every product, and far from the ends of f64. */
    BELOW_ALL = -700
};

typedef struct fused64_rules {
    const tcemu_unit *unit;
    double floor, last_bit, carry_limit;
    result_rules results;
} fused64_rules;

/* Terms are counted in units of `quantum`, 2^(E-F). `scale` is its inverse. */
typedef struct fused64_sum {
    doubles quantum, scale, units;
} fused64_sum;

/* `term_bits` says how far above 2^E a term may lie. */
INLINE bool can_sum_in_doubles(const tcemu_unit *unit, int term_bits)
{
    return unit->summation == TCEMU_SUM_FUSED && ISA(can_pack)(unit) &&
           tcemu_format_holds(TCEMU_F32, unit->a_format) &&
           tcemu_format_holds(TCEMU_F32, unit->b_format) && tcemu_carrier(unit) == TCEMU_F32 &&
           unit->nan != TCEMU_NAN_PROPAGATE && unit->exponent_floor <= 300 &&
           term_width(unit) + term_bits + tcemu_bit_length((tcemu_uint128)unit->block_size) <= 53;
}

INLINE fused64_rules fused64_rules_for(const tcemu_unit *unit)
{
    return (fused64_rules){
        .unit = unit,
        .floor = ldexp(1, unit->exponent_floor > BELOW_ALL ? unit->exponent_floor : BELOW_ALL),
        .last_bit = ldexp(1, -unit->fraction_bits),
        .carry_limit = ldexp(1, unit->fraction_bits + 1 + unit->carry_bits),
        .results = result_rules_for(unit, tcemu_result_bits(unit), unit->rounding, unit->overflow)};
}

/* 2 to the exponent that each value's code has, which for a subnormal is the smallest normal one.
 */
INLINE doubles nominal_powers(doubles values, double smallest_normal)
{
    doubles powers = max_doubles(binade_doubles(values), all_doubles(smallest_normal));
    return (doubles)((longs)min_doubles(powers, all_doubles(BEYOND_F32)) & (values != 0));
}

INLINE doubles c_as_read(doubles c, const fused64_rules *rules)
{
    return rules->unit->flush_inputs ? flush_doubles(c, rules->results.smallest_normal) : c;
}

/* Finds E from the products' largest power, c and the floor, and cuts c. */
INLINE fused64_sum start_sum(doubles largest, doubles c, const fused64_rules *rules)
{
    c = c_as_read(c, rules);
    largest = max_doubles(max_doubles(binade_doubles(largest), all_doubles(rules->floor)),
                          nominal_powers(c, rules->results.smallest_normal));
    doubles quantum = min_doubles(largest, all_doubles(BEYOND_F32 * BEYOND_F32)) * rules->last_bit;
    doubles scale = inverse_powers(quantum);
    return (fused64_sum){quantum, scale, round_to_integers(c * scale, rules->unit->term_rounding)};
}

INLINE doubles limit_carries_in_doubles(doubles sums, const fused64_rules *rules)
{
    double limit = rules->carry_limit;
    double last = rules->unit->term_rounding == TCEMU_STICKY ? 0.5 : 1;
    doubles turns = floor_doubles(sums * (0.5 / limit));
    doubles wrapped = sums - turns * (2 * limit);
    wrapped -= (doubles)((longs)all_doubles(2 * limit) & (wrapped >= limit));
    doubles clamped =
        max_doubles(min_doubles(sums, all_doubles(limit - last)), all_doubles(-limit));
    longs outside = ((sums >= limit) | (sums < -limit)) & (absolute_doubles(sums) < INFINITY);
    return choose_doubles(
        outside, rules->unit->carry_overflow == TCEMU_CARRY_WRAPS ? wrapped : clamped, sums);
}

INLINE doubles finish_sum(fused64_sum sum, const fused64_rules *rules)
{
    if (rules->unit->carry_bits != TCEMU_UNLIMITED)
        sum.units = limit_carries_in_doubles(sum.units, rules);
    /* Adding +0 turns -0 into it. */
    return round_result(sum.units * sum.quantum, &rules->results) + 0.0;
}

INLINE void load_row_as_doubles(const micro_tile *tile, size_t row, doubles *c)
{
    for (size_t v = 0; v < ROW_VECTORS; v++)
        c[v] = load_widened((const float *)tile_row(tile, row) + v * DOUBLE_LANES);
}

#endif
