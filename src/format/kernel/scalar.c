/* The quantisers' definition, in the arithmetic of format/value.h.
 *
 * MX follows section 6.3 of the OCP Microscaling specification. The other rules, and the order of
 * NVFP4's f32 operations, are torchao's. An f32 scale is by default Transformer Engine's "current
 * scaling". docs/reference/block-scaling.md says where others differ. */
#include "format/kernel/kernel.h"

#include <float.h>

enum {
    UE8M0_NAN = 0xFF,
    UE4M3_SMALLEST_NORMAL = 0x08
};

static uint32_t f32_code(tcemu_value value)
{
    return (uint32_t)tcemu_encode(value, TCEMU_F32, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
}

static tcemu_value to_f32(tcemu_value value)
{
    return tcemu_decode(TCEMU_F32, f32_code(value));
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

static uint32_t code_of_float(float number)
{
    uint32_t code;
    memcpy(&code, &number, sizeof code);
    return code;
}

/* Of two magnitudes, whose codes order as they do. */
static uint32_t at_least(uint32_t code, float least)
{
    return code > code_of_float(least) ? code : code_of_float(least);
}

static uint32_t f32_scale(const tcemu_scale_rules *rules, tcemu_value largest, uint32_t *factor)
{
    tcemu_value top = largest_of(rules->element);
    if (rules->rule == TCEMU_SCALE_DIVIDE) {
        largest = tcemu_decode(TCEMU_F32, at_least(f32_code(largest), rules->least_magnitude));
        *factor =
            at_least(f32_code(tcemu_multiply(largest, divide(power_of_two(0), top))), FLT_MIN);
        return *factor;
    }
    *factor = tcemu_is_zero(largest) ? code_of_float(rules->factor_of_zeros)
                                     : f32_code(divide(top, largest));
    if (*factor > code_of_float(rules->largest_factor))
        *factor = code_of_float(rules->largest_factor);
    if (rules->rule == TCEMU_SCALE_POWER_OF_TWO)
        *factor = f32_code(power_of_two(tcemu_leading_exponent(tcemu_decode(TCEMU_F32, *factor))));
    return f32_code(divide(power_of_two(0), tcemu_decode(TCEMU_F32, *factor)));
}

static uint32_t f32_at(const tcemu_piece *piece, size_t row, size_t column)
{
    uint64_t code = tcemu_load_code(tcemu_piece_at(piece, row, column), 0, piece->format);
    return (uint32_t)tcemu_recode(code, piece->format, TCEMU_F32, TCEMU_NEAREST_EVEN,
                                  TCEMU_OVERFLOW_IEEE);
}

static void widen(const tcemu_piece *piece, float *values, size_t stride)
{
    for (size_t row = 0; row < piece->rows; row++) {
        for (size_t column = 0; column < tcemu_round_up(piece->columns, TCEMU_BLOCK_GRAIN);
             column++)
            tcemu_store_code(values + row * stride, (ptrdiff_t)column, TCEMU_F32,
                             column < piece->columns ? f32_at(piece, row, column) : 0);
    }
}

static void raise_largest(const tcemu_piece *piece, size_t block, bool finite_only,
                          uint32_t *largest)
{
    for (size_t row = 0; row < piece->rows; row++) {
        for (size_t column = 0; column < piece->columns; column++) {
            uint32_t *found = &largest[column / block * TCEMU_PIECE_ROWS + row];
            uint32_t magnitude = f32_at(piece, row, column) & INT32_MAX;
            if (magnitude > *found &&
                (!finite_only || magnitude <= tcemu_largest_magnitude(TCEMU_F32)))
                *found = magnitude;
        }
    }
}

static uint32_t find_scale(const tcemu_scale_rules *rules, tcemu_value largest, uint32_t *factor)
{
    *factor = TCEMU_NAN_FACTOR;
    if (rules->scale == TCEMU_F32)
        return largest.kind == TCEMU_FINITE ? f32_scale(rules, largest, factor) : TCEMU_NAN_FACTOR;
    tcemu_value tensor_scale = tcemu_decode(TCEMU_F32, code_of_float(rules->tensor_scale));
    uint64_t code = rules->scale == TCEMU_UE8M0
                        ? mx_scale(largest, rules->element, rules->rule)
                        : nvfp4_scale(largest, rules->element, tensor_scale);
    tcemu_value scale = tcemu_decode(rules->scale, code);
    if (scale.kind != TCEMU_NAN)
        *factor = f32_code(divide(divide(power_of_two(0), tensor_scale), scale));
    return (uint32_t)code;
}

static void find_scales(const tcemu_scale_rules *rules, const uint32_t *largest, size_t count,
                        uint32_t *codes, uint32_t *factors)
{
    for (size_t i = 0; i < count; i++)
        codes[i] = find_scale(rules, tcemu_decode(TCEMU_F32, largest[i]), &factors[i]);
}

static void encode(const tcemu_piece *piece, size_t block, const uint32_t *factors,
                   const tcemu_scale_rules *rules, uint8_t *elements, size_t stride)
{
    for (size_t row = 0; row < piece->rows; row++) {
        for (size_t column = 0; column < piece->columns; column++) {
            tcemu_value factor =
                tcemu_decode(TCEMU_F32, factors[column / block * TCEMU_PIECE_ROWS + row]);
            tcemu_value value = tcemu_decode(TCEMU_F32, f32_at(piece, row, column));
            if (factor.kind == TCEMU_NAN)
                value = factor;
            else if (rules->rule == TCEMU_SCALE_DIVIDE)
                value = divide(value, factor);
            else
                value = to_f32(tcemu_multiply(value, factor));
            elements[row * stride + column] = (uint8_t)tcemu_encode(
                value, rules->element, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_SATURATE);
        }
    }
}

static void decode(const tcemu_decoder *decoder, const uint8_t *elements, size_t count,
                   size_t block, const void *scales, void *values)
{
    const tcemu_value tensor_scale = tcemu_decode(TCEMU_F32, code_of_float(decoder->tensor_scale));
    tcemu_value factor = tensor_scale;
    for (size_t i = 0; i < count; i++) {
        if (i % block == 0) {
            uint64_t scale = tcemu_load_code(scales, (ptrdiff_t)(i / block), decoder->scale);
            factor = tcemu_multiply(tcemu_decode(decoder->scale, scale), tensor_scale);
        }
        tcemu_value value = tcemu_multiply(factor, tcemu_decode(decoder->element, elements[i]));
        if (decoder->scale == TCEMU_F32 && decoder->to != TCEMU_F64)
            value = to_f32(value);
        tcemu_store_code(values, (ptrdiff_t)i, decoder->to,
                         tcemu_encode(value, decoder->to, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE));
    }
}

const tcemu_quantize_kernel tcemu_scalar_quantize_kernel = {widen, raise_largest, find_scales,
                                                            encode, decode};
TCEMU_KERNEL_TABLE(kernels, tcemu_quantize_kernel, quantize_kernel);

tcemu_status tcemu_quantize_kernel_find(const char *name, const tcemu_quantize_kernel **kernel,
                                        tcemu_error *error)
{
    tcemu_isa isa = TCEMU_SCALAR;
    tcemu_status status = tcemu_isa_find(name, &isa, error);
    *kernel = kernels[isa];
    return status;
}
