/* From f32 values to the codes of a signed format of up to 8 bits: to nearest even, with
 * saturation. A NaN counts as an infinity, and the floating-point mode is the default. */
#ifndef TCEMU_FORMAT_KERNEL_VECTOR_ENCODE_H
#define TCEMU_FORMAT_KERNEL_VECTOR_ENCODE_H

#include "format/value.h"
#include "simd/simd.h"

typedef struct encoder {
    ints largest, smallest_normal;
    words pusher_offset, sign_bit;
    words field_shift, sign_shift;
    uint8_t nan; /* What a positive NaN becomes, for a caller that looks for them. */
} encoder;

INLINE encoder encoder_for(tcemu_format element)
{
    const tcemu_format_info *info = &tcemu_formats[element];
    uint32_t dropped = (uint32_t)(F32_FRACTION_BITS - info->fraction_bits);
    uint32_t width = (uint32_t)(info->exponent_bits + info->fraction_bits);
    uint32_t least_field = (uint32_t)(F32_BIAS + tcemu_min_exponent(element));
    return (encoder){.largest = (ints)all_floats((float)tcemu_largest_value(element)),
                     .smallest_normal = (ints)all_words(least_field << F32_FRACTION_BITS),
                     .pusher_offset =
                         all_words((dropped << F32_FRACTION_BITS) +
                                   (uint8_t)(0 - (least_field << info->fraction_bits))),
                     .sign_bit = all_words(1U << width),
                     .field_shift = all_words(dropped),
                     .sign_shift = all_words(31 - width),
                     .nan = (uint8_t)tcemu_recode(INT32_MAX, TCEMU_F32, element, TCEMU_NEAREST_EVEN,
                                                  TCEMU_OVERFLOW_SATURATE)};
}

/* Leaves each code in its lane's low byte. Adding a number whose last place is the element's rounds
 * the magnitude, and leaves its significand in the low bits. The exponent field is added to that,
 * and the pusher's own low byte, which is even, takes off the difference of the biases. */
INLINE words to_elements(const encoder *to, floats values, bool has_minus_zero)
{
    floats magnitude = (floats)min_ints(magnitude_bits(values), to->largest);
    words binade = (words)max_ints(exponent_bits(magnitude), to->smallest_normal);
    words codes =
        (words)(magnitude + (floats)(binade + to->pusher_offset)) + (binade >> to->field_shift);
    words sign = ((words)values >> to->sign_shift) & to->sign_bit;
    if (!has_minus_zero)
        sign &= (words)((codes & UINT8_MAX) != 0);
    return codes | sign;
}

#endif
