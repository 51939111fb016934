/* Chains of IEEE fused multiply-adds, which the CPU has itself. */
#include "ops/gemm/kernel/vector/paths.h"

#include <fenv.h>

enum {
    ROWS_AT_ONCE = 2,
    F64_VECTORS = WIDTH / DOUBLE_LANES
};

static bool is_plain_chain(const tcemu_unit *unit, tcemu_format accumulator)
{
    return unit->summation == TCEMU_SUM_FMA && ISA(can_pack)(unit) &&
           unit->accumulator == accumulator && tcemu_format_holds(accumulator, unit->a_format) &&
           tcemu_format_holds(accumulator, unit->b_format) &&
           tcemu_result_bits(unit) == tcemu_formats[accumulator].fraction_bits &&
           unit->overflow != TCEMU_OVERFLOW_SATURATE && !unit->flush_inputs &&
           !unit->flush_outputs && !unit->scale_format;
}

static bool accepts_f32(const tcemu_unit *unit)
{
    return is_plain_chain(unit, TCEMU_F32) && unit->nan != TCEMU_NAN_PROPAGATE &&
           unit->rounding == TCEMU_NEAREST_EVEN;
}

static bool accepts_f64(const tcemu_unit *unit)
{
    return is_plain_chain(unit, TCEMU_F64) && unit->c_join == TCEMU_C_WITH_PRODUCTS &&
           (unit->rounding == TCEMU_NEAREST_EVEN ||
            (unit->rounding != TCEMU_NEAREST_AWAY && unit->overflow == TCEMU_OVERFLOW_IEEE));
}

INLINE void run_f32_rows(const micro_tile *tile, size_t first, size_t rows, floats nans)
{
    const floats *b = (const floats *)tile->b->values;
    floats sums[ROWS_AT_ONCE * VECTORS];
    UNROLLED_FOR (size_t i = 0; i < rows * VECTORS; i++)
        sums[i] = tile_row(tile, first + i / VECTORS)[i % VECTORS];
    for (size_t k = 0; k < tile->blocks * tile->block_depth; k++) {
        UNROLLED_FOR (size_t i = 0; i < rows * VECTORS; i++)
            sums[i] = fma_floats(all_floats(tile->a->values[k * WIDTH + first + i / VECTORS]),
                                 b[k * VECTORS + i % VECTORS], sums[i]);
    }
    UNROLLED_FOR (size_t i = 0; i < rows * VECTORS; i++)
        tile_row(tile, first + i / VECTORS)[i % VECTORS] =
            choose_floats(is_nan(sums[i]), nans, sums[i]);
}

/* Each step's chain starts from zero, and is then added to c. */
static void run_f32_steps(const micro_tile *tile, size_t row, floats nans)
{
    const floats *b = (const floats *)tile->b->values;
    size_t step = tcemu_step_size(tile->unit);
    for (size_t v = 0; v < VECTORS; v++) {
        floats total = tile_row(tile, row)[v];
        for (size_t start = 0; start < tile->blocks * tile->block_depth; start += step) {
            floats sum = {0};
            for (size_t k = start; k < start + step; k++)
                sum = fma_floats(all_floats(tile->a->values[k * WIDTH + row]), b[k * VECTORS + v],
                                 sum);
            total += sum;
        }
        tile_row(tile, row)[v] = choose_floats(is_nan(total), nans, total);
    }
}

static void run_f32(const micro_tile *tile)
{
    floats nans = unit_nans(tile->unit);
    size_t row = 0;
    for (; tile->unit->c_join == TCEMU_C_AFTER_STEP && row < tile->a->lanes; row++)
        run_f32_steps(tile, row, nans);
    for (; row + ROWS_AT_ONCE <= tile->a->lanes; row += ROWS_AT_ONCE)
        run_f32_rows(tile, row, ROWS_AT_ONCE, nans);
    if (row < tile->a->lanes)
        run_f32_rows(tile, row, 1, nans);
    tile->worker->counts.in_32_bits += tile->a->lanes;
}

INLINE longs is_nan_f64(doubles values)
{
    return (longs)absolute_doubles(values) > F64_EXPONENT;
}

/* Which NaN comes out of an instruction differs from CPU to CPU, so it is chosen here. */
INLINE doubles choose_nan(doubles a, doubles b, doubles c, doubles result, const tcemu_unit *unit,
                          doubles own_nan)
{
    doubles nan = own_nan;
    if (unit->nan == TCEMU_NAN_PROPAGATE) {
        nan = choose_doubles(is_nan_f64(a), a, nan);
        nan = choose_doubles(is_nan_f64(c), c, nan);
        nan = choose_doubles(is_nan_f64(b), b, nan);
    }
    doubles quiet = (doubles)((longs)nan | INT64_C(1) << (F64_FRACTION_BITS - 1));
    return choose_doubles(is_nan_f64(result), quiet, result);
}

/* Without `minds_nans` it is quicker, but if a result is NaN it stores nothing and returns false.
 */
INLINE bool run_f64_row(const micro_tile *tile, size_t row, bool minds_nans)
{
    const double *a = (const double *)tile->a->values + row;
    const doubles *b = (const doubles *)tile->b->values;
    doubles *c = (doubles *)((double *)tile->values + row * tile->stride);
    doubles own_nan =
        (doubles)((longs){0} + (minds_nans ? (int64_t)tcemu_unit_nan(tile->unit) : 0));
    doubles sums[F64_VECTORS];
    UNROLLED_FOR (size_t v = 0; v < F64_VECTORS; v++)
        sums[v] = c[v];
    for (size_t k = 0; k < tile->blocks * tile->block_depth; k++, a += WIDTH, b += F64_VECTORS) {
        UNROLLED_FOR (size_t v = 0; v < F64_VECTORS; v++) {
            doubles sum = fma_doubles(all_doubles(*a), b[v], sums[v]);
            sums[v] = minds_nans
                          ? choose_nan(all_doubles(*a), b[v], sums[v], sum, tile->unit, own_nan)
                          : sum;
        }
    }
    longs nans = {0};
    UNROLLED_FOR (size_t v = 0; v < F64_VECTORS; v++)
        nans |= is_nan_f64(sums[v]);
    if (!minds_nans && any((ints)nans))
        return false;
    UNROLLED_FOR (size_t v = 0; v < F64_VECTORS; v++)
        c[v] = sums[v];
    return true;
}

/* Not inlined, so that no arithmetic can move across a change of the rounding mode. */
__attribute__((noinline)) static void run_f64_rows(const micro_tile *tile)
{
    for (size_t row = 0; row < tile->a->lanes; row++) {
        if (!run_f64_row(tile, row, false))
            run_f64_row(tile, row, true);
    }
    tile->worker->counts.in_64_bits += tile->a->lanes;
}

static void run_f64(const micro_tile *tile)
{
    tcemu_rounding rounding = tile->unit->rounding;
    if (rounding != TCEMU_NEAREST_EVEN)
        fesetround(rounding == TCEMU_UP     ? FE_UPWARD
                   : rounding == TCEMU_DOWN ? FE_DOWNWARD
                                            : FE_TOWARDZERO);
    run_f64_rows(tile);
    if (rounding != TCEMU_NEAREST_EVEN)
        fesetround(FE_TONEAREST);
}

static const micro_kernel f32_micro = {.block_multiple = 1, .run = run_f32};
static const micro_kernel f64_micro = {.block_multiple = 1, .packs_doubles = true, .run = run_f64};
const tcemu_path ISA(fma_path) = VECTOR_PATH(accepts_f32, &f32_micro);
const tcemu_path ISA(fma_f64_path) = VECTOR_PATH(accepts_f64, &f64_micro);
