/* The two sums over a channel that its gradients need, in the order of each backward kernel. */
#include "ops/batch_norm/channel.h"

/* Rows of `width` threads take the samples in turn. */
static float *deal_planes(const tcemu_channel *channel, const float *values, tcemu_term factors,
                          tcemu_block *block)
{
    size_t threads = (size_t)channel->plan->threads, width = (size_t)channel->plan->width;
    float *sums = tcemu_line_fill(block->lines[0], threads, 0);
    for (size_t sample = 0; sample * channel->plane < channel->count; sample++) {
        size_t first = sample * channel->plane;
        const tcemu_term own = {factors.values + (factors.shared ? 0 : first), factors.shared};
        channel->lines->kernel->add_products(values + first, own, channel->plane,
                                             (tcemu_deal){width, 1},
                                             sums + sample * width % threads);
    }
    return sums;
}

/* By halves within a warp, but what a thread takes from another passes through the input's format.
 */
static float narrow_warp_sum(const tcemu_channel *channel, float *sums)
{
    for (size_t half = TCEMU_WARP_THREADS / 2; half; half /= 2) {
        tcemu_line_round(channel->lines, sums + half, half, channel->format);
        for (size_t i = 0; i < half; i++)
            sums[i] += sums[half + i];
    }
    return sums[0];
}

static float by_planes(const tcemu_channel *channel, const float *values, tcemu_term factors)
{
    tcemu_block block;
    float *sums = deal_planes(channel, values, factors, &block), of_warps[TCEMU_WARP_THREADS] = {0};
    for (size_t warp = 0; warp < (size_t)channel->plan->threads / TCEMU_WARP_THREADS; warp++)
        of_warps[warp] = narrow_warp_sum(channel, sums + warp * TCEMU_WARP_THREADS);
    return narrow_warp_sum(channel, of_warps);
}

static float by_columns(const tcemu_channel *channel, const float *values, tcemu_term factors)
{
    const tcemu_lines *lines = channel->lines;
    size_t threads = (size_t)channel->plan->threads, blocks = (size_t)channel->plan->blocks;
    size_t grid = threads * blocks, all = grid * (size_t)channel->plan->vector;
    float *sums = tcemu_line_fill(tcemu_line(lines, 0), all, 0);
    lines->kernel->add_products(values, factors, channel->count, (tcemu_deal){all, 1}, sums);
    for (size_t distance = grid; distance < all; distance += grid)
        TCEMU_AFFINE(lines, sums, grid, sums, .offset = TCEMU_EACH(sums + distance));

    float *last = tcemu_line_fill(tcemu_line(lines, 1), threads, 0);
    for (size_t block = 0; block < blocks; block++)
        last[block % threads] += tcemu_sum_halves(sums + block * threads, threads);
    return tcemu_sum_halves(last, threads);
}

static float sum_of(const tcemu_channel *channel, const float *values, tcemu_term factors)
{
    const tcemu_deal deal = {(size_t)channel->plan->threads, (size_t)channel->plan->vector};
    tcemu_block block;
    switch (channel->plan->kernel) {
    case TCEMU_BATCH_COLUMNS:
        return by_columns(channel, values, factors);
    case TCEMU_BATCH_CUDNN_PLANES:
        return tcemu_sum_neighbours(deal_planes(channel, values, factors, &block), deal.threads);
    case TCEMU_BATCH_CUDNN_RESIDENT:
        return tcemu_sum_neighbours(
            tcemu_deal_products(channel->lines, values, factors, channel->count, deal, &block),
            deal.threads);
    default:
        return by_planes(channel, values, factors);
    }
}

tcemu_channel_sums tcemu_channel_sums_of(const tcemu_channel *channel, const float *centred,
                                         const float *dy)
{
    if (channel->plan->kernel == TCEMU_BATCH_CUDNN_COLUMNS)
        return tcemu_cudnn_column_sums(channel, centred, dy);
    float total = sum_of(channel, dy, TCEMU_ALL(1));
    if (channel->plan->kernel != TCEMU_BATCH_PLANES || channel->format == TCEMU_F32)
        return (tcemu_channel_sums){total, sum_of(channel, dy, TCEMU_EACH(centred))};
    /* This kernel passes each product through the input's format. */
    float *products = tcemu_line(channel->lines, 0);
    TCEMU_AFFINE(channel->lines, dy, channel->count, products, .scale = TCEMU_EACH(centred));
    tcemu_line_round(channel->lines, products, channel->count, channel->format);
    return (tcemu_channel_sums){total, sum_of(channel, products, TCEMU_ALL(1))};
}
