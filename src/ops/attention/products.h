/* The matrix products inside attention's kernels, on tiles of f32 whatever the unit adds in. As
 * with the tile product, nothing here allocates or starts a thread. */
#ifndef TCEMU_OPS_ATTENTION_PRODUCTS_H
#define TCEMU_OPS_ATTENTION_PRODUCTS_H

#include "ops/gemm/tile_product.h"

typedef struct tcemu_attention_product {
    tcemu_tile_product tiles;
    /* CUTLASS's OpMultiplyAddFastF32: each operand is a big and a small tf32 number. */
    bool three_tf32;
    /* With that, the k that fill no tile of 32 are taken first, not last. */
    bool leftover_first;
    bool small_of_b_first; /* And the small part of B meets the big one of A first, not second. */
} tcemu_attention_product;

/* Refuses a unit that needs scales, a sparse operand or integers. */
tcemu_status tcemu_attention_check_unit(const tcemu_unit *unit, tcemu_error *error);

/* For tiles and chains up to this size. A tile's rows are `tiles.tile_stride` floats apart. */
void tcemu_attention_product_size(tcemu_attention_product *product, size_t rows, size_t columns,
                                  size_t depth);

size_t tcemu_attention_tile_bytes(const tcemu_attention_product *product);
size_t tcemu_attention_workspace_bytes(const tcemu_attention_product *product);

/* Continues `rows` x `columns` values by the product of a and b over `depth`. Only a product of
 * three tf32 needs its operands in f32. */
void tcemu_attention_chain(const tcemu_attention_product *product, void *workspace,
                           const tcemu_matrix *a, const tcemu_matrix *b, size_t rows,
                           size_t columns, size_t depth, float *values);

#endif
