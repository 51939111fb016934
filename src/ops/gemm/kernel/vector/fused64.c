/* The fused64 path. It takes any data, and nearly any fused unit whose terms are single products.
 * It is slower than fused32, which falls back on it. */
#include "ops/gemm/kernel/vector/fused64.h"

enum {
    /* Vectors of a row that go through a block together. */
    AT_ONCE = 4
};

/* One block of A and of B, scaled and laid out as in their panels. */
typedef struct fused64_block {
    const double *a, *a_powers;
    const doubles *b, *b_powers;
    size_t size;
    fused64_rules rules;
    result_rules ieee_rules;
} fused64_block;

static bool accepts(const tcemu_unit *unit)
{
    /* A product is below 4 2^E, and a UE4M3 scale's significand adds to that. */
    return !unit->group_size && can_sum_in_doubles(unit, unit->scale_format == TCEMU_UE4M3 ? 4 : 2);
}

/* Widens `vectors` vectors of each of a block's positions. */
static void widen_block(const micro_tile *tile, bool is_a, size_t block, size_t vectors,
                        doubles *values, doubles *powers)
{
    const tcemu_unit *unit = tile->unit;
    const panel *packed = is_a ? tile->a : tile->b;
    tcemu_format format = is_a ? unit->a_format : unit->b_format;
    double smallest_normal = ldexp(1, tcemu_min_exponent(unit->widen_to ? unit->widen_to : format));
    double smallest_scale =
        unit->scale_format ? ldexp(1, tcemu_min_exponent(unit->scale_format)) : 0;
    for (size_t i = 0; i < (size_t)unit->block_size; i++) {
        for (size_t v = 0; v < vectors; v++) {
            size_t at = (block * tile->block_depth + i) * WIDTH + v * DOUBLE_LANES;
            doubles value = load_widened(packed->values + at);
            doubles power = nominal_powers(value, smallest_normal);
            if (unit->scale_format) {
                doubles scale = load_widened(packed->scales + at);
                value *= scale;
                power *= nominal_powers(scale, smallest_scale);
            }
            values[i * ROW_VECTORS + v] = value;
            powers[i * ROW_VECTORS + v] =
                unit->normalize_products ? absolute_doubles(value) : power;
        }
    }
}

INLINE void add_terms(const fused64_block *block, size_t row, size_t first,
                      fused64_sum sums[AT_ONCE], int term_rounding)
{
    for (size_t i = 0; i < block->size; i++) {
        doubles a = all_doubles(block->a[i * WIDTH + row]);
        UNROLLED_FOR (size_t v = 0; v < AT_ONCE; v++)
            sums[v].units += round_to_integers(
                a * block->b[i * ROW_VECTORS + first + v] * sums[v].scale, term_rounding);
    }
}

/* Takes AT_ONCE vectors of a row, from its `first`, through one block. */
static void run_block(const fused64_block *block, size_t row, size_t first, doubles *c)
{
    doubles largest[AT_ONCE] = {0};
    for (size_t i = 0; i < block->size; i++) {
        doubles a_power = all_doubles(block->a_powers[i * WIDTH + row]);
        UNROLLED_FOR (size_t v = 0; v < AT_ONCE; v++)
            largest[v] =
                max_doubles(largest[v], a_power * block->b_powers[i * ROW_VECTORS + first + v]);
    }
    fused64_sum sums[AT_ONCE];
    UNROLLED_FOR (size_t v = 0; v < AT_ONCE; v++)
        sums[v] = start_sum(largest[v], c[v], &block->rules);
    if (block->rules.unit->term_rounding == TCEMU_TOWARD_ZERO)
        add_terms(block, row, first, sums, TCEMU_TOWARD_ZERO);
    else
        add_terms(block, row, first, sums, block->rules.unit->term_rounding);
    UNROLLED_FOR (size_t v = 0; v < AT_ONCE; v++)
        c[v] = finish_sum(sums[v], &block->rules);
}

/* For a unit whose c joins after the step, `partial` is the step's own chain. */
static void run_row(const fused64_block *block, int index_in_step, size_t row, doubles *c,
                    doubles *partial)
{
    const tcemu_unit *unit = block->rules.unit;
    bool c_waits = unit->c_join == TCEMU_C_AFTER_STEP;
    if (c_waits && index_in_step == 0)
        memset(partial, 0, ROW_VECTORS * sizeof *partial);
    for (size_t first = 0; first < ROW_VECTORS; first += AT_ONCE)
        run_block(block, row, first, (c_waits ? partial : c) + first);
    if (!c_waits || index_in_step + 1 < unit->blocks_per_step)
        return;
    /* 53 bits are more than twice 24, so the sum of two f32 values may be rounded twice. */
    for (size_t v = 0; v < ROW_VECTORS; v++)
        c[v] = round_result(c_as_read(c[v], &block->rules) + partial[v], &block->ieee_rules);
}

void ISA(run_fused64_rows)(const micro_tile *tile, uint64_t rows)
{
    const tcemu_unit *unit = tile->unit;
    size_t size = (size_t)unit->block_size;
    doubles *planes = tile->scratch;
    doubles *b_planes = planes + 2 * size * ROW_VECTORS;
    doubles *c = b_planes + 2 * size * ROW_VECTORS;
    doubles *partial = c + (size_t)WIDTH * ROW_VECTORS;
    const fused64_block block = {
        .a = (const double *)planes,
        .a_powers = (const double *)(planes + size * ROW_VECTORS),
        .b = b_planes,
        .b_powers = b_planes + size * ROW_VECTORS,
        .size = size,
        .rules = fused64_rules_for(unit),
        .ieee_rules = result_rules_for(unit, tcemu_formats[unit->accumulator].fraction_bits,
                                       TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE)};

    for (size_t row = 0; row < tile->a->lanes; row++) {
        if (rows >> row & 1)
            load_row_as_doubles(tile, row, c + row * ROW_VECTORS);
    }
    for (size_t index = 0; index < tile->blocks; index++) {
        widen_block(tile, true, index, tcemu_divide_up(tile->a->lanes, DOUBLE_LANES), planes,
                    planes + size * ROW_VECTORS);
        widen_block(tile, false, index, ROW_VECTORS, b_planes, b_planes + size * ROW_VECTORS);
        for (size_t row = 0; row < tile->a->lanes; row++) {
            if (rows >> row & 1)
                run_row(&block, (int)index % unit->blocks_per_step, row, c + row * ROW_VECTORS,
                        partial + row * ROW_VECTORS);
        }
    }
    floats nans = unit_nans(unit);
    for (size_t row = 0; row < tile->a->lanes; row++) {
        if (rows >> row & 1)
            store_results(tile, row, c + row * ROW_VECTORS, nans);
    }
    tile->worker->counts.in_64_bits += (uint64_t)__builtin_popcountll(rows);
}

static void run(const micro_tile *tile)
{
    ISA(run_fused64_rows)(tile, first_rows(tile->a->lanes));
}

static const micro_kernel micro = {.block_multiple = 1, .run = run};
const tcemu_path ISA(fused64_path) = VECTOR_PATH(accepts, &micro);
