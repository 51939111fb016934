#include "analysis/sample.h"

#include "base/error.h"
#include "base/random.h"
#include "base/sizes.h"
#include "ops/gemm/waves.h"

#include <math.h>
#include <stdlib.h>

/* One dimension of an operand. `span` picks share an element, as they do in a block of scales. */
typedef struct axis {
    tcemu_picks picks;
    size_t span;
} axis;

static tcemu_status check_matrix(const char *name, const tcemu_matrix *matrix, bool required,
                                 tcemu_error *error)
{
    if (!matrix || (required && !matrix->data))
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s is NULL", name);
    if (matrix->data && !tcemu_format_describe(matrix->format))
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s has no valid format (%d)", name,
                          (int)matrix->format);
    return TCEMU_OK;
}

tcemu_status tcemu_keep_operands(tcemu_gemm_args *args, tcemu_error *error)
{
    args->d = (tcemu_output){.format = args->d.format};
    args->report = NULL;
    if (!args->batch || !args->m || !args->n || !args->k)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "the product is empty (batch %zu, m %zu, n %zu, k %zu): there is "
                          "nothing to compare",
                          args->batch, args->m, args->n, args->k);
    if ((double)args->batch * (double)args->m * (double)args->n > 0x1p60)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the product has more than 2^60 outputs");
    if (!args->scale_rows || !args->scale_columns)
        return TCEMU_FAIL(error, TCEMU_INVALID, "scale_rows and scale_columns must be at least 1");
    TCEMU_TRY(check_matrix("A", &args->a, true, error));
    TCEMU_TRY(check_matrix("B", &args->b, true, error));
    TCEMU_TRY(check_matrix("C", &args->c, false, error));
    TCEMU_TRY(check_matrix("the bias", &args->bias, false, error));
    TCEMU_TRY(check_matrix("scale_a", &args->scale_a, false, error));
    return check_matrix("scale_b", &args->scale_b, false, error);
}

tcemu_status tcemu_attach_observed(const tcemu_matrix *observed, tcemu_gemm_args *args,
                                   tcemu_error *error)
{
    TCEMU_TRY(check_matrix("the observed result", observed, true, error));
    args->d = (tcemu_output){(void *)observed->data, observed->format, observed->row_stride,
                             observed->column_stride, observed->batch_stride};
    return TCEMU_OK;
}

static bool spread(size_t count, size_t total, uint64_t *random, tcemu_picks *picks)
{
    picks->count = count;
    if (count == total)
        return true;
    picks->indices = calloc(count, sizeof *picks->indices);
    for (size_t i = 0; picks->indices && i < count; i++) {
        size_t start = (size_t)((tcemu_uint128)total * i / count);
        size_t end = (size_t)((tcemu_uint128)total * (i + 1) / count);
        picks->indices[i] = start + tcemu_random_bits(random) % tcemu_larger(end - start, 1);
    }
    return picks->indices;
}

static size_t share(size_t wanted, size_t total)
{
    return tcemu_larger(tcemu_smaller(wanted, total), 1);
}

tcemu_status tcemu_grid_choose(const tcemu_gemm_args *args, size_t limit, uint64_t seed,
                               tcemu_grid *grid, tcemu_error *error)
{
    *grid = (tcemu_grid){{args->batch, NULL}, {args->m, NULL}, {args->n, NULL}};
    if ((double)args->batch * (double)args->m * (double)args->n <= (double)limit)
        return TCEMU_OK;
    size_t batches = share((size_t)cbrt((double)limit), args->batch);
    size_t rows = share((size_t)sqrt((double)limit / (double)batches), args->m);
    size_t columns = share(limit / batches / rows, args->n);
    /* What a short dimension left unused goes to the others. */
    rows = share(limit / batches / columns, args->m);
    batches = share(limit / rows / columns, args->batch);
    bool made = spread(batches, args->batch, &seed, &grid->batches) &&
                spread(rows, args->m, &seed, &grid->rows) &&
                spread(columns, args->n, &seed, &grid->columns);
    return made ? TCEMU_OK : TCEMU_OUT_OF_MEMORY(error);
}

void tcemu_grid_free(tcemu_grid *grid)
{
    free(grid->batches.indices);
    free(grid->rows.indices);
    free(grid->columns.indices);
    *grid = (tcemu_grid){0};
}

/* A stride of 0 stays 0: it tells a scale for a tensor from a scale for each row. */
static size_t kept_count(tcemu_picks picks, ptrdiff_t stride)
{
    return stride ? picks.count : 1;
}

static bool gather(tcemu_matrix *matrix, tcemu_picks batches, axis rows, axis columns, void **copy)
{
    bool thinned = batches.indices || rows.picks.indices || columns.picks.indices;
    if (!matrix->data || !thinned)
        return true;
    size_t depth = kept_count(batches, matrix->batch_stride);
    size_t height = kept_count(rows.picks, matrix->row_stride);
    size_t width = kept_count(columns.picks, matrix->column_stride);
    *copy = calloc(depth * height + 1, width * tcemu_format_bytes(matrix->format) + 1);
    if (!*copy)
        return false;
    ptrdiff_t next = 0;
    for (size_t p = 0; p < depth; p++) {
        for (size_t i = 0; i < height; i++) {
            size_t row = tcemu_pick(rows.picks, i) / rows.span;
            for (size_t j = 0; j < width; j++) {
                size_t column = tcemu_pick(columns.picks, j) / columns.span;
                uint64_t code = tcemu_matrix_code(matrix, tcemu_pick(batches, p), row, column);
                tcemu_store_code(*copy, next++, matrix->format, code);
            }
        }
    }
    *matrix = (tcemu_matrix){*copy, matrix->format, matrix->row_stride ? (ptrdiff_t)width : 0,
                             matrix->column_stride != 0,
                             matrix->batch_stride ? (ptrdiff_t)(height * width) : 0};
    return true;
}

static bool gather_scales(const tcemu_grid *grid, tcemu_gemm_args *args, void **copies)
{
    size_t blocks = args->scale_depth ? tcemu_divide_up(args->k, args->scale_depth) : 1;
    axis depth = {{blocks, NULL}, 1};
    if (!gather(&args->scale_a, grid->batches, (axis){grid->rows, args->scale_rows}, depth,
                &copies[0]) ||
        !gather(&args->scale_b, grid->batches, depth, (axis){grid->columns, args->scale_columns},
                &copies[1]))
        return false;
    args->scale_rows = copies[0] ? 1 : args->scale_rows;
    args->scale_columns = copies[1] ? 1 : args->scale_columns;
    return true;
}

tcemu_status tcemu_sample_take(const tcemu_gemm_args *whole, const tcemu_grid *grid,
                               tcemu_sample *sample, tcemu_error *error)
{
    *sample = (tcemu_sample){.args = *whole};
    tcemu_gemm_args *args = &sample->args;
    if (whole->plan && (grid->batches.indices || grid->rows.indices || grid->columns.indices)) {
        sample->plan =
            tcemu_plan_of_output(whole, tcemu_pick(grid->batches, 0), tcemu_pick(grid->rows, 0),
                                 tcemu_pick(grid->columns, 0));
        args->plan = &sample->plan;
    }
    args->batch = grid->batches.count;
    args->m = grid->rows.count;
    args->n = grid->columns.count;
    axis rows = {grid->rows, 1};
    axis columns = {grid->columns, 1};
    axis depth = {{args->k, NULL}, 1};
    tcemu_matrix d = tcemu_as_matrix(&args->d);
    void **copies = sample->copies;
    bool made = gather(&args->a, grid->batches, rows, depth, &copies[0]) &&
                gather(&args->b, grid->batches, depth, columns, &copies[1]) &&
                gather(&args->c, grid->batches, rows, columns, &copies[2]) &&
                gather(&args->bias, grid->batches, rows, columns, &copies[3]) &&
                gather(&d, grid->batches, rows, columns, &copies[4]) &&
                gather_scales(grid, args, &copies[5]);
    if (copies[4])
        args->d =
            (tcemu_output){copies[4], d.format, d.row_stride, d.column_stride, d.batch_stride};
    return made ? TCEMU_OK : TCEMU_OUT_OF_MEMORY(error);
}

void tcemu_sample_free(tcemu_sample *sample)
{
    for (int i = 0; i < TCEMU_SAMPLE_COPIES; i++)
        free(sample->copies[i]);
    *sample = (tcemu_sample){0};
}
