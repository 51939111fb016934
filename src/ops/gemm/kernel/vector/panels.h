/* The loop that all vector paths share. It cuts a span into panels along k, packs WIDTH rows of A
 * and WIDTH columns of B at a time, and hands each pair to a micro-kernel. Lanes run across the
 * columns, so each lane is one ordered dot product, and nothing is summed across lanes. In a panel
 * of A, a row counts as a lane too. */
#ifndef TCEMU_OPS_GEMM_KERNEL_VECTOR_PANELS_H
#define TCEMU_OPS_GEMM_KERNEL_VECTOR_PANELS_H

#include "ops/gemm/kernel/kernel.h"
#include "simd/simd.h"

enum {
    VECTORS = 4,
    WIDTH = VECTORS * LANES,
    MOST_DEPTH = 256,
    SCRATCH_BYTES = (4 * MOST_DEPTH + 2 * WIDTH) * WIDTH * 8,
    /* The sizes of block whose zeros are worth a mask. */
    LEAST_MASKED_BLOCK = 8,
    MOST_MASKED_BLOCK = 16,
    /* A panel's position that holds no element of the span. */
    NO_K = -1
};

/* A panel has several planes, in each of which element (position, lane) is at position * WIDTH +
 * lane. The positions hold whole steps, block after block, with zeros past the span's end and after
 * each block that is padded. */
typedef struct panel {
    size_t lanes;  /* The rows or columns in use. B's other lanes are zero, and A's undefined. */
    float *values; /* As the unit reads them, rounded and flushed. See also packs_doubles. */
    float *scales; /* A block-scaled unit's scale for each element. */
    /* What a path's `prepare` derives from the values. Each struct begins with the two planes that
     * are set aside for that, under the names that say what the path keeps in them. */
    union {
        void *spare_planes[2];
        struct {
            float *scaled;
            uint32_t *exponents;
            bool may_pass_32_bits; /* Whether a block's sum may. */
            bool skips_zeros;      /* A has many. */
            int least_shift, most_shift;
            uint64_t special_lanes; /* A bit for each lane that needs the fused64 path. */
            ints shifts[VECTORS];   /* Each lane was scaled by 2 to this. */
            /* For skipping: each block's rows, with a bit for each element that is not zero. */
            uint32_t nonzeros[MOST_DEPTH / LEAST_MASKED_BLOCK][WIDTH];
        } fused32;
        struct {
            float *scale_powers;
            uint32_t *nonzero_bits;
        } groups;
        struct {
            int32_t *highest_bits, *lowest_bits;
        } exact;
        struct {
            float *significands;
            int32_t *exponents;
            bool is_scaled; /* Whether `values` has been multiplied by 2^-scale_exponent. */
            int scale_exponent;
        } staged;
    };
} panel;

/* Up to WIDTH x WIDTH outputs, and one panel of their products. */
typedef struct micro_tile {
    tcemu_worker *worker;
    const tcemu_unit *unit;
    size_t blocks;
    size_t block_depth; /* Positions from one block to the next. */
    const panel *a, *b;
    void *values; /* Aligned for vectors. All WIDTH columns of each row may be written. */
    size_t stride;
    void *scratch; /* SCRATCH_BYTES of it. */
} micro_tile;

/* A path's `details`. A NaN result must be the unit's own. */
typedef struct micro_kernel {
    size_t block_multiple; /* Blocks are padded to a multiple of this. */
    bool packs_doubles;    /* Then `values` takes up the first spare plane too. */
    /* Optional, after packing. */
    void (*prepare)(const micro_tile *tile, panel *packed, bool is_a);
    void (*run)(const micro_tile *tile);
} micro_kernel;

/* What every path needs of a unit: steps that fit in a panel, and nothing that packing ignores. */
bool ISA(can_pack)(const tcemu_unit *unit);

/* Whatever lay past the last column could send a row to a slower path. */
void ISA(clear_margin)(const tcemu_tile_product *product, const tcemu_tile *tile, char *values);

size_t ISA(workspace_bytes)(const tcemu_tile_product *product);
bool ISA(chain)(tcemu_worker *worker, const tcemu_chain_operands *operands, const tcemu_tile *tile,
                tcemu_span span, void *values, bool from_c);

#define VECTOR_PATH(accepts, micro)                                                                \
    {                                                                                              \
        accepts, ISA(workspace_bytes), ISA(chain), micro                                           \
    }

INLINE floats *tile_row(const micro_tile *tile, size_t row)
{
    return (floats *)((float *)tile->values + row * tile->stride);
}

/* The unit's NaN as it is held in an f32 tile. */
INLINE floats unit_nans(const tcemu_unit *unit)
{
    return (floats)all_words((uint32_t)tcemu_recode(tcemu_unit_nan(unit), unit->accumulator,
                                                    TCEMU_F32, TCEMU_NEAREST_EVEN,
                                                    TCEMU_OVERFLOW_IEEE));
}

#endif
