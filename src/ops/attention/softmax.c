/* The online softmax: one row's step over one block of keys. */
#include "math/functions.h"
#include "ops/attention/job.h"
#include "simd/simd.h"

#include <math.h>
#include <stdalign.h>

enum {
    GROUP = 32 /* Every layout repeats after so many keys. */
};

/* Where in a group a thread's n-th key lies: CUTLASS's iterators over accumulators. */
INLINE size_t key_in_group(tcemu_score_layout layout, size_t thread, size_t n)
{
    if (layout == TCEMU_LAYOUT_MMA)
        return n / 2 * 8 + thread * 2 + n % 2;
    if (layout == TCEMU_LAYOUT_VOLTA)
        return n / 2 % 2 * 16 + thread / 2 * 8 + n / 4 * 4 + thread % 2 * 2 + n % 2;
    return thread * 4 + n;
}

void tcemu_attention_prepare_softmax(tcemu_attention_job *job)
{
    const tcemu_attention_plan *plan = &job->plan;
    job->scale = (float)job->args.scale;
    job->folds_scale = plan->scaling == TCEMU_SCALE_FOLDED && !job->args.mask.format;
    /* A kernel that keeps raw peaks is given this product by its host, which works in f64. */
    job->exponent_scale = !job->folds_scale ? (float)TCEMU_LOG2_E
                          : plan->raw_peak  ? (float)(job->scale * TCEMU_LOG2_E)
                                            : job->scale * (float)TCEMU_LOG2_E;
    job->threads = plan->layout == TCEMU_LAYOUT_SCALAR ? TCEMU_MOST_ROW_THREADS : 4;
}

float tcemu_attention_add_in_pairs(float *values, size_t count, bool far_first)
{
    for (; count > 1; count /= 2) {
        for (size_t i = 0; i < count / 2; i++)
            values[i] =
                far_first ? values[i] + values[i + count / 2] : values[2 * i] + values[2 * i + 1];
    }
    return values[0];
}

static void scale_and_mask(const tcemu_attention_job *job, tcemu_row_place place, size_t first_key,
                           size_t count, float *scores)
{
    const tcemu_attention_args *args = &job->args;
    const tcemu_tensor *mask = &args->mask;
    bool fuses = mask->format && job->plan.scaling != TCEMU_SCALE_SEPARATE;
    if (!job->folds_scale && !fuses)
        job->kernel->multiply(scores, count, job->scale, job->plan.fast_math);
    if (mask->format) {
        alignas(TCEMU_ALIGNMENT) float addends[TCEMU_MOST_KEY_TILE];
        memset(addends + count, 0, (tcemu_round_up(count, GROUP) - count) * sizeof(float));
        job->floats->load(tcemu_attention_row(job, mask, place, first_key), mask->format,
                          mask->strides[TCEMU_LAST_AXIS], count, addends);
        job->kernel->multiply_add(scores, count, fuses ? job->scale : 1, addends,
                                  job->plan.fast_math, scores);
    }
    size_t visible = tcemu_attention_visible(job, place, first_key, count);
    for (size_t i = visible; i < (size_t)job->plan.key_tile; i++)
        scores[i] = -INFINITY;
}

/* Moves the row's peak, and returns what to take off the exponents. While every key is masked that
 * is 0, since infinities would make a NaN. */
static float raise_peak(const tcemu_attention_job *job, float peak, tcemu_running_row *row)
{
    const tcemu_running_row old = *row;
    row->peak = fmaxf(old.peak, peak);
    float scaled = peak * job->exponent_scale;
    row->scaled_peak =
        job->plan.raw_peak ? row->peak * job->exponent_scale : fmaxf(old.scaled_peak, scaled);
    bool is_masked = (job->plan.raw_peak ? row->peak : row->scaled_peak) == -INFINITY;
    float fall = job->plan.raw_peak ? (old.peak - row->peak) * job->exponent_scale
                                    : old.scaled_peak - row->scaled_peak;
    row->rescale = is_masked || old.peak == -INFINITY ? 0
                   : job->plan.fast_math              ? tcemu_ex2_ftz(fall)
                                                      : tcemu_exp2f(fall);
    return is_masked ? 0 : row->scaled_peak;
}

/* Four of a warp's threads add their weights to their sums, each from its `first` on. */
INLINE void add_by_four(tcemu_score_layout layout, size_t thread, const float *weights,
                        size_t count, size_t first, float *sums)
{
    typedef float quad __attribute__((vector_size(4 * sizeof(float))));
    const size_t each = layout == TCEMU_LAYOUT_SCALAR ? GROUP / 8 : GROUP / 4;
    quad held;
    memcpy(&held, sums + thread, sizeof held);
    for (const float *group = weights; group < weights + count; group += GROUP, first = 0) {
        UNROLLED_FOR (size_t n = 0; n < each; n++) {
            if (n || !first)
                held += (quad){group[key_in_group(layout, thread, n)],
                               group[key_in_group(layout, thread + 1, n)],
                               group[key_in_group(layout, thread + 2, n)],
                               group[key_in_group(layout, thread + 3, n)]};
        }
    }
    memcpy(sums + thread, &held, sizeof held);
}

/* `first` is 0 or 1. With a constant layout, the keys' places are constants too. */
static void add_by_thread(const tcemu_attention_job *job, const float *weights, size_t first,
                          float *sums)
{
    size_t count = (size_t)(job->plan.key_tile / job->plan.warps);
    if (job->plan.layout == TCEMU_LAYOUT_MMA) {
        add_by_four(TCEMU_LAYOUT_MMA, 0, weights, count, first, sums);
    } else if (job->plan.layout == TCEMU_LAYOUT_VOLTA) {
        add_by_four(TCEMU_LAYOUT_VOLTA, 0, weights, count, first, sums);
    } else {
        add_by_four(TCEMU_LAYOUT_SCALAR, 0, weights, count, first, sums);
        add_by_four(TCEMU_LAYOUT_SCALAR, 4, weights, count, first, sums);
    }
}

static void add_weights(const tcemu_attention_job *job, const float *weights,
                        tcemu_running_row *row)
{
    const tcemu_attention_plan *plan = &job->plan;
    if (plan->weight_sums == TCEMU_SUM_RUNNING) {
        for (size_t i = 0; i < job->threads; i++)
            row->sums[i] =
                fmaf(row->sums[i], row->rescale, weights[key_in_group(plan->layout, i, 0)]);
        add_by_thread(job, weights, 1, row->sums);
        return;
    }
    bool by_warp = plan->weight_sums == TCEMU_SUM_BY_WARP;
    float block[TCEMU_MOST_ROW_THREADS] = {0};
    if (by_warp)
        row->sums[0] *= row->rescale;
    for (int turn = 0; turn < plan->warps; turn++) {
        int key = (plan->first_warp + turn) % plan->warps * (plan->key_tile / plan->warps);
        float warp[TCEMU_MOST_ROW_THREADS] = {0};
        add_by_thread(job, weights + key, 0, warp);
        if (by_warp)
            row->sums[0] +=
                tcemu_attention_add_in_pairs(warp, job->threads, plan->far_threads_first);
        for (size_t i = 0; i < job->threads; i++)
            block[i] += warp[i];
    }
    for (size_t i = 0; i < job->threads && !by_warp; i++)
        row->sums[i] = fmaf(row->sums[i], row->rescale, block[i]);
}

/* FlashAttention boosts its output instead. The efficient kernel works in the operands' format. */
static void drop(const tcemu_attention_job *job, tcemu_row_place place, size_t first_key,
                 size_t count, float *weights)
{
    uint8_t kept[TCEMU_MOST_KEY_TILE];
    tcemu_attention_keep(&job->dropout, place.head, place.query, first_key, count, kept);
    float boost = tcemu_attention_boost(&job->dropout);
    if (job->plan.dropout == TCEMU_DROP_AS_FLASH) {
        for (size_t i = 0; i < count; i++)
            weights[i] = kept[i] ? weights[i] : 0;
        return;
    }
    if (job->plan.dropout == TCEMU_DROP_AS_EFFICIENT) {
        float rounded[TCEMU_MOST_KEY_TILE];
        job->floats->store(weights, count, rounded, job->args.query.format, 1);
        job->floats->load(rounded, job->args.query.format, 1, count, weights);
        boost = tcemu_round_float(boost, job->args.query.format);
    }
    for (size_t i = 0; i < count; i++)
        weights[i] *= kept[i] ? boost : 0;
}

void tcemu_attention_weigh(const tcemu_attention_job *job, tcemu_row_place place, size_t first_key,
                           size_t count, float *scores, tcemu_running_row *row, void *weights)
{
    size_t tile = (size_t)job->plan.key_tile;
    size_t filled = tcemu_round_up(count, GROUP);
    scale_and_mask(job, place, first_key, count, scores);
    float peak = raise_peak(job, job->kernel->peak(scores, filled), row);
    job->kernel->exponentiate(scores, filled, job->exponent_scale, peak, job->plan.fast_math);
    memset(scores + filled, 0, (tile - filled) * sizeof(float));
    add_weights(job, scores, row);
    if (job->args.dropout > 0)
        drop(job, place, first_key, count, scores);
    job->floats->store(scores, count, weights, job->args.query.format, 1);
    const tcemu_tensor *shown = &job->args.weights;
    if (shown->format)
        job->floats->store(scores, count, tcemu_attention_row(job, shown, place, first_key),
                           shown->format, shown->strides[TCEMU_LAST_AXIS]);
}
