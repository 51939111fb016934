/* How the outputs are shared out. Nothing here touches k, so nothing here changes a bit. */
#ifndef TCEMU_OPS_GEMM_TILING_H
#define TCEMU_OPS_GEMM_TILING_H

#include "ops/gemm/kernel/kernel.h"

/* Sets the product's tile size, and returns how many threads are worth starting. Each thread holds
 * `buffers` tiles of values. */
int tcemu_choose_tiles(tcemu_product *product, size_t buffers, int thread_limit);

size_t tcemu_tile_count(const tcemu_product *product);
tcemu_tile tcemu_tile_at(const tcemu_product *product, size_t index);

#endif
