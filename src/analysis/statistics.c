#include "analysis/statistics.h"

#include "analysis/scaled_sums.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/sized.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>

/* A test framework evaluates a tolerance in the tensors' own format, with a few roundings. */
#define TOLERANCE_MARGIN 1.02

enum {
    DOUBLE_FRACTION_BITS = 52,
    DOUBLE_BIAS = 1023,
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS
};

typedef struct comparison {
    tcemu_series values, references;
    size_t count;
    tcemu_format format;
} comparison;

tcemu_status tcemu_series_create(tcemu_series *series, size_t count, bool with_low,
                                 tcemu_error *error)
{
    series->high = calloc(count ? count : 1, (with_low ? 2 : 1) * sizeof(double));
    series->low = with_low && series->high ? series->high + count : NULL;
    return series->high ? TCEMU_OK : TCEMU_OUT_OF_MEMORY(error);
}

void tcemu_series_free(tcemu_series *series)
{
    free(series->high);
    *series = (tcemu_series){0};
}

static double low_part(tcemu_series series, size_t index)
{
    return series.low ? series.low[index] : 0;
}

uint64_t tcemu_series_code(tcemu_series series, size_t index, tcemu_format format)
{
    tcemu_value value = tcemu_value_of_double(series.high[index]);
    if (series.low && series.low[index] != 0)
        value = tcemu_add(value, tcemu_value_of_double(series.low[index]), TCEMU_NEAREST_EVEN);
    return tcemu_encode(value, format, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
}

/* Neighbouring values of a format have neighbouring ranks, and both zeros the same. */
static tcemu_int128 rank_of(uint64_t code, tcemu_value value, tcemu_format format)
{
    const tcemu_format_info *info = &tcemu_formats[format];
    uint64_t mask = (UINT64_C(1) << (info->exponent_bits + info->fraction_bits)) - 1;
    tcemu_int128 magnitude = tcemu_is_integer(format) ? (uint64_t)value.significand
                                                      : (code >> info->ignored_bits) & mask;
    return value.negative ? -magnitude : magnitude;
}

/* The rank of a value that is well inside a floating-point format's normal range, or that is zero,
 * by rounding the double's own bits. False for any other, and for a tie that `low` would break. */
static bool ordinary_rank(tcemu_series series, size_t index, const tcemu_format_info *info,
                          tcemu_int128 *rank)
{
    uint64_t bits = 0;
    memcpy(&bits, &series.high[index], sizeof bits);
    uint64_t magnitude = bits << 1 >> 1;
    int exponent = (int)(magnitude >> DOUBLE_FRACTION_BITS) - DOUBLE_BIAS + info->bias;
    *rank = 0;
    if (!info->exponent_bits || !info->sign_bits || info->fraction_bits >= DOUBLE_FRACTION_BITS)
        return false;
    if (exponent < 1 || exponent > (1 << info->exponent_bits) - 3)
        return !magnitude;
    int shift = DOUBLE_FRACTION_BITS - info->fraction_bits;
    uint64_t half = UINT64_C(1) << (shift - 1);
    if ((magnitude & (2 * half - 1)) == half && low_part(series, index) != 0)
        return false;
    uint64_t rounded = (magnitude + half - 1 + (magnitude >> shift & 1)) >> shift;
    rounded -= (uint64_t)(DOUBLE_BIAS - info->bias) << info->fraction_bits;
    *rank = bits == magnitude ? (tcemu_int128)rounded : -(tcemu_int128)rounded;
    return true;
}

/* False if either value is not finite in the format. `distance` then only tells if they differ. */
static bool measure_pair(const comparison *pairs, size_t index, uint64_t *distance)
{
    const tcemu_format_info *info = &tcemu_formats[pairs->format];
    tcemu_int128 from = 0;
    tcemu_int128 to = 0;
    if (!ordinary_rank(pairs->values, index, info, &from) ||
        !ordinary_rank(pairs->references, index, info, &to)) {
        uint64_t x_code = tcemu_series_code(pairs->values, index, pairs->format);
        uint64_t y_code = tcemu_series_code(pairs->references, index, pairs->format);
        tcemu_value x = tcemu_decode(pairs->format, x_code);
        tcemu_value y = tcemu_decode(pairs->format, y_code);
        if (x.kind != TCEMU_FINITE || y.kind != TCEMU_FINITE) {
            *distance = x.kind != y.kind || (x.kind != TCEMU_NAN && x.negative != y.negative);
            return false;
        }
        from = rank_of(x_code, x, pairs->format);
        to = rank_of(y_code, y, pairs->format);
    }
    *distance = (uint64_t)(from < to ? to - from : from - to);
    return true;
}

/* The least distance that `percent` of the distances do not exceed, found a digit at a time. */
static uint64_t percentile(const uint64_t *ulps, size_t count, uint64_t largest, unsigned percent)
{
    uint64_t wanted = ((uint64_t)count * percent + 99) / 100;
    uint64_t found = 0;
    for (int digit = (tcemu_bit_length(largest) + DIGIT_BITS - 1) / DIGIT_BITS; digit--;) {
        uint64_t counts[DIGITS] = {0};
        for (size_t i = 0; i < count; i++) {
            uint64_t upper = ulps[i] >> (digit * DIGIT_BITS);
            if (upper / DIGITS == found)
                counts[upper % DIGITS]++;
        }
        for (found *= DIGITS; counts[found % DIGITS] < wanted; found++)
            wanted -= counts[found % DIGITS];
    }
    return found;
}

static void measure_ulps(const comparison *pairs, uint64_t *ulps, tcemu_difference *result)
{
    size_t finite = 0;
    for (size_t i = 0; i < pairs->count; i++) {
        uint64_t distance = 0;
        if (measure_pair(pairs, i, &distance)) {
            ulps[finite++] = distance;
            result->max_ulps = distance > result->max_ulps ? distance : result->max_ulps;
        } else {
            result->nonfinite += distance;
        }
        result->differing += distance != 0;
    }
    result->p99_ulps = percentile(ulps, finite, result->max_ulps, 99);
    result->median_ulps = percentile(ulps, finite, result->p99_ulps, 50);
}

static bool finite_pair(const comparison *pairs, size_t index)
{
    return isfinite(pairs->values.high[index]) && isfinite(pairs->references.high[index]);
}

static double low_difference(const comparison *pairs, size_t index)
{
    return low_part(pairs->values, index) - low_part(pairs->references, index);
}

static double absolute_error(const comparison *pairs, size_t index)
{
    return fabs(pairs->values.high[index] - pairs->references.high[index] +
                low_difference(pairs, index));
}

/* It may be small although the error itself overflows. */
static double relative_error(const comparison *pairs, size_t index, double magnitude)
{
    double error = absolute_error(pairs, index);
    if (isinf(error))
        return fabs(pairs->values.high[index] / magnitude -
                    pairs->references.high[index] / magnitude);
    return error / magnitude;
}

/* Unlike fmax, this is inlined. Neither is a NaN. */
static double larger(double x, double y)
{
    return x > y ? x : y;
}

/* Returns the root mean square of the references. */
static double measure_errors(const comparison *pairs, tcemu_difference *result)
{
    tcemu_scaled_sums errors = TCEMU_EMPTY_SUMS;
    tcemu_scaled_sums sizes = TCEMU_EMPTY_SUMS;
    size_t finite = 0;
    for (size_t i = 0; i < pairs->count; i++) {
        if (!finite_pair(pairs, i))
            continue;
        double reference = pairs->references.high[i];
        finite++;
        tcemu_add_difference(&errors, pairs->values.high[i], reference, low_difference(pairs, i),
                             (reference > 0) - (reference < 0));
        tcemu_add_difference(&sizes, fabs(reference), 0, 0, 1);
        result->max_absolute = larger(result->max_absolute, absolute_error(pairs, i));
    }
    result->relative = tcemu_ratio_of_norms(&errors, &sizes);
    result->bias = tcemu_scaled_ratio(errors.with_signs, errors.scale, sizes.plain, sizes.scale);
    result->offset = tcemu_scaled_ratio(errors.plain, errors.scale, sizes.plain, sizes.scale);
    return finite ? sqrt(sizes.squares / (double)finite) / sizes.scale : 0;
}

/* To two significant digits. */
static double round_up(double tolerance)
{
    double padded = tolerance * TOLERANCE_MARGIN;
    if (padded == 0 || isinf(padded))
        return padded;
    int exponent = (int)floor(log10(padded)) - 1;
    /* In two steps, since one power may be out of range. strtod rounds the result only once. */
    int half = exponent / 2;
    double digits = ceil(padded * pow(10, -half) * pow(10, half - exponent));
    return strtod(tcemu_phrase_of("%.0fe%d", digits, exponent).text, NULL);
}

static double smaller_magnitude(const comparison *pairs, size_t index)
{
    return -larger(-fabs(pairs->values.high[index]), -fabs(pairs->references.high[index]));
}

/* An output that cancellation made small keeps the absolute error of its large partial sums. So
 * rtol covers the outputs of typical size and above, and atol what that leaves of the others. If
 * anything differs, any output may round the other way, and rtol is at least that one step. */
static void suggest_tolerance(const comparison *pairs, double typical, tcemu_difference *result)
{
    const tcemu_format_info *info = &tcemu_formats[pairs->format];
    double rtol = result->max_ulps && info->exponent_bits ? ldexp(1, -info->fraction_bits) : 0;
    for (size_t i = 0; i < pairs->count; i++) {
        double magnitude = smaller_magnitude(pairs, i);
        if (finite_pair(pairs, i) && magnitude > 0 && magnitude >= typical)
            rtol = larger(rtol, relative_error(pairs, i, magnitude));
    }
    double atol = 0;
    for (size_t i = 0; i < pairs->count; i++) {
        if (!finite_pair(pairs, i))
            continue;
        double magnitude = smaller_magnitude(pairs, i);
        if (magnitude == 0 || magnitude < typical)
            atol = larger(atol, absolute_error(pairs, i) - rtol * magnitude);
    }
    result->rtol = round_up(rtol);
    result->atol = round_up(atol);
}

tcemu_status tcemu_series_compare(tcemu_series values, tcemu_series references, size_t count,
                                  tcemu_format format, tcemu_difference *difference,
                                  tcemu_error *error)
{
    if (!difference || difference->size < TCEMU_SIZE_THROUGH(tcemu_difference, atol))
        return TCEMU_FAIL(error, TCEMU_INVALID, "set tcemu_difference.size to the struct's size");
    uint64_t *ulps = calloc(count ? count : 1, sizeof *ulps);
    if (!ulps)
        return TCEMU_OUT_OF_MEMORY(error);
    comparison pairs = {values, references, count, format};
    tcemu_difference result = {.format = format, .count = count};
    const tcemu_float_mode callers_mode = tcemu_use_default_float_mode();
    measure_ulps(&pairs, ulps, &result);
    suggest_tolerance(&pairs, measure_errors(&pairs, &result), &result);
    tcemu_use_float_mode(&callers_mode);
    free(ulps);
    tcemu_write_sized(difference, &result, sizeof result);
    return TCEMU_OK;
}

static tcemu_status widen(const void *data, tcemu_format format, size_t count, tcemu_series *series,
                          tcemu_error *error)
{
    TCEMU_TRY(tcemu_series_create(series, count, false, error));
    return tcemu_convert(data, format, series->high, TCEMU_F64, count, TCEMU_NEAREST_EVEN,
                         TCEMU_OVERFLOW_IEEE, NULL, error);
}

tcemu_status tcemu_compare(const void *values, tcemu_format format, const void *references,
                           tcemu_format reference_format, size_t count,
                           tcemu_difference *difference, tcemu_error *error)
{
    tcemu_series x = {0};
    tcemu_series y = {0};
    tcemu_status status = widen(values, format, count, &x, error);
    if (status == TCEMU_OK)
        status = widen(references, reference_format, count, &y, error);
    if (status == TCEMU_OK)
        status = tcemu_series_compare(x, y, count, format, difference, error);
    tcemu_series_free(&x);
    tcemu_series_free(&y);
    return status;
}
