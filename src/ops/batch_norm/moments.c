/* A channel's mean and spread, in the order of each forward kernel. */
#include "ops/batch_norm/channel.h"

/* Rows of `width` threads take the samples in turn. */
static tcemu_moments deal_planes(const tcemu_channel *channel, const float *x,
                                 tcemu_update_rule rule, tcemu_block *block)
{
    size_t threads = (size_t)channel->plan->threads, width = (size_t)channel->plan->width;
    tcemu_moments moments = tcemu_no_moments(block, threads);
    for (size_t sample = 0; sample * channel->plane < channel->count; sample++)
        channel->lines->kernel->add_moments(x + sample * channel->plane, channel->plane,
                                            (tcemu_deal){width, 1}, rule,
                                            tcemu_moments_from(moments, sample * width % threads));
    return moments;
}

/* Neighbours merge in pairs, which is merging by halves with the lanes' bits reversed. Lanes from
 * `count` on are empty, and merging those does change the mean. */
static void merge_lanes(const tcemu_lines *lines, tcemu_moments moments, size_t first, size_t count,
                        size_t result)
{
    tcemu_block block;
    tcemu_moments warp = tcemu_no_moments(&block, TCEMU_WARP_THREADS);
    for (size_t lane = 0; lane < count; lane++) {
        size_t reversed = 0;
        for (size_t bit = 1; bit < TCEMU_WARP_THREADS; bit *= 2)
            reversed = 2 * reversed + !!(lane & bit);
        tcemu_moments_copy(moments, first + lane, warp, reversed);
    }
    tcemu_merge_halves(lines, warp, 0, TCEMU_WARP_THREADS, TCEMU_MERGE_LANES);
    tcemu_moments_copy(warp, 0, moments, result);
}

static tcemu_channel_moments by_planes(const tcemu_channel *channel, const float *x)
{
    tcemu_block block;
    tcemu_moments moments = deal_planes(channel, x, TCEMU_UPDATE_QUOTIENT, &block);
    size_t warps = (size_t)channel->plan->threads / TCEMU_WARP_THREADS;
    for (size_t warp = 0; warp < warps; warp++)
        merge_lanes(channel->lines, moments, warp * TCEMU_WARP_THREADS, TCEMU_WARP_THREADS, warp);
    merge_lanes(channel->lines, moments, 0, warps, 0);
    return (tcemu_channel_moments){*moments.mean, *moments.squares};
}

static tcemu_channel_moments by_columns(const tcemu_channel *channel, const float *x)
{
    const tcemu_lines *lines = channel->lines;
    size_t threads = (size_t)channel->plan->threads, blocks = (size_t)channel->plan->blocks;
    size_t grid = threads * blocks, all = grid * (size_t)channel->plan->vector;
    tcemu_moments moments = {tcemu_line_fill(tcemu_line(lines, 0), all, 0),
                             tcemu_line_fill(tcemu_line(lines, 1), all, 0),
                             tcemu_line_fill(tcemu_line(lines, 2), all, 0)};
    lines->kernel->add_moments(x, channel->count, (tcemu_deal){all, 1}, TCEMU_UPDATE_UNFUSED,
                               moments);
    tcemu_moments_idle(moments, (channel->count - 1) % all + 1, all, 0);
    for (size_t distance = grid; distance < all; distance += grid)
        lines->kernel->merge_moments(moments, 0, distance, grid, TCEMU_MERGE_LOADS);
    for (size_t block = 0; block < blocks; block++)
        tcemu_merge_halves(lines, moments, block * threads, threads, TCEMU_MERGE_ROWS);
    if (blocks == 1)
        return (tcemu_channel_moments){*moments.mean, *moments.squares};

    /* The last block to finish deals the blocks' results to its own threads. */
    tcemu_block last_block;
    tcemu_moments last = tcemu_no_moments(&last_block, threads);
    for (size_t block = 0; block < blocks; block++) {
        size_t thread = block % threads;
        tcemu_moments_copy(moments, block * threads, last, threads);
        lines->kernel->merge_moments(last, thread, threads - thread, 1, TCEMU_MERGE_ROWS);
    }
    tcemu_merge_halves(lines, last, 0, threads, TCEMU_MERGE_ROWS);
    return (tcemu_channel_moments){*last.mean, *last.squares};
}

/* The block's mean comes first, and each thread then moves its own squares to that. */
static tcemu_channel_moments by_cudnn_planes(const tcemu_channel *channel, const float *x)
{
    const tcemu_lines *lines = channel->lines;
    size_t threads = (size_t)channel->plan->threads;
    tcemu_block block, spare;
    tcemu_moments moments = deal_planes(channel, x, TCEMU_UPDATE_APPROXIMATE, &block);
    float *terms = spare.lines[0];
    TCEMU_AFFINE(lines, moments.mean, threads, terms, .scale = TCEMU_EACH(moments.count));
    float mean = tcemu_sum_warps(terms, threads) * (1 / (float)channel->count);
    TCEMU_AFFINE(lines, moments.mean, threads, terms, .shift = TCEMU_ALL(mean));
    TCEMU_AFFINE(lines, terms, threads, terms, .scale = TCEMU_EACH(terms),
                 .factor = TCEMU_EACH(moments.count), .offset = TCEMU_EACH(moments.squares));
    return (tcemu_channel_moments){mean, tcemu_sum_warps(terms, threads)};
}

static float resident_sum(const tcemu_channel *channel, const float *x, tcemu_term factors)
{
    const tcemu_deal deal = {(size_t)channel->plan->threads, (size_t)channel->plan->vector};
    tcemu_block block;
    return tcemu_sum_warps(
        tcemu_deal_products(channel->lines, x, factors, channel->count, deal, &block),
        deal.threads);
}

static tcemu_channel_moments by_two_passes(const tcemu_channel *channel, const float *x)
{
    float mean = resident_sum(channel, x, TCEMU_ALL(1)) * (1 / (float)channel->count);
    float *centred = tcemu_line(channel->lines, 0);
    TCEMU_AFFINE(channel->lines, x, channel->count, centred, .shift = TCEMU_ALL(mean));
    return (tcemu_channel_moments){mean, resident_sum(channel, centred, TCEMU_EACH(centred))};
}

tcemu_channel_moments tcemu_channel_moments_of(const tcemu_channel *channel, const float *x)
{
    switch (channel->plan->kernel) {
    case TCEMU_BATCH_COLUMNS:
        return by_columns(channel, x);
    case TCEMU_BATCH_CUDNN_PLANES:
        return by_cudnn_planes(channel, x);
    case TCEMU_BATCH_CUDNN_RESIDENT:
        return by_two_passes(channel, x);
    case TCEMU_BATCH_CUDNN_COLUMNS:
        return tcemu_cudnn_column_moments(channel, x);
    default:
        return by_planes(channel, x);
    }
}
