#include "ops/training/order_check.h"

#include "ops/floats.h"
#include "ops/tensor.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* The value of the lowest bit that is set. */
static double quantum_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (bits << (32 - (FLT_MANT_DIG - 1)) == 0)
        return fabsf(value);
    float rest;
    bits &= bits - 1;
    memcpy(&rest, &bits, sizeof rest);
    return fabsf(value - rest);
}

void tcemu_order_check_add(tcemu_order_check *checks, const float *values, size_t count,
                           bool multiplies)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] == (multiplies ? 1.0f : 0.0f))
            continue;
        double quantum = quantum_of(values[i]);
        if (checks[i].changes++ == 0 || quantum < checks[i].quantum)
            checks[i].quantum = quantum;
        checks[i].magnitudes += fabsf(values[i]);
    }
}

bool tcemu_order_check_fails(const tcemu_order_check *checks, size_t count, bool multiplies,
                             tcemu_format format)
{
    double exact_integers = ldexp(2, tcemu_format_describe(format)->fraction_bits);
    for (size_t i = 0; i < count; i++) {
        const tcemu_order_check *check = &checks[i];
        /* Two values commute, and more are safe if no sum of them is rounded or flushed. */
        if (check->changes <= 2)
            continue;
        if (multiplies || check->quantum < FLT_MIN ||
            !(check->magnitudes <= check->quantum * exact_integers) ||
            !isfinite(tcemu_round_float((float)check->magnitudes, format)))
            return true;
    }
    return false;
}

bool tcemu_neighbours_matter(const tcemu_tensor *matrix)
{
    for (size_t row = 0; row < matrix->shape[0]; row++) {
        const char *values = tcemu_tensor_slice(matrix, 1, row);
        for (ptrdiff_t i = 0; i < (ptrdiff_t)matrix->shape[1]; i++) {
            float value = tcemu_load_float(values, i * matrix->strides[1], matrix->format);
            if (isnan(value) || (value == 0 && signbit(value)))
                return true;
        }
    }
    return false;
}
