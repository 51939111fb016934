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
    float largest = -INFINITY;
    for (size_t lane = 0; lane < LANES; lane++)
        largest = peaks[lane] > largest ? peaks[lane] : largest;
    return largest;
}

static void exponentiate(float *x, size_t count, float factor, float peak, bool flush)
{
    for (floats *next = (floats *)x; (float *)next < x + count; next++) {
        floats exponents = *next * all_floats(factor) - all_floats(peak);
        *next = flush ? ISA(ex2_ftz)(exponents) : ISA(exp2f)(exponents);
    }
}

const tcemu_attention_kernel ISA(attention_kernel) = {multiply, multiply_add, peak, exponentiate};
