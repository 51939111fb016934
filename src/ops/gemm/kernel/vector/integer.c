/* Integer products in f32, which holds a whole panel's sum exactly. */
#include "ops/gemm/kernel/vector/paths.h"

enum {
    LARGEST_SUM = MOST_DEPTH * UINT8_MAX * UINT8_MAX
};
_Static_assert(LARGEST_SUM <= 1 << 24, "a panel's sum is exact in f32");

static bool accepts(const tcemu_unit *unit)
{
    return unit->summation == TCEMU_SUM_INTEGER && ISA(can_pack)(unit) &&
           tcemu_format_bytes(unit->a_format) == 1 && tcemu_format_bytes(unit->b_format) == 1;
}

/* a XOR b is a + (1 - 2 a) b. */
INLINE void add_products(const micro_tile *tile, size_t row, size_t first, size_t count,
                         bool is_xor, ints totals[VECTORS])
{
    const floats *b = (const floats *)tile->b->values;
    floats sums[VECTORS] = {0};
    float ones = 0;
    for (size_t k = first; k < first + count; k++) {
        float a = tile->a->values[k * WIDTH + row];
        ones += is_xor ? a : 0;
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
            sums[v] = fma_floats(all_floats(is_xor ? 1 - 2 * a : a), b[k * VECTORS + v], sums[v]);
    }
    UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
        totals[v] = truncate_to_ints(sums[v] + ones);
}

static bool is_near_a_limit(const ints *c)
{
    ints near = {0};
    for (size_t v = 0; v < VECTORS; v++)
        near |= (c[v] > INT32_MAX - LARGEST_SUM) | (c[v] < INT32_MIN + LARGEST_SUM);
    return any(near);
}

INLINE ints add_to_c(ints c, ints total, bool saturates)
{
    ints sum = (ints)((words)c + (words)total);
    ints overflowed = ((c ^ sum) & (total ^ sum)) < 0;
    return saturates ? (ints)choose(overflowed, (words)(c >> 31 ^ INT32_MAX), (words)sum) : sum;
}

static void run(const micro_tile *tile)
{
    size_t depth = tile->blocks * tile->block_depth;
    for (size_t row = 0; row < tile->a->lanes; row++) {
        ints *c = (ints *)tile_row(tile, row);
        /* Unless a block's sum can saturate, the whole panel is summed as one. */
        bool saturates = tile->unit->carry_overflow == TCEMU_CARRY_SATURATES && is_near_a_limit(c);
        size_t count = saturates ? tile->block_depth : depth;
        for (size_t first = 0; first < depth; first += count) {
            ints totals[VECTORS];
            if (tile->unit->product == TCEMU_PRODUCT_XOR)
                add_products(tile, row, first, count, true, totals);
            else
                add_products(tile, row, first, count, false, totals);
            for (size_t v = 0; v < VECTORS; v++)
                c[v] = add_to_c(c[v], totals[v], saturates);
        }
    }
    tile->worker->counts.in_32_bits += tile->a->lanes;
}

static const micro_kernel micro = {.block_multiple = 1, .run = run};
const tcemu_path ISA(integer_path) = VECTOR_PATH(accepts, &micro);
