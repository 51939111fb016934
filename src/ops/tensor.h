/* What operators do with tensors. All but tcemu_tensor_read take one that it has checked. */
#ifndef TCEMU_OPS_TENSOR_H
#define TCEMU_OPS_TENSOR_H

#include "base/text.h"
#include "ops/overlap.h"

#include <tcemu/tensor.h>

/* Checks a caller's tensor, and fills in its strides, and `name` if it has none. */
tcemu_status tcemu_tensor_read(tcemu_tensor *tensor, const char *name, tcemu_error *error);

/* Gives it the strides of row-major order. Fails if its size in bytes overflows. */
tcemu_status tcemu_tensor_make_dense(tcemu_tensor *tensor, tcemu_error *error);

/* The product of the lengths of its first `axes` axes. */
size_t tcemu_tensor_count(const tcemu_tensor *tensor, int axes);

/* The address of the slice that is number `index`, in row-major order, along its first axes. */
char *tcemu_tensor_slice(const tcemu_tensor *tensor, int axes, size_t index);

/* A negative axis counts from the end: -1 is the last. */
static inline size_t tcemu_tensor_length(const tcemu_tensor *tensor, int axis)
{
    return tensor->shape[axis < 0 ? tensor->rank + axis : axis];
}

/* Puts an axis of length 1 at `axis`. The rank must have room for it. */
void tcemu_tensor_add_axis(tcemu_tensor *tensor, int axis);

/* Exchanges the last two axes. */
void tcemu_tensor_transpose(tcemu_tensor *tensor);

/* Repeats it to `shape` by NumPy's rule. False, with the tensor unchanged, if it does not fit. */
bool tcemu_tensor_broadcast(tcemu_tensor *tensor, int rank, const size_t *shape);

/* Writes its elements in row-major order. */
void tcemu_tensor_gather(const tcemu_tensor *tensor, void *destination);

/* Not yet measured. It points into the tensor. */
tcemu_layout tcemu_tensor_layout(const tcemu_tensor *tensor);

bool tcemu_tensor_same_shape(const tcemu_tensor *left, const tcemu_tensor *right);

/* Such as "[2, 3]". */
tcemu_phrase tcemu_tensor_shape(const tcemu_tensor *tensor);

#endif
