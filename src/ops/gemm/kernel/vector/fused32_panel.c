/* Scales a panel for the fused32 path. */
#include "ops/gemm/kernel/vector/fused32.h"

enum {
    /* Any element of 8 bits times a block scale within 2^+-this is a normal f32. */
    MOST_SCALE_EXPONENT = 100,
    /* Elements within so many binades of their lanes' largest give terms that do not underflow. */
    MOST_SPREAD = 45,
    /* One this far below gives less than half of the last bit kept, wherever E is trusted. */
    NEGLIGIBLE_DISTANCE = 93,
    SAMPLE_STEP = 5
};

typedef struct source {
    ints smallest_normal;
    const floats *values, *scales;
    size_t depth, vectors;
    int top; /* The exponent that each lane's largest element is scaled to. */
} source;

static void mark_special(panel *packed, size_t vector, ints special)
{
    for (size_t i = 0; i < LANES && vector * LANES + i < packed->lanes; i++)
        packed->fused32.special_lanes |= (uint64_t)(special[i] & 1) << (vector * LANES + i);
}

/* Bits whose field is the exponent that the unit gives an element times its block scale. */
INLINE ints scaled_nominal_bits(const source *in, size_t at)
{
    return (ints)((floats)max_ints(magnitude_bits(in->values[at]), in->smallest_normal) *
                  in->scales[at]);
}

/* The bits of each lane's largest magnitude. A NaN or extreme scale gives an infinity's. */
INLINE ints largest_bits(const source *in, size_t vector, bool has_scales)
{
    ints most = {0};
    for (size_t at = vector; at < in->depth * VECTORS; at += VECTORS) {
        ints magnitude = magnitude_bits(in->values[at]);
        if (has_scales) {
            floats scale = in->scales[at];
            ints extreme = (words)scale - FIELD(F32_BIAS - MOST_SCALE_EXPONENT) >
                           FIELD(2 * MOST_SCALE_EXPONENT);
            ints unusual = is_nan(scale) | (extreme & (magnitude != 0));
            magnitude = (scaled_nominal_bits(in, at) & (magnitude != 0) & INT32_MAX) |
                        (unusual & (int32_t)F32_EXPONENT);
        }
        most = max_ints(most, magnitude);
    }
    return most;
}

/* Finds each lane's shift. Returns the exponent fields of the lanes' largest elements. */
INLINE ints find_shifts(const source *in, size_t vector, panel *packed, bool has_scales)
{
    ints most = largest_bits(in, vector, has_scales);
    ints special = most >= (int32_t)F32_EXPONENT;
    ints field = max_ints(has_scales ? most : max_ints(most, in->smallest_normal),
                          all_ints((int32_t)FIELD(LEAST_LANE_FIELD))) >>
                 F32_FRACTION_BITS;
    field = (ints)choose((most == 0) | special, all_words(F32_BIAS), (words)field);
    ints shifts = in->top + F32_BIAS - field;
    packed->fused32.shifts[vector] = shifts;
    for (size_t i = 0; i < LANES && vector * LANES + i < packed->lanes; i++) {
        packed->fused32.least_shift =
            shifts[i] < packed->fused32.least_shift ? shifts[i] : packed->fused32.least_shift;
        packed->fused32.most_shift =
            shifts[i] > packed->fused32.most_shift ? shifts[i] : packed->fused32.most_shift;
    }
    if (any(special))
        mark_special(packed, vector, special);
    return field;
}

INLINE void scale_lanes(const source *in, panel *packed, bool is_a, bool has_scales)
{
    words *bytes = (words *)packed->fused32.exponents;
    ints top_fields[VECTORS] = {0};
    ints farthest[VECTORS] = {0};
    scaling factors[VECTORS] = {0};
    for (size_t v = 0; v < in->vectors; v++) {
        top_fields[v] = find_shifts(in, v, packed, has_scales);
        farthest[v] = all_ints(MOST_DISTANCE);
        if (!has_scales)
            farthest[v] =
                min_ints(farthest[v], top_fields[v] - (in->smallest_normal >> F32_FRACTION_BITS));
        factors[v] = scaling_by(packed->fused32.shifts[v]);
    }
    for (size_t at = 0; at < in->depth * VECTORS; at += VECTORS) {
        words b_bytes = {0};
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++) {
            if (is_a && v >= in->vectors)
                break;
            floats value = in->values[at + v];
            ints nominal = has_scales ? scaled_nominal_bits(in, at + v) : magnitude_bits(value);
            words distance =
                (words)min_ints(top_fields[v] - (nominal >> F32_FRACTION_BITS), farthest[v]);
            words zero = (words)(magnitude_bits(value) == 0);
            if (has_scales)
                value *= in->scales[at + v];
            ((floats *)packed->fused32.scaled)[at + v] = scaled(value, factors[v]);
            if (is_a)
                bytes[at + v] = ((TOP_FIELD - distance) & ~zero) * 0x01010101U;
            else
                b_bytes |= ((distance | zero) & 0xFF) << (8 * v);
        }
        if (!is_a)
            bytes[at / VECTORS] = b_bytes;
    }
}

/* Bounds each block's sum from A alone. In units of the last bit kept, each product is below
 * 2^(F+1) times its A's significand, and c is below 2^(F+1). */
static bool may_pass_32_bits(const micro_tile *tile, const floats *values)
{
    const int32_t one = 1 << F32_FRACTION_BITS;
    int64_t room = (INT64_C(1) << (30 - term_width(tile->unit))) - 1 - tile->unit->block_size;
    if (room >= tile->unit->block_size)
        return false;
    if (room < 0)
        return true;
    ints most = {0};
    for (size_t block = 0; block < tile->blocks; block++) {
        ints fractions = {0};
        for (size_t i = 0; i < tile->block_depth; i++, values += VECTORS)
            fractions += (ints)*values & (one - 1);
        most = max_ints(most, fractions);
    }
    /* A subnormal's significand is below 1, so its normalised one bounds it too. */
    return any(most > (int32_t)room * one);
}

/* For a unit that needs tiny terms, sends lanes whose products could underflow to fused64. */
static void watch_tiny_elements(const source *in, size_t vector, panel *packed,
                                bool keeps_magnitudes)
{
    ints tiny = {0};
    for (size_t at = vector; at < in->depth * VECTORS; at += VECTORS) {
        ints magnitude = magnitude_bits(((const floats *)packed->fused32.scaled)[at]);
        tiny |= (magnitude < (int32_t)FIELD(F32_BIAS + in->top - MOST_SPREAD)) &
                (magnitude_bits(in->values[at]) != 0);
        if (keeps_magnitudes)
            ((ints *)packed->fused32.exponents)[at] = magnitude;
    }
    mark_special(packed, vector, tiny);
}

/* Puts A in the form that an integer addition scales: see drops_tiny_terms. */
static void prepare_for_adds(const source *in, size_t vector, panel *packed)
{
    const ints least = all_ints((int32_t)FIELD(F32_BIAS + in->top - NEGLIGIBLE_DISTANCE));
    words *bits = (words *)packed->fused32.scaled;
    for (size_t at = vector; at < in->depth * VECTORS; at += VECTORS) {
        ints magnitude = max_ints(magnitude_bits((floats)bits[at]), least);
        bits[at] = ((words)magnitude | (bits[at] & F32_SIGN)) - FIELD(F32_BIAS);
    }
}

/* By a sample of the first lanes. Half of what a ReLU gives is zero, or more. */
static bool has_many_zeros(const micro_tile *tile, const source *in, size_t lanes)
{
    if (tile->block_depth < LEAST_MASKED_BLOCK || tile->block_depth > MOST_MASKED_BLOCK ||
        tile->unit->term_rounding != TCEMU_TOWARD_ZERO)
        return false;
    ints counts = {0};
    for (size_t position = 0; position < in->depth; position += SAMPLE_STEP)
        counts -= in->values[position * VECTORS] == 0;
    size_t zeros = 0;
    lanes = tcemu_smaller(lanes, LANES);
    for (size_t i = 0; i < lanes; i++)
        zeros += (size_t)counts[i];
    return 100 * zeros >=
           TCEMU_PERCENT_WORTH_SKIPPING * tcemu_divide_up(in->depth, SAMPLE_STEP) * lanes;
}

static void find_nonzeros(const micro_tile *tile, const source *in, size_t vector, panel *packed)
{
    const floats *value = in->values + vector;
    for (size_t block = 0; block < tile->blocks; block++) {
        ints mask = {0};
        ints bit = all_ints(1);
        for (size_t i = 0; i < tile->block_depth; i++, value += VECTORS, bit += bit)
            mask |= bit & (*value != 0);
        store_halves(&packed->fused32.nonzeros[block][vector * LANES], (words)mask);
    }
}

void ISA(prepare_fused32_panel)(const micro_tile *tile, panel *packed, bool is_a)
{
    const tcemu_unit *unit = tile->unit;
    tcemu_format format = unit->widen_to ? unit->widen_to : is_a ? unit->a_format : unit->b_format;
    const source in = {.values = (const floats *)packed->values,
                       .scales = (const floats *)packed->scales,
                       .depth = tile->blocks * tile->block_depth,
                       .vectors = is_a ? tcemu_divide_up(packed->lanes, LANES) : VECTORS,
                       .smallest_normal =
                           all_ints((int32_t)FIELD(tcemu_min_exponent(format) + F32_BIAS)),
                       .top = is_a ? A_TOP_EXPONENT : B_TOP_EXPONENT};
    packed->fused32.least_shift = INT32_MAX;
    packed->fused32.most_shift = INT32_MIN;
    packed->fused32.special_lanes = 0;
    packed->fused32.may_pass_32_bits = false;
    packed->fused32.skips_zeros = is_a && has_many_zeros(tile, &in, packed->lanes);
    if (unit->scale_format)
        scale_lanes(&in, packed, is_a, true);
    else if (is_a)
        scale_lanes(&in, packed, true, false);
    else
        scale_lanes(&in, packed, false, false);
    for (size_t v = 0; v < in.vectors; v++) {
        packed->fused32.may_pass_32_bits |= is_a && may_pass_32_bits(tile, in.values + v);
        if (packed->fused32.skips_zeros)
            find_nonzeros(tile, &in, v, packed);
        if (needs_tiny_terms(unit))
            watch_tiny_elements(&in, v, packed, unit->normalize_products);
        if (is_a && drops_tiny_terms(unit->term_rounding))
            prepare_for_adds(&in, v, packed);
    }
}
