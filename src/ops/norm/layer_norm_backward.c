/* The gradients of layer norm and RMS norm: dx row by row, and the others column by column. */
#include "format/formats.h"
#include "ops/norm/arguments.h"
#include "ops/norm/block.h"
#include "ops/norm/plans.h"

enum {
    X,
    DY,
    WEIGHT,
    SCALED,
    PRODUCTS,
    ROW_LINES
};

enum {
    /* After X and DY come a line of dweight for each thread, and then those of dbias. */
    COLUMN_SUMS = DY + 1,
    STRIP_COLUMNS = 256
};

typedef struct gradients {
    tcemu_layer_norm_backward_plan plan;
    tcemu_layer_norm_backward_args args;
    size_t strips;
} gradients;

static float row_sum(const gradients *call, const tcemu_lines *lines, const float *x, float factor)
{
    const tcemu_deal deal = {(size_t)call->plan.threads, (size_t)call->plan.vector};
    tcemu_block block;
    float *sums =
        tcemu_deal_products(lines, x, TCEMU_ALL(factor), call->args.x.shape[1], deal, &block);
    return tcemu_sum_warps(sums, deal.threads);
}

static void input_gradient(void *context, const tcemu_lines *lines, size_t first, size_t end)
{
    const gradients *call = context;
    const tcemu_layer_norm_backward_args *args = &call->args;
    size_t length = args->x.shape[1];
    float *weight = tcemu_line_fill(tcemu_line(lines, WEIGHT), length, 1);
    float *scaled = tcemu_line(lines, SCALED), *products = tcemu_line(lines, PRODUCTS);
    tcemu_line_load(lines, &args->weight, 0, weight);

    for (size_t row = first; row < end; row++) {
        float *x = tcemu_line_load(lines, &args->x, row, tcemu_line(lines, X));
        const float *dy = tcemu_line_load(lines, &args->dy, row, tcemu_line(lines, DY));
        float mean = tcemu_element_load(&args->mean, row, 0);
        float rstd = tcemu_element_load(&args->rstd, row, 1);
        TCEMU_AFFINE(lines, dy, length, scaled, .scale = TCEMU_EACH(weight));
        TCEMU_AFFINE(lines, x, length, products, .shift = TCEMU_ALL(mean),
                     .scale = TCEMU_EACH(scaled));
        float total = args->mean.format ? row_sum(call, lines, scaled, 1) : 0;
        float projection = row_sum(call, lines, products, rstd);

        TCEMU_AFFINE(lines, x, length, x, .shift = TCEMU_ALL(mean), .scale = TCEMU_ALL(rstd),
                     .factor = TCEMU_ALL(-projection));
        TCEMU_AFFINE(lines, weight, length, x, .scale = TCEMU_ALL((float)length),
                     .factor = TCEMU_EACH(dy), .offset = TCEMU_EACH(x));
        TCEMU_AFFINE(lines, x, length, x, .shift = TCEMU_ALL(total),
                     .scale = TCEMU_ALL(1 / (float)length * rstd));
        tcemu_line_store(lines, x, &args->dx, row);
    }
}

static tcemu_tensor strip_of(tcemu_tensor tensor, size_t first, size_t width)
{
    if (tensor.format) {
        int last = tensor.rank - 1;
        ptrdiff_t bytes = (ptrdiff_t)tcemu_format_bytes(tensor.format);
        if (tensor.data)
            tensor.data = (char *)tensor.data + (ptrdiff_t)first * tensor.strides[last] * bytes;
        tensor.shape[last] = width;
    }
    return tensor;
}

static float *sum_lines_by_halves(const tcemu_lines *lines, size_t first, size_t count,
                                  size_t width)
{
    for (size_t half = count / 2; half; half /= 2) {
        for (size_t i = first; i < first + half; i++)
            TCEMU_AFFINE(lines, tcemu_line(lines, i), width, tcemu_line(lines, i),
                         .offset = TCEMU_EACH(tcemu_line(lines, i + half)));
    }
    return tcemu_line(lines, first);
}

static void sum_strip(const gradients *call, const tcemu_lines *lines, size_t block, size_t column)
{
    const tcemu_layer_norm_backward_args *args = &call->args;
    size_t rows = args->x.shape[0], width = tcemu_smaller(args->x.shape[1] - column, STRIP_COLUMNS);
    size_t threads = (size_t)call->plan.row_threads, run = (size_t)call->plan.rows_per_thread;
    const tcemu_tensor xs = strip_of(args->x, column, width),
                       dys = strip_of(args->dy, column, width);
    tcemu_line_fill(tcemu_line(lines, COLUMN_SUMS), 2 * threads * lines->pitch, 0);

    size_t tile = threads * run;
    for (size_t top = block * tile; top < rows; top += (size_t)call->plan.row_blocks * tile) {
        for (size_t row = top; row < tcemu_smaller(top + tile, rows); row++) {
            float *dweight = tcemu_line(lines, COLUMN_SUMS + (row - top) / run);
            float *dbias = dweight + threads * lines->pitch;
            const float *x = tcemu_line_load(lines, &xs, row, tcemu_line(lines, X));
            const float *dy = tcemu_line_load(lines, &dys, row, tcemu_line(lines, DY));
            TCEMU_AFFINE(lines, x, width, dweight,
                         .shift = TCEMU_ALL(tcemu_element_load(&args->mean, row, 0)),
                         .scale = TCEMU_EACH(dy),
                         .factor = TCEMU_ALL(tcemu_element_load(&args->rstd, row, 1)),
                         .offset = TCEMU_EACH(dweight));
            TCEMU_AFFINE(lines, dy, width, dbias, .offset = TCEMU_EACH(dbias));
        }
    }
    const tcemu_tensor results[] = {strip_of(args->dweight, column, width),
                                    strip_of(args->dbias, column, width)};
    for (size_t i = 0; i < TCEMU_COUNT(results); i++)
        tcemu_line_store(lines,
                         sum_lines_by_halves(lines, COLUMN_SUMS + i * threads, threads, width),
                         &results[i], block);
}

static void parameter_gradients(void *context, const tcemu_lines *lines, size_t first, size_t end)
{
    const gradients *call = context;
    for (size_t item = first; item < end; item++)
        sum_strip(call, lines, item / call->strips, item % call->strips * STRIP_COLUMNS);
}

tcemu_status tcemu_layer_norm_backward(const tcemu_op_choice *choice,
                                       const tcemu_layer_norm_backward_args *args,
                                       const tcemu_context *context, tcemu_error *error)
{
    gradients call;
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_layer_norm_backward_plans, &call.plan, error));
    TCEMU_TRY(tcemu_check_power_of_two("threads", call.plan.threads, error));
    TCEMU_TRY(tcemu_check_power_of_two("row_threads", call.plan.row_threads, error));
    TCEMU_TRY(tcemu_layer_norm_backward_read(args, true, &call.args, error));
    args = &call.args;
    size_t rows = args->x.shape[0], length = args->x.shape[1],
           blocks = (size_t)call.plan.row_blocks;
    const size_t shape[] = {blocks, length};
    int rank = blocks > 1 ? 2 : 1;
    TCEMU_TRY(tcemu_op_check_shape(&args->dweight, rank, shape + 2 - rank, error));
    TCEMU_TRY(tcemu_op_check_shape(&args->dbias, rank, shape + 2 - rank, error));

    bool has_parameters = args->dweight.format || args->dbias.format;
    call.strips = has_parameters ? tcemu_divide_up(length, STRIP_COLUMNS) : 0;
    const tcemu_lines_job jobs[] = {
        {input_gradient, args->dx.format ? rows : 0, 2 * length, ROW_LINES, length},
        {parameter_gradients, blocks * call.strips, rows / blocks * STRIP_COLUMNS,
         COLUMN_SUMS + 2 * (size_t)call.plan.row_threads, STRIP_COLUMNS}};
    return tcemu_lines_run(jobs, TCEMU_COUNT(jobs), &call, context, error);
}
