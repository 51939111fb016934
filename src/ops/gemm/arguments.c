#include "ops/gemm/arguments.h"

#include "base/error.h"
#include "base/sized.h"
#include "ops/gemm/plan.h"
#include "unit/sparse.h"

/* The indices of a matrix: batch, row and column. */
enum {
    AXES = 3
};

typedef struct layout {
    const char *name;
    uintptr_t start;
    tcemu_format format;
    size_t sizes[AXES];
    ptrdiff_t strides[AXES];
    uintptr_t low, high; /* The bytes that it spans. */
} layout;

static const tcemu_gemm_args defaults = {.size = sizeof defaults,
                                         .batch = 1,
                                         .alpha = 1,
                                         .beta = 1,
                                         .scale_rows = 1,
                                         .scale_columns = 1};

void tcemu_gemm_args_init(tcemu_gemm_args *args, size_t size)
{
    args->size = size;
    tcemu_write_sized(args, &defaults, sizeof defaults);
}

static layout layout_of(const char *name, const tcemu_matrix *matrix, size_t batch, size_t rows,
                        size_t columns)
{
    return (layout){.name = name,
                    .start = (uintptr_t)matrix->data,
                    .format = matrix->format,
                    .sizes = {batch, rows, columns},
                    .strides = {matrix->batch_stride, matrix->row_stride, matrix->column_stride}};
}

static size_t magnitude(ptrdiff_t stride)
{
    return stride < 0 ? -(size_t)stride : (size_t)stride;
}

static tcemu_status measure(layout *matrix, tcemu_error *error)
{
    if (!matrix->sizes[0] || !matrix->sizes[1] || !matrix->sizes[2])
        return TCEMU_OK;
    if (!matrix->start)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s's data is NULL", matrix->name);
    if (!tcemu_format_describe(matrix->format))
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s has no valid format (%d)", matrix->name,
                          (int)matrix->format);
    size_t bytes = tcemu_format_bytes(matrix->format);
    matrix->low = matrix->start;
    matrix->high = matrix->start + bytes;
    for (int axis = 0; axis < AXES; axis++) {
        ptrdiff_t reach = 0;
        if (matrix->sizes[axis] == 1)
            continue;
        if (__builtin_mul_overflow(matrix->sizes[axis] - 1, magnitude(matrix->strides[axis]),
                                   &reach) ||
            __builtin_mul_overflow(reach, bytes, &reach) ||
            (matrix->strides[axis] < 0
                 ? __builtin_sub_overflow(matrix->low, reach, &matrix->low)
                 : __builtin_add_overflow(matrix->high, reach, &matrix->high)))
            return TCEMU_FAIL(error, TCEMU_INVALID,
                              "%s's shape and strides reach beyond the address space",
                              matrix->name);
    }
    return TCEMU_OK;
}

/* True if each axis steps over all that the shorter ones span. */
static bool elements_are_distinct(const layout *matrix)
{
    for (int axis = 0; axis < AXES; axis++) {
        size_t stride = magnitude(matrix->strides[axis]);
        size_t spanned = 0;
        for (int other = 0; other < AXES; other++) {
            if (other != axis && magnitude(matrix->strides[other]) <= stride)
                spanned += (matrix->sizes[other] - 1) * magnitude(matrix->strides[other]);
        }
        if (matrix->sizes[axis] > 1 && stride <= spanned)
            return false;
    }
    return true;
}

static bool same_elements(const layout *left, const layout *right)
{
    bool same = left->start == right->start &&
                tcemu_format_bytes(left->format) == tcemu_format_bytes(right->format);
    for (int axis = 0; axis < AXES; axis++)
        same = same && (left->sizes[axis] == 1 || left->strides[axis] == right->strides[axis]);
    return same;
}

static tcemu_status check_input(layout input, const layout *d, bool may_be_d, tcemu_error *error)
{
    TCEMU_TRY(measure(&input, error));
    if (input.low < d->high && d->low < input.high && !(may_be_d && same_elements(&input, d)))
        return TCEMU_FAIL(error, TCEMU_INVALID, "the memory that D spans overlaps %s's%s",
                          input.name, may_be_d ? ", and they are not the same matrix" : "");
    return TCEMU_OK;
}

static tcemu_status check_memory(const tcemu_gemm_args *args, tcemu_error *error)
{
    size_t batch = args->batch;
    const tcemu_matrix output = tcemu_as_matrix(&args->d);
    layout d = layout_of("D", &output, batch, args->m, args->n);
    TCEMU_TRY(measure(&d, error));
    if (!elements_are_distinct(&d))
        return TCEMU_FAIL(error, TCEMU_INVALID, "D's strides make its elements overlap");

    size_t blocks = args->scale_depth ? tcemu_divide_up(args->k, args->scale_depth) : 1;
    TCEMU_TRY(check_input(layout_of("A", &args->a, batch, args->m, args->k), &d, false, error));
    TCEMU_TRY(check_input(layout_of("B", &args->b, batch, args->k, args->n), &d, false, error));
    const layout optional[] = {layout_of("C", &args->c, batch, args->m, args->n),
                               layout_of("the bias", &args->bias, batch, args->m, args->n),
                               layout_of("scale_a", &args->scale_a, batch,
                                         tcemu_divide_up(args->m, args->scale_rows), blocks),
                               layout_of("scale_b", &args->scale_b, batch, blocks,
                                         tcemu_divide_up(args->n, args->scale_columns))};
    for (size_t i = 0; i < TCEMU_COUNT(optional); i++) {
        if (optional[i].start)
            TCEMU_TRY(check_input(optional[i], &d, i == 0, error));
    }
    return TCEMU_OK;
}

static tcemu_status check_block_scales(const tcemu_unit *unit, tcemu_gemm_args *args,
                                       tcemu_error *error)
{
    if (args->k && (!args->scale_a.data || !args->scale_b.data))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "this unit is block-scaled: it needs %s scales for A and B, one for "
                          "every %d elements along k",
                          tcemu_format_names[unit->scale_format], unit->scale_block);
    if (args->scale_depth && args->scale_depth != (size_t)unit->scale_block)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "this unit takes a scale for every %d elements along k, not every %zu",
                          unit->scale_block, args->scale_depth);
    args->scale_depth = (size_t)unit->scale_block;
    return TCEMU_OK;
}

/* Looks at A as the unit will see it, after rounding. */
static tcemu_status check_sparse_row(const tcemu_unit *unit, const tcemu_gemm_args *args,
                                     size_t batch, size_t row, tcemu_error *error)
{
    size_t group = tcemu_sparse_group(unit->sparsity);
    for (size_t start = 0; start < args->k; start += group) {
        uint64_t codes[8];
        size_t count = tcemu_smaller(group, args->k - start);
        for (size_t i = 0; i < count; i++) {
            uint64_t code =
                tcemu_load_code(tcemu_element(&args->a, batch, row, start + i), 0, args->a.format);
            tcemu_store_code(
                codes, (ptrdiff_t)i, unit->a_format,
                tcemu_input_code(&args->plan->inputs, code, args->a.format, unit->a_format));
        }
        TCEMU_TRY(
            tcemu_sparse_check(unit->sparsity, unit->a_format, codes, count, row, start, error));
    }
    return TCEMU_OK;
}

tcemu_status tcemu_read_gemm_args(const tcemu_unit *unit, const tcemu_gemm_args *given,
                                  tcemu_gemm_args *args, tcemu_error *error)
{
    *args = defaults;
    TCEMU_TRY(tcemu_unit_check(unit, error));
    TCEMU_TRY(tcemu_read_sized(args, sizeof *args, given,
                               TCEMU_SIZE_THROUGH(tcemu_gemm_args, report), "tcemu_gemm_args",
                               error));
    if (!args->plan)
        args->plan = &tcemu_bare_plan;
    if (args->threads < 0 || args->threads > TCEMU_MAX_THREADS)
        return TCEMU_FAIL(error, TCEMU_INVALID, "threads must be from 0 to %d, not %d",
                          TCEMU_MAX_THREADS, args->threads);
    if (!args->batch || !args->m || !args->n)
        return TCEMU_OK;
    if (args->k > TCEMU_MAX_K)
        return TCEMU_FAIL(error, TCEMU_INVALID, "k is %zu, and the limit is 2^40", args->k);
    if (!args->scale_rows || !args->scale_columns)
        return TCEMU_FAIL(error, TCEMU_INVALID, "scale_rows and scale_columns must be at least 1");
    if (unit->scale_format)
        TCEMU_TRY(check_block_scales(unit, args, error));
    TCEMU_TRY(check_memory(args, error));
    for (size_t row = 0; unit->sparsity && row < args->batch * args->m; row++)
        TCEMU_TRY(check_sparse_row(unit, args, row / args->m, row % args->m, error));
    return tcemu_plan_check(args->plan, unit, args, error);
}
