/* From a matrix, in any format and layout, to panels. */
#ifndef TCEMU_OPS_GEMM_KERNEL_VECTOR_PACK_H
#define TCEMU_OPS_GEMM_KERNEL_VECTOR_PACK_H

#include "ops/gemm/kernel/vector/panels.h"
#include "ops/gemm/kernel/vector/rows.h"

enum {
    MOST_LANES_AT_ONCE = 256
};

/* A or B, seen as lanes (rows of A, columns of B) that run along k. */
typedef struct pack_source {
    const tcemu_tile_product *product;
    const tcemu_chain_operands *operands;
    bool is_a;
    size_t batch;
    const char *data;
    ptrdiff_t lane_stride, k_stride; /* In elements. */
    row_reader reader;
} pack_source;

/* Which k each position of a panel holds, or NO_K. */
typedef struct panel_order {
    ptrdiff_t k[MOST_DEPTH];
    size_t depth;
    /* How many positions hold consecutive k, if all the rest are empty; or 0. */
    size_t consecutive;
} panel_order;

pack_source ISA(pack_source)(const tcemu_tile_product *product,
                             const tcemu_chain_operands *operands, size_t batch, bool is_a);

/* How many lanes are best packed at a time: those that lie side by side in memory. */
size_t ISA(lanes_at_once)(const pack_source *source);

/* Packs `lanes` lanes from `first` on into as many panels as they fill. */
void ISA(pack)(const pack_source *source, const panel_order *order, size_t first, size_t lanes,
               bool as_doubles, panel *panels);

#endif
