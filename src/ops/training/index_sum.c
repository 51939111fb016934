/* Sums by index. The terms are sorted by their target, and a task takes whole rows of the result.
 */
#include "base/sizes.h"
#include "ops/key_order.h"
#include "ops/training/kernel/kernel.h"
#include "ops/training/order_check.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    TASK_ELEMENTS = 1 << 14,
    WORK_PER_ELEMENT = 20,
    WORK_PER_TERM = 1000
};

static const tcemu_op_operand operands[] = {
    TCEMU_OP_OPERAND(tcemu_index_sum_args, x, TCEMU_FLOATS, TCEMU_INPUT),
    TCEMU_OP_OPERAND(tcemu_index_sum_args, y, TCEMU_FLOATS, TCEMU_OUTPUT),
    TCEMU_OP_OPERAND(tcemu_index_sum_args, divisors, TCEMU_FLOATS, TCEMU_OPTIONAL),
    TCEMU_OP_OPERAND(tcemu_index_sum_args, weights, TCEMU_FLOATS, TCEMU_OPTIONAL),
};
static const tcemu_op_signature signature = TCEMU_OP_SIGNATURE(tcemu_index_sum_args, operands);

typedef struct summing {
    tcemu_index_sum_args args;
    tcemu_index_sum_plan plan;
    tcemu_training_kernels kernels;
    tcemu_keyed *terms;
    size_t count, task_terms;
    atomic_bool checks_order; /* Until it is found to matter. */
} summing;

/* Some columns of one row of the result. It is a thread's workspace. */
typedef struct piece {
    size_t column, width;
    float weight;
    float total[ROW_LENGTH], term[ROW_LENGTH];
    tcemu_order_check checks[ROW_LENGTH];
    float lanes[MOST_SUM_LANES][ROW_LENGTH]; /* A part ends up in the first. */
} piece;

tcemu_status tcemu_index_sum_read(const tcemu_index_sum_args *given, tcemu_index_sum_args *args,
                                  tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_read_args(&signature, given, args, error));
    TCEMU_TRY(tcemu_op_check_shape(&args->y, 2, args->y.shape, error));
    const size_t shape[] = {args->x.shape[0], args->y.shape[1]};
    TCEMU_TRY(tcemu_op_check_shape(&args->x, 2, shape, error));
    TCEMU_TRY(tcemu_op_check_shape(&args->divisors, 1, &args->terms, error));
    TCEMU_TRY(tcemu_op_check_shape(&args->weights, 1, &args->terms, error));
    if (args->y.format != args->x.format)
        return TCEMU_FAIL(error, TCEMU_INVALID, "x and y must have one format");
    if ((unsigned)args->use > TCEMU_BAG_GRADIENT ||
        (unsigned)args->counting > TCEMU_DIVIDE_BY_COUNT)
        return TCEMU_FAIL(error, TCEMU_INVALID, "use or counting is out of range");
    if (args->multiplies && args->use != TCEMU_SCATTER)
        return TCEMU_FAIL(error, TCEMU_INVALID, "only a scatter multiplies");
    return TCEMU_OK;
}

static int64_t source_of(const tcemu_index_sum_args *args, size_t term)
{
    return args->sources ? args->sources[term] : (int64_t)term;
}

static float number_at(const tcemu_tensor *vector, size_t term)
{
    return tcemu_load_float(vector->data, (ptrdiff_t)term * vector->strides[0], vector->format);
}

static char *columns_of(const tcemu_tensor *matrix, size_t row, const piece *part)
{
    ptrdiff_t bytes = tcemu_format_describe(matrix->format)->bytes;
    return tcemu_tensor_slice(matrix, 1, row) +
           (ptrdiff_t)part->column * matrix->strides[1] * bytes;
}

static void divide(float *values, float divisor, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] /= divisor;
}

static void flush_subnormals(float *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = fabsf(values[i]) < FLT_MIN ? copysignf(0, values[i]) : values[i];
}

static void round_to_format(const summing *self, float *values, size_t count)
{
    uint16_t narrow[ROW_LENGTH];
    if (self->args.y.format == TCEMU_F32)
        return;
    self->kernels.floats->store(values, count, narrow, self->args.y.format, 1);
    self->kernels.floats->load(narrow, self->args.y.format, 1, count, values);
}

static void add_term(const summing *self, piece *row, size_t term, float *sums)
{
    const tcemu_index_sum_args *args = &self->args;
    self->kernels.floats->load(columns_of(&args->x, (size_t)source_of(args, term), row),
                               args->x.format, args->x.strides[1], row->width, row->term);
    if (args->divisors.format)
        divide(row->term, number_at(&args->divisors, term), row->width);
    float weight = row->weight * (args->weights.format ? number_at(&args->weights, term) : 1);
    self->kernels.rows->add(sums, row->term, weight, row->width);
}

static tcemu_format format_of_totals(const summing *self)
{
    return self->plan.rounding == TCEMU_ROUND_RESULT ? TCEMU_F32 : self->args.y.format;
}

/* A 16-bit atomic adds a pair, whose other half is +0. */
static bool adds_pairs(const summing *self)
{
    return self->plan.atomic && !self->args.multiplies && format_of_totals(self) != TCEMU_F32;
}

static void sum_part(const summing *self, piece *row, const tcemu_keyed *terms, size_t count)
{
    size_t lanes = count < (size_t)self->plan.lanes ? 1 : (size_t)self->plan.lanes;
    /* A term that stands alone keeps the sign of its zero, unless its neighbour's pair meets it. */
    bool stands_alone = self->plan.part_terms == 1 && !(adds_pairs(self) && row->width > 1);
    float zero = stands_alone ? -0.0f : 0.0f;
    for (size_t lane = 0; lane < lanes; lane++) {
        for (size_t i = 0; i < row->width; i++)
            row->lanes[lane][i] = zero;
    }
    size_t dealt = count - count % lanes;
    for (size_t i = 0; i < dealt; i++)
        add_term(self, row, terms[i].position, row->lanes[i % lanes]);
    for (size_t distance = lanes / 2; distance > 0; distance /= 2) {
        for (size_t lane = 0; lane < distance; lane++)
            self->kernels.rows->add(row->lanes[lane], row->lanes[lane + distance], 1, row->width);
    }
    for (size_t i = dealt; i < count; i++)
        add_term(self, row, terms[i].position, row->lanes[0]);
}

static size_t part_length(const tcemu_index_sum_plan *plan, const tcemu_keyed *terms, size_t left)
{
    size_t most = plan->part_terms ? tcemu_smaller((size_t)plan->part_terms, left) : left;
    size_t window = (size_t)plan->window, length = window ? 1 : most;
    while (length < most && terms[length].position / window == terms[0].position / window)
        length++;
    return length;
}

static void add_part(const summing *self, piece *row)
{
    float *part = row->lanes[0];
    if (self->args.multiplies) {
        self->kernels.rows->multiply(row->total, part, 1, row->width);
    } else if (self->plan.atomic && format_of_totals(self) == TCEMU_F32) {
        flush_subnormals(part, row->width);
        flush_subnormals(row->total, row->width);
        self->kernels.rows->add(row->total, part, 1, row->width);
        flush_subnormals(row->total, row->width);
    } else {
        self->kernels.rows->add(row->total, part, 1, row->width);
    }
    if (self->plan.rounding != TCEMU_ROUND_RESULT)
        round_to_format(self, row->total, row->width);
}

static void sum_piece(summing *self, piece *row, const tcemu_keyed *terms, size_t count)
{
    const tcemu_index_sum_args *args = &self->args;
    char *y = columns_of(&args->y, terms->key, row);
    self->kernels.floats->load(y, args->y.format, args->y.strides[1], row->width, row->total);
    bool checks = self->checks_order && part_length(&self->plan, terms, count) < count;
    if (checks) {
        memset(row->checks, 0, row->width * sizeof *row->checks);
        tcemu_order_check_add(row->checks, row->total, row->width, args->multiplies);
    }
    row->weight = args->counting == TCEMU_WEIGH_BY_COUNT ? 1 / (float)count : 1;
    for (size_t first = 0, length; first < count; first += length) {
        length = part_length(&self->plan, terms + first, count - first);
        sum_part(self, row, terms + first, length);
        if (self->plan.rounding == TCEMU_ROUND_PARTS_AND_TOTALS)
            round_to_format(self, row->lanes[0], row->width);
        if (checks)
            tcemu_order_check_add(row->checks, row->lanes[0], row->width, args->multiplies);
        add_part(self, row);
    }
    if (args->counting == TCEMU_DIVIDE_BY_COUNT)
        divide(row->total, (float)count, row->width);
    self->kernels.floats->store(row->total, row->width, y, args->y.format, args->y.strides[1]);
    if (checks &&
        tcemu_order_check_fails(row->checks, row->width, args->multiplies, format_of_totals(self)))
        self->checks_order = false;
}

/* Takes the rows whose first term lies in the task's share. */
static tcemu_status sum_rows(void *context, size_t index, tcemu_thread *thread, tcemu_error *error)
{
    (void)error;
    summing *self = context;
    const tcemu_keyed *terms = self->terms;
    piece *row = thread->workspace;
    memset(row, 0, offsetof(piece, lanes) + (size_t)self->plan.lanes * sizeof row->lanes[0]);
    size_t first = index * self->task_terms, width = self->args.y.shape[1];
    size_t stop = tcemu_smaller(first + self->task_terms, self->count);
    while (first > 0 && first < stop && terms[first].key == terms[first - 1].key)
        first++;
    for (size_t end = first; first < stop; first = end) {
        while (end < self->count && terms[end].key == terms[first].key)
            end++;
        for (row->column = 0; row->column < width; row->column += ROW_LENGTH) {
            row->width = tcemu_smaller(ROW_LENGTH, width - row->column);
            sum_piece(self, row, terms + first, end - first);
        }
    }
    return TCEMU_OK;
}

static tcemu_status check_row(int64_t row, const tcemu_tensor *matrix, tcemu_error *error)
{
    if (row >= 0 && (uint64_t)row < matrix->shape[0])
        return TCEMU_OK;
    return TCEMU_FAIL(error, TCEMU_INVALID, "index %" PRId64 " is out of range for %zu rows", row,
                      matrix->shape[0]);
}

static tcemu_status sort_and_sum(summing *self, const tcemu_context *context, tcemu_error *error)
{
    const tcemu_index_sum_args *args = &self->args;
    for (size_t term = 0; term < args->terms; term++) {
        if (args->targets[term] == -1)
            continue;
        TCEMU_TRY(check_row(args->targets[term], &args->y, error));
        TCEMU_TRY(check_row(source_of(args, term), &args->x, error));
        self->terms[self->count++] = (tcemu_keyed){(uint64_t)args->targets[term], term};
    }
    TCEMU_TRY(tcemu_sort_by_key(self->terms, self->count, error));

    bool checks = args->order_matters && self->plan.atomic && self->count > 0;
    self->checks_order = checks && !(adds_pairs(self) && tcemu_neighbours_matter(&args->y));
    size_t width = args->y.shape[1];
    self->task_terms = TASK_ELEMENTS / (width + 1) + 1;
    const tcemu_job job = {.task = sum_rows,
                           .context = self,
                           .task_count = tcemu_divide_up(self->count, self->task_terms),
                           .workspace_bytes = sizeof(piece),
                           .work = (double)self->count *
                                   ((double)width * WORK_PER_ELEMENT + WORK_PER_TERM)};
    TCEMU_TRY(tcemu_training_run(&job, &self->kernels, context, error));
    if (args->order_matters)
        *args->order_matters = checks && !self->checks_order;
    return TCEMU_OK;
}

tcemu_status tcemu_index_sum(const tcemu_op_choice *choice, const tcemu_index_sum_args *given,
                             const tcemu_context *context, tcemu_error *error)
{
    summing self = {.checks_order = false};
    TCEMU_TRY(tcemu_index_sum_read(given, &self.args, error));
    TCEMU_TRY(tcemu_op_check_memory(&signature, &self.args, error));
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_index_sum_plans, &self.plan, error));
    if (self.plan.lanes & (self.plan.lanes - 1))
        return TCEMU_FAIL(error, TCEMU_INVALID, "lanes must be a power of two");
    if (self.args.multiplies && self.plan.part_terms != 1)
        return TCEMU_FAIL(error, TCEMU_INVALID, "a product needs part_terms=1");
    if (self.args.terms && !self.args.targets)
        return TCEMU_FAIL(error, TCEMU_INVALID, "targets is missing");
    self.terms = calloc(self.args.terms ? self.args.terms : 1, sizeof *self.terms);
    if (!self.terms)
        return TCEMU_OUT_OF_MEMORY(error);
    tcemu_status status = sort_and_sum(&self, context, error);
    free(self.terms);
    return status;
}
