/* What follows from a format's description. Formats passed here are valid ones. */
#ifndef TCEMU_FORMAT_FORMATS_H
#define TCEMU_FORMAT_FORMATS_H

#include <string.h>
#include <tcemu/format.h>

/* Indexed by their enumerations. The lists of names end with NULL. */
extern const tcemu_format_info tcemu_formats[];
extern const char *const tcemu_format_names[];
extern const char *const tcemu_rounding_names[];
extern const char *const tcemu_overflow_names[];

static inline bool tcemu_is_integer(tcemu_format format)
{
    return tcemu_formats[format].exponent_bits == 0;
}

static inline bool tcemu_is_16_bits(tcemu_format format)
{
    return format == TCEMU_F16 || format == TCEMU_BF16;
}

/* Only a format of bare exponents has neither zero nor subnormals. */
static inline bool tcemu_has_zero(tcemu_format format)
{
    return tcemu_formats[format].fraction_bits > 0;
}

static inline size_t tcemu_format_bytes(tcemu_format format)
{
    return (size_t)tcemu_formats[format].bytes;
}

/* The width of a code, with tf32's ignored bits. */
static inline int tcemu_format_bits(tcemu_format format)
{
    const tcemu_format_info *info = &tcemu_formats[format];
    return info->sign_bits + info->exponent_bits + info->fraction_bits + info->ignored_bits;
}

/* Of the smallest normal number. */
static inline int tcemu_min_exponent(tcemu_format format)
{
    return (tcemu_has_zero(format) ? 1 : 0) - tcemu_formats[format].bias;
}

/* Of the smallest subnormal number. */
static inline int tcemu_tiny_exponent(tcemu_format format)
{
    return tcemu_min_exponent(format) - tcemu_formats[format].fraction_bits;
}

/* The exponent and fraction fields of the largest finite number, as one integer. */
static inline uint64_t tcemu_largest_magnitude(tcemu_format format)
{
    const tcemu_format_info *info = &tcemu_formats[format];
    uint64_t ones = (UINT64_C(1) << (info->exponent_bits + info->fraction_bits)) - 1;
    if (info->specials == TCEMU_SPECIALS_IEEE)
        return ones - (UINT64_C(1) << info->fraction_bits);
    return info->specials == TCEMU_SPECIALS_NAN_ALL_ONES ? ones - 1 : ones;
}

static inline uint64_t tcemu_largest_code(tcemu_format format)
{
    return tcemu_largest_magnitude(format) << tcemu_formats[format].ignored_bits;
}

static inline double tcemu_largest_value(tcemu_format format)
{
    return tcemu_code_to_double(format, tcemu_largest_code(format));
}

static inline int tcemu_max_exponent(tcemu_format format)
{
    const tcemu_format_info *info = &tcemu_formats[format];
    return (int)(tcemu_largest_magnitude(format) >> info->fraction_bits) - info->bias;
}

/* Whether every value of `narrow` is one of `wide`, both being floating-point formats. */
bool tcemu_format_holds(tcemu_format wide, tcemu_format narrow);

static inline uint64_t tcemu_load_code(const void *data, ptrdiff_t index, tcemu_format format)
{
    const unsigned char *element =
        (const unsigned char *)data + index * tcemu_formats[format].bytes;
    uint16_t half;
    uint32_t word;
    uint64_t pair;
    switch (tcemu_formats[format].bytes) {
    case 1:
        return *element;
    case 2:
        memcpy(&half, element, sizeof half);
        return half;
    case 4:
        memcpy(&word, element, sizeof word);
        return word;
    default:
        memcpy(&pair, element, sizeof pair);
        return pair;
    }
}

static inline void tcemu_store_code(void *data, ptrdiff_t index, tcemu_format format, uint64_t code)
{
    unsigned char *element = (unsigned char *)data + index * tcemu_formats[format].bytes;
    uint16_t half = (uint16_t)code;
    uint32_t word = (uint32_t)code;
    switch (tcemu_formats[format].bytes) {
    case 1:
        *element = (unsigned char)code;
        break;
    case 2:
        memcpy(element, &half, sizeof half);
        break;
    case 4:
        memcpy(element, &word, sizeof word);
        break;
    default:
        memcpy(element, &code, sizeof code);
    }
}

#endif
