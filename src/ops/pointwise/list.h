/* The formulas, besides those of math/list.h: each one's name, what it does with NaNs, and its
 * inputs. vector/formulas.c defines them. */
#ifndef TCEMU_OPS_POINTWISE_LIST_H
#define TCEMU_OPS_POINTWISE_LIST_H

/* clang-format off */
#define TCEMU_FORMULAS(X) \
    X(cast, SELECTS_F32, x) \
    X(add, COMPUTES, x, y, alpha) \
    X(mul, COMPUTES, x, y) \
    X(div, COMPUTES, x, y) \
    X(div_trunc, COMPUTES, x, y) \
    X(div_floor, COMPUTES, x, y) \
    X(remainder, COMPUTES, x, y) \
    X(fmod, COMPUTES, x, y) \
    X(addcmul, COMPUTES, x, y, z, value) \
    X(addcdiv, COMPUTES, x, y, z, value) \
    X(lerp, COMPUTES, start, end, weight) \
    X(pow, COMPUTES, x, exponent) \
    X(sqrt, COMPUTES, x) \
    X(reciprocal, COMPUTES, x) \
    X(neg, COMPUTES, x) \
    X(abs, COMPUTES, x) \
    X(copysign, SELECTS_F32, x, sign) \
    X(floor, COMPUTES, x) \
    X(ceil, COMPUTES, x) \
    X(trunc, COMPUTES, x) \
    X(round, COMPUTES, x) \
    X(round_decimals, COMPUTES, x, power_of_ten, decimals) \
    X(frac, COMPUTES, x) \
    X(sinc, COMPUTES, x) \
    X(entr, SELECTS_F32, x) \
    X(xlogy, SELECTS_F32, x, y) \
    X(xlog1py, SELECTS_F32, x, y) \
    X(logaddexp, COMPUTES, x, y) \
    X(logaddexp2, COMPUTES, x, y) \
    X(maximum, SELECTS, x, y) \
    X(minimum, SELECTS, x, y) \
    X(fmax, COMPUTES, x, y) \
    X(fmin, COMPUTES, x, y) \
    X(clamp, SELECTS, x, min, max) \
    X(product_real, COMPUTES, x_real, x_imaginary, y_real, y_imaginary) \
    X(product_imaginary, COMPUTES, x_real, x_imaginary, y_real, y_imaginary) \
    X(linspace, COMPUTES, signed_index, start, end, intervals) \
    X(foreach_div, COMPUTES, x, y) \
    X(foreach_maximum, SELECTS_F32, x, y) \
    X(foreach_minimum, SELECTS_F32, x, y) \
    X(sigmoid, COMPUTES, x) \
    X(sigmoid_backward, COMPUTES, grad, result) \
    X(tanh_backward, COMPUTES, grad, result) \
    X(logit, COMPUTES, x, eps) \
    X(logit_backward, SELECTS_F32, grad, x, eps) \
    X(log_sigmoid, COMPUTES, x) \
    X(log_sigmoid_backward, COMPUTES, x, grad) \
    X(gelu, COMPUTES, x) \
    X(gelu_backward, COMPUTES, grad, x) \
    X(gelu_tanh, COMPUTES, x) \
    X(gelu_cublas, COMPUTES, x) \
    X(gelu_nvjet, COMPUTES, x) \
    X(gelu_tanh_backward, COMPUTES, grad, x) \
    X(silu, COMPUTES, x) \
    X(silu_backward, COMPUTES, grad, x) \
    X(mish, COMPUTES, x) \
    X(mish_backward, COMPUTES, grad, x) \
    X(glu, COMPUTES, x, gate) \
    X(glu_gate_backward, COMPUTES, grad, x, gate) \
    X(softplus, COMPUTES, x, beta, threshold) \
    X(softplus_backward, SELECTS_F32, grad, x, beta, threshold) \
    X(elu, COMPUTES, x, alpha, scale, input_scale) \
    X(elu_backward, COMPUTES, grad, x, alpha, scale, input_scale) \
    X(elu_result_backward, COMPUTES, grad, result, alpha, scale, input_scale) \
    X(leaky_relu, COMPUTES, x, slope) \
    X(leaky_relu_backward, SELECTS_F32, x, grad, slope) \
    X(prelu_backward, SELECTS, x, weight, grad) \
    X(prelu_weight_backward, COMPUTES, x, grad) \
    X(hardsigmoid, COMPUTES, x) \
    X(hardsigmoid_backward, COMPUTES, grad, x) \
    X(hardswish, COMPUTES, x) \
    X(hardswish_backward, SELECTS_F32, grad, x) \
    X(hardtanh_backward, SELECTS_F32, grad, x, min, max) \
    X(threshold, SELECTS, x, other, threshold, value) \
    X(hardshrink, SELECTS, other, x, lambda) \
    X(softshrink, SELECTS, x, lambda)

/* Common ones that take less time than a call does, and their numbers of inputs. */
#define TCEMU_LIGHT_FORMULAS(X) \
    X(cast, 1) X(neg, 1) X(add, 3) X(mul, 2) X(div, 2) X(pow, 2) X(maximum, 2) X(clamp, 3) \
    X(threshold, 4) X(lerp, 3) X(addcmul, 4)

/* Those that multiply their first input, last of all, by a slope that only their second sets. */
#define TCEMU_SLOPE_FORMULAS "gelu_backward", "gelu_tanh_backward", "mish_backward"
/* clang-format on */

/* How many inputs there are, for up to five. */
#define TCEMU_ARITY(...) TCEMU_SIXTH(__VA_ARGS__, 5, 4, 3, 2, 1, 0)
#define TCEMU_SIXTH(a, b, c, d, e, sixth, ...) sixth

#endif
