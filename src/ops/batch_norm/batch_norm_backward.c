/* The gradients of batch norm. The kernels' formulas for dx are equal, but round differently. */
#include "math/functions.h"
#include "ops/batch_norm/channel.h"
#include "ops/norm/arguments.h"

#include <math.h>

enum {
    X = TCEMU_CHANNEL_SPARE_LINES,
    CENTRED,
    DY,
    LINES
};

typedef struct gradients {
    tcemu_batch_plan plan;
    tcemu_batch_norm_backward_args args;
    tcemu_channel channel;
    tcemu_tensor x, dy, dx; /* With the channels first. */
} gradients;

/* One channel. dx takes the place of x. */
typedef struct operands {
    const tcemu_lines *lines;
    size_t count;
    float *x, *centred, *dy;
    float mean, rstd, weight, share;
    tcemu_channel_sums sums;
} operands;

#define STEP(of, from, ...) TCEMU_AFFINE((of)->lines, (of)->from, (of)->count, (of)->x, __VA_ARGS__)

/* ((dy - (x - mean) * slope) - the mean of dy) * gain */
static void subtract_mean_last(const operands *of, float gain)
{
    float slope = of->sums.projection * of->share * of->rstd * of->rstd;
    STEP(of, centred, .factor = TCEMU_ALL(-slope), .offset = TCEMU_EACH(of->dy));
    STEP(of, x, .shift = TCEMU_ALL(of->sums.total * of->share), .scale = TCEMU_ALL(gain));
}

/* ((dy - the mean of dy) - (x - mean) * slope) * weight * rstd. For the first `fused` elements,
 * the product that makes the mean of dy is not rounded. */
static void subtract_mean_first(const operands *of, float slope, size_t fused)
{
    STEP(of, dy, .shift = TCEMU_ALL(of->sums.total * of->share));
    TCEMU_AFFINE(of->lines, tcemu_line_fill(of->x, fused, -of->sums.total), fused, of->x,
                 .factor = TCEMU_ALL(of->share), .offset = TCEMU_EACH(of->dy));
    STEP(of, centred, .factor = TCEMU_ALL(-slope), .offset = TCEMU_EACH(of->x));
    STEP(of, x, .scale = TCEMU_ALL(of->weight * of->rstd));
}

/* The gain is multiplied into each term. Kernels for pairs fold the mean into the constant. */
static void distribute_gain(const operands *of, bool in_pairs)
{
    float gain = of->weight * of->rstd, average = of->sums.total * of->share;
    float slope = of->rstd * (of->rstd * of->sums.projection) * of->share;
    if (in_pairs) {
        STEP(of, x, .scale = TCEMU_ALL(-(gain * slope)));
        STEP(of, dy, .factor = TCEMU_ALL(gain), .offset = TCEMU_EACH(of->x));
        STEP(of, x, .offset = TCEMU_ALL(gain * fmaf(of->mean, slope, -average)));
    } else {
        STEP(of, dy, .factor = TCEMU_ALL(gain), .offset = TCEMU_ALL(-(gain * average)));
        STEP(of, centred, .factor = TCEMU_ALL(-(gain * slope)), .offset = TCEMU_EACH(of->x));
    }
}

/* nvcc fused it only in the kernels that take turns, and with single channels not for kept rows. */
static size_t fused_in_columns(const tcemu_batch_plan *plan, size_t count)
{
    size_t kept = (size_t)plan->kept_rows * (size_t)plan->blocks * (size_t)plan->threads;
    if (!plan->start_multiple)
        return 0;
    return plan->vector > 1 ? count : count - tcemu_smaller(kept, count);
}

static void training_gradient(const tcemu_batch_plan *plan, const operands *of)
{
    float rstd = of->rstd, projection = of->sums.projection;
    if (plan->kernel == TCEMU_BATCH_CUDNN_RESIDENT) {
        distribute_gain(of, plan->vector > 1);
    } else if (plan->kernel == TCEMU_BATCH_CUDNN_PLANES) {
        subtract_mean_last(of, rstd);
        STEP(of, x, .scale = TCEMU_ALL(of->weight), .offset = TCEMU_ALL(0));
    } else if (plan->kernel == TCEMU_BATCH_CUDNN_COLUMNS) {
        subtract_mean_first(of, projection * rstd * rstd * of->share,
                            fused_in_columns(plan, of->count));
    } else if (plan->one_kernel) {
        subtract_mean_last(of, of->weight * rstd);
    } else {
        subtract_mean_first(of, rstd * rstd * projection * of->share, of->count);
    }
}

static void find_statistics(const gradients *call, size_t index, operands *of)
{
    const tcemu_batch_norm_backward_args *args = &call->args;
    if (args->training || (args->mean.format && !call->plan.one_kernel)) {
        of->mean = tcemu_element_load(&args->mean, index, 0);
        of->rstd = tcemu_element_load(&args->rstd, index, 1);
    } else {
        float variance = tcemu_element_load(&args->running_var, index, 1) + (float)args->eps;
        of->mean = tcemu_element_load(&args->running_mean, index, 0);
        of->rstd = call->plan.one_kernel ? 1 / sqrtf(variance) : tcemu_rsqrtf(variance);
    }
}

static void differentiate_channels(void *context, const tcemu_lines *lines, size_t first,
                                   size_t end)
{
    const gradients *call = context;
    const tcemu_batch_norm_backward_args *args = &call->args;
    tcemu_channel channel = call->channel;
    channel.lines = lines;
    for (size_t index = first; index < end; index++) {
        operands of = {lines,
                       channel.count,
                       .x = tcemu_channel_load(lines, &call->x, index, tcemu_line(lines, X)),
                       .centred = tcemu_line(lines, CENTRED),
                       .dy = tcemu_channel_load(lines, &call->dy, index, tcemu_line(lines, DY)),
                       .weight = tcemu_element_load(&args->weight, index, 1),
                       .share = 1 / (float)channel.count};
        find_statistics(call, index, &of);
        TCEMU_AFFINE(lines, of.x, of.count, of.centred, .shift = TCEMU_ALL(of.mean));
        of.sums = tcemu_channel_sums_of(&channel, of.centred, of.dy);
        tcemu_element_store(&args->dweight, index, of.sums.projection * of.rstd);
        tcemu_element_store(&args->dbias, index, of.sums.total);
        if (!args->dx.format)
            continue;
        if (args->training)
            training_gradient(&call->plan, &of);
        else if (call->plan.one_kernel)
            STEP(&of, dy, .scale = TCEMU_ALL(of.weight * of.rstd));
        else
            STEP(&of, dy, .scale = TCEMU_ALL(of.weight), .factor = TCEMU_ALL(of.rstd));
        tcemu_channel_store(lines, of.x, &call->dx, index);
    }
}

tcemu_status tcemu_batch_norm_backward(const tcemu_op_choice *choice,
                                       const tcemu_batch_norm_backward_args *args,
                                       const tcemu_context *context, tcemu_error *error)
{
    gradients call;
    TCEMU_TRY(tcemu_batch_norm_backward_read(args, true, &call.args, error));
    args = &call.args;
    call.channel = tcemu_channel_of(&args->x, &call.plan);
    TCEMU_TRY(tcemu_batch_plan_read(choice, &tcemu_batch_norm_backward_plans, call.channel.count,
                                    &call.plan, error));
    if (call.plan.kernel == TCEMU_BATCH_GIVEN)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the kernel \"given\" has no gradients");
    call.x = tcemu_channels_first(&args->x);
    call.dy = tcemu_channels_first(&args->dy);
    call.dx = tcemu_channels_first(&args->dx);
    size_t length = tcemu_channel_line_length(&call.channel);
    const tcemu_lines_job job = {differentiate_channels, args->x.shape[1], 2 * length, LINES,
                                 length};
    return tcemu_lines_run(&job, 1, &call, context, error);
}
