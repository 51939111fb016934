/* Lanes are neighbouring elements, or neighbouring threads of the card. */
#include "base/sizes.h"
#include "math/vector/functions.h"
#include "ops/lines/kernel/kernel.h"

INLINE ints lane_numbers(void)
{
    static const int32_t numbers[TCEMU_LINE_PADDING] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                        8, 9, 10, 11, 12, 13, 14, 15};
    return (ints)load_floats(numbers);
}

INLINE ints lanes_below(size_t count)
{
    return lane_numbers() < (int32_t)tcemu_smaller(count, LANES);
}

INLINE void store_where(ints mask, void *destination, floats values)
{
    floats mixed = choose_floats(mask, values, load_floats(destination));
    memcpy(destination, &mixed, sizeof mixed);
}

INLINE void store_first(size_t count, void *destination, floats values)
{
    if (count >= LANES)
        memcpy(destination, &values, sizeof values);
    else
        store_where(lanes_below(count), destination, values);
}

INLINE floats term_at(tcemu_term term, size_t index, float neutral)
{
    if (!term.values)
        return all_floats(neutral);
    return term.shared ? all_floats(*term.values) : load_floats(term.values + index);
}

INLINE floats gather(const float *line, ints indices)
{
    return gather_floats(line, max_ints(indices, all_ints(0)));
}

/* A term as a line, which for a single value is one vector that every index is masked down to. */
typedef struct term_line {
    const float *values;
    size_t mask;
} term_line;

INLINE term_line line_of(tcemu_term term, float neutral, floats *repeated)
{
    if (term.values && !term.shared)
        return (term_line){term.values, SIZE_MAX};
    *repeated = term_at(term, 0, neutral);
    return (term_line){(const float *)repeated, 0};
}

INLINE floats line_at(term_line line, size_t index)
{
    return load_floats(line.values + (index & line.mask));
}

static void affine(const float *x, size_t count, const tcemu_affine *terms, float *y)
{
    floats repeated[4];
    const term_line shift = line_of(terms->shift, 0, &repeated[0]);
    const term_line scale = line_of(terms->scale, 1, &repeated[1]);
    const term_line factor = line_of(terms->factor, 1, &repeated[2]);
    const term_line offset = line_of(terms->offset, -0.0F, &repeated[3]);
    for (size_t i = 0; i < count; i += LANES) {
        floats scaled = (load_floats(x + i) - line_at(shift, i)) * line_at(scale, i);
        store_first(count - i, y + i, fma_floats(scaled, line_at(factor, i), line_at(offset, i)));
    }
}

static void divide(float *x, size_t count, tcemu_term divisors)
{
    for (size_t i = 0; i < count; i += LANES)
        store_first(count - i, x + i, load_floats(x + i) / term_at(divisors, i, 1));
}

/* One value for each of LANES threads, the first of which gets element `first`. */
typedef struct hand {
    size_t first, vector;
    ints offsets, present;
} hand;

INLINE hand hand_of(size_t first, size_t count, tcemu_deal deal, size_t thread)
{
    ints offsets = lane_numbers() * (int32_t)deal.vector;
    ints present = offsets < (int32_t)tcemu_smaller(count - first, INT32_MAX);
    present &= lanes_below(deal.threads - thread);
    return (hand){first, deal.vector, offsets & present, present};
}

INLINE floats values_of(const hand *dealt, const float *line)
{
    line += dealt->first;
    return dealt->vector == 1 ? load_floats(line) : gather_floats(line, dealt->offsets);
}

static void add_products(const float *x, tcemu_term factors, size_t count, tcemu_deal deal,
                         float *sums)
{
    for (size_t round = 0; round < count; round += deal.threads * deal.vector) {
        for (size_t thread = 0; thread < deal.threads; thread += LANES) {
            size_t first = round + thread * deal.vector;
            for (size_t i = first; i < tcemu_smaller(first + deal.vector, count); i++) {
                hand dealt = hand_of(i, count, deal, thread);
                floats factor = factors.shared ? all_floats(*factors.values)
                                               : values_of(&dealt, factors.values);
                store_where(dealt.present, sums + thread,
                            fma_floats(values_of(&dealt, x), factor, load_floats(sums + thread)));
            }
        }
    }
}

typedef struct lane_moments {
    floats count, mean, squares;
} lane_moments;

INLINE lane_moments load_moments(tcemu_moments moments, size_t thread)
{
    return (lane_moments){load_floats(moments.count + thread), load_floats(moments.mean + thread),
                          load_floats(moments.squares + thread)};
}

INLINE void store_moments(ints mask, tcemu_moments moments, size_t thread, lane_moments values)
{
    store_where(mask, moments.count + thread, values.count);
    store_where(mask, moments.mean + thread, values.mean);
    store_where(mask, moments.squares + thread, values.squares);
}

INLINE lane_moments updated(lane_moments old, floats x, tcemu_update_rule rule)
{
    floats count = old.count + 1, distance = x - old.mean;
    floats mean, squares;
    if (rule == TCEMU_UPDATE_QUOTIENT)
        mean = old.mean + distance / count;
    else if (rule == TCEMU_UPDATE_APPROXIMATE)
        mean = fma_floats(distance, ISA(rcp_ftz)(count), old.mean);
    else
        mean = fma_floats(distance, 1 / count, old.mean);
    if (rule == TCEMU_UPDATE_UNFUSED)
        squares = old.squares + distance * (x - mean);
    else
        squares = fma_floats(distance, x - mean, old.squares);
    return (lane_moments){count, mean, squares};
}

static void add_moments(const float *x, size_t count, tcemu_deal deal, tcemu_update_rule rule,
                        tcemu_moments moments)
{
    for (size_t round = 0; round < count; round += deal.threads * deal.vector) {
        for (size_t thread = 0; thread < deal.threads; thread += LANES) {
            size_t first = round + thread * deal.vector;
            for (size_t i = first; i < tcemu_smaller(first + deal.vector, count); i++) {
                hand dealt = hand_of(i, count, deal, thread);
                store_moments(dealt.present, moments, thread,
                              updated(load_moments(moments, thread), values_of(&dealt, x), rule));
            }
        }
    }
}

INLINE lane_moments merged(lane_moments own, lane_moments other, tcemu_merge_rule rule)
{
    floats count = own.count + other.count, distance = other.mean - own.mean;
    floats square = distance * distance, mean, squares;
    floats divisor = choose_floats(count == 0, all_floats(1), count);
    if (rule == TCEMU_MERGE_STEP) {
        floats share = other.count / divisor;
        mean = fma_floats(distance, share, own.mean);
        squares = fma_floats(square * own.count, share, own.squares + other.squares);
        /* An empty side leaves the other as it is, even if that is infinite. */
        mean = choose_floats(other.count == 0, own.mean, mean);
        squares = choose_floats(other.count == 0, own.squares, squares);
        return (lane_moments){count, mean, squares};
    }
    floats inverse = 1 / divisor;
    if (rule == TCEMU_MERGE_WEIGHTED) {
        floats share = own.count * inverse;
        mean = fma_floats(other.count * inverse, other.mean, share * own.mean);
        squares = fma_floats(square * other.count, share, own.squares + other.squares);
        return (lane_moments){count, mean, squares};
    }
    floats total = rule == TCEMU_MERGE_LOADS
                       ? fma_floats(other.count, other.mean, own.count * own.mean)
                       : fma_floats(own.count, own.mean, other.count * other.mean);
    floats spread = square * other.count * own.count;
    if (rule == TCEMU_MERGE_LANES)
        spread = square * own.count * other.count;
    return (lane_moments){count, total * inverse,
                          own.squares + fma_floats(spread, inverse, other.squares)};
}

static void merge_moments(tcemu_moments moments, size_t own, size_t distance, size_t count,
                          tcemu_merge_rule rule)
{
    for (size_t i = 0; i < count; i += LANES) {
        lane_moments other = load_moments(moments, own + distance + i);
        store_moments(lanes_below(count - i), moments, own + i,
                      merged(load_moments(moments, own + i), other, rule));
    }
}

/* -1 past the end. */
INLINE ints indices_at(const int32_t *indices, size_t first, size_t count)
{
    return (ints)load_floats(indices + first) | ~lanes_below(count - first);
}

static void add_gathered(const float *x, const int32_t *indices, tcemu_term weights, size_t count,
                         float *sums)
{
    for (size_t i = 0; i < count; i += LANES) {
        ints at = indices_at(indices, i, count);
        store_where(at >= 0, sums + i,
                    fma_floats(gather(x, at), term_at(weights, i, 1), load_floats(sums + i)));
    }
}

static void take_larger(const float *x, const int32_t *indices, int32_t base, size_t count,
                        tcemu_maxima maxima)
{
    for (size_t i = 0; i < count; i += LANES) {
        ints at = indices_at(indices, i, count);
        floats value = gather(x, at);
        ints wins = (at >= 0) & (is_nan(value) | (value > load_floats(maxima.values + i)));
        store_where(wins, maxima.values + i, value);
        store_where(wins, maxima.places + i, (floats)(at + base));
    }
}

const tcemu_lines_kernel ISA(lines_kernel) = {
    affine, divide, add_products, add_moments, merge_moments, add_gathered, take_larger};
