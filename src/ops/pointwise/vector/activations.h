/* The formulas of activations, each followed by its derivative. */
#include "ops/pointwise/vector/steps.h"

#define ROOT_OF_2_OVER_PI (float)(M_SQRT2 * M_2_SQRTPI / 2)
#define GELU_CUBIC 0.044715F

FORMULA(sigmoid, floats x)
{
    return 1 / (1 + ISA(expf)(-x));
}

FORMULA(sigmoid_backward, floats grad, floats result)
{
    return NARROW(grad * NARROW(1 - result)) * result;
}

FORMULA(tanh_backward, floats grad, floats result)
{
    return grad * narrow_multiply_add(rules, -result, result, ONE);
}

/* A negative eps stands for none. */
FORMULA(logit, floats x, floats eps)
{
    floats kept = choose_floats(x < eps, eps, choose_floats(x > 1 - eps, 1 - eps, x));
    kept = choose_floats(eps < 0, x, kept);
    return ISA(logf)(kept / (1 - kept));
}

FORMULA(logit_backward, floats grad, floats x, floats eps)
{
    floats margin = larger(eps, ZERO);
    return choose_floats((x < margin) | (x > 1 - margin), put(eps < 0, NAN, ZERO),
                         card_nans(grad / (x * (1 - x))));
}

FORMULA(log_sigmoid, floats x)
{
    return choose_floats(x < 0, x, ZERO) - ISA(log1pf)(ISA(expf)(-absolute(x)));
}

FORMULA(log_sigmoid_backward, floats x, floats grad)
{
    floats decay = ISA(expf)(-absolute(x));
    floats share = decay / (1 + decay);
    return grad * choose_floats(x < 0, 1 - share, share);
}

FORMULA(gelu, floats x)
{
    return x * 0.5F * (1 + ISA(erff)(x * (float)M_SQRT1_2));
}

FORMULA(gelu_backward, floats grad, floats x)
{
    floats twice_share = 1 + ISA(erff)(x * (float)M_SQRT1_2);
    floats density = ISA(expf)(-0.5F * x * x) * (ROOT_OF_2_OVER_PI / 2);
    return grad * MULTIPLY_ADD(all_floats(0.5F), twice_share, x * density);
}

static floats gelu_tangent(const tcemu_formula_rules *rules, floats x)
{
    return ISA(tanhf)(ROOT_OF_2_OVER_PI * MULTIPLY_ADD(all_floats(GELU_CUBIC), x * x * x, x));
}

FORMULA(gelu_tanh, floats x)
{
    return 0.5F * x * (1 + gelu_tangent(rules, x));
}

/* cuBLASLt's two epilogues. Their order, and nvjet's constant, are fitted to an H200's results. */
FORMULA(gelu_cublas, floats x)
{
    floats inner = ROOT_OF_2_OVER_PI * x * MULTIPLY_ADD(GELU_CUBIC * x, x, ONE);
    return 0.5F * x * (1 + ISA(tanh_approx)(inner));
}

FORMULA(gelu_nvjet, floats x)
{
    floats inner = x * MULTIPLY_ADD(0x1.2444fcp-5F * x, x, all_floats(ROOT_OF_2_OVER_PI));
    return MULTIPLY_ADD(0.5F * x, ISA(tanh_approx)(inner), 0.5F * x);
}

FORMULA(gelu_tanh_backward, floats grad, floats x)
{
    floats tangent = gelu_tangent(rules, x);
    floats inner_slope = ROOT_OF_2_OVER_PI * MULTIPLY_ADD(all_floats(3 * GELU_CUBIC), x * x, ONE);
    floats outer_slope = 0.5F * x * MULTIPLY_ADD(-tangent, tangent, ONE);
    return grad * MULTIPLY_ADD(all_floats(0.5F), 1 + tangent, outer_slope * inner_slope);
}

FORMULA(silu, floats x)
{
    return x / (1 + ISA(expf)(-x));
}

FORMULA(silu_backward, floats grad, floats x)
{
    floats share = sigmoid_formula(rules, x);
    return grad * share * MULTIPLY_ADD(x, 1 - share, ONE);
}

FORMULA(mish, floats x)
{
    return x * ISA(tanhf)(ISA(log1pf)(ISA(expf)(x)));
}

FORMULA(mish_backward, floats grad, floats x)
{
    floats tangent = ISA(tanhf)(ISA(log1pf)(ISA(expf)(x)));
    floats slope = MULTIPLY_ADD(-tangent, tangent, ONE);
    return grad * MULTIPLY_ADD(x * sigmoid_formula(rules, x), slope, tangent);
}

FORMULA(glu, floats x, floats gate)
{
    return x * sigmoid_formula(rules, gate);
}

FORMULA(glu_gate_backward, floats grad, floats x, floats gate)
{
    floats share = sigmoid_formula(rules, gate);
    return (1 - share) * share * grad * x;
}

FORMULA(softplus, floats x, floats beta, floats threshold)
{
    return choose_floats(x * beta > threshold, x, ISA(log1pf)(ISA(expf)(x * beta)) / beta);
}

FORMULA(softplus_backward, floats grad, floats x, floats beta, floats threshold)
{
    floats growth = ISA(expf)(x * beta);
    return choose_floats(x * beta > threshold, grad, card_nans(grad * growth / (growth + 1)));
}

FORMULA(elu, floats x, floats alpha, floats scale, floats input_scale)
{
    return choose_floats(x > 0, x * scale, ISA(expm1f)(x * input_scale) * (alpha * scale));
}

FORMULA(elu_backward, floats grad, floats x, floats alpha, floats scale, floats input_scale)
{
    return choose_floats(x <= 0, grad * input_scale * (alpha * scale) * ISA(expf)(x * input_scale),
                         grad * scale);
}

FORMULA(elu_result_backward, floats grad, floats result, floats alpha, floats scale,
        floats input_scale)
{
    return choose_floats(result <= 0, grad * input_scale * (result + alpha * scale), grad * scale);
}

FORMULA(leaky_relu, floats x, floats slope)
{
    return choose_floats(x > 0, x, x * slope);
}

FORMULA(leaky_relu_backward, floats x, floats grad, floats slope)
{
    return choose_floats(x > 0, grad, card_nans(grad * slope));
}

FORMULA(prelu_backward, floats x, floats weight, floats grad)
{
    return leaky_relu_backward_formula(rules, x, grad, weight);
}

FORMULA(prelu_weight_backward, floats x, floats grad)
{
    return put(x > 0, 0, x * grad);
}

INLINE floats shifted_ramp(floats x)
{
    return put(x + 3 > 6, 6, put(x + 3 < 0, 0, x + 3));
}

FORMULA(hardsigmoid, floats x)
{
    return shifted_ramp(x) * (1.0F / 6);
}

FORMULA(hardsigmoid_backward, floats grad, floats x)
{
    return choose_floats(absolute(x) < 3, grad * (1.0F / 6), ZERO);
}

FORMULA(hardswish, floats x)
{
    return x * shifted_ramp(x) * (1.0F / 6);
}

FORMULA(hardswish_backward, floats grad, floats x)
{
    return put(x <= -3, 0, choose_floats(x < 3, card_nans(grad * (x / 3 + 0.5F)), grad));
}

FORMULA(hardtanh_backward, floats grad, floats x, floats min, floats max)
{
    return put((x <= min) | (x >= max), 0, grad);
}

/* `other` is x itself, or for the derivative the gradient. So it is in hardshrink. */
FORMULA(threshold, floats x, floats other, floats threshold, floats value)
{
    return choose_floats(x <= NARROW(threshold), value, other);
}

FORMULA(hardshrink, floats other, floats x, floats lambda)
{
    return put(absolute(x) <= NARROW(lambda), 0, other);
}

FORMULA(softshrink, floats x, floats lambda)
{
    lambda = NARROW(lambda);
    return choose_floats(x > lambda, x - lambda,
                         choose_floats(x < -lambda, x + lambda, choose_floats(is_nan(x), x, ZERO)));
}
