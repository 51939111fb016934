/* The fused32 path's arithmetic. Each stage of a block is a loop over all the rows: one row's
 * stages wait for each other, but the rows do not, and so the CPU's pipes stay full.
 *
 * A vector of products takes four operations: scale, multiply, convert and add. Finding E adds half
 * of one, and starting and rounding a block 14 for every L products. With an H100's L = 16, that
 * is 5.4. A Zen has four pipes for them, and Intel's CPUs three, or two with AVX-512. */
#include "ops/gemm/kernel/vector/fused32.h"

#include <fenv.h>

enum {
    LOW_BITS = 16,
    /* Rows that share each load of B's exponents. A panel holds a multiple of this. */
    SHARING_ROWS = LANES < 8 ? LANES : 8
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its first argument. */
#define FOR_EACH_ROW(row, work)                                                                    \
    for (fused32_row *row = (work)->rows, *end = row + (work)->count; row < end; row++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Where a block begins in the panels. */
typedef struct block_operands {
    const uint32_t *a;
    const floats *b;
    const uint32_t *nonzeros;
    size_t depth;
    /* A cap on 2^(F-E). In a block of zeros, that would be so large that the tiny elements which
     * stand in for them counted. */
    words largest_scale;
} block_operands;

/* Makes a product's field of each sum of two bytes, or 0 if one of them was a zero's. */
INLINE words as_fields(words sums)
{
    typedef int8_t signed_bytes __attribute__((vector_size(VECTOR_BYTES)));
    return subtract_bytes(sums, all_words((2 * TOP_BYTE - TOP_FIELD) * 0x01010101U)) &
           (words)((signed_bytes)sums < 0);
}

/* Finds each output's largest product exponent in one block, from the bytes. */
static void find_largest_exponents(fused32_rows *work, size_t position, size_t depth)
{
    const uint32_t *a = work->tile->a->fused32.exponents + position * WIDTH + work->first;
    const words *b = (const words *)work->tile->b->fused32.exponents + position;
    const float *values = work->tile->a->fused32.scaled + position * WIDTH + work->first;
    for (size_t row = 0, count = work->count; row < count; row += SHARING_ROWS) {
        words largest[SHARING_ROWS] = {0};
        for (size_t first = 0; first < depth; first += BLOCK_MULTIPLE) {
            UNROLLED_FOR (size_t i = first; i < first + BLOCK_MULTIPLE; i++) {
                words of_b = b[i];
                /* The next block's exponents, and this one's values. */
                __builtin_prefetch(a + (i + depth) * WIDTH + row);
                __builtin_prefetch(values + i * WIDTH + row);
                KEEP_IN_REGISTER(of_b);
                UNROLLED_FOR (size_t r = 0; r < SHARING_ROWS; r++) {
                    largest[r] = max_bytes(largest[r], all_words(a[i * WIDTH + row + r]) + of_b);
                    KEEP_IN_REGISTER(largest[r]);
                }
            }
        }
        UNROLLED_FOR (size_t r = 0; r < SHARING_ROWS; r++)
            work->rows[row + r].largest = as_fields(largest[r]);
    }
}

/* The same for a unit that normalises its products, which must then be multiplied out. */
static void find_largest_products(fused32_rows *work, size_t position, size_t depth)
{
    const float *a =
        (const float *)work->tile->a->fused32.exponents + position * WIDTH + work->first;
    const floats *b = (const floats *)work->tile->b->fused32.exponents + position * VECTORS;
    FOR_EACH_ROW (row, work) {
        ints largest[VECTORS] = {0};
        for (size_t i = 0; i < depth; i += 2) {
            floats even = all_floats(a[i * WIDTH]);
            floats odd = all_floats(a[(i + 1) * WIDTH]);
            FOR_EACH_VECTOR (v)
                largest[v] = max_ints(largest[v], max_ints((ints)(even * b[i * VECTORS + v]),
                                                           (ints)(odd * b[(i + 1) * VECTORS + v])));
        }
        words bytes = {0};
        FOR_EACH_VECTOR (v)
            bytes |= (words)largest[v] >> F32_FRACTION_BITS << (8 * v);
        row->largest = bytes;
        a++;
    }
}

/* To an integral value, by a tcemu_rounding, whatever the rounding mode. */
INLINE floats round_floats(floats values, int rounding)
{
    switch (rounding) {
    case TCEMU_NEAREST_EVEN:
        return nearest_floats(values);
    case TCEMU_NEAREST_AWAY:
        return truncate_floats(values + values) - truncate_floats(values);
    case TCEMU_DOWN:
        return floor_floats(values);
    case TCEMU_UP:
        return ceil_floats(values);
    default:
        return truncate_floats(values);
    }
}

/* A term that has been multiplied by 2^(F-E), as the integer that the unit keeps. */
INLINE words cut(floats term, int rounding)
{
    switch (rounding) {
    case TCEMU_TOWARD_ZERO:
        return (words)truncate_to_ints(term);
    case TCEMU_NEAREST_AWAY:
        return (words)truncate_to_ints(term * 2) - (words)truncate_to_ints(term);
    case TCEMU_STICKY:
        return (words)truncate_to_ints(floor_floats(term) + ceil_floats(term));
    default:
        return (words)truncate_to_ints(round_floats(term, rounding));
    }
}

/* Finds E, and cuts c. */
INLINE void start_sums(fused32_rows *work, int rounding, bool watches_limits)
{
    const words scale_base = all_words(FIELD(2 * F32_BIAS + work->tile->unit->fraction_bits));
    FOR_EACH_ROW (row, work) {
        words largest = watches_limits ? max_bytes(row->largest, row->floor) : row->largest;
        FOR_EACH_VECTOR (v) {
            floats c = row->c[v];
            ints of_c = exponent_bits(c);
            if (watches_limits)
                of_c = max_ints(of_c, row->smallest_normal[v]) & ~(of_c == 0);
            floats scale =
                (floats)(scale_base - (words)max_ints(byte_as_exponent(largest, v), of_c));
            row->scales[v] = scale;
            row->sums[v] = cut(c * scale, rounding);
        }
    }
}

/* `count` is a multiple of `unrolled`, and not 0. */
INLINE void add_terms(const uint32_t *a, const floats *b, size_t count, size_t unrolled,
                      const words scales[VECTORS], words sums[VECTORS], int rounding)
{
    const floats *last = b + count * VECTORS;
    do {
        UNROLLED_FOR (size_t i = 0; i < unrolled; i++) {
            words factor = all_words(a[i * WIDTH]);
            FOR_EACH_VECTOR (v) {
                floats term = drops_tiny_terms(rounding)
                                  ? (floats)(factor + scales[v]) * b[i * VECTORS + v]
                                  : (floats)factor * b[i * VECTORS + v] * (floats)scales[v];
                sums[v] += cut(term, rounding);
                KEEP_IN_REGISTER(sums[v]);
            }
        }
        a += unrolled * WIDTH;
        b += unrolled * VECTORS;
    } while (b < last);
}

INLINE void add_products(fused32_rows *work, block_operands in, size_t unrolled, int rounding)
{
    FOR_EACH_ROW (row, work) {
        words scales[VECTORS];
        words sums[VECTORS];
        FOR_EACH_VECTOR (v) {
            scales[v] = min_words((words)row->scales[v], in.largest_scale);
            sums[v] = row->sums[v];
        }
        add_terms(in.a++, in.b, in.depth, unrolled, scales, sums, rounding);
        FOR_EACH_VECTOR (v)
            row->sums[v] = sums[v];
    }
}

INLINE void add_nonzero_products(fused32_rows *work, block_operands in)
{
    for (const uint32_t *next = in.nonzeros, *end = next + work->count; next < end; next++) {
        fused32_row *row = &work->rows[*next >> MOST_MASKED_BLOCK];
        const uint32_t *a = in.a + (*next >> MOST_MASKED_BLOCK);
        words scales[VECTORS];
        words sums[VECTORS];
        FOR_EACH_VECTOR (v) {
            scales[v] = min_words((words)row->scales[v], in.largest_scale);
            sums[v] = row->sums[v];
        }
        for (unsigned left = *next & ((1U << MOST_MASKED_BLOCK) - 1); left; left &= left - 1) {
            size_t i = (unsigned)__builtin_ctz(left);
            add_terms(a + i * WIDTH, in.b + i * VECTORS, 1, 1, scales, sums, TCEMU_TOWARD_ZERO);
        }
        FOR_EACH_VECTOR (v)
            row->sums[v] = sums[v];
    }
}

/* For sums that may pass 32 bits: adds them in parts that cannot. */
INLINE void add_products_in_parts(fused32_rows *work, block_operands in, int rounding)
{
    const size_t part = (size_t)1 << (29 - term_width(work->tile->unit));
    FOR_EACH_ROW (row, work) {
        words scales[VECTORS];
        FOR_EACH_VECTOR (v) {
            scales[v] = min_words((words)row->scales[v], in.largest_scale);
            row->highs[v] = (ints)row->sums[v] >> LOW_BITS;
        }
        for (size_t first = 0; first < in.depth; first += part) {
            words parts[VECTORS] = {0};
            add_terms(in.a + first * WIDTH, in.b + first * VECTORS,
                      tcemu_smaller(part, in.depth - first), BLOCK_MULTIPLE, scales, parts,
                      rounding);
            FOR_EACH_VECTOR (v) {
                row->sums[v] += parts[v];
                row->highs[v] += (ints)parts[v] >> LOW_BITS;
            }
        }
        in.a++;
    }
}

INLINE void sum_terms(fused32_rows *work, block_operands in, int rounding)
{
    if (work->watches_limits)
        start_sums(work, rounding, true);
    else
        start_sums(work, rounding, false);

    bool is_usual = rounding == TCEMU_TOWARD_ZERO;
    if (work->tile->a->fused32.may_pass_32_bits)
        add_products_in_parts(work, in, rounding);
    else if (is_usual && in.nonzeros)
        add_nonzero_products(work, in);
    else if (is_usual && in.depth % 16 == 0)
        add_products(work, in, 16, rounding);
    else if (is_usual && in.depth % 8 == 0)
        add_products(work, in, 8, rounding);
    else
        add_products(work, in, BLOCK_MULTIPLE, rounding);
}

static void sum_block(fused32_rows *work, size_t position, size_t depth)
{
    const micro_tile *tile = work->tile;
    const block_operands in = {
        (const uint32_t *)tile->a->fused32.scaled + position * WIDTH + work->first,
        (const floats *)tile->b->fused32.scaled + position * VECTORS,
        tile->a->fused32.skips_zeros ? tile->a->fused32.nonzeros[position / depth] + work->first
                                     : NULL,
        depth, all_words(FIELD(2 * F32_BIAS + tile->unit->fraction_bits - TRUSTED_FIELD))};
    switch (tile->unit->term_rounding) {
    case TCEMU_TOWARD_ZERO:
        sum_terms(work, in, TCEMU_TOWARD_ZERO);
        break;
    case TCEMU_NEAREST_EVEN:
        sum_terms(work, in, TCEMU_NEAREST_EVEN);
        break;
    case TCEMU_NEAREST_AWAY:
        sum_terms(work, in, TCEMU_NEAREST_AWAY);
        break;
    case TCEMU_UP:
        sum_terms(work, in, TCEMU_UP);
        break;
    case TCEMU_DOWN:
        sum_terms(work, in, TCEMU_DOWN);
        break;
    default:
        sum_terms(work, in, TCEMU_STICKY);
    }
}

/* Wraps or saturates the sums, as a unit with few carry bits does. They fit in 32 bits. */
static void limit_carries(fused32_rows *work)
{
    const tcemu_unit *unit = work->tile->unit;
    int unused_bits = 32 - (term_width(unit) + 2 + unit->carry_bits);
    bool wraps = unit->carry_overflow == TCEMU_CARRY_WRAPS;
    if (unused_bits <= 0)
        return;
    const ints most = all_ints(INT32_MAX >> unused_bits);
    FOR_EACH_ROW (row, work) {
        FOR_EACH_VECTOR (v) {
            words sum = row->sums[v];
            row->sums[v] = (words)(wraps ? (ints)(sum << unused_bits) >> unused_bits
                                         : max_ints(min_ints((ints)sum, most), ~most));
        }
    }
}

/* A sum as an f32, rounded in the current mode. `to_odd` needs that to be toward zero. */
INLINE floats convert_sum(const fused32_row *row, size_t vector, bool in_parts, bool to_odd)
{
    words sum = row->sums[vector];
    floats converted = to_floats((ints)sum);
    words inexact = (words)truncate_to_ints(converted) ^ sum;
    if (in_parts) {
        const floats unit = all_floats(1 << LOW_BITS);
        ints high = row->highs[vector];
        floats low = to_floats((ints)(sum - ((words)high << LOW_BITS)));
        converted = fma_floats(to_floats(high), unit, low);
        inexact = (words)(fma_floats(to_floats(high), -unit, converted) != low);
    }
    return to_odd ? (floats)((words)converted | min_words(inexact, all_words(1))) : converted;
}

/* Adds half of the result's last bit to each magnitude, so that truncation rounds ties away. */
static void add_halves(fused32_rows *work)
{
    const floats half = powers_of_two(all_ints(-1 - tcemu_result_bits(work->tile->unit)));
    bool in_parts = work->tile->a->fused32.may_pass_32_bits;
    FOR_EACH_ROW (row, work) {
        FOR_EACH_VECTOR (v) {
            words binade = (words)convert_sum(row, v, in_parts, false) & (F32_SIGN | F32_EXPONENT);
            row->sums[v] += (words)truncate_to_ints((floats)binade * half);
        }
    }
}

/* Makes each sum the next c, with `bits` fraction bits. */
INLINE void round_sums(fused32_rows *work, int bits, bool in_parts, bool watches_limits,
                       int rounding)
{
    const tcemu_unit *unit = work->tile->unit;
    const words quantum_base =
        all_words(FIELD(2 * F32_BIAS + unit->fraction_bits - term_width(unit)));
    const words kept = all_words(~0U << (F32_FRACTION_BITS - bits));
    const words unit_base = all_words(FIELD(2 * F32_BIAS + bits));
    const words last_bit = all_words(FIELD(bits));
    FOR_EACH_ROW (row, work) {
        words least = row->least_quantum;
        ints most = row->most_exponent;
        FOR_EACH_VECTOR (v) {
            words quantum = quantum_base - (words)row->scales[v];
            least = min_words(least, quantum);
            floats value =
                convert_sum(row, v, in_parts, rounding != TCEMU_TOWARD_ZERO) * (floats)quantum;
            if (!watches_limits) {
                row->c[v] = (floats)((words)value & kept);
                continue;
            }
            ints exponent = max_ints(exponent_bits(value), row->smallest_normal[v]);
            most = max_ints(most, exponent);
            row->c[v] = round_floats(value * (floats)(unit_base - (words)exponent), rounding) *
                        (floats)((words)exponent - last_bit);
        }
        row->least_quantum = least;
        if (watches_limits)
            row->most_exponent = most;
    }
}

INLINE void finish_sums(fused32_rows *work, bool in_parts)
{
    tcemu_rounding rounding = work->tile->unit->rounding;
    int bits = tcemu_result_bits(work->tile->unit);
    if (!work->watches_limits && bits == F32_FRACTION_BITS) {
        if (rounding == TCEMU_NEAREST_AWAY)
            add_halves(work);
        round_sums(work, F32_FRACTION_BITS, in_parts, false, TCEMU_TOWARD_ZERO);
    } else if (!work->watches_limits) {
        round_sums(work, bits, in_parts, false, TCEMU_TOWARD_ZERO);
    } else if (rounding == TCEMU_TOWARD_ZERO) {
        round_sums(work, bits, in_parts, true, TCEMU_TOWARD_ZERO);
    } else if (rounding == TCEMU_NEAREST_EVEN) {
        round_sums(work, bits, in_parts, true, TCEMU_NEAREST_EVEN);
    } else {
        round_sums(work, bits, in_parts, true, (int)rounding);
    }
}

static void flush_subnormals(fused32_rows *work)
{
    FOR_EACH_ROW (row, work) {
        FOR_EACH_VECTOR (v)
            row->c[v] =
                (floats)((ints)row->c[v] & (exponent_bits(row->c[v]) >= row->smallest_normal[v]));
    }
}

static void run_block(fused32_rows *work, size_t block)
{
    const tcemu_unit *unit = work->tile->unit;
    size_t depth = work->tile->block_depth;
    if (unit->normalize_products)
        find_largest_products(work, block * depth, depth);
    else
        find_largest_exponents(work, block * depth, depth);
    if (unit->flush_inputs && work->watches_limits)
        flush_subnormals(work);
    sum_block(work, block * depth, depth);
    if (!carries_suffice(unit))
        limit_carries(work);
    if (work->tile->a->fused32.may_pass_32_bits)
        finish_sums(work, true);
    else
        finish_sums(work, false);
    if (unit->flush_outputs && work->watches_limits)
        flush_subnormals(work);
}

static void set_c_aside(fused32_rows *work)
{
    FOR_EACH_ROW (row, work) {
        memcpy(row->waiting, row->c, sizeof row->c);
        memset(row->c, 0, sizeof row->c);
    }
}

/* Adds the c that was set aside, as IEEE 754 does. If the sum is subnormal it is exact, and a
 * narrower accumulator has few enough bits for two roundings to be as good as one. */
static void join_c(fused32_rows *work)
{
    int dropped = F32_FRACTION_BITS - tcemu_formats[work->tile->unit->accumulator].fraction_bits;
    FOR_EACH_ROW (row, work) {
        FOR_EACH_VECTOR (v) {
            floats sum = row->waiting[v] + row->c[v];
            row->c[v] = dropped ? (floats)round_fraction((words)sum, dropped, false) : sum;
            row->most_exponent = max_ints(row->most_exponent, exponent_bits(sum));
        }
    }
}

void ISA(run_fused32_blocks)(fused32_rows *work)
{
    static const int modes[] = {[TCEMU_NEAREST_EVEN] = FE_TONEAREST,
                                [TCEMU_NEAREST_AWAY] = FE_TOWARDZERO,
                                [TCEMU_TOWARD_ZERO] = FE_TOWARDZERO,
                                [TCEMU_UP] = FE_UPWARD,
                                [TCEMU_DOWN] = FE_DOWNWARD};
    const tcemu_unit *unit = work->tile->unit;
    bool c_waits = unit->c_join == TCEMU_C_AFTER_STEP;
    size_t blocks_at_once = c_waits ? (size_t)unit->blocks_per_step : work->tile->blocks;
    /* Each stage stores its results, so the compiler moves no arithmetic across a change of mode.
     */
    for (size_t first = 0; first < work->tile->blocks; first += blocks_at_once) {
        if (c_waits)
            set_c_aside(work);
        fesetround(work->watches_limits ? FE_TOWARDZERO : modes[unit->rounding]);
        for (size_t block = first; block < first + blocks_at_once; block++)
            run_block(work, block);
        fesetround(FE_TONEAREST);
        if (c_waits)
            join_c(work);
    }
}
