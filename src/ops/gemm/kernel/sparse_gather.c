#include "ops/gemm/kernel/sparse_gather.h"

enum {
    PANEL_DEPTH = 128
};

size_t tcemu_gathered_depth(const tcemu_tile_product *product)
{
    return tcemu_round_up(tcemu_smaller(PANEL_DEPTH, product->depth),
                          tcemu_step_size(product->unit));
}

static size_t bytes_of(const tcemu_tile_product *product, size_t lines, tcemu_format format)
{
    return tcemu_round_up(lines * tcemu_gathered_depth(product) * tcemu_format_bytes(format),
                          TCEMU_ALIGNMENT);
}

size_t tcemu_gathered_a_bytes(const tcemu_tile_product *product)
{
    return bytes_of(product, product->tile_rows, product->unit->a_format);
}

size_t tcemu_gathered_b_bytes(const tcemu_tile_product *product)
{
    return bytes_of(product, product->tile_columns, product->unit->b_format);
}

static void copy_codes(const tcemu_tile_product *product, const void *source, tcemu_format from,
                       ptrdiff_t stride, size_t count, void *codes, tcemu_format to)
{
    if (from == to && stride == 1) {
        memcpy(codes, source, count * tcemu_format_bytes(to));
        return;
    }
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        uint64_t code = tcemu_load_code(source, i * stride, from);
        tcemu_store_code(codes, i, to,
                         from == to ? code : tcemu_input_code(&product->inputs, code, from, to));
    }
}

tcemu_gathered tcemu_gather(const tcemu_tile_product *product, const tcemu_chain_operands *operands,
                            const tcemu_tile *tile, tcemu_span span, size_t first, void *memory)
{
    const tcemu_unit *unit = product->unit;
    const tcemu_matrix *a = &operands->a;
    const tcemu_matrix *b = &operands->b;
    size_t present = tcemu_smaller(tcemu_gathered_depth(product), span.count - first);
    tcemu_gathered panel = {memory, (char *)memory + tcemu_gathered_a_bytes(product),
                            tcemu_round_up(present, tcemu_step_size(unit))};
    size_t a_bytes = tcemu_format_bytes(unit->a_format);
    size_t b_row_bytes = tile->columns * tcemu_format_bytes(unit->b_format);
    if (present < panel.depth) {
        memset(panel.a, 0, tile->rows * panel.depth * a_bytes);
        memset(panel.b, 0, panel.depth * b_row_bytes);
    }
    size_t run = span.run ? 1 : present;
    for (size_t i = 0; i < tile->rows; i++) {
        for (size_t l = 0; l < present; l += run)
            copy_codes(product,
                       tcemu_element(a, tile->batch, tile->row + i, tcemu_span_k(span, first + l)),
                       a->format, a->column_stride, run,
                       (char *)panel.a + (i * panel.depth + l) * a_bytes, unit->a_format);
    }
    for (size_t l = 0; l < present; l++)
        copy_codes(product,
                   tcemu_element(b, tile->batch, tcemu_span_k(span, first + l), tile->column),
                   b->format, b->column_stride, tile->columns, (char *)panel.b + l * b_row_bytes,
                   unit->b_format);
    return panel;
}
