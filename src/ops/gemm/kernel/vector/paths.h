#ifndef TCEMU_OPS_GEMM_KERNEL_VECTOR_PATHS_H
#define TCEMU_OPS_GEMM_KERNEL_VECTOR_PATHS_H

#include "ops/gemm/kernel/vector/panels.h"

extern const tcemu_path ISA(fp4_path), ISA(fp8_short_path), ISA(fp8_long_path);
extern const tcemu_path ISA(fused32_path), ISA(fused64_path), ISA(fused64_groups_path),
    ISA(fma_path), ISA(fma_f64_path), ISA(exact_block_path), ISA(pairwise_path), ISA(staged_path),
    ISA(integer_path);

/* The fused64 path on the rows whose bits are set, for the fused32 one to fall back on. */
void ISA(run_fused64_rows)(const micro_tile *tile, uint64_t rows);

/* The bits that a term keeps below the block's exponent, counting a sticky bit. */
INLINE int term_width(const tcemu_unit *unit)
{
    return unit->fraction_bits + (unit->term_rounding == TCEMU_STICKY);
}

/* A mask with a bit for each of the first `count` rows. */
INLINE uint64_t first_rows(size_t count)
{
    return UINT64_MAX >> (64 - count);
}

/* Whether the unit's inputs fit f32, and each of its roundings is the CPU's own, flushing aside. */
INLINE bool rounds_as_f32_does(const tcemu_unit *unit)
{
    return ISA(can_pack)(unit) && unit->accumulator == TCEMU_F32 &&
           tcemu_format_holds(TCEMU_F32, unit->a_format) &&
           tcemu_format_holds(TCEMU_F32, unit->b_format) && unit->rounding == TCEMU_NEAREST_EVEN &&
           tcemu_result_bits(unit) == F32_FRACTION_BITS &&
           unit->overflow != TCEMU_OVERFLOW_SATURATE && unit->c_join == TCEMU_C_WITH_PRODUCTS &&
           !unit->scale_format && unit->nan != TCEMU_NAN_PROPAGATE;
}

/* Turns every NaN in the tile into the unit's. */
INLINE void use_unit_nans(const micro_tile *tile)
{
    floats nans = unit_nans(tile->unit);
    for (size_t row = 0; row < tile->a->lanes; row++) {
        floats *values = tile_row(tile, row);
        for (size_t v = 0; v < VECTORS; v++)
            values[v] = choose_floats(is_nan(values[v]), nans, values[v]);
    }
}

#endif
