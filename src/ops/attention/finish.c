/* From a row's running sums to its output and the logarithm of its sum. */
#include "math/functions.h"
#include "ops/attention/job.h"

#include <math.h>

static size_t tile_floats(const tcemu_attention_job *job)
{
    return tcemu_attention_tile_bytes(&job->mixing) / sizeof(float);
}

/* Adds up the threads' sums, which it returns, and any outputs of several warps. */
static float gather(const tcemu_attention_job *job, tcemu_running_row *row, float *output)
{
    const tcemu_attention_plan *plan = &job->plan;
    size_t warps = plan->output_sums == TCEMU_OUTPUT_BY_WARP ? (size_t)plan->warps : 1;
    for (size_t half = warps / 2; half; half /= 2) {
        for (size_t warp = 0; warp < half; warp++) {
            float *own = output + warp * tile_floats(job);
            job->kernel->multiply_add(own, job->value_size, 1, own + half * tile_floats(job),
                                      plan->fast_math, own);
        }
    }
    return tcemu_attention_add_in_pairs(row->sums, job->threads, plan->far_threads_first);
}

/* A row that is masked whole has a sum of 0, and each kernel has its own answer for that. */
static float log_sum(const tcemu_attention_job *job, const tcemu_running_row *row, float sum)
{
    switch (job->plan.log_sum) {
    case TCEMU_LOG_PEAK_FUSED:
        return sum == 0 ? -INFINITY
                        : fmaf(row->scaled_peak, TCEMU_LN_2, tcemu_lg2_ftz(sum) * TCEMU_LN_2);
    case TCEMU_LOG_SUM_FUSED:
        return sum == 0 ? -INFINITY
                        : fmaf(tcemu_lg2_ftz(sum), TCEMU_LN_2, row->scaled_peak * TCEMU_LN_2);
    case TCEMU_LOG_FROM_RAW_PEAK:
        if (sum == 0 || isnan(sum))
            return job->plan.splits > 1 ? -INFINITY : INFINITY;
        return fmaf(row->peak, job->folds_scale ? job->scale : 1, tcemu_fast_logf(sum));
    default:
        return (row->scaled_peak == -INFINITY ? 0 : row->scaled_peak) / (float)TCEMU_LOG2_E +
               tcemu_logf(sum == 0 ? 1 : sum);
    }
}

static float reciprocal(const tcemu_attention_job *job, float sum)
{
    if (job->plan.fast_math)
        return sum == 0 ? 0 : tcemu_rcp_ftz(sum);
    bool spares_nan = job->plan.log_sum == TCEMU_LOG_FROM_RAW_PEAK && isnan(sum);
    return sum == 0 || spares_nan ? 1 : 1 / sum;
}

/* Divides a split's output by its sum, and returns the sum's logarithm. */
static float normalise(const tcemu_attention_job *job, tcemu_running_row *row, float *output)
{
    const tcemu_attention_plan *plan = &job->plan;
    float sum = gather(job, row, output);
    float factor = reciprocal(job, sum);
    if (job->args.dropout > 0 && plan->dropout == TCEMU_DROP_AS_FLASH)
        factor *= tcemu_attention_boost(&job->dropout);
    if (plan->output_sums == TCEMU_OUTPUT_ADDED) {
        float *earlier = output + tile_floats(job);
        job->kernel->multiply(earlier, job->value_size, factor * row->rescale, plan->fast_math);
        job->kernel->multiply_add(output, job->value_size, factor, earlier, plan->fast_math,
                                  output);
    } else {
        job->kernel->multiply(output, job->value_size, factor, plan->fast_math);
    }
    return log_sum(job, row, sum);
}

/* FlashAttention's combine_attn_seqk_parallel. */
static float join_by_log_sums(const tcemu_attention_job *job, tcemu_running_row *rows,
                              float *outputs)
{
    size_t splits = (size_t)job->plan.splits;
    size_t threads = (size_t)job->plan.join_threads;
    size_t step = job->outputs_per_split * tile_floats(job);
    float logs[TCEMU_MOST_KEY_SPLITS];
    float peak = -INFINITY;
    for (size_t i = 0; i < splits; i++) {
        logs[i] = normalise(job, &rows[i * job->tile_rows], outputs + i * step);
        peak = fmaxf(peak, logs[i]);
    }
    peak = peak == -INFINITY ? 0 : peak;
    float sums[32] = {0};
    for (size_t i = 0; i < splits; i++)
        sums[i % threads] += tcemu_expf(logs[i] - peak);
    float sum = tcemu_attention_add_in_pairs(sums, threads, true);
    float whole = sum == 0 || isnan(sum) ? INFINITY : tcemu_logf(sum) + peak;
    for (size_t i = 0; i < splits; i++) {
        float share = tcemu_expf(logs[i] - whole);
        if (i)
            job->kernel->multiply_add(outputs + i * step, job->value_size, share, outputs, false,
                                      outputs);
        for (size_t j = 0; !i && j < job->value_size; j++)
            outputs[j] = fmaf(outputs[j], share, 0);
    }
    return whole;
}

/* cuDNN's lean_reduction_kernel, which is given its peaks as natural logarithms. */
static float join_online(const tcemu_attention_job *job, tcemu_running_row *rows, float *outputs)
{
    float sum = gather(job, rows, outputs);
    float peak = rows->scaled_peak * TCEMU_LN_2;
    for (size_t i = 1; i < (size_t)job->plan.splits; i++) {
        tcemu_running_row *row = &rows[i * job->tile_rows];
        float *part = outputs + i * job->outputs_per_split * tile_floats(job);
        float part_sum = gather(job, row, part);
        float part_peak = row->scaled_peak * TCEMU_LN_2;
        float higher = fmaxf(peak, part_peak);
        bool is_masked = higher == -INFINITY;
        float rescale = is_masked ? 0 : tcemu_ex2_ftz((peak - higher) * (float)TCEMU_LOG2_E);
        float share = is_masked ? 0 : tcemu_ex2_ftz((part_peak - higher) * (float)TCEMU_LOG2_E);
        job->kernel->multiply(part, job->value_size, share, true);
        job->kernel->multiply_add(outputs, job->value_size, rescale, part, true, outputs);
        sum = fmaf(sum, rescale, part_sum * share);
        peak = higher;
    }
    job->kernel->multiply(outputs, job->value_size, sum == 0 ? 1 : tcemu_rcp_ftz(sum), true);
    return sum == 0 ? -INFINITY : fmaf(tcemu_lg2_ftz(sum), TCEMU_LN_2, peak);
}

void tcemu_attention_finish(const tcemu_attention_job *job, tcemu_row_place place,
                            tcemu_running_row *rows, float *outputs)
{
    float logarithm = job->plan.splits == 1                 ? normalise(job, rows, outputs)
                      : job->plan.join == TCEMU_JOIN_ONLINE ? join_online(job, rows, outputs)
                                                            : join_by_log_sums(job, rows, outputs);
    const tcemu_tensor *out = &job->args.out;
    const tcemu_tensor *log_sums = &job->args.log_sums;
    if (job->value_size)
        job->floats->store(outputs, job->value_size, tcemu_attention_row(job, out, place, 0),
                           out->format, out->strides[TCEMU_LAST_AXIS]);
    if (log_sums->format)
        tcemu_store_float(tcemu_attention_row(job, log_sums, place, 0), 0, TCEMU_F32, logarithm);
}
