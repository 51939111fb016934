/* What formulas are written in. Each follows a kernel in aten/src/ATen/native/cuda. */
#ifndef TCEMU_OPS_POINTWISE_VECTOR_STEPS_H
#define TCEMU_OPS_POINTWISE_VECTOR_STEPS_H

#include "math/vector/steps.h"
#include "ops/pointwise/pointwise.h"

#if VECTOR_BYTES > 4
#include "ops/floats/vector/floats.h"
#else
#include "ops/floats.h"
#define round_as_cuda(x, format) all_floats(tcemu_round_float((x)[0], format))
#endif

#define FORMULA(name, ...)                                                                         \
    static floats name##_formula(const tcemu_formula_rules *rules __attribute__((unused)),         \
                                 __VA_ARGS__)

#define ZERO all_floats(0)
#define ONE all_floats(1)

/* A value of the tensors' own type, where a kernel does not widen to f32. */
#define NARROW(x) narrow(rules, x)
/* x y + z, where nvcc contracts it. */
#define MULTIPLY_ADD(x, y, z) multiply_add(rules, x, y, z)

INLINE floats multiply_add(const tcemu_formula_rules *rules, floats x, floats y, floats z)
{
    if (rules->plan.fuses)
        return fma_floats(x, y, z);
    return x * y + z;
}

static floats narrow(const tcemu_formula_rules *rules, floats x)
{
    return rules->format == TCEMU_F32 ? x : round_as_cuda(x, rules->format);
}

/* In the tensors' own type, where the rounding of a 16-bit product keeps it from being fused. */
static floats narrow_multiply_add(const tcemu_formula_rules *rules, floats x, floats y, floats z)
{
    return rules->format == TCEMU_F32 ? MULTIPLY_ADD(x, y, z) : NARROW(NARROW(x * y) + z);
}

/* The card's fmaxf and fminf: they pass over a NaN, and -0 is less than +0. */
INLINE floats larger(floats x, floats y)
{
    floats tie = (floats)((words)x & (words)y);
    return choose_floats(x == y, tie, choose_floats((x > y) | is_nan(y), x, y));
}

INLINE floats smaller(floats x, floats y)
{
    return -larger(-x, -y);
}

#endif
