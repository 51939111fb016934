/* Runs a GEMM's plan on a part of a correlation, whose operands are gathered as its chains go. */
#ifndef TCEMU_OPS_CONVOLUTION_IMPLICIT_PRODUCT_H
#define TCEMU_OPS_CONVOLUTION_IMPLICIT_PRODUCT_H

#include "ops/convolution/gather.h"

/* What the threads share. */
typedef struct tcemu_implicit_product {
    /* It runs on the gathered panels, whose terms are as many as its depth at most. If it
     * has a filter, a panel holds a whole sum. */
    tcemu_tile_product panels;
    bool transposed; /* Its rows are the correlation's columns. */
    size_t buffers;  /* Tiles of values: as many as the plan needs, and at least two. */
    size_t element_bytes;
    tcemu_isa isa;
    size_t warps; /* Not 0 if tcemu_sum_by_warps may stand in. */
} tcemu_implicit_product;

/* The depth for a unit's panels, where sums have `k` terms at most. */
size_t tcemu_panel_depth(const tcemu_unit *unit, size_t k);

size_t tcemu_implicit_bytes(const tcemu_implicit_product *product);

/* Computes and stores a tile of one group's results, whose number is the tile's batch. `bias` has
 * the group's filters as its rows, or no data. False if the job is stopping. */
bool tcemu_implicit_run(const tcemu_implicit_product *product, const tcemu_correlation *correlation,
                        const tcemu_plan *plan, tcemu_matrix bias, const tcemu_tile *tile,
                        tcemu_thread *thread);

#endif
