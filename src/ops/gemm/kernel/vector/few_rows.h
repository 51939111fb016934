/* The fused32 path's short cut for a tile of a few rows, as in decoding a token. There, packing and
 * scaling B would take several times as long as the products, so B is read where it lies and
 * nothing is scaled. That suits only the usual units and values: the rest goes on to ISA(chain). */
#ifndef TCEMU_OPS_GEMM_KERNEL_VECTOR_FEW_ROWS_H
#define TCEMU_OPS_GEMM_KERNEL_VECTOR_FEW_ROWS_H

#include "ops/gemm/kernel/vector/paths.h"

/* As in tcemu_path. */
size_t ISA(few_rows_workspace_bytes)(const tcemu_tile_product *product);
bool ISA(few_rows_chain)(tcemu_worker *worker, const tcemu_chain_operands *operands,
                         const tcemu_tile *tile, tcemu_span span, void *values, bool from_c);

#endif
