/* The one part of a convolution that is no matrix product: sums in which each lane has its own
 * factors, as each thread of a warp has in a weight's gradient. */
#ifndef TCEMU_OPS_CONVOLUTION_KERNEL_KERNEL_H
#define TCEMU_OPS_CONVOLUTION_KERNEL_KERNEL_H

#include <stddef.h>

enum {
    TCEMU_WARP = 32
};

typedef struct tcemu_convolution_kernel {
    /* Fuses the product of a[i] and b[i] into sums[i % TCEMU_WARP], for whole rounds of the warp.
     */
    void (*add_rounds)(const float *a, const float *b, size_t rounds, float *sums);
} tcemu_convolution_kernel;

extern const tcemu_convolution_kernel tcemu_scalar_convolution_kernel;

#endif
