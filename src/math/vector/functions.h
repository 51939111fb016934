/* The special-function unit and CUDA's math functions, on vectors: ISA(expf)(x) and so on, for
 * each name in math/list.h. They need the default floating-point mode. */
#ifndef TCEMU_MATH_VECTOR_FUNCTIONS_H
#define TCEMU_MATH_VECTOR_FUNCTIONS_H

#include "math/list.h"
#include "simd/simd.h"

#define TCEMU_DECLARE(name) floats ISA(name)(floats x);
TCEMU_UNARY_FUNCTIONS(TCEMU_DECLARE)
#undef TCEMU_DECLARE

#define TCEMU_DECLARE(name) floats ISA(name)(floats x, floats y);
TCEMU_BINARY_FUNCTIONS(TCEMU_DECLARE)
#undef TCEMU_DECLARE

/* These replace each of a row of vectors, in well under half the time of a call for each. */
void ISA(ex2_ftz_each)(floats *x, size_t vectors);
void ISA(exp2f_each)(floats *x, size_t vectors);
void ISA(expf_each)(floats *x, size_t vectors);

/* Replaces each NaN with the one that the card's f32 arithmetic gives. */
INLINE floats card_nans(floats x)
{
    return (floats)choose(is_nan(x), all_words(TCEMU_CARD_NAN), (words)x);
}

#endif
