/* Which chains are worth filtering. No choice made here changes a bit. */
#include "ops/gemm/filter/filter.h"

#include "ops/gemm/filter/bound.h"
#include "ops/gemm/kernel/kernel.h"

enum {
    /* With fewer, packing takes longer than the filter saves. */
    LEAST_ROWS = 6,
    LEAST_ROWS_OF_BYTES = 24,
    LEAST_COLUMNS = 12,
    LEAST_DEPTH = 16
};

/* Sums of FP4 or FP6 products have so few bits that many are exact ties, which no bound decides. */
static bool has_few_bits(tcemu_format format)
{
    return tcemu_formats[format].exponent_bits + tcemu_formats[format].fraction_bits < 7;
}

void tcemu_tile_product_filter(tcemu_tile_product *product, tcemu_format output)
{
    if (!product->kernel->filter || (output != TCEMU_BF16 && output != TCEMU_F16) ||
        !tcemu_has_bound(product->unit) ||
        (has_few_bits(product->unit->a_format) && has_few_bits(product->unit->b_format)))
        return;
    product->filtered_output = output;
    product->filtered_depth = product->kernel->filter->longest_chain(product->unit, output);
}

bool tcemu_filter_give_up(const tcemu_filter_task *task, size_t row, size_t column, size_t rows,
                          size_t columns)
{
    const tcemu_tile part = {task->tile.batch, task->tile.row + row, task->tile.column + column,
                             rows, columns};
    size_t stride = task->worker->product->tile_stride;
    float *values = task->values + row * stride + column;
    for (size_t i = 0; task->from_zero && i < rows; i++)
        memset(values + i * stride, 0, columns * sizeof *values);
    return !rows || !columns ||
           tcemu_tile_chain(task->worker, task->operands, &part, task->span, values, false);
}

bool tcemu_tile_chain_to_output(tcemu_worker *worker, const tcemu_chain_operands *operands,
                                const tcemu_tile *tile, tcemu_span span, void *values,
                                bool from_zero, const tcemu_ending *ending)
{
    const tcemu_tile_product *product = worker->product;
    const bool of_bytes = tcemu_format_bytes(product->unit->b_format) == 1;
    if (span.count >= LEAST_DEPTH && span.count <= product->filtered_depth && !span.run &&
        tile->rows >= (of_bytes ? LEAST_ROWS_OF_BYTES : LEAST_ROWS) &&
        tile->columns >= LEAST_COLUMNS)
        return product->kernel->filter->run(
            &(tcemu_filter_task){worker, operands, *tile, span, values, from_zero, ending});
    if (from_zero)
        memset(values, 0, tcemu_tile_bytes(product));
    return tcemu_tile_chain(worker, operands, tile, span, values, true);
}
