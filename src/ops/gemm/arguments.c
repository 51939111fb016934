#include "ops/gemm/arguments.h"

#include "base/error.h"
#include "base/sized.h"
#include "ops/gemm/plan.h"
#include "ops/overlap.h"
#include "unit/sparse.h"

/* The indices of a matrix: batch, row and column. */
enum {
    AXES = 3
};

/* What a tcemu_layout of a matrix points to. */
typedef struct matrix_axes {
    size_t sizes[AXES];
    ptrdiff_t strides[AXES];
} matrix_axes;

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

/* Copies a caller's arguments into this release's struct, with a plan that is never NULL. */
static tcemu_status copy_args(const tcemu_gemm_args *given, tcemu_gemm_args *args,
                              tcemu_error *error)
{
    *args = defaults;
    TCEMU_TRY(tcemu_read_sized(args, sizeof *args, given,
                               TCEMU_SIZE_THROUGH(tcemu_gemm_args, report), "tcemu_gemm_args",
                               error));
    args->size = sizeof *args;
    if (!args->plan)
        args->plan = &tcemu_bare_plan;
    return TCEMU_OK;
}

tcemu_status tcemu_gemm_begin(tcemu_run *run, const tcemu_gemm_args *given, tcemu_gemm_args *args,
                              tcemu_error *error)
{
    TCEMU_TRY(copy_args(given, args, error));
    const tcemu_context context = {sizeof context, args->threads,          args->kernel,
                                   args->progress, args->progress_context, args->team};
    TCEMU_TRY(tcemu_run_begin(run, &context, error));
    args->threads = run->context.threads;
    args->progress = run->whole.progress;
    args->progress_context = run->whole.context;
    return TCEMU_OK;
}

static tcemu_layout layout_of(const char *name, const tcemu_matrix *matrix, size_t batch,
                              size_t rows, size_t columns, matrix_axes *axes)
{
    *axes = (matrix_axes){{batch, rows, columns},
                          {matrix->batch_stride, matrix->row_stride, matrix->column_stride}};
    return (tcemu_layout){name, matrix->data, matrix->format, AXES, axes->sizes, axes->strides, 0,
                          0};
}

static tcemu_status check_output(const tcemu_gemm_args *args, tcemu_layout *d, matrix_axes *axes,
                                 tcemu_error *error)
{
    const tcemu_matrix output = tcemu_as_matrix(&args->d);
    *d = layout_of("D", &output, args->batch, args->m, args->n, axes);
    TCEMU_TRY(tcemu_layout_measure(d, error));
    return tcemu_check_distinct(d, error);
}

tcemu_status tcemu_check_gemm_output(const tcemu_gemm_args *args, tcemu_error *error)
{
    tcemu_layout d;
    matrix_axes axes;
    return check_output(args, &d, &axes, error);
}

static tcemu_status check_memory(const tcemu_gemm_args *args, tcemu_error *error)
{
    tcemu_layout d;
    matrix_axes d_axes;
    TCEMU_TRY(check_output(args, &d, &d_axes, error));
    size_t blocks = args->scale_depth ? tcemu_divide_up(args->k, args->scale_depth) : 1;
    const struct {
        const char *name;
        const tcemu_matrix *matrix;
        size_t rows, columns;
    } inputs[] = {
        {"A", &args->a, args->m, args->k},
        {"B", &args->b, args->k, args->n},
        {"C", &args->c, args->m, args->n},
        {"the bias", &args->bias, args->m, args->n},
        {"scale_a", &args->scale_a, tcemu_divide_up(args->m, args->scale_rows), blocks},
        {"scale_b", &args->scale_b, blocks, tcemu_divide_up(args->n, args->scale_columns)}};
    for (size_t i = 0; i < TCEMU_COUNT(inputs); i++) {
        const tcemu_matrix *matrix = inputs[i].matrix;
        bool is_optional = matrix != &args->a && matrix != &args->b;
        if (is_optional && !matrix->data)
            continue;
        matrix_axes axes;
        tcemu_layout input = layout_of(inputs[i].name, matrix, args->batch, inputs[i].rows,
                                       inputs[i].columns, &axes);
        TCEMU_TRY(tcemu_layout_measure(&input, error));
        TCEMU_TRY(tcemu_check_apart(&d, &input, matrix == &args->c, error));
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

tcemu_status tcemu_check_gemm_args(const tcemu_unit *unit, tcemu_gemm_args *args,
                                   tcemu_error *error)
{
    TCEMU_TRY(tcemu_unit_check(unit, error));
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

tcemu_status tcemu_read_gemm_args(const tcemu_unit *unit, const tcemu_gemm_args *given,
                                  tcemu_gemm_args *args, tcemu_error *error)
{
    TCEMU_TRY(copy_args(given, args, error));
    return tcemu_check_gemm_args(unit, args, error);
}
