/* The special-function unit and CUDA's math functions, on one value: tcemu_expf(x) and so on, for
 * each name in list.h. They need the default floating-point mode. */
#ifndef TCEMU_MATH_FUNCTIONS_H
#define TCEMU_MATH_FUNCTIONS_H

#include "math/list.h"

#define TCEMU_DECLARE(name) float tcemu_##name(float x);
TCEMU_UNARY_FUNCTIONS(TCEMU_DECLARE)
#undef TCEMU_DECLARE

#define TCEMU_DECLARE(name) float tcemu_##name(float x, float y);
TCEMU_BINARY_FUNCTIONS(TCEMU_DECLARE)
#undef TCEMU_DECLARE

/* x, or for any NaN the one that the card's f32 arithmetic gives. */
float tcemu_card_nan(float x);

#endif
