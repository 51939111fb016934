/* The plans of layer, group and weight norm. plans.c describes each field.
 *
 * A row is dealt to the threads, `vector` neighbours at a time. Each keeps Welford's running mean,
 * or a sum. They merge by halves within each warp, and then across warps. */
#ifndef TCEMU_OPS_NORM_PLANS_H
#define TCEMU_OPS_NORM_PLANS_H

#include "ops/op_plan.h"

#include <tcemu/norm.h>

typedef struct tcemu_layer_norm_plan {
    int threads, vector, vectorized;
} tcemu_layer_norm_plan;

typedef struct tcemu_layer_norm_backward_plan {
    int threads, vector;
    int row_blocks, row_threads, rows_per_thread;
} tcemu_layer_norm_backward_plan;

typedef struct tcemu_group_norm_plan {
    int threads, folded;
} tcemu_group_norm_plan;

typedef struct tcemu_group_norm_backward_plan {
    int length_threads, channel_threads, batch_threads, pointwise;
} tcemu_group_norm_backward_plan;

/* For the gradient too. */
typedef struct tcemu_weight_norm_plan {
    int threads;
} tcemu_weight_norm_plan;

extern const tcemu_op_kind tcemu_layer_norm_plans, tcemu_layer_norm_backward_plans,
    tcemu_group_norm_plans, tcemu_group_norm_backward_plans, tcemu_weight_norm_plans,
    tcemu_weight_norm_backward_plans;

#endif
