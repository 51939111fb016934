/* The pairwise block in the CPU's own f32 arithmetic. */
#include "ops/gemm/kernel/vector/paths.h"

enum {
    LONGEST_BLOCK = 4
};

static bool accepts(const tcemu_unit *unit)
{
    return unit->summation == TCEMU_SUM_PAIRWISE && rounds_as_f32_does(unit) &&
           (unit->block_size == 2 || unit->block_size == LONGEST_BLOCK) &&
           unit->flush_inputs == unit->flush_outputs;
}

/* Multiples of 2^-100 add up to no subnormal, even with a normal c. */
static bool can_underflow(const tcemu_unit *unit)
{
    return tcemu_tiny_exponent(unit->a_format) + tcemu_tiny_exponent(unit->b_format) < -100;
}

static void drop_zero_signs(const micro_tile *tile, panel *packed, bool is_a)
{
    size_t vectors = is_a ? tcemu_divide_up(packed->lanes, LANES) : VECTORS;
    for (size_t k = 0; tile->unit->flush_inputs && k < tile->blocks * tile->block_depth; k++) {
        for (size_t v = 0; v < vectors; v++)
            ((floats *)packed->values)[k * VECTORS + v] += 0.0F;
    }
}

INLINE floats flush(floats values, bool enabled)
{
    words lost = (words)(exponent_bits(values) == 0) >> 1;
    return enabled ? (floats)((words)values & ~lost) : values;
}

INLINE floats add_tree(const float *a, const floats *b, size_t block, bool flushes)
{
    floats sums[LONGEST_BLOCK];
    UNROLLED_FOR (size_t i = 0; i < block; i++)
        sums[i] = flush(all_floats(a[i * WIDTH]) * b[i * VECTORS], flushes);
    floats sum = flush(sums[0] + sums[1], flushes);
    return block == 2 ? sum : flush(sum + flush(sums[2] + sums[3], flushes), flushes);
}

INLINE void run_row(const micro_tile *tile, size_t row, size_t block, bool flushes)
{
    const tcemu_unit *unit = tile->unit;
    const float *a = tile->a->values + row;
    const floats *b = (const floats *)tile->b->values;
    floats c[VECTORS];
    memcpy(c, tile_row(tile, row), sizeof c);
    for (size_t done = 0; done < tile->blocks; done += (size_t)unit->blocks_per_step) {
        if (unit->flush_inputs) {
            UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
                c[v] = (floats)((ints)c[v] & (exponent_bits(c[v]) != 0));
        }
        for (int i = 0; i < unit->blocks_per_step; i++, a += block * WIDTH, b += block * VECTORS) {
            UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
                c[v] = flush(c[v] + add_tree(a, b + v, block, flushes), flushes);
        }
    }
    memcpy(tile_row(tile, row), c, sizeof c);
}

INLINE void run_rows(const micro_tile *tile, bool flushes)
{
    for (size_t row = 0; row < tile->a->lanes; row++) {
        if (tile->unit->block_size == 2)
            run_row(tile, row, 2, flushes);
        else
            run_row(tile, row, LONGEST_BLOCK, flushes);
    }
}

static void run(const micro_tile *tile)
{
    if (tile->unit->flush_outputs && can_underflow(tile->unit))
        run_rows(tile, true);
    else
        run_rows(tile, false);
    use_unit_nans(tile);
    tile->worker->counts.in_32_bits += tile->a->lanes;
}

static const micro_kernel micro = {.block_multiple = 1, .prepare = drop_zero_signs, .run = run};
const tcemu_path ISA(pairwise_path) = VECTOR_PATH(accepts, &micro);
