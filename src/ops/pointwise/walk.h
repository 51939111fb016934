/* Reads and writes a tensor's elements by their place in the order that the result is walked in. */
#ifndef TCEMU_OPS_POINTWISE_WALK_H
#define TCEMU_OPS_POINTWISE_WALK_H

#include "ops/floats.h"
#include "ops/tensor.h"

/* A tensor's axes, the fastest first, merged where they lie end to end. It has at least one. */
typedef struct tcemu_walk {
    char *data;
    tcemu_format format;
    int axes;
    size_t lengths[TCEMU_MAX_RANK];
    ptrdiff_t strides[TCEMU_MAX_RANK];
} tcemu_walk;

/* The result's axes by rising stride, so that it is written in the order of its memory. */
void tcemu_walk_order(const tcemu_tensor *result, int order[TCEMU_MAX_RANK]);

/* The tensor has the result's shape. */
void tcemu_walk_begin(const tcemu_tensor *tensor, const int *order, tcemu_walk *walk);

char *tcemu_walk_address(const tcemu_walk *walk, size_t place);

/* How many elements from `place` on lie along the fastest axis, up to `most`. */
size_t tcemu_walk_rest_of_row(const tcemu_walk *walk, size_t place, size_t most);

void tcemu_walk_load(const tcemu_walk *walk, const tcemu_floats_kernel *kernel, size_t place,
                     size_t count, float *values);
void tcemu_walk_store(const tcemu_walk *walk, const tcemu_floats_kernel *kernel, size_t place,
                      size_t count, const float *values);

/* Writes `table[code]` to the result for each of the input's codes. Both have 16 bits. */
void tcemu_walk_look_up(const tcemu_walk *input, const uint16_t *table, size_t place, size_t count,
                        const tcemu_walk *result);

/* The same into `values`. */
void tcemu_walk_look_up_floats(const tcemu_walk *input, const float *table, size_t place,
                               size_t count, float *values);

#endif
