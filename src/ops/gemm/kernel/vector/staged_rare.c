/* The staged block's results at the ends of f32's range, and its infinities and NaNs. */
#include "ops/gemm/kernel/vector/staged.h"

#include "base/error.h"

/* Rounded once, through doubles, which hold the total at any exponent. */
static floats round_anywhere(const tcemu_unit *unit, aligned_sum total, ints guard)
{
    /* Normalising takes a subnormal total to reach the least exponent. */
    guard &= ~((total.field == 1) & 1);
    floats high = high_part(total.units);
    floats low = low_part(total.units, guard) * (1.0F / (1 << GUARD_BITS));
    ints scale = total.field - (F32_BIAS + STAGED_BITS);
    ints half = min_ints(scale >> 1, all_ints(F32_BIAS));
    const floats parts[] = {high, low, powers_of_two(half),
                            powers_of_two(min_ints(scale - half, all_ints(F32_BIAS)))};
    float rounded[LANES];
    for (size_t first = 0; first < LANES; first += DOUBLE_LANES) {
        doubles wide[TCEMU_COUNT(parts)];
        for (size_t i = 0; i < TCEMU_COUNT(parts); i++)
            wide[i] = load_widened((const float *)&parts[i] + first);
        store_narrowed(rounded + first, (wide[0] + wide[1]) * wide[2] * wide[3]);
    }
    floats result = load_floats(rounded);
    if (unit->flush_outputs) {
        ints tiny = (exponent_bits(high + low) >> F32_FRACTION_BITS) + scale < 1;
        result = (floats)((words)result & ~((words)tiny & ~F32_SIGN));
    }
    return result + (unit->signed_underflow ? -0.0F : 0.0F);
}

/* The NaN that the unit makes, as f32 holds it. */
static floats made_nan(const tcemu_unit *unit, bool tagged)
{
    int unused_bits = F32_FRACTION_BITS - tcemu_formats[unit->accumulator].fraction_bits;
    uint32_t tag =
        tagged ? ((uint32_t)unit->nan_tag << unused_bits) & ~(F32_SIGN | F32_EXPONENT) : 0;
    return (floats)all_words(F32_SIGN | F32_QUIET_NAN | tag);
}

/* The sum of the significands is infinite or NaN just where the products' sum is. */
static floats special_products(const tcemu_unit *unit, staged_factors factors, ints *nan_factors)
{
    floats sum = {0};
    for (ptrdiff_t i = 0; i < unit->block_size; i++) {
        floats a = all_floats(factors.a[i * WIDTH]);
        floats b = factors.b[i * VECTORS];
        floats product = a * b;
        *nan_factors |= is_nan(a) | is_nan(b);
        if (unit->product_overflow) {
            ints field = (exponent_bits(product) >> F32_FRACTION_BITS) + field_at(factors, i) -
                         (F32_BIAS + STAGED_BITS);
            product = choose_floats(field >= 0xFF, product * __builtin_inff(), product);
        }
        sum += product;
    }
    return sum;
}

floats ISA(rare_staged_block)(const tcemu_unit *unit, const staged_block *block, floats c)
{
    ints guard;
    aligned_sum total = add_to_c(block->groups, block->c, &block->rules, &guard);
    floats result =
        unit->accumulator == TCEMU_F16 ? round_to_f16(total) : round_anywhere(unit, total, guard);
    if (!any(total.field > MOST_COMMON_FIELD))
        return result;

    ints nan_factors = {0};
    floats products = special_products(unit, block->factors, &nan_factors);
    floats sum = products + c;
    result = choose_floats(exponent_bits(sum) == (int32_t)F32_EXPONENT, sum, result);
    if (!any(is_nan(sum)))
        return result;
    if (unit->nan != TCEMU_NAN_PROPAGATE)
        return choose_floats(is_nan(sum), unit_nans(unit), result);
    floats nan =
        choose_floats(nan_factors, made_nan(unit, true), made_nan(unit, unit->tag_invalid));
    nan = choose_floats(is_nan(c) & ~is_nan(products), (floats)((words)c | F32_QUIET_NAN), nan);
    return choose_floats(is_nan(sum), nan, result);
}
