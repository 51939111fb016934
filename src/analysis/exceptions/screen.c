/* A chain whose result is finite has no event if both of these hold.
 *
 * Nothing was too large. Most units turn an overflow into an infinity, and never get from an
 * infinity or a NaN back to a number, so the finite result proves it. For the others, a bound on
 * |c| + sum |a| |b|, with all that rounding can add, must lie within range.
 *
 * Nothing was too small. Let u be the smallest normal number. Sums of multiples of u are multiples
 * of u, and stay so however they are cut or rounded to a power of two. So if c and every product is
 * a multiple of u, no value on the way lies between 0 and u. Where that fails, as it does for every
 * f16 accumulator, the vector kernel runs the chain again a block at a time, and the blocks'
 * results tell.
 */
#include "analysis/exceptions/screen.h"

#include "analysis/exceptions/line_bounds.h"
#include "ops/gemm/kernel/kernel.h"

#include <math.h>

enum {
    /* Running the tile again block by block costs about as much as running one output in this many
     * on the engine. */
    OUTPUTS_A_DOUBT = 64
};

/* What follows from the unit and the length of the chain. */
typedef struct limits {
    bool keeps_overflows; /* Whether any overflow leaves the result infinite or NaN. */
    double
        largest_sum; /* The most that the bound may be, so that rounding cannot make it overflow. */
    double count;    /* Of products, in whole steps. */
    double floor;    /* 2 to the least exponent that terms are aligned to. */
    int least_grain; /* Products that are multiples of 2 to this leave nothing below u. */
    double least_c;  /* And neither does a c this large. */
    double least_normal; /* u */
} limits;

typedef struct screen {
    const tcemu_tile_work *work;
    const tcemu_action *chain;
    const tcemu_unit *unit;
    limits limits;
    void *scratch;
    tcemu_line_bounds *rows, *columns;
    tcemu_key_range *ranges;
    bool measured; /* Whether the bounds come from the elements, and not just their formats. */
} screen;

static double last_place(tcemu_format format)
{
    return format ? ldexp(1, -tcemu_formats[format].fraction_bits) : 0;
}

static tcemu_format rounds_through(const tcemu_unit *unit)
{
    return unit->summation == TCEMU_SUM_STAGED ? unit->round_through : TCEMU_NO_FORMAT;
}

static tcemu_format narrows_to(const tcemu_unit *unit)
{
    return tcemu_narrows_each_step(unit) ? unit->d_format : TCEMU_NO_FORMAT;
}

/* The share of a sum by which all but the unit's main rounding can move it, for each product. A
 * term is cut at most three times, and so is c. */
static double relative_error(const tcemu_unit *unit)
{
    bool shortens = unit->summation == TCEMU_SUM_STAGED && unit->normalized_bits;
    return (tcemu_unit_aligns(unit) ? ldexp(8, -unit->fraction_bits) : 0) +
           (shortens ? ldexp(1, -unit->normalized_bits) : 0) +
           (unit->c_join == TCEMU_C_AFTER_STEP ? last_place(unit->accumulator) : 0) +
           last_place(rounds_through(unit)) + last_place(narrows_to(unit));
}

/* A ones' complement adder leaves stray units in its last place, which are no multiples of u. After
 * a block with a product, the sum is still a multiple of that place, and a block of zeros takes
 * only a small share from it. Returns the binades that this may cost. */
static int stray_binades(const tcemu_unit *unit, double count)
{
    if (unit->summation != TCEMU_SUM_STAGED || unit->join_rounding != TCEMU_JOIN_ONES_COMPLEMENT)
        return 0;
    double share = unit->block_size * relative_error(unit) + ldexp(1, -tcemu_result_bits(unit));
    if (share > 0.25 || !unit->flush_outputs || unit->exponent_floor != TCEMU_NO_FLOOR ||
        unit->c_join == TCEMU_C_AFTER_STEP || narrows_to(unit))
        return 4 * TCEMU_COARSEST_GRAIN;
    double shrinking = 2 * share * count / unit->block_size;
    return unit->fraction_bits + unit->sum_guard_bits + 2 +
           (int)fmin(shrinking, TCEMU_COARSEST_GRAIN);
}

static limits limits_of(const tcemu_unit *unit, size_t products)
{
    double count = (double)tcemu_round_up(products, tcemu_larger(tcemu_step_size(unit), 1));
    if (unit->summation == TCEMU_SUM_INTEGER)
        return (limits){.largest_sum = INT32_MAX, .count = count};

    int least = tcemu_min_exponent(unit->accumulator);
    int most = tcemu_max_exponent(unit->accumulator);
    const tcemu_format others[] = {rounds_through(unit), unit->c_format};
    for (size_t i = 0; i < 2; i++) {
        least = others[i] ? tcemu_max(least, tcemu_min_exponent(others[i])) : least;
        most = others[i] ? tcemu_min(most, tcemu_max_exponent(others[i])) : most;
    }
    double outward = unit->rounding == TCEMU_TOWARD_ZERO ? 0 : ldexp(2, -tcemu_result_bits(unit));
    bool carries_all = !tcemu_unit_aligns(unit) || unit->carry_bits == TCEMU_UNLIMITED;
    bool makes_infinity =
        unit->overflow == TCEMU_OVERFLOW_INFINITY ||
        (unit->overflow == TCEMU_OVERFLOW_IEEE && unit->rounding <= TCEMU_NEAREST_AWAY);
    int least_grain = least + stray_binades(unit, count);
    return (limits){
        .keeps_overflows = carries_all && makes_infinity,
        .largest_sum =
            carries_all ? ldexp(exp(-count * (relative_error(unit) + outward)), most) : 0,
        .count = count,
        .floor = ldexp(1, tcemu_unit_aligns(unit) ? tcemu_max(least, unit->exponent_floor) : least),
        .least_grain = least_grain,
        .least_c = ldexp(1, least_grain + tcemu_formats[unit->accumulator].fraction_bits),
        .least_normal = ldexp(1, least)};
}

static void bound_lines(const screen *self, bool reads_elements)
{
    tcemu_key_range *ranges = reads_elements ? self->ranges : NULL;
    tcemu_bound_lines(self->work, self->chain->span, true, ranges, self->rows);
    tcemu_bound_lines(self->work, self->chain->span, false, ranges, self->columns);
}

static inline tcemu_verdict judge(const screen *self, tcemu_line_bounds a, tcemu_line_bounds b,
                                  double c, double result)
{
    const limits *limit = &self->limits;
    /* A sparse unit does not read all of B. */
    if (isnan(c) || a.has_nan || (b.has_nan && !self->unit->sparsity))
        return TCEMU_READS_NAN;
    if (!isfinite(result) || (self->unit->sparsity && !b.finite))
        return TCEMU_MAY_BE_ANYTHING;
    if (!limit->keeps_overflows &&
        !(a.finite && b.finite &&
          fabs(c) + limit->count * a.largest * b.largest + limit->floor <= limit->largest_sum))
        return TCEMU_MAY_BE_ANYTHING;
    if (c != 0 && fabs(c) < limit->least_normal)
        return TCEMU_MAY_BE_ANYTHING;
    bool coarse = a.grain + b.grain >= limit->least_grain && (c == 0 || fabs(c) >= limit->least_c);
    return coarse ? TCEMU_NO_EVENT : TCEMU_MAY_BE_TINY;
}

/* Returns how many may be tiny. The operands are read only once their formats leave a doubt. */
static size_t judge_all(screen *self, uint8_t *verdicts)
{
    const tcemu_tile *tile = self->work->tile;
    const void *before = self->work->watch->before;
    const void *after = self->chain->values;
    tcemu_format carrier = tcemu_carrier(self->unit);
    size_t doubts = 0;
    for (size_t i = 0; i < tile->rows; i++) {
        for (size_t j = 0; j < tile->columns; j++) {
            size_t at = i * self->work->product->tile_stride + j;
            double c = tcemu_tile_number(before, carrier, at);
            double result = tcemu_tile_number(after, carrier, at);
            tcemu_verdict verdict = judge(self, self->rows[i], self->columns[j], c, result);
            if (verdict >= TCEMU_MAY_BE_TINY && !self->measured) {
                self->measured = true;
                bound_lines(self, true);
                verdict = judge(self, self->rows[i], self->columns[j], c, result);
            }
            doubts += verdict == TCEMU_MAY_BE_TINY;
            verdicts[i * tile->columns + j] = (uint8_t)verdict;
        }
    }
    return doubts;
}

/* Whether the vector kernel can stop after each rounding. `by_blocks` is the product on the same
 * unit but with one block to a step. */
static bool can_go_block_by_block(const screen *self, const tcemu_tile_product *by_blocks)
{
    const tcemu_unit *unit = self->unit;
    const tcemu_tile_product *product = self->work->product;
    tcemu_span span = self->chain->span;
    bool one_rounding = tcemu_unit_aligns(unit) ||
                        (unit->summation == TCEMU_SUM_EXACT && unit->block_size) ||
                        (unit->summation == TCEMU_SUM_FMA && unit->block_size == 1);
    if (!one_rounding || unit->c_join == TCEMU_C_AFTER_STEP || rounds_through(unit) || span.run ||
        (unit->scale_format && unit->block_size % unit->scale_block) ||
        tcemu_carrier(unit) != TCEMU_F32 || tcemu_is_scalar(product))
        return false;
    return unit->blocks_per_step == 1 ||
           (!unit->interleave && !unit->sparsity && span.count % tcemu_step_size(unit) == 0 &&
            tcemu_kernel_path(by_blocks->kernel, by_blocks->unit) == product->path &&
            product->path->workspace_bytes(by_blocks) <= product->path->workspace_bytes(product));
}

static void keep_least(float *restrict least, const float *restrict values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        least[i] = fabsf(values[i]) < least[i] ? fabsf(values[i]) : least[i];
}

/* From the magnitudes of an output's block results: the least, and the last. A zero may have been
 * an underflow, so it proves nothing. */
static tcemu_verdict judge_blocks(const screen *self, double least, double last)
{
    const tcemu_unit *unit = self->unit;
    double normal = self->limits.least_normal;
    if (least >= normal)
        return TCEMU_NO_EVENT;
    bool keeps_subnormals =
        !unit->flush_inputs && !unit->flush_outputs && !unit->flush_c && !unit->c_format;
    return keeps_subnormals && least > 0 && last >= normal ? TCEMU_BRIEFLY_SUBNORMAL
                                                           : TCEMU_MAY_BE_TINY;
}

static bool go_block_by_block(const screen *self, const tcemu_tile_product *by_blocks,
                              uint8_t *verdicts)
{
    const tcemu_tile *tile = self->work->tile;
    tcemu_worker *owner = self->work->worker;
    tcemu_worker worker = {by_blocks, owner->workspace, .thread = owner->thread, .is_rerun = true};
    size_t stride = owner->product->tile_stride;
    float *values = self->scratch;
    float *least = values + owner->product->tile_rows * stride;
    memcpy(values, self->work->watch->before, tcemu_tile_bytes(owner->product));
    for (size_t at = 0; at < tile->rows * stride; at++)
        least[at] = INFINITY;

    tcemu_span whole = self->chain->span;
    size_t step = tcemu_step_size(by_blocks->unit);
    for (size_t done = 0; done < whole.count; done += step) {
        tcemu_span block = {whole.start + done, tcemu_smaller(step, whole.count - done), 0, 0};
        if (!tcemu_tile_chain(&worker, &self->work->operands, tile, block, values,
                              self->chain->from_c && !done))
            return false;
        keep_least(least, values, tile->rows * stride);
    }
    for (size_t i = 0; i < tile->rows; i++) {
        for (size_t j = 0; j < tile->columns; j++) {
            uint8_t *verdict = &verdicts[i * tile->columns + j];
            if (*verdict == TCEMU_MAY_BE_TINY)
                *verdict = (uint8_t)judge_blocks(self, least[i * stride + j],
                                                 fabsf(values[i * stride + j]));
        }
    }
    return true;
}

static size_t scratch_bytes(const tcemu_tile_product *product)
{
    return 2 * tcemu_tile_bytes(product);
}

size_t tcemu_screen_bytes(const tcemu_tile_product *product)
{
    size_t lines = product->tile_rows + product->tile_columns;
    return scratch_bytes(product) +
           tcemu_round_up(lines * (sizeof(tcemu_line_bounds) + sizeof(tcemu_key_range)),
                          TCEMU_ALIGNMENT);
}

bool tcemu_screen(const tcemu_tile_work *work, const tcemu_action *chain, void *memory,
                  uint8_t *verdicts)
{
    const tcemu_tile_product *product = work->product;
    screen self = {.work = work,
                   .chain = chain,
                   .unit = product->unit,
                   .limits = limits_of(product->unit, chain->span.count),
                   .scratch = memory,
                   .rows = (tcemu_line_bounds *)((char *)memory + scratch_bytes(product))};
    self.columns = self.rows + product->tile_rows;
    self.ranges = (tcemu_key_range *)(self.columns + product->tile_columns);
    bound_lines(&self, false);
    size_t doubts = judge_all(&self, verdicts);
    tcemu_unit one_block = *product->unit;
    tcemu_tile_product by_blocks = *product;
    one_block.blocks_per_step = 1;
    by_blocks.unit = &one_block;
    if (doubts * OUTPUTS_A_DOUBT > work->tile->rows * work->tile->columns &&
        can_go_block_by_block(&self, &by_blocks))
        return go_block_by_block(&self, &by_blocks, verdicts);
    return true;
}
