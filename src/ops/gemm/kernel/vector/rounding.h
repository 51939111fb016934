/* A unit's roundings, on exact values held as doubles. */
#ifndef TCEMU_OPS_GEMM_KERNEL_VECTOR_ROUNDING_H
#define TCEMU_OPS_GEMM_KERNEL_VECTOR_ROUNDING_H

#include "ops/gemm/kernel/vector/panels.h"

#include <math.h>

/* Stands for the exponent of an infinity or a NaN, which then pass through as IEEE 754 has it. */
#define BEYOND_F32 0x1p400

INLINE doubles with_sign_of(doubles magnitudes, doubles signs)
{
    return (doubles)((longs)magnitudes | ((longs)signs & INT64_MIN));
}

/* To an integer, by a tcemu_rounding; or by TCEMU_STICKY, to a multiple of 1/2. A zero keeps the
 * sign, and an infinity stays. */
INLINE doubles round_to_integers(doubles values, int rounding)
{
    doubles truncated = truncate_doubles(values);
    doubles rest = absolute_doubles(values - truncated);
    switch (rounding) {
    case TCEMU_TOWARD_ZERO:
        return truncated;
    case TCEMU_NEAREST_EVEN:
        return nearest_doubles(values);
    case TCEMU_DOWN:
        return floor_doubles(values);
    case TCEMU_UP:
        return -floor_doubles(-values);
    case TCEMU_NEAREST_AWAY:
        return truncated + with_sign_of((doubles)((rest >= 0.5) & (longs)all_doubles(1)), values);
    default:
        return truncated + with_sign_of((doubles)((rest > 0) & (longs)all_doubles(0.5)), values);
    }
}

/* How results are rounded to an accumulator that f32 holds. */
typedef struct result_rules {
    tcemu_rounding rounding;
    double smallest_normal, last_bit, largest;
    double positive_overflow, negative_overflow, infinity; /* Magnitudes. */
    bool flushes;
} result_rules;

INLINE result_rules result_rules_for(const tcemu_unit *unit, int result_bits,
                                     tcemu_rounding rounding, tcemu_overflow overflow)
{
    double last_bit = ldexp(1, -result_bits);
    double largest = ldexp(2 - last_bit, tcemu_max_exponent(unit->accumulator));
    double infinity = overflow == TCEMU_OVERFLOW_SATURATE ? largest : INFINITY;
    bool ieee = overflow == TCEMU_OVERFLOW_IEEE;
    bool inward = rounding == TCEMU_TOWARD_ZERO;
    return (result_rules){
        .rounding = rounding,
        .smallest_normal = ldexp(1, tcemu_min_exponent(unit->accumulator)),
        .last_bit = last_bit,
        .largest = largest,
        .positive_overflow = ieee && (inward || rounding == TCEMU_DOWN) ? largest : infinity,
        .negative_overflow = ieee && (inward || rounding == TCEMU_UP) ? largest : infinity,
        .infinity = infinity,
        .flushes = unit->flush_outputs};
}

INLINE doubles flush_doubles(doubles values, double smallest_normal)
{
    return (doubles)((longs)values & ~((absolute_doubles(values) < smallest_normal) & INT64_MAX));
}

INLINE doubles round_result(doubles values, const result_rules *rules)
{
    doubles binade = max_doubles(binade_doubles(values), all_doubles(rules->smallest_normal));
    doubles quantum = min_doubles(binade, all_doubles(BEYOND_F32)) * rules->last_bit;
    doubles result =
        round_to_integers(values * inverse_powers(quantum), (int)rules->rounding) * quantum;
    longs beyond = absolute_doubles(result) > rules->largest;
    if (any((ints)beyond)) {
        doubles limit = choose_doubles(values < 0, all_doubles(rules->negative_overflow),
                                       all_doubles(rules->positive_overflow));
        limit = choose_doubles(absolute_doubles(values) == INFINITY, all_doubles(rules->infinity),
                               limit);
        result = choose_doubles(beyond, with_sign_of(limit, values), result);
    }
    return rules->flushes ? flush_doubles(result, rules->smallest_normal) : result;
}

/* Narrows a row of exact results into the tile, with the unit's own NaN. */
INLINE void store_results(const micro_tile *tile, size_t row, const doubles *results, floats nans)
{
    floats *stored = tile_row(tile, row);
    for (size_t v = 0; v < VECTORS; v++) {
        float narrowed[LANES];
        store_narrowed(narrowed, results[2 * v]);
        store_narrowed(narrowed + DOUBLE_LANES, results[2 * v + 1]);
        stored[v] = choose_floats(is_nan(load_floats(narrowed)), nans, load_floats(narrowed));
    }
}

#endif
