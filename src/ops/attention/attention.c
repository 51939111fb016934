/* Attention as a job. A task takes a tile of rows through their blocks of keys, so memory follows
 * the tiles, whatever the length of the sequences. */
#include "ops/attention/job.h"

#include <math.h>

enum {
    /* Rows are independent, so without a causal mask the card's tile does not matter. */
    MOST_ROWS = 128,
    LEAST_BAND_ROWS = 32,
    CHECKED_AT_ONCE = 256,
    /* A weight takes about as long as this many products. */
    WEIGHT_WORK = 40
};

TCEMU_KERNEL_TABLE(kernels, tcemu_attention_kernel, attention_kernel);

/* One task's rows, and its parts of the thread's workspace. */
typedef struct tile {
    tcemu_row_place first;
    size_t rows;
    void *workspace;
    float *scores;
    char *weights;
    float *outputs;
    tcemu_running_row *running;
} tile;

/* Where those parts begin, after the products' own workspace. */
typedef struct offsets {
    size_t scores, weights, outputs, running, end;
} offsets;

static offsets lay_out(const tcemu_attention_job *job)
{
    size_t splits = (size_t)job->plan.splits;
    offsets at = {.scores = tcemu_larger(tcemu_attention_workspace_bytes(&job->scores),
                                         tcemu_attention_workspace_bytes(&job->mixing))};
    at.weights = at.scores + tcemu_attention_tile_bytes(&job->scores);
    at.outputs = at.weights + tcemu_attention_tile_bytes(&job->scores);
    at.running =
        at.outputs + splits * job->outputs_per_split * tcemu_attention_tile_bytes(&job->mixing);
    at.end = at.running + splits * job->tile_rows * sizeof(tcemu_running_row);
    return at;
}

static tcemu_row_place place_of(const tcemu_attention_job *job, const tile *own, size_t row)
{
    return job->rows_are_heads ? (tcemu_row_place){own->first.head + row, 0}
                               : (tcemu_row_place){own->first.head, own->first.query + row};
}

/* The keys or the values that serve a tile, from one token on, a token to a row. */
static tcemu_matrix shared_tokens(const tcemu_attention_job *job, const tile *own,
                                  const tcemu_tensor *tensor, size_t token)
{
    size_t head = own->first.head % job->heads;
    size_t shared = head / (job->heads / tensor->shape[TCEMU_HEAD_AXIS]);
    const tcemu_row_place place = {own->first.head - head + shared, token};
    return (tcemu_matrix){tcemu_attention_row(job, tensor, place, 0), tensor->format,
                          tensor->strides[TCEMU_TOKEN_AXIS], tensor->strides[TCEMU_LAST_AXIS], 0};
}

static void score(const tcemu_attention_job *job, const tile *own, size_t first_key, size_t count)
{
    const tcemu_tensor *query = &job->args.query;
    memset(own->scores, 0, own->rows * job->scores.tiles.tile_stride * sizeof(float));
    if (!query->shape[TCEMU_LAST_AXIS])
        return;
    const tcemu_matrix keys = tcemu_transposed(shared_tokens(job, own, &job->args.key, first_key));
    for (size_t row = 0, rows; row < own->rows; row += rows) {
        rows = tcemu_smaller(job->band_rows, own->rows - row);
        size_t seen =
            tcemu_attention_visible(job, place_of(job, own, row + rows - 1), first_key, count);
        if (seen == count)
            rows = own->rows - row;
        const tcemu_matrix queries = {
            tcemu_attention_row(job, query, place_of(job, own, row), 0), query->format,
            query->strides[job->rows_are_heads ? TCEMU_HEAD_AXIS : TCEMU_TOKEN_AXIS],
            query->strides[TCEMU_LAST_AXIS], 0};
        if (seen)
            tcemu_attention_chain(&job->scores, own->workspace, &queries, &keys, rows, seen,
                                  query->shape[TCEMU_LAST_AXIS],
                                  own->scores + row * job->scores.tiles.tile_stride);
    }
}

/* At least one key, and so many that no later one has a weight in any of some rows. */
static size_t weighted_keys(const tcemu_matrix *weights, size_t first_row, size_t rows,
                            size_t count)
{
    const size_t bytes = tcemu_format_bytes(weights->format);
    const uint64_t zeros = 0;
    const size_t run = sizeof zeros / bytes;
    size_t most = 1;
    for (size_t row = first_row + rows; row-- > first_row && most < count;) {
        const char *codes = tcemu_element(weights, 0, row, 0);
        size_t end = count;
        while (end >= most + run && !memcmp(codes + (end - run) * bytes, &zeros, sizeof zeros))
            end -= run;
        most = end;
    }
    return most;
}

static bool are_finite(const tcemu_attention_job *job, const tcemu_matrix *values, size_t first_key,
                       size_t end)
{
    float loaded[CHECKED_AT_ONCE];
    for (size_t key = first_key; key < end; key++) {
        for (size_t first = 0; first < job->value_size; first += CHECKED_AT_ONCE) {
            size_t count = tcemu_smaller(CHECKED_AT_ONCE, job->value_size - first);
            job->floats->load(tcemu_element(values, 0, key, first), values->format,
                              values->column_stride, count, loaded);
            if (!job->kernel->are_finite(loaded, count))
                return false;
        }
    }
    return true;
}

/* Adds the weights' product with `count` values to the outputs. A weight of zero still makes a NaN
 * of a value that is not finite. */
static void mix(const tcemu_attention_job *job, const tile *own, const tcemu_matrix *weights,
                const tcemu_matrix *values, size_t count, float *outputs)
{
    size_t finite_from = count;
    for (size_t row = 0, rows; row < own->rows; row += rows) {
        rows = tcemu_smaller(job->band_rows, own->rows - row);
        size_t depth = job->skips_zero_weights ? weighted_keys(weights, row, rows, count) : count;
        if (depth + LEAST_BAND_ROWS > count || !are_finite(job, values, depth, finite_from)) {
            depth = count;
            rows = own->rows - row;
        }
        finite_from = tcemu_smaller(finite_from, depth);
        tcemu_matrix band = *weights;
        band.data = tcemu_element(weights, 0, row, 0);
        tcemu_attention_chain(&job->mixing, own->workspace, &band, values, rows, job->value_size,
                              depth, outputs + row * job->mixing.tiles.tile_stride);
    }
}

/* Readies a row's outputs for a new block. With output_sums=added, the first tile is the last
 * block's product, and the second is all before it, which `late` has yet to rescale. */
static void rescale(const tcemu_attention_job *job, float *output, float factor, float late)
{
    size_t tile_floats = tcemu_attention_tile_bytes(&job->mixing) / sizeof(float);
    bool flush = job->plan.fast_math;
    if (job->plan.output_sums == TCEMU_OUTPUT_ADDED) {
        float *earlier = output + tile_floats;
        job->kernel->multiply_add(earlier, job->value_size, late, output, flush, earlier);
        memset(output, 0, job->value_size * sizeof(float));
        return;
    }
    for (size_t i = 0; i < job->outputs_per_split; i++)
        job->kernel->multiply(output + i * tile_floats, job->value_size, factor, flush);
}

static void take_block(const tcemu_attention_job *job, const tile *own, size_t first_key,
                       size_t count, tcemu_running_row *running, float *outputs)
{
    tcemu_format format = job->args.query.format;
    size_t bytes = tcemu_format_bytes(format);
    size_t stride = job->scores.tiles.tile_stride;
    score(job, own, first_key, count);
    for (size_t row = 0; row < own->rows; row++) {
        float late = running[row].rescale;
        tcemu_attention_weigh(job, place_of(job, own, row), first_key, count,
                              own->scores + row * stride, &running[row],
                              own->weights + row * stride * bytes);
        rescale(job, outputs + row * job->mixing.tiles.tile_stride, running[row].rescale, late);
    }
    size_t share = job->mixing.tiles.depth;
    share = job->plan.output_sums == TCEMU_OUTPUT_BY_WARP ? share : count;
    for (size_t key = 0; key < count && job->value_size; key += share) {
        const tcemu_matrix weights = {own->weights + key * bytes, format, (ptrdiff_t)stride, 1, 0};
        const tcemu_matrix values = shared_tokens(job, own, &job->args.value, first_key + key);
        mix(job, own, &weights, &values, tcemu_smaller(share, count - key), outputs);
        outputs += tcemu_attention_tile_bytes(&job->mixing) / sizeof(float);
    }
}

/* How many of the keys a tile of the card's reads. */
static size_t keys_read(const tcemu_attention_job *job, const tile *own)
{
    const tcemu_attention_plan *plan = &job->plan;
    if (!job->args.causal)
        return job->keys;
    int64_t seen = (int64_t)own->first.query + plan->query_tile + job->args.diagonal;
    size_t step = plan->stops_at_diagonal ? 1 : (size_t)plan->key_tile;
    return seen < 0 ? 0 : tcemu_smaller(job->keys, tcemu_round_up((size_t)seen, step));
}

static bool take_split(const tcemu_attention_job *job, const tile *own, size_t split,
                       tcemu_thread *thread)
{
    const tcemu_attention_plan *plan = &job->plan;
    size_t bytes = job->outputs_per_split * tcemu_attention_tile_bytes(&job->mixing);
    float *outputs = memset(own->outputs + split * bytes / sizeof(float), 0, bytes);
    tcemu_running_row *running = own->running + split * job->tile_rows;
    for (size_t row = 0; row < own->rows; row++)
        running[row] = (tcemu_running_row){.peak = -INFINITY, .scaled_peak = -INFINITY};

    size_t key_tile = (size_t)plan->key_tile;
    size_t splits = (size_t)plan->splits;
    size_t blocks = tcemu_divide_up(tcemu_divide_up(job->keys, key_tile), splits);
    size_t end = keys_read(job, own);
    for (size_t turn = 0; turn < blocks; turn++) {
        size_t i = plan->descending ? blocks - 1 - turn : turn;
        size_t key =
            key_tile * (plan->join == TCEMU_JOIN_ONLINE ? i * splits + split : split * blocks + i);
        if (key >= end)
            continue;
        size_t count = tcemu_smaller(key_tile, end - key);
        take_block(job, own, key, count, running, outputs);
        if (!tcemu_thread_poll(thread, tcemu_chain_work(&job->mixing.tiles, own->rows,
                                                        job->value_size, 2 * count)))
            return false;
    }
    return true;
}

static tcemu_status run_tile(void *context, size_t index, tcemu_thread *thread, tcemu_error *error)
{
    (void)error;
    const tcemu_attention_job *job = context;
    const offsets at = lay_out(job);
    char *workspace = thread->workspace;
    tile own = {.workspace = workspace,
                .scores = (float *)(workspace + at.scores),
                .weights = workspace + at.weights,
                .outputs = (float *)(workspace + at.outputs),
                .running = (tcemu_running_row *)(workspace + at.running)};
    /* A head's last queries see the most keys, so they start first. */
    size_t group = index / job->tiles_per_group;
    size_t row = (job->tiles_per_group - 1 - index % job->tiles_per_group) * job->tile_rows;
    own.rows = tcemu_smaller(job->tile_rows, job->rows_per_group - row);
    own.first = job->rows_are_heads ? (tcemu_row_place){group * job->rows_per_group + row, 0}
                                    : (tcemu_row_place){group, row};
    for (size_t split = 0; split < (size_t)job->plan.splits; split++) {
        if (!take_split(job, &own, split, thread))
            return TCEMU_OK;
    }
    for (row = 0; row < own.rows; row++)
        tcemu_attention_finish(job, place_of(job, &own, row), own.running + row,
                               own.outputs + row * job->mixing.tiles.tile_stride);
    return TCEMU_OK;
}

static size_t heads_that_share(const tcemu_attention_job *job)
{
    size_t by_key = job->heads / job->args.key.shape[TCEMU_HEAD_AXIS];
    return by_key == job->heads / job->args.value.shape[TCEMU_HEAD_AXIS] ? by_key : 1;
}

/* Whether a step of zero products changes nothing that an earlier step has left. Such a unit aligns
 * that to its own exponent, and keeps all of its bits. */
static bool keeps_sums_through_zeros(const tcemu_unit *unit)
{
    return unit->summation == TCEMU_SUM_FUSED && unit->c_join == TCEMU_C_WITH_PRODUCTS &&
           unit->accumulator == TCEMU_F32 && !unit->c_format && !unit->d_format &&
           unit->fraction_bits >= tcemu_formats[TCEMU_F32].fraction_bits &&
           unit->term_rounding == TCEMU_TOWARD_ZERO && unit->carry_bits == TCEMU_UNLIMITED &&
           !unit->flush_inputs && !unit->widen_to;
}

static void prepare(tcemu_attention_job *job, const tcemu_unit *unit, tcemu_isa isa)
{
    const tcemu_attention_args *args = &job->args;
    const tcemu_attention_plan *plan = &job->plan;
    job->kernel = kernels[isa];
    job->floats = tcemu_floats_for(isa);
    job->heads = args->query.shape[TCEMU_HEAD_AXIS];
    job->queries = args->query.shape[TCEMU_TOKEN_AXIS];
    job->keys = args->key.shape[TCEMU_TOKEN_AXIS];
    job->value_size = args->value.shape[TCEMU_LAST_AXIS];
    job->dropout = (tcemu_attention_dropout){plan->dropout,
                                             args->dropout,
                                             args->seed,
                                             args->offset,
                                             job->queries,
                                             job->keys,
                                             args->kept.format ? &args->kept : NULL};
    job->rows_are_heads = job->queries == 1;
    job->rows_per_group = job->rows_are_heads ? heads_that_share(job) : job->queries;
    job->tile_rows =
        tcemu_smaller(job->rows_per_group, args->causal ? (size_t)plan->query_tile : MOST_ROWS);
    job->tiles_per_group = tcemu_divide_up(job->rows_per_group, job->tile_rows);
    size_t warps = plan->output_sums == TCEMU_OUTPUT_BY_WARP ? (size_t)plan->warps : 1;
    job->outputs_per_split = plan->output_sums == TCEMU_OUTPUT_ADDED ? 2 : warps;
    /* The scalar kernel is the definition, and leaves nothing out. */
    job->band_rows =
        isa == TCEMU_SCALAR ? job->tile_rows : tcemu_larger(tcemu_tile_lanes(isa), LEAST_BAND_ROWS);
    job->skips_zero_weights = isa != TCEMU_SCALAR && !plan->three_tf32 &&
                              keeps_sums_through_zeros(unit) &&
                              tcemu_format_holds(unit->b_format, args->value.format);
    tcemu_attention_prepare_softmax(job);

    const tcemu_input_rules inputs = {plan->input_rounding, plan->tf32_rounding,
                                      TCEMU_OVERFLOW_IEEE};
    job->mixing = (tcemu_attention_product){tcemu_tile_product_for(unit, inputs, isa),
                                            plan->three_tf32, .leftover_first = false};
    job->scores = job->mixing;
    job->scores.leftover_first = true;
    tcemu_attention_product_size(&job->scores, job->tile_rows, (size_t)plan->key_tile,
                                 tcemu_larger(1, args->query.shape[TCEMU_LAST_AXIS]));
    tcemu_attention_product_size(&job->mixing, job->tile_rows, tcemu_larger(1, job->value_size),
                                 (size_t)plan->key_tile / warps);
}

static tcemu_status attend(const tcemu_run *run, const tcemu_op_choice *choice,
                           const tcemu_attention_args *args, tcemu_error *error)
{
    tcemu_attention_job job;
    tcemu_isa isa = TCEMU_SCALAR;
    TCEMU_TRY(tcemu_isa_find(run->context.kernel, &isa, error));
    TCEMU_TRY(tcemu_attention_plan_read(choice, &job.plan, error));
    TCEMU_TRY(tcemu_attention_check_unit(choice->unit, error));
    TCEMU_TRY(tcemu_attention_read_args(args, &job.args, error));
    TCEMU_TRY(tcemu_op_check_memory(&tcemu_attention_signature, &job.args, error));
    if (job.plan.three_tf32 && job.args.query.format != TCEMU_F32)
        return TCEMU_FAIL(error, TCEMU_INVALID, "three_tf32 needs tensors in f32");
    size_t rows = tcemu_tensor_count(&job.args.query, TCEMU_LAST_AXIS);
    if (!rows)
        return TCEMU_OK;
    prepare(&job, choice->unit, isa);

    size_t tasks = rows / job.rows_per_group * job.tiles_per_group;
    size_t sizes = job.args.query.shape[TCEMU_LAST_AXIS] + job.value_size;
    double each = tcemu_chain_work(&job.scores.tiles, job.tile_rows, job.keys, sizes + WEIGHT_WORK);
    const tcemu_job work = {run_tile, &job, tasks, lay_out(&job).end,
                            .work = (double)tasks * each * (job.plan.three_tf32 ? 3 : 1)};
    return tcemu_run_job(run, &work, run->whole, NULL, error);
}

tcemu_status tcemu_attention(const tcemu_op_choice *choice, const tcemu_attention_args *args,
                             const tcemu_context *context, tcemu_error *error)
{
    tcemu_run run;
    TCEMU_TRY(tcemu_run_begin(&run, context, error));
    return tcemu_run_end(&run, attend(&run, choice, args, error));
}
