/* For the sparse path: a tile's part of A and B, copied out of their strides as codes of the unit's
 * formats. */
#ifndef TCEMU_OPS_GEMM_KERNEL_SPARSE_GATHER_H
#define TCEMU_OPS_GEMM_KERNEL_SPARSE_GATHER_H

#include "ops/gemm/kernel/kernel.h"

/* Some of a span's products. */
typedef struct tcemu_gathered {
    void *a; /* rows x depth */
    void *b; /* depth x columns */
    size_t depth;
} tcemu_gathered;

/* A panel's depth at most: whole steps, and not far past k. */
size_t tcemu_gathered_depth(const tcemu_tile_product *product);

/* Multiples of 64. */
size_t tcemu_gathered_a_bytes(const tcemu_tile_product *product);
size_t tcemu_gathered_b_bytes(const tcemu_tile_product *product);

/* Fills `memory`, which has room for both, with the panel that starts at `first`. Its depth is a
 * whole number of steps: zeros follow the end of the span. */
tcemu_gathered tcemu_gather(const tcemu_tile_product *product, const tcemu_chain_operands *operands,
                            const tcemu_tile *tile, tcemu_span span, size_t first, void *memory);

#endif
