/* The path of sparse units. Zeros of A take no part in a sum, so the dense unit's path gives the
 * same bits, except where an element of B that is not finite meets a zero that is not stored. */
#include "unit/sparse.h"
#include "ops/gemm/kernel/sparse_gather.h"

/* The same product on a dense unit, which reads A and B from a panel. */
typedef struct dense_run {
    tcemu_unit unit;
    tcemu_tile_product product;
    tcemu_worker worker;
    tcemu_chain_operands operands;
} dense_run;

static void set_up(dense_run *dense, const tcemu_tile_product *product)
{
    dense->unit = *product->unit;
    dense->unit.sparsity = TCEMU_DENSE;
    dense->product = *product;
    dense->product.unit = &dense->unit;
    dense->product.path = tcemu_kernel_path(product->kernel, &dense->unit);
    dense->product.depth = tcemu_gathered_depth(product);
    dense->product.packs_many_columns = true;
}

/* Only these summations leave out a zero product of either sign. */
static bool accepts(const tcemu_unit *unit)
{
    return unit->sparsity &&
           (unit->summation == TCEMU_SUM_FUSED || unit->summation == TCEMU_SUM_INTEGER);
}

/* The workspace holds the panel and a masked copy of its B, and after those the dense path's. */
static size_t own_bytes(const tcemu_tile_product *product)
{
    return tcemu_gathered_a_bytes(product) + 2 * tcemu_gathered_b_bytes(product);
}

static size_t workspace_bytes(const tcemu_tile_product *product)
{
    dense_run dense;
    set_up(&dense, product);
    return own_bytes(product) + dense.product.path->workspace_bytes(&dense.product);
}

static bool all_finite(const void *codes, size_t count, tcemu_format format)
{
    if (tcemu_is_integer(format))
        return true;
    /* The largest code without its sign decides. FNUZ's NaN is the sign alone. */
    uint64_t mask = tcemu_nonzero_bits(format);
    uint64_t largest = 0;
    bool fnuz = tcemu_formats[format].specials == TCEMU_SPECIALS_NAN_NEGATIVE_ZERO;
    for (size_t i = 0; i < count; i++) {
        uint64_t code = tcemu_load_code(codes, (ptrdiff_t)i, format) & mask;
        largest = code > largest ? code : largest;
    }
    return fnuz ? !memchr(codes, 0x80, count) : tcemu_decode(format, largest).kind == TCEMU_FINITE;
}

static bool run_rows(dense_run *dense, const void *a, const void *b, size_t depth, size_t rows,
                     size_t columns, void *values, bool from_c)
{
    dense->operands.a = (tcemu_matrix){a, dense->unit.a_format, (ptrdiff_t)depth, 1, 0};
    dense->operands.b = (tcemu_matrix){b, dense->unit.b_format, (ptrdiff_t)columns, 1, 0};
    return tcemu_tile_chain(&dense->worker, &dense->operands,
                            &(tcemu_tile){.rows = rows, .columns = columns},
                            (tcemu_span){.count = depth}, values, from_c);
}

/* Gives each row a B of its own, with zeros where the row stores nothing. */
static bool run_row_by_row(dense_run *dense, const tcemu_tile_product *product,
                           tcemu_gathered panel, const tcemu_tile *tile, char *values, bool from_c)
{
    const tcemu_unit *unit = product->unit;
    size_t group = tcemu_sparse_group(unit->sparsity);
    size_t a_bytes = tcemu_format_bytes(unit->a_format);
    size_t b_row_bytes = tile->columns * tcemu_format_bytes(unit->b_format);
    char *masked = (char *)panel.b + tcemu_gathered_b_bytes(product);
    for (size_t i = 0; i < tile->rows; i++) {
        const char *a = (char *)panel.a + i * panel.depth * a_bytes;
        unsigned stored = 0;
        for (size_t l = 0; l < panel.depth; l++, stored >>= 1) {
            if (l % group == 0)
                stored =
                    tcemu_sparse_stored(unit->sparsity, unit->a_format, a + l * a_bytes, group);
            if (stored & 1)
                memcpy(masked + l * b_row_bytes, (char *)panel.b + l * b_row_bytes, b_row_bytes);
            else
                memset(masked + l * b_row_bytes, 0, b_row_bytes);
        }
        char *row = values + i * product->tile_stride * tcemu_format_bytes(tcemu_carrier(unit));
        if (!run_rows(dense, a, masked, panel.depth, 1, tile->columns, row, from_c))
            return false;
    }
    return true;
}

static bool chain(tcemu_worker *worker, const tcemu_chain_operands *operands,
                  const tcemu_tile *tile, tcemu_span span, void *values, bool from_c)
{
    const tcemu_tile_product *product = worker->product;
    dense_run dense;
    set_up(&dense, product);
    dense.operands = *operands;
    dense.worker = *worker;
    dense.worker.product = &dense.product;
    dense.worker.workspace = (char *)worker->workspace + own_bytes(product);
    bool going = true;
    for (size_t first = 0; going && first < span.count; first += tcemu_gathered_depth(product)) {
        tcemu_gathered panel =
            tcemu_gather(product, operands, tile, span, first, worker->workspace);
        going = all_finite(panel.b, panel.depth * tile->columns, product->unit->b_format)
                    ? run_rows(&dense, panel.a, panel.b, panel.depth, tile->rows, tile->columns,
                               values, from_c && !first)
                    : run_row_by_row(&dense, product, panel, tile, values, from_c && !first);
    }
    worker->counts = dense.worker.counts;
    return going;
}

const tcemu_path tcemu_sparse_path = {
    .accepts = accepts, .workspace_bytes = workspace_bytes, .chain = chain};
