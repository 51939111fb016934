/* The path of units that round a short block's exact sum once. Doubles hold its sum whenever the
 * terms' bits lie close together, which the exponents show. Otherwise the sum in doubles nearly
 * always rounds as the exact one does, and the engine settles the few lanes where it may not. */
#include "ops/gemm/kernel/vector/paths.h"

enum {
    LONGEST_BLOCK = 8,
    /* A term is below 4 times its binade, and 9 terms carry 4 bits further: 47 + 2 + 4 = 53. */
    WIDEST_SPAN = 47,
    /* Moves a zero's exponent out of the way of every other. */
    FAR = 1000
};

/* The factors of one block, widened. */
typedef struct widened_factors {
    double a[LONGEST_BLOCK][WIDTH];
    doubles b[LONGEST_BLOCK][WIDTH / DOUBLE_LANES];
} widened_factors;

static bool accepts(const tcemu_unit *unit)
{
    return unit->summation == TCEMU_SUM_EXACT && rounds_as_f32_does(unit) &&
           unit->block_size <= LONGEST_BLOCK && !unit->flush_inputs && !unit->flush_outputs;
}

/* Finds, for each block and lane, the exponents of the highest and the lowest bit that its factors
 * can have. Zeros do not count. */
static void find_spans(const micro_tile *tile, panel *packed, bool is_a)
{
    int fraction_bits =
        tcemu_formats[is_a ? tile->unit->a_format : tile->unit->b_format].fraction_bits;
    size_t vectors = is_a ? tcemu_divide_up(packed->lanes, LANES) : VECTORS;
    for (size_t block = 0; block < tile->blocks; block++) {
        const floats *values = (floats *)packed->values + block * tile->block_depth * VECTORS;
        for (size_t v = 0; v < vectors; v++) {
            ints high = all_ints(-FAR);
            ints low = all_ints(FAR);
            for (size_t i = 0; i < tile->block_depth; i++) {
                floats value = values[i * VECTORS + v];
                ints exponent = (exponent_bits(value) >> F32_FRACTION_BITS) - F32_BIAS;
                high = max_ints(high, exponent - ((value == 0) & FAR));
                low = min_ints(low, exponent + ((value == 0) & FAR));
            }
            ((ints *)packed->exact.highest_bits)[block * VECTORS + v] = high;
            ((ints *)packed->exact.lowest_bits)[block * VECTORS + v] = low - fraction_bits;
        }
    }
}

INLINE void widen(const micro_tile *tile, size_t block, size_t size, widened_factors *wide)
{
    for (size_t i = 0; i < size; i++) {
        size_t at = (block * size + i) * WIDTH;
        for (size_t lane = 0; lane < tile->a->lanes; lane += DOUBLE_LANES)
            *(doubles *)&wide->a[i][lane] = load_widened(tile->a->values + at + lane);
        UNROLLED_FOR (size_t v = 0; v < WIDTH / DOUBLE_LANES; v++)
            wide->b[i][v] = load_widened(tile->b->values + at + v * DOUBLE_LANES);
    }
}

static float run_engine(const micro_tile *tile, size_t block, size_t row, size_t column, float c)
{
    tcemu_unit unit = *tile->unit;
    unit.a_format = unit.b_format = TCEMU_F32;
    unit.widen_to = TCEMU_NO_FORMAT;
    unit.blocks_per_step = 1;
    float a[LONGEST_BLOCK];
    float b[LONGEST_BLOCK];
    for (size_t i = 0; i < tile->block_depth; i++) {
        a[i] = tile->a->values[(block * tile->block_depth + i) * WIDTH + row];
        b[i] = tile->b->values[(block * tile->block_depth + i) * WIDTH + column];
    }
    tcemu_dot_operands operands = {.k = tile->block_depth, .a = a, .b = b};
    uint32_t code = 0;
    memcpy(&code, &c, sizeof c);
    code = (uint32_t)tcemu_engine_run(&unit, &operands, code, TCEMU_F32);
    memcpy(&c, &code, sizeof c);
    return c;
}

/* Adds up what each addition loses, which puts the exact sum between two doubles. If both round to
 * the same f32, that is the result, and otherwise the engine finds it. */
static __attribute__((noinline)) floats add_with_error_bound(const micro_tile *tile,
                                                             const widened_factors *wide,
                                                             size_t block, size_t row, size_t v,
                                                             floats c)
{
    float below[LANES];
    float above[LANES];
    for (size_t half = 0; half < 2; half++) {
        doubles sum = load_widened((float *)&c + half * DOUBLE_LANES);
        doubles lost = {0};
        for (size_t i = 0; i < tile->block_depth; i++) {
            doubles product = wide->b[i][2 * v + half] * wide->a[i][row];
            doubles next = sum + product;
            doubles taken = next - sum;
            lost += absolute_doubles((sum - (next - taken)) + (product - taken));
            sum = next;
        }
        /* `lost` is NaN for a sum that is not finite, and that sum is right. */
        doubles doubt = 2 * lost + absolute_doubles(sum) * 0x1p-51;
        store_narrowed(below + half * DOUBLE_LANES, choose_doubles(lost > 0, sum - doubt, sum));
        store_narrowed(above + half * DOUBLE_LANES, choose_doubles(lost > 0, sum + doubt, sum));
    }
    floats result = load_floats(below);
    ints doubtful = (ints)result != (ints)load_floats(above);
    for (size_t lane = 0; any(doubtful) && lane < LANES; lane++) {
        if (doubtful[lane])
            result[lane] = run_engine(tile, block, row, v * LANES + lane, c[lane]);
    }
    return result;
}

/* With an infinite or NaN c, doubles give the right answer. */
INLINE ints may_be_inexact(ints high, ints low, floats c)
{
    ints exponent = (exponent_bits(c) >> F32_FRACTION_BITS) - F32_BIAS;
    ints c_low = exponent - F32_FRACTION_BITS + ((c == 0) & FAR);
    return (max_ints(high, exponent) - min_ints(low, c_low) > WIDEST_SPAN) & (exponent <= F32_BIAS);
}

INLINE void add_in_doubles(const widened_factors *wide, size_t size, size_t row, size_t v,
                           double zero, float *c)
{
    UNROLLED_FOR (size_t half = 0; half < 2; half++) {
        doubles sum = load_widened(c + half * DOUBLE_LANES) + zero;
        UNROLLED_FOR (size_t i = 0; i < size; i++)
            sum = fma_doubles(all_doubles(wide->a[i][row]), wide->b[i][2 * v + half], sum);
        store_narrowed(c + half * DOUBLE_LANES, sum);
    }
}

INLINE void run_blocks(const micro_tile *tile, size_t size)
{
    const micro_tile work = *tile;
    const panel a = *tile->a;
    const panel b = *tile->b;
    /* Adding it to c decides whether a sum of zeros can be -0. */
    float zero = tile->unit->unsigned_zero ? 0.0F : -0.0F;
    _Alignas(VECTOR_BYTES) widened_factors wide;
    for (size_t block = 0; block < work.blocks; block++) {
        widen(tile, block, size, &wide);
        const ints *b_high = (const ints *)b.exact.highest_bits + block * VECTORS;
        const ints *b_low = (const ints *)b.exact.lowest_bits + block * VECTORS;
        for (size_t row = 0; row < a.lanes; row++) {
            floats *c = tile_row(&work, row);
            int32_t a_high = a.exact.highest_bits[block * WIDTH + row];
            int32_t a_low = a.exact.lowest_bits[block * WIDTH + row];
            ints unsure = {0};
            UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
                unsure |= may_be_inexact(b_high[v] + a_high, b_low[v] + a_low, c[v]);
            if (__builtin_expect(any(unsure), 0)) {
                for (size_t v = 0; v < VECTORS; v++) {
                    if (any(may_be_inexact(b_high[v] + a_high, b_low[v] + a_low, c[v])))
                        c[v] = add_with_error_bound(tile, &wide, block, row, v, c[v] + zero);
                    else
                        add_in_doubles(&wide, size, row, v, zero, (float *)&c[v]);
                }
                continue;
            }
            UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
                add_in_doubles(&wide, size, row, v, zero, (float *)&c[v]);
        }
    }
}

static void run(const micro_tile *tile)
{
    if (tile->block_depth == 2)
        run_blocks(tile, 2);
    else if (tile->block_depth == 4)
        run_blocks(tile, 4);
    else
        run_blocks(tile, tile->block_depth);
    use_unit_nans(tile);
    tile->worker->counts.in_64_bits += tile->a->lanes;
}

static const micro_kernel micro = {.block_multiple = 1, .prepare = find_spans, .run = run};
const tcemu_path ISA(exact_block_path) = VECTOR_PATH(accepts, &micro);
