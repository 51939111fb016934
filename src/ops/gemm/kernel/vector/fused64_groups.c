/* The fused block whose terms are groups of products, as FP4 instructions have. A group's sum is
 * exact in f32. From its scales on, it is a term like the fused64 path's. */
#include "ops/gemm/kernel/vector/fused64.h"

enum {
    /* A word has a bit for each of a group's factors. */
    LARGEST_GROUP = 32
};

/* How many bits a format's values span. */
static int span_bits(tcemu_format format)
{
    return tcemu_max_exponent(format) - tcemu_min_exponent(format) +
           tcemu_formats[format].fraction_bits + 1;
}

static bool accepts(const tcemu_unit *unit)
{
    /* A term is its scales' significands times the sum, which is counted with the block's size. */
    int term_bits = tcemu_max_exponent(unit->a_format) + tcemu_max_exponent(unit->b_format) + 4;
    int sum_bits = span_bits(unit->a_format) + span_bits(unit->b_format) +
                   tcemu_bit_length((tcemu_uint128)unit->group_size);
    return unit->group_size && unit->group_size <= LARGEST_GROUP &&
           can_sum_in_doubles(unit, term_bits) && sum_bits <= F32_FRACTION_BITS + 1 &&
           !unit->normalize_products && unit->c_join == TCEMU_C_WITH_PRODUCTS;
}

/* Finds, for each group and lane, which factors are not zero, and the scale's power of two. */
static void prepare(const micro_tile *tile, panel *packed, bool is_a)
{
    size_t size = (size_t)tile->unit->group_size;
    size_t vectors = is_a ? tcemu_divide_up(packed->lanes, LANES) : VECTORS;
    const ints smallest_normal =
        (ints)all_floats(ldexpf(1, tcemu_min_exponent(tile->unit->scale_format)));
    for (size_t group = 0; group < tile->blocks * tile->block_depth / size; group++) {
        for (size_t v = 0; v < vectors; v++) {
            size_t first = group * size * VECTORS + v;
            words present = {0};
            for (size_t i = 0; i < size; i++)
                present |=
                    (words)(((const floats *)packed->values)[first + i * VECTORS] != 0) & 1U << i;
            floats scale = ((const floats *)packed->scales)[first];
            ((words *)packed->groups.nonzero_bits)[group * VECTORS + v] =
                present & (words)(scale != 0);
            ((ints *)packed->groups.scale_powers)[group * VECTORS + v] =
                max_ints(exponent_bits(scale), smallest_normal);
        }
    }
}

/* Computes one row's terms of a group, and raises `largest` to their powers. */
INLINE void add_group(const micro_tile *tile, size_t row, size_t group, doubles *terms,
                      doubles *largest)
{
    const panel *a = tile->a;
    const panel *b = tile->b;
    size_t size = (size_t)tile->unit->group_size;
    size_t first = group * size;
    floats sums[VECTORS] = {0};
    for (size_t i = first; i < first + size; i++) {
        UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
            sums[v] = fma_floats(all_floats(a->values[i * WIDTH + row]),
                                 ((const floats *)b->values)[i * VECTORS + v], sums[v]);
    }
    words powers[VECTORS];
    UNROLLED_FOR (size_t v = 0; v < VECTORS; v++) {
        words meeting = ((const words *)b->groups.nonzero_bits)[group * VECTORS + v] &
                        a->groups.nonzero_bits[group * WIDTH + row];
        powers[v] =
            ((const words *)b->groups.scale_powers)[group * VECTORS + v] & ~(words)(meeting == 0);
    }
    double a_scale = a->scales[first * WIDTH + row];
    double a_power = a->groups.scale_powers[group * WIDTH + row];
    UNROLLED_FOR (size_t v = 0; v < ROW_VECTORS; v++) {
        size_t lane = v * DOUBLE_LANES;
        terms[v] = load_widened((const float *)sums + lane) * a_scale *
                   load_widened(b->scales + first * WIDTH + lane);
        largest[v] = max_doubles(largest[v], load_widened((const float *)powers + lane) * a_power);
    }
}

static void add_terms(const fused64_rules *rules, const doubles *terms, size_t groups,
                      const doubles *largest, doubles *c)
{
    int term_rounding = rules->unit->term_rounding;
    for (size_t v = 0; v < ROW_VECTORS; v++) {
        fused64_sum sum = start_sum(largest[v], c[v], rules);
        for (size_t i = 0; i < groups; i++)
            sum.units += round_to_integers(terms[i * ROW_VECTORS + v] * sum.scale, term_rounding);
        c[v] = finish_sum(sum, rules);
    }
}

static void run(const micro_tile *tile)
{
    const fused64_rules rules = fused64_rules_for(tile->unit);
    size_t groups = tile->block_depth / (size_t)tile->unit->group_size;
    doubles *c = tile->scratch;
    doubles *terms = c + (size_t)WIDTH * ROW_VECTORS;
    for (size_t row = 0; row < tile->a->lanes; row++)
        load_row_as_doubles(tile, row, c + row * ROW_VECTORS);
    for (size_t block = 0; block < tile->blocks; block++) {
        for (size_t row = 0; row < tile->a->lanes; row++) {
            doubles largest[ROW_VECTORS] = {0};
            for (size_t i = 0; i < groups; i++)
                add_group(tile, row, block * groups + i, terms + i * ROW_VECTORS, largest);
            add_terms(&rules, terms, groups, largest, c + row * ROW_VECTORS);
        }
    }
    floats nans = unit_nans(tile->unit);
    for (size_t row = 0; row < tile->a->lanes; row++)
        store_results(tile, row, c + row * ROW_VECTORS, nans);
    tile->worker->counts.in_64_bits += tile->a->lanes;
}

static const micro_kernel micro = {.block_multiple = 1, .prepare = prepare, .run = run};
const tcemu_path ISA(fused64_groups_path) = VECTOR_PATH(accepts, &micro);
