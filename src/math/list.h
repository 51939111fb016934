/* The functions that have a scalar and a vector form. Each NaN that they return is the card's. */
#ifndef TCEMU_MATH_LIST_H
#define TCEMU_MATH_LIST_H

#define TCEMU_CARD_NAN 0x7FFFFFFFU

/* PTX's .approx instructions, which the special-function unit runs. */
#define TCEMU_INSTRUCTIONS(X)                                                                      \
    X(ex2_ftz) X(lg2_ftz) X(rcp_ftz) X(rsqrt_ftz) X(sqrt_ftz) X(sin_ftz) X(cos_ftz) X(tanh_approx)

/* CUDA 13.0's functions, with subnormals kept. fast_expf is its __expf, and so on. */
// clang-format off
#define TCEMU_UNARY_FUNCTIONS(X)                                                                   \
    TCEMU_INSTRUCTIONS(X)                                                                          \
    X(rsqrtf) X(expf) X(exp2f) X(expm1f) X(logf) X(log2f) X(log10f) X(log1pf)                      \
    X(sinf) X(cosf) X(tanf) X(asinf) X(acosf) X(atanf)                                             \
    X(sinhf) X(coshf) X(tanhf) X(asinhf) X(acoshf) X(atanhf) X(erff) X(erfcf) X(erfinvf)           \
    X(fast_expf) X(fast_logf) X(fast_log2f)
// clang-format on

#define TCEMU_BINARY_FUNCTIONS(X) X(powf) X(atan2f) X(hypotf) X(fast_divide)

#endif
