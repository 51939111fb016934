/* Batch norm: each channel's statistics, the running ones, and the result. */
#include "math/functions.h"
#include "ops/batch_norm/channel.h"
#include "ops/norm/arguments.h"

#include <math.h>
#include <stdlib.h>

enum {
    X = TCEMU_CHANNEL_SPARE_LINES,
    LINES
};

/* The terms of a tcemu_affine, as lines with a value for each channel. */
enum {
    SHIFT,
    SCALE,
    FACTOR,
    OFFSET,
    TERMS
};

enum {
    /* From so many adjacent channels on, the result is computed pixel by pixel. */
    PIXEL_CHANNELS = 8
};

typedef struct batch_norm {
    tcemu_batch_plan plan;
    tcemu_batch_norm_args args;
    tcemu_channel channel;
    tcemu_tensor x, y; /* With the channels first. */
    bool by_pixels;
    float *terms[TERMS];
} batch_norm;

typedef struct statistics {
    float mean, rstd;
} statistics;

static void update_running(const batch_norm *call, size_t index, tcemu_channel_moments moments,
                           float variance)
{
    const tcemu_batch_norm_args *args = &call->args;
    size_t count = call->channel.count;
    float momentum = (float)args->momentum, rest = 1 - momentum;
    float mean = tcemu_element_load(&args->running_mean, index, 0);
    float old = tcemu_element_load(&args->running_var, index, 0);
    float correction = (float)((double)count / (double)(count - 1)), fewer = (float)(count - 1);
    tcemu_batch_kernel kernel = call->plan.kernel;
    bool fuses_old_mean = kernel == TCEMU_BATCH_CUDNN_COLUMNS ? call->plan.vector > 1
                                                              : kernel >= TCEMU_BATCH_CUDNN_PLANES;
    mean = fuses_old_mean ? fmaf(rest, mean, moments.mean * momentum)
                          : fmaf(moments.mean, momentum, rest * mean);
    if (kernel == TCEMU_BATCH_CUDNN_PLANES)
        variance = fmaf(rest, old, tcemu_rcp_ftz(fewer) * moments.squares * momentum);
    else if (kernel == TCEMU_BATCH_CUDNN_RESIDENT)
        variance = fmaf(variance * momentum, correction, rest * old);
    else if (kernel == TCEMU_BATCH_CUDNN_COLUMNS)
        variance = fmaf(rest, old, moments.squares * momentum * (1 / fewer));
    else
        variance = fmaf(variance * correction, momentum, rest * old);
    tcemu_element_store(&args->running_mean, index, mean);
    tcemu_element_store(&args->running_var, index, variance);
}

static statistics train(const batch_norm *call, const tcemu_lines *lines, size_t index,
                        const float *x)
{
    tcemu_batch_kernel kernel = call->plan.kernel;
    tcemu_channel channel = call->channel;
    channel.lines = lines;
    float eps = (float)call->args.eps, count = (float)channel.count, variance;
    tcemu_channel_moments moments = {0};
    if (kernel == TCEMU_BATCH_GIVEN) {
        moments.mean = tcemu_element_load(&call->args.mean, index, 0);
        variance = tcemu_element_load(&call->args.rstd, index, 1);
        /* PyTorch's reduction reads f16 as it is and rounds the mean to that, but widens bf16. */
        if (channel.format == TCEMU_F16)
            moments.mean = tcemu_round_float(moments.mean, TCEMU_F16);
    } else {
        moments = tcemu_channel_moments_of(&channel, x);
        variance = kernel < TCEMU_BATCH_CUDNN_PLANES ? moments.squares / count
                                                     : moments.squares * (1 / count);
    }
    update_running(call, index, moments, variance);
    bool fused = kernel == TCEMU_BATCH_CUDNN_PLANES || kernel == TCEMU_BATCH_CUDNN_COLUMNS;
    return (statistics){
        moments.mean, tcemu_rsqrtf(fused ? fmaf(moments.squares, 1 / count, eps) : variance + eps)};
}

static statistics recall(const tcemu_batch_norm_args *args, size_t index)
{
    float variance = tcemu_element_load(&args->running_var, index, 1);
    return (statistics){tcemu_element_load(&args->running_mean, index, 0),
                        tcemu_rsqrtf(variance + (float)args->eps)};
}

static void set_terms(const batch_norm *call, size_t index, statistics of)
{
    float weight = tcemu_element_load(&call->args.weight, index, 1), gain = weight * of.rstd;
    float bias = tcemu_element_load(&call->args.bias, index, 0);
    bool training = call->args.training;
    const float *terms = (const float[]){of.mean, weight, of.rstd, bias};
    const float folded[] = {0, 1, gain, bias - gain * of.mean};
    const float column[] = {of.mean, 1, gain, bias};
    const float pixel[] = {0, 1, gain, fmaf(of.rstd, -(weight * of.mean), bias)};
    /* This kernel adds a zero last, which turns -0 into 0. */
    const float plane[] = {of.mean, weight, of.rstd, bias + 0};
    if (call->plan.kernel == TCEMU_BATCH_CUDNN_RESIDENT)
        terms = folded;
    else if (call->plan.kernel == TCEMU_BATCH_CUDNN_COLUMNS)
        terms = training ? column : pixel;
    else if (call->plan.kernel == TCEMU_BATCH_CUDNN_PLANES && !training)
        terms = plane;
    for (int term = 0; term < TERMS; term++)
        call->terms[term][index] = terms[term];
}

static tcemu_affine terms_from(const batch_norm *call, size_t index, bool shared)
{
    float *const *terms = call->terms;
    return (tcemu_affine){{terms[SHIFT] + index, shared},
                          {terms[SCALE] + index, shared},
                          {terms[FACTOR] + index, shared},
                          {terms[OFFSET] + index, shared}};
}

static void normalise_channels(void *context, const tcemu_lines *lines, size_t first, size_t end)
{
    const batch_norm *call = context;
    const tcemu_batch_norm_args *args = &call->args;
    float *x = tcemu_line(lines, X);
    for (size_t index = first; index < end; index++) {
        if (args->training || !call->by_pixels)
            tcemu_channel_load(lines, &call->x, index, x);
        statistics of = args->training ? train(call, lines, index, x) : recall(args, index);
        tcemu_element_store(&args->mean, index, of.mean);
        tcemu_element_store(&args->rstd, index, of.rstd);
        set_terms(call, index, of);
        if (!call->by_pixels) {
            const tcemu_affine terms = terms_from(call, index, true);
            lines->kernel->affine(x, call->channel.count, &terms, x);
            tcemu_channel_store(lines, x, &call->y, index);
        }
    }
}

static tcemu_tensor first_axis_last(const tcemu_tensor *tensor)
{
    tcemu_tensor view = *tensor;
    for (int axis = 0; axis < view.rank; axis++) {
        view.shape[axis] = tensor->shape[(axis + 1) % view.rank];
        view.strides[axis] = tensor->strides[(axis + 1) % view.rank];
    }
    return view;
}

static void normalise_pixels(void *context, const tcemu_lines *lines, size_t first, size_t end)
{
    const batch_norm *call = context;
    const tcemu_tensor xs = first_axis_last(&call->x), ys = first_axis_last(&call->y);
    const tcemu_affine terms = terms_from(call, 0, false);
    for (size_t pixel = first; pixel < end; pixel++) {
        float *x = tcemu_line_load(lines, &xs, pixel, tcemu_line(lines, 0));
        lines->kernel->affine(x, call->x.shape[0], &terms, x);
        tcemu_line_store(lines, x, &ys, pixel);
    }
}

tcemu_status tcemu_batch_norm(const tcemu_op_choice *choice, const tcemu_batch_norm_args *args,
                              const tcemu_context *context, tcemu_error *error)
{
    batch_norm call;
    TCEMU_TRY(tcemu_batch_norm_read(args, true, &call.args, error));
    args = &call.args;
    call.channel = tcemu_channel_of(&args->x, &call.plan);
    size_t channels = args->x.shape[1], count = call.channel.count;
    TCEMU_TRY(tcemu_batch_plan_read(choice, &tcemu_batch_norm_plans, args->training ? count : 0,
                                    &call.plan, error));
    if (call.plan.kernel == TCEMU_BATCH_GIVEN && !(args->mean.format && args->rstd.format))
        return TCEMU_FAIL(error, TCEMU_INVALID, "this plan needs the statistics in mean and rstd");
    call.x = tcemu_channels_first(&args->x);
    call.y = tcemu_channels_first(&args->y);
    call.by_pixels = args->x.strides[1] == 1 && channels >= PIXEL_CHANNELS;

    float *terms = tcemu_lines_allocate(TERMS, channels);
    if (!terms)
        return TCEMU_OUT_OF_MEMORY(error);
    for (size_t term = 0; term < TERMS; term++)
        call.terms[term] = terms + term * tcemu_lines_pitch(channels);
    size_t length =
        args->training || !call.by_pixels ? tcemu_channel_line_length(&call.channel) : 0;
    const tcemu_lines_job jobs[] = {{normalise_channels, channels, length, LINES, length},
                                    {normalise_pixels, count, channels, 1, channels}};
    tcemu_status status = tcemu_lines_run(jobs, call.by_pixels ? 2 : 1, &call, context, error);
    free(terms);
    return status;
}
