/* A reduction's plan, and its arguments as the plan sees them. */
#ifndef TCEMU_OPS_REDUCE_PLAN_H
#define TCEMU_OPS_REDUCE_PLAN_H

#include "ops/op_plan.h"
#include "ops/operands.h"

#include <tcemu/reduce.h>

/* The threads that share one result. They take elements in turn, and each combines its accumulators
 * from left to right. Halving trees then run along a block's rows, down its first column, and over
 * the blocks. plan.c says what each field is. */
typedef struct tcemu_reduce_plan {
    int width, height, blocks;
    int accumulators;
    int vectorized;
    int misalignment;
    int chunk;
} tcemu_reduce_plan;

extern const tcemu_op_kind tcemu_reduce_plans;
extern const tcemu_op_signature tcemu_reduce_signature;

/* The axes as PyTorch's TensorIterator walks them: fastest first, the reduced ones before the
 * others, and neighbours joined where both tensors allow. Strides are in elements. */
typedef struct tcemu_reduce_layout {
    int rank, reduced_rank;
    size_t shape[TCEMU_MAX_RANK];
    ptrdiff_t x_strides[TCEMU_MAX_RANK], y_strides[TCEMU_MAX_RANK];
    size_t results, length; /* `length` elements make each result. */
} tcemu_reduce_layout;

/* Checks a caller's arguments, copies them to `args`, and lays them out. */
tcemu_status tcemu_reduce_read_args(const tcemu_reduce_args *given, tcemu_reduce_args *args,
                                    tcemu_reduce_layout *layout, tcemu_error *error);

tcemu_status tcemu_reduce_read_plan(const tcemu_op_choice *choice, tcemu_reduce_plan *plan,
                                    tcemu_error *error);

/* The offset of item `index` along the axes from `first` to before `end`. */
ptrdiff_t tcemu_reduce_offset(const tcemu_reduce_layout *layout, const ptrdiff_t *strides,
                              int first, int end, size_t index);

#endif
