#include "ops/gemm/filter/bound.h"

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
           unit->c_join == TCEMU_C_WITH_PRODUCTS && !unit->sparsity && !unit->scale_format &&
           (size == 4 || size == 8 || size == 16 || size == 32);
}

static bool truncates_to_f32(const tcemu_unit *unit)
{
    return unit->accumulator == TCEMU_F32 && !unit->c_format && !unit->d_format &&
           unit->rounding == TCEMU_TOWARD_ZERO &&
           tcemu_result_bits(unit) == tcemu_formats[TCEMU_F32].fraction_bits;
}

bool tcemu_has_bound(const tcemu_unit *unit)
{
    return is_one_plain_block(unit) && truncates_to_f32(unit) && is_short(unit->a_format) &&
           is_short(unit->b_format) && !unit->widen_to && !unit->flush_inputs &&
           !unit->normalize_products && unit->term_rounding == TCEMU_TOWARD_ZERO &&
           unit->fraction_bits >= 23 && unit->fraction_bits <= 25 &&
           unit->carry_bits == TCEMU_UNLIMITED && unit->exponent_floor <= TCEMU_LEAST_EXPONENT;
}

tcemu_bound tcemu_bound_of(const tcemu_unit *unit)
{
    const int size = unit->block_size;
    const int blocks = size < TCEMU_CHUNK ? TCEMU_CHUNK / size : 1;
    const float u = 0x1p-24F * TCEMU_BOUND_MARGIN;
    const float q = ldexpf(TCEMU_BOUND_MARGIN, -unit->fraction_bits);
    const float of_c = (float)size * q + 2 * u;
    tcemu_bound bound = {.of_totals = (float)blocks * of_c + u,
                         .of_largest = (float)(blocks * (size + 1)) * q};
    for (int i = 0; i < TCEMU_CHUNK; i += 2) {
        int ends_before = i / size;
        bound.of_pairs[i / 2] = (float)(TCEMU_CHUNK - i) * u + (float)ends_before * of_c;
    }
    return bound;
}
