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

#include "analysis/events.h"
#include "analysis/magnitudes.h"
#include "ops/gemm/kernel/kernel.h"

#include <math.h>
#include <stdlib.h>

enum {
    /* The grain of a line of zeros. */
    COARSEST = 1 << 20,
    /* Going a block at a time costs about as much as following one output in this many. */
    OUTPUTS_A_DOUBT = 64
};

/* What is known of a row of A or a column of B within the chain, as the unit reads it. */
typedef struct line {
    double largest; /* No element is larger, nor is 2 to its nominal exponent. */
    int grain;      /* Each is a multiple of 2 to this. */
    bool finite;    /* All surely are. */
    bool has_nan;   /* One surely is. */
} line;

/* What follows from the unit and the length of the chain. */
typedef struct limits {
    bool keeps_overflows;
    double largest_sum; /* For the bound, before rounding adds to it. */
    double count, floor;
    int least_grain; /* Of a product. */
    double least_c, least_normal;
} limits;

typedef struct screen {
    const tcemu_tile_work *work;
    const tcemu_action *chain;
    const tcemu_unit *unit;
    limits limits;
    void *scratch;
    line *rows, *columns;
    tcemu_key_range *ranges;
    bool measured;
} screen;

static int larger(int left, int right)
{
    return left > right ? left : right;
}

static int smaller(int left, int right)
{
    return left < right ? left : right;
}

static double last_place(tcemu_format format)
{
    return format ? ldexp(1, -tcemu_formats[format].fraction_bits) : 0;
}

static bool aligns(const tcemu_unit *unit)
{
    return unit->summation == TCEMU_SUM_FUSED || unit->summation == TCEMU_SUM_STAGED;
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
static double slack(const tcemu_unit *unit)
{
    bool shortens = unit->summation == TCEMU_SUM_STAGED && unit->normalized_bits;
    return (aligns(unit) ? ldexp(8, -unit->fraction_bits) : 0) +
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
    double share = unit->block_size * slack(unit) + ldexp(1, -tcemu_result_bits(unit));
    if (share > 0.25 || !unit->flush_outputs || unit->exponent_floor != TCEMU_NO_FLOOR ||
        unit->c_join == TCEMU_C_AFTER_STEP || narrows_to(unit))
        return 4 * COARSEST;
    double shrinking = 2 * share * count / unit->block_size;
    return unit->fraction_bits + unit->sum_guard_bits + 2 + (int)fmin(shrinking, COARSEST);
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
        least = others[i] ? larger(least, tcemu_min_exponent(others[i])) : least;
        most = others[i] ? smaller(most, tcemu_max_exponent(others[i])) : most;
    }
    double outward = unit->rounding == TCEMU_TOWARD_ZERO ? 0 : ldexp(2, -tcemu_result_bits(unit));
    bool carries_all = !aligns(unit) || unit->carry_bits == TCEMU_UNLIMITED;
    bool makes_infinity =
        unit->overflow == TCEMU_OVERFLOW_INFINITY ||
        (unit->overflow == TCEMU_OVERFLOW_IEEE && unit->rounding <= TCEMU_NEAREST_AWAY);
    int least_grain = least + stray_binades(unit, count);
    return (limits){
        .keeps_overflows = carries_all && makes_infinity,
        .largest_sum = carries_all ? ldexp(exp(-count * (slack(unit) + outward)), most) : 0,
        .count = count,
        .floor = ldexp(1, aligns(unit) ? larger(least, unit->exponent_floor) : least),
        .least_grain = least_grain,
        .least_c = ldexp(1, least_grain + tcemu_formats[unit->accumulator].fraction_bits),
        .least_normal = ldexp(1, least)};
}

/* What the format alone tells. */
static line any_line_of(tcemu_format format)
{
    const tcemu_format_info *info = &tcemu_formats[format];
    if (tcemu_is_integer(format))
        return (line){ldexp(1, info->fraction_bits), 0, true, false};
    return (line){ldexp(2, tcemu_max_exponent(format)),
                  tcemu_min_exponent(format) - info->fraction_bits,
                  info->specials == TCEMU_SPECIALS_NONE, false};
}

/* Rounding keeps the order of values, so a line's extremes are those of its stored ones. */
static line line_of_range(const screen *self, tcemu_key_range range, tcemu_format from,
                          tcemu_format to)
{
    const tcemu_input_rules *rules = &self->work->product->inputs;
    const tcemu_format_info *info = &tcemu_formats[from];
    uint64_t sign = UINT64_C(1) << (info->exponent_bits + info->fraction_bits + info->ignored_bits);
    uint64_t most = tcemu_code_of_key(from, range.most);
    line known = any_line_of(to);
    known.has_nan =
        range.most && tcemu_decode(to, tcemu_input_code(rules, most, from, to)).kind == TCEMU_NAN &&
        tcemu_decode(to, tcemu_input_code(rules, most | sign, from, to)).kind == TCEMU_NAN;
    tcemu_value largest = tcemu_decode(from, most);
    if (largest.kind == TCEMU_FINITE &&
        (tcemu_is_zero(largest) || tcemu_leading_exponent(largest) < tcemu_max_exponent(to))) {
        int top = tcemu_is_zero(largest) ? -COARSEST : tcemu_leading_exponent(largest);
        known.largest = ldexp(2, larger(top, tcemu_min_exponent(to)));
        known.finite = true;
    }
    if (!range.most) {
        known.grain = COARSEST;
        return known;
    }
    tcemu_value least = tcemu_decode(from, tcemu_code_of_key(from, range.below + 1));
    if (least.kind == TCEMU_FINITE && !tcemu_is_zero(least)) {
        int exponent = smaller(tcemu_leading_exponent(least), tcemu_max_exponent(to));
        known.grain = larger(known.grain, exponent - tcemu_formats[to].fraction_bits);
    }
    return known;
}

/* A, or B transposed: the tile's lines are its rows, and k goes along them. */
static tcemu_matrix lines_of(const screen *self, bool of_a)
{
    const tcemu_gemm_args *args = self->work->args;
    const tcemu_tile *tile = self->work->tile;
    const tcemu_matrix *b = &args->b;
    if (of_a)
        return (tcemu_matrix){tcemu_element(&args->a, tile->batch, tile->row, 0), args->a.format,
                              args->a.row_stride, args->a.column_stride, 0};
    return (tcemu_matrix){tcemu_element(b, tile->batch, 0, tile->column), b->format,
                          b->column_stride, b->row_stride, 0};
}

static void measure_along(const tcemu_matrix *lines, size_t count, tcemu_span span,
                          tcemu_key_range *ranges)
{
    int32_t keys[TCEMU_KEYS_AT_ONCE];
    size_t run = span.run ? span.run : span.count;
    for (size_t i = 0; i < count; i++) {
        for (size_t l = 0, piece = 0; l < span.count; l += piece) {
            piece = tcemu_smaller(tcemu_smaller(run - l % run, span.count - l), TCEMU_KEYS_AT_ONCE);
            tcemu_load_keys(tcemu_element(lines, 0, i, tcemu_span_k(span, l)), lines->format,
                            lines->column_stride, piece, keys);
            ranges[i] = tcemu_range_of_keys(ranges[i], keys, piece);
        }
    }
}

static void measure_across(const tcemu_matrix *lines, size_t count, tcemu_span span,
                           tcemu_key_range *ranges)
{
    int32_t keys[TCEMU_KEYS_AT_ONCE];
    for (size_t l = 0; l < span.count; l++) {
        for (size_t first = 0; first < count; first += TCEMU_KEYS_AT_ONCE) {
            size_t piece = tcemu_smaller(count - first, TCEMU_KEYS_AT_ONCE);
            tcemu_load_keys(tcemu_element(lines, 0, first, tcemu_span_k(span, l)), lines->format,
                            lines->row_stride, piece, keys);
            for (size_t i = 0; i < piece; i++)
                ranges[first + i] = tcemu_widen_range(ranges[first + i], keys[i]);
        }
    }
}

/* A group of products counts with its scales' exponents alone, as if its elements were 1. */
static line with_scales(line elements, line scales)
{
    return (line){fmax(elements.largest, 1) * scales.largest, elements.grain + scales.grain,
                  elements.finite && scales.finite, elements.has_nan || scales.has_nan};
}

static line line_of_scales(const screen *self, bool of_a, size_t index)
{
    const tcemu_tile *tile = self->work->tile;
    tcemu_span span = self->chain->span;
    tcemu_format format = self->unit->scale_format;
    line known = {ldexp(1, tcemu_min_exponent(format)), COARSEST, true, false};
    index += of_a ? tile->row : tile->column;
    for (size_t l = 0; l < span.count; l += (size_t)self->unit->scale_block) {
        tcemu_value scale =
            tcemu_decode(format, tcemu_scale_code(self->unit, &self->work->operands, of_a,
                                                  tile->batch, index, span.start + l));
        known.has_nan |= scale.kind == TCEMU_NAN;
        if (scale.kind == TCEMU_FINITE) {
            known.largest = fmax(known.largest, tcemu_nearest_double(scale));
            known.grain = smaller(known.grain, scale.exponent);
        }
    }
    known.finite = !known.has_nan;
    return known;
}

/* Without `measuring`, no element is read. */
static void describe_lines(screen *self, bool of_a, bool measuring)
{
    const tcemu_unit *unit = self->unit;
    tcemu_format format = of_a ? unit->a_format : unit->b_format;
    size_t count = of_a ? self->work->tile->rows : self->work->tile->columns;
    line *known = of_a ? self->rows : self->columns;
    const tcemu_matrix lines = lines_of(self, of_a);
    bool has_ranges = measuring && tcemu_has_keys(lines.format) && tcemu_has_keys(format);
    if (has_ranges) {
        for (size_t i = 0; i < count; i++)
            self->ranges[i] = TCEMU_NO_KEYS;
        bool along = count == 1 || labs(lines.column_stride) <= labs(lines.row_stride);
        (along ? measure_along : measure_across)(&lines, count, self->chain->span, self->ranges);
    }
    const line any = any_line_of(format);
    const line any_scale = unit->scale_format ? any_line_of(unit->scale_format) : any;
    for (size_t i = 0; i < count; i++) {
        known[i] = has_ranges ? line_of_range(self, self->ranges[i], lines.format, format) : any;
        if (unit->scale_format)
            known[i] = with_scales(known[i], measuring ? line_of_scales(self, of_a, i) : any_scale);
    }
}

static inline tcemu_verdict judge(const screen *self, line a, line b, double c, double result)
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
                describe_lines(self, true, true);
                describe_lines(self, false, true);
                verdict = judge(self, self->rows[i], self->columns[j], c, result);
            }
            doubts += verdict == TCEMU_MAY_BE_TINY;
            verdicts[i * tile->columns + j] = (uint8_t)verdict;
        }
    }
    return doubts;
}

/* Whether the vector kernel can stop after each rounding, on `twin`, whose steps are one block. */
static bool can_go_block_by_block(const screen *self, const tcemu_tile_product *twin)
{
    const tcemu_unit *unit = self->unit;
    const tcemu_tile_product *product = self->work->product;
    tcemu_span span = self->chain->span;
    bool one_rounding = aligns(unit) || (unit->summation == TCEMU_SUM_EXACT && unit->block_size) ||
                        (unit->summation == TCEMU_SUM_FMA && unit->block_size == 1);
    if (!one_rounding || unit->c_join == TCEMU_C_AFTER_STEP || rounds_through(unit) || span.run ||
        (unit->scale_format && unit->block_size % unit->scale_block) ||
        tcemu_carrier(unit) != TCEMU_F32 || tcemu_is_scalar(product))
        return false;
    return unit->blocks_per_step == 1 ||
           (!unit->interleave && !unit->sparsity && span.count % tcemu_step_size(unit) == 0 &&
            tcemu_kernel_path(twin->kernel, twin->unit) == product->path &&
            product->path->workspace_bytes(twin) <= product->path->workspace_bytes(product));
}

static void keep_least(float *restrict least, const float *restrict values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        least[i] = fabsf(values[i]) < least[i] ? fabsf(values[i]) : least[i];
}

/* From the least magnitude among an output's blocks, and the last. A zero may be an underflow. */
static tcemu_verdict judge_blocks(const screen *self, double least, double last)
{
    const tcemu_unit *unit = self->unit;
    double normal = self->limits.least_normal;
    if (least >= normal)
        return TCEMU_NO_EVENT;
    bool keeps_subnormals =
        !unit->flush_inputs && !unit->flush_outputs && !unit->flush_c && !unit->c_format;
    return keeps_subnormals && least > 0 && last >= normal ? TCEMU_DIPS : TCEMU_MAY_BE_TINY;
}

static bool go_block_by_block(const screen *self, const tcemu_tile_product *twin, uint8_t *verdicts)
{
    const tcemu_tile *tile = self->work->tile;
    tcemu_worker *owner = self->work->worker;
    tcemu_worker worker = {twin, owner->workspace, .thread = owner->thread, .is_rerun = true};
    size_t stride = owner->product->tile_stride;
    float *values = self->scratch;
    float *least = values + owner->product->tile_rows * stride;
    memcpy(values, self->work->watch->before, tcemu_tile_bytes(owner->product));
    for (size_t at = 0; at < tile->rows * stride; at++)
        least[at] = INFINITY;

    tcemu_span whole = self->chain->span;
    size_t step = tcemu_step_size(twin->unit);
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
           tcemu_round_up(lines * (sizeof(line) + sizeof(tcemu_key_range)), TCEMU_ALIGNMENT);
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
                   .rows = (line *)((char *)memory + scratch_bytes(product))};
    self.columns = self.rows + product->tile_rows;
    self.ranges = (tcemu_key_range *)(self.columns + product->tile_columns);
    describe_lines(&self, true, false);
    describe_lines(&self, false, false);
    size_t doubts = judge_all(&self, verdicts);
    tcemu_unit one_block = *product->unit;
    tcemu_tile_product twin = *product;
    one_block.blocks_per_step = 1;
    twin.unit = &one_block;
    if (doubts * OUTPUTS_A_DOUBT > work->tile->rows * work->tile->columns &&
        can_go_block_by_block(&self, &twin))
        return go_block_by_block(&self, &twin, verdicts);
    return true;
}
