#include "io/interpret.h"

#include "format/formats.h"
#include "io/packing.h"
#include "io/stream.h"

/* ml_dtypes and PyTorch may extend a 4-bit integer's sign, but no one sets a float's spare bits. */
static tcemu_status check_spare_bits(const io_tensor *tensor, tcemu_format format,
                                     tcemu_error *error)
{
    const tcemu_format_info *info = &tcemu_formats[format];
    int bits = info->sign_bits + info->exponent_bits + info->fraction_bits;
    size_t count = bits < 7 ? io_tensor_count(tensor) : 0;
    for (size_t i = 0; i < count; i++) {
        unsigned byte = (unsigned)io_tensor_word(tensor, i);
        if (byte >> bits && !(format == TCEMU_S4 && byte >= 0xF8))
            return IO_FAIL(error, "%s: element %zu is 0x%02x, which has more bits than %s's %d%s",
                           tensor->name, i, byte, info->name, bits,
                           format == TCEMU_E2M1 ? ". Two to a byte is e2m1x2" : "");
    }
    return TCEMU_OK;
}

tcemu_status io_tensor_as_bits(io_tensor *tensor, tcemu_format format, tcemu_error *error)
{
    if (tensor->bytes != tcemu_format_bytes(format))
        return IO_FAIL(error, "%s: its elements have %zu bits, and %s takes %zu", tensor->name,
                       8 * tensor->bytes, tcemu_format_names[format],
                       8 * tcemu_format_bytes(format));
    TCEMU_TRY(check_spare_bits(tensor, format, error));
    tensor->format = format;
    tensor->typing = IO_TYPED;
    return TCEMU_OK;
}

tcemu_status io_tensor_as_pairs(io_tensor *tensor, tcemu_error *error)
{
    if (tensor->bytes != 1 || tensor->rank == 0)
        return IO_FAIL(error, "%s: e2m1x2 needs an array of bytes", tensor->name);
    io_tensor pairs = *tensor;
    pairs.shape[pairs.rank - 1] *= 2;
    pairs.format = TCEMU_E2M1;
    pairs.typing = IO_TYPED;
    TCEMU_TRY(io_at(io_tensor_allocate(&pairs, error), error, "%s", tensor->name));
    memcpy(pairs.data, tensor->data, io_tensor_count(tensor));
    io_unpack(pairs.data, io_tensor_count(&pairs), 4);
    io_tensor_replace(tensor, &pairs);
    return TCEMU_OK;
}

static tcemu_status widen_integers(const io_tensor *tensor, double *values, tcemu_error *error)
{
    uint64_t sign = (uint64_t)(tensor->typing == IO_SIGNED) << ((8 * tensor->bytes) - 1);
    size_t count = io_tensor_count(tensor);
    for (size_t i = 0; i < count; i++) {
        uint64_t word = io_tensor_word(tensor, i);
        uint64_t magnitude = word & sign ? (2 * sign) - word : word;
        if (magnitude > UINT64_C(1) << 53)
            return IO_FAIL(error, "%s: element %zu is an integer beyond 2^53, the limit",
                           tensor->name, i);
        values[i] = word & sign ? -(double)magnitude : (double)magnitude;
    }
    return TCEMU_OK;
}

tcemu_status io_tensor_as_values(io_tensor *tensor, tcemu_error *error)
{
    bool is_signed = tensor->typing == IO_SIGNED;
    if (!is_signed && tensor->typing != IO_UNSIGNED)
        return IO_FAIL(error, "%s: does not hold integers", tensor->name);
    if (tensor->bytes == 1)
        return io_tensor_as_bits(tensor, is_signed ? TCEMU_S8 : TCEMU_U8, error);
    if (tensor->bytes == 4 && is_signed)
        return io_tensor_as_bits(tensor, TCEMU_S32, error);
    io_tensor values = *tensor;
    values.format = TCEMU_F64;
    values.typing = IO_NUMBERS;
    values.bytes = sizeof(double);
    TCEMU_TRY(io_at(io_tensor_allocate(&values, error), error, "%s", tensor->name));
    tcemu_status status = widen_integers(tensor, values.data, error);
    if (status == TCEMU_OK)
        io_tensor_replace(tensor, &values);
    io_tensor_free(&values);
    return status;
}

void io_tensor_as_booleans(io_tensor *tensor)
{
    unsigned char *bytes = tensor->data;
    for (size_t i = io_tensor_count(tensor); i-- > 0;)
        bytes[i] = bytes[i] != 0;
}

tcemu_status io_tensor_convert(io_tensor *tensor, tcemu_format format, tcemu_rounding rounding,
                               tcemu_overflow overflow, size_t *inexact, tcemu_error *error)
{
    io_tensor result = *tensor;
    result.format = format;
    result.typing = IO_TYPED;
    result.bytes = tcemu_format_bytes(format);
    TCEMU_TRY(io_tensor_allocate(&result, error));
    tcemu_status status =
        tcemu_convert(tensor->data, tensor->format, result.data, format, io_tensor_count(tensor),
                      rounding, overflow, inexact, error);
    if (status == TCEMU_OK)
        io_tensor_replace(tensor, &result);
    io_tensor_free(&result);
    return status;
}

double io_tensor_value(const io_tensor *tensor, size_t index)
{
    return tcemu_code_to_double(tensor->format, io_tensor_word(tensor, index));
}
