/* The path of sparse units. Zeros of A take no part in a sum, so the dense unit's path gives the
 * same bits, except where an element of B that is not finite meets a zero that is not stored. */
#include "unit/sparse.h"
#include "ops/gemm/kernel/sparse_gather.h"

/* The same product on a dense unit, reading its operands from a panel. */
typedef struct dense_twin {
    tcemu_worker worker; /* First, so that a worker's address is its twin's. */
    tcemu_worker *owner;
    tcemu_product product;
    tcemu_unit unit;
    tcemu_gemm_args args;
} dense_twin;

static bool advance(tcemu_worker *worker, uint64_t products)
{
    tcemu_worker *owner = ((dense_twin *)worker)->owner;
    return owner->advance(owner, products);
}

static void set_up(dense_twin *twin, const tcemu_product *product)
{
    *twin = (dense_twin){.product = *product, .unit = *product->unit, .args = *product->args};
    twin->unit.sparsity = TCEMU_DENSE;
    twin->args.k = tcemu_gathered_depth(product);
    /* Until there is a panel, the data is not read, but must not be NULL. */
    twin->args.a = (tcemu_matrix){product->args->a.data, twin->unit.a_format, .column_stride = 1};
    twin->args.b = (tcemu_matrix){product->args->b.data, twin->unit.b_format, .column_stride = 1};
    twin->product.unit = &twin->unit;
    twin->product.args = &twin->args;
    twin->product.path = tcemu_kernel_path(product->kernel, &twin->unit);
    twin->worker = (tcemu_worker){.product = &twin->product, .advance = advance};
}

/* Only these summations leave out a zero product of either sign. */
static bool accepts(const tcemu_unit *unit)
{
    return unit->sparsity &&
           (unit->summation == TCEMU_SUM_FUSED || unit->summation == TCEMU_SUM_INTEGER);
}

/* The panel, a second B, then the dense path's own. */
static size_t own_bytes(const tcemu_product *product)
{
    return tcemu_gathered_a_bytes(product) + 2 * tcemu_gathered_b_bytes(product);
}

static size_t workspace_bytes(const tcemu_product *product)
{
    dense_twin twin;
    set_up(&twin, product);
    return own_bytes(product) + twin.product.path->workspace_bytes(&twin.product);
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

static bool run_rows(dense_twin *twin, const void *a, const void *b, size_t depth, size_t rows,
                     size_t columns, void *values, bool from_c)
{
    twin->args.a.data = a;
    twin->args.a.row_stride = (ptrdiff_t)depth;
    twin->args.b.data = b;
    twin->args.b.row_stride = (ptrdiff_t)columns;
    return tcemu_chain(&twin->worker, &(tcemu_tile){.rows = rows, .columns = columns},
                       (tcemu_span){.count = depth}, values, from_c);
}

/* Gives each row a B of its own, with zeros where the row stores nothing. */
static bool run_row_by_row(dense_twin *twin, tcemu_gathered panel, const tcemu_tile *tile,
                           char *values, bool from_c)
{
    const tcemu_product *product = twin->owner->product;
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
        if (!run_rows(twin, a, masked, panel.depth, 1, tile->columns, row, from_c))
            return false;
    }
    return true;
}

static bool chain(tcemu_worker *worker, const tcemu_tile *tile, tcemu_span span, void *values,
                  bool from_c)
{
    const tcemu_product *product = worker->product;
    dense_twin twin;
    set_up(&twin, product);
    twin.owner = worker;
    twin.worker.workspace = (char *)worker->workspace + own_bytes(product);
    bool going = true;
    for (size_t first = 0; going && first < span.count; first += tcemu_gathered_depth(product)) {
        tcemu_gathered panel = tcemu_gather(product, tile, span, first, worker->workspace);
        going = all_finite(panel.b, panel.depth * tile->columns, product->unit->b_format)
                    ? run_rows(&twin, panel.a, panel.b, panel.depth, tile->rows, tile->columns,
                               values, from_c && !first)
                    : run_row_by_row(&twin, panel, tile, values, from_c && !first);
    }
    worker->narrow_tiles += twin.worker.narrow_tiles;
    worker->wide_tiles += twin.worker.wide_tiles;
    worker->scalar_tiles += twin.worker.scalar_tiles;
    return going;
}

const tcemu_path tcemu_sparse_path = {
    .accepts = accepts, .workspace_bytes = workspace_bytes, .chain = chain};
