/* The vector path of staged units: which it takes, their panels, and the common case. */
#include "ops/gemm/kernel/vector/staged.h"

#include "base/error.h"
#include "ops/gemm/kernel/vector/paths.h"

enum {
    NORMALIZED_BITS = STAGED_BITS + GUARD_BITS - 1,
    MOST_HEADROOM = 3,
    /* From this E up, a total that is not zero is a normal f32. */
    LEAST_NORMAL_FIELD = 1 + STAGED_BITS + GUARD_BITS,
    /* A product with a zero factor is below all others, unless it is 0 x infinity. */
    ZERO_EXPONENT = -1000,
    SPECIAL_EXPONENT = 3000,
    /* Factors with exponents in this range have normal products, whose scales are normal too. */
    LEAST_SCALED = -50,
    MOST_SCALED = 60
};

/* The ways of grouping a block's products that AMD's units have. */
enum {
    EIGHTS,
    FOURS,
    EVEN_AND_ODD,
    SINGLES,
    TWO_PAIRS,
    TWO_FOURS
};

static const staged_layout layouts[] = {
    [EIGHTS] = {8, 8, TCEMU_TOWARD_ZERO, .guarded = true},
    [FOURS] = {4, 4, TCEMU_TOWARD_ZERO, .guarded = true},
    [EVEN_AND_ODD] = {16, 8, TCEMU_TOWARD_ZERO, .guarded = true},
    [SINGLES] = {2, 1, TCEMU_TOWARD_ZERO, .inverts = true},
    [TWO_PAIRS] = {4, 2, TCEMU_DOWN, .guarded = false},
    [TWO_FOURS] = {8, 4, TCEMU_DOWN, .guarded = false},
};

static bool has_layout(const tcemu_unit *unit, staged_layout wanted)
{
    int group = unit->stage_size ? unit->stage_size : unit->block_size;
    tcemu_stage_join join = wanted.guarded ? TCEMU_JOIN_BEFORE_C : TCEMU_JOIN_WITH_C;
    bool groups_fit = group == unit->block_size ||
                      (unit->stage_join == join && !unit->stage_alternates == !wanted.guarded);
    return unit->block_size == wanted.block && group == wanted.group && groups_fit &&
           unit->term_rounding == (int)wanted.term_rounding &&
           (unit->join_rounding == TCEMU_JOIN_ONES_COMPLEMENT) == wanted.inverts &&
           unit->sum_guard_bits == (wanted.guarded ? GUARD_BITS : 0) &&
           unit->normalized_bits == (wanted.guarded ? NORMALIZED_BITS : 0) &&
           unit->c_headroom <= (wanted.guarded ? 0 : MOST_HEADROOM) &&
           (!wanted.guarded || unit->accumulator == TCEMU_F32);
}

/* The index of the unit's layout, or if it has none of them, their count. */
static size_t layout_of(const tcemu_unit *unit)
{
    size_t index = 0;
    while (index < TCEMU_COUNT(layouts) && !has_layout(unit, layouts[index]))
        index++;
    return index;
}

static bool has_known_rounding(const tcemu_unit *unit)
{
    if (tcemu_result_bits(unit) != tcemu_formats[unit->accumulator].fraction_bits ||
        unit->overflow == TCEMU_OVERFLOW_SATURATE)
        return false;
    if (unit->accumulator == TCEMU_BF16)
        return unit->round_through == TCEMU_F32 && unit->rounding == TCEMU_TOWARD_ZERO;
    if (unit->round_through || unit->rounding != TCEMU_NEAREST_EVEN)
        return false;
    if (unit->accumulator == TCEMU_F16)
        return tcemu_format_holds(TCEMU_F16, unit->a_format) &&
               tcemu_format_holds(TCEMU_F16, unit->b_format) && !unit->flush_inputs &&
               !unit->flush_c && !unit->flush_outputs && !unit->signed_underflow &&
               !unit->product_overflow;
    return unit->accumulator == TCEMU_F32;
}

static bool accepts(const tcemu_unit *unit)
{
    return unit->summation == TCEMU_SUM_STAGED && ISA(can_pack)(unit) && !unit->widen_to &&
           tcemu_format_holds(TCEMU_TF32, unit->a_format) &&
           tcemu_format_holds(TCEMU_TF32, unit->b_format) && unit->fraction_bits == STAGED_BITS &&
           unit->c_join == TCEMU_C_WITH_PRODUCTS && !unit->normalize_products &&
           unit->exponent_floor == TCEMU_NO_FLOOR && unit->carry_bits == TCEMU_UNLIMITED &&
           has_known_rounding(unit) && layout_of(unit) < TCEMU_COUNT(layouts);
}

/* In two halves, as the power itself may be no normal number. */
INLINE floats times_power_of_two(floats values, ints exponents)
{
    ints half = exponents >> 1;
    return values * powers_of_two(half) * powers_of_two(exponents - half);
}

/* Scales the panel so that its finite values lie from LEAST_SCALED to MOST_SCALED, if they can. */
static void scale_values(panel *packed, size_t depth, size_t vectors, ints lows, ints highs)
{
    int low = F32_BIAS;
    int high = -F32_BIAS;
    for (int lane = 0; lane < LANES; lane++) {
        low = lows[lane] < low ? lows[lane] : low;
        high = highs[lane] > high ? highs[lane] : high;
    }
    packed->staged.is_scaled = high - low <= MOST_SCALED - LEAST_SCALED;
    packed->staged.scale_exponent =
        low < LEAST_SCALED || high > MOST_SCALED ? high - MOST_SCALED : 0;
    floats *values = (floats *)packed->values;
    for (size_t position = 0; packed->staged.scale_exponent && position < depth; position++) {
        for (size_t i = position * VECTORS; i < position * VECTORS + vectors; i++)
            values[i] = times_power_of_two(values[i], all_ints(-packed->staged.scale_exponent));
    }
}

/* Splits the values into significands and exponents, as staged_factors has them. */
static void split(const micro_tile *tile, panel *packed, bool is_a)
{
    int least = tcemu_min_exponent(is_a ? tile->unit->a_format : tile->unit->b_format);
    size_t vectors = is_a ? tcemu_divide_up(packed->lanes, LANES) : VECTORS;
    size_t depth = tile->blocks * tile->block_depth;
    ints lows = all_ints(SPECIAL_EXPONENT);
    ints highs = all_ints(ZERO_EXPONENT);
    for (size_t position = 0; position < depth; position++) {
        for (size_t i = position * VECTORS; i < position * VECTORS + vectors; i++) {
            floats values = ((floats *)packed->values)[i];
            ints field = exponent_bits(values) >> F32_FRACTION_BITS;
            ints exponents = max_ints(field - F32_BIAS, all_ints(least));
            ((floats *)packed->staged.significands)[i] =
                times_power_of_two(values, (is_a ? STAGED_BITS : 0) - exponents);
            ints as_low =
                (ints)choose(field == 0xFF, all_words(SPECIAL_EXPONENT), (words)exponents);
            ints as_high = (ints)choose(values == 0, (words)all_ints(ZERO_EXPONENT), (words)as_low);
            ((ints *)packed->staged.exponents)[i] = as_high + (is_a ? 0 : F32_BIAS);
            lows = min_ints(lows, as_low + ((values == 0) & SPECIAL_EXPONENT));
            highs = max_ints(highs, as_high - ((field == 0xFF) & 2 * SPECIAL_EXPONENT));
        }
    }
    if (tile->unit->sum_guard_bits)
        scale_values(packed, depth, vectors, lows, highs);
}

/* One group for a whole row. With scaled values, cutting toward zero is a conversion. */
INLINE void add_scaled_groups(const panel *a, const panel *b, size_t at, size_t row,
                              staged_layout layout, int group,
                              aligned_sum sums[VECTORS][MOST_GROUPS])
{
    ints fields[VECTORS];
    UNROLLED_FOR (int i = 0; i < layout.group; i++) {
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++) {
            ints field = field_at(factors_at(a, b, at, row, v), position_in(layout, group, i));
            fields[v] = i ? max_ints(fields[v], field) : field;
            KEEP_IN_REGISTER(fields[v]);
        }
    }
    /* Less a field E, this is the field of the power of two that turns products into units. */
    int32_t mirror =
        2 * F32_BIAS + STAGED_BITS + a->staged.scale_exponent + b->staged.scale_exponent;
    floats scales[VECTORS];
    ints units[VECTORS] = {0};
    UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
        scales[v] = power_at_field(min_ints(mirror - fields[v], all_ints(2 * F32_BIAS)));
    UNROLLED_FOR (int i = 0; i < layout.group; i++) {
        size_t place = at + (size_t)position_in(layout, group, i) * WIDTH;
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++) {
            floats product = all_floats(a->values[place + row]) * ((floats *)&b->values[place])[v];
            units[v] = add_wrapping(units[v], truncate_to_ints(product * scales[v]));
            KEEP_IN_REGISTER(units[v]);
        }
    }
    UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
        sums[v][group] = (aligned_sum){units[v], fields[v]};
}

/* Not inlined, as it is seldom needed and would take long to compile. */
__attribute__((noinline)) static aligned_sum add_unscaled_group(staged_factors factors,
                                                                staged_layout layout, int group)
{
    return add_group(factors, layout, group);
}

INLINE void add_groups(const panel *a, const panel *b, size_t at, size_t row, staged_layout layout,
                       int group, aligned_sum sums[VECTORS][MOST_GROUPS])
{
    if (layout.guarded && a->staged.is_scaled && b->staged.is_scaled) {
        add_scaled_groups(a, b, at, row, layout, group, sums);
    } else if (layout.guarded) {
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
            sums[v][group] = add_unscaled_group(factors_at(a, b, at, row, v), layout, group);
    } else {
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
            sums[v][group] = add_group(factors_at(a, b, at, row, v), layout, group);
    }
}

/* The total's units, rounded to f32's precision. */
INLINE floats round_units(ints units, ints guard, staged_layout layout)
{
    if (!layout.guarded)
        return to_floats(units);
    return fma_floats(low_part(units, guard), all_floats(1.0F / (1 << GUARD_BITS)),
                      high_part(units));
}

INLINE floats round_common(aligned_sum total, ints guard, const staged_rules *rules)
{
    if (rules->into_f16)
        return round_to_f16(total);
    return round_units(total.units, guard, rules->layout) *
           power_at_field(total.field - STAGED_BITS);
}

/* Rounds totals that give zeros, tiny normal numbers or flushed ones, and sets `rare` for any that
 * gives a subnormal. It forms no subnormal, which CPUs are slow at. */
INLINE floats round_near_zero(aligned_sum total, ints guard, const staged_rules *rules, ints *rare)
{
    if (rules->into_f16)
        return round_to_f16(total);
    floats rounded = round_units(total.units, guard, rules->layout);
    ints scale = total.field - (F32_BIAS + STAGED_BITS);
    ints is_zero = rounded == 0;
    ints is_tiny = (exponent_bits(rounded) >> F32_FRACTION_BITS) + scale < 1;
    if (rules->layout.guarded || !rules->flushes_results)
        *rare |= is_tiny & ~is_zero;
    words scaled = (words)rounded + (words)power_at_field(scale);
    return (floats)choose(is_tiny | is_zero, (words)rounded & F32_SIGN, scaled) + rules->zero;
}

INLINE floats truncate_to_bf16(floats values)
{
    return (floats)((words)values & 0xFFFF0000U);
}

INLINE void run_row(const micro_tile *tile, size_t at, size_t row, const staged_rules *rules)
{
    const staged_layout layout = rules->layout;
    floats *c = tile_row(tile, row);
    /* First, so that its long chain of operations runs beside the products. */
    aligned_sum terms[VECTORS];
    UNROLLED_FOR (size_t v = 0; v < VECTORS; v++) {
        terms[v] = read_c(c[v], rules);
        KEEP_IN_REGISTER(terms[v].units);
    }
    aligned_sum sums[VECTORS][MOST_GROUPS];
    add_groups(tile->a, tile->b, at, row, layout, 0, sums);
    if (layout.group < layout.block)
        add_groups(tile->a, tile->b, at, row, layout, 1, sums);
    if (rules->may_lose_c) {
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
            terms[v] = drop_lost_c(terms[v], c[v], sums[v], rules);
    }

    aligned_sum totals[VECTORS];
    ints guards[VECTORS];
    ints least = {0};
    ints most = {0};
    UNROLLED_FOR (size_t v = 0; v < VECTORS; v++) {
        totals[v] = add_to_c(sums[v], terms[v], rules, &guards[v]);
        least = v ? min_ints(least, totals[v].field) : totals[v].field;
        most = v ? max_ints(most, totals[v].field) : totals[v].field;
    }
    if (__builtin_expect(!any((least < LEAST_NORMAL_FIELD) | (most > MOST_COMMON_FIELD)), 1)) {
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
            c[v] = round_common(totals[v], guards[v], rules);
    } else {
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++) {
            ints rare = totals[v].field > MOST_COMMON_FIELD;
            floats result = round_near_zero(totals[v], guards[v], rules, &rare);
            if (any(rare)) {
                /* Copies, so that the originals can stay in registers. */
                staged_block block = {*rules,
                                      factors_at(tile->a, tile->b, at, row, v),
                                      {sums[v][0], sums[v][layout.group < layout.block]},
                                      terms[v]};
                result = ISA(rare_staged_block)(tile->unit, &block, c[v]);
            }
            c[v] = result;
        }
    }
    if (rules->into_bf16) {
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
            c[v] = truncate_to_bf16(c[v]);
    }
}

INLINE void run_blocks(const micro_tile *tile, staged_layout layout, bool into_f16)
{
    const tcemu_unit *unit = tile->unit;
    bool flushes_c = unit->flush_inputs || unit->flush_c;
    const staged_rules rules = {.layout = layout,
                                .into_f16 = into_f16,
                                .into_bf16 = !layout.guarded && unit->accumulator == TCEMU_BF16,
                                .headroom = layout.guarded ? 0 : unit->c_headroom,
                                .reach =
                                    unit->c_reach ? unit->c_reach + unit->c_headroom : INT32_MAX,
                                .least_kept_bits = flushes_c ? 1 << F32_FRACTION_BITS : 0,
                                .may_lose_c = flushes_c || unit->c_reach,
                                .flushes_results = unit->flush_outputs,
                                .zero = unit->signed_underflow ? -0.0F : 0.0F};
    /* Copies, so that the compiler need not reload them after each store to the tile. */
    const panel a = *tile->a;
    const panel b = *tile->b;
    micro_tile work = *tile;
    work.a = &a;
    work.b = &b;
    size_t step = (size_t)layout.block * WIDTH;
    for (size_t at = 0; at < work.blocks * step; at += step) {
        for (size_t row = 0; row < a.lanes; row++)
            run_row(&work, at, row, &rules);
    }
}

INLINE void run_layout(const micro_tile *tile, staged_layout layout)
{
    if (!layout.guarded && tile->unit->accumulator == TCEMU_F16)
        run_blocks(tile, layout, true);
    else
        run_blocks(tile, layout, false);
}

static void run(const micro_tile *tile)
{
    switch (layout_of(tile->unit)) {
    case EIGHTS:
        run_layout(tile, layouts[EIGHTS]);
        break;
    case FOURS:
        run_layout(tile, layouts[FOURS]);
        break;
    case EVEN_AND_ODD:
        run_layout(tile, layouts[EVEN_AND_ODD]);
        break;
    case SINGLES:
        run_layout(tile, layouts[SINGLES]);
        break;
    case TWO_PAIRS:
        run_layout(tile, layouts[TWO_PAIRS]);
        break;
    default:
        run_layout(tile, layouts[TWO_FOURS]);
    }
    tile->worker->counts.in_32_bits += tile->a->lanes;
}

static const micro_kernel micro = {.block_multiple = 1, .prepare = split, .run = run};
const tcemu_path ISA(staged_path) = VECTOR_PATH(accepts, &micro);
