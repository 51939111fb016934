#include "record/corner_cases.h"

#include "format/value.h"
#include "record/kinds.h"
#include "record/tiles.h"

#include <string.h>

enum {
    /* A large c is made of windows into this many drawn values: drawing them all would take
     * longer than running and checking them. */
    C_POOL = 2048
};

struct builder {
    uint64_t random;
    const struct card_instruction *it;
    struct card_tiles tile;
    size_t k;
    /* The positions along k that every even row of a stores, shuffled. */
    int stored[CARD_MAX_K];
    int stored_count;
};

static void element_set(void *array, tcemu_format format, size_t index, uint64_t bits)
{
    tcemu_store_code(array, (ptrdiff_t)index, format, bits);
}

/* A bit for each element of one group that a sparse row stores. */
static unsigned choose_stored(struct builder *b)
{
    static const unsigned two_of_four[] = {0x3, 0x5, 0x6, 0x9, 0xA, 0xC};
    static const unsigned two_pairs_of_four[] = {0x0F, 0x33, 0x3C, 0xC3, 0xCC, 0xF0};
    if (b->it->sparse_group == 2)
        return 1U << random_between(&b->random, 0, 1);
    const unsigned *choices = b->it->sparse_group == 4 ? two_of_four : two_pairs_of_four;
    return choices[random_between(&b->random, 0, 5)];
}

static void choose_positions(struct builder *b)
{
    int group = b->it->sparse_group;
    unsigned chosen = 0;
    for (int i = 0; i < b->it->k; i++) {
        if (group && i % group == 0)
            chosen = choose_stored(b);
        if (group && !(chosen >> i % group & 1))
            continue;
        int slot = random_between(&b->random, 0, b->stored_count);
        b->stored[b->stored_count++] = b->stored[slot];
        b->stored[slot] = i;
    }
}

/* Zeroes what a sparse a does not store. Even rows all store the positions at which the case put
 * its large and cancelling products. Odd rows each store their own, at random. */
static void prune(struct builder *b)
{
    size_t group = (size_t)b->it->sparse_group;
    unsigned shared[CARD_MAX_K / 2] = {0};
    for (int i = 0; i < b->stored_count; i++)
        shared[(size_t)b->stored[i] / group] |= 1U << (size_t)b->stored[i] % group;
    for (size_t row = 0, index = 0; row < b->tile.m; row++) {
        for (size_t g = 0; g < b->k / group; g++) {
            unsigned keep = row % 2 ? choose_stored(b) : shared[g];
            for (size_t i = 0; i < group; i++, index++) {
                if (!(keep >> i & 1))
                    element_set(b->tile.a, b->it->a, index, 0);
            }
        }
    }
}

/* The first elements of c, which the caller draws before calling repeat_c. */
static size_t drawn_c(const struct builder *b)
{
    size_t rows = C_POOL / b->tile.n + 2;
    return (rows < b->tile.m ? rows : b->tile.m) * b->tile.n;
}

static void repeat_c(struct builder *b)
{
    size_t bytes = tcemu_format_bytes(b->it->c);
    size_t drawn = drawn_c(b);
    char *c = b->tile.c;
    for (size_t at = drawn; at < b->tile.m * b->tile.n; at += b->tile.n) {
        size_t from = (size_t)random_between(&b->random, 0, (int)(drawn - b->tile.n));
        memcpy(c + at * bytes, c + from * bytes, b->tile.n * bytes);
    }
}

static void draw_array(struct builder *b, void *array, size_t count,
                       const struct float_layout *type, const struct draw *draw)
{
    for (size_t i = 0; i < count; i++)
        element_set(array, type->format, i, draw_float(&b->random, type, draw));
}

/* Makes product p large. If q is a position too, product q is its negative, exactly in most
 * columns and to the last bit in the others. */
static void place_large(struct builder *b, const struct recipe *r, size_t p, size_t q)
{
    for (size_t row = 0; row < b->tile.m; row++) {
        uint64_t bits = draw_float(&b->random, &r->a_type, &r->large_a);
        element_set(b->tile.a, r->a_type.format, row * b->k + q, bits ^ r->a_type.sign);
        element_set(b->tile.a, r->a_type.format, row * b->k + p, bits);
    }
    for (size_t column = 0; column < b->tile.n; column++) {
        uint64_t bits = draw_float(&b->random, &r->b_type, &r->large_b);
        uint64_t last_bit = (uint64_t)(column % 4 == 3) << r->b_type.ignored_bits;
        element_set(b->tile.b, r->b_type.format, q * b->tile.n + column, bits & ~last_bit);
        element_set(b->tile.b, r->b_type.format, p * b->tile.n + column, bits);
    }
}

/* Product p is -1 times b, and c is b. */
static void cancel_c(struct builder *b, const struct recipe *r, size_t p)
{
    uint64_t minus_one = draw_float(&b->random, &r->a_type, &(struct draw){.sign = DRAW_MINUS});
    size_t row_bytes = b->tile.n * tcemu_format_bytes(b->it->c);
    for (size_t column = 0; column < b->tile.n; column++) {
        uint64_t bits = draw_float(&b->random, &r->b_type, &r->large_b);
        element_set(b->tile.b, r->b_type.format, p * b->tile.n + column, bits);
        element_set(b->tile.c, r->c_type.format, column,
                    tcemu_recode(bits, b->it->b, b->it->c, TCEMU_TOWARD_ZERO, TCEMU_OVERFLOW_IEEE));
    }
    for (size_t row = 0; row < b->tile.m; row++) {
        element_set(b->tile.a, r->a_type.format, row * b->k + p, minus_one);
        memmove((char *)b->tile.c + row * row_bytes, b->tile.c, row_bytes);
    }
}

static void draw_scales(struct builder *b, void *scales, size_t count, const struct recipe *r)
{
    const tcemu_format_info *type = &tcemu_formats[b->it->scale];
    int middle = (type->bias + r->scale_exponent / 2) << type->fraction_bits;
    int spread = (r->scale_spread + 2) << type->fraction_bits / 2;
    for (size_t i = 0; i < count; i++)
        element_set(scales, b->it->scale, i,
                    (uint8_t)(middle + random_between(&b->random, -spread, spread)));
}

static void fill_floats(struct builder *b, enum case_kind kind)
{
    const struct card_instruction *it = b->it;
    struct recipe r = {.random = &b->random,
                       .products = b->stored_count,
                       .a_type = float_layout_of(it->a),
                       .b_type = float_layout_of(it->b),
                       .c_type = float_layout_of(it->c),
                       .d_type = float_layout_of(it->d),
                       .scales_have_range = it->scale == TCEMU_UE8M0};
    recipe_choose(&r, kind);
    draw_array(b, b->tile.a, b->tile.m * b->k, &r.a_type, &r.a);
    draw_array(b, b->tile.b, b->k * b->tile.n, &r.b_type, &r.b);
    draw_array(b, b->tile.c, drawn_c(b), &r.c_type, &r.c);
    repeat_c(b);
    const int *position = b->stored;
    for (int i = 0; i < r.cancelling_pairs; i++, position += 2)
        place_large(b, &r, (size_t)position[0], (size_t)position[1]);
    for (int i = 0; i < r.large_products; i++, position++)
        place_large(b, &r, (size_t)position[0], (size_t)position[0]);
    if (r.c_cancels_a_product)
        cancel_c(b, &r, (size_t)b->stored[b->stored_count - 1]);
    if (it->scale) {
        draw_scales(b, b->tile.scale_a, b->tile.m * (size_t)it->scale_blocks, &r);
        draw_scales(b, b->tile.scale_b, b->tile.n * (size_t)it->scale_blocks, &r);
    }
}

/* Any values, or with `extremes` only the type's largest and smallest and their neighbours. */
static void draw_integers(struct builder *b, void *array, size_t count, tcemu_format type,
                          bool extremes)
{
    uint64_t mask = (1U << tcemu_format_bits(type)) - 1;
    uint64_t smallest = tcemu_formats[type].sign_bits ? mask / 2 + 1 : 0;
    uint8_t *elements = array;
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++, bits >>= 8) {
        if (i % 8 == 0)
            bits = tcemu_random_bits(&b->random);
        elements[i] = (uint8_t)((extremes ? smallest + (bits & 3) - 2 : bits) & mask);
    }
}

/* Integers have one corner, the ends of c's range. Most kinds start so near to an end that the
 * total, or only a partial sum, passes it. */
static void fill_integers(struct builder *b, enum case_kind kind)
{
    const struct card_instruction *it = b->it;
    bool extremes = kind == CASE_LARGE_SUMS || kind == CASE_LARGEST_TERMS;
    draw_integers(b, b->tile.a, b->tile.m * b->k, it->a, extremes);
    draw_integers(b, b->tile.b, b->k * b->tile.n, it->b, extremes);
    int reach = 2 * tcemu_format_bits(it->a) + 7;
    for (size_t i = 0; i < drawn_c(b); i++) {
        uint64_t bits = tcemu_random_bits(&b->random);
        uint32_t near_zero = (uint32_t)bits >> (32 - random_between(&b->random, reach / 4, reach));
        if (bits >> 63)
            near_zero = ~near_zero;
        uint32_t c = kind == CASE_NORMAL ? near_zero : near_zero ^ 0x80000000U;
        element_set(b->tile.c, it->c, i, kind == CASE_RANDOM_BITS ? bits : c);
    }
    repeat_c(b);
}

static uint64_t stir(uint64_t state, uint64_t value)
{
    state ^= value;
    return tcemu_random_bits(&state);
}

void cases_fill(const struct card_tiles *tiles, const struct card_instruction *instruction,
                uint64_t seed, uint64_t first)
{
    uint64_t series = stir(0, seed);
    for (const char *letter = instruction->name; *letter; letter++)
        series = stir(series, (uint64_t)*letter);
    for (size_t i = 0; i < tiles->count; i++) {
        struct builder b = {.random = stir(series, first + i),
                            .it = instruction,
                            .tile = tiles_at(tiles, instruction, i),
                            .k = (size_t)instruction->k};
        enum case_kind kind = (enum case_kind)((first + i) % CASE_KINDS);
        choose_positions(&b);
        if (tcemu_is_integer(instruction->a))
            fill_integers(&b, kind);
        else
            fill_floats(&b, kind);
        if (instruction->sparse_group)
            prune(&b);
    }
}
