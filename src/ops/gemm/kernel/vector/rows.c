#include "ops/gemm/kernel/vector/rows.h"

static const tcemu_input_rules to_nearest = {0};

static tcemu_rounding rounding_for(const tcemu_input_rules *rules, tcemu_format to)
{
    return to == TCEMU_TF32 ? rules->tf32_rounding : rules->rounding;
}

static bool has_f32_range(tcemu_format format)
{
    return tcemu_formats[format].exponent_bits == 8;
}

static bool is_signed_float(tcemu_format format)
{
    return tcemu_formats[format].sign_bits && !tcemu_is_integer(format);
}

row_reader ISA(reader)(tcemu_format from, tcemu_format to, const tcemu_input_rules *rules)
{
    row_reader reader = {from, to, *rules, !tcemu_format_holds(to, from), false};
    tcemu_rounding rounding = rounding_for(rules, to);
    /* As the MI200's libraries do. A decoded f16 NaN is quiet, so it survives the cut. */
    bool cuts_f16 = from == TCEMU_F16 && to == TCEMU_BF16 && rounding == TCEMU_TOWARD_ZERO &&
                    rules->overflow != TCEMU_OVERFLOW_SATURATE;
    bool can_round = rounding == TCEMU_NEAREST_EVEN || cuts_f16 ||
                     (to == TCEMU_TF32 && rounding != TCEMU_UP && rounding != TCEMU_DOWN);
    /* Saturation changes an infinity even where nothing is rounded. */
    reader.rounds |= from != to && rules->overflow == TCEMU_OVERFLOW_SATURATE;
    if (from == to)
        reader.by_element = !is_signed_float(from) && tcemu_format_bytes(from) != 1;
    else
        reader.by_element =
            !is_signed_float(from) || !is_signed_float(to) || (reader.rounds && !can_round);
    return reader;
}

/* Formats of one byte. A NaN loses its payload. */
static void decode_bytes(const uint8_t *source, tcemu_format format, size_t vectors, floats *values)
{
    const tcemu_format_info info = tcemu_formats[format];
    int width = info.exponent_bits + info.fraction_bits;
    uint32_t sign_bit = (uint32_t)info.sign_bits << width;
    if (tcemu_is_integer(format)) {
        for (size_t v = 0; v < vectors; v++) {
            words codes = load_bytes(source + v * LANES);
            values[v] = to_floats((ints)(codes & ((1U << width) - 1)) - (ints)(codes & sign_bit));
        }
        return;
    }
    int32_t largest = (int32_t)tcemu_largest_magnitude(format);
    int32_t infinity = info.specials == TCEMU_SPECIALS_IEEE ? largest + 1 : -1;
    int32_t nan = info.specials == TCEMU_SPECIALS_NAN_NEGATIVE_ZERO ? (int32_t)sign_bit : -1;
    floats quantum = powers_of_two(all_ints(tcemu_min_exponent(format) - info.fraction_bits));
    /* In a format with no zero, code 0 is 2^-127. */
    uint32_t least = tcemu_has_zero(format) ? 0 : 1U << (F32_FRACTION_BITS - 1);
    uint32_t rebias = (uint32_t)(F32_BIAS - info.bias) << F32_FRACTION_BITS;
    for (size_t v = 0; v < vectors; v++) {
        words codes = load_bytes(source + v * LANES);
        ints magnitude = (ints)(codes & ((1U << width) - 1));
        words bits = ((words)magnitude << (F32_FRACTION_BITS - info.fraction_bits)) + rebias;
        bits = choose(magnitude < 1 << info.fraction_bits,
                      (words)(to_floats(magnitude) * quantum) | least, bits);
        bits |= (codes & sign_bit) << (31 - width);
        ints special = (magnitude > largest) | ((ints)codes == nan);
        if (any(special)) {
            words which =
                choose(magnitude == infinity, all_words(F32_EXPONENT), all_words(F32_QUIET_NAN));
            bits = choose(special, (bits & F32_SIGN) | which, bits);
        }
        values[v] = (floats)bits;
    }
}

/* f64 to f32. With `to_odd`, an inexact result gets an odd last bit, so that rounding it again to a
 * narrower format gives what a single rounding would. */
static void decode_f64(const char *source, bool to_odd, size_t vectors, floats *values)
{
    for (size_t v = 0; v < vectors; v++) {
        doubles exact[2];
        float *rounded = (float *)&values[v];
        memcpy(exact, source + v * sizeof exact, sizeof exact);
        for (size_t half = 0; half < 2; half++, rounded += DOUBLE_LANES) {
            store_narrowed(rounded, exact[half]);
            if (!to_odd)
                continue;
            doubles before = absolute_doubles(exact[half]);
            doubles after = absolute_doubles(load_widened(rounded));
            for (int lane = 0; lane < DOUBLE_LANES; lane++) {
                uint32_t bits;
                memcpy(&bits, &rounded[lane], sizeof bits);
                bits = (bits - (after[lane] > before[lane])) |
                       ((after[lane] > before[lane]) | (after[lane] < before[lane]));
                memcpy(&rounded[lane], &bits, sizeof bits);
            }
        }
    }
}

static void decode(const row_reader *reader, const char *source, size_t vectors, floats *values)
{
    switch (reader->from) {
    case TCEMU_F64:
        decode_f64(source, reader->to != TCEMU_F32 && reader->to != TCEMU_TF32, vectors, values);
        break;
    case TCEMU_F32:
    case TCEMU_TF32:
        for (size_t v = 0; v < vectors; v++)
            values[v] = (floats)((words)load_floats(source + v * VECTOR_BYTES) &
                                 (~0U << tcemu_formats[reader->from].ignored_bits));
        break;
    case TCEMU_BF16:
        for (size_t v = 0; v < vectors; v++)
            values[v] = (floats)(load_halves(source + v * VECTOR_BYTES / 2) << 16);
        break;
    case TCEMU_F16:
        for (size_t v = 0; v < vectors; v++)
            values[v] = load_f16(source + v * VECTOR_BYTES / 2);
        break;
    default:
        decode_bytes((const uint8_t *)source, reader->from, vectors, values);
    }
}

/* To nearest even, for a format with a smaller range than f32's. Adding and subtracting a power of
 * two that is `dropped` binades larger leaves no room for the bits that must go. */
INLINE ints round_magnitude(ints magnitude, int32_t smallest_normal, int dropped)
{
    const int32_t beyond_every_range = (F32_BIAS + 64) << F32_FRACTION_BITS;
    floats value = (floats)min_ints(magnitude, all_ints(beyond_every_range));
    floats pusher = (floats)(max_ints(exponent_bits(value), all_ints(smallest_normal)) +
                             (dropped << F32_FRACTION_BITS));
    return (ints)((value + pusher) - pusher);
}

static void round_values(floats *values, size_t vectors, tcemu_format format,
                         const tcemu_input_rules *rules)
{
    const tcemu_format_info info = tcemu_formats[format];
    tcemu_rounding rounding = rounding_for(rules, format);
    int dropped = F32_FRACTION_BITS - info.fraction_bits;
    if (rounding == TCEMU_TOWARD_ZERO) {
        for (size_t v = 0; v < vectors; v++)
            values[v] = (floats)((words)values[v] & (~0U << dropped));
        return;
    }
    int32_t largest = (int32_t)((tcemu_largest_magnitude(format) << dropped) +
                                ((uint64_t)(F32_BIAS - info.bias) << F32_FRACTION_BITS));
    int32_t smallest_normal = (tcemu_min_exponent(format) + F32_BIAS) << F32_FRACTION_BITS;
    bool finite = info.specials == TCEMU_SPECIALS_NONE;
    uint32_t beyond = info.specials == TCEMU_SPECIALS_IEEE ? F32_EXPONENT : F32_QUIET_NAN;
    if (finite || rules->overflow == TCEMU_OVERFLOW_SATURATE)
        beyond = (uint32_t)largest;

    for (size_t v = 0; v < vectors; v++) {
        words bits = (words)values[v];
        ints rounded = magnitude_bits(values[v]);
        if (!has_f32_range(format))
            rounded = round_magnitude(rounded, smallest_normal, dropped);
        else if (dropped)
            rounded = (ints)round_fraction((words)rounded, dropped, rounding == TCEMU_NEAREST_AWAY);
        words result =
            choose(rounded > largest, all_words(beyond), (words)rounded) | (bits & F32_SIGN);
        if (info.specials == TCEMU_SPECIALS_NAN_NEGATIVE_ZERO)
            result &= (words)(rounded != 0);
        words nan =
            choose(all_ints(-finite), all_words(beyond), (bits | F32_QUIET_NAN) & (~0U << dropped));
        values[v] = (floats)choose(is_nan(values[v]), nan, result);
    }
}

static void read_by_element(const row_reader *reader, const void *source, ptrdiff_t stride,
                            size_t count, floats *values)
{
    values[(count - 1) / LANES] = (floats){0};
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        uint64_t code =
            tcemu_input_code(&reader->rules, tcemu_load_code(source, i * stride, reader->from),
                             reader->from, reader->to);
        tcemu_store_code(
            values, i, TCEMU_F32,
            tcemu_recode(code, reader->to, TCEMU_F32, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE));
    }
}

void ISA(read_row)(const row_reader *reader, const void *source, ptrdiff_t stride, size_t count,
                   floats *values)
{
    if (reader->by_element) {
        read_by_element(reader, source, stride, count, values);
        return;
    }
    size_t done = stride == 1 ? count / LANES : 0;
    decode(reader, source, done, values);
    for (; done * LANES < count; done++) {
        uint64_t gathered[LANES] = {0};
        for (size_t i = done * LANES; i < count && i < (done + 1) * LANES; i++)
            tcemu_store_code(gathered, (ptrdiff_t)(i % LANES), reader->from,
                             tcemu_load_code(source, (ptrdiff_t)i * stride, reader->from));
        decode(reader, (const char *)gathered, 1, &values[done]);
    }
    if (reader->rounds)
        round_values(values, done, reader->to, &reader->rules);
}

bool ISA(load_row)(const void *source, tcemu_format from, ptrdiff_t stride, size_t count,
                   tcemu_format round_to, float *values)
{
    row_reader reader = ISA(reader)(from, round_to, &to_nearest);
    ISA(read_row)(&reader, source, stride, count, (floats *)values);
    return true;
}

bool ISA(round_row)(float *values, size_t count, tcemu_format format)
{
    if (!is_signed_float(format))
        return false;
    round_values((floats *)values, tcemu_divide_up(count, LANES), format, &to_nearest);
    return true;
}

INLINE void store_vector(void *destination, floats values, tcemu_format format)
{
    words bits = (words)values;
    if (format == TCEMU_F16)
        store_f16(destination, values);
    else if (format == TCEMU_BF16)
        store_halves(
            destination,
            choose(is_nan(values), bits | F32_QUIET_NAN, round_fraction(bits, 16, false)) >> 16);
    else
        memcpy(destination, &values, sizeof values);
}

bool ISA(store_row)(const float *values, size_t count, void *destination, tcemu_format format,
                    ptrdiff_t stride)
{
    if (format != TCEMU_F32 && format != TCEMU_F16 && format != TCEMU_BF16)
        return false;
    size_t i = 0;
    for (; stride == 1 && i + LANES <= count; i += LANES)
        store_vector((char *)destination + i * tcemu_format_bytes(format), load_floats(values + i),
                     format);
    for (; i < count; i += LANES) {
        uint32_t codes[LANES];
        store_vector(codes, load_floats(values + i), format);
        for (size_t lane = 0; lane < LANES && i + lane < count; lane++)
            tcemu_store_code(destination, (ptrdiff_t)(i + lane) * stride, format,
                             tcemu_load_code(codes, (ptrdiff_t)lane, format));
    }
    return true;
}
