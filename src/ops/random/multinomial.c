/* Sampling with replacement. Every step is rounded to the weights' format, as on the card. */
#include "base/sizes.h"
#include "ops/random/stream.h"

enum {
    WARP = 32,
    MOST_THREADS = 1024,
    WORK_PER_STEP = 200
};

static const tcemu_op_operand operands[] = {
    TCEMU_OP_OPERAND(tcemu_multinomial_args, weights, TCEMU_FLOATS, TCEMU_OUTPUT),
    TCEMU_OP_OPERAND(tcemu_multinomial_args, running_sums, TCEMU_FLOATS, TCEMU_OPTIONAL),
};
static const tcemu_op_signature signature = TCEMU_OP_SIGNATURE(tcemu_multinomial_args, operands);

typedef struct sampling {
    tcemu_multinomial_args args;
    tcemu_multinomial_plan plan;
} sampling;

tcemu_status tcemu_multinomial_read(const tcemu_multinomial_args *given,
                                    tcemu_multinomial_args *args, tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_read_args(&signature, given, args, error));
    TCEMU_TRY(tcemu_op_check_shape(&args->weights, 2, args->weights.shape, error));
    TCEMU_TRY(tcemu_op_check_shape(&args->running_sums, 2, args->weights.shape, error));
    if (args->weights.shape[1] == 0)
        return TCEMU_FAIL(error, TCEMU_INVALID, "there is no category to sample");
    if (args->running_sums.format && args->running_sums.format != args->weights.format)
        return TCEMU_FAIL(error, TCEMU_INVALID, "weights and running_sums must have one format");
    return TCEMU_OK;
}

static float element(const tcemu_tensor *matrix, size_t row, size_t column)
{
    return tcemu_load_float(tcemu_tensor_slice(matrix, 1, row),
                            (ptrdiff_t)column * matrix->strides[1], matrix->format);
}

static float warp_sum(float *lanes, tcemu_format format)
{
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        for (int lane = 0; lane < distance; lane++)
            lanes[lane] = tcemu_round_float(lanes[lane] + lanes[lane + distance], format);
    }
    return lanes[0];
}

static tcemu_status normalise_row(void *context, size_t row, tcemu_thread *thread,
                                  tcemu_error *error)
{
    (void)thread;
    const sampling *self = context;
    const tcemu_tensor *weights = &self->args.weights;
    size_t threads = (size_t)self->plan.sum_threads;
    float sums[MOST_THREADS] = {0}, warps[WARP] = {0};
    for (size_t i = 0; i < weights->shape[1]; i++) {
        float weight = element(weights, row, i);
        if (weight < 0)
            return TCEMU_FAIL(error, TCEMU_INVALID, "row %zu has a negative weight", row);
        sums[i % threads] = tcemu_round_float(sums[i % threads] + weight, weights->format);
    }
    for (size_t first = 0; first < threads; first += WARP)
        warps[first / WARP] = warp_sum(sums + first, weights->format);
    float sum = warp_sum(warps, weights->format);
    for (size_t i = 0; sum > 0 && i < weights->shape[1]; i++)
        tcemu_store_float(tcemu_tensor_slice(weights, 1, row), (ptrdiff_t)i * weights->strides[1],
                          weights->format, element(weights, row, i) / sum);
    return TCEMU_OK;
}

/* Rounded running sums need not rise, so the path of the search is part of the result. */
static size_t find_category(const tcemu_multinomial_args *args, size_t row, float value)
{
    size_t categories = args->weights.shape[1], low = 0;
    for (size_t high = categories; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (element(&args->running_sums, row, middle) < value)
            low = middle + 1;
        else
            high = middle;
    }
    low -= low == categories;
    while (low > 0 && element(&args->weights, row, low) == 0)
        low--;
    return low;
}

static tcemu_status sample_row(void *context, size_t row, tcemu_thread *thread, tcemu_error *error)
{
    (void)thread;
    const sampling *self = context;
    const tcemu_multinomial_args *args = &self->args;
    if (!(element(&args->running_sums, row, args->weights.shape[1] - 1) > 0))
        return TCEMU_FAIL(error, TCEMU_INVALID, "the weights of row %zu have no positive sum", row);
    size_t block = (size_t)self->plan.sample_threads, rows = (size_t)self->plan.row_blocks;
    size_t first_thread = row % rows * tcemu_round_up(args->samples, block);
    uint64_t counter = args->generator->offset / PHILOX_WORDS + row / rows;
    for (size_t i = 0; i < args->samples; i++) {
        float u = philox_uniform(philox(args->generator->seed, first_thread + i, counter).word[0]);
        args->choices[row * args->samples + i] =
            (int64_t)find_category(args, row, tcemu_round_float(u, args->weights.format));
    }
    return TCEMU_OK;
}

tcemu_status tcemu_multinomial(const tcemu_op_choice *choice, const tcemu_multinomial_args *given,
                               const tcemu_context *context, tcemu_error *error)
{
    sampling self;
    const tcemu_multinomial_args *args = &self.args;
    TCEMU_TRY(tcemu_multinomial_read(given, &self.args, error));
    TCEMU_TRY(tcemu_op_check_memory(&signature, args, error));
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_multinomial_plans, &self.plan, error));
    size_t rows = args->weights.shape[0], row_blocks = (size_t)self.plan.row_blocks;
    bool samples = args->running_sums.format != TCEMU_NO_FORMAT;
    if (samples)
        TCEMU_TRY(tcemu_generator_check(args->generator, error));
    if (samples && rows && args->samples && !args->choices)
        return TCEMU_FAIL(error, TCEMU_INVALID, "choices is missing");

    double steps = (double)rows * (double)(samples ? args->samples : args->weights.shape[1]);
    const tcemu_job job = {.task = samples ? sample_row : normalise_row,
                           .context = &self,
                           .task_count = rows,
                           .work = steps * WORK_PER_STEP};
    tcemu_run run;
    TCEMU_TRY(tcemu_run_begin(&run, context, error));
    TCEMU_TRY(tcemu_run_end(&run, tcemu_run_job(&run, &job, run.whole, NULL, error)));
    if (samples)
        args->generator->offset += tcemu_divide_up(rows, row_blocks) * PHILOX_WORDS;
    return TCEMU_OK;
}
