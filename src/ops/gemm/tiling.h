/* How the outputs are shared out. Nothing here touches k, so nothing here changes a bit. */
#ifndef TCEMU_OPS_GEMM_TILING_H
#define TCEMU_OPS_GEMM_TILING_H

#include "ops/gemm/tile_product.h"

/* Sizes the tile product for a GEMM on so many threads, each with `buffers` tiles of values. */
void tcemu_choose_tiles(tcemu_tile_product *product, const tcemu_gemm_args *args, size_t buffers,
                        int threads);

size_t tcemu_tile_count(const tcemu_tile_product *product, const tcemu_gemm_args *args);
tcemu_tile tcemu_tile_at(const tcemu_tile_product *product, const tcemu_gemm_args *args,
                         size_t index);

/* The longest side, up to `most`, whose tiles never straddle two blocks. */
size_t tcemu_side_within(size_t most, int block);

#endif
