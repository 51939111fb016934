#include "ops/gemm/tiling.h"

enum {
    /* A tile packs its own rows and columns, which at this size is a few percent of its work. */
    MOST_ROWS = 512,
    MOST_COLUMNS = 1024,
    SMALLEST_SCALAR_SIDE = 4,
    CROWDED_STRIDE = 256,
    BUFFER_BYTES = 4 << 20,
    /* Tiles for each thread, so that a thread that falls behind holds up the others only briefly.
     */
    TILES_A_THREAD = 2,
    WORTH_BALANCING = 256 * 256,
    /* Work that pays for starting a thread, in products. Packing an element costs about 8. */
    VECTOR_WORK_A_THREAD = 1 << 20,
    SCALAR_WORK_A_THREAD = 1 << 13,
    PACKING_COST = 8
};

size_t tcemu_tile_count(const tcemu_product *product)
{
    const tcemu_gemm_args *args = product->args;
    return args->batch * tcemu_divide_up(args->m, product->tile_rows) *
           tcemu_divide_up(args->n, product->tile_columns);
}

tcemu_tile tcemu_tile_at(const tcemu_product *product, size_t index)
{
    const tcemu_gemm_args *args = product->args;
    size_t across = tcemu_divide_up(args->n, product->tile_columns);
    size_t down = tcemu_divide_up(args->m, product->tile_rows);
    tcemu_tile tile = {.batch = index / across / down,
                       .row = index / across % down * product->tile_rows,
                       .column = index % across * product->tile_columns};
    tile.rows = tcemu_smaller(product->tile_rows, args->m - tile.row);
    tile.columns = tcemu_smaller(product->tile_columns, args->n - tile.column);
    return tile;
}

static int useful_threads(const tcemu_product *product, int limit)
{
    const tcemu_gemm_args *args = product->args;
    double m = (double)args->m;
    double n = (double)args->n;
    double work = (double)args->batch * ((double)args->k + 1);
    if (product->path == &tcemu_scalar_path)
        work *= m * n / SCALAR_WORK_A_THREAD;
    else
        work *= (m * n + (m + n) * PACKING_COST) / VECTOR_WORK_A_THREAD;
    return work >= limit ? limit : work >= 1 ? (int)work : 1;
}

/* The side that cuts `length` into as many pieces as `side` does, but evenly. */
static size_t even_side(size_t length, size_t side, size_t grain)
{
    size_t even = tcemu_divide_up(length, tcemu_divide_up(length, side));
    return tcemu_smaller(tcemu_round_up(even, grain), length);
}

static bool halve_tiles(tcemu_product *product, size_t grain)
{
    if (product->tile_rows <= grain && product->tile_columns <= grain)
        return false;
    size_t *side =
        product->tile_rows > product->tile_columns ? &product->tile_rows : &product->tile_columns;
    *side = tcemu_round_up(tcemu_divide_up(*side, 2), grain);
    return true;
}

static bool tiles_are_too_large(const tcemu_product *product, size_t buffers, size_t threads)
{
    size_t outputs = product->tile_rows * product->tile_columns;
    size_t count = tcemu_tile_count(product);
    if (outputs * buffers * tcemu_format_bytes(tcemu_carrier(product->unit)) > BUFFER_BYTES)
        return true;
    if (threads == 1 || count >= threads * TILES_A_THREAD)
        return false;
    return count % threads || outputs > WORTH_BALANCING;
}

int tcemu_choose_tiles(tcemu_product *product, size_t buffers, int thread_limit)
{
    const tcemu_gemm_args *args = product->args;
    size_t lanes = product->kernel->lanes;
    size_t grain = product->path == &tcemu_scalar_path ? SMALLEST_SCALAR_SIDE : lanes;
    size_t threads = (size_t)useful_threads(product, thread_limit);
    product->tile_rows = even_side(args->m, MOST_ROWS, grain);
    product->tile_columns = even_side(args->n, MOST_COLUMNS, grain);
    while (tiles_are_too_large(product, buffers, threads) && halve_tiles(product, grain))
        continue;
    product->tile_stride = tcemu_round_up(product->tile_columns, lanes);
    /* Rows that lie a large power of two apart would compete for a few cache sets. */
    if (product->tile_stride % CROWDED_STRIDE == 0)
        product->tile_stride += lanes;
    return (int)tcemu_smaller(threads, tcemu_tile_count(product));
}
