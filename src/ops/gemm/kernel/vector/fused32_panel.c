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
INLINE void find_largest_bits(const source *in, bool has_scales, ints most[VECTORS])
{
    for (size_t first = 0; first < in->depth * VECTORS; first += VECTORS) {
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++) {
            if (v >= in->vectors)
                break;
            ints magnitude = magnitude_bits(in->values[first + v]);
            if (has_scales) {
                floats scale = in->scales[first + v];
                ints extreme = (words)scale - FIELD(F32_BIAS - MOST_SCALE_EXPONENT) >
                               FIELD(2 * MOST_SCALE_EXPONENT);
                ints unusual = is_nan(scale) | (extreme & (magnitude != 0));
                magnitude = (scaled_nominal_bits(in, first + v) & (magnitude != 0) & INT32_MAX) |
                            (unusual & (int32_t)F32_EXPONENT);
            }
            most[v] = max_ints(most[v], magnitude);
        }
    }
}

/* Finds each lane's shift. Returns the exponent fields of the lanes' largest elements. */
INLINE ints find_shifts(const source *in, size_t vector, ints most, panel *packed, bool has_scales)
{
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

/* How one vector of lanes is scaled. */
typedef struct lane_scaling {
    ints top_fields, farthest;
    scaling factors;
} lane_scaling;

INLINE void choose_scalings(const source *in, panel *packed, bool has_scales, lane_scaling *by)
{
    ints most[VECTORS] = {0};
    find_largest_bits(in, has_scales, most);
    for (size_t v = 0; v < in->vectors; v++) {
        by[v].top_fields = find_shifts(in, v, most[v], packed, has_scales);
        by[v].farthest = all_ints(MOST_DISTANCE);
        if (!has_scales)
            by[v].farthest = min_ints(
                by[v].farthest, by[v].top_fields - (in->smallest_normal >> F32_FRACTION_BITS));
        by[v].factors = scaling_by(packed->fused32.shifts[v]);
    }
}

INLINE words exponent_byte(const source *in, size_t at, lane_scaling by, bool has_scales)
{
    ints magnitude = magnitude_bits(in->values[at]);
    ints nominal = has_scales ? scaled_nominal_bits(in, at) : magnitude;
    ints distance = min_ints(by.top_fields - (nominal >> F32_FRACTION_BITS), by.farthest);
    return (words)((TOP_BYTE - distance) & ~(magnitude == 0));
}

INLINE floats scaled_value(const source *in, size_t at, lane_scaling by, bool has_scales)
{
    floats value = in->values[at];
    if (has_scales)
        value *= in->scales[at];
    return scaled(value, by.factors);
}

INLINE void scale_b(source in, panel *packed, bool has_scales)
{
    lane_scaling by[VECTORS];
    in.vectors = VECTORS;
    choose_scalings(&in, packed, has_scales, by);
    floats *values = (floats *)packed->fused32.scaled;
    words *exponents = (words *)packed->fused32.exponents;
    for (size_t at = 0; at < in.depth * VECTORS; at += VECTORS) {
        words bytes = {0};
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++) {
            bytes |= exponent_byte(&in, at + v, by[v], has_scales) << (8 * v);
            values[at + v] = scaled_value(&in, at + v, by[v], has_scales);
        }
        *exponents++ = bytes;
    }
}

/* Puts A in the form that an integer addition scales: see drops_tiny_terms. */
INLINE floats for_adds(floats values)
{
    const ints least = all_ints((int32_t)FIELD(F32_BIAS + A_TOP_EXPONENT - NEGLIGIBLE_DISTANCE));
    words magnitude = (words)max_ints(magnitude_bits(values), least);
    return (floats)((magnitude | ((words)values & F32_SIGN)) - FIELD(F32_BIAS));
}

/* Lists the rows of each run of ROWS_AT_ONCE by how many elements they have that are not zero. The
 * CPU then foresees where a row's loop ends. A row's number stands above its bits. */
static void list_by_count(const uint32_t *masks, size_t lanes, uint32_t *list)
{
    for (size_t first = 0; first < lanes; first += ROWS_AT_ONCE) {
        const size_t rows = tcemu_smaller(ROWS_AT_ONCE, lanes - first);
        uint8_t places[MOST_MASKED_BLOCK + 2] = {0};
        uint8_t counts[ROWS_AT_ONCE];
        uint8_t ranks[ROWS_AT_ONCE];
        for (size_t row = 0; row < rows; row++) {
            counts[row] = (uint8_t)__builtin_popcount(masks[first + row]);
            ranks[row] = places[counts[row] + 1]++;
        }
        UNROLLED_FOR (size_t count = 1; count <= MOST_MASKED_BLOCK; count++)
            places[count] += places[count - 1];
        for (size_t row = 0; row < rows; row++)
            list[first + places[counts[row]] + ranks[row]] =
                (uint32_t)row << MOST_MASKED_BLOCK | masks[first + row];
    }
}

/* Returns the largest sum of the fractions in a block of each lane. */
INLINE ints scale_a(const micro_tile *tile, source in, panel *packed, bool has_scales)
{
    const bool is_ready = !needs_tiny_terms(tile->unit);
    const size_t block_size = tile->block_depth * VECTORS;
    lane_scaling by[VECTORS];
    choose_scalings(&in, packed, has_scales, by);
    floats *values = (floats *)packed->fused32.scaled;
    words *exponents = (words *)packed->fused32.exponents;
    ints most = {0};
    for (size_t block = 0; block < tile->blocks; block++) {
        words masks[VECTORS];
        for (size_t v = 0; v < in.vectors; v++) {
            const lane_scaling own = by[v];
            words fractions = {0};
            words mask = {0};
            words bit = all_words(1);
            for (size_t at = block * block_size + v; at < (block + 1) * block_size; at += VECTORS) {
                words byte = exponent_byte(&in, at, own, has_scales);
                floats value = scaled_value(&in, at, own, has_scales);
                fractions += (words)in.values[at] & (FIELD(1) - 1);
                mask |= bit & ~(words)(magnitude_bits(in.values[at]) == 0);
                bit += bit;
                exponents[at] = byte * 0x01010101U;
                values[at] = is_ready ? for_adds(value) : value;
            }
            masks[v] = mask;
            most = max_ints(most, (ints)fractions);
        }
        if (packed->fused32.skips_zeros)
            list_by_count((const uint32_t *)masks, packed->lanes, packed->fused32.nonzeros[block]);
    }
    return most;
}

/* Bounds each block's sum from A alone. In units of the last bit kept, each product is below
 * 2^(F+1) times its A's significand, and c is below 2^(F+1). */
static bool may_pass_32_bits(const tcemu_unit *unit, ints fractions)
{
    int64_t room = (INT64_C(1) << (30 - term_width(unit))) - 1 - unit->block_size;
    if (room >= unit->block_size)
        return false;
    /* A subnormal's significand is below 1, so its normalised one bounds it too. */
    return room < 0 || any(fractions > (int32_t)FIELD(room));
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
    if (is_a)
        packed->fused32.may_pass_32_bits =
            may_pass_32_bits(unit, unit->scale_format ? scale_a(tile, in, packed, true)
                                                      : scale_a(tile, in, packed, false));
    else if (unit->scale_format)
        scale_b(in, packed, true);
    else
        scale_b(in, packed, false);
    for (size_t v = 0; v < in.vectors && needs_tiny_terms(unit); v++) {
        watch_tiny_elements(&in, v, packed, unit->normalize_products);
        floats *values = (floats *)packed->fused32.scaled;
        for (size_t at = v;
             is_a && drops_tiny_terms(unit->term_rounding) && at < in.depth * VECTORS;
             at += VECTORS)
            values[at] = for_adds(values[at]);
    }
}
