/* The steps of attention that run along a row. Rows are aligned, and have room for whole vectors.
 */
#ifndef TCEMU_OPS_ATTENTION_KERNEL_KERNEL_H
#define TCEMU_OPS_ATTENTION_KERNEL_KERNEL_H

#include <stdbool.h>
#include <stddef.h>

typedef struct tcemu_attention_kernel {
    /* x = x * factor. `flush` flushes the subnormals that go in and that come out. */
    void (*multiply)(float *x, size_t count, float factor, bool flush);
    /* y = fma(x, factor, addends), and y may be either of them. */
    void (*multiply_add)(const float *x, size_t count, float factor, const float *addends,
                         bool flush, float *y);
    /* The largest that is not a NaN, of whole vectors. */
    float (*peak)(const float *x, size_t count);
    /* x = exp2(x * factor - peak), with nothing fused. */
    void (*exponentiate)(float *x, size_t count, float factor, float peak, bool flush);
    bool (*are_finite)(const float *x, size_t count);
} tcemu_attention_kernel;

extern const tcemu_attention_kernel tcemu_scalar_attention_kernel;

#endif
