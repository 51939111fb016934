/* The quantisers on vectors. ../scalar.c is their definition. */
#include "format/kernel/kernel.h"
#include "format/kernel/vector/encode.h"

#include <float.h>

/* Calls an inlined function whose last argument is a vector format, with that as a constant. */
#define FOR_FORMAT(format, function, ...)                                                          \
    ((format) == TCEMU_BF16  ? function(__VA_ARGS__, TCEMU_BF16)                                   \
     : (format) == TCEMU_F16 ? function(__VA_ARGS__, TCEMU_F16)                                    \
                             : function(__VA_ARGS__, TCEMU_F32))

INLINE floats load_values(const char *row, size_t column, tcemu_format format)
{
    if (format == TCEMU_F32)
        return load_floats(row + 4 * column);
    return format == TCEMU_F16 ? load_f16(row + 2 * column)
                               : (floats)(load_halves(row + 2 * column) << 16);
}

/* These two widen whole vectors of columns, and return how many columns those hold. */
INLINE size_t widen_rows(const tcemu_piece *piece, float *values, size_t stride,
                         tcemu_format format)
{
    size_t whole = piece->columns - piece->columns % TCEMU_BLOCK_GRAIN;
    for (size_t row = 0; row < piece->rows; row++) {
        const char *source = tcemu_piece_at(piece, row, 0);
        for (size_t column = 0; column < whole; column += LANES)
            *(floats *)(values + row * stride + column) = load_values(source, column, format);
    }
    return whole;
}

INLINE size_t widen_columns(const tcemu_piece *piece, float *values, size_t stride,
                            tcemu_format format)
{
    size_t whole = piece->columns - piece->columns % TCEMU_BLOCK_GRAIN;
    ptrdiff_t step = piece->column_stride * (ptrdiff_t)tcemu_format_bytes(format);
    for (size_t column = 0; column < whole; column += LANES) {
        const char *source = tcemu_piece_at(piece, 0, column);
        for (size_t row = 0; row < TCEMU_PIECE_ROWS; row += LANES) {
            floats square[LANES];
            UNROLLED_FOR (int i = 0; i < LANES; i++)
                square[i] = load_values(source + i * step, row, format);
            transpose(square);
            UNROLLED_FOR (size_t i = 0; i < LANES; i++)
                *(floats *)(values + (row + i) * stride + column) = square[i];
        }
    }
    return whole;
}

/* Gathers the codes side by side in the place of their values, and widens them there, from the end.
 */
INLINE size_t widen_scattered(const tcemu_piece *piece, float *values, size_t stride,
                              tcemu_format format)
{
    const size_t bytes = format == TCEMU_F32 ? 4 : 2;
    const ptrdiff_t step = piece->column_stride * (ptrdiff_t)bytes;
    size_t whole = piece->columns - piece->columns % TCEMU_BLOCK_GRAIN;
    for (size_t row = 0; row < piece->rows; row++, values += stride) {
        const char *source = tcemu_piece_at(piece, row, 0);
        for (size_t column = 0; column < whole; column++)
            memcpy((char *)values + column * bytes, source + (ptrdiff_t)column * step, bytes);
        for (size_t v = whole / LANES; v--;)
            ((floats *)values)[v] = load_values((const char *)values, v * LANES, format);
    }
    return whole;
}

/* NumPy's own type. The CPU's conversion is the one that the definition makes. */
static size_t narrow_doubles(const tcemu_piece *piece, float *values, size_t stride)
{
    size_t whole = piece->columns - piece->columns % TCEMU_BLOCK_GRAIN;
    for (size_t row = 0; row < piece->rows; row++) {
        for (size_t column = 0; column < whole; column++) {
            double value;
            memcpy(&value, tcemu_piece_at(piece, row, column), sizeof value);
            values[row * stride + column] = (float)value;
        }
    }
    return whole;
}

static void widen(const tcemu_piece *piece, float *values, size_t stride)
{
    size_t done = 0;
    if (!tcemu_is_vector_format(piece->format))
        done = piece->format == TCEMU_F64 ? narrow_doubles(piece, values, stride) : 0;
    else if (piece->column_stride == 1)
        done = FOR_FORMAT(piece->format, widen_rows, piece, values, stride);
    else if (piece->row_stride == 1 && piece->rows == TCEMU_PIECE_ROWS)
        done = FOR_FORMAT(piece->format, widen_columns, piece, values, stride);
    else
        done = FOR_FORMAT(piece->format, widen_scattered, piece, values, stride);
    if (done == piece->columns)
        return;
    tcemu_piece rest = *piece;
    rest.data = tcemu_piece_at(piece, 0, done);
    rest.columns -= done;
    tcemu_scalar_quantize_kernel.widen(&rest, values + done, stride);
}

/* Magnitudes are compared with `offset` added, which may carry the largest into the sign. */
INLINE void raise_rows(const tcemu_piece *piece, size_t block, uint32_t offset, uint32_t *largest,
                       tcemu_format format)
{
    const size_t columns = piece->columns;
    for (size_t row = 0; row < piece->rows; row += LANES) {
        /* The last row stands in for any that are missing. */
        const char *rows[LANES];
        for (size_t i = 0; i < LANES; i++)
            rows[i] = tcemu_piece_at(piece, tcemu_smaller(row + i, piece->rows - 1), 0);
        uint32_t *found = largest + row;
        for (size_t first = 0; first < columns; first += block, found += TCEMU_PIECE_ROWS) {
            floats most[LANES] = {0};
            for (size_t at = first; at < tcemu_smaller(first + block, columns); at += LANES) {
                UNROLLED_FOR (size_t i = 0; i < LANES; i++) {
                    words magnitude = (words)magnitude_bits(load_values(rows[i], at, format));
                    most[i] = (floats)max_ints((ints)most[i], (ints)(magnitude + offset));
                }
            }
            transpose(most);
            UNROLLED_FOR (size_t i = 1; i < LANES; i++)
                most[0] = (floats)max_ints((ints)most[0], (ints)most[i]);
            *(ints *)found = max_ints(*(ints *)found, (ints)((words)most[0] - offset));
        }
    }
}

static void raise_largest(const tcemu_piece *piece, size_t block, bool finite_only,
                          uint32_t *largest)
{
    if (finite_only)
        FOR_FORMAT(piece->format, raise_rows, piece, block, F32_SIGN - F32_EXPONENT, largest);
    else
        FOR_FORMAT(piece->format, raise_rows, piece, block, 0, largest);
}

/* The exponent field of the power of two at or above each normal magnitude. */
INLINE ints field_above(words magnitudes)
{
    return (ints)((magnitudes + ((1U << F32_FRACTION_BITS) - 1)) >> F32_FRACTION_BITS);
}

INLINE words mx_scales(const tcemu_scale_rules *rules, float top, words largest, floats *factors)
{
    int dropped = F32_FRACTION_BITS - tcemu_formats[rules->element].fraction_bits;
    ints codes;
    if (rules->rule == TCEMU_SCALE_RCEIL) {
        floats ratio = (floats)largest * (1 / top);
        codes = field_above((words)ratio) & (ratio > 0x1p-127F);
    } else {
        words rounded =
            rules->rule == TCEMU_SCALE_EVEN ? round_fraction(largest, dropped, false) : largest;
        ints field = rules->rule == TCEMU_SCALE_CEIL ? field_above(rounded)
                                                     : (ints)(rounded >> F32_FRACTION_BITS);
        codes = max_ints(field - tcemu_max_exponent(rules->element), all_ints(0));
    }
    ints special = largest >= F32_EXPONENT;
    *factors = (floats)choose(special, all_words(TCEMU_NAN_FACTOR),
                              (words)powers_of_two(F32_BIAS - codes));
    return choose(special, all_words(UINT8_MAX), (words)codes);
}

INLINE words ue4m3_scales(const tcemu_scale_rules *rules, float top, words largest, floats *factors)
{
    const int dropped = F32_FRACTION_BITS - 3;
    const uint32_t rebias = (F32_BIAS - 7) << 3;
    ints ratio = (ints)((floats)largest / top / rules->tensor_scale);
    ratio = min_ints(max_ints(ratio, (ints)all_floats(0x1p-6F)), (ints)all_floats(448));
    words scales = round_fraction((words)ratio, dropped, false);
    ints special = is_nan((floats)largest);
    *factors = (floats)choose(special, all_words(TCEMU_NAN_FACTOR),
                              (words)(1 / rules->tensor_scale / (floats)scales));
    return choose(special, all_words(INT8_MAX), (scales >> dropped) - rebias);
}

INLINE words f32_scales(const tcemu_scale_rules *rules, float top, words largest, floats *factors)
{
    floats found;
    floats scales;
    if (rules->rule == TCEMU_SCALE_DIVIDE) {
        found = (floats)max_ints((ints)largest, (ints)all_floats(rules->least_magnitude));
        scales = found = (floats)max_ints((ints)(found * (1 / top)), (ints)all_floats(FLT_MIN));
    } else {
        found =
            choose_floats(largest == 0, all_floats(rules->factor_of_zeros), top / (floats)largest);
        found = (floats)min_words((words)found, (words)all_floats(rules->largest_factor));
        if (rules->rule == TCEMU_SCALE_POWER_OF_TWO)
            found = (floats)exponent_bits(found);
        scales = 1 / found;
    }
    ints special = largest >= F32_EXPONENT;
    *factors = (floats)choose(special, all_words(TCEMU_NAN_FACTOR), (words)found);
    return choose(special, all_words(TCEMU_NAN_FACTOR), (words)scales);
}

static void find_scales(const tcemu_scale_rules *given, const uint32_t *largest, size_t count,
                        uint32_t *codes, uint32_t *factors)
{
    const tcemu_scale_rules rules = *given;
    const float top = (float)tcemu_largest_value(rules.element);
    for (size_t i = 0; i < count; i += LANES) {
        words most = *(const words *)(largest + i);
        floats *found = (floats *)(factors + i);
        *(words *)(codes + i) = rules.scale == TCEMU_UE8M0 ? mx_scales(&rules, top, most, found)
                                : rules.scale == TCEMU_UE4M3
                                    ? ue4m3_scales(&rules, top, most, found)
                                    : f32_scales(&rules, top, most, found);
    }
}

INLINE void encode_rows(const tcemu_piece *piece, size_t block, const uint32_t *factors,
                        const encoder to, uint8_t *elements, size_t stride, bool has_minus_zero,
                        bool divides, tcemu_format format)
{
    const size_t columns = piece->columns;
    const size_t whole = columns - columns % LANES;
    for (size_t row = 0; row < piece->rows; row++, elements += stride) {
        const char *source = tcemu_piece_at(piece, row, 0);
        const uint32_t *factor = factors + row;
        size_t block_end = block;
        for (size_t at = 0; at < columns; at += LANES) {
            if (at == block_end) {
                block_end += block;
                factor += TCEMU_PIECE_ROWS;
            }
            floats values = load_values(source, at, format);
            floats by = (floats)all_words(*factor);
            words codes = to_elements(&to, divides ? values / by : values * by, has_minus_zero);
            if (__builtin_expect(*factor == TCEMU_NAN_FACTOR, 0)) {
                memset(elements + at, to.nan, tcemu_smaller(LANES, columns - at));
            } else if (__builtin_expect(at == whole, 0)) {
                uint8_t last[LANES];
                store_bytes(last, codes);
                memcpy(elements + at, last, columns - at);
            } else {
                store_bytes(elements + at, codes);
            }
        }
    }
}

static void encode(const tcemu_piece *piece, size_t block, const uint32_t *factors,
                   const tcemu_scale_rules *rules, uint8_t *elements, size_t stride)
{
    const encoder to = encoder_for(rules->element);
    bool has_minus_zero =
        tcemu_formats[rules->element].specials != TCEMU_SPECIALS_NAN_NEGATIVE_ZERO;
    bool divides = rules->rule == TCEMU_SCALE_DIVIDE;
    if (has_minus_zero && !divides)
        FOR_FORMAT(piece->format, encode_rows, piece, block, factors, to, elements, stride, true,
                   false);
    else
        encode_rows(piece, block, factors, to, elements, stride, has_minus_zero, divides,
                    piece->format);
}

/* An element times both scales is exact in a double. One that is to be rounded again, to 16 bits,
 * first keeps 13 bits and a sticky one, which f32 holds wherever they can matter. */
INLINE floats scale_elements(floats elements, double factor, bool keeps_sticky)
{
    const int64_t dropped = (INT64_C(1) << (F64_FRACTION_BITS - 13)) - 1;
    float values[LANES];
    memcpy(values, &elements, sizeof values);
    UNROLLED_FOR (size_t half = 0; half < LANES; half += DOUBLE_LANES) {
        longs exact = (longs)(load_widened(values + half) * factor);
        longs sticky = (exact | ((exact & dropped) + dropped)) & ~dropped;
        store_narrowed(values + half, (doubles)(keeps_sticky ? sticky : exact));
    }
    return load_floats(values);
}

static void decode(const tcemu_decoder *decoder, const uint8_t *elements, size_t count,
                   uint64_t scale, void *values)
{
    const tcemu_format to = decoder->to;
    const float block_scale = decoder->scale == TCEMU_F32 ? ((floats)all_words((uint32_t)scale))[0]
                                                          : decoder->scales[scale];
    const double factor = (double)block_scale * decoder->tensor_scale;
    char *next = values;
    size_t done = 0;
    for (; tcemu_is_vector_format(to) && done + LANES <= count; done += LANES) {
        floats scaled =
            scale_elements(gather_floats(decoder->elements, (ints)load_bytes(elements + done)),
                           factor, to != TCEMU_F32 && decoder->scale != TCEMU_F32);
        /* The definition says which NaN it is. */
        if (any(is_nan(scaled)))
            break;
        if (to == TCEMU_F32)
            memcpy(next, &scaled, sizeof scaled);
        else if (to == TCEMU_F16)
            store_f16(next, scaled);
        else
            store_halves(next, round_fraction((words)scaled, 16, false) >> 16);
        next += LANES * tcemu_format_bytes(to);
    }
    if (done < count)
        tcemu_scalar_quantize_kernel.decode(decoder, elements + done, count - done, scale, next);
}

const tcemu_quantize_kernel ISA(quantize_kernel) = {widen, raise_largest, find_scales, encode,
                                                    decode};
