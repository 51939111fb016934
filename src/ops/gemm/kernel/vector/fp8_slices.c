/* Prepares slices for the FP8 paths. */
#include "ops/gemm/kernel/vector/fp8.h"

enum {
    /* What stands in for a zero of A on the long path. Its terms are cut to zero, and yet normal.
     */
    TINY_EXPONENT = -70
};

/* A vector of codes, taken apart. */
typedef struct elements {
    floats values[4]; /* Of each word's four bytes. */
    words exponents, levels;
} elements;

static fp8_format describe(tcemu_format format)
{
    const tcemu_format_info *info = &tcemu_formats[format];
    const int bits = info->fraction_bits;
    fp8_format found = {.fraction_bits = bits,
                        .width = info->exponent_bits + bits,
                        .largest = (int)tcemu_largest_magnitude(format),
                        .least_scale = LEAST_BIT - tcemu_min_exponent(format) + bits,
                        .most_scale = MOST_EXPONENT - tcemu_max_exponent(format),
                        .unbias = powers_of_two(all_ints(F32_BIAS - info->bias - bits))[0]};
    for (int code = 1; code < 16; code++) {
        int places = tcemu_max(bits + 1 - tcemu_bit_length((tcemu_uint128)code), 0);
        found.normalizers[code] = (uint8_t)((code << places) + ((bits - places) << bits) - code);
    }
    for (unsigned fraction = 0; fraction < 16; fraction++)
        found.trailing_zeros[fraction] = (uint8_t)__builtin_ctz(fraction | 1U << bits);
    return found;
}

void ISA(set_up_fp8)(const tcemu_unit *unit, void *rules)
{
    const tcemu_format_info *a = &tcemu_formats[unit->a_format];
    const tcemu_format_info *b = &tcemu_formats[unit->b_format];
    int least = tcemu_min_exponent(unit->a_format) + tcemu_min_exponent(unit->b_format);
    *(fp8_rules *)rules =
        (fp8_rules){.a = describe(unit->a_format),
                    .b = describe(unit->b_format),
                    .block_size = (size_t)unit->block_size,
                    .scale_block = unit->scale_format ? (size_t)unit->scale_block : 0,
                    .fraction_bits = unit->fraction_bits,
                    .rebias = F32_BIAS - a->bias - b->bias - 2 * NOT_ZERO,
                    .least_product_exponent = least,
                    .least_product_bit = least - a->fraction_bits - b->fraction_bits,
                    .kept = ~0U << (F32_FRACTION_BITS - tcemu_result_bits(unit))};
}

INLINE words magnitudes_of(const fp8_format *format, words codes)
{
    return codes & all_bytes((1 << format->width) - 1);
}

INLINE elements take_apart(const fp8_format *format, words codes)
{
    const words bits = all_words((uint32_t)format->fraction_bits);
    words magnitudes = magnitudes_of(format, codes);
    words fractions = codes & all_bytes((1 << format->fraction_bits) - 1);
    words signs = (codes << all_words(7 - (uint32_t)format->width)) & all_bytes(0x80);
    elements found;
    words is_zero = (words)((bytes)magnitudes == 0);
    words fields = max_bytes((magnitudes ^ fractions) >> bits, all_bytes(1));
    found.exponents = (fields | all_bytes(NOT_ZERO)) & ~is_zero;
    found.levels = (fields - all_bytes(1) + look_up_bytes(format->trailing_zeros, fractions)) |
                   (is_zero & all_bytes(NO_LEVEL)) | signs;

    /* Two bf16 in each word, which are too small by the difference of the biases. */
    words normal = add_bytes(
        magnitudes, look_up_bytes(format->normalizers, min_bytes(magnitudes, all_bytes(15))));
    words even = (normal & 0x00FF00FFU) << (7 - bits) | (signs << 8 & 0x80008000U);
    words odd = (normal & 0xFF00FF00U) >> (1 + bits) | (signs & 0x80008000U);
    found.values[0] = (floats)(even << 16) * format->unbias;
    found.values[1] = (floats)(odd << 16) * format->unbias;
    found.values[2] = (floats)(even & 0xFFFF0000U) * format->unbias;
    found.values[3] = (floats)(odd & 0xFFFF0000U) * format->unbias;
    return found;
}

/* False if an element is not finite, or a scale is out of range. The scale of a block of zeros
 * counts as 1, unless it is a NaN. */
INLINE bool check_slice(const fp8_rules *rules, const fp8_format *format, const slice *codes,
                        ints *scales, size_t scale_stride)
{
    const size_t quads = rules->block_size / 4;
    words largest = {0};
    ints refused = {0};
    for (size_t first = 0, block = 0; first < QUADS; first += quads, block++) {
        words of_block = {0};
        for (size_t q = first; q < first + quads; q++)
            of_block = max_bytes(of_block, magnitudes_of(format, codes->quads[q]));
        largest = max_bytes(largest, of_block);
        if (!rules->scale_block)
            continue;
        ints code = byte_at(codes->scales, 4 * first >> __builtin_ctzll(rules->scale_block));
        ints exponent = (code - F32_BIAS) & (of_block != 0);
        refused |= (code == UINT8_MAX) | (exponent < format->least_scale) |
                   (exponent > format->most_scale);
        scales[block * scale_stride] = (ints)((words)exponent << F32_FRACTION_BITS);
    }
    return !any(refused | (subtract_bytes(largest, all_bytes(format->largest)) != 0));
}

INLINE words four_times(words four, size_t index)
{
    return (words)byte_at(four, index) * 0x01010101U;
}

INLINE bool prepare_a(const fp8_rules *given, const slice *codes, fp8_a *a, bool is_short)
{
    const fp8_rules rules = *given;
    if (!check_slice(&rules, &rules.a, codes, a->scales, 1))
        return false;
    for (size_t q = 0; q < QUADS; q++) {
        const elements found = take_apart(&rules.a, codes->quads[q]);
        UNROLLED_FOR (size_t i = 0; i < 4; i++) {
            words value = (words)found.values[i];
            words tiny = all_words(FIELD(F32_BIAS + TINY_EXPONENT));
            if (is_short)
                a->levels[4 * q + i] = four_times(found.levels, i);
            else
                value = choose(found.values[i] == 0, tiny, value) - FIELD(F32_BIAS);
            a->values[4 * q + i] = value;
            a->exponents[4 * q + i] = four_times(found.exponents, i);
        }
    }
    return true;
}

/* Exchanges the odd fields of `low` with the even ones of `high`. */
INLINE void exchange(words *low, words *high, int bits, uint32_t even_fields)
{
    words lows = (*low & even_fields) | (*high << bits & ~even_fields);
    *high = (*low >> bits & even_fields) | (*high & ~even_fields);
    *low = lows;
}

INLINE bool prepare_b(const fp8_rules *given, const slice codes[VECTORS], fp8_b *b, bool is_short)
{
    const fp8_rules rules = *given;
    for (size_t v = 0; v < VECTORS; v++) {
        if (!check_slice(&rules, &rules.b, &codes[v], &b->scales[0][v], VECTORS))
            return false;
    }
    for (size_t q = 0; q < QUADS; q++) {
        /* From four k of one column in each word, to one k of four columns. */
        words four[] = {codes[0].quads[q], codes[1].quads[q], codes[2].quads[q], codes[3].quads[q]};
        exchange(&four[0], &four[1], 8, 0x00FF00FFU);
        exchange(&four[2], &four[3], 8, 0x00FF00FFU);
        exchange(&four[0], &four[2], 16, 0x0000FFFFU);
        exchange(&four[1], &four[3], 16, 0x0000FFFFU);
        UNROLLED_FOR (size_t i = 0; i < 4; i++) {
            const elements found = take_apart(&rules.b, four[i]);
            UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
                b->values[4 * q + i][v] = found.values[v];
            b->exponents[4 * q + i] = found.exponents;
            if (is_short)
                b->levels[4 * q + i] = found.levels;
        }
    }
    return true;
}

bool ISA(prepare_short_a)(const void *rules, const slice *codes, void *a)
{
    return prepare_a(rules, codes, a, true);
}

bool ISA(prepare_short_b)(const void *rules, const slice codes[VECTORS], void *b)
{
    return prepare_b(rules, codes, b, true);
}

bool ISA(prepare_long_a)(const void *rules, const slice *codes, void *a)
{
    return prepare_a(rules, codes, a, false);
}

bool ISA(prepare_long_b)(const void *rules, const slice codes[VECTORS], void *b)
{
    return prepare_b(rules, codes, b, false);
}
