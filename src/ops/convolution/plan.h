/* A convolution's plan: the order in which each sum takes its terms, and a GEMM's plan over them.
 */
#ifndef TCEMU_OPS_CONVOLUTION_PLAN_H
#define TCEMU_OPS_CONVOLUTION_PLAN_H

#include "ops/gemm/plan.h"
#include "ops/op_plan.h"

typedef enum tcemu_convolution_bias {
    TCEMU_BIAS_AFTER_ROUNDING,
    TCEMU_BIAS_FIRST,
    TCEMU_BIAS_LAST
} tcemu_convolution_bias;

/* A sum takes a chunk of channels under every tap, and then the next chunk. `sum` applies to these
 * terms, with a row for each filter. In a weight's gradient, the images stand for the channels, and
 * y's positions for the taps. The data's gradient takes only the taps that meet. plan.c says what
 * each field is. */
typedef struct tcemu_convolution_plan {
    tcemu_plan sum;
    int chunk; /* 0 for all the channels. */
    int row_grain, tap_grain, taps_reversed;
    int load; /* 0 where a step's terms are consecutive. */
    int skips_padding;
    tcemu_convolution_bias bias;
} tcemu_convolution_plan;

extern const tcemu_op_kind tcemu_convolution_plans;
extern const tcemu_convolution_plan tcemu_plain_convolution;

#endif
