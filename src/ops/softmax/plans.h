/* The plans of softmax and the losses, and the checks of their arguments. */
#ifndef TCEMU_OPS_SOFTMAX_PLANS_H
#define TCEMU_OPS_SOFTMAX_PLANS_H

#include "ops/op_plan.h"
#include "ops/operands.h"
#include "ops/softmax/block_sum.h"

#include <tcemu/softmax.h>

/* The order of a row's one sum: of expf(x - max), or backward of the gradient, which plain softmax
 * first multiplies by its result. Its largest element needs none. */
typedef struct tcemu_softmax_plan {
    int threads, vector;
    int aligns, misalignment;
    tcemu_block_tree tree;
} tcemu_softmax_plan;

typedef struct tcemu_nll_loss_plan {
    int threads, blocks_per_sample;
    tcemu_block_tree tree;
} tcemu_nll_loss_plan;

typedef struct tcemu_loss_plan {
    int fused;
} tcemu_loss_plan;

extern const tcemu_op_kind tcemu_softmax_plans, tcemu_nll_loss_plans, tcemu_loss_plans;

/* Each checks a caller's arguments, and copies them to `args`. */
tcemu_status tcemu_softmax_read_args(const tcemu_softmax_args *given, tcemu_softmax_args *args,
                                     tcemu_error *error);
tcemu_status tcemu_nll_loss_read_args(const tcemu_nll_loss_args *given, tcemu_nll_loss_args *args,
                                      tcemu_error *error);
tcemu_status tcemu_loss_read_args(const tcemu_loss_args *given, tcemu_loss_args *args,
                                  tcemu_error *error);

#endif
