/* An N-dimensional array in the caller's memory, as every operator takes it. */
#ifndef TCEMU_TENSOR_H
#define TCEMU_TENSOR_H

#include <tcemu/format.h>

TCEMU_BEGIN_DECLS

#define TCEMU_MAX_RANK 32

/* {.data = x, .format = TCEMU_F32, .rank = 2, .shape = {3, 4}} is a C array of 3 x 4 floats. One
 * that has no format is absent. This struct is fixed for good. */
typedef struct tcemu_tensor {
    void *data; /* An operator writes only to its results. */
    tcemu_format format;
    int rank;
    size_t shape[TCEMU_MAX_RANK];
    /* In elements, and perhaps negative. Leave all of them out for row-major order. */
    ptrdiff_t strides[TCEMU_MAX_RANK];
    /* A stride of 0 repeats the data along its axis. Without this, one that is left out is an
     * error.
     */
    bool zero_strides_repeat;
    const char *name; /* For messages, or NULL. */
} tcemu_tensor;

TCEMU_END_DECLS
#endif
