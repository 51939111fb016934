/* The special-function unit of NVIDIA's cards, and CUDA's math functions on it. */
#ifndef TCEMU_MATH_H
#define TCEMU_MATH_H

#include <tcemu/context.h>
#include <tcemu/tensor.h>

TCEMU_BEGIN_DECLS

/* Each name that tcemu_math takes, as PTX or CUDA spells it, and NULL past the last. */
TCEMU_API const char *tcemu_math_function(size_t index);

/* result = function(x), or function(x, y). `y` is NULL for a function of one argument.
 *
 * Tensors are f32, f16 or bf16. The arguments are repeated to the result's shape by NumPy's rule
 * and rounded to its format, and the result may be one of them. The function itself works in f32.
 *
 * Every NaN that it gives is 0x7fffffff. The instructions take a subnormal as zero, except tanh,
 * and the functions keep subnormals, as nvcc's defaults do. Division and sqrtf are correctly
 * rounded on the card, so they need no model. */
TCEMU_API tcemu_status tcemu_math(const char *function, const tcemu_tensor *x,
                                  const tcemu_tensor *y, const tcemu_tensor *result,
                                  const tcemu_context *context, tcemu_error *error);

/* result = a * b + c, rounded once, for `count` contiguous elements of f64, f32, f16
 * or bf16. The result may be one of the arguments. Any NaN but an f64's is the card's: all ones,
 * without the sign. */
TCEMU_API tcemu_status tcemu_fma(const void *a, const void *b, const void *c, void *result,
                                 tcemu_format format, size_t count, tcemu_rounding rounding,
                                 tcemu_error *error);

TCEMU_END_DECLS
#endif
