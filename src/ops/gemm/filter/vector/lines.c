#include "ops/gemm/filter/vector/lines.h"

enum {
    /* A line's words are a multiple of this: a cache line, and the widest vector. */
    LINE_GRAIN = 16,
    /* Elements that are converted at a time. */
    PIECE = 256,
    PREFETCHED_ROWS = 16
};

typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES)));

static size_t words_in_use(const line_form *form)
{
    return form->chunks * TCEMU_CHUNK >> form->has_pairs;
}

line_form ISA(line_form)(const tcemu_unit *unit, size_t depth)
{
    line_form form = {
        .unit = unit,
        .bound = tcemu_bound_of(unit),
        .has_pairs = unit->a_format == TCEMU_BF16 && unit->b_format == TCEMU_BF16,
        .chunks = tcemu_divide_up(tcemu_round_up(depth, (size_t)unit->block_size), TCEMU_CHUNK)};
#if MAY_MULTIPLY_PAIRS
    form.panels_have_pairs = form.has_pairs && multiplies_pairs();
#endif
    /* Odd strides spread the lines and the panels over the cache's sets. */
    size_t grains = tcemu_divide_up(words_in_use(&form), LINE_GRAIN);
    form.line_stride = (grains | 1) * LINE_GRAIN;
    form.panel_stride = (grains * LINE_GRAIN << (form.has_pairs && !form.panels_have_pairs)) + 3;
    return form;
}

static const char *element(const pack_source *source, size_t line, size_t k)
{
    ptrdiff_t index = (ptrdiff_t)line * source->lane_stride + (ptrdiff_t)k * source->k_stride;
    return source->data + index * (ptrdiff_t)tcemu_format_bytes(source->reader.from);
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

/* Returns how many bytes it has written. */
static size_t convert_line(const line_form *form, const pack_source *source, tcemu_span span,
                           size_t index, uint32_t *line)
{
    const ints smallest_normal = smallest_normal_of(source);
    for (size_t done = 0; done < span.count; done += PIECE) {
        floats values[PIECE / LANES];
        size_t count = tcemu_smaller(PIECE, span.count - done);
        ISA(read_row)
        (&source->reader, element(source, index, span.start + done), source->k_stride, count,
         values);
        for (size_t i = 0; i < count; i += LANES) {
            if (form->has_pairs)
                store_halves((uint16_t *)line + done + i, (words)values[i / LANES] >> 16);
            else
                *(words *)(line + done + i) = tagged(values[i / LANES], smallest_normal);
        }
    }
    return span.count * sizeof *line >> form->has_pairs;
}

/* Reads up to a panel's lines one by one, and transposes them. */
static void read_along(const line_form *form, const pack_source *source, tcemu_span span,
                       size_t first, size_t count, uint32_t *lines, words *packed)
{
    const uint32_t *rows[LANES];
    size_t used = words_in_use(form);
    for (size_t i = 0; i < LANES; i++) {
        uint32_t *line = lines + i * form->line_stride;
        size_t bytes = 0;
        if (i < count && source->k_stride == 1 && is_stored_as_pairs(form, source))
            memcpy(line, element(source, first + i, span.start),
                   bytes = span.count * sizeof(uint16_t));
        else if (i < count)
            bytes = convert_line(form, source, span, first + i, line);
        if (bytes < used * sizeof *line)
            memset((char *)line + bytes, 0, used * sizeof *line - bytes);
        rows[i] = line;
    }
    for (size_t at = 0; at < used; at += ACROSS)
        load_across(rows, at, packed + at);
}

INLINE void put_half(words *pairs, words codes, bool is_second)
{
    if (is_second)
        *pairs |= codes << 16;
    else
        *pairs = codes;
}

/* Reads one k of all the lines into a vector of each panel: as its words, or as their high halves
 * if it is the second of a pair. */
static void read_position(const line_form *form, const pack_source *source, const char *elements,
                          size_t count, bool is_second, words *vectors)
{
    const ints smallest_normal = smallest_normal_of(source);
    const size_t stride = form->panel_stride;
    size_t done = 0;
    for (; is_stored_as_pairs(form, source) && done + LANES <= count;
         done += LANES, vectors += stride) {
        words codes = load_halves(elements + done * sizeof(uint16_t));
        put_half(vectors, codes, is_second);
    }
    for (; done < count; done += PIECE) {
        floats values[PIECE / LANES];
        size_t piece = tcemu_smaller(PIECE, count - done);
        ISA(read_row)
        (&source->reader, elements + done * tcemu_format_bytes(source->reader.from), 1, piece,
         values);
        for (size_t v = 0; v * LANES < piece; v++, vectors += stride) {
            if (form->has_pairs)
                put_half(vectors, (words)values[v] >> 16, is_second);
            else
                *vectors = tagged(values[v], smallest_normal);
        }
    }
}

/* For lines that lie side by side in memory, as they do in a panel. */
static void read_across(const line_form *form, const pack_source *source, tcemu_span span,
                        size_t first, size_t count, words *panels)
{
    size_t bytes = count * tcemu_format_bytes(source->reader.from);
    for (size_t l = 0; l < span.count; l++) {
        if (l + PREFETCHED_ROWS < span.count) {
            const char *ahead = element(source, first, span.start + l + PREFETCHED_ROWS);
            for (size_t offset = 0; offset < bytes; offset += TCEMU_ALIGNMENT)
                __builtin_prefetch(ahead + offset);
            __builtin_prefetch(ahead + bytes - 1);
        }
        read_position(form, source, element(source, first, span.start + l), count,
                      form->has_pairs && l % 2, panels + (l >> form->has_pairs));
    }
    size_t filled = tcemu_divide_up(span.count, 1U + form->has_pairs);
    size_t margin = tcemu_round_up(words_in_use(form), LINE_GRAIN) - filled;
    for (size_t i = 0; margin && i * LANES < count; i++)
        memset(panels + i * form->panel_stride + filled, 0, margin * sizeof *panels);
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

/* Measures a panel of words, and leaves it as the fast sum reads it. It goes backward, since pairs
 * that become two values take more room. */
INLINE measures finish_panel(const line_form *form, words *packed, bool has_pairs, bool keeps_pairs)
{
    const tcemu_bound bound = form->bound;
    measures found = {.least = all_words(UINT32_MAX)};
    for (size_t chunk = form->chunks; chunk--;) {
        words largest = {0};
        floats squares = {0};
        UNROLLED_FOR (size_t step = 1; step <= TCEMU_CHUNK / 2; step++) {
            size_t pair = (chunk + 1) * TCEMU_CHUNK / 2 - step;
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
            squares = fma_floats(fma_floats(x, x, y * y),
                                 all_floats(bound.of_pairs[TCEMU_CHUNK / 2 - step]), squares);
            if (!keeps_pairs) {
                packed[2 * pair] = (words)x;
                packed[2 * pair + 1] = (words)y;
            }
        }
        ints top = exponent_bits((floats)largest_field(largest, has_pairs));
        found.most = max_ints(found.most, top);
        found.squared_norms += squares + (floats)top * (floats)top * bound.of_largest;
    }
    if (has_pairs)
        found.least = min_halves(found.least, found.least << 16) | ~HIGH_HALF;
    return found;
}

void ISA(pack_lines)(const line_form *form, const pack_source *source, tcemu_span span,
                     size_t first, size_t count, line_set *set)
{
    bool across = source->lane_stride == 1 && source->k_stride != 1;
    words least = all_words(UINT32_MAX - 1);
    ints most = {0};
    if (across)
        read_across(form, source, span, first, count, set->panels);
    for (size_t done = 0; done < count; done += LANES) {
        uint32_t *lines = set->lines + done * form->line_stride;
        words *packed = set->panels + done / LANES * form->panel_stride;
        if (across)
            transpose_to_lines(form, packed, lines);
        else
            read_along(form, source, span, first + done, count - done, lines, packed);
        measures found = form->panels_have_pairs ? finish_panel(form, packed, true, true)
                         : form->has_pairs       ? finish_panel(form, packed, true, false)
                                                 : finish_panel(form, packed, false, false);
        words extra = (words)all_floats(TCEMU_LEAST_SQUARED_NORM) & (words)(found.most != 0);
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
