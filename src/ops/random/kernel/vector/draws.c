/* Philox across threads, and cuRAND's and PyTorch's steps from its words to f32 values. Which
 * products are fused is read from the machine code of PyTorch 2.11. */
#include "math/vector/functions.h"
#include "ops/random/kernel/kernel.h"

#include <float.h>

#define PI 3.14159265f

typedef uint64_t products __attribute__((vector_size(LANES * sizeof(uint64_t))));

INLINE words high_product(words x, uint32_t multiplier)
{
    return __builtin_convertvector(__builtin_convertvector(x, products) * multiplier >> 32, words);
}

static void make_words(uint64_t seed, uint32_t first, uint64_t counter, size_t count,
                       uint32_t made[PHILOX_WORDS][DRAW_THREADS])
{
    words lanes = {0};
    for (uint32_t lane = 0; lane < LANES; lane++)
        lanes[lane] = lane;
    for (uint32_t at = 0; at < count; at += LANES) {
        words x[PHILOX_WORDS] = {all_words((uint32_t)counter), all_words((uint32_t)(counter >> 32)),
                                 lanes + (first + at), all_words(0)};
        uint32_t key0 = (uint32_t)seed, key1 = (uint32_t)(seed >> 32);
        for (int round = 0; round < PHILOX_ROUNDS; round++) {
            words x0 = x[0], x2 = x[2];
            x[0] = high_product(x2, PHILOX_MULTIPLIER_1) ^ x[1] ^ key0;
            x[1] = x2 * PHILOX_MULTIPLIER_1;
            x[2] = high_product(x0, PHILOX_MULTIPLIER_0) ^ x[3] ^ key1;
            x[3] = x0 * PHILOX_MULTIPLIER_0;
            key0 += PHILOX_KEY_STEP_0;
            key1 += PHILOX_KEY_STEP_1;
        }
        for (int word = 0; word < PHILOX_WORDS; word++)
            memcpy(&made[word][at], &x[word], sizeof x[word]);
    }
}

/* In (0, width]. */
INLINE floats uniform(const uint32_t *source, float width)
{
    floats integers = __builtin_convertvector((words)load_floats(source), floats);
    return fma_floats(integers, all_floats(width * 0x1p-32f), all_floats(width * 0x1p-33f));
}

/* Box and Muller's method: a pair of words gives a sine for the first element, and a cosine. */
static floats normal(const tcemu_draws *draws, size_t at, const float parameters[2])
{
    int pair = draws->component & ~1;
    floats radius = sqrt_floats(-2 * ISA(logf)(uniform(draws->words[pair] + at, 1)));
    floats angle = uniform(draws->words[pair + 1] + at, 2 * PI);
    floats wave = draws->component == pair ? ISA(sin_ftz)(angle) : ISA(cos_ftz)(angle);
    return fma_floats(wave * radius, all_floats(parameters[1]), all_floats(parameters[0]));
}

static floats cauchy(floats u, const float parameters[2])
{
    u = choose_floats(u > 1 - FLT_EPSILON, all_floats(1 - FLT_EPSILON), u);
    u = choose_floats(u < FLT_EPSILON, all_floats(FLT_EPSILON), u);
    floats angle = (u - 0.5f) * PI;
    floats tangent = ISA(fast_divide)(ISA(sin_ftz)(angle), ISA(cos_ftz)(angle));
    return fma_floats(tangent, all_floats(parameters[1]), all_floats(parameters[0]));
}

static floats sample(tcemu_distribution distribution, const float parameters[2],
                     const tcemu_draws *draws, size_t at)
{
    floats u = uniform(draws->words[draws->component] + at, 1), first = all_floats(parameters[0]);
    switch (distribution) {
    case TCEMU_UNIFORM:
        return fma_floats(u, all_floats(parameters[1]), first);
    case TCEMU_NORMAL:
        return normal(draws, at, parameters);
    case TCEMU_LOG_NORMAL:
        return ISA(fast_expf)(normal(draws, at, parameters));
    case TCEMU_CAUCHY:
        return cauchy(u, parameters);
    case TCEMU_EXPONENTIAL: {
        /* PyTorch keeps the logarithm away from 0. */
        const float least = FLT_EPSILON / 2;
        return -1 / first * choose_floats(u >= 1 - least, all_floats(-least), ISA(fast_logf)(u));
    }
    case TCEMU_GEOMETRIC:
        return ceil_floats(ISA(fast_logf)(u) / ISA(fast_logf)(1 - first));
    case TCEMU_BERNOULLI:
        break;
    }
    return choose_floats(u < first, all_floats(1), all_floats(0));
}

static void transform(tcemu_distribution distribution, const float parameters[2],
                      const tcemu_draws *draws, float *values)
{
    for (size_t at = 0; at < draws->count; at += LANES) {
        floats sampled = sample(distribution, parameters, draws, at);
        memcpy(values + at, &sampled, sizeof sampled);
    }
}

static void drop(const tcemu_draws *draws, float keep, float *values, uint32_t *kept)
{
    float scale = 1 / keep;
    for (size_t at = 0; at < draws->count; at += LANES) {
        ints mask = -(uniform(draws->words[draws->component] + at, 1) < keep);
        floats scaled = load_floats(values + at) * to_floats(mask) * scale;
        memcpy(values + at, &scaled, sizeof scaled);
        memcpy(kept + at, &mask, sizeof mask);
    }
}

const tcemu_random_kernel ISA(random_kernel) = {make_words, transform, drop};
