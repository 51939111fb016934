/* The fused block of FP4 instructions: four groups of 16 products, each group's sum one term. E and
 * F are as in fused32.h.
 *
 * Twice an e2m1 element is an integer up to 12, so groups are summed on bytes. Within a slice, each
 * lane's scales are integers times one power of two, and so the block's four terms add up in 32-bit
 * lanes, to a multiple of a power of two, their "unit". Usually F is so large that nothing is cut,
 * and that sum fits an f32. One fused multiply-add then gives the result. A row of which that is
 * not certain is done in doubles, as fused64_groups does it. */
#include "ops/gemm/kernel/vector/fused64.h"
#include "ops/gemm/kernel/vector/slices.h"

enum {
    GROUPS = 4,
    GROUP_QUADS = QUADS / GROUPS,
    /* Added to B's integers, since one side of a product of bytes cannot be negative. */
    B_OFFSET = 12,
    /* Over how many binades a row's and a column's scales may lie, together. The sum is then at
     * most 64 x 12^2 x 15^2 x 2^10, which is below 2^31. */
    MOST_SPREAD = 10,
    /* The terms' exponents then lie at most so far above the unit's: see `describe_scales`. */
    MOST_RISE = MOST_SPREAD + 2 * (3 + 1),
    /* A row's or a column's share of the unit's exponent. Results stay far from f32's limits. */
    LEAST_EXPONENT = -50,
    MOST_EXPONENT = 40,
    /* With fewer, a c that sets E is cut. With more, its bound would leave the range of f32. */
    LEAST_FRACTION_BITS = F32_FRACTION_BITS,
    MOST_FRACTION_BITS = 38
};

typedef int16_t halves __attribute__((vector_size(VECTOR_BYTES), may_alias));

typedef struct fp4_rules {
    fused64_rules wide;
    tcemu_format_info scale;
    int largest_scale; /* Its code. */
    int fraction_bits;
    uint32_t nan;
} fp4_rules;

/* A prepared slice. */
typedef struct fp4_lanes {
    words quads[QUADS];
    ints multipliers[GROUPS]; /* The scales as integers. B's are in both halves of a lane. */
    words starts[GROUPS];     /* For A: what takes B_OFFSET out of a group's sum, as a half. */
    words unit;               /* Its share of the unit's bits. The two are added. */
    ints spread;
    floats scales[GROUPS];
} fp4_lanes;

typedef struct fp4_b {
    fp4_lanes lanes[VECTORS];
    ints spread; /* The largest in each lane. */
} fp4_b;

static bool accepts(const tcemu_unit *unit)
{
    return ISA(can_slice)(unit) && ISA(fused64_groups_path).accepts(unit) &&
           unit->a_format == TCEMU_E2M1 && unit->b_format == TCEMU_E2M1 &&
           unit->block_size == SLICE_DEPTH && unit->group_size == SLICE_DEPTH / GROUPS &&
           tcemu_result_bits(unit) == F32_FRACTION_BITS &&
           unit->fraction_bits >= LEAST_FRACTION_BITS && unit->fraction_bits <= MOST_FRACTION_BITS;
}

static void set_up(const tcemu_unit *unit, void *rules)
{
    *(fp4_rules *)rules = (fp4_rules){fused64_rules_for(unit), tcemu_formats[unit->scale_format],
                                      (int)tcemu_largest_magnitude(unit->scale_format),
                                      unit->fraction_bits, ((words)unit_nans(unit))[0]};
}

/* The unit lies below the least exponent of a group that is not all zeros: by the scale's fraction
 * bits, and by one for the element's. */
INLINE void describe_scales(const fp4_rules *rules, const slice *codes, fp4_lanes *lanes, bool is_a)
{
    const int bits = rules->scale.fraction_bits;
    const int shift = __builtin_ctz((unsigned)rules->wide.unit->scale_block / 16);
    ints fields[GROUPS];
    ints significands[GROUPS];
    ints least = all_ints(UINT8_MAX);
    ints most = {0};
    ints has_nan = {0};
    UNROLLED_FOR (size_t group = 0; group < GROUPS; group++) {
        const words *quads = codes->quads + group * GROUP_QUADS;
        ints is_live = ((quads[0] | quads[1] | quads[2] | quads[3]) & all_bytes(7)) != 0;
        ints code = byte_at(codes->scales, group >> shift) &
                    ((1 << (rules->scale.exponent_bits + bits)) - 1);
        /* Only ue4m3 has subnormals. */
        ints field = max_ints(code >> bits, all_ints(bits > 0));
        ints significand = code - (field - 1) * (1 << bits);
        words power = (words)max_ints((ints)powers_of_two(field - rules->scale.bias - bits),
                                      (ints)all_floats(0x1p-127F));
        has_nan |= code > rules->largest_scale;
        lanes->scales[group] = choose_floats(code > rules->largest_scale, all_floats(NAN),
                                             to_floats(significand) * (floats)power);
        fields[group] = field & is_live;
        significands[group] = significand & is_live;
        least = min_ints(least, field | (~is_live & UINT8_MAX));
        most = max_ints(most, fields[group]);
    }
    /* Zeros have no unit. Any will do that leaves c within reach. */
    least = (ints)choose(least > most, all_words((uint32_t)rules->scale.bias - 4), (words)least);
    ints exponent = least - (rules->scale.bias + bits + 1);
    ints refused = has_nan | (exponent < LEAST_EXPONENT) | (exponent > MOST_EXPONENT);
    lanes->spread = max_ints(most - least, refused & (MOST_SPREAD + 1));
    lanes->unit = (words)(exponent + (is_a ? F32_BIAS : 0)) << F32_FRACTION_BITS;
    UNROLLED_FOR (size_t group = 0; group < GROUPS; group++) {
        words multiplier = (words)significands[group] << ((words)(fields[group] - least) & 15);
        lanes->multipliers[group] = (ints)(multiplier * (is_a ? 1U : 0x00010001U));
    }
}

INLINE words integers_of(words codes, int offset)
{
    static const uint8_t twice[16] = {0, 1,   2,   3,   4,   6,   8,   12,
                                      0, 255, 254, 253, 252, 250, 248, 244};
    return add_bytes(look_up_bytes(twice, codes & all_bytes(15)), all_bytes(offset));
}

/* Sums four quads of products onto `start`, and leaves a part of the sum in each half of a lane. */
INLINE words sum_group(const words *b, const words a[GROUP_QUADS], words start)
{
    halves sum = (halves)start;
    UNROLLED_FOR (size_t q = 0; q < GROUP_QUADS; q++)
        sum += (halves)dot_byte_pairs(b[q], a[q]);
    return (words)sum;
}

static bool prepare_a(const void *rules, const slice *codes, void *prepared)
{
    fp4_lanes *a = prepared;
    const words offsets[] = {all_bytes(B_OFFSET), all_bytes(B_OFFSET), all_bytes(B_OFFSET),
                             all_bytes(B_OFFSET)};
    for (size_t q = 0; q < QUADS; q++)
        a->quads[q] = integers_of(codes->quads[q], 0);
    for (size_t group = 0; group < GROUPS; group++)
        a->starts[group] =
            (words)(-(halves)sum_group(offsets, a->quads + group * GROUP_QUADS, (words){0}));
    describe_scales(rules, codes, a, true);
    return true;
}

static bool prepare_b(const void *rules, const slice codes[VECTORS], void *prepared)
{
    fp4_b *b = prepared;
    b->spread = (ints){0};
    for (size_t v = 0; v < VECTORS; v++) {
        UNROLLED_FOR (size_t q = 0; q < QUADS; q++)
            b->lanes[v].quads[q] = integers_of(codes[v].quads[q], B_OFFSET);
        describe_scales(rules, &codes[v], &b->lanes[v], false);
        b->spread = max_ints(b->spread, b->lanes[v].spread);
    }
    return true;
}

INLINE void load_group(const fp4_lanes *a, size_t row, size_t group, words quads[GROUP_QUADS])
{
    UNROLLED_FOR (size_t q = 0; q < GROUP_QUADS; q++)
        quads[q] = of_row(&a->quads[group * GROUP_QUADS + q], row);
}

/* Leaves c as it was, and returns false, if a term or c might be cut or the sum rounded twice. */
INLINE bool run_narrow_row(const fp4_lanes *a, const fp4_b *b, size_t row, int fraction_bits,
                           floats *c)
{
    words sums[VECTORS] = {0};
    UNROLLED_FOR (size_t group = 0; group < GROUPS; group++) {
        words quads[GROUP_QUADS];
        load_group(a, row, group, quads);
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++) {
            const fp4_lanes *lanes = &b->lanes[v];
            words sum = sum_group(lanes->quads + group * GROUP_QUADS, quads,
                                  of_row(&a->starts[group], row));
            sums[v] += (words)dot_half_pairs(sum, (words)lanes->multipliers[group]) *
                       of_row(&a->multipliers[group], row);
            KEEP_IN_REGISTER(sums[v]);
        }
    }
    /* If the terms set E, it is at most MOST_RISE above the unit, and c must have no bit that lies
     * F below that. Adding and subtracting `grain` drops those bits. If c sets E, it must lie at
     * most F above the unit. */
    const uint32_t to_grain = (uint32_t)(MOST_RISE - fraction_bits + F32_FRACTION_BITS)
                              << F32_FRACTION_BITS;
    words inexact = {0};
    ints rise = {0};
    floats results[VECTORS];
    UNROLLED_FOR (size_t v = 0; v < VECTORS; v++) {
        words unit = b->lanes[v].unit + of_row(&a->unit, row);
        floats grain = (floats)(unit + to_grain);
        floats small = (floats)min_ints(magnitude_bits(c[v]), (ints)grain);
        floats sum = to_floats((ints)sums[v]);
        inexact |= (words)((small + grain) - grain) ^ (words)small;
        inexact |= (words)truncate_to_ints(sum) ^ sums[v];
        rise = max_ints(rise, (ints)((words)magnitude_bits(c[v]) - unit));
        results[v] = fma_floats(sum, (floats)unit, c[v]);
    }
    ints spread = b->spread + (ints)of_row(&a->spread, row);
    if (any((ints)inexact | (rise >= (fraction_bits + 1) << F32_FRACTION_BITS) |
            (spread > MOST_SPREAD)))
        return false;
    UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
        c[v] = results[v];
    return true;
}

/* A group takes part in finding E if any of its products is not zero. */
INLINE ints takes_part(const words *b, const words a[GROUP_QUADS])
{
    words meeting = {0};
    UNROLLED_FOR (size_t q = 0; q < GROUP_QUADS; q++)
        meeting |= min_bytes(b[q] ^ all_bytes(B_OFFSET), a[q]);
    return meeting != 0;
}

static void run_wide_row(const fp4_rules *rules, const fp4_lanes *a, const fp4_b *b, size_t row,
                         floats *c)
{
    const double least_power = rules->scale.fraction_bits ? 0x1p-6 : 0x1p-127;
    doubles terms[GROUPS][ROW_VECTORS];
    doubles largest[ROW_VECTORS] = {0};
    for (size_t group = 0; group < GROUPS; group++) {
        words quads[GROUP_QUADS];
        floats sums[VECTORS];
        floats scales[VECTORS];
        floats live_scales[VECTORS];
        load_group(a, row, group, quads);
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++) {
            const words *of_b = b->lanes[v].quads + group * GROUP_QUADS;
            words sum = sum_group(of_b, quads, of_row(&a->starts[group], row));
            sums[v] = to_floats(dot_half_pairs(sum, all_words(0x00010001)));
            scales[v] = b->lanes[v].scales[group];
            live_scales[v] = (floats)((ints)scales[v] & takes_part(of_b, quads));
        }
        const doubles a_scale = all_doubles(a->scales[group][row]);
        const doubles a_power = nominal_powers(a_scale, least_power);
        UNROLLED_FOR (size_t v = 0; v < ROW_VECTORS; v++) {
            size_t lane = v * DOUBLE_LANES;
            terms[group][v] = load_widened((const float *)sums + lane) * (a_scale * 0.25) *
                              load_widened((const float *)scales + lane);
            doubles b_power =
                nominal_powers(load_widened((const float *)live_scales + lane), least_power);
            largest[v] = max_doubles(largest[v], a_power * b_power);
        }
    }
    for (size_t v = 0; v < ROW_VECTORS; v++) {
        float *values = (float *)c + v * DOUBLE_LANES;
        fused64_sum sum = start_sum(largest[v], load_widened(values), &rules->wide);
        UNROLLED_FOR (size_t group = 0; group < GROUPS; group++)
            sum.units += truncate_doubles(terms[group][v] * sum.scale);
        store_narrowed(values, finish_sum(sum, &rules->wide));
    }
    UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
        c[v] = choose_floats(is_nan(c[v]), (floats)all_words(rules->nan), c[v]);
}

static size_t run(const slice_tile *given)
{
    const slice_tile tile = *given;
    const fp4_rules *rules = tile.rules;
    const int fraction_bits = rules->fraction_bits;
    uint32_t failed = 0;
    for (size_t row = 0; row < tile.rows; row++) {
        const fp4_b *b = tile.b;
        /* Or the compiler would copy all of B to the stack, ahead of the loop. */
        __asm__ volatile("" : "+r"(b));
        prefetch_next_row(&tile, row);
        if (!run_narrow_row(tile.a, b, row, fraction_bits, slice_row(&tile, row)))
            failed |= 1U << row;
    }
    size_t count = 0;
    for (; failed; failed &= failed - 1, count++) {
        size_t row = (size_t)__builtin_ctz(failed);
        run_wide_row(rules, tile.a, tile.b, row, slice_row(&tile, row));
    }
    return count;
}

static const slice_kernel kernel = {.general = &ISA(fused64_groups_path),
                                    .rules_bytes = sizeof(fp4_rules),
                                    .a_bytes = sizeof(fp4_lanes),
                                    .b_bytes = sizeof(fp4_b),
                                    .set_up = set_up,
                                    .prepare_a = prepare_a,
                                    .prepare_b = prepare_b,
                                    .run = run};
const tcemu_path ISA(fp4_path) = SLICED_PATH(accepts, &kernel);
