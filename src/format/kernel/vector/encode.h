/* From f32 values to the codes of a signed format of up to 8 bits: to nearest even, with
 * saturation. A NaN gives any code, and the floating-point mode is the default. */
#ifndef TCEMU_FORMAT_KERNEL_VECTOR_ENCODE_H
#define TCEMU_FORMAT_KERNEL_VECTOR_ENCODE_H

#include "format/value.h"
#include "simd/bytes.h"

typedef struct encoder {
    ints smallest_normal;
    floats pusher; /* 2 to the number of fraction bits that f32 has more. */
    words weights, shift;
    ints bias;
    words largest, sign_bit; /* In each byte. */
} encoder;

INLINE encoder encoder_for(tcemu_format element)
{
    const tcemu_format_info *info = &tcemu_formats[element];
    const int bits = info->fraction_bits;
    const int dropped = F32_FRACTION_BITS - bits;
    const int least = tcemu_min_exponent(element);
    /* The high half of an f32 has 7 fraction bits. */
    const uint32_t shift = (uint32_t)(7 - bits);
    return (encoder){.smallest_normal = (ints)powers_of_two(all_ints(least)),
                     .pusher = powers_of_two(all_ints(dropped)),
                     .weights = all_words(1U << 16 | 1U << shift),
                     .shift = all_words(shift),
                     .bias = all_ints((F32_BIAS + least + dropped) << bits),
                     .largest = all_bytes((int)tcemu_largest_magnitude(element)),
                     .sign_bit = all_bytes(1 << (info->exponent_bits + bits))};
}

/* A byte for each value. Adding a power of two whose last place is the element's rounds the
 * magnitude. The sum has the element's significand in its low half and the exponent in its high
 * one, which together give the code. The four vectors take each step in turn, since the CPU does
 * not look far enough ahead to overlap them. */
INLINE words to_elements(const encoder *to, const floats values[4], bool has_minus_zero)
{
    ints codes[4];
    UNROLLED_FOR (size_t v = 0; v < 4; v++)
        codes[v] = (ints)values[v];
    const words is_negative = (words)((signed_bytes)clamp_to_bytes(codes) < 0);
    UNROLLED_FOR (size_t v = 0; v < 4; v++) {
        floats binade = (floats)max_ints(exponent_bits(values[v]), to->smallest_normal);
        codes[v] = (ints)fma_floats(binade, to->pusher, (floats)magnitude_bits(values[v]));
        KEEP_IN_REGISTER(codes[v]);
    }
    UNROLLED_FOR (size_t v = 0; v < 4; v++)
        codes[v] =
            (ints)((words)dot_half_pairs((words)codes[v], to->weights) >> to->shift) - to->bias;
    const words magnitudes = min_bytes(clamp_to_bytes(codes), to->largest);
    words signs = is_negative & to->sign_bit;
    if (!has_minus_zero)
        signs &= (words)((bytes)magnitudes != 0);
    return magnitudes | signs;
}

#endif
