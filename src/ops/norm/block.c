#include "ops/norm/block.h"

float tcemu_sum_neighbours(float *sums, size_t threads)
{
    for (size_t pairs = threads / 2; pairs; pairs /= 2) {
        for (size_t i = 0; i < pairs; i++)
            sums[i] = sums[2 * i] + sums[2 * i + 1];
    }
    return sums[0];
}

float *tcemu_deal_products(const tcemu_lines *lines, const float *x, tcemu_term factors,
                           size_t count, tcemu_deal deal, tcemu_block *block)
{
    float *sums = tcemu_line_fill(block->lines[0], deal.threads, 0);
    lines->kernel->add_products(x, factors, count, deal, sums);
    return sums;
}

tcemu_moments tcemu_no_moments(tcemu_block *block, size_t threads)
{
    return (tcemu_moments){tcemu_line_fill(block->lines[0], threads, 0),
                           tcemu_line_fill(block->lines[1], threads, 0),
                           tcemu_line_fill(block->lines[2], threads, 0)};
}

void tcemu_moments_copy(tcemu_moments source, size_t from, tcemu_moments target, size_t to)
{
    target.count[to] = source.count[from];
    target.mean[to] = source.mean[from];
    target.squares[to] = source.squares[from];
}

void tcemu_moments_idle(tcemu_moments moments, size_t first, size_t end, float x)
{
    for (size_t i = first; i < end; i++) {
        float distance = x - moments.mean[i];
        moments.mean[i] += distance * 0;
        moments.squares[i] += distance * distance * 0;
    }
}

void tcemu_merge_halves(const tcemu_lines *lines, tcemu_moments moments, size_t first,
                        size_t threads, tcemu_merge_rule rule)
{
    for (size_t half = threads / 2; half; half /= 2)
        lines->kernel->merge_moments(moments, first, half, half, rule);
}

void tcemu_merge_warps(const tcemu_lines *lines, tcemu_moments moments, size_t threads,
                       tcemu_merge_rule rule)
{
    size_t warps = threads / TCEMU_WARP_THREADS;
    for (size_t warp = 0; warp < warps; warp++) {
        size_t first = warp * TCEMU_WARP_THREADS;
        if (moments.count[first] > 0)
            tcemu_merge_halves(lines, moments, first, TCEMU_WARP_THREADS, rule);
        tcemu_moments_copy(moments, first, moments, warp);
    }
    tcemu_merge_halves(lines, moments, 0, warps, rule);
}

tcemu_status tcemu_check_power_of_two(const char *name, int value, tcemu_error *error)
{
    if (value & (value - 1))
        return TCEMU_FAIL(error, TCEMU_INVALID, "the plan's %s is %d, which is no power of two",
                          name, value);
    return TCEMU_OK;
}
