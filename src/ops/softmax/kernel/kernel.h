/* Softmax on one row of f32 values. */
#ifndef TCEMU_OPS_SOFTMAX_KERNEL_KERNEL_H
#define TCEMU_OPS_SOFTMAX_KERNEL_KERNEL_H

#include "ops/softmax/plans.h"

enum {
    TCEMU_SOFTMAX_PADDING = 16 /* The widest vector. */
};

/* Its arrays are aligned, and have room for a multiple of the padding. */
typedef struct tcemu_softmax_row {
    const tcemu_softmax_plan *plan;
    size_t length;
    size_t shift; /* Elements from the start of one of the card's vectors to the row's first. */
    bool logarithm;
    float *x;     /* Receives the result. */
    float *terms; /* What is summed. Backward, the caller fills it. */
    float *sums;  /* One for each thread. */
} tcemu_softmax_row;

typedef struct tcemu_softmax_kernel {
    void (*forward)(const tcemu_softmax_row *row);
    void (*backward)(const tcemu_softmax_row *row);
    void (*multiply)(float *terms, const float *x, size_t length);
} tcemu_softmax_kernel;

extern const tcemu_softmax_kernel tcemu_scalar_softmax_kernel;

#endif
