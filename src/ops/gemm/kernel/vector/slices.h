/* The loop of the paths whose elements are bytes. Unlike panels.h, it moves codes and not f32
 * values, so that one vector operation packs four times as many, and it prepares B a little at a
 * time, just before its use. A slice is SLICE_DEPTH values of k, for LANES rows of A or columns of
 * B. As in panels.h, lanes run across the columns, WIDTH at a time. */
#ifndef TCEMU_OPS_GEMM_KERNEL_VECTOR_SLICES_H
#define TCEMU_OPS_GEMM_KERNEL_VECTOR_SLICES_H

#include "ops/gemm/kernel/vector/paths.h"
#include "simd/bytes.h"

enum {
    SLICE_DEPTH = 64,
    QUADS = SLICE_DEPTH / 4
};

/* Codes are zero past the span's end and in the lanes that are not in use. */
typedef struct slice {
    words quads[QUADS]; /* Byte i of quad q is the element at k = 4 q + i. */
    words scales;       /* Byte i is the code of the slice's scale i. */
} slice;

/* Up to LANES x WIDTH outputs, and one slice of their products. */
typedef struct slice_tile {
    const void *rules, *a, *b;
    size_t rows, depth;
    float *values; /* Aligned for vectors. All WIDTH columns of each row may be written. */
    size_t stride;
} slice_tile;

/* A path's `details`. Where a function returns false, `general` runs the rest of the chain. */
typedef struct slice_kernel {
    const tcemu_path *general;
    /* Of the rules, of a prepared slice of A, and of VECTORS prepared slices of B. */
    size_t rules_bytes, a_bytes, b_bytes;
    void (*set_up)(const tcemu_unit *unit, void *rules);
    bool (*prepare_a)(const void *rules, const slice *codes, void *a);
    bool (*prepare_b)(const void *rules, const slice codes[VECTORS], void *b);
    /* Optional: looks at the values that a chain starts from. */
    bool (*takes_c)(const slice_tile *tile);
    /* The mode is toward zero. Returns how many of the rows took 64-bit lanes. */
    size_t (*run)(const slice_tile *tile);
} slice_kernel;

/* What each of these paths needs of a unit: NVIDIA's fused block with an f32 result, cut toward
 * zero, whose blocks and scales divide a slice. */
bool ISA(can_slice)(const tcemu_unit *unit);

size_t ISA(sliced_workspace_bytes)(const tcemu_tile_product *product);
bool ISA(sliced_chain)(tcemu_worker *worker, const tcemu_chain_operands *operands,
                       const tcemu_tile *tile, tcemu_span span, void *values, bool from_c);

#define SLICED_PATH(accepts, kernel)                                                               \
    {                                                                                              \
        accepts, ISA(sliced_workspace_bytes), ISA(sliced_chain), kernel                            \
    }

/* One row's lane of a prepared vector of A, in every lane. */
INLINE words of_row(const void *vector, size_t row)
{
    return all_words(((const uint32_t *)vector)[row]);
}

INLINE floats *slice_row(const slice_tile *tile, size_t row)
{
    return (floats *)(tile->values + row * tile->stride);
}

/* The next rows lie too far apart for the CPU to foresee. */
INLINE void prefetch_next_row(const slice_tile *tile, size_t row)
{
    UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
        __builtin_prefetch(&slice_row(tile, row + LANES)[v], 1);
}

#endif
