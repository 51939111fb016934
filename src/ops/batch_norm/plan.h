/* The plan of batch norm, and of its gradients. plan.c describes each field. */
#ifndef TCEMU_OPS_BATCH_NORM_PLAN_H
#define TCEMU_OPS_BATCH_NORM_PLAN_H

#include "ops/op_plan.h"

#include <tcemu/norm.h>

/* A channel is a plane for each sample, or if channels come last, a column. */
typedef enum tcemu_batch_kernel {
    TCEMU_BATCH_PLANES,         /* Rows of `width` threads take the samples in turn. */
    TCEMU_BATCH_COLUMNS,        /* Each thread of each block keeps `vector` sums. */
    TCEMU_BATCH_GIVEN,          /* The statistics are the caller's. */
    TCEMU_BATCH_CUDNN_PLANES,   /* Welford's method, with an approximate reciprocal. */
    TCEMU_BATCH_CUDNN_RESIDENT, /* A block keeps the whole channel, and reads it twice. */
    TCEMU_BATCH_CUDNN_COLUMNS   /* Blocks take `rounds` of `round_rows`, and then `kept_rows`. */
} tcemu_batch_kernel;

typedef struct tcemu_batch_plan {
    tcemu_batch_kernel kernel;
    int threads, width, vector, blocks;
    int rounds, round_rows, kept_rows, start_multiple;
    int one_kernel;
} tcemu_batch_plan;

extern const tcemu_op_kind tcemu_batch_norm_plans, tcemu_batch_norm_backward_plans;

/* Reads a plan of `kind`, and checks it for channels of `count` elements. */
tcemu_status tcemu_batch_plan_read(const tcemu_op_choice *choice, const tcemu_op_kind *kind,
                                   size_t count, tcemu_batch_plan *plan, tcemu_error *error);

#endif
