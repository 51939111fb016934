#include "ops/gemm/kernel/vector/panels.h"

#include "ops/gemm/kernel/vector/pack.h"

enum {
    /* Keeps the planes, whose sizes are powers of two, out of each other's cache sets. */
    STAGGER_BYTES = 5 * 64
};

bool ISA(can_pack)(const tcemu_unit *unit)
{
    size_t padded = tcemu_round_up((size_t)unit->block_size, 4) * (size_t)unit->blocks_per_step;
    return unit->block_size != TCEMU_ALL_OF_K && padded <= MOST_DEPTH &&
           (!unit->c_format || unit->c_format == unit->accumulator || unit->widen_c) &&
           (!unit->widen_to || tcemu_format_holds(TCEMU_F32, unit->widen_to));
}

static size_t block_depth(const tcemu_tile_product *product)
{
    const micro_kernel *micro = product->path->details;
    return tcemu_round_up((size_t)product->unit->block_size, micro->block_multiple);
}

static size_t steps_in_a_panel(const tcemu_tile_product *product)
{
    const tcemu_unit *unit = product->unit;
    return tcemu_smaller(MOST_DEPTH / (block_depth(product) * (size_t)unit->blocks_per_step),
                         tcemu_divide_up(product->depth, tcemu_step_size(unit)));
}

static size_t plane_bytes(const tcemu_tile_product *product)
{
    size_t depth =
        steps_in_a_panel(product) * (size_t)product->unit->blocks_per_step * block_depth(product);
    return tcemu_round_up(depth, LANES) * WIDTH * sizeof(float) + STAGGER_BYTES;
}

/* The values, the two spare planes and any scales. */
static size_t plane_count(const tcemu_tile_product *product)
{
    return product->unit->scale_format ? 4 : 3;
}

static size_t a_panel_count(const tcemu_tile_product *product)
{
    return tcemu_divide_up(product->tile_rows, WIDTH);
}

static size_t panel_count(const tcemu_tile_product *product)
{
    size_t columns = product->packs_many_columns ? MOST_LANES_AT_ONCE : WIDTH;
    return a_panel_count(product) +
           tcemu_divide_up(tcemu_smaller(product->tile_columns, columns), WIDTH);
}

size_t ISA(workspace_bytes)(const tcemu_tile_product *product)
{
    size_t panel_bytes = sizeof(panel) + plane_count(product) * plane_bytes(product);
    return panel_count(product) * panel_bytes + SCRATCH_BYTES;
}

/* The panels of A, then those of B. Returns the scratch memory that follows their planes. */
static void *lay_out(const tcemu_tile_product *product, panel *panels)
{
    size_t count = panel_count(product);
    size_t bytes = plane_bytes(product);
    size_t planes = plane_count(product);
    char *next = (char *)(panels + count);
    for (size_t i = 0; i < count; i++, next += planes * bytes) {
        panels[i].values = (float *)next;
        panels[i].spare_planes[0] = next + bytes;
        panels[i].spare_planes[1] = next + 2 * bytes;
        panels[i].scales = (float *)(next + 3 * bytes);
    }
    return next;
}

/* Gives a position in the panel to each of `count` of the span's products, from its `first` on. */
static void order_panel(const micro_tile *tile, tcemu_span span, size_t first, size_t count,
                        panel_order *order)
{
    const tcemu_unit *unit = tile->unit;
    order->depth = tile->blocks * tile->block_depth;
    if (!span.run && !unit->interleave && tile->block_depth == (size_t)unit->block_size) {
        order->consecutive = count;
        for (size_t position = 0; position < order->depth; position++)
            order->k[position] =
                position < count ? (ptrdiff_t)(span.start + first + position) : NO_K;
        return;
    }
    order->consecutive = 0;
    for (size_t position = 0; position < order->depth; position++) {
        int block = (int)(position / tile->block_depth);
        int within = (int)(position % tile->block_depth);
        size_t index = (size_t)(block / unit->blocks_per_step) * tcemu_step_size(unit) +
                       tcemu_step_index(unit, block % unit->blocks_per_step, within);
        bool used = within < unit->block_size && index < count;
        order->k[position] = used ? (ptrdiff_t)tcemu_span_k(span, first + index) : NO_K;
    }
}

static void pack_a(const micro_tile *work, const tcemu_chain_operands *operands,
                   const tcemu_tile *tile, const panel_order *order, panel *panels)
{
    const micro_kernel *micro = work->worker->product->path->details;
    pack_source a = ISA(pack_source)(work->worker->product, operands, tile->batch, true);
    size_t at_once = ISA(lanes_at_once)(&a);
    for (size_t row = 0; row < tile->rows; row += WIDTH) {
        if (row % at_once == 0)
            ISA(pack)
        (&a, order, tile->row + row, tcemu_smaller(at_once, tile->rows - row), micro->packs_doubles,
         &panels[row / WIDTH]);
        if (micro->prepare)
            micro->prepare(work, &panels[row / WIDTH], true);
    }
}

static bool run_panel(micro_tile *work, const tcemu_chain_operands *operands,
                      const tcemu_tile *tile, const panel_order *order, size_t count, char *values)
{
    const tcemu_tile_product *product = work->worker->product;
    const micro_kernel *micro = product->path->details;
    size_t value_bytes = tcemu_format_bytes(tcemu_carrier(product->unit));
    panel *a_panels = work->worker->workspace;
    panel *b_panels = a_panels + a_panel_count(product);
    pack_a(work, operands, tile, order, a_panels);

    pack_source b = ISA(pack_source)(product, operands, tile->batch, false);
    size_t at_once = ISA(lanes_at_once)(&b);
    for (size_t column = 0; column < tile->columns; column += WIDTH) {
        if (column % at_once == 0)
            ISA(pack)
        (&b, order, tile->column + column, tcemu_smaller(at_once, tile->columns - column),
         micro->packs_doubles, b_panels);
        panel *b_panel = &b_panels[column % at_once / WIDTH];
        if (micro->prepare)
            micro->prepare(work, b_panel, false);
        work->b = b_panel;
        for (size_t row = 0; row < tile->rows; row += WIDTH) {
            work->a = &a_panels[row / WIDTH];
            work->values = values + (row * work->stride + column) * value_bytes;
            micro->run(work);
        }
        if (!tcemu_worker_advance(work->worker, tile->rows * b_panel->lanes * count, 1))
            return false;
    }
    return true;
}

void ISA(clear_margin)(const tcemu_tile_product *product, const tcemu_tile *tile, char *values)
{
    size_t bytes = tcemu_format_bytes(tcemu_carrier(product->unit));
    size_t margin = tcemu_round_up(tile->columns, WIDTH) - tile->columns;
    for (size_t row = 0; margin && row < tile->rows; row++)
        memset(values + (row * product->tile_stride + tile->columns) * bytes, 0, margin * bytes);
}

bool ISA(chain)(tcemu_worker *worker, const tcemu_chain_operands *operands, const tcemu_tile *tile,
                tcemu_span span, void *values, bool from_c)
{
    (void)from_c;
    const tcemu_tile_product *product = worker->product;
    const tcemu_unit *unit = product->unit;
    micro_tile work = {.worker = worker,
                       .unit = unit,
                       .block_depth = block_depth(product),
                       .stride = product->tile_stride,
                       .scratch = lay_out(product, worker->workspace)};
    ISA(clear_margin)(product, tile, values);
    size_t products = steps_in_a_panel(product) * tcemu_step_size(unit);
    for (size_t first = 0; first < span.count; first += products) {
        size_t count = tcemu_smaller(products, span.count - first);
        panel_order order;
        work.blocks = tcemu_divide_up(count, tcemu_step_size(unit)) * (size_t)unit->blocks_per_step;
        order_panel(&work, span, first, count, &order);
        if (!run_panel(&work, operands, tile, &order, count, values))
            return false;
    }
    return true;
}
