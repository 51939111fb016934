/* Layer norm and RMS norm. One block of the card takes a row. */
#include "math/functions.h"
#include "ops/norm/arguments.h"
#include "ops/norm/block.h"
#include "ops/norm/plans.h"

#include <math.h>

enum {
    WEIGHT,
    BIAS,
    ROW,
    LINES
};

typedef struct layer_norm {
    tcemu_layer_norm_plan plan;
    tcemu_layer_norm_args args;
} layer_norm;

/* For RMS norm, the mean is zero and the variance is taken about that. */
static float variance_of(const layer_norm *call, const tcemu_lines *lines, const float *x,
                         float *mean)
{
    size_t length = call->args.x.shape[1];
    const tcemu_deal deal = {(size_t)call->plan.threads, (size_t)call->plan.vector};
    bool vectorized = call->plan.vectorized;
    tcemu_block block;
    *mean = 0;
    if (call->args.rms && vectorized) {
        float *sums = tcemu_deal_products(lines, x, TCEMU_EACH(x), length, deal, &block);
        return tcemu_sum_warps(sums, deal.threads) / (float)length;
    }
    tcemu_moments moments = tcemu_no_moments(&block, deal.threads);
    lines->kernel->add_moments(
        x, length, deal, vectorized ? TCEMU_UPDATE_RECIPROCAL : TCEMU_UPDATE_QUOTIENT, moments);
    tcemu_merge_warps(lines, moments, deal.threads,
                      vectorized ? TCEMU_MERGE_WEIGHTED : TCEMU_MERGE_STEP);
    float variance = *moments.squares / (vectorized ? (float)length : *moments.count);
    if (call->args.rms)
        return fmaf(*moments.mean, *moments.mean, variance);
    *mean = *moments.mean;
    return variance;
}

/* With a bias and no weight, nvcc left the first product of each vector unfused. */
static void add_bias_alone(size_t vector, size_t length, float mean, float rstd, const float *bias,
                           float *x)
{
    for (size_t i = 0; i < length; i++)
        x[i] = i % vector ? fmaf(x[i] - mean, rstd, bias[i]) : (x[i] - mean) * rstd + bias[i];
}

static void normalise_rows(void *context, const tcemu_lines *lines, size_t first, size_t end)
{
    const layer_norm *call = context;
    const tcemu_layer_norm_args *args = &call->args;
    size_t length = args->x.shape[1];
    const float *weight = tcemu_line_load(lines, &args->weight, 0, tcemu_line(lines, WEIGHT));
    tcemu_term bias = TCEMU_EACH(tcemu_line_load(lines, &args->bias, 0, tcemu_line(lines, BIAS)));
    /* The plain kernel adds zero for a missing bias, which turns -0 into 0. */
    const tcemu_term zero = TCEMU_ALL(0);
    if (!bias.values && !call->plan.vectorized && !args->rms)
        bias = zero;

    for (size_t row = first; row < end; row++) {
        float *x = tcemu_line_load(lines, &args->x, row, tcemu_line(lines, ROW)), mean;
        float rstd = tcemu_rsqrtf(variance_of(call, lines, x, &mean) + (float)args->eps);
        if (weight)
            TCEMU_AFFINE(lines, x, length, x, .shift = TCEMU_ALL(mean), .scale = TCEMU_ALL(rstd),
                         .factor = TCEMU_EACH(weight), .offset = bias);
        else if (bias.values && call->plan.vectorized)
            add_bias_alone((size_t)call->plan.vector, length, mean, rstd, bias.values, x);
        else
            TCEMU_AFFINE(lines, x, length, x, .shift = TCEMU_ALL(mean), .factor = TCEMU_ALL(rstd),
                         .offset = bias);
        tcemu_line_store(lines, x, &args->y, row);
        tcemu_element_store(&args->mean, row, mean);
        tcemu_element_store(&args->rstd, row, rstd);
    }
}

tcemu_status tcemu_layer_norm(const tcemu_op_choice *choice, const tcemu_layer_norm_args *args,
                              const tcemu_context *context, tcemu_error *error)
{
    layer_norm call;
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_layer_norm_plans, &call.plan, error));
    TCEMU_TRY(tcemu_check_power_of_two("threads", call.plan.threads, error));
    TCEMU_TRY(tcemu_layer_norm_read(args, true, &call.args, error));
    size_t length = call.args.x.shape[1];
    const tcemu_lines_job job = {normalise_rows, call.args.x.shape[0], length, LINES, length};
    return tcemu_lines_run(&job, 1, &call, context, error);
}
