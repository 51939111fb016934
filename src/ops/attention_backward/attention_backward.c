/* The backward pass as a job. A task makes the gradient of a tile of queries, or those of a tile of
 * keys and values. So every tile of weights is made twice, but no two tasks add to one sum, and
 * memory follows the tiles. */
#include "ops/attention_backward/job.h"

enum {
    WIDEST_VECTOR = TCEMU_ALIGNMENT / sizeof(float),
    /* Making a weight twice takes about as long as this many products. */
    WEIGHT_WORK = 80
};

TCEMU_KERNEL_TABLE(kernels, tcemu_attention_backward_kernel, attention_backward_kernel);

/* Tiles of sums. A key's and a value's gradient each have one for a head and one for a group. */
enum {
    PRODUCT,
    OF_QUERIES,
    OF_SPLIT,
    OF_KEYS = OF_QUERIES,
    OF_VALUES,
    OF_SHARED_KEYS,
    OF_SHARED_VALUES,
    SUMS
};

typedef struct task {
    const tcemu_backward_job *job;
    tcemu_thread *thread;
    tcemu_backward_tile tile;
    float *sums[SUMS];
    tcemu_visit *visits;
} task;

/* Returns the bytes that it takes. With no task, that is all that it does. */
static size_t lay_out(const tcemu_backward_job *job, task *self)
{
    size_t weights = tcemu_round_up(tcemu_larger(tcemu_attention_workspace_bytes(&job->scores),
                                                 tcemu_attention_workspace_bytes(&job->gradients)),
                                    TCEMU_ALIGNMENT);
    size_t pulls = weights + tcemu_attention_tile_bytes(&job->scores);
    size_t sums = pulls + tcemu_attention_tile_bytes(&job->pulls);
    size_t sum_bytes = tcemu_attention_tile_bytes(&job->gradients);
    size_t visits = sums + SUMS * sum_bytes;
    if (self) {
        char *memory = self->tile.workspace = self->thread->workspace;
        self->tile.weights = (float *)(memory + weights);
        self->tile.pulls = (float *)(memory + pulls);
        for (size_t i = 0; i < SUMS; i++)
            self->sums[i] = (float *)(memory + sums + i * sum_bytes);
        self->visits = (tcemu_visit *)(memory + visits);
    }
    return visits + job->schedule.key_tiles * sizeof(tcemu_visit);
}

static size_t floats_in(const task *self, size_t rows)
{
    return rows * self->job->gradients.tiles.tile_stride;
}

static float *cleared(const task *self, int sum, size_t rows)
{
    return memset(self->sums[sum], 0, floats_in(self, rows) * sizeof(float));
}

/* Adds to a sum the product of `weights` with a tensor's tokens, from `token` on. */
static bool add_product(const task *self, tcemu_tile_sums how, tcemu_matrix weights, size_t rows,
                        const tcemu_tensor *tensor, size_t token, size_t depth, int sum)
{
    const tcemu_backward_job *job = self->job;
    const tcemu_matrix tokens = tcemu_backward_tokens(job, tensor, self->tile.head, token);
    size_t size = tensor->shape[TCEMU_LAST_AXIS];
    float *product = how == TCEMU_TILES_CHAINED ? self->sums[sum] : cleared(self, PRODUCT, rows);
    if (size)
        tcemu_attention_chain(&job->gradients, self->tile.workspace, &weights, &tokens, rows, size,
                              depth, product);
    if (how != TCEMU_TILES_CHAINED)
        job->kernel->add(self->sums[sum], product, floats_in(self, rows),
                         job->plan.formulas != TCEMU_DROP_AS_EFFICIENT);
    return tcemu_thread_poll(self->thread,
                             tcemu_chain_work(&job->gradients.tiles, rows, size, 2 * depth));
}

static tcemu_matrix by_query(const task *self, const float *tile)
{
    return (tcemu_matrix){tile, TCEMU_F32, (ptrdiff_t)self->job->scores.tiles.tile_stride, 1, 0};
}

static void store(const task *self, int sum, size_t rows, const tcemu_tensor *gradient,
                  size_t token)
{
    const tcemu_matrix to = tcemu_backward_tokens(self->job, gradient, self->tile.head, token);
    for (size_t row = 0; row < rows; row++)
        self->job->floats->store(
            self->sums[sum] + floats_in(self, row), gradient->shape[TCEMU_LAST_AXIS],
            (void *)tcemu_element(&to, 0, row, 0), to.format, to.column_stride);
}

/* FlashAttention applies the scale and dropout's boost to finished sums. */
static void finish(const task *self, int sum, size_t rows, float scale)
{
    const tcemu_backward_job *job = self->job;
    bool is_late = job->plan.formulas == TCEMU_DROP_AS_FLASH;
    job->kernel->finish(self->sums[sum], floats_in(self, rows),
                        is_late ? scale * tcemu_attention_boost(&job->dropout) : 1,
                        job->args.query.format);
}

static void differentiate_queries(task *self, size_t query_tile)
{
    const tcemu_backward_job *job = self->job;
    tcemu_backward_tile *tile = &self->tile;
    bool stores =
        job->args.grad_mask.format || job->args.weights.format || job->args.grad_scores.format;
    bool by_split = job->schedule.by_split;
    tcemu_backward_take_queries(job, tile, query_tile);
    cleared(self, OF_QUERIES, tile->queries);
    cleared(self, OF_SPLIT, tile->queries);
    size_t count = tcemu_schedule_visits(&job->schedule, query_tile, self->visits);
    for (size_t i = 0; i < count; i++) {
        tcemu_backward_take_keys(job, tile, self->visits[i].key_tile, stores);
        if (!add_product(self, job->plan.over_keys, by_query(self, tile->pulls), tile->queries,
                         &job->args.key, tile->key, tile->keys, by_split ? OF_SPLIT : OF_QUERIES))
            return;
        if (by_split && (i + 1 == count || self->visits[i + 1].step != self->visits[i].step)) {
            job->kernel->add(self->sums[OF_QUERIES], self->sums[OF_SPLIT],
                             floats_in(self, tile->queries), false);
            cleared(self, OF_SPLIT, tile->queries);
        }
    }
    for (size_t hidden = count; hidden < job->schedule.key_tiles && stores; hidden++)
        tcemu_backward_take_keys(job, tile, hidden, true);
    finish(self, OF_QUERIES, tile->queries, (float)job->args.scale);
    store(self, OF_QUERIES, tile->queries, &job->args.grad_query, tile->query);
}

/* Heads that share a gradient are rounded each, and then added in order. */
static void share(const task *self, int sum, int shared, size_t rows, const tcemu_tensor *gradient,
                  size_t key)
{
    size_t heads = self->job->heads / gradient->shape[TCEMU_HEAD_AXIS];
    size_t place = self->tile.head % heads;
    if (heads > 1)
        self->job->kernel->add(place ? self->sums[shared] : cleared(self, shared, rows),
                               self->sums[sum], floats_in(self, rows), true);
    if (place + 1 == heads)
        store(self, heads > 1 ? shared : sum, rows, gradient, key);
}

static bool differentiate_keys(task *self, size_t key_tile)
{
    const tcemu_backward_job *job = self->job;
    const tcemu_attention_backward_args *args = &job->args;
    tcemu_backward_tile *tile = &self->tile;
    const tcemu_matrix weights = tcemu_backward_transposed(by_query(self, tile->weights));
    const tcemu_matrix pulls = tcemu_backward_transposed(by_query(self, tile->pulls));
    size_t key = key_tile * job->schedule.key_tile;
    size_t keys = tcemu_smaller(job->schedule.key_tile, job->schedule.keys - key);
    cleared(self, OF_KEYS, keys);
    cleared(self, OF_VALUES, keys);
    for (size_t turn = 0; turn < tcemu_schedule_turns(&job->schedule, key_tile); turn++) {
        tcemu_backward_take_queries(job, tile,
                                    tcemu_schedule_query_tile(&job->schedule, key_tile, turn));
        tcemu_backward_take_keys(job, tile, key_tile, false);
        if (!add_product(self, job->plan.over_queries, weights, keys, &args->grad_out, tile->query,
                         tile->queries, OF_VALUES) ||
            !add_product(self, job->plan.over_queries, pulls, keys, &args->query, tile->query,
                         tile->queries, OF_KEYS))
            return false;
    }
    finish(self, OF_KEYS, keys, (float)args->scale);
    finish(self, OF_VALUES, keys, 1);
    share(self, OF_KEYS, OF_SHARED_KEYS, keys, &args->grad_key, key);
    share(self, OF_VALUES, OF_SHARED_VALUES, keys, &args->grad_value, key);
    return true;
}

static size_t tasks_in_group(const tcemu_backward_job *job)
{
    return job->schedule.key_tiles + job->group * job->schedule.query_tiles;
}

static tcemu_status run_task(void *context, size_t index, tcemu_thread *thread, tcemu_error *error)
{
    (void)error;
    const tcemu_backward_job *job = context;
    task self = {.job = job, .thread = thread};
    lay_out(job, &self);
    self.tile.head = index / tasks_in_group(job) * job->group;
    index %= tasks_in_group(job);
    if (index < job->schedule.key_tiles) {
        for (size_t i = 0; i < job->group && differentiate_keys(&self, index); i++)
            self.tile.head++;
        return TCEMU_OK;
    }
    index -= job->schedule.key_tiles;
    self.tile.head += index % job->group;
    differentiate_queries(&self, job->schedule.query_tiles - 1 - index / job->group);
    return TCEMU_OK;
}

static void prepare_products(tcemu_backward_job *job, const tcemu_unit *unit, tcemu_isa isa)
{
    const tcemu_attention_backward_plan *plan = &job->plan;
    const tcemu_input_rules inputs = {plan->input_rounding, plan->tf32_rounding,
                                      TCEMU_OVERFLOW_IEEE};
    size_t size = tcemu_larger(tcemu_larger(job->args.key.shape[TCEMU_LAST_AXIS], 1),
                               job->args.value.shape[TCEMU_LAST_AXIS]);
    size_t tile = tcemu_larger(job->schedule.query_tile, job->schedule.key_tile);
    job->gradients = (tcemu_attention_product){.tiles = tcemu_tile_product_for(unit, inputs, isa),
                                               .three_tf32 = plan->three_tf32};
    job->pulls = job->gradients;
    job->pulls.leftover_first = true;
    tcemu_attention_product_size(&job->gradients, tile, tcemu_round_up(size, WIDEST_VECTOR), tile);
    tcemu_attention_product_size(&job->pulls, job->schedule.query_tile,
                                 tcemu_round_up(job->schedule.key_tile, WIDEST_VECTOR), size);
    /* The card makes the scores transposed, with the keys as its first operand. */
    job->scores = job->pulls;
    job->scores.small_of_b_first = true;
}

static void prepare(tcemu_backward_job *job, tcemu_isa isa)
{
    const tcemu_attention_backward_args *args = &job->args;
    job->kernel = kernels[isa];
    job->floats = tcemu_floats_for(isa);
    job->schedule = tcemu_schedule_for(&job->plan, args);
    job->dropout = (tcemu_attention_dropout){.rule = job->plan.formulas,
                                             .chance = args->dropout,
                                             .seed = args->seed,
                                             .offset = args->offset,
                                             .queries = job->schedule.queries,
                                             .keys = job->schedule.keys,
                                             .kept = args->kept.format ? &args->kept : NULL};
    size_t by_key = job->heads / args->grad_key.shape[TCEMU_HEAD_AXIS];
    size_t by_value = job->heads / args->grad_value.shape[TCEMU_HEAD_AXIS];
    for (job->group = by_key; job->group % by_value; job->group += by_key)
        continue;
}

static tcemu_status read_job(tcemu_backward_job *job, const tcemu_op_choice *choice,
                             const tcemu_attention_backward_args *args, tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_attention_backward_plans, &job->plan, error));
    if (job->plan.dot_threads & (job->plan.dot_threads - 1))
        return TCEMU_FAIL(error, TCEMU_INVALID, "dot_threads must be a power of two, not %d",
                          job->plan.dot_threads);
    TCEMU_TRY(tcemu_attention_check_unit(choice->unit, error));
    TCEMU_TRY(tcemu_attention_backward_read_args(args, &job->args, error));
    if (job->plan.three_tf32 && job->args.query.format != TCEMU_F32)
        return TCEMU_FAIL(error, TCEMU_INVALID, "three_tf32 needs tensors in f32");
    job->heads = job->args.query.shape[TCEMU_HEAD_AXIS];
    if (!job->heads)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the query needs at least one head");
    return tcemu_op_check_memory(&tcemu_attention_backward_signature, &job->args, error);
}

static tcemu_status differentiate(const tcemu_run *run, const tcemu_op_choice *choice,
                                  const tcemu_attention_backward_args *args, tcemu_error *error)
{
    tcemu_backward_job job;
    tcemu_isa isa = TCEMU_SCALAR;
    TCEMU_TRY(tcemu_isa_find(run->context.kernel, &isa, error));
    TCEMU_TRY(read_job(&job, choice, args, error));
    prepare(&job, isa);
    prepare_products(&job, choice->unit, isa);

    size_t heads = tcemu_tensor_count(&job.args.query, TCEMU_TOKEN_AXIS);
    size_t depth = 7 * job.scores.tiles.depth * (job.plan.three_tf32 ? 3 : 1) + WEIGHT_WORK;
    double each =
        tcemu_chain_work(&job.scores.tiles, job.schedule.queries, job.schedule.keys, depth);
    const tcemu_job work = {run_task, &job, heads / job.group * tasks_in_group(&job),
                            lay_out(&job, NULL), .work = (double)heads * each};
    return work.task_count ? tcemu_run_job(run, &work, run->whole, NULL, error) : TCEMU_OK;
}

tcemu_status tcemu_attention_backward(const tcemu_op_choice *choice,
                                      const tcemu_attention_backward_args *args,
                                      const tcemu_context *context, tcemu_error *error)
{
    tcemu_run run;
    TCEMU_TRY(tcemu_run_begin(&run, context, error));
    return tcemu_run_end(&run, differentiate(&run, choice, args, error));
}
