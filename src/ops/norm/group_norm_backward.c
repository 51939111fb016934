/* The gradients of group norm. All follow from two sums over each channel: of dy, and of dy * x. */
#include "ops/norm/arguments.h"
#include "ops/norm/block.h"
#include "ops/norm/plans.h"

#include <math.h>
#include <stdlib.h>

enum {
    X,
    DY,
    LINES
};

typedef struct gradients {
    tcemu_group_norm_backward_plan plan;
    tcemu_group_norm_backward_args args;
    size_t members; /* The channels in a group. */
    /* For each line of x. A pointwise plan keeps x itself in place of the products' sum. */
    float *products, *totals;
} gradients;

static float channel_sum(const gradients *call, const tcemu_lines *lines, const float *dy,
                         tcemu_term factors)
{
    const tcemu_deal deal = {(size_t)call->plan.length_threads, 1};
    tcemu_block block;
    return tcemu_sum_warps(
        tcemu_deal_products(lines, dy, factors, call->args.x.shape[2], deal, &block), deal.threads);
}

static void sum_channels(void *context, const tcemu_lines *lines, size_t first, size_t end)
{
    const gradients *call = context;
    for (size_t line = first; line < end; line++) {
        const float *x = tcemu_line_load(lines, &call->args.x, line, tcemu_line(lines, X));
        const float *dy = tcemu_line_load(lines, &call->args.dy, line, tcemu_line(lines, DY));
        bool pointwise = call->plan.pointwise;
        call->products[line] = pointwise ? *x : channel_sum(call, lines, dy, TCEMU_EACH(x));
        call->totals[line] = pointwise ? *dy : channel_sum(call, lines, dy, TCEMU_ALL(1));
    }
}

/* Both of the channels' sums over a group, each weighted. */
static void sum_group(const gradients *call, size_t group, float *products, float *total)
{
    const tcemu_group_norm_backward_args *args = &call->args;
    size_t threads = (size_t)call->plan.channel_threads;
    tcemu_block block;
    float *product_sums = tcemu_line_fill(block.lines[0], threads, 0);
    float *sums = tcemu_line_fill(block.lines[1], threads, 0);
    for (size_t i = 0; i < call->members; i++) {
        size_t line = group * call->members + i, thread = i % threads;
        float weight = tcemu_element_load(&args->weight, line % args->x.shape[1], 1);
        float value = call->products[line], factor = weight, dy = call->totals[line];
        if (call->plan.pointwise && !args->weight.format && args->x.format == TCEMU_F32)
            factor = dy;
        else if (call->plan.pointwise)
            value = tcemu_round_float(value * dy, args->x.format);
        product_sums[thread] = fmaf(value, factor, product_sums[thread]);
        sums[thread] = fmaf(dy, weight, sums[thread]);
    }
    *products = tcemu_sum_warps(product_sums, threads);
    *total = tcemu_sum_warps(sums, threads);
}

static void input_gradient(void *context, const tcemu_lines *lines, size_t first, size_t end)
{
    const gradients *call = context;
    const tcemu_group_norm_backward_args *args = &call->args;
    size_t length = args->x.shape[2];
    float share = 1 / (float)(call->members * length);
    for (size_t group = first; group < end; group++) {
        float mean = tcemu_element_load(&args->mean, group, 0), products, total;
        float rstd = tcemu_element_load(&args->rstd, group, 1);
        sum_group(call, group, &products, &total);
        float slope = fmaf(total, mean, -products) * rstd * rstd * rstd * share;
        float offset = fmaf(slope, -mean, -(total * rstd * share));

        for (size_t line = group * call->members; line < (group + 1) * call->members; line++) {
            float *x = tcemu_line_load(lines, &args->x, line, tcemu_line(lines, X));
            const float *dy = tcemu_line_load(lines, &args->dy, line, tcemu_line(lines, DY));
            float gain = rstd * tcemu_element_load(&args->weight, line % args->x.shape[1], 1);
            TCEMU_AFFINE(lines, x, length, x, .scale = TCEMU_ALL(slope));
            TCEMU_AFFINE(lines, dy, length, x, .factor = TCEMU_ALL(gain), .offset = TCEMU_EACH(x));
            TCEMU_AFFINE(lines, x, length, x, .offset = TCEMU_ALL(offset));
            tcemu_line_store(lines, x, &args->dx, line);
        }
    }
}

static void parameter_gradients(void *context, const tcemu_lines *lines, size_t first, size_t end)
{
    const gradients *call = context;
    const tcemu_group_norm_backward_args *args = &call->args;
    size_t threads = (size_t)call->plan.batch_threads;
    for (size_t channel = first; channel < end; channel++) {
        float *dweight = tcemu_line_fill(tcemu_line(lines, 0), threads, 0);
        float *dbias = tcemu_line_fill(tcemu_line(lines, 1), threads, 0);
        for (size_t sample = 0; sample < args->x.shape[0]; sample++) {
            size_t line = sample * args->x.shape[1] + channel, thread = sample % threads;
            float mean = tcemu_element_load(&args->mean, line / call->members, 0);
            float rstd = tcemu_element_load(&args->rstd, line / call->members, 1);
            float total = call->totals[line], products = call->products[line];
            float centred = call->plan.pointwise ? fmaf(total, products, -(total * mean))
                                                 : fmaf(total, -mean, products);
            dweight[thread] = fmaf(centred, rstd, dweight[thread]);
            dbias[thread] += total;
        }
        tcemu_element_store(&args->dweight, channel, tcemu_sum_halves(dweight, threads));
        tcemu_element_store(&args->dbias, channel, tcemu_sum_halves(dbias, threads));
    }
}

tcemu_status tcemu_group_norm_backward(const tcemu_op_choice *choice,
                                       const tcemu_group_norm_backward_args *args,
                                       const tcemu_context *context, tcemu_error *error)
{
    gradients call;
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_group_norm_backward_plans, &call.plan, error));
    TCEMU_TRY(tcemu_check_power_of_two("length_threads", call.plan.length_threads, error));
    TCEMU_TRY(tcemu_check_power_of_two("channel_threads", call.plan.channel_threads, error));
    TCEMU_TRY(tcemu_check_power_of_two("batch_threads", call.plan.batch_threads, error));
    TCEMU_TRY(tcemu_group_norm_backward_read(args, true, &call.args, error));
    args = &call.args;
    size_t batch = args->x.shape[0], channels = args->x.shape[1], length = args->x.shape[2];
    if (call.plan.pointwise && length != 1)
        return TCEMU_FAIL(error, TCEMU_INVALID, "a pointwise plan needs channels of one element");

    call.members = channels / args->groups;
    call.products = tcemu_lines_allocate(2, batch * channels);
    if (!call.products)
        return TCEMU_OUT_OF_MEMORY(error);
    call.totals = call.products + batch * channels;
    const tcemu_lines_job jobs[] = {
        {sum_channels, batch * channels, length, LINES, length},
        {input_gradient, args->dx.format ? batch * args->groups : 0, call.members * length, LINES,
         length},
        {parameter_gradients, channels, batch, 2, (size_t)call.plan.batch_threads}};
    tcemu_status status = tcemu_lines_run(jobs, TCEMU_COUNT(jobs), &call, context, error);
    free(call.products);
    return status;
}
