/* Philox4x32-10 (Salmon, Moraes, Dror and Shaw, SC 2011), with cuRAND's use of its key and counter.
 */
#ifndef TCEMU_OPS_RANDOM_PHILOX_H
#define TCEMU_OPS_RANDOM_PHILOX_H

#include <stdint.h>

enum {
    PHILOX_ROUNDS = 10,
    PHILOX_WORDS = 4
};

#define PHILOX_MULTIPLIER_0 UINT32_C(0xd2511f53)
#define PHILOX_MULTIPLIER_1 UINT32_C(0xcd9e8d57)
#define PHILOX_KEY_STEP_0 UINT32_C(0x9e3779b9)
#define PHILOX_KEY_STEP_1 UINT32_C(0xbb67ae85)

typedef struct philox_block {
    uint32_t word[PHILOX_WORDS];
} philox_block;

static inline philox_block philox_round(philox_block x, uint32_t key0, uint32_t key1)
{
    uint64_t product0 = (uint64_t)PHILOX_MULTIPLIER_0 * x.word[0];
    uint64_t product1 = (uint64_t)PHILOX_MULTIPLIER_1 * x.word[2];
    return (philox_block){{(uint32_t)(product1 >> 32) ^ x.word[1] ^ key0, (uint32_t)product1,
                           (uint32_t)(product0 >> 32) ^ x.word[3] ^ key1, (uint32_t)product0}};
}

static inline philox_block philox_with_rounds(uint32_t rounds, uint64_t seed, uint64_t subsequence,
                                              uint64_t counter)
{
    philox_block x = {{(uint32_t)counter, (uint32_t)(counter >> 32), (uint32_t)subsequence,
                       (uint32_t)(subsequence >> 32)}};
    for (uint32_t round = 0; round < rounds; round++)
        x = philox_round(x, (uint32_t)seed + round * PHILOX_KEY_STEP_0,
                         (uint32_t)(seed >> 32) + round * PHILOX_KEY_STEP_1);
    return x;
}

/* What curand4 first returns after curand_init(seed, subsequence, 4 * counter). */
static inline philox_block philox(uint64_t seed, uint64_t subsequence, uint64_t counter)
{
    return philox_with_rounds(PHILOX_ROUNDS, seed, subsequence, counter);
}

/* curand_uniform, in (0, 1]. The product is exact, so it is the same fused or not. */
static inline float philox_uniform(uint32_t word)
{
    return (float)word * 0x1p-32f + 0x1p-33f;
}

#endif
