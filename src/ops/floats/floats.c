#include "ops/floats.h"

#include "format/formats.h"

#include <math.h>

static float from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint32_t to_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float from_f16(uint32_t code)
{
    uint32_t magnitude = code & 0x7FFF;
    /* Moved into an f32's fields, a finite f16 is too small by the difference of the biases. */
    uint32_t bits = to_bits(from_bits(magnitude << 13) * 0x1p112F);
    if (magnitude >= 0x7C00)
        bits = magnitude << 13 | (magnitude > 0x7C00 ? 0x7FC00000 : 0x7F800000);
    return from_bits(bits | (code & 0x8000) << 16);
}

static uint32_t without_low_bits(uint32_t bits, int dropped)
{
    return (bits + (1U << dropped) / 2 - 1 + (bits >> dropped & 1)) >> dropped;
}

static uint32_t to_f16(float value)
{
    float magnitude = fabsf(value);
    uint32_t code = 0x7C00;
    /* The last place of 0.5 is that of a subnormal f16, so the sum does the rounding. */
    if (magnitude < 0x1p-14F)
        code = to_bits(magnitude + 0.5F) - to_bits(0.5F);
    else if (magnitude < 0x1p16F)
        code = without_low_bits(to_bits(magnitude) - (112U << 23), 13);
    return code | (to_bits(value) >> 16 & 0x8000);
}

float tcemu_load_float(const void *data, ptrdiff_t index, tcemu_format format)
{
    uint32_t code = (uint32_t)tcemu_load_code(data, index, format);
    return format == TCEMU_F16 ? from_f16(code)
                               : from_bits(format == TCEMU_BF16 ? code << 16 : code);
}

void tcemu_store_float(void *data, ptrdiff_t index, tcemu_format format, float value)
{
    uint32_t code = to_bits(value);
    if (isnan(value))
        code = format == TCEMU_F32 ? TCEMU_CUDA_NAN : TCEMU_CUDA_NAN >> 16;
    else if (format != TCEMU_F32)
        code = format == TCEMU_F16 ? to_f16(value) : without_low_bits(code, 16);
    tcemu_store_code(data, index, format, code);
}

float tcemu_round_float(float value, tcemu_format format)
{
    uint64_t stored = 0;
    tcemu_store_float(&stored, 0, format, value);
    return tcemu_load_float(&stored, 0, format);
}

static void load(const void *source, tcemu_format format, ptrdiff_t stride, size_t count,
                 float *values)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
        values[i] = tcemu_load_float(source, i * stride, format);
}

static void store(const float *values, size_t count, void *destination, tcemu_format format,
                  ptrdiff_t stride)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
        tcemu_store_float(destination, i * stride, format, values[i]);
}

static const tcemu_floats_kernel tcemu_scalar_floats_kernel = {load, store};
TCEMU_KERNEL_TABLE(kernels, tcemu_floats_kernel, floats_kernel);

const tcemu_floats_kernel *tcemu_floats_for(tcemu_isa isa)
{
    return kernels[isa];
}
