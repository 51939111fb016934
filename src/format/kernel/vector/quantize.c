/* The quantisers on vectors. ../scalar.c is their definition. */
#include "format/kernel/kernel.h"
#include "format/kernel/vector/encode.h"

#include <float.h>
#include <math.h>

/* Calls an inlined function whose last argument is a vector format, with that as a constant. */
#define FOR_FORMAT(format, function, ...)                                                          \
    ((format) == TCEMU_BF16  ? function(__VA_ARGS__, TCEMU_BF16)                                   \
     : (format) == TCEMU_F16 ? function(__VA_ARGS__, TCEMU_F16)                                    \
                             : function(__VA_ARGS__, TCEMU_F32))

typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES)));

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
    const size_t size = format == TCEMU_F32 ? 4 : 2;
    const ptrdiff_t step = piece->column_stride * (ptrdiff_t)size;
    size_t whole = piece->columns - piece->columns % TCEMU_BLOCK_GRAIN;
    for (size_t row = 0; row < piece->rows; row++, values += stride) {
        const char *source = tcemu_piece_at(piece, row, 0);
        for (size_t column = 0; column < whole; column++)
            memcpy((char *)values + column * size, source + (ptrdiff_t)column * step, size);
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

/* Codes are compared as they are stored, doubled so that they lose their signs. With `finite_only`,
 * an offset wraps infinities and NaNs around, to below every number. */
INLINE void raise_rows(const tcemu_piece *piece, size_t block, bool finite_only, uint32_t *largest,
                       tcemu_format format)
{
    const bool is_f32 = format == TCEMU_F32;
    const uint32_t offset = !finite_only           ? 0
                            : is_f32               ? 0x01000000U
                            : format == TCEMU_BF16 ? 0x01000100U
                                                   : 0x08000800U;
    const size_t count = tcemu_round_up(piece->columns, TCEMU_BLOCK_GRAIN) >> !is_f32;
    for (size_t row = 0; row < piece->rows; row += LANES) {
        /* The last row stands in for any that are missing. */
        const uint32_t *rows[LANES];
        for (size_t i = 0; i < LANES; i++)
            rows[i] =
                (const void *)tcemu_piece_at(piece, tcemu_smaller(row + i, piece->rows - 1), 0);
        uint32_t *found = largest + row;
        for (size_t at = 0; at < count; found += TCEMU_PIECE_ROWS) {
            words most = all_words(offset);
            for (size_t end = tcemu_smaller(at + (block >> !is_f32), count); at < end; at += 8) {
                words codes[8];
                load_across(rows, at, codes);
                UNROLLED_FOR (size_t i = 0; i < 8; i++) {
                    halves two = (halves)codes[i];
                    most = is_f32 ? max_words(most, codes[i] + codes[i] + offset)
                                  : max_halves(most, (words)(two + two + (uint16_t)offset));
                }
            }
            most -= offset;
            most = is_f32 ? most >> 1 : max_halves(most, most << 16) >> 17;
            if (!is_f32) {
                char codes[2 * LANES];
                store_halves(codes, most);
                most = (words)magnitude_bits(load_values(codes, 0, format));
            }
            *(words *)found = max_words(*(words *)found, most);
        }
    }
}

static void raise_largest(const tcemu_piece *piece, size_t block, bool finite_only,
                          uint32_t *largest)
{
    if (finite_only)
        FOR_FORMAT(piece->format, raise_rows, piece, block, true, largest);
    else
        FOR_FORMAT(piece->format, raise_rows, piece, block, false, largest);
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

/* Encodes VECTOR_BYTES values or, unless `end` is 0, those before that column. `places` says where
 * in `factors` each grain of them has its own. */
INLINE void encode_run(const encoder *to, const char *source, size_t column, size_t end,
                       const uint32_t *factors, const uint16_t *places, uint8_t *codes,
                       bool has_minus_zero, bool divides, tcemu_format format)
{
    floats values[4] = {0};
    UNROLLED_FOR (size_t v = 0; v < 4; v++) {
        if (end && column + v * LANES >= end)
            break;
        floats given = load_values(source, column + v * LANES, format);
        floats by = (floats)all_words(factors[places[v * LANES / TCEMU_BLOCK_GRAIN]]);
        values[v] = divides ? given / by : given * by;
    }
    const words found = to_elements(to, values, has_minus_zero);
    memcpy(codes, &found, end ? end - column : sizeof found);
}

INLINE void encode_rows(const tcemu_piece *piece, const uint32_t *factors, const uint16_t *places,
                        const encoder to, uint8_t *elements, size_t stride, bool has_minus_zero,
                        bool divides, tcemu_format format)
{
    const size_t columns = piece->columns;
    for (size_t row = 0; row < piece->rows; row++, elements += stride) {
        const char *source = tcemu_piece_at(piece, row, 0);
        const uint16_t *place = places;
        size_t at = 0;
        for (; at + VECTOR_BYTES <= columns; at += VECTOR_BYTES) {
            encode_run(&to, source, at, 0, factors + row, place, elements + at, has_minus_zero,
                       divides, format);
            place += VECTOR_BYTES / TCEMU_BLOCK_GRAIN;
        }
        if (at < columns)
            encode_run(&to, source, at, columns, factors + row, place, elements + at,
                       has_minus_zero, divides, format);
    }
}

static void fill_nan_blocks(const tcemu_piece *piece, size_t block, const uint32_t *factors,
                            tcemu_format element, uint8_t *elements, size_t stride)
{
    for (size_t first = 0; first < piece->columns; first += block, factors += TCEMU_PIECE_ROWS) {
        ints has_nan = {0};
        UNROLLED_FOR (size_t row = 0; row < TCEMU_PIECE_ROWS; row += LANES)
            has_nan |= *(const words *)(factors + row) == TCEMU_NAN_FACTOR;
        if (!any(has_nan))
            continue;
        const int nan = (int)tcemu_recode(TCEMU_NAN_FACTOR, TCEMU_F32, element, TCEMU_NEAREST_EVEN,
                                          TCEMU_OVERFLOW_SATURATE);
        for (size_t row = 0; row < piece->rows; row++) {
            if (factors[row] == TCEMU_NAN_FACTOR)
                memset(elements + row * stride + first, nan,
                       tcemu_smaller(block, piece->columns - first));
        }
    }
}

static void encode(const tcemu_piece *piece, size_t block, const uint32_t *factors,
                   const tcemu_scale_rules *rules, uint8_t *elements, size_t stride)
{
    uint16_t places[TCEMU_PIECE_COLUMNS / TCEMU_BLOCK_GRAIN];
    for (size_t at = 0, end = block, place = 0; at < piece->columns; at += TCEMU_BLOCK_GRAIN) {
        if (at == end) {
            end += block;
            place += TCEMU_PIECE_ROWS;
        }
        places[at / TCEMU_BLOCK_GRAIN] = (uint16_t)place;
    }
    const encoder to = encoder_for(rules->element);
    bool has_minus_zero =
        tcemu_formats[rules->element].specials != TCEMU_SPECIALS_NAN_NEGATIVE_ZERO;
    bool divides = rules->rule == TCEMU_SCALE_DIVIDE;
    if (has_minus_zero && !divides)
        FOR_FORMAT(piece->format, encode_rows, piece, factors, places, to, elements, stride, true,
                   false);
    else
        encode_rows(piece, factors, places, to, elements, stride, has_minus_zero, divides,
                    piece->format);
    fill_nan_blocks(piece, block, factors, rules->element, elements, stride);
}

/* x y, cut toward zero and with an odd last bit if that changed it, so that rounding it to 16 bits
 * gives what a single rounding would. Neither is negative, and the error must not underflow. */
INLINE floats multiply_to_odd(floats x, floats y)
{
    floats product = x * y;
    floats error = fma_floats(x, y, -product);
    return (floats)(((ints)product + (error < 0)) | ((error != 0) & 1));
}

/* An element times a scale of one byte is exact in f32, unless it overflows, and the definition
 * rounds its product with an f32 scale to f32 too. */
INLINE void decode_as(const tcemu_decoder *decoder, const uint8_t *elements, size_t count,
                      size_t block, const char *scales, char *values, tcemu_format to)
{
    const tcemu_format_info info = tcemu_formats[decoder->element];
    const int width = info.exponent_bits + info.fraction_bits;
    const ints largest = all_ints((int32_t)tcemu_largest_magnitude(decoder->element));
    const ints nan = all_ints(info.specials == TCEMU_SPECIALS_NAN_NEGATIVE_ZERO ? 1 << width : -1);
    const floats smallest_normal = powers_of_two(all_ints(tcemu_min_exponent(decoder->element)));
    const words rebias = all_words((uint32_t)(F32_BIAS - info.bias) << F32_FRACTION_BITS);
    const words field_shift = all_words((uint32_t)(F32_FRACTION_BITS - info.fraction_bits));
    const words sign_shift = all_words((uint32_t)(31 - width));
    const float tensor_scale = decoder->tensor_scale;
    const size_t scale_bytes = tcemu_format_bytes(decoder->scale);
    const size_t size = to == TCEMU_F32 ? 4 : 2;
    for (size_t first = 0; first < count; first += block, scales += scale_bytes) {
        const size_t end = tcemu_smaller(first + block, count);
        float scale = decoder->scales[(uint8_t)*scales];
        if (scale_bytes > 1)
            memcpy(&scale, scales, sizeof scale);
        size_t at = first;
        for (; isfinite(scale) && at + LANES <= end; at += LANES) {
            ints codes = (ints)load_bytes(elements + at);
            ints magnitude = codes & ((1 << width) - 1);
            if (any((magnitude > largest) | (codes == nan)))
                break;
            floats as_normal = (floats)(((words)magnitude << field_shift) + rebias);
            floats as_subnormal = fma_floats(as_normal, all_floats(2), -smallest_normal);
            floats scaled = (floats)min_ints((ints)as_normal, (ints)as_subnormal) * scale;
            if (tensor_scale != 1)
                scaled = to == TCEMU_F32 ? (floats)(scaled * tensor_scale)
                                         : multiply_to_odd(scaled, all_floats(tensor_scale));
            words bits = (words)scaled ^ ((words)codes << sign_shift & F32_SIGN);
            if (to == TCEMU_F32)
                memcpy(values + at * size, &bits, sizeof bits);
            else if (to == TCEMU_F16)
                store_f16(values + at * size, (floats)bits);
            else
                store_halves(values + at * size, round_fraction(bits, 16, false) >> 16);
        }
        if (__builtin_expect(at < end, 0))
            tcemu_scalar_quantize_kernel.decode(decoder, elements + at, end - at, block, scales,
                                                values + at * size);
    }
}

static void decode(const tcemu_decoder *decoder, const uint8_t *elements, size_t count,
                   size_t block, const void *scales, void *values)
{
    /* An element times a ue4m3 scale is a multiple of 2^-26, and so the error of its product with
     * such a tensor scale is a multiple of 2^-149. */
    const float tensor_scale = decoder->tensor_scale;
    bool is_usual = tensor_scale == 1 || (decoder->scale == TCEMU_UE4M3 &&
                                          tensor_scale >= 0x1p-100F && tensor_scale <= FLT_MAX);
    if (is_usual && tcemu_is_vector_format(decoder->to))
        FOR_FORMAT(decoder->to, decode_as, decoder, elements, count, block, scales, values);
    else
        tcemu_scalar_quantize_kernel.decode(decoder, elements, count, block, scales, values);
}

const tcemu_quantize_kernel ISA(quantize_kernel) = {widen, raise_largest, find_scales, encode,
                                                    decode};
