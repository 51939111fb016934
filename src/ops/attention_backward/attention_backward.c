/* The backward pass as a job. A task makes the gradient of a tile of queries, or those of a tile of
 * keys and values. So every tile of weights is made twice, but no two tasks add to one sum, and
 * memory follows the tiles. Where heads are many and short, a task takes whole ones instead, and
 * makes each tile once. */
#include "ops/attention_backward/job.h"

enum {
    WIDEST_VECTOR = TCEMU_ALIGNMENT / sizeof(float),
    /* Making a weight twice takes about as long as this many products. */
    WEIGHT_WORK = 80,
    MOST_KEPT_BYTES = 2 << 20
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
    char *grad_scores; /* One tile, or all of the group's. */
    tcemu_visit *visits;
} task;

static size_t weight_bytes(const tcemu_backward_job *job)
{
    return tcemu_attention_tile_bytes(&job->scores) / sizeof(float) *
           tcemu_format_bytes(job->args.query.format);
}

static size_t tiles_in_group(const tcemu_backward_job *job)
{
    return job->group * job->schedule.query_tiles * job->schedule.key_tiles;
}

/* Returns the bytes that it takes. With no task, that is all that it does. */
static size_t lay_out(const tcemu_backward_job *job, task *self)
{
    size_t scores = tcemu_round_up(tcemu_larger(tcemu_attention_workspace_bytes(&job->scores),
                                                tcemu_attention_workspace_bytes(&job->gradients)),
                                   TCEMU_ALIGNMENT);
    size_t pulls = scores + tcemu_attention_tile_bytes(&job->scores);
    size_t sums = pulls + tcemu_attention_tile_bytes(&job->pulls);
    size_t sum_bytes = tcemu_attention_tile_bytes(&job->gradients);
    size_t weights = sums + SUMS * sum_bytes;
    size_t visits =
        weights + (1 + (job->takes_whole_group ? tiles_in_group(job) : 1)) * weight_bytes(job);
    if (self) {
        char *memory = self->tile.workspace = self->thread->workspace;
        self->tile.weights = memory + weights;
        self->grad_scores = self->tile.weights + weight_bytes(job);
        self->tile.scores = (float *)(memory + scores);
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

static tcemu_matrix by_query(const task *self, const char *tile)
{
    const tcemu_backward_job *job = self->job;
    return (tcemu_matrix){tile, job->args.query.format, (ptrdiff_t)job->scores.tiles.tile_stride, 1,
                          0};
}

static void move_tile(task *self, size_t query_tile, size_t key_tile)
{
    const tcemu_backward_job *job = self->job;
    const tcemu_schedule *schedule = &job->schedule;
    tcemu_backward_tile *tile = &self->tile;
    tile->query = query_tile * schedule->query_tile;
    tile->queries = tcemu_smaller(schedule->query_tile, schedule->queries - tile->query);
    tile->key = key_tile * schedule->key_tile;
    tile->keys = tcemu_smaller(schedule->key_tile, schedule->keys - tile->key);
    size_t place =
        (tile->head % job->group * schedule->query_tiles + query_tile) * schedule->key_tiles +
        key_tile;
    tile->grad_scores =
        self->grad_scores + (job->takes_whole_group ? place : 0) * weight_bytes(job);
}

static bool stores_scores(const tcemu_attention_backward_args *args)
{
    return args->grad_mask.format || args->weights.format || args->grad_scores.format;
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

static bool differentiate_queries(task *self, size_t query_tile)
{
    const tcemu_backward_job *job = self->job;
    tcemu_backward_tile *tile = &self->tile;
    bool stores = stores_scores(&job->args);
    bool by_split = job->schedule.by_split;
    move_tile(self, query_tile, 0);
    if (stores || !job->takes_whole_group)
        tcemu_backward_find_dots(job, tile);
    cleared(self, OF_QUERIES, tile->queries);
    cleared(self, OF_SPLIT, tile->queries);
    size_t count = tcemu_schedule_visits(&job->schedule, query_tile, self->visits);
    for (size_t i = 0; i < count; i++) {
        move_tile(self, query_tile, self->visits[i].key_tile);
        if (!job->takes_whole_group)
            tcemu_backward_weigh(job, tile, stores);
        if (!add_product(self, job->plan.over_keys, by_query(self, tile->grad_scores),
                         tile->queries, &job->args.key, tile->key, tile->keys,
                         by_split ? OF_SPLIT : OF_QUERIES))
            return false;
        if (by_split && (i + 1 == count || self->visits[i + 1].step != self->visits[i].step)) {
            job->kernel->add(self->sums[OF_QUERIES], self->sums[OF_SPLIT],
                             floats_in(self, tile->queries), false);
            cleared(self, OF_SPLIT, tile->queries);
        }
    }
    for (size_t hidden = count; hidden < job->schedule.key_tiles && stores; hidden++) {
        move_tile(self, query_tile, hidden);
        tcemu_backward_weigh(job, tile, true);
    }
    finish(self, OF_QUERIES, tile->queries, (float)job->args.scale);
    store(self, OF_QUERIES, tile->queries, &job->args.grad_query, tile->query);
    return true;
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
    const tcemu_matrix weights = tcemu_transposed(by_query(self, tile->weights));
    size_t key = key_tile * job->schedule.key_tile;
    size_t keys = tcemu_smaller(job->schedule.key_tile, job->schedule.keys - key);
    cleared(self, OF_KEYS, keys);
    cleared(self, OF_VALUES, keys);
    for (size_t turn = 0; turn < tcemu_schedule_turns(&job->schedule, key_tile); turn++) {
        move_tile(self, tcemu_schedule_query_tile(&job->schedule, key_tile, turn), key_tile);
        tcemu_backward_find_dots(job, tile);
        tcemu_backward_weigh(job, tile, job->takes_whole_group && stores_scores(args));
        const tcemu_matrix pulls = tcemu_transposed(by_query(self, tile->grad_scores));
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

static size_t parts_in_group(const tcemu_backward_job *job)
{
    return job->schedule.key_tiles + job->group * job->schedule.query_tiles;
}

/* A group's tiles of keys come before those of its queries. False if the job is stopping. */
static bool run_part(task *self, size_t group, size_t part)
{
    const tcemu_backward_job *job = self->job;
    self->tile.head = group * job->group;
    if (part < job->schedule.key_tiles) {
        for (size_t i = 0; i < job->group; i++, self->tile.head++) {
            if (!differentiate_keys(self, part))
                return false;
        }
        return true;
    }
    part -= job->schedule.key_tiles;
    self->tile.head += part % job->group;
    return differentiate_queries(self, job->schedule.query_tiles - 1 - part / job->group);
}

static tcemu_status run_task(void *context, size_t index, tcemu_thread *thread, tcemu_error *error)
{
    (void)error;
    const tcemu_backward_job *job = context;
    const size_t parts = parts_in_group(job);
    task self = {.job = job, .thread = thread};
    lay_out(job, &self);
    if (!job->takes_whole_group)
        run_part(&self, index / parts, index % parts);
    for (size_t part = 0; job->takes_whole_group && part < parts && run_part(&self, index, part);)
        part++;
    return TCEMU_OK;
}

/* Making each tile once saves a third of the time, unless threads then stand idle. */
static bool suits_whole_groups(const tcemu_backward_job *job, size_t groups, size_t threads)
{
    const tcemu_schedule *schedule = &job->schedule;
    double tiles = (double)job->group * (double)schedule->query_tiles * (double)schedule->key_tiles;
    return tiles * (double)weight_bytes(job) <= MOST_KEPT_BYTES &&
           3 * tcemu_round_up(groups, threads) <= 4 * groups;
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
    tcemu_job work = {run_task, &job, heads / job.group, .work = (double)heads * each};
    job.takes_whole_group =
        isa != TCEMU_SCALAR &&
        suits_whole_groups(&job, work.task_count, (size_t)tcemu_useful_threads(run, work.work));
    if (!job.takes_whole_group)
        work.task_count *= parts_in_group(&job);
    work.workspace_bytes = lay_out(&job, NULL);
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
