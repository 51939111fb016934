/* A key is an element's magnitude as an integer, ordered as the values are, so that whole operands
 * can be looked over at the speed of memory. Zero's key is 0, and NaNs have the largest. */
#ifndef TCEMU_ANALYSIS_MAGNITUDES_H
#define TCEMU_ANALYSIS_MAGNITUDES_H

#include "format/value.h"

enum {
    TCEMU_KEYS_AT_ONCE = 256
};

static inline bool tcemu_has_keys(tcemu_format format)
{
    return !tcemu_is_integer(format) && tcemu_formats[format].sign_bits;
}

/* An f64's key is its upper half, made odd if the lower half is not zero. */
void tcemu_load_keys(const void *data, tcemu_format format, ptrdiff_t stride, size_t count,
                     int32_t *keys);

/* A positive code that is no larger than any with this key, and in the same binade. */
static inline uint64_t tcemu_code_of_key(tcemu_format format, int32_t key)
{
    return format == TCEMU_F64 ? (uint64_t)(key & ~1) << 32 : (uint64_t)key;
}

/* Of some keys: one less than the least that is not zero, and the largest. */
typedef struct tcemu_key_range {
    int32_t below, most;
} tcemu_key_range;

#define TCEMU_NO_KEYS ((tcemu_key_range){INT32_MAX, 0})

static inline tcemu_key_range tcemu_widen_range(tcemu_key_range range, int32_t key)
{
    int32_t below = (key - 1) & INT32_MAX;
    return (tcemu_key_range){below < range.below ? below : range.below,
                             key > range.most ? key : range.most};
}

tcemu_key_range tcemu_range_of_keys(tcemu_key_range range, const int32_t *keys, size_t count);

/* Keys strictly between these two, and zero, are of numbers that are normal in both formats. There
 * are none if either format has no keys. */
tcemu_key_range tcemu_ordinary_keys(tcemu_format stored, tcemu_format other);

static inline bool tcemu_range_is_ordinary(tcemu_key_range range, tcemu_key_range ordinary)
{
    return range.below >= ordinary.below && range.most < ordinary.most;
}

#endif
