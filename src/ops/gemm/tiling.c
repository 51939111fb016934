#include "ops/gemm/tiling.h"

#include "ops/gemm/kernel/kernel.h"
#include "ops/gemm/plan.h"

enum {
    /* A tile packs its own rows and columns, which at this size is a few percent of its work. */
    MOST_ROWS = 512,
    MOST_COLUMNS = 1024,
    SMALLEST_SCALAR_SIDE = 4,

    BUFFER_BYTES = 4 << 20,
    /* Several, so that a thread that falls behind holds up the others only briefly. */
    TILES_A_THREAD = 2,
    /* A tile with fewer outputs is cut no further for that purpose. */
    WORTH_BALANCING = 256 * 256
};

size_t tcemu_tile_count(const tcemu_tile_product *product, const tcemu_gemm_args *args)
{
    return args->batch * tcemu_divide_up(args->m, product->tile_rows) *
           tcemu_divide_up(args->n, product->tile_columns);
}

tcemu_tile tcemu_tile_at(const tcemu_tile_product *product, const tcemu_gemm_args *args,
                         size_t index)
{
    size_t across = tcemu_divide_up(args->n, product->tile_columns);
    size_t down = tcemu_divide_up(args->m, product->tile_rows);
    tcemu_tile tile = {.batch = index / across / down,
                       .row = index / across % down * product->tile_rows,
                       .column = index % across * product->tile_columns};
    tile.rows = tcemu_smaller(product->tile_rows, args->m - tile.row);
    tile.columns = tcemu_smaller(product->tile_columns, args->n - tile.column);
    return tile;
}

/* The side that cuts `length` into as many pieces as `side` does, but evenly. */
static size_t even_side(size_t length, size_t side, size_t grain)
{
    size_t even = tcemu_divide_up(length, tcemu_divide_up(length, side));
    return tcemu_smaller(tcemu_round_up(even, grain), length);
}

size_t tcemu_side_within(size_t most, int block)
{
    while (most > 1 && (size_t)block % most)
        most--;
    return most;
}

static bool halve_tiles(tcemu_tile_product *product, size_t grain)
{
    if (product->tile_rows <= grain && product->tile_columns <= grain)
        return false;
    size_t *side =
        product->tile_rows > product->tile_columns ? &product->tile_rows : &product->tile_columns;
    *side = tcemu_round_up(tcemu_divide_up(*side, 2), grain);
    return true;
}

static bool tiles_are_too_large(const tcemu_tile_product *product, const tcemu_gemm_args *args,
                                size_t buffers, size_t threads)
{
    size_t outputs = product->tile_rows * product->tile_columns;
    size_t count = tcemu_tile_count(product, args);
    if (outputs * buffers * tcemu_format_bytes(tcemu_carrier(product->unit)) > BUFFER_BYTES)
        return true;
    if (threads == 1 || count >= threads * TILES_A_THREAD)
        return false;
    return count % threads || outputs > WORTH_BALANCING;
}

void tcemu_choose_tiles(tcemu_tile_product *product, const tcemu_gemm_args *args, size_t buffers,
                        int threads)
{
    size_t grain = tcemu_is_scalar(product) ? SMALLEST_SCALAR_SIDE : product->kernel->lanes;
    product->tile_rows = even_side(args->m, MOST_ROWS, grain);
    product->tile_columns = even_side(args->n, MOST_COLUMNS, grain);
    while (tiles_are_too_large(product, args, buffers, (size_t)threads) &&
           halve_tiles(product, grain))
        continue;
    if (args->plan->wave) {
        product->tile_rows = tcemu_side_within(product->tile_rows, args->plan->block_rows);
        product->tile_columns = tcemu_side_within(product->tile_columns, args->plan->block_columns);
    }
    tcemu_tile_product_size(product, product->tile_rows, product->tile_columns, args->k);
    product->packs_many_columns = args->b.column_stride == 1;
}
