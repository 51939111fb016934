/* Which units and rows the fused32 path takes. It scales each row's c on the way in, checks that
 * the row stayed within the path's range, and scales the result back. */
#include "ops/gemm/kernel/vector/fused32.h"

#include "ops/gemm/kernel/vector/few_rows.h"

enum {
    /* Where a scaled c may lie: E - F is still a normal exponent, and sums cannot overflow. */
    LEAST_C_FIELD = 64,
    MOST_C_FIELD = 246,
    /* With E any higher, a tiny c could underflow when it is aligned. */
    MOST_FIELD_FOR_TINY_TERMS = TOP_FIELD + 20,
    /* A panel's products add less than 2^this times the largest exponent, rounding included. */
    PANEL_GROWTH = 12,
    /* With fewer bits, terms that are rounded outward could make a sum grow faster than that. */
    LEAST_BITS_FOR_TINY_TERMS = 10,
    /* How far below the top E is expected to stay. Only the choice of variant rests on it. */
    USUAL_DISTANCE = 24
};

_Static_assert(sizeof(fused32_rows) <= SCRATCH_BYTES, "the rows live in the scratch memory");

static int fraction_bits_of(tcemu_format format)
{
    return tcemu_formats[format].fraction_bits;
}

static bool can_leave_limits_unwatched(const tcemu_unit *unit)
{
    if (unit->accumulator == TCEMU_F16)
        return false;
    return unit->rounding == TCEMU_TOWARD_ZERO || tcemu_result_bits(unit) == F32_FRACTION_BITS;
}

/* Rounding to odd and then in any other way needs two bits to spare. */
static bool can_watch_limits(const tcemu_unit *unit)
{
    return unit->rounding == TCEMU_TOWARD_ZERO || tcemu_result_bits(unit) <= F32_FRACTION_BITS - 2;
}

static bool accepts(const tcemu_unit *unit)
{
    bool flushes = unit->flush_inputs || unit->flush_outputs;
    return ISA(fused64_path).accepts(unit) &&
           (can_leave_limits_unwatched(unit) || can_watch_limits(unit)) &&
           fraction_bits_of(unit->a_format) + fraction_bits_of(unit->b_format) <= 22 &&
           unit->fraction_bits >= (needs_tiny_terms(unit) ? LEAST_BITS_FOR_TINY_TERMS : 2) &&
           term_width(unit) <= 27 && !(flushes && unit->c_join == TCEMU_C_AFTER_STEP) &&
           unit->scale_format != TCEMU_UE4M3;
}

static int row_shift(const micro_tile *tile, size_t row)
{
    return tile->a->fused32.shifts[row / LANES][row % LANES];
}

/* The least E at which neither the floor nor the accumulator's subnormals can matter. */
static int least_plain_exponent(const tcemu_unit *unit)
{
    bool flushes = unit->flush_inputs || unit->flush_outputs;
    int below_result = term_width(unit) - (flushes ? 0 : tcemu_result_bits(unit));
    int least = tcemu_min_exponent(unit->accumulator) + (below_result > 0 ? below_result : 0);
    return least > unit->exponent_floor ? least : unit->exponent_floor;
}

/* What the rows of one micro-tile are checked against. */
typedef struct limits {
    floats nans;
    bool watched, saturates;
    int least_exponent;             /* The least E that is right without watching the limits. */
    int min_exponent, max_exponent; /* The accumulator's. */
    int most_field;                 /* Of the scaled floor and smallest normal number. */
    int32_t least_read;             /* A c whose exponent's bits are lower is flushed. */
    /* A c whose bits lie between these is ordinary: one multiplication scales it, and it is far
     * from every limit. The second is 0 if no c is. */
    uint32_t least_ordinary;
    int32_t most_ordinary;
} limits;

/* Scales a row's c, or returns false if it is out of range. An infinity or a NaN is summed as zero
 * and stays in the tile, as no finite product changes it. */
static bool enter_row(const micro_tile *tile, size_t row, const limits *limit, fused32_row *state)
{
    ints outside = {0};
    words floors = {0};
    state->least_quantum = all_words(UINT32_MAX);
    state->most_exponent = (ints){0};
    UNROLLED_FOR (size_t v = 0; v < VECTORS; v++) {
        ints shifts = tile->b->fused32.shifts[v] + row_shift(tile, row);
        floats c = tile_row(tile, row)[v];
        ints is_finite = exponent_bits(c) != (int32_t)F32_EXPONENT;
        if (limit->saturates)
            outside |= ~is_finite;
        c = (floats)((ints)c & is_finite & (exponent_bits(c) >= limit->least_read));
        state->c[v] = scaled(c, scaling_by(shifts));
        ints field = exponent_bits(state->c[v]);
        outside |= (field < (int32_t)FIELD(LEAST_C_FIELD)) & (magnitude_bits(c) != 0);
        outside |= field > (int32_t)FIELD(MOST_C_FIELD);
        if (!limit->watched) {
            outside |= exponent_bits(c) > (int32_t)FIELD(F32_BIAS + limit->max_exponent - 2);
            continue;
        }
        /* The smallest normal number and the floor, scaled. Far below TRUSTED_FIELD neither
         * matters. */
        ints normal = max_ints(shifts + (F32_BIAS + limit->min_exponent), all_ints(LEAST_C_FIELD));
        ints floor = shifts + (F32_BIAS + tile->unit->exponent_floor);
        outside |= max_ints(normal, floor) > limit->most_field;
        state->smallest_normal[v] = (ints)((words)normal << F32_FRACTION_BITS);
        floors |= (words)(floor & (floor >= TRUSTED_FIELD) & 0xFF) << (8 * v);
    }
    state->floor = floors;
    return !any(outside);
}

/* Does as enter_row, but more quickly, or returns false unless every c is ordinary or zero. */
INLINE bool enter_ordinary_row(const micro_tile *tile, size_t row, const limits *limit,
                               fused32_row *state)
{
    ints most = {0};
    words least = all_words(UINT32_MAX);
    UNROLLED_FOR (size_t v = 0; v < VECTORS; v++) {
        floats c = tile_row(tile, row)[v];
        /* These rows come next, and lie too far apart for the CPU to foresee. */
        __builtin_prefetch(&tile_row(tile, row + ROWS_AT_ONCE)[v], 1, 2);
        most = max_ints(most, magnitude_bits(c));
        least = min_words(least, (words)magnitude_bits(c) - 1);
        state->c[v] = c * powers_of_two(tile->b->fused32.shifts[v] + row_shift(tile, row));
    }
    state->least_quantum = all_words(UINT32_MAX);
    return !any((most >= limit->most_ordinary) | (least < limit->least_ordinary));
}

INLINE void leave_ordinary_row(const micro_tile *tile, size_t row, const fused32_row *state)
{
    UNROLLED_FOR (size_t v = 0; v < VECTORS; v++)
        tile_row(tile, row)[v] =
            state->c[v] * powers_of_two(-(tile->b->fused32.shifts[v] + row_shift(tile, row))) +
            0.0F;
}

INLINE bool stayed_in_range(const micro_tile *tile, size_t row, const limits *limit,
                            const fused32_row *state)
{
    int least = TRUSTED_FIELD;
    int most = F32_BIAS + limit->max_exponent + row_shift(tile, row) + tile->b->fused32.least_shift;
    ints beyond = {0};
    if (limit->watched) {
        /* Rounding may add one to the exponent that was seen. */
        beyond = state->most_exponent >> F32_FRACTION_BITS >=
                 (most < MOST_C_FIELD ? most : MOST_C_FIELD);
    } else {
        int plain =
            F32_BIAS + limit->least_exponent + row_shift(tile, row) + tile->b->fused32.most_shift;
        least = plain > least ? plain : least;
        if (least > MOST_C_FIELD || TOP_FIELD + PANEL_GROWTH > most - 2)
            return false;
    }
    return !any(beyond | (state->least_quantum < FIELD(least - term_width(tile->unit))));
}

static void leave_row(const micro_tile *tile, size_t row, const limits *limit,
                      const fused32_row *state)
{
    UNROLLED_FOR (size_t v = 0; v < VECTORS; v++) {
        floats *c = &tile_row(tile, row)[v];
        /* Adding +0 turns -0 into it. */
        floats result =
            scaled(state->c[v], scaling_by(-(tile->b->fused32.shifts[v] + row_shift(tile, row)))) +
            0.0F;
        result = choose_floats(exponent_bits(*c) == (int32_t)F32_EXPONENT, *c, result);
        *c = choose_floats(is_nan(*c), limit->nans, result);
    }
}

static void find_ordinary_range(const micro_tile *tile, limits *limit)
{
    int least_shift = tile->a->fused32.least_shift + tile->b->fused32.least_shift;
    int most_shift = tile->a->fused32.most_shift + tile->b->fused32.most_shift;
    if (limit->watched || least_shift < 0 || most_shift >= F32_BIAS)
        return;
    int least = LEAST_C_FIELD - least_shift;
    int most = F32_BIAS + limit->max_exponent - 2;
    limit->least_ordinary = FIELD(least > 1 ? least : 1);
    limit->most_ordinary =
        (int32_t)FIELD(most < MOST_C_FIELD - most_shift ? most : MOST_C_FIELD - most_shift);
}

static limits limits_of(const micro_tile *tile)
{
    const tcemu_unit *unit = tile->unit;
    limits limit = {.least_exponent = least_plain_exponent(unit),
                    .min_exponent = tcemu_min_exponent(unit->accumulator),
                    .max_exponent = tcemu_max_exponent(unit->accumulator),
                    .most_field = needs_tiny_terms(unit) ? MOST_FIELD_FOR_TINY_TERMS : MOST_C_FIELD,
                    .saturates = unit->overflow == TCEMU_OVERFLOW_SATURATE,
                    .nans = unit_nans(unit)};
    if (unit->flush_inputs)
        limit.least_read = (int32_t)FIELD(F32_BIAS + limit.min_exponent);
    int least_field =
        F32_BIAS + limit.least_exponent + tile->a->fused32.most_shift + tile->b->fused32.most_shift;
    /* A lane whose shift was capped by LEAST_LANE_FIELD may lie far below the top. */
    if (tile->a->fused32.most_shift == A_TOP_EXPONENT + F32_BIAS - LEAST_LANE_FIELD ||
        tile->b->fused32.most_shift == B_TOP_EXPONENT + F32_BIAS - LEAST_LANE_FIELD)
        least_field += LEAST_LANE_FIELD;
    limit.watched = !can_leave_limits_unwatched(unit) ||
                    (least_field > TOP_FIELD - USUAL_DISTANCE && can_watch_limits(unit));
    find_ordinary_range(tile, &limit);
    return limit;
}

/* Runs the rows from `work->first` on. `failed` has a bit for each row that needs the fused64 path,
 * and is returned with any more. */
static uint64_t run_rows(fused32_rows *work, const limits *limit, uint64_t failed)
{
    const micro_tile *tile = work->tile;
    uint64_t ordinary = 0;
    for (size_t i = 0, row = work->first; i < work->count; i++, row++) {
        if (limit->most_ordinary && enter_ordinary_row(tile, row, limit, &work->rows[i]))
            ordinary |= UINT64_C(1) << row;
        else if (!enter_row(tile, row, limit, &work->rows[i]))
            failed |= UINT64_C(1) << row;
    }
    if (!(~failed >> work->first & first_rows(work->count)))
        return failed;
    ISA(run_fused32_blocks)(work);
    for (size_t i = 0, row = work->first; i < work->count; i++, row++) {
        if (failed >> row & 1 || !stayed_in_range(tile, row, limit, &work->rows[i]))
            failed |= UINT64_C(1) << row;
        else if (ordinary >> row & 1)
            leave_ordinary_row(tile, row, &work->rows[i]);
        else
            leave_row(tile, row, limit, &work->rows[i]);
    }
    return failed;
}

static void run(const micro_tile *tile)
{
    const limits limit = limits_of(tile);
    uint64_t all = first_rows(tile->a->lanes);
    bool needs_more_bits = tile->a->fused32.may_pass_32_bits && !carries_suffice(tile->unit);
    uint64_t failed =
        tile->b->fused32.special_lanes || needs_more_bits ? all : tile->a->fused32.special_lanes;
    fused32_rows *work = tile->scratch;
    work->tile = tile;
    work->watches_limits = limit.watched;
    for (size_t first = 0; first < tile->a->lanes && failed != all; first += ROWS_AT_ONCE) {
        work->first = first;
        work->count = tcemu_smaller(ROWS_AT_ONCE, tile->a->lanes - first);
        failed = run_rows(work, &limit, failed);
    }
    tile->worker->counts.in_32_bits += (uint64_t)__builtin_popcountll(all & ~failed);
    if (failed)
        ISA(run_fused64_rows)(tile, failed);
}

static const micro_kernel micro = {
    .block_multiple = BLOCK_MULTIPLE, .prepare = ISA(prepare_fused32_panel), .run = run};
const tcemu_path ISA(fused32_path) = {accepts, ISA(few_rows_workspace_bytes), ISA(few_rows_chain),
                                      &micro};
