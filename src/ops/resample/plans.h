/* The plans and arguments of pooling and interpolation. plans.c describes each field. */
#ifndef TCEMU_OPS_RESAMPLE_PLANS_H
#define TCEMU_OPS_RESAMPLE_PLANS_H

#include "ops/op_plan.h"

#include <tcemu/resample.h>

typedef enum tcemu_pool_division {
    TCEMU_BY_AREA,
    TCEMU_BY_OUTER_AXES_FIRST,
    TCEMU_BY_INNER_AXES_FIRST,
    TCEMU_BY_RECIPROCAL,      /* It multiplies the sum, even for a gradient. */
    TCEMU_BY_AXIS_RECIPROCALS /* For a gradient: their product weighs each term. */
} tcemu_pool_division;

/* How the terms of an input's gradient are added. */
typedef enum tcemu_gradient_sums {
    TCEMU_SUMS_F32,
    TCEMU_SUMS_F32_OR_COPY, /* An input that lies in one window alone is assigned its term. */
    TCEMU_SUMS_NARROW,      /* In x's format. */
    TCEMU_SUMS_ATOMIC       /* The same, and in f32 subnormals are flushed. */
} tcemu_gradient_sums;

typedef struct tcemu_pool_plan {
    tcemu_pool_division division;
    int narrow_divisors;
    tcemu_gradient_sums sums;
    int empty_index_is_zero, ignores_padding;
} tcemu_pool_plan;

typedef struct tcemu_interpolate_plan {
    int copies, keeps_equal_axes, first_row_reversed;
} tcemu_interpolate_plan;

extern const tcemu_op_kind tcemu_pool_plans, tcemu_interpolate_plans;

/* These check the memory too if the operator is `to_run`. A dilation is left at 1 or more. */
tcemu_status tcemu_pool_read(const tcemu_pool_args *given, bool to_run, tcemu_pool_args *args,
                             tcemu_error *error);
tcemu_status tcemu_interpolate_read(const tcemu_interpolate_args *given, bool to_run,
                                    tcemu_interpolate_args *args, tcemu_error *error);

#endif
