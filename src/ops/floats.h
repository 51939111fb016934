/* Moves f32, f16 and bf16 elements to and from f32 as CUDA's kernels do: to nearest even, and with
 * every NaN that is stored made the card's one NaN, which has all bits set but the sign. A kernel
 * that only copies keeps a NaN's bits, and must not store through these. */
#ifndef TCEMU_OPS_FLOATS_H
#define TCEMU_OPS_FLOATS_H

#include "simd/isa.h"

#include <tcemu/format.h>

#define TCEMU_CUDA_NAN 0x7FFFFFFFU

/* Strides are in elements. Exactly `count` values are read and written, at any alignment. The two
 * arrays must not overlap. */
typedef struct tcemu_floats_kernel {
    void (*load)(const void *source, tcemu_format format, ptrdiff_t stride, size_t count,
                 float *values);
    void (*store)(const float *values, size_t count, void *destination, tcemu_format format,
                  ptrdiff_t stride);
} tcemu_floats_kernel;

const tcemu_floats_kernel *tcemu_floats_for(tcemu_isa isa);

float tcemu_load_float(const void *data, ptrdiff_t index, tcemu_format format);
void tcemu_store_float(void *data, ptrdiff_t index, tcemu_format format, float value);

/* What storing and loading would give. */
float tcemu_round_float(float value, tcemu_format format);

#endif
