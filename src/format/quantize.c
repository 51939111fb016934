/* MX follows section 6.3 of the OCP Microscaling specification. The other rules, and the order of
 * NVFP4's f32 operations, are torchao's. One scale for a tensor is Transformer Engine's "current
 * scaling". docs/block-scaling.md says where others differ. */
#include <tcemu/quantize.h>

#include "base/error.h"
#include "base/fields.h"
#include "base/float_mode.h"
#include "base/sized.h"
#include "format/value.h"

#define F32_MAGNITUDE UINT32_C(0x7FFFFFFF)
#define F32_INFINITY UINT32_C(0x7F800000)

enum {
    UE8M0_NAN = 0xFF,
    UE4M3_SMALLEST_NORMAL = 0x08,
    /* Below this, the reciprocal of a tensor scale times a block's would overflow f32. */
    MIN_TENSOR_EXPONENT = -120,
    UNSEEN_BITS = 18 /* Of an f32, below the five fraction bits that an element_table looks at. */
};

static const tcemu_block_format block_formats[] = {
    {"mxfp8-e4m3", TCEMU_E4M3, TCEMU_UE8M0, 32}, {"mxfp8-e5m2", TCEMU_E5M2, TCEMU_UE8M0, 32},
    {"mxfp6-e2m3", TCEMU_E2M3, TCEMU_UE8M0, 32}, {"mxfp6-e3m2", TCEMU_E3M2, TCEMU_UE8M0, 32},
    {"mxfp4", TCEMU_E2M1, TCEMU_UE8M0, 32},      {"nvfp4", TCEMU_E2M1, TCEMU_UE4M3, 16},
};

const tcemu_block_format *tcemu_block_format_at(size_t index)
{
    return index < TCEMU_COUNT(block_formats) ? &block_formats[index] : NULL;
}

tcemu_status tcemu_block_format_find(const char *name, const tcemu_block_format **format,
                                     tcemu_error *error)
{
    const char *names[TCEMU_COUNT(block_formats) + 2] = {"mxfp8"};
    for (size_t i = 0; i < TCEMU_COUNT(block_formats); i++)
        names[i + 1] = block_formats[i].name;
    int index = 0;
    TCEMU_TRY(tcemu_choose("block format", names, name, &index, error));
    *format = &block_formats[index ? index - 1 : 0];
    return TCEMU_OK;
}

tcemu_status tcemu_scale_rule_parse(const char *name, tcemu_scale_rule *rule, tcemu_error *error)
{
    static const char *const names[] = {"default", "floor", "ceil", "even", "rceil", NULL};
    int index = 0;
    TCEMU_TRY(tcemu_choose("scale rule", names, name, &index, error));
    *rule = (tcemu_scale_rule)index;
    return TCEMU_OK;
}

static tcemu_value to_f32(tcemu_value value)
{
    return tcemu_decode(TCEMU_F32,
                        tcemu_encode(value, TCEMU_F32, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE));
}

/* f32 division, by a positive finite number. */
static tcemu_value divide(tcemu_value dividend, tcemu_value divisor)
{
    if (dividend.kind != TCEMU_FINITE)
        return dividend;
    tcemu_uint128 shifted = dividend.significand << 64;
    dividend.significand = (shifted / divisor.significand) | (shifted % divisor.significand != 0);
    dividend.exponent -= divisor.exponent + 64;
    return to_f32(dividend);
}

static tcemu_value power_of_two(int exponent)
{
    return tcemu_value_from_integer(1, exponent);
}

static tcemu_value largest_of(tcemu_format format)
{
    return tcemu_decode(format, tcemu_largest_magnitude(format));
}

static uint32_t load_f32(const void *values, size_t index, tcemu_format format)
{
    uint64_t code = tcemu_load_code(values, (ptrdiff_t)index, format);
    /* Networks are kept in these two, which only need their fields moved. */
    if (format == TCEMU_BF16)
        return (uint32_t)code << 16;
    if (format == TCEMU_F16 && (code & 0x7C00) != 0 && (code & 0x7C00) != 0x7C00)
        return (uint32_t)((code & 0x8000) << 16 | ((code & 0x7FFF) + ((127 - 15) << 10)) << 13);
    return (uint32_t)tcemu_recode(code, format, TCEMU_F32, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
}

/* Of the magnitudes whose codes are below `bound`. Codes order as values do, with NaN on top. */
static tcemu_value largest_in(const void *values, tcemu_format format, size_t first, size_t count,
                              uint32_t bound)
{
    uint32_t largest = 0;
    for (size_t i = first; i < first + count; i++) {
        uint32_t magnitude = load_f32(values, i, format) & F32_MAGNITUDE;
        if (magnitude > largest && magnitude < bound)
            largest = magnitude;
    }
    return tcemu_decode(TCEMU_F32, largest);
}

static uint64_t mx_scale(tcemu_value largest, tcemu_format element, tcemu_scale_rule rule)
{
    if (largest.kind != TCEMU_FINITE)
        return UE8M0_NAN;
    if (rule == TCEMU_SCALE_RCEIL) {
        tcemu_value reciprocal = divide(power_of_two(0), largest_of(element));
        return tcemu_encode(to_f32(tcemu_multiply(largest, reciprocal)), TCEMU_UE8M0, TCEMU_UP,
                            TCEMU_OVERFLOW_SATURATE);
    }
    if (rule == TCEMU_SCALE_EVEN && !tcemu_is_zero(largest)) {
        int last_bit = tcemu_leading_exponent(largest) - tcemu_formats[element].fraction_bits;
        largest.significand = tcemu_quantize(largest, last_bit, TCEMU_NEAREST_EVEN);
        largest.exponent = last_bit;
    }
    largest.exponent -= tcemu_max_exponent(element);
    return tcemu_encode(largest, TCEMU_UE8M0, rule == TCEMU_SCALE_CEIL ? TCEMU_UP : TCEMU_DOWN,
                        TCEMU_OVERFLOW_SATURATE);
}

static uint64_t nvfp4_scale(tcemu_value largest, tcemu_format element, tcemu_value tensor_scale)
{
    uint64_t code = tcemu_encode(divide(divide(largest, largest_of(element)), tensor_scale),
                                 TCEMU_UE4M3, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_SATURATE);
    return code < UE4M3_SMALLEST_NORMAL ? UE4M3_SMALLEST_NORMAL : code;
}

/* The elements that f32 values have been rounded to so far. No element has more than three fraction
 * bits, so four of them and a sticky bit decide, and the slow routine runs once for each pattern.
 */
typedef struct element_table {
    tcemu_format format;
    uint16_t code_plus_one[1 << (32 - UNSEEN_BITS)];
} element_table;

static unsigned char to_element(element_table *table, uint32_t value)
{
    uint32_t pattern = (value >> UNSEEN_BITS) | ((value & ((1U << UNSEEN_BITS) - 1)) != 0);
    uint16_t *known = &table->code_plus_one[pattern];
    if (!*known)
        *known = (uint16_t)(1 + tcemu_recode(value, TCEMU_F32, table->format, TCEMU_NEAREST_EVEN,
                                             TCEMU_OVERFLOW_SATURATE));
    return (unsigned char)(*known - 1);
}

/* Multiplies in f32, so the floating-point mode must be the default one. A factor that is NaN makes
 * every element the same NaN. */
static void scale_to_elements(const void *values, tcemu_format from, size_t first, size_t count,
                              tcemu_value factor, element_table *table, unsigned char *elements)
{
    if (factor.kind == TCEMU_NAN) {
        memset(elements + first, to_element(table, F32_MAGNITUDE), count);
        return;
    }
    union {
        uint32_t code;
        float number;
    } multiplier, value;
    multiplier.code =
        (uint32_t)tcemu_encode(factor, TCEMU_F32, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
    for (size_t i = first; i < first + count; i++) {
        value.code = load_f32(values, i, from);
        value.number *= multiplier.number;
        elements[i] = to_element(table, value.code);
    }
}

/* Quantises `count` values from `first` on, and returns their scale. */
static uint64_t quantize_block(const void *values, tcemu_format from, size_t first, size_t count,
                               tcemu_scale_rule rule, const tcemu_blocks *blocks,
                               tcemu_value tensor_scale, element_table *table)
{
    const tcemu_block_format *format = blocks->format;
    tcemu_value largest = largest_in(values, from, first, count, UINT32_MAX);
    uint64_t code = format->scale == TCEMU_UE8M0
                        ? mx_scale(largest, format->element, rule)
                        : nvfp4_scale(largest, format->element, tensor_scale);
    tcemu_value scale = tcemu_decode(format->scale, code);
    tcemu_value factor =
        scale.kind == TCEMU_NAN ? scale : divide(divide(power_of_two(0), tensor_scale), scale);
    scale_to_elements(values, from, first, count, factor, table, blocks->elements);
    return code;
}

static size_t scales_in_row(const tcemu_blocks *blocks)
{
    size_t block = (size_t)blocks->format->block;
    return (blocks->columns / block) + (blocks->columns % block != 0);
}

static bool overlap(const void *left, size_t left_size, const void *right, size_t right_size)
{
    return (uintptr_t)left < (uintptr_t)right + right_size &&
           (uintptr_t)right < (uintptr_t)left + left_size;
}

static tcemu_status read_blocks(const tcemu_blocks *given, const void *values, tcemu_format format,
                                tcemu_blocks *blocks, tcemu_error *error)
{
    *blocks = (tcemu_blocks){0};
    TCEMU_TRY(tcemu_read_sized(blocks, sizeof *blocks, given,
                               TCEMU_SIZE_THROUGH(tcemu_blocks, tensor_scale), "tcemu_blocks",
                               error));
    size_t known = 0;
    while (known < TCEMU_COUNT(block_formats) && blocks->format != &block_formats[known])
        known++;
    if (known == TCEMU_COUNT(block_formats) || !tcemu_format_describe(format))
        return TCEMU_FAIL(error, TCEMU_INVALID, "unknown block format or format of the values");
    size_t count = 0;
    size_t bytes = 0;
    if (__builtin_mul_overflow(blocks->rows, blocks->columns, &count) ||
        __builtin_mul_overflow(count, tcemu_format_bytes(format), &bytes) || bytes > PTRDIFF_MAX)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%zu x %zu elements are too many", blocks->rows,
                          blocks->columns);
    if (count && (!values || !blocks->elements || !blocks->scales))
        return TCEMU_FAIL(error, TCEMU_INVALID, "the values, the elements or the scales are NULL");
    size_t scales = blocks->rows * scales_in_row(blocks);
    if (overlap(values, bytes, blocks->elements, count) ||
        overlap(values, bytes, blocks->scales, scales) ||
        overlap(blocks->elements, count, blocks->scales, scales))
        return TCEMU_FAIL(error, TCEMU_INVALID, "the values, the elements and the scales overlap");
    blocks->rows = count ? blocks->rows : 0;
    return TCEMU_OK;
}

static void store_double(double *destination, tcemu_value value)
{
    tcemu_store_code(destination, 0, TCEMU_F64,
                     tcemu_encode(value, TCEMU_F64, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE));
}

static tcemu_value given_tensor_scale(const tcemu_blocks *blocks)
{
    return to_f32(tcemu_decode(TCEMU_F64, tcemu_load_code(&blocks->tensor_scale, 0, TCEMU_F64)));
}

/* The largest finite value is to become the largest element under the largest block scale. */
static tcemu_value choose_tensor_scale(const void *values, tcemu_format format,
                                       const tcemu_blocks *blocks)
{
    const tcemu_block_format *to = blocks->format;
    if (to->scale == TCEMU_UE8M0)
        return power_of_two(0);
    tcemu_value largest =
        largest_in(values, format, 0, blocks->rows * blocks->columns, F32_INFINITY);
    if (tcemu_is_zero(largest))
        return power_of_two(0);
    tcemu_value scale =
        divide(largest, tcemu_multiply(largest_of(to->scale), largest_of(to->element)));
    bool too_small = tcemu_is_zero(scale) || tcemu_leading_exponent(scale) < MIN_TENSOR_EXPONENT;
    return too_small ? power_of_two(MIN_TENSOR_EXPONENT) : scale;
}

static tcemu_status check_rule(const tcemu_blocks *blocks, tcemu_scale_rule rule, tcemu_value scale,
                               tcemu_error *error)
{
    const tcemu_block_format *format = blocks->format;
    if ((unsigned)rule > TCEMU_SCALE_RCEIL)
        return TCEMU_FAIL(error, TCEMU_INVALID, "unknown scale rule %d", (int)rule);
    if (format->scale != TCEMU_UE8M0 && rule != TCEMU_SCALE_DEFAULT)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s has no choice of scale rule", format->name);
    if (scale.kind != TCEMU_FINITE || scale.negative || tcemu_is_zero(scale) ||
        tcemu_leading_exponent(scale) < MIN_TENSOR_EXPONENT)
        return TCEMU_FAIL(error, TCEMU_INVALID, "a tensor scale is a finite f32 of 2^%d or more",
                          MIN_TENSOR_EXPONENT);
    if (format->scale == TCEMU_UE8M0 && blocks->tensor_scale != 0 && blocks->tensor_scale != 1)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s has no tensor scale", format->name);
    return TCEMU_OK;
}

tcemu_status tcemu_quantize_blocks(const void *values, tcemu_format format, tcemu_scale_rule rule,
                                   tcemu_blocks *blocks, tcemu_error *error)
{
    tcemu_blocks ours;
    TCEMU_TRY(read_blocks(blocks, values, format, &ours, error));
    bool given = tcemu_load_code(&ours.tensor_scale, 0, TCEMU_F64) != 0;
    tcemu_value tensor_scale =
        given ? given_tensor_scale(&ours) : choose_tensor_scale(values, format, &ours);
    TCEMU_TRY(check_rule(&ours, rule, tensor_scale, error));

    unsigned char *scale = ours.scales;
    size_t block = (size_t)ours.format->block;
    element_table table = {.format = ours.format->element};
    tcemu_float_mode mode = tcemu_use_default_float_mode();
    for (size_t row = 0; row < ours.rows; row++) {
        for (size_t column = 0; column < ours.columns; column += block) {
            size_t count = ours.columns - column < block ? ours.columns - column : block;
            *scale++ = (unsigned char)quantize_block(values, format, (row * ours.columns) + column,
                                                     count, rule, &ours, tensor_scale, &table);
        }
    }
    tcemu_use_float_mode(&mode);
    store_double(&blocks->tensor_scale, tensor_scale);
    return TCEMU_OK;
}

tcemu_status tcemu_dequantize_blocks(const tcemu_blocks *blocks, void *values, tcemu_format format,
                                     tcemu_error *error)
{
    tcemu_blocks ours;
    TCEMU_TRY(read_blocks(blocks, values, format, &ours, error));
    tcemu_value tensor_scale = given_tensor_scale(&ours);
    if (tcemu_is_zero(tensor_scale))
        return TCEMU_FAIL(error, TCEMU_INVALID, "the tensor scale is 0: give 1 for none");
    const unsigned char *elements = ours.elements;
    for (size_t row = 0; row < ours.rows; row++) {
        const unsigned char *scales =
            (const unsigned char *)ours.scales + (row * scales_in_row(&ours));
        for (size_t column = 0; column < ours.columns; column++) {
            size_t i = (row * ours.columns) + column;
            tcemu_value scale =
                tcemu_decode(ours.format->scale, scales[column / (size_t)ours.format->block]);
            tcemu_value value = tcemu_multiply(tcemu_multiply(scale, tensor_scale),
                                               tcemu_decode(ours.format->element, elements[i]));
            tcemu_store_code(values, (ptrdiff_t)i, format,
                             tcemu_encode(value, format, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE));
        }
    }
    return TCEMU_OK;
}

/* What multiplies a tensor's values, given the largest magnitude among them. */
static tcemu_value tensor_factor(tcemu_value largest, tcemu_format element)
{
    if (largest.kind != TCEMU_FINITE)
        return tcemu_decode(TCEMU_F32, F32_MAGNITUDE);
    if (tcemu_is_zero(largest))
        return power_of_two(0);
    tcemu_value factor = divide(largest_of(element), largest);
    return factor.kind == TCEMU_FINITE ? factor : largest_of(TCEMU_F32);
}

tcemu_status tcemu_quantize_tensor(const void *values, tcemu_format format, size_t count,
                                   void *elements, tcemu_format element, double *scale,
                                   tcemu_error *error)
{
    const tcemu_format_info *narrow = tcemu_format_describe(element);
    if (!narrow || !tcemu_format_describe(format))
        return TCEMU_FAIL(error, TCEMU_INVALID, "unknown format of the values or of the elements");
    if (narrow->bytes != 1 || tcemu_is_integer(element) || !narrow->sign_bits)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "%s is not a signed floating-point format of up to 8 bits", narrow->name);
    if (count > PTRDIFF_MAX / tcemu_format_bytes(format))
        return TCEMU_FAIL(error, TCEMU_INVALID, "%zu elements are too many", count);
    if (!scale || (count && (!values || !elements)))
        return TCEMU_FAIL(error, TCEMU_INVALID, "the values, the elements or the scale are NULL");
    if (overlap(values, count * tcemu_format_bytes(format), elements, count))
        return TCEMU_FAIL(error, TCEMU_INVALID, "the values and the elements overlap");

    tcemu_value factor = tensor_factor(largest_in(values, format, 0, count, UINT32_MAX), element);
    element_table table = {.format = element};
    tcemu_float_mode mode = tcemu_use_default_float_mode();
    scale_to_elements(values, format, 0, count, factor, &table, elements);
    tcemu_use_float_mode(&mode);
    store_double(scale, factor.kind == TCEMU_FINITE ? divide(power_of_two(0), factor) : factor);
    return TCEMU_OK;
}
