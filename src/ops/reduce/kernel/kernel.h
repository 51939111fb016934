/* The arithmetic of reductions, on arrays of independent accumulators. The order is fold.c's. */
#ifndef TCEMU_OPS_REDUCE_KERNEL_KERNEL_H
#define TCEMU_OPS_REDUCE_KERNEL_KERNEL_H

#include <tcemu/reduce.h>

typedef struct tcemu_reduce_rule {
    tcemu_statistic statistic;
    double order, correction;
    double results, elements; /* Of the whole call. */
    /* A magnitude above this is a NaN. It is finite where f16 codes stand in for f32 values. */
    double infinity;
    /* A variance's accumulator is a mean, a sum of squares and a count, so many values apart. */
    size_t plane;
} tcemu_reduce_rule;

/* All arrays are of the kernel's own type, f32 or f64. */
typedef struct tcemu_reduce_kernel {
    size_t bytes; /* Of that type. */
    void (*clear)(const tcemu_reduce_rule *rule, void *state, size_t count);
    /* Gives each accumulator one element. `values` is spoilt, and has a vector's room to spare. */
    void (*take)(const tcemu_reduce_rule *rule, void *state, void *values, size_t count);
    /* Every `stride`th accumulator of `state` takes in its counterpart in `other`. */
    void (*merge)(const tcemu_reduce_rule *rule, void *state, const void *other, size_t count,
                  size_t stride);
    /* Writes the results to `values`. A variance's means stay in `state`. */
    void (*finish)(const tcemu_reduce_rule *rule, const void *state, void *values, size_t count);
} tcemu_reduce_kernel;

extern const tcemu_reduce_kernel tcemu_scalar_reduce_kernel, tcemu_f64_reduce_kernel;

#endif
