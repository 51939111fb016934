/* The distributions in f64, with CUDA 13.0's log and sincospi as its PTX computes them. */
#include "base/error.h"
#include "math/functions.h"
#include "ops/random/kernel/kernel.h"

#include <float.h>
#include <math.h>
#include <string.h>

static const double PI = 0x1.921fb54442d18p+1, PI_REST = 0x1.1a62633145c07p-53;
static const double LN2 = 0x1.62e42fefa39efp-1, LN2_REST = 0x1.abc9e3b39803fp-56;

/* Highest power first. */
static const double LOG_SERIES[] = {
    0x1.1380b3ae80f1ep-20, 0x1.0ee258b7a8b04p-18, 0x1.3b2669f02676fp-16, 0x1.745cba9ab0956p-14,
    0x1.c71c72d1b5154p-12, 0x1.24924923be72dp-9,  0x1.999999999a3c4p-7,  0x1.5555555555554p-4};
static const double COSINE_SERIES[] = {-0x1.8ff8320fd8164p-37,
                                       0x1.1eea7c1ef8528p-29,
                                       -0x1.27e4f8e06e6d9p-22,
                                       0x1.a01a019ddbce9p-16,
                                       -0x1.6c16c16c15d47p-10,
                                       0x1.5555555555551p-5,
                                       -0.5,
                                       1};
static const double SINE_SERIES[] = {0x1.5db65f9785ebap-33,
                                     -0x1.ae5f12cb0d246p-26,
                                     0x1.71de369ace392p-19,
                                     -0x1.a01a019db62a1p-13,
                                     0x1.1111111110818p-7,
                                     -0x1.5555555555554p-3,
                                     0};

static double polynomial(const double *coefficients, size_t count, double x)
{
    double sum = coefficients[0];
    for (size_t i = 1; i < count; i++)
        sum = fma(sum, x, coefficients[i]);
    return sum;
}

static double high_word(double x)
{
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits &= ~(uint64_t)UINT32_MAX;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* For x in (0, 1]. It is e ln 2 + 2 atanh((m - 1) / (m + 1)), with m near 1. */
static double card_log(double x)
{
    int exponent;
    double m = frexp(x, &exponent);
    if (m < 0x1.6a09fp-1) {
        m *= 2;
        exponent--;
    }
    /* rcp.approx.f64 reads and writes the high word alone. */
    double rough = high_word(tcemu_rcp_ftz((float)high_word(m + 1)));
    double miss = fma(-(m + 1), rough, 1);
    double reciprocal = fma(fma(miss, miss, miss), rough, rough);
    double u = fma(m - 1, reciprocal, (m - 1) * reciprocal), square = u * u;
    double u_rest = reciprocal * fma(-u, m - 1, 2 * (m - 1 - u));
    double rest = fma(square * polynomial(LOG_SERIES, TCEMU_COUNT(LOG_SERIES), square), u, u_rest);
    double sum = fma(exponent, LN2, u);
    return sum + fma(exponent, LN2_REST, rest - (fma(-exponent, LN2, sum) - u));
}

/* sin(pi x), or its cosine, for x in (0, 2]. */
static double card_wave(double x, bool is_cosine)
{
    double quarters = nearbyint(2 * x), reduced = fma(-quarters, 0.5, x);
    double angle = fma(reduced, PI, reduced * PI_REST), square = angle * angle;
    int quadrant = (int)quarters + is_cosine;
    double wave =
        quadrant & 1 ? polynomial(COSINE_SERIES, TCEMU_COUNT(COSINE_SERIES), square)
                     : fma(polynomial(SINE_SERIES, TCEMU_COUNT(SINE_SERIES), square), angle, angle);
    return (quadrant & 2 ? -wave : wave) + 0.0;
}

/* In (0, 1]. */
static double uniform(philox_block block, int component)
{
    uint64_t bits = block.word[component] ^ (uint64_t)block.word[component + 1] << 21;
    return (double)bits * 0x1p-53 + 0x1p-54;
}

static double normal(philox_block block, int component, const double parameters[2])
{
    double radius = sqrt(-2 * card_log(uniform(block, 0)));
    double wave = card_wave(2 * uniform(block, 2), component != 0);
    return fma(wave * radius, parameters[1], parameters[0]);
}

double tcemu_random_f64(tcemu_distribution distribution, const double parameters[2],
                        philox_block block, int component)
{
    double u = uniform(block, component), first = parameters[0], second = parameters[1];
    switch (distribution) {
    case TCEMU_UNIFORM: {
        double value = fma(u, second - first, first);
        return value == second ? first : value;
    }
    case TCEMU_NORMAL:
        return normal(block, component, parameters);
    case TCEMU_EXPONENTIAL:
        return -1 / first * (u >= 1 - DBL_EPSILON / 2 ? -DBL_EPSILON / 2 : card_log(u));
    /* These three use the C library's exp, tan and log1p, and their evidence says so. */
    case TCEMU_LOG_NORMAL:
        return exp(normal(block, component, parameters));
    case TCEMU_CAUCHY:
        return fma(tan(PI * (u - 0.5)), second, first);
    case TCEMU_GEOMETRIC:
        return ceil(card_log(u) / log1p(-first));
    case TCEMU_BERNOULLI:
        break;
    }
    return u < first;
}
