#include "ops/reduce/plan.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

enum {
    MOST_THREADS = 1024
};

#define INTEGER(field, minimum, maximum, help)                                                     \
    TCEMU_INTEGER_FIELD(tcemu_reduce_plan, field, minimum, maximum, NULL, 0, help)

static const tcemu_field fields[] = {
    INTEGER(width, 1, MOST_THREADS, "threads in a row of a block, a power of two"),
    INTEGER(height, 1, MOST_THREADS, "rows of threads in a block, a power of two"),
    INTEGER(blocks, 1, INT_MAX, "blocks that take turns at one result's elements"),
    INTEGER(accumulators, 1, 16, "partial results that each thread keeps"),
    TCEMU_CHOICE_FIELD(tcemu_reduce_plan, vectorized, tcemu_boolean_names,
                       "a thread takes neighbouring elements, one for each accumulator"),
    INTEGER(misalignment, 0, 15, "elements from the start of a vector to the tensor's first"),
    INTEGER(chunk, 0, INT_MAX, "if not 0, each block takes so many elements in one piece"),
};
static const tcemu_reduce_plan defaults = {.width = 1, .height = 1, .blocks = 1, .accumulators = 1};
TCEMU_OP_KIND(reduce, fields, defaults);

tcemu_status tcemu_reduce_read_plan(const tcemu_op_choice *choice, tcemu_reduce_plan *plan,
                                    tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_reduce_plans, plan, error));
    int threads = plan->width * plan->height;
    if (threads > MOST_THREADS || threads & (threads - 1))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "width x height is %d, and must be a power of two up to %d", threads,
                          MOST_THREADS);
    if (plan->vectorized && (plan->width < plan->accumulators || plan->chunk % plan->accumulators))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "vectors of %d need at least that width, and chunks of whole vectors",
                          plan->accumulators);
    return TCEMU_OK;
}

#define FORMATS (TCEMU_FLOATS | TCEMU_ONLY(TCEMU_F64))
static const tcemu_op_operand operands[] = {
    TCEMU_OP_OPERAND(tcemu_reduce_args, x, FORMATS, TCEMU_INPUT),
    TCEMU_OP_OPERAND(tcemu_reduce_args, y, FORMATS, TCEMU_OUTPUT),
    TCEMU_OP_OPERAND(tcemu_reduce_args, mean, FORMATS, TCEMU_OUTPUT | TCEMU_OPTIONAL),
};
const tcemu_op_signature tcemu_reduce_signature = TCEMU_OP_SIGNATURE(tcemu_reduce_args, operands);

typedef struct axis {
    size_t length;
    ptrdiff_t strides[2]; /* Of y, where a reduced axis has 0, and then of x. */
} axis;

/* Positive if `later` should come before `earlier`, and 0 if the strides do not say. */
static int compare_axes(const axis *earlier, const axis *later)
{
    if (!earlier->strides[0] != !later->strides[0])
        return later->strides[0] ? -1 : 1;
    for (int tensor = 0; tensor < 2; tensor++) {
        long long left = llabs(earlier->strides[tensor]);
        long long right = llabs(later->strides[tensor]);
        if (left && right && left != right)
            return left > right ? 1 : -1;
        if (left && right && earlier->length > later->length)
            return 1;
    }
    return 0;
}

/* The comparison is not transitive, so the method of sorting is part of the result. */
static void sort_axes(axis *axes, int rank)
{
    for (int next = 1; next < rank; next++) {
        for (int moving = next, place = next - 1; place >= 0; place--) {
            int comparison = compare_axes(&axes[place], &axes[moving]);
            if (comparison < 0)
                break;
            if (comparison > 0) {
                axis moved = axes[moving];
                axes[moving] = axes[place];
                axes[place] = moved;
                moving = place;
            }
        }
    }
}

static void lay_out(const tcemu_tensor *x, const tcemu_tensor *y, tcemu_reduce_layout *layout)
{
    axis axes[TCEMU_MAX_RANK];
    for (int i = 0; i < x->rank; i++) {
        ptrdiff_t y_stride = y->shape[i] == x->shape[i] ? y->strides[i] : 0;
        axes[x->rank - 1 - i] = (axis){x->shape[i], {y_stride, x->strides[i]}};
    }
    sort_axes(axes, x->rank);
    *layout = (tcemu_reduce_layout){.results = 1, .length = 1};
    for (const axis *each = axes; each < axes + x->rank; each++) {
        if (each->length == 1)
            continue;
        int last = layout->rank - 1;
        ptrdiff_t length = last < 0 ? 0 : (ptrdiff_t)layout->shape[last];
        if (length && length * layout->y_strides[last] == each->strides[0] &&
            length * layout->x_strides[last] == each->strides[1]) {
            layout->shape[last] *= each->length;
        } else {
            layout->shape[layout->rank] = each->length;
            layout->y_strides[layout->rank] = each->strides[0];
            layout->x_strides[layout->rank++] = each->strides[1];
            layout->reduced_rank += !each->strides[0];
        }
        *(each->strides[0] ? &layout->results : &layout->length) *= each->length;
    }
}

ptrdiff_t tcemu_reduce_offset(const tcemu_reduce_layout *layout, const ptrdiff_t *strides,
                              int first, int end, size_t index)
{
    ptrdiff_t offset = 0;
    for (int i = first; i < end - 1; i++) {
        offset += (ptrdiff_t)(index % layout->shape[i]) * strides[i];
        index /= layout->shape[i];
    }
    return first < end ? offset + (ptrdiff_t)index * strides[end - 1] : 0;
}

static tcemu_status check_formats(const tcemu_reduce_args *args, tcemu_error *error)
{
    bool picks = args->statistic == TCEMU_LARGEST || args->statistic == TCEMU_SMALLEST;
    bool widens = args->y.format == TCEMU_F32 && args->x.format != TCEMU_F64 && !picks;
    if (args->y.format != args->x.format && !widens)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s cannot have this format for this statistic",
                          args->y.name);
    double order = args->order;
    bool needs_pow = order != 0 && order != 1 && order != 2 && !isinf(order);
    if (args->statistic == TCEMU_NORM && args->x.format == TCEMU_F64 && needs_pow)
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED, "a norm of order %g is not modelled in f64",
                          order);
    return TCEMU_OK;
}

static tcemu_status check_mean(const tcemu_reduce_args *args, tcemu_error *error)
{
    const tcemu_tensor *y = &args->y;
    TCEMU_TRY(tcemu_op_check_shape(&args->mean, y->rank, y->shape, error));
    bool fits = args->statistic >= TCEMU_VARIANCE && args->mean.format == y->format;
    for (int i = 0; i < y->rank; i++)
        fits = fits && (y->shape[i] == 1 || y->strides[i] == args->mean.strides[i]);
    if (!fits)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "%s goes with a variance or a deviation, in the format and strides of %s",
                          args->mean.name, y->name);
    return TCEMU_OK;
}

tcemu_status tcemu_reduce_read_args(const tcemu_reduce_args *given, tcemu_reduce_args *args,
                                    tcemu_reduce_layout *layout, tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_read_args(&tcemu_reduce_signature, given, args, error));
    const tcemu_tensor *x = &args->x;
    const tcemu_tensor *y = &args->y;
    if ((unsigned)args->statistic > TCEMU_DEVIATION)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%d is not a statistic", (int)args->statistic);
    if (!tcemu_tensor_count(x, x->rank))
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s has no elements", x->name);
    bool fits = x->rank == y->rank;
    for (int i = 0; i < x->rank; i++)
        fits = fits && (y->shape[i] == x->shape[i] || y->shape[i] == 1);
    if (!fits)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s has shape %s, which is no reduction of %s",
                          y->name, tcemu_tensor_shape(y).text, tcemu_tensor_shape(x).text);
    TCEMU_TRY(check_formats(args, error));
    if (args->mean.format)
        TCEMU_TRY(check_mean(args, error));
    lay_out(x, y, layout);
    return TCEMU_OK;
}
