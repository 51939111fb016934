/* The arithmetic of the two FP8 paths, which find E alike.
 *
 * The short path is for sums of up to 22 bits, as Ada's and Hopper's are. It adds the products to
 * an f32 "offset", 1.5 times the power of two whose last place is 2^(E-F). The total stays in that
 * binade and is rounded toward zero, so one fused multiply-add forms a product, cuts it and adds
 * it. That cut is downward, which is one unit too low for each product that is negative and loses a
 * set bit. Those are counted on bytes, from the elements' signs and lowest set bits.
 *
 * The long path is for Blackwell's sums, with or without block scales. It cuts each term by
 * converting it to an integer, as fused32 does. */
#include "ops/gemm/kernel/vector/fp8.h"

enum {
    LEAST_C_EXPONENT = LEAST_E + F32_FRACTION_BITS,
    MOST_C_EXPONENT = 99,
    /* Rows that share each load of B. AVX2 has registers for two. */
    SHARING_ROWS = LANES == 8 ? 2 : 4,
    ROWS_OF_LARGEST = LANES < 8 ? LANES : 8,
    UNROLLED = 4,
    /* So many terms and c fit 32 bits on the long path. */
    PART = 16,
    MOST_FRACTION_BITS = 25,
    LOW_BITS = 16,
    /* Times 2^this, every product is below 1. */
    LEAST_SCALE_EXPONENT = -32
};

static bool accepts_long(const tcemu_unit *unit)
{
    return ISA(can_slice)(unit) && ISA(fused32_path).accepts(unit) &&
           unit->fraction_bits <= MOST_FRACTION_BITS &&
           (!unit->scale_format || unit->scale_block % unit->block_size == 0);
}

/* A product is below 4 2^E, and c below 2 2^E. Each may lose one more unit on the way. */
static bool accepts_short(const tcemu_unit *unit)
{
    return accepts_long(unit) && !unit->scale_format &&
           (4 * (int64_t)unit->block_size + 3) << unit->fraction_bits < 1 << 22;
}

static bool takes_c(const slice_tile *tile)
{
    ints most = {0};
    words least = all_words(UINT32_MAX);
    for (size_t row = 0; row < tile->rows; row++) {
        FOR_EACH_VECTOR (v) {
            ints magnitude = magnitude_bits(slice_row(tile, row)[v]);
            most = max_ints(most, magnitude);
            least = min_words(least, (words)magnitude - 1);
        }
    }
    return !any((most > (int32_t)FIELD(F32_BIAS + MOST_C_EXPONENT)) |
                (least < FIELD(F32_BIAS + LEAST_C_EXPONENT)));
}

INLINE void find_largest_of_rows(const slice_tile *tile, size_t first, size_t end, size_t row,
                                 size_t count, words *largest)
{
    const fp8_a *a = tile->a;
    const fp8_b *b = tile->b;
    const char *of_a = (const char *)&a->exponents[first] + row * sizeof(float);
    const words *of_b = &b->exponents[first];
    words found[ROWS_OF_LARGEST] = {0};
    do {
        UNROLLED_FOR (size_t k = 0; k < UNROLLED; k++) {
            words exponents = of_b[k];
            KEEP_IN_REGISTER(exponents);
            UNROLLED_FOR (size_t i = 0; i < count; i++) {
                found[i] =
                    max_bytes(found[i], add_bytes(of_row(of_a + k * sizeof(words), i), exponents));
                KEEP_IN_REGISTER(found[i]);
            }
        }
        of_a += UNROLLED * sizeof(words);
        of_b += UNROLLED;
    } while (of_b < &b->exponents[end]);
    const words rebias = all_bytes(((const fp8_rules *)tile->rules)->rebias);
    UNROLLED_FOR (size_t i = 0; i < count; i++)
        largest[row + i] = add_bytes(found[i], rebias) & (words)((signed_bytes)found[i] < 0);
}

/* For each row, the field of each output's largest product from `first` up to `end`, in bytes. */
static void find_largest(const slice_tile *tile, size_t first, size_t end, words largest[LANES])
{
    size_t row = 0;
    for (; row + ROWS_OF_LARGEST <= tile->rows; row += ROWS_OF_LARGEST)
        find_largest_of_rows(tile, first, end, row, ROWS_OF_LARGEST, largest);
    for (; row < tile->rows; row++)
        find_largest_of_rows(tile, first, end, row, 1, largest);
}

/* One row of outputs within a block of the short path. */
typedef struct short_row {
    floats offsets[VECTORS], totals[VECTORS];
    /* In bytes: the sum of two levels lies below this if their product is negative and is cut. */
    words limits;
} short_row;

INLINE void start_short_row(const fp8_rules *rules, const floats *c, words largest, short_row *row)
{
    const uint32_t to_offset =
        FIELD(F32_FRACTION_BITS - rules->fraction_bits) + (1U << (F32_FRACTION_BITS - 1));
    const words least = all_bytes(F32_BIAS + LEAST_E);
    words fields = {0};
    FOR_EACH_VECTOR (v) {
        const int shift = F32_FRACTION_BITS - 8 * (int)v;
        fields |= (shift > 0 ? (words)c[v] >> shift : (words)c[v] << -shift) & 0xFFU << (8 * v);
    }
    fields = max_bytes(max_bytes(fields, largest), least);
    FOR_EACH_VECTOR (v) {
        floats offset = (floats)((words)byte_as_exponent(fields, v) + to_offset);
        floats outward = (floats)((words)offset | ((words)c[v] & F32_SIGN));
        row->offsets[v] = offset;
        row->totals[v] = ((c[v] + outward) - outward) + offset;
    }
    words lost_levels = subtract_bytes(
        fields, all_bytes(F32_BIAS + rules->fraction_bits + rules->least_product_bit));
    row->limits = min_bytes(lost_levels, all_bytes(NO_LEVEL)) | all_bytes(0x80);
}

INLINE void add_short_products(const slice_tile *tile, size_t first, size_t end, size_t row,
                               size_t count, const short_row *rows, uint32_t kept)
{
    const fp8_a *a = tile->a;
    const fp8_b *b = tile->b;
    floats totals[SHARING_ROWS][VECTORS];
    words too_low[SHARING_ROWS] = {0};
    UNROLLED_FOR (size_t i = 0; i < count; i++) {
        FOR_EACH_VECTOR (v)
            totals[i][v] = rows[row + i].totals[v];
    }
    const char *of_a = (const char *)a + first * sizeof(words) + row * sizeof(float);
    do {
        /* In this order, AVX2 has just enough registers. */
        UNROLLED_FOR (size_t k = 0; k < UNROLLED; k++) {
            words levels = b->levels[first + k];
            floats factors[SHARING_ROWS];
            KEEP_IN_REGISTER(levels);
            UNROLLED_FOR (size_t i = 0; i < count; i++) {
                words sum = add_bytes(of_row(of_a + offsetof(fp8_a, levels) + k * sizeof(words), i),
                                      levels);
                too_low[i] = count_lesser_bytes(too_low[i], sum, rows[row + i].limits);
                KEEP_IN_REGISTER(too_low[i]);
            }
            UNROLLED_FOR (size_t i = 0; i < count; i++)
                factors[i] = (floats)of_row(of_a + offsetof(fp8_a, values) + k * sizeof(words), i);
            FOR_EACH_VECTOR (v) {
                floats values = b->values[first + k][v];
                KEEP_IN_REGISTER(values);
                UNROLLED_FOR (size_t i = 0; i < count; i++) {
                    totals[i][v] = fma_floats(factors[i], values, totals[i][v]);
                    KEEP_IN_REGISTER(totals[i][v]);
                }
            }
        }
        of_a += UNROLLED * sizeof(words);
        first += UNROLLED;
    } while (first < end);
    UNROLLED_FOR (size_t i = 0; i < count; i++) {
        floats *c = slice_row(tile, row + i);
        FOR_EACH_VECTOR (v) {
            floats total = (floats)((ints)totals[i][v] + byte_at(too_low[i], v));
            c[v] = (floats)((words)(total - rows[row + i].offsets[v]) & kept);
        }
    }
}

static size_t run_short(const slice_tile *given)
{
    const slice_tile tile = *given;
    const fp8_rules rules = *(const fp8_rules *)tile.rules;
    for (size_t first = 0; first < tile.depth; first += rules.block_size) {
        const size_t end = first + rules.block_size;
        words largest[LANES];
        short_row rows[LANES];
        find_largest(given, first, end, largest);
        for (size_t row = 0; row < tile.rows; row++) {
            if (first == 0)
                prefetch_next_row(&tile, row);
            start_short_row(&rules, slice_row(&tile, row), largest[row], &rows[row]);
        }
        size_t row = 0;
        for (; row + SHARING_ROWS <= tile.rows; row += SHARING_ROWS)
            add_short_products(&tile, first, end, row, SHARING_ROWS, rows, rules.kept);
        for (; row < tile.rows; row++)
            add_short_products(&tile, first, end, row, 1, rows, rules.kept);
    }
    return 0;
}

/* One row of outputs within a block of the long path. */
typedef struct long_row {
    words scales[VECTORS];  /* 2^(F-E), times the block scales. */
    floats quanta[VECTORS]; /* 2^(E-F) */
    words sums[VECTORS];    /* Their low 32 bits. */
    ints highs[VECTORS];    /* The sums of the parts without their low bits. */
} long_row;

INLINE void start_long_row(const fp8_rules *rules, const floats *c, words largest,
                           const ints *b_scales, ints a_scale, long_row *row)
{
    const int32_t one = (int32_t)FIELD(F32_BIAS);
    const int32_t fraction = (int32_t)FIELD(rules->fraction_bits);
    FOR_EACH_VECTOR (v) {
        ints scales = {0};
        ints of_products = byte_as_exponent(largest, v);
        if (b_scales) {
            scales = b_scales[v] + a_scale;
            of_products += scales & (of_products != 0);
        }
        ints exponent = max_ints(max_ints(of_products, exponent_bits(c[v])),
                                 all_ints((int32_t)FIELD(F32_BIAS + LEAST_E)));
        ints quantum = exponent - fraction;
        /* Beyond either limit, every product is zero or is cut to it. */
        ints limited = min_ints(
            max_ints(quantum, scales + one - fraction +
                                  rules->least_product_exponent * (1 << F32_FRACTION_BITS)),
            scales + one + (int32_t)FIELD(-LEAST_SCALE_EXPONENT));
        row->scales[v] = (words)(one + (one - (limited - scales)));
        row->quanta[v] = (floats)quantum;
        row->sums[v] = (words)truncate_to_ints(c[v] * (floats)(one + (one - quantum)));
    }
}

INLINE void add_long_products(const slice_tile *tile, size_t first, size_t end, size_t index,
                              long_row *row)
{
    const fp8_a *a = tile->a;
    const fp8_b *b = tile->b;
    words scales[VECTORS];
    words parts[VECTORS];
    words sums[VECTORS] = {0};
    ints highs[VECTORS] = {0};
    FOR_EACH_VECTOR (v) {
        scales[v] = row->scales[v];
        parts[v] = row->sums[v];
    }
    do {
        UNROLLED_FOR (size_t k = first; k < first + PART; k++) {
            words factor = of_row(&a->values[k], index);
            FOR_EACH_VECTOR (v) {
                parts[v] += (words)truncate_to_ints((floats)(factor + scales[v]) * b->values[k][v]);
                KEEP_IN_REGISTER(parts[v]);
            }
        }
        FOR_EACH_VECTOR (v) {
            sums[v] += parts[v];
            highs[v] += (ints)parts[v] >> LOW_BITS;
            parts[v] = (words){0};
        }
        first += PART;
    } while (first < end);
    FOR_EACH_VECTOR (v) {
        row->sums[v] = sums[v];
        row->highs[v] = highs[v];
    }
}

INLINE void finish_long_row(const long_row *row, uint32_t kept, floats *c)
{
    FOR_EACH_VECTOR (v) {
        floats low = to_floats((ints)(row->sums[v] - ((words)row->highs[v] << LOW_BITS)));
        floats sum = fma_floats(to_floats(row->highs[v]), all_floats(1 << LOW_BITS), low);
        c[v] = (floats)((words)(sum * row->quanta[v]) & kept);
    }
}

static size_t run_long(const slice_tile *given)
{
    const slice_tile tile = *given;
    const fp8_rules rules = *(const fp8_rules *)tile.rules;
    const fp8_a *a = tile.a;
    const fp8_b *b = tile.b;
    for (size_t first = 0, block = 0; first < tile.depth; first += rules.block_size, block++) {
        const size_t end = first + rules.block_size;
        words largest[LANES];
        long_row rows[LANES];
        find_largest(given, first, end, largest);
        for (size_t row = 0; row < tile.rows; row++) {
            const floats *c = slice_row(&tile, row);
            if (first == 0)
                prefetch_next_row(&tile, row);
            if (rules.scale_block)
                start_long_row(&rules, c, largest[row], b->scales[block],
                               (ints)of_row(&a->scales[block], row), &rows[row]);
            else
                start_long_row(&rules, c, largest[row], NULL, (ints){0}, &rows[row]);
        }
        for (size_t row = 0; row < tile.rows; row++)
            add_long_products(&tile, first, end, row, &rows[row]);
        for (size_t row = 0; row < tile.rows; row++)
            finish_long_row(&rows[row], rules.kept, slice_row(&tile, row));
    }
    return 0;
}

static const slice_kernel short_kernel = {.general = &ISA(fused32_path),
                                          .rules_bytes = sizeof(fp8_rules),
                                          .a_bytes = sizeof(fp8_a),
                                          .b_bytes = sizeof(fp8_b),
                                          .set_up = ISA(set_up_fp8),
                                          .prepare_a = ISA(prepare_short_a),
                                          .prepare_b = ISA(prepare_short_b),
                                          .takes_c = takes_c,
                                          .run = run_short};
static const slice_kernel long_kernel = {.general = &ISA(fused32_path),
                                         .rules_bytes = sizeof(fp8_rules),
                                         .a_bytes = offsetof(fp8_a, levels),
                                         .b_bytes = offsetof(fp8_b, levels),
                                         .set_up = ISA(set_up_fp8),
                                         .prepare_a = ISA(prepare_long_a),
                                         .prepare_b = ISA(prepare_long_b),
                                         .takes_c = takes_c,
                                         .run = run_long};
const tcemu_path ISA(fp8_short_path) = SLICED_PATH(accepts_short, &short_kernel);
const tcemu_path ISA(fp8_long_path) = SLICED_PATH(accepts_long, &long_kernel);
