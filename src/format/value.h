/* Numbers taken out of their formats, in integer arithmetic only. */
#ifndef TCEMU_FORMAT_VALUE_H
#define TCEMU_FORMAT_VALUE_H

#include "format/formats.h"

__extension__ typedef unsigned __int128 tcemu_uint128;
__extension__ typedef __int128 tcemu_int128;

typedef enum tcemu_kind {
    TCEMU_FINITE,
    TCEMU_INFINITE,
    TCEMU_NAN
} tcemu_kind;

/* A finite value is significand * 2^exponent. All fields zero is +0. */
typedef struct tcemu_value {
    tcemu_uint128 significand; /* Below 2^127. A NaN's fraction field, with its top at bit 63. */
    int exponent;
    /* The exponent as hardware sees it, without normalising: a code's exponent field (so the
     * smallest normal exponent for a subnormal), or for a product, the sum of its factors'. */
    int nominal_exponent;
    tcemu_kind kind;
    bool negative;
} tcemu_value;

static inline bool tcemu_is_zero(tcemu_value value)
{
    return value.kind == TCEMU_FINITE && value.significand == 0;
}

static inline int tcemu_bit_length(tcemu_uint128 bits)
{
    uint64_t high = (uint64_t)(bits >> 64);
    if (high)
        return 128 - __builtin_clzll(high);
    return bits ? 64 - __builtin_clzll((uint64_t)bits) : 0;
}

/* floor(log2 |value|) of a finite value other than zero. */
static inline int tcemu_leading_exponent(tcemu_value value)
{
    return value.exponent + tcemu_bit_length(value.significand) - 1;
}

static inline tcemu_value tcemu_normalized(tcemu_value value)
{
    value.nominal_exponent = tcemu_leading_exponent(value);
    return value;
}

static inline bool tcemu_is_subnormal(tcemu_value value, tcemu_format format)
{
    return value.kind == TCEMU_FINITE && value.significand != 0 &&
           tcemu_leading_exponent(value) < tcemu_min_exponent(format);
}

static inline tcemu_value tcemu_value_from_integer(tcemu_int128 integer, int exponent)
{
    return (tcemu_value){.significand = (tcemu_uint128)(integer < 0 ? -integer : integer),
                         .exponent = exponent,
                         .negative = integer < 0};
}

tcemu_value tcemu_decode(tcemu_format format, uint64_t code);

/* The one rounding routine: |value| / 2^exponent as an integer, rounded as the signed value is.
 * The value is finite, and the result must fit in 127 bits. */
tcemu_uint128 tcemu_quantize(tcemu_value value, int exponent, tcemu_rounding rounding);

/* value / 2^exponent toward zero, with its sign, and its last bit set if anything fell off. */
tcemu_int128 tcemu_quantize_sticky(tcemu_value value, int exponent);

/* Rounds a value to a format's code, keeping `fraction_bits` of its fraction. */
uint64_t tcemu_encode_short(tcemu_value value, tcemu_format format, int fraction_bits,
                            tcemu_rounding rounding, tcemu_overflow overflow);

static inline uint64_t tcemu_encode(tcemu_value value, tcemu_format format, tcemu_rounding rounding,
                                    tcemu_overflow overflow)
{
    return tcemu_encode_short(value, format, tcemu_formats[format].fraction_bits, rounding,
                              overflow);
}

/* A code in another format. Within one format it is left alone, a signalling NaN too. */
static inline uint64_t tcemu_recode(uint64_t code, tcemu_format from, tcemu_format to,
                                    tcemu_rounding rounding, tcemu_overflow overflow)
{
    return from == to ? code : tcemu_encode(tcemu_decode(from, code), to, rounding, overflow);
}

/* Exact, for significands whose product fits. Of two NaNs the first comes out, here and below. */
tcemu_value tcemu_multiply(tcemu_value left, tcemu_value right);

/* For significands of up to 120 bits. The sum is exact if it fits in 124 bits, and otherwise ends
 * in a sticky bit, so that it rounds as the exact one does. `rounding` only sets a zero's sign. */
tcemu_value tcemu_add(tcemu_value left, tcemu_value right, tcemu_rounding rounding);

static inline tcemu_value tcemu_value_of_double(double number)
{
    return tcemu_decode(TCEMU_F64, tcemu_load_code(&number, 0, TCEMU_F64));
}

static inline double tcemu_nearest_double(tcemu_value value)
{
    double number = 0;
    tcemu_store_code(&number, 0, TCEMU_F64,
                     tcemu_encode(value, TCEMU_F64, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE));
    return number;
}

#endif
