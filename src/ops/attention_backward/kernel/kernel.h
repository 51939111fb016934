/* The steps between the backward pass's products. Rows are padded to whole vectors. */
#ifndef TCEMU_OPS_ATTENTION_BACKWARD_KERNEL_H
#define TCEMU_OPS_ATTENTION_BACKWARD_KERNEL_H

#include "ops/attention_backward/plan.h"

/* One query, and a tile of keys. */
typedef struct tcemu_backward_row {
    tcemu_dropout_rule formulas;
    tcemu_format format;
    float scale;
    float boost; /* 1 / (1 - dropout) */
    float log_sum, dot;
    size_t count, seen; /* The keys, and how many of them a causal mask leaves. */
    bool has_mask;
    const float *mask; /* Zeros if there is none. */
    const float *kept; /* 1 or 0 for each key. */
    /* These two are aligned. What they become has yet to be rounded to the format. */
    float *scores; /* query . key, which become the weights that meet grad_out. */
    float *pulls;  /* grad_out . value, which become the gradients of query . key. */
    float *grad_mask;
} tcemu_backward_row;

typedef struct tcemu_attention_backward_kernel {
    void (*differentiate)(const tcemu_backward_row *row);
    /* With `flush`, subnormal terms and sums become zeros, as in the card's atomic additions. */
    void (*add)(float *totals, const float *terms, size_t count, bool flush);
    /* Multiplies, and rounds to a format. */
    void (*finish)(float *values, size_t count, float factor, tcemu_format format);
} tcemu_attention_backward_kernel;

extern const tcemu_attention_backward_kernel tcemu_scalar_attention_backward_kernel;

#endif
