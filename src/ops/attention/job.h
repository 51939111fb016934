/* One call of attention, as its parts share it. A task takes some rows of scores through all their
 * keys: attention.c drives that, softmax.c makes the weights, and finish.c the results. */
#ifndef TCEMU_OPS_ATTENTION_JOB_H
#define TCEMU_OPS_ATTENTION_JOB_H

#include "ops/attention/arguments.h"
#include "ops/attention/kernel/kernel.h"
#include "ops/attention/plan.h"
#include "ops/attention/products.h"
#include "ops/floats.h"

#define TCEMU_LOG2_E 1.4426950408889634
#define TCEMU_LN_2 0.6931471805599453F

enum {
    TCEMU_MOST_ROW_THREADS = 8
};

typedef struct tcemu_attention_job {
    tcemu_attention_args args;
    tcemu_attention_plan plan;
    const tcemu_attention_kernel *kernel;
    const tcemu_floats_kernel *floats;
    tcemu_attention_product scores, mixing;
    tcemu_attention_dropout dropout;
    size_t heads, queries, keys, value_size;

    /* A task's rows are queries of one head, or for a single query, heads that share their keys. */
    bool rows_are_heads;
    size_t rows_per_group, tile_rows, tiles_per_group;
    size_t outputs_per_split; /* The tiles of output that a split adds to. */

    /* So many rows at a time leave out the keys that a mask hides from all of them. */
    size_t band_rows;
    bool skips_zero_weights;

    bool folds_scale;
    float scale, exponent_scale; /* The second takes a score to what exp2 is given. */
    size_t threads;              /* Of a warp, that share a row. */
} tcemu_attention_job;

/* What a row has come to, within one split. */
typedef struct tcemu_running_row {
    float peak;        /* The largest score. */
    float scaled_peak; /* That times exponent_scale. */
    float rescale;     /* What the last block multiplied the earlier ones by. */
    float sums[TCEMU_MOST_ROW_THREADS];
} tcemu_running_row;

/* A row's place. `head` counts through the batches. */
typedef struct tcemu_row_place {
    size_t head, query;
} tcemu_row_place;

/* How many of a block's keys a causal mask leaves to a row. */
static inline size_t tcemu_attention_visible(const tcemu_attention_job *job, tcemu_row_place place,
                                             size_t first_key, size_t count)
{
    int64_t seen = (int64_t)place.query + job->args.diagonal + 1 - (int64_t)first_key;
    return !job->args.causal ? count : seen < 0 ? 0 : tcemu_smaller((size_t)seen, count);
}

static inline void *tcemu_attention_row(const tcemu_attention_job *job, const tcemu_tensor *tensor,
                                        tcemu_row_place place, size_t column)
{
    ptrdiff_t index = (ptrdiff_t)(place.head / job->heads) * tensor->strides[TCEMU_BATCH_AXIS] +
                      (ptrdiff_t)(place.head % job->heads) * tensor->strides[TCEMU_HEAD_AXIS] +
                      (ptrdiff_t)place.query * tensor->strides[TCEMU_TOKEN_AXIS] +
                      (column ? (ptrdiff_t)column * tensor->strides[TCEMU_LAST_AXIS] : 0);
    return (char *)tensor->data + index * (ptrdiff_t)tcemu_format_bytes(tensor->format);
}

/* softmax.c */
void tcemu_attention_prepare_softmax(tcemu_attention_job *job);

/* Turns a row's scores for `count` keys into weights, in the query's format, and brings the row up
 * to date. `scores` has room for a whole block, and is overwritten. */
void tcemu_attention_weigh(const tcemu_attention_job *job, tcemu_row_place place, size_t first_key,
                           size_t count, float *scores, tcemu_running_row *row, void *weights);

/* Adds a power of two of values in pairs, and overwrites them. */
float tcemu_attention_add_in_pairs(float *values, size_t count, bool far_first);

/* finish.c: writes a row's results. From one split to the next, `rows` are tile_rows apart, and
 * `outputs` by outputs_per_split tiles. It overwrites the outputs. */
void tcemu_attention_finish(const tcemu_attention_job *job, tcemu_row_place place,
                            tcemu_running_row *rows, float *outputs);

#endif
