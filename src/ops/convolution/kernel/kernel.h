/* The parts of a convolution that are no matrix product. */
#ifndef TCEMU_OPS_CONVOLUTION_KERNEL_KERNEL_H
#define TCEMU_OPS_CONVOLUTION_KERNEL_KERNEL_H

#include "simd/isa.h"

enum {
    TCEMU_WARP = 32
};

/* Elements of 2, 4 or 8 bytes. Strides count them. */
typedef struct tcemu_block_copy {
    char *to;
    ptrdiff_t to_row, to_column;
    const char *from;
    ptrdiff_t from_row, from_column;
    ptrdiff_t rows, columns;
} tcemu_block_copy;

typedef struct tcemu_convolution_kernel {
    /* Fuses the product of a[i] and b[i] into sums[i % TCEMU_WARP], for whole rounds of the warp.
     * Each thread of a warp has factors of its own so, in a weight's gradient. */
    void (*add_rounds)(const float *a, const float *b, size_t rounds, float *sums);
    void (*copy)(size_t bytes, const tcemu_block_copy *block);
} tcemu_convolution_kernel;

extern const tcemu_convolution_kernel tcemu_scalar_convolution_kernel;

const tcemu_convolution_kernel *tcemu_convolution_kernel_for(tcemu_isa isa);

#endif
