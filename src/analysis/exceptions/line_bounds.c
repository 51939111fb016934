#include "analysis/exceptions/line_bounds.h"

#include <math.h>
#include <stdlib.h>

/* What the format alone tells. */
static tcemu_line_bounds any_line_of(tcemu_format format)
{
    const tcemu_format_info *info = &tcemu_formats[format];
    if (tcemu_is_integer(format))
        return (tcemu_line_bounds){ldexp(1, info->fraction_bits), 0, true, false};
    return (tcemu_line_bounds){ldexp(2, tcemu_max_exponent(format)), tcemu_tiny_exponent(format),
                               info->specials == TCEMU_SPECIALS_NONE, false};
}

/* Rounding keeps the order of values, so a line's extremes are those of its stored ones. */
static tcemu_line_bounds line_of_range(const tcemu_tile_work *work, tcemu_key_range range,
                                       tcemu_format from, tcemu_format to)
{
    const tcemu_input_rules *rules = &work->product->inputs;
    const tcemu_format_info *info = &tcemu_formats[from];
    uint64_t sign = UINT64_C(1) << (info->exponent_bits + info->fraction_bits + info->ignored_bits);
    uint64_t most = tcemu_code_of_key(from, range.most);
    tcemu_line_bounds known = any_line_of(to);
    known.has_nan =
        range.most && tcemu_decode(to, tcemu_input_code(rules, most, from, to)).kind == TCEMU_NAN &&
        tcemu_decode(to, tcemu_input_code(rules, most | sign, from, to)).kind == TCEMU_NAN;
    tcemu_value largest = tcemu_decode(from, most);
    if (largest.kind == TCEMU_FINITE &&
        (tcemu_is_zero(largest) || tcemu_leading_exponent(largest) < tcemu_max_exponent(to))) {
        int top = tcemu_is_zero(largest) ? -TCEMU_COARSEST_GRAIN : tcemu_leading_exponent(largest);
        known.largest = ldexp(2, tcemu_max(top, tcemu_min_exponent(to)));
        known.finite = true;
    }
    if (!range.most) {
        known.grain = TCEMU_COARSEST_GRAIN;
        return known;
    }
    tcemu_value least = tcemu_decode(from, tcemu_code_of_key(from, range.below + 1));
    if (least.kind == TCEMU_FINITE && !tcemu_is_zero(least)) {
        int exponent = tcemu_min(tcemu_leading_exponent(least), tcemu_max_exponent(to));
        known.grain = tcemu_max(known.grain, exponent - tcemu_formats[to].fraction_bits);
    }
    return known;
}

/* A, or B transposed: the tile's lines are its rows, and k goes along them. */
static tcemu_matrix lines_of(const tcemu_tile_work *work, bool of_a)
{
    const tcemu_gemm_args *args = work->args;
    const tcemu_tile *tile = work->tile;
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
static tcemu_line_bounds with_scales(tcemu_line_bounds elements, tcemu_line_bounds scales)
{
    return (tcemu_line_bounds){fmax(elements.largest, 1) * scales.largest,
                               elements.grain + scales.grain, elements.finite && scales.finite,
                               elements.has_nan || scales.has_nan};
}

static tcemu_line_bounds line_of_scales(const tcemu_tile_work *work, tcemu_span span, bool of_a,
                                        size_t index)
{
    const tcemu_tile *tile = work->tile;
    tcemu_format format = work->product->unit->scale_format;
    tcemu_line_bounds known = {ldexp(1, tcemu_min_exponent(format)), TCEMU_COARSEST_GRAIN, true,
                               false};
    index += of_a ? tile->row : tile->column;
    for (size_t l = 0; l < span.count; l += (size_t)work->product->unit->scale_block) {
        tcemu_value scale =
            tcemu_decode(format, tcemu_scale_code(work->product->unit, &work->operands, of_a,
                                                  tile->batch, index, span.start + l));
        known.has_nan |= scale.kind == TCEMU_NAN;
        if (scale.kind == TCEMU_FINITE) {
            known.largest = fmax(known.largest, tcemu_nearest_double(scale));
            known.grain = tcemu_min(known.grain, scale.exponent);
        }
    }
    known.finite = !known.has_nan;
    return known;
}

void tcemu_bound_lines(const tcemu_tile_work *work, tcemu_span span, bool of_a,
                       tcemu_key_range *ranges, tcemu_line_bounds *bounds)
{
    const tcemu_unit *unit = work->product->unit;
    tcemu_format format = of_a ? unit->a_format : unit->b_format;
    size_t count = of_a ? work->tile->rows : work->tile->columns;
    const tcemu_matrix lines = lines_of(work, of_a);
    bool has_ranges = ranges && tcemu_has_keys(lines.format) && tcemu_has_keys(format);
    if (has_ranges) {
        for (size_t i = 0; i < count; i++)
            ranges[i] = TCEMU_NO_KEYS;
        bool along = count == 1 || labs(lines.column_stride) <= labs(lines.row_stride);
        (along ? measure_along : measure_across)(&lines, count, span, ranges);
    }
    const tcemu_line_bounds any = any_line_of(format);
    const tcemu_line_bounds any_scale = unit->scale_format ? any_line_of(unit->scale_format) : any;
    for (size_t i = 0; i < count; i++) {
        bounds[i] = has_ranges ? line_of_range(work, ranges[i], lines.format, format) : any;
        if (unit->scale_format)
            bounds[i] =
                with_scales(bounds[i], ranges ? line_of_scales(work, span, of_a, i) : any_scale);
    }
}
