#include "ops/gemm/filter/bound.h"

#include "base/sizes.h"

#include <math.h>

/* f32 holds its values, and the product of any two. */
static bool is_short(tcemu_format format)
{
    return tcemu_format_holds(TCEMU_TF32, format);
}

static bool is_one_plain_block(const tcemu_unit *unit)
{
    int size = unit->block_size;
    return unit->summation == TCEMU_SUM_FUSED && unit->blocks_per_step == 1 &&
           unit->c_join == TCEMU_C_WITH_PRODUCTS && !unit->sparsity && !unit->group_size &&
           (size == 4 || size == 8 || size == 16 || size == 32);
}

static bool has_plain_scales_or_none(const tcemu_unit *unit)
{
    return !unit->scale_format ||
           (unit->scale_format == TCEMU_UE8M0 && unit->scale_block == TCEMU_BOUNDED_SCALE_BLOCK &&
            unit->block_size == unit->scale_block);
}

static bool truncates_to_f32(const tcemu_unit *unit)
{
    return unit->accumulator == TCEMU_F32 && !unit->c_format && !unit->d_format &&
           unit->rounding == TCEMU_TOWARD_ZERO &&
           tcemu_result_bits(unit) == tcemu_formats[TCEMU_F32].fraction_bits;
}

bool tcemu_has_bound(const tcemu_unit *unit)
{
    return is_one_plain_block(unit) && has_plain_scales_or_none(unit) && truncates_to_f32(unit) &&
           is_short(unit->a_format) && is_short(unit->b_format) && !unit->widen_to &&
           !unit->flush_inputs && !unit->normalize_products &&
           unit->term_rounding == TCEMU_TOWARD_ZERO && unit->fraction_bits >= 23 &&
           unit->fraction_bits <= 25 && unit->carry_bits == TCEMU_UNLIMITED &&
           unit->exponent_floor <= TCEMU_LEAST_EXPONENT;
}

static const float u = 0x1p-24F * TCEMU_BOUND_MARGIN;

/* K and r. */
static float loss_of_c(const tcemu_unit *unit)
{
    return (float)unit->block_size * ldexpf(TCEMU_BOUND_MARGIN, -unit->fraction_bits) + 2 * u;
}

static int blocks_a_chunk(const tcemu_unit *unit)
{
    return tcemu_max(TCEMU_CHUNK / unit->block_size, 1);
}

/* The part that does not depend on the fast sum. */
static tcemu_bound bound_of_unit(const tcemu_unit *unit, size_t chunks)
{
    const int blocks = blocks_a_chunk(unit);
    const float q = ldexpf(TCEMU_BOUND_MARGIN, -unit->fraction_bits);
    tcemu_bound bound = {.of_totals = (float)blocks * loss_of_c(unit),
                         .of_largest = (float)(blocks * (unit->block_size + 1)) * q,
                         .least_squared_norm = (float)chunks * u * TCEMU_LEAST_SQUARED_SIZE};
    for (int i = 0; i < TCEMU_CHUNK; i += 2) {
        int ends_before = i / unit->block_size;
        bound.of_pairs[i / 2] = (float)ends_before * loss_of_c(unit);
    }
    return bound;
}

tcemu_bound tcemu_bound_of_floats(const tcemu_unit *unit, size_t chunks, int run)
{
    const int runs = TCEMU_CHUNK / run;
    tcemu_bound bound = bound_of_unit(unit, chunks);
    bound.of_totals += (float)runs * u;
    for (int i = 0; i < TCEMU_CHUNK; i += 2) {
        int roundings = tcemu_min(run - 1, run - i % run) + i / run;
        bound.of_pairs[i / 2] += (float)roundings * u;
    }
    return bound;
}

tcemu_bound tcemu_bound_of_integers(const tcemu_unit *unit, size_t chunks)
{
    const float m = (float)chunks;
    const float n = m * (float)blocks_a_chunk(unit);
    const float of_sizes = 1.375F * u + 0x1p-12F * ((16 * m + 1) * u + (n + 1) * loss_of_c(unit));
    tcemu_bound bound = bound_of_unit(unit, chunks);
    bound.of_totals += u;
    bound.least_squared_norm = m * of_sizes * TCEMU_LEAST_SQUARED_SIZE;
    for (int i = 0; i < TCEMU_CHUNK / 2; i++)
        bound.of_pairs[i] += of_sizes;
    return bound;
}
