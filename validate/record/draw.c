#include "record/draw.h"

#include "format/formats.h"

static uint64_t low_bits(int count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

struct float_layout float_layout_of(tcemu_format format)
{
    const tcemu_format_info *info = &tcemu_formats[format];
    int below_sign = info->exponent_bits + info->fraction_bits + info->ignored_bits;
    return (struct float_layout){
        .format = format,
        .fraction_bits = info->fraction_bits,
        .ignored_bits = info->ignored_bits,
        .min_exponent = tcemu_min_exponent(format),
        .max_exponent = tcemu_max_exponent(format),
        .sign = UINT64_C(1) << below_sign,
        .largest = ((tcemu_largest_magnitude(format) + 1) << info->ignored_bits) - 1};
}

/* The magnitude 1.fraction times 2^exponent, the fraction being at the top of its 64 bits. */
static uint64_t encode(const struct float_layout *type, int exponent, uint64_t fraction)
{
    int width = type->fraction_bits + type->ignored_bits;
    uint64_t significand = UINT64_C(1) << width | fraction >> (64 - width);
    if (exponent > type->max_exponent)
        exponent = type->max_exponent;
    if (exponent < float_tiniest_exponent(type))
        exponent = float_tiniest_exponent(type);
    if (exponent < type->min_exponent)
        return significand >> (type->min_exponent - exponent);
    uint64_t bits = significand + ((uint64_t)(exponent - type->min_exponent) << width);
    return bits > type->largest ? type->largest : bits;
}

/* An infinity or a NaN with any payload, equally often. A type with neither gives its largest. */
static uint64_t special(const struct float_layout *type, uint64_t bits)
{
    uint64_t count = type->sign - 1 - type->largest;
    if (count == 0)
        return type->largest;
    return type->largest + 1 + (bits >> 63 ? bits & (count - 1) : 0);
}

uint64_t draw_float(uint64_t *random, const struct float_layout *type, const struct draw *draw)
{
    uint64_t bits = tcemu_random_bits(random);
    if (draw->raw)
        return bits & (type->sign * 2 - 1);
    bool minus = draw->sign == DRAW_EITHER ? bits & 1 : draw->sign == DRAW_MINUS;
    uint64_t sign = minus ? type->sign : 0;
    bool minus_zero_is_nan =
        tcemu_formats[type->format].specials == TCEMU_SPECIALS_NAN_NEGATIVE_ZERO;
    int chance = (int)(bits >> 8 & 255);
    if (chance < draw->zeros)
        return minus_zero_is_nan ? 0 : sign;
    if (chance < draw->zeros + draw->specials)
        return minus_zero_is_nan ? type->sign : sign | special(type, tcemu_random_bits(random));
    int exponent = draw->low + (int)((bits >> 32) * (uint64_t)(draw->high - draw->low + 1) >> 32);
    uint64_t fraction =
        draw->ones ? UINT64_MAX : tcemu_random_bits(random) & ~low_bits(64 - draw->fraction_bits);
    return sign | encode(type, exponent, fraction);
}
