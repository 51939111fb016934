/* Reduces some neighbouring results side by side, in a plan's order. */
#ifndef TCEMU_OPS_REDUCE_FOLD_H
#define TCEMU_OPS_REDUCE_FOLD_H

#include "base/run.h"
#include "ops/floats.h"
#include "ops/reduce/kernel/kernel.h"
#include "ops/reduce/plan.h"

/* What all the tasks of one call share. */
typedef struct tcemu_fold {
    tcemu_reduce_args args;
    tcemu_reduce_layout layout;
    tcemu_reduce_plan plan;
    tcemu_reduce_rule rule;
    const tcemu_reduce_kernel *kernel;
    const tcemu_floats_kernel *floats; /* NULL where the elements' bits move as they are. */
    size_t columns;                    /* The most results that go side by side. */
} tcemu_fold;

/* Sets `columns` and the rule's `plane`, and returns the bytes of workspace that a thread needs. */
size_t tcemu_fold_prepare(tcemu_fold *fold);

/* Computes `columns` results from number `first` on, which lie along the first axis that is kept.
 */
void tcemu_fold_results(const tcemu_fold *fold, size_t first, size_t columns, tcemu_thread *thread);

#endif
