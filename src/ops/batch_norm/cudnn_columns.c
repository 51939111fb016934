/* cuDNN's kernels for channels that come last. Each block takes rows of the column, with one
 * element for each of its threads, which keep running means. Then every block adds up all blocks.
 */
#include "ops/batch_norm/channel.h"

#include <math.h>

/* The elements of a row that exist. */
typedef struct row {
    size_t first, count, first_thread;
} row;

static size_t rows_of_block(const tcemu_batch_plan *plan)
{
    return (size_t)plan->rounds * (size_t)plan->round_rows + (size_t)plan->kept_rows;
}

static row row_at(const tcemu_channel *channel, size_t block, size_t index)
{
    const tcemu_batch_plan *plan = channel->plan;
    size_t threads = (size_t)plan->threads, blocks = (size_t)plan->blocks;
    size_t per_turn = (size_t)plan->round_rows, in_turns = (size_t)plan->rounds * per_turn;
    size_t number = index < in_turns
                        ? (index / per_turn * blocks + block) * per_turn + index % per_turn
                        : in_turns * blocks + block * (size_t)plan->kept_rows + index - in_turns;
    size_t unused = rows_of_block(plan) * blocks * threads - channel->count;
    size_t skipped = plan->start_multiple ? unused - unused % (size_t)plan->start_multiple : 0;
    size_t start = tcemu_larger(number * threads, skipped);
    size_t end = tcemu_smaller((number + 1) * threads, skipped + channel->count);
    return start < end ? (row){start - skipped, end - start, start % threads} : (row){0, 0, 0};
}

/* Each warp adds its own. Then the threads of one warp take the warps in turn, and add likewise. */
static float block_sum(const tcemu_batch_plan *plan, float *sums)
{
    size_t width = (size_t)plan->width, warps = (size_t)plan->threads / width;
    for (size_t warp = 0; warp < warps; warp++) {
        float sum = tcemu_sum_neighbours(sums + warp * width, width);
        sums[warp % width] = warp < width ? sum : sums[warp % width] + sum;
    }
    return tcemu_sum_neighbours(sums, width);
}

static float grid_sum(const tcemu_channel *channel, const float *of_blocks)
{
    const tcemu_deal deal = {(size_t)channel->plan->threads, 1};
    tcemu_block block;
    return block_sum(channel->plan,
                     tcemu_deal_products(channel->lines, of_blocks, TCEMU_ALL(1),
                                         (size_t)channel->plan->blocks, deal, &block));
}

static float sum_of_means(const tcemu_channel *channel, const float *means, const float *counts)
{
    tcemu_block block;
    TCEMU_AFFINE(channel->lines, means, (size_t)channel->plan->threads, block.lines[0],
                 .scale = TCEMU_EACH(counts));
    return block_sum(channel->plan, block.lines[0]);
}

/* The squares of `count` elements about their own mean, moved to one at `distance` from it. */
static float moved_squares(float squares, float distance, float count)
{
    return fmaf(distance * distance, count, squares);
}

tcemu_channel_moments tcemu_cudnn_column_moments(const tcemu_channel *channel, const float *x)
{
    const tcemu_batch_plan *plan = channel->plan;
    size_t threads = (size_t)plan->threads, blocks = (size_t)plan->blocks;
    size_t in_turns = (size_t)plan->rounds * (size_t)plan->round_rows;
    tcemu_block own, all;
    tcemu_no_moments(&all, blocks);
    float *counts = all.lines[0], *sums = all.lines[1], *squares = all.lines[2];
    for (size_t block = 0; block < blocks; block++) {
        tcemu_moments moments = tcemu_no_moments(&own, threads);
        size_t count = 0;
        for (size_t index = 0; index < rows_of_block(plan); index++) {
            row at = row_at(channel, block, index);
            channel->lines->kernel->add_moments(x + at.first, at.count, (tcemu_deal){threads, 1},
                                                TCEMU_UPDATE_UNFUSED,
                                                tcemu_moments_from(moments, at.first_thread));
            count += at.count;
            /* Kept rows read the first element in place of a missing one, if any of them exists. */
            bool is_kept = index >= in_turns;
            if (!is_kept || row_at(channel, block, in_turns).count)
                tcemu_moments_idle(moments, at.first_thread + at.count, threads,
                                   is_kept ? x[0] : 0);
        }
        counts[block] = (float)count;
        sums[block] = sum_of_means(channel, moments.mean, moments.count);
        float share = count ? 1 / counts[block] : 0;
        for (size_t i = 0; i < threads; i++)
            moments.squares[i] = moved_squares(
                moments.squares[i], fmaf(sums[block], share, -moments.mean[i]), moments.count[i]);
        squares[block] = block_sum(plan, moments.squares);
    }
    float mean = grid_sum(channel, sums) * (1 / (float)channel->count);
    for (size_t block = 0; block < blocks; block++) {
        if (counts[block] > 0)
            squares[block] = moved_squares(
                squares[block], fmaf(sums[block], -1 / counts[block], mean), counts[block]);
    }
    return (tcemu_channel_moments){mean, grid_sum(channel, squares)};
}

/* One thread's count, mean of dy, and mean of dy * (x - mean) are lines 0, 1 and 2 of `means`. */
static void add_row(const tcemu_lines *lines, row at, const float *centred, const float *dy,
                    tcemu_block *means)
{
    float *count = means->lines[0] + at.first_thread, *total = means->lines[1] + at.first_thread;
    float *projection = means->lines[2] + at.first_thread;
    tcemu_block spare;
    float *share = tcemu_line_fill(spare.lines[0], at.count, 1), *step = spare.lines[1];
    TCEMU_AFFINE(lines, count, at.count, count, .offset = TCEMU_ALL(1));
    lines->kernel->divide(share, at.count, TCEMU_EACH(count));
    TCEMU_AFFINE(lines, dy + at.first, at.count, total, .shift = TCEMU_EACH(total),
                 .factor = TCEMU_EACH(share), .offset = TCEMU_EACH(total));
    TCEMU_AFFINE(lines, projection, at.count, step, .scale = TCEMU_ALL(-1));
    TCEMU_AFFINE(lines, dy + at.first, at.count, step, .factor = TCEMU_EACH(centred + at.first),
                 .offset = TCEMU_EACH(step));
    TCEMU_AFFINE(lines, step, at.count, projection, .factor = TCEMU_EACH(share),
                 .offset = TCEMU_EACH(projection));
}

tcemu_channel_sums tcemu_cudnn_column_sums(const tcemu_channel *channel, const float *centred,
                                           const float *dy)
{
    const tcemu_batch_plan *plan = channel->plan;
    tcemu_block means, all;
    float *totals = tcemu_line_fill(all.lines[0], (size_t)plan->blocks, 0);
    float *projections = tcemu_line_fill(all.lines[1], (size_t)plan->blocks, 0);
    for (size_t block = 0; block < (size_t)plan->blocks; block++) {
        tcemu_no_moments(&means, (size_t)plan->threads);
        for (size_t index = 0; index < rows_of_block(plan); index++)
            add_row(channel->lines, row_at(channel, block, index), centred, dy, &means);
        totals[block] = sum_of_means(channel, means.lines[1], means.lines[0]);
        projections[block] = sum_of_means(channel, means.lines[2], means.lines[0]);
    }
    return (tcemu_channel_sums){grid_sum(channel, totals), grid_sum(channel, projections)};
}
