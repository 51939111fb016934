/* The vector types and operations that every vector kernel is written in. A folder named vector
 * is compiled once for each instruction set, whose header gives what GNU C's operators lack.
 * Anywhere else a vector has one lane, so a kernel's body can also be its scalar definition. */
#ifndef TCEMU_SIMD_SIMD_H
#define TCEMU_SIMD_SIMD_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(TCEMU_ISA_AVX512)
#define VECTOR_BYTES 64
#define ISA_HEADER "simd/isa_avx512.h"
#elif defined(TCEMU_ISA_AVX2)
#define VECTOR_BYTES 32
#define ISA_HEADER "simd/isa_avx2.h"
#elif defined(TCEMU_ISA_NEON)
#define VECTOR_BYTES 16
#define ISA_HEADER "simd/isa_neon.h"
#else
#define VECTOR_BYTES 4
#define ISA_HEADER "simd/isa_scalar.h"
#endif

typedef float floats __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef int32_t ints __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES), may_alias));
#if VECTOR_BYTES > 4
typedef double doubles __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef int64_t longs __attribute__((vector_size(VECTOR_BYTES), may_alias));
#endif

enum {
    LANES = VECTOR_BYTES / 4,
    DOUBLE_LANES = VECTOR_BYTES / 8
};

/* Inlined and unrolled code with a sanitizer's checks in it takes minutes to compile. */
#ifdef __SANITIZE_ADDRESS__
#define INLINE static inline
#define UNROLLED_FOR for
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED_FOR _Pragma("GCC unroll 16") for
#endif

/* It defines ISA(name), which gives each instruction set's symbols a name of their own. */
#include ISA_HEADER

#ifndef MAY_MULTIPLY_PAIRS
#define MAY_MULTIPLY_PAIRS 0
#endif

/* Stops the compiler from regrouping a long sum, for which it would run out of registers. */
#define KEEP_IN_REGISTER(vector) __asm__("" : "+" VECTOR_REGISTER(vector))

#define F32_SIGN 0x80000000U
#define F32_EXPONENT 0x7F800000U
#define F32_QUIET_NAN 0x7FC00000U
#define F64_EXPONENT INT64_C(0x7FF0000000000000)

enum {
    F32_FRACTION_BITS = 23,
    F32_BIAS = 127,
    F64_FRACTION_BITS = 52,
    F64_BIAS = 1023
};

INLINE words all_words(uint32_t word)
{
    return (words){0} + word;
}

INLINE ints all_ints(int32_t integer)
{
    return (ints){0} + integer;
}

/* Comparisons give the masks: all ones or all zeros in each lane. */
INLINE words choose(ints mask, words if_set, words otherwise)
{
    return ((words)mask & if_set) | (~(words)mask & otherwise);
}

INLINE floats choose_floats(ints mask, floats if_set, floats otherwise)
{
    return (floats)choose(mask, (words)if_set, (words)otherwise);
}

INLINE ints magnitude_bits(floats values)
{
    return (ints)((words)values & ~F32_SIGN);
}

INLINE ints exponent_bits(floats values)
{
    return (ints)((words)values & F32_EXPONENT);
}

INLINE ints is_nan(floats values)
{
    return magnitude_bits(values) > (int32_t)F32_EXPONENT;
}

/* For exponents from -126 to 127. */
INLINE floats powers_of_two(ints exponents)
{
    return (floats)((words)(exponents + F32_BIAS) << F32_FRACTION_BITS);
}

INLINE floats to_floats(ints integers)
{
    return __builtin_convertvector(integers, floats);
}

/* To nearest, for a format with f32's exponents: a carry runs into the exponent, up to infinity. */
INLINE words round_fraction(words bits, int dropped, bool ties_away)
{
    words tie_breaker = ((bits >> dropped) & 1) | (uint32_t)ties_away;
    return (bits + ((1U << dropped) / 2 - 1) + tie_breaker) & (~0U << dropped);
}

#if VECTOR_BYTES > 4
INLINE doubles choose_doubles(longs mask, doubles if_set, doubles otherwise)
{
    return (doubles)choose((ints)mask, (words)if_set, (words)otherwise);
}

INLINE doubles absolute_doubles(doubles values)
{
    return (doubles)((longs)values & INT64_MAX);
}

/* The power of two at or below each magnitude. Infinity for a NaN. */
INLINE doubles binade_doubles(doubles values)
{
    return (doubles)((longs)values & F64_EXPONENT);
}

/* 1 / x, for normal powers of two below the largest. */
INLINE doubles inverse_powers(doubles powers)
{
    return (doubles)(((int64_t)(2 * F64_BIAS) << F64_FRACTION_BITS) - (longs)powers);
}
#endif

INLINE floats load_floats(const void *source)
{
    floats values;
    memcpy(&values, source, sizeof values);
    return values;
}

#endif
