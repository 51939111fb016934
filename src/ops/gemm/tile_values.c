/* Loads, rounds and stores tiles: by the kernel where it has a quick way, else element by element.
 */
#include "ops/gemm/kernel/kernel.h"

static uint64_t nearest(uint64_t code, tcemu_format from, tcemu_format to)
{
    return tcemu_recode(code, from, to, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
}

static size_t row_offset(const tcemu_tile_product *product, size_t row)
{
    return row * product->tile_stride * tcemu_format_bytes(tcemu_carrier(product->unit));
}

static bool has_quick_rows(const tcemu_tile_product *product)
{
    return product->kernel->load_row && tcemu_carrier(product->unit) == TCEMU_F32;
}

void tcemu_tile_load(const tcemu_tile_product *product, const tcemu_tile *tile,
                     const tcemu_matrix *matrix, tcemu_format round_to, void *values)
{
    tcemu_format carrier = tcemu_carrier(product->unit);
    for (size_t i = 0; i < tile->rows; i++) {
        const void *source = tcemu_element(matrix, tile->batch, tile->row + i, tile->column);
        void *row = (char *)values + row_offset(product, i);
        if (i && !matrix->row_stride) {
            memcpy(row, values, row_offset(product, 1));
            continue;
        }
        if (has_quick_rows(product) &&
            product->kernel->load_row(source, matrix->format, matrix->column_stride, tile->columns,
                                      round_to, row))
            continue;
        if (matrix->format == carrier && round_to == carrier && matrix->column_stride == 1) {
            memcpy(row, source, tile->columns * tcemu_format_bytes(carrier));
            continue;
        }
        for (ptrdiff_t j = 0; j < (ptrdiff_t)tile->columns; j++) {
            uint64_t code = tcemu_load_code(source, j * matrix->column_stride, matrix->format);
            tcemu_store_code(row, j, carrier,
                             nearest(nearest(code, matrix->format, round_to), round_to, carrier));
        }
    }
}

void tcemu_tile_round(const tcemu_tile_product *product, const tcemu_tile *tile,
                      tcemu_format format, void *values)
{
    tcemu_format carrier = tcemu_carrier(product->unit);
    if (tcemu_format_holds(format, carrier))
        return;
    for (size_t i = 0; i < tile->rows; i++) {
        void *row = (char *)values + row_offset(product, i);
        if (has_quick_rows(product) && product->kernel->round_row(row, tile->columns, format))
            continue;
        for (ptrdiff_t j = 0; j < (ptrdiff_t)tile->columns; j++) {
            uint64_t code = nearest(tcemu_load_code(row, j, carrier), carrier, format);
            tcemu_store_code(row, j, carrier, nearest(code, format, carrier));
        }
    }
}

void tcemu_tile_store(const tcemu_tile_product *product, const tcemu_tile *tile, const void *values,
                      const tcemu_output *d, tcemu_overflow overflow)
{
    const tcemu_matrix view = tcemu_as_matrix(d);
    tcemu_format carrier = tcemu_carrier(product->unit);
    for (size_t i = 0; i < tile->rows; i++) {
        void *destination = (void *)tcemu_element(&view, tile->batch, tile->row + i, tile->column);
        const void *row = (const char *)values + row_offset(product, i);
        if (has_quick_rows(product) && overflow != TCEMU_OVERFLOW_SATURATE &&
            product->kernel->store_row(row, tile->columns, destination, d->format,
                                       d->column_stride))
            continue;
        if (d->format == carrier && d->column_stride == 1) {
            memcpy(destination, row, tile->columns * tcemu_format_bytes(carrier));
            continue;
        }
        for (ptrdiff_t j = 0; j < (ptrdiff_t)tile->columns; j++)
            tcemu_store_code(destination, j * d->column_stride, d->format,
                             tcemu_recode(tcemu_load_code(row, j, carrier), carrier, d->format,
                                          TCEMU_NEAREST_EVEN, overflow));
    }
}
