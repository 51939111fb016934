#include "ops/attention_backward/job.h"

#include <math.h>

tcemu_matrix tcemu_backward_tokens(const tcemu_backward_job *job, const tcemu_tensor *tensor,
                                   size_t head, size_t token)
{
    size_t own_head = head / (job->heads / tensor->shape[TCEMU_HEAD_AXIS]);
    tcemu_matrix tokens = {tcemu_tensor_slice(tensor, TCEMU_TOKEN_AXIS, own_head), tensor->format,
                           tensor->strides[TCEMU_TOKEN_AXIS],
                           tensor->rank > TCEMU_LAST_AXIS ? tensor->strides[TCEMU_LAST_AXIS] : 0,
                           0};
    tokens.data = tcemu_element(&tokens, 0, token, 0);
    return tokens;
}

static float element(const tcemu_matrix *matrix, size_t row, size_t column)
{
    return tcemu_load_float(tcemu_element(matrix, 0, row, column), 0, matrix->format);
}

static float add_threads(const tcemu_attention_backward_plan *plan, float *sums)
{
    size_t threads = (size_t)plan->dot_threads;
    for (size_t half = threads / 2; half; half /= 2) {
        for (size_t i = 0; i < half; i++)
            sums[i] =
                plan->dot_far_first ? sums[i] + sums[i + half] : sums[2 * i] + sums[2 * i + 1];
    }
    return sums[0];
}

/* A row's sum of out * grad_out. */
static float row_dot(const tcemu_backward_job *job, const tcemu_matrix *out,
                     const tcemu_matrix *grad, size_t row)
{
    const tcemu_attention_backward_plan *plan = &job->plan;
    size_t size = job->args.out.shape[TCEMU_LAST_AXIS];
    size_t run = (size_t)plan->dot_run, round = run * (size_t)plan->dot_threads;
    float sums[TCEMU_MOST_DOT_THREADS] = {0};
    for (size_t first = 0; first < size; first += round) {
        float x[TCEMU_MOST_BACKWARD_TILE], y[TCEMU_MOST_BACKWARD_TILE];
        size_t count = tcemu_smaller(round, size - first);
        job->floats->load(tcemu_element(out, 0, row, first), out->format, out->column_stride, count,
                          x);
        job->floats->load(tcemu_element(grad, 0, row, first), grad->format, grad->column_stride,
                          count, y);
        for (size_t thread = 0, i = 0; i < count; thread++) {
            for (size_t end = tcemu_smaller(i + run, count); i < end; i++) {
                bool pairs = plan->dot_pairs && i + 1 < end;
                sums[thread] = pairs ? sums[thread] + (x[i] * y[i] + x[i + 1] * y[i + 1])
                                     : sums[thread] + x[i] * y[i];
                i += pairs;
            }
        }
    }
    return add_threads(plan, sums);
}

void tcemu_backward_find_dots(const tcemu_backward_job *job, tcemu_backward_tile *tile)
{
    const tcemu_attention_backward_args *args = &job->args;
    bool are_given = args->row_dots.format;
    const tcemu_matrix grad = tcemu_backward_tokens(job, &args->grad_out, tile->head, tile->query);
    const tcemu_matrix source = tcemu_backward_tokens(job, are_given ? &args->row_dots : &args->out,
                                                      tile->head, tile->query);
    /* The other kernels boost a row's gradients only after its dot is taken off. */
    float share = job->plan.formulas == TCEMU_DROP_AS_EFFICIENT ? 1 : 1 - (float)args->dropout;
    for (size_t row = 0; row < tile->queries; row++)
        tile->dots[row] =
            share * (are_given ? element(&source, row, 0) : row_dot(job, &source, &grad, row));
}

static void multiply(const tcemu_backward_job *job, const tcemu_attention_product *product,
                     const tcemu_backward_tile *tile, const tcemu_tensor *by_query,
                     const tcemu_tensor *by_key, float *values)
{
    size_t depth = by_key->shape[TCEMU_LAST_AXIS];
    const tcemu_matrix a = tcemu_backward_tokens(job, by_query, tile->head, tile->query);
    const tcemu_matrix b =
        tcemu_transposed(tcemu_backward_tokens(job, by_key, tile->head, tile->key));
    memset(values, 0, tile->queries * product->tiles.tile_stride * sizeof(float));
    if (depth)
        tcemu_attention_chain(product, tile->workspace, &a, &b, tile->queries, tile->keys, depth,
                              values);
}

/* Where a query's row of a tensor of [batch, heads, queries, keys] has the tile's keys. */
static void *row_of(const tcemu_backward_job *job, const tcemu_tensor *tensor,
                    const tcemu_backward_tile *tile, size_t row)
{
    const tcemu_matrix rows = tcemu_backward_tokens(job, tensor, tile->head, tile->query);
    return (void *)tcemu_element(&rows, 0, row, tile->key);
}

static void store_row(const tcemu_backward_job *job, const tcemu_backward_tile *tile, size_t row,
                      const float *values, const tcemu_tensor *tensor)
{
    if (tensor->format)
        job->floats->store(values, tile->keys, row_of(job, tensor, tile, row), tensor->format,
                           tensor->strides[TCEMU_LAST_AXIS]);
}

static void draw_dropout(const tcemu_backward_job *job, const tcemu_backward_tile *tile, size_t row,
                         float *kept)
{
    uint8_t bytes[TCEMU_MOST_BACKWARD_TILE];
    tcemu_attention_keep(&job->dropout, tile->head, tile->query + row, tile->key, tile->keys,
                         bytes);
    for (size_t i = 0; i < tile->keys; i++)
        kept[i] = bytes[i];
}

void tcemu_backward_weigh(const tcemu_backward_job *job, tcemu_backward_tile *tile, bool stores)
{
    const tcemu_attention_backward_args *args = &job->args;
    multiply(job, &job->scores, tile, &args->query, &args->key, tile->scores);
    multiply(job, &job->pulls, tile, &args->grad_out, &args->value, tile->pulls);

    float mask[TCEMU_MOST_BACKWARD_TILE] = {0}, kept[TCEMU_MOST_BACKWARD_TILE];
    float grad_mask[TCEMU_MOST_BACKWARD_TILE];
    for (size_t i = 0; i < TCEMU_MOST_BACKWARD_TILE; i++)
        kept[i] = 1;
    const tcemu_matrix log_sums =
        tcemu_backward_tokens(job, &args->log_sums, tile->head, tile->query);
    tcemu_backward_row row = {.formulas = job->plan.formulas,
                              .format = args->query.format,
                              .scale = (float)args->scale,
                              .boost = tcemu_attention_boost(&job->dropout),
                              .count = tile->keys,
                              .has_mask = args->mask.format,
                              .mask = mask,
                              .kept = kept,
                              .grad_mask = grad_mask};
    for (size_t i = 0; i < tile->queries; i++) {
        int64_t seen = (int64_t)(tile->query + i + 1) + job->schedule.diagonal - (int64_t)tile->key;
        row.seen = seen > 0 ? tcemu_smaller((size_t)seen, tile->keys) : 0;
        row.log_sum = element(&log_sums, i, 0);
        row.dot = tile->dots[i];
        row.scores = tile->scores + i * job->scores.tiles.tile_stride;
        row.pulls = tile->pulls + i * job->pulls.tiles.tile_stride;
        if (row.has_mask)
            job->floats->load(row_of(job, &args->mask, tile, i), args->mask.format,
                              args->mask.strides[TCEMU_LAST_AXIS], tile->keys, mask);
        if (args->dropout)
            draw_dropout(job, tile, i, kept);
        job->kernel->differentiate(&row);
        size_t offset = i * job->scores.tiles.tile_stride * tcemu_format_bytes(row.format);
        job->floats->store(row.scores, tile->keys, tile->weights + offset, row.format, 1);
        job->floats->store(row.pulls, tile->keys, tile->grad_scores + offset, row.format, 1);
        if (stores) {
            store_row(job, tile, i, grad_mask, &args->grad_mask);
            store_row(job, tile, i, row.scores, &args->weights);
            store_row(job, tile, i, row.pulls, &args->grad_scores);
        }
    }
}
