/* Small steps that formulas are written in. */
#ifndef TCEMU_MATH_VECTOR_STEPS_H
#define TCEMU_MATH_VECTOR_STEPS_H

#include <float.h>
#include <math.h>

#include "base/sizes.h"
#include "math/vector/functions.h"

#define LN_2 0x1.62e43p-1F
#define LOG2_E 0x1.715476p+0F

enum {
    /* How many vectors a function of a whole row takes through one stage before the next. */
    VECTORS_A_STAGE = 32
};

INLINE floats absolute(floats x)
{
    return (floats)magnitude_bits(x);
}

INLINE floats with_sign_of(floats magnitude, floats sign)
{
    return (floats)((words)magnitude_bits(magnitude) | ((words)sign & F32_SIGN));
}

/* `value` where the mask is set, and x elsewhere. */
INLINE floats put(ints mask, float value, floats x)
{
    return choose_floats(mask, all_floats(value), x);
}

/* x factor + z, rounded once. */
INLINE floats add_multiple(floats x, float factor, floats z)
{
    return fma_floats(x, all_floats(factor), z);
}

/* x y + constant, rounded once. */
INLINE floats fma_constant(floats x, floats y, float constant)
{
    return fma_floats(x, y, all_floats(constant));
}

INLINE floats horner(floats x, const float *coefficients, int count)
{
    floats sum = all_floats(coefficients[0]);
    UNROLLED_FOR (int i = 1; i < count; i++)
        sum = fma_constant(sum, x, coefficients[i]);
    return sum;
}

/* Horner's rule in fused multiply-adds, from the highest power down. */
#define POLYNOMIAL(x, ...)                                                                         \
    horner(x, (const float[]){__VA_ARGS__}, (int)(sizeof((float[]){__VA_ARGS__}) / sizeof(float)))

#endif
