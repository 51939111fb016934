/* The random operators' vector code. Arrays have room for `count` rounded up to whole vectors. */
#ifndef TCEMU_OPS_RANDOM_KERNEL_H
#define TCEMU_OPS_RANDOM_KERNEL_H

#include "ops/random/philox.h"

#include <tcemu/random.h>

enum {
    DRAW_THREADS = 256, /* The card's threads whose words are made at once. */
    LONGEST_VECTOR = 8,
    LONGEST_RUN = DRAW_THREADS * LONGEST_VECTOR
};

/* The words of adjacent elements. Element i takes component `component` of the block that is
 * words[0][i] to words[3][i]. If a thread takes adjacent elements, only words[0] is there. */
typedef struct tcemu_draws {
    size_t first, count;
    const uint32_t *words[PHILOX_WORDS];
    int component;
} tcemu_draws;

typedef struct tcemu_random_kernel {
    /* Block `counter` of `count` subsequences, from `first` on. */
    void (*philox)(uint64_t seed, uint32_t first, uint64_t counter, size_t count,
                   uint32_t words[PHILOX_WORDS][DRAW_THREADS]);
    /* In f32. For TCEMU_UNIFORM the parameters are the least value and the width. */
    void (*transform)(tcemu_distribution distribution, const float parameters[2],
                      const tcemu_draws *draws, float *values);
    /* Makes `kept` 1 or 0, and multiplies the values by it and then by 1 / keep. */
    void (*drop)(const tcemu_draws *draws, float keep, float *values, uint32_t *kept);
} tcemu_random_kernel;

extern const tcemu_random_kernel tcemu_scalar_random_kernel;

/* One element of tcemu_random in f64, from its block of words. */
double tcemu_random_f64(tcemu_distribution distribution, const double parameters[2],
                        philox_block block, int component);

#endif
