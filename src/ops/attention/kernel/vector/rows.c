#include "base/sizes.h"
#include "math/vector/functions.h"
#include "ops/attention/kernel/kernel.h"

#include <math.h>

INLINE floats flushed(floats x, bool flush)
{
    return flush ? (floats)choose(exponent_bits(x) == 0, (words)x & F32_SIGN, (words)x) : x;
}

static void multiply(float *x, size_t count, float factor, bool flush)
{
    floats factors = flushed(all_floats(factor), flush);
    for (floats *next = (floats *)x; (float *)next < x + count; next++)
        *next = flushed(flushed(*next, flush) * factors, flush);
}

static void multiply_add(const float *x, size_t count, float factor, const float *addends,
                         bool flush, float *y)
{
    floats factors = flushed(all_floats(factor), flush);
    for (size_t i = 0; i < count; i += LANES) {
        floats sums = fma_floats(flushed(load_floats(x + i), flush), factors,
                                 flushed(load_floats(addends + i), flush));
        *(floats *)(y + i) = flushed(sums, flush);
    }
}

static float peak(const float *x, size_t count)
{
    floats peaks = all_floats(-INFINITY);
    for (size_t i = 0; i < count; i += LANES) {
        floats next = load_floats(x + i);
        peaks = choose_floats(next > peaks, next, peaks);
    }
    float lanes[LANES];
    memcpy(lanes, &peaks, sizeof lanes);
    UNROLLED_FOR (size_t half = LANES / 2; half; half /= 2) {
        for (size_t i = 0; i < half; i++)
            lanes[i] = lanes[i + half] > lanes[i] ? lanes[i + half] : lanes[i];
    }
    return lanes[0];
}

static void exponentiate(float *x, size_t count, float factor, float peak, bool flush)
{
    floats *exponents = (floats *)x;
    size_t vectors = tcemu_divide_up(count, LANES);
    for (size_t i = 0; i < vectors; i++)
        exponents[i] = exponents[i] * all_floats(factor) - all_floats(peak);
    (flush ? ISA(ex2_ftz_each) : ISA(exp2f_each))(exponents, vectors);
}

static bool are_finite(const float *x, size_t count)
{
    int32_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        int32_t bits;
        memcpy(&bits, x + i, sizeof bits);
        bits &= INT32_MAX;
        largest = bits > largest ? bits : largest;
    }
    return largest < (int32_t)F32_EXPONENT;
}

const tcemu_attention_kernel ISA(attention_kernel) = {multiply, multiply_add, peak, exponentiate,
                                                      are_finite};
