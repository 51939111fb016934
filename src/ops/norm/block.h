/* How the threads of one of the card's blocks bring their sums or moments together. Every count of
 * threads here is a power of two, and the threads' own values are used up. */
#ifndef TCEMU_OPS_NORM_BLOCK_H
#define TCEMU_OPS_NORM_BLOCK_H

#include "ops/lines/lines.h"
#include "ops/softmax/block_sum.h"

/* Room for three values for each thread. */
typedef struct tcemu_block {
    _Alignas(64) float lines[3][TCEMU_BLOCK_THREADS + TCEMU_LINE_PADDING];
} tcemu_block;

static inline float tcemu_sum_halves(float *sums, size_t threads)
{
    return tcemu_block_sum(sums, threads, TCEMU_HALVES);
}

/* Neighbours are added in pairs, again and again. */
float tcemu_sum_neighbours(float *sums, size_t threads);

static inline float tcemu_sum_warps(float *sums, size_t threads)
{
    return tcemu_block_sum(sums, threads, TCEMU_HALVES_BY_WARP);
}

/* Deals the products to threads that start from zero. Returns their sums. */
float *tcemu_deal_products(const tcemu_lines *lines, const float *x, tcemu_term factors,
                           size_t count, tcemu_deal deal, tcemu_block *block);

tcemu_moments tcemu_no_moments(tcemu_block *block, size_t threads);

static inline tcemu_moments tcemu_moments_from(tcemu_moments moments, size_t thread)
{
    return (tcemu_moments){moments.count + thread, moments.mean + thread, moments.squares + thread};
}

void tcemu_moments_copy(tcemu_moments source, size_t from, tcemu_moments target, size_t to);

/* Threads that have run out of values still take a step on `x`, with weight 0. That shows only if
 * something in it is infinite, which makes a NaN. */
void tcemu_moments_idle(tcemu_moments moments, size_t first, size_t end, float x);

/* These leave the result with the first thread. */
void tcemu_merge_halves(const tcemu_lines *lines, tcemu_moments moments, size_t first,
                        size_t threads, tcemu_merge_rule rule);
void tcemu_merge_warps(const tcemu_lines *lines, tcemu_moments moments, size_t threads,
                       tcemu_merge_rule rule);

/* Refuses a plan's parameter that is no power of two. */
tcemu_status tcemu_check_power_of_two(const char *name, int value, tcemu_error *error);

#endif
