#include "analysis/magnitudes.h"

/* Called with constants, so that each case becomes a loop of its own, which is vectorised. */
static inline void load_words(const char *data, size_t bytes, ptrdiff_t stride, size_t count,
                              uint32_t mask, int32_t *restrict keys)
{
    for (size_t i = 0; i < count; i++) {
        const char *element = data + (ptrdiff_t)i * stride * (ptrdiff_t)bytes;
        uint16_t half = 0;
        uint32_t word = (unsigned char)*element;
        if (bytes == sizeof half) {
            memcpy(&half, element, sizeof half);
            word = half;
        } else if (bytes == sizeof word) {
            memcpy(&word, element, sizeof word);
        }
        keys[i] = (int32_t)(word & mask);
    }
}

void tcemu_load_keys(const void *data, tcemu_format format, ptrdiff_t stride, size_t count,
                     int32_t *keys)
{
    const tcemu_format_info *info = &tcemu_formats[format];
    if (format == TCEMU_F64) {
        for (size_t i = 0; i < count; i++) {
            uint64_t code = tcemu_load_code(data, (ptrdiff_t)i * stride, TCEMU_F64);
            keys[i] = (int32_t)(code >> 32 & INT32_MAX) | ((uint32_t)code != 0);
        }
        return;
    }
    uint32_t sign = UINT32_C(1) << (info->exponent_bits + info->fraction_bits);
    uint32_t mask = (sign - 1) << info->ignored_bits;
    bool nan_is_signed_zero = info->specials == TCEMU_SPECIALS_NAN_NEGATIVE_ZERO;
    if (nan_is_signed_zero)
        mask |= sign;
    if (stride != 1)
        load_words(data, (size_t)info->bytes, stride, count, mask, keys);
    else if (info->bytes == 1)
        load_words(data, 1, 1, count, mask, keys);
    else if (info->bytes == 2)
        load_words(data, 2, 1, count, mask, keys);
    else
        load_words(data, 4, 1, count, mask, keys);
    for (size_t i = 0; nan_is_signed_zero && i < count; i++)
        keys[i] -= keys[i] > (int32_t)sign ? (int32_t)sign : 0;
}

tcemu_key_range tcemu_range_of_keys(tcemu_key_range range, const int32_t *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        range = tcemu_widen_range(range, keys[i]);
    return range;
}

static int32_t key_toward_zero(tcemu_value value, tcemu_format format)
{
    uint64_t code = 0;
    int32_t key = 0;
    tcemu_store_code(&code, 0, format,
                     tcemu_encode(value, format, TCEMU_TOWARD_ZERO, TCEMU_OVERFLOW_SATURATE));
    tcemu_load_keys(&code, format, 1, 1, &key);
    return key;
}

tcemu_key_range tcemu_ordinary_keys(tcemu_format stored, tcemu_format other)
{
    if (!tcemu_has_keys(stored) || !tcemu_has_keys(other))
        return TCEMU_NO_KEYS;
    int least = tcemu_min_exponent(stored) > tcemu_min_exponent(other) ? tcemu_min_exponent(stored)
                                                                       : tcemu_min_exponent(other);
    tcemu_value largest = tcemu_decode(other, tcemu_largest_code(other));
    /* An f64's key may stand for a larger number too. */
    return (tcemu_key_range){
        key_toward_zero((tcemu_value){.significand = 1, .exponent = least}, stored) - 1,
        key_toward_zero(largest, stored) + (stored != TCEMU_F64)};
}
