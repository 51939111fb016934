#include "ops/gemm/filter/vector/lines.h"

#include "ops/gemm/filter/vector/integers.h"
#include "ops/gemm/filter/vector/scales.h"

enum {
    /* A line's words are a multiple of this: a cache line, and the widest vector. */
    LINE_GRAIN = 16,
    /* The words of a line that are converted at a time. */
    PIECE = 128,
    PREFETCHED_ROWS = 16
};

typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES)));

static factor_kind quickest_factors(bool has_pairs)
{
#if MAY_MULTIPLY_PAIRS
    if (has_pairs && multiplies_pairs())
        return BF16_FACTORS;
#endif
    /* Wider elements would leave too many remainders. */
    return has_pairs && adds_half_pairs() ? INTEGER_FACTORS : FLOAT_FACTORS;
}

line_form ISA(line_form)(const tcemu_unit *unit, size_t depth)
{
    line_form form = {
        .unit = unit,
        .has_pairs = unit->a_format == TCEMU_BF16 && unit->b_format == TCEMU_BF16,
        .chunks = tcemu_divide_up(tcemu_round_up(depth, (size_t)unit->block_size), TCEMU_CHUNK)};
    form.factors = quickest_factors(form.has_pairs);
    /* Odd strides spread the lines and the panels over the cache's sets. */
    form.line_stride = (tcemu_divide_up(words_in_use(&form), LINE_GRAIN) | 1) * LINE_GRAIN;
    if (form.factors == INTEGER_FACTORS) {
        form.bound = tcemu_bound_of_integers(unit, form.chunks);
        form.factor_stride = (form.chunks | 1) * INTEGER_CHUNK;
        form.remainder_stride = (form.line_stride + 1) * sizeof(remainder_pair) / sizeof(uint32_t);
    } else {
        form.bound = tcemu_bound_of_floats(unit, form.chunks, RUN);
        form.factor_stride = form.factors == FLOAT_FACTORS ? (form.chunks | 1) * TCEMU_CHUNK : 0;
    }
    return form;
}

static ints smallest_normal_of(const pack_source *source)
{
    return (ints)powers_of_two(all_ints(tcemu_min_exponent(source->reader.to)));
}

INLINE words tagged(floats values, ints smallest_normal)
{
    ints magnitude = magnitude_bits(values);
    ints field = max_ints(magnitude, smallest_normal) >> F32_FRACTION_BITS;
    return ((words)values & ~TAG_BITS) | (words)(field & (magnitude != 0));
}

static bool is_stored_as_pairs(const line_form *form, const pack_source *source)
{
    return form->has_pairs && source->reader.from == TCEMU_BF16;
}

/* Makes `size` words of `count` elements, and zeros. */
static void convert_piece(const line_form *form, const pack_source *source, const char *elements,
                          size_t count, size_t size, words *piece)
{
    size_t bytes = count * sizeof(uint32_t) >> form->has_pairs;
    if (count && is_stored_as_pairs(form, source) && source->k_stride == 1) {
        memcpy(piece, elements, bytes);
    } else if (count) {
        const ints smallest_normal = smallest_normal_of(source);
        floats values[2 * PIECE / LANES];
        ISA(read_row)(&source->reader, elements, source->k_stride, count, values);
        for (size_t v = 0; v * LANES < count; v++) {
            if (form->has_pairs)
                store_halves((uint16_t *)piece + v * LANES, (words)values[v] >> 16);
            else
                piece[v] = tagged(values[v], smallest_normal);
        }
    }
    if (bytes < size * sizeof(uint32_t))
        memset((char *)piece + bytes, 0, size * sizeof(uint32_t) - bytes);
}

/* Reads up to a panel's lines along k. If they are not wanted, and are words already, they are
 * transposed from where they lie. */
static void read_along(const line_form *form, const pack_source *source, tcemu_span span,
                       size_t first, size_t count, uint32_t *lines, words *packed)
{
    bool in_place = !lines && is_stored_as_pairs(form, source) && source->k_stride == 1;
    for (size_t at = 0, used = words_in_use(form); at < used; at += PIECE) {
        words pieces[LANES][PIECE / LANES];
        const uint32_t *rows[LANES];
        size_t size = tcemu_smaller(PIECE, used - at);
        size_t done = tcemu_smaller(at << form->has_pairs, span.count);
        size_t length = tcemu_smaller(size << form->has_pairs, span.count - done);
        for (size_t i = 0; i < LANES; i++) {
            const void *elements =
                i < count && length ? element_of_line(source, first + i, span.start + done) : NULL;
            rows[i] = elements;
            if (elements && in_place && length == 2 * size)
                continue;
            words *piece = lines ? (words *)(lines + i * form->line_stride + at) : pieces[i];
            convert_piece(form, source, elements, elements ? length : 0, size, piece);
            rows[i] = (const uint32_t *)piece;
        }
        for (size_t word = 0; word < size; word += ACROSS)
            load_across(rows, word, packed + at + word);
    }
}

INLINE void put_half(words *pairs, words codes, bool is_second)
{
    if (is_second)
        *pairs |= codes << 16;
    else
        *pairs = codes;
}

/* Reads one k of a strip's lines into a vector of each panel: as its words, or as their high halves
 * if it is the second of a pair. */
static void read_position(const line_form *form, const pack_source *source, const char *elements,
                          size_t count, bool is_second, words *vectors)
{
    floats values[STRIP_PANELS];
    ISA(read_row)(&source->reader, elements, 1, count, values);
    for (size_t v = 0; v * LANES < count; v++, vectors += form->line_stride) {
        if (form->has_pairs)
            put_half(vectors, (words)values[v] >> 16, is_second);
        else
            *vectors = tagged(values[v], smallest_normal_of(source));
    }
}

INLINE void join_halves(const char *firsts, const char *seconds, size_t count, words *vectors,
                        size_t stride)
{
    for (size_t v = 0; v < count; v++)
        vectors[v * stride] = load_halves(firsts + v * VECTOR_BYTES / 2) |
                              load_halves(seconds + v * VECTOR_BYTES / 2) << 16;
}

/* For lines that lie side by side in memory, as they do in a panel. */
static void read_across(const line_form *form, const pack_source *source, tcemu_span span,
                        size_t first, size_t count, words *panels)
{
    const size_t element_bytes = tcemu_format_bytes(source->reader.from);
    const ptrdiff_t step = source->k_stride * (ptrdiff_t)element_bytes;
    const char *start = element_of_line(source, first, span.start);
    const size_t stride = form->line_stride;
    const size_t in_place =
        is_stored_as_pairs(form, source) && count % LANES == 0 ? span.count / 2 * 2 : 0;
    for (size_t l = 0; l < span.count; l++) {
        const char *elements = start + (ptrdiff_t)l * step;
        if (l + PREFETCHED_ROWS < span.count)
            prefetch_bytes(elements + PREFETCHED_ROWS * step, count * element_bytes);
        if (l >= in_place)
            read_position(form, source, elements, count, form->has_pairs && l % 2,
                          panels + (l >> form->has_pairs));
        else if (l % 2)
            join_halves(elements - step, elements, count / LANES, panels + l / 2, stride);
    }
    size_t filled = tcemu_divide_up(span.count, 1U + form->has_pairs);
    for (size_t v = 0; v * LANES < count; v++)
        memset(panels + v * stride + filled, 0, (words_in_use(form) - filled) * sizeof *panels);
}

static void transpose_to_lines(const line_form *form, const words *packed, uint32_t *lines)
{
    const size_t stride = form->line_stride;
    for (size_t at = 0, used = words_in_use(form); at < used; at += LANES) {
        floats square[LANES];
        UNROLLED_FOR (size_t i = 0; i < LANES; i++)
            square[i] = (floats)packed[at + i];
        transpose(square);
        UNROLLED_FOR (size_t i = 0; i < LANES; i++)
            *(floats *)(lines + i * stride + at) = square[i];
    }
}

/* What a panel's lines hold. Magnitudes are the bits of f32 values. */
typedef struct measures {
    floats squared_norms;
    words least; /* Less one, so that zeros lose. For pairs, in each half. */
    ints most;
} measures;

/* Measures a panel, and makes its factors if they are floats, or their grains if integers. */
INLINE measures measure(const line_form *form, const words *packed, floats *factors, bool has_pairs,
                        factor_kind kind)
{
    const tcemu_bound bound = form->bound;
    /* So many pairs have the same weight. */
    const size_t alike = kind == INTEGER_FACTORS ? 2 : 1;
    measures found = {.least = all_words(UINT32_MAX)};
    for (size_t chunk = 0, chunks = form->chunks; chunk < chunks; chunk++) {
        words largest = {0};
        floats part = {0}, squares = {0}, weighted = {0};
        UNROLLED_FOR (size_t step = 0; step < CHUNK_PAIRS; step++) {
            size_t pair = chunk * CHUNK_PAIRS + step;
            floats x = has_pairs ? first_of_pair(packed[pair]) : untagged(packed[2 * pair]);
            floats y = has_pairs ? second_of_pair(packed[pair]) : untagged(packed[2 * pair + 1]);
            if (has_pairs) {
                words magnitudes = packed[pair] & 0x7FFF7FFFU;
                largest = max_halves(largest, magnitudes);
                found.least = min_halves(found.least, (words)((halves)magnitudes - 1));
            } else {
                largest = max_bytes(largest, max_bytes(packed[2 * pair], packed[2 * pair + 1]));
                found.least = min_words(found.least, min_words((words)magnitude_bits(x) - 1,
                                                               (words)magnitude_bits(y) - 1));
            }
            if (step % alike)
                part = fma_floats(x, x, fma_floats(y, y, part));
            else
                part = fma_floats(x, x, y * y);
            if (step % alike == alike - 1) {
                squares += part;
                weighted = fma_floats(part, all_floats(bound.of_pairs[step]), weighted);
            }
            if (kind == FLOAT_FACTORS) {
                factors[2 * pair] = x;
                factors[2 * pair + 1] = y;
            }
        }
        ints top = exponent_bits((floats)largest_field(largest, has_pairs));
        if (kind == INTEGER_FACTORS)
            factors[chunk * INTEGER_CHUNK + CHUNK_PAIRS] = grain_of_chunk(squares, top);
        found.most = max_ints(found.most, top);
        found.squared_norms += weighted + (floats)top * (floats)top * bound.of_largest;
    }
    if (has_pairs)
        found.least = min_halves(found.least, found.least << 16) | ~HIGH_HALF;
    return found;
}

static measures measure_any(const line_form *form, const words *packed, floats *factors)
{
    if (form->factors == INTEGER_FACTORS)
        return measure(form, packed, factors, true, INTEGER_FACTORS);
    if (MAY_MULTIPLY_PAIRS && form->factors == BF16_FACTORS)
        return measure(form, packed, factors, true, BF16_FACTORS);
    return form->has_pairs ? measure(form, packed, factors, true, FLOAT_FACTORS)
                           : measure(form, packed, factors, false, FLOAT_FACTORS);
}

void ISA(pack_lines)(const line_form *form, const pack_source *source, tcemu_span span,
                     size_t first, size_t count, line_set *set)
{
    bool across = source->lane_stride == 1 && source->k_stride != 1;
    bool has_scales = form->unit->scale_format;
    words least = all_words(UINT32_MAX - 1);
    ints most = {0};
    for (size_t done = 0; done < count; done += LANES) {
        const size_t place = done / LANES % STRIP_PANELS;
        words *packed = set->panels + place * form->line_stride;
        words *factors = set->factors + done / LANES * form->factor_stride;
        uint32_t *lines = set->lines ? set->lines + done * form->line_stride : NULL;
        if (!across)
            read_along(form, source, span, first + done, count - done, has_scales ? NULL : lines,
                       packed);
        else if (done % STRIP == 0)
            read_across(form, source, span, first + done, tcemu_smaller(STRIP, count - done),
                        packed);
        if (has_scales)
            ISA(apply_scales)
        (source, span, first + done, tcemu_smaller(LANES, count - done), packed);
        if ((across || has_scales) && lines)
            transpose_to_lines(form, packed, lines);
        measures found = measure_any(form, packed, (floats *)factors);
        if (form->factors == INTEGER_FACTORS &&
            (place + 1 == STRIP_PANELS || done + LANES >= count))
            ISA(make_integers)
        (form, set->panels, place + 1, factors - place * form->factor_stride,
         remainders_at(form, set, done - place * LANES));
        words extra = (words)all_floats(form->bound.least_squared_norm) & (words)(found.most != 0);
        set->norms[done / LANES] = sqrt_floats(found.squared_norms + (floats)extra);
        least = min_words(least, found.least);
        most = max_ints(most, found.most);
    }
    set->least_exponent = INT16_MAX;
    set->most_exponent = INT16_MIN;
    for (size_t i = 0; i < LANES; i++) {
        set->least_exponent =
            tcemu_min(set->least_exponent, (int)((least[i] + 1) >> F32_FRACTION_BITS) - F32_BIAS);
        set->most_exponent =
            tcemu_max(set->most_exponent, (most[i] >> F32_FRACTION_BITS) - F32_BIAS);
    }
}
