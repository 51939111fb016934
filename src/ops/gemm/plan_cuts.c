#include "ops/gemm/plan_cuts.h"

static size_t split_grain(const tcemu_plan *plan, const tcemu_unit *unit, size_t k)
{
    if (plan->aligned_grain && k % (size_t)plan->aligned_grain == 0)
        return (size_t)plan->aligned_grain;
    if (plan->split_grain)
        return (size_t)plan->split_grain;
    size_t step = tcemu_larger(tcemu_step_size(unit), 1);
    size_t grain = step;
    while (unit->scale_format && grain % (size_t)unit->scale_block)
        grain += step;
    return grain;
}

static size_t share_of_split(const tcemu_plan *plan, size_t k)
{
    size_t splits = (size_t)plan->splits;
    return plan->split_share == TCEMU_SHARE_DOWN ? tcemu_larger(k / splits, 1)
                                                 : tcemu_divide_up(k, splits);
}

static size_t lane_run(const tcemu_plan *plan, size_t split_length)
{
    if (plan->lane_run)
        return (size_t)plan->lane_run;
    size_t even = tcemu_divide_up(split_length, (size_t)plan->lanes);
    return plan->lane_run_limit ? tcemu_smaller(even, (size_t)plan->lane_run_limit) : even;
}

tcemu_cuts tcemu_cut(const tcemu_plan *plan, const tcemu_unit *unit, const tcemu_gemm_args *args)
{
    size_t k = tcemu_larger(args->k, 1);
    tcemu_cuts cuts = {.k = args->k,
                       .splits = (size_t)plan->splits,
                       .grain = split_grain(plan, unit, k),
                       .lanes = (size_t)plan->lanes,
                       .promotion = (size_t)plan->promotion};
    if (plan->split_chunk)
        cuts.chunk = (size_t)plan->split_chunk;
    else if (cuts.splits == 1)
        cuts.chunk = k;
    else if (!plan->splits_interleave)
        cuts.chunk = tcemu_divide_up(share_of_split(plan, k), cuts.grain) * cuts.grain;
    cuts.are_even = plan->split_share == TCEMU_SHARE_EVEN && cuts.splits > 1 && cuts.chunk;
    if (cuts.are_even)
        cuts.splits = tcemu_smaller(cuts.splits, tcemu_divide_up(k, cuts.grain));
    else if (cuts.chunk)
        cuts.splits = tcemu_divide_up(k, cuts.chunk);
    cuts.lane_run = lane_run(plan, cuts.chunk ? cuts.chunk : cuts.grain);
    if (tcemu_plan_has_scales(unit, args) && args->scale_depth < args->k)
        cuts.scale_depth = args->scale_depth;
    return cuts;
}

/* Deals out `count` elements from `start` on, `run` at a time, as cards are dealt to `hands`
 * players. Returns what player `hand` gets. */
static tcemu_span deal(size_t start, size_t count, size_t run, size_t hands, size_t hand)
{
    size_t period = run * hands;
    size_t rest = count % period;
    size_t last = tcemu_smaller(rest - tcemu_smaller(rest, hand * run), run);
    tcemu_span span = {.start = start + hand * run, .count = count / period * run + last};
    if (span.count > run) {
        span.run = run;
        span.period = period;
    }
    return span;
}

/* The grains that do not divide evenly go to the splits at the end of k. */
static size_t start_of_even_split(const tcemu_cuts *cuts, size_t split)
{
    size_t grains = tcemu_divide_up(cuts->k, cuts->grain);
    size_t shorter = tcemu_smaller(split, cuts->splits - grains % cuts->splits);
    return tcemu_smaller((grains / cuts->splits * split + split - shorter) * cuts->grain, cuts->k);
}

tcemu_span tcemu_split_span(const tcemu_cuts *cuts, size_t split)
{
    if (cuts->are_even) {
        split = cuts->splits - 1 - split;
        size_t start = start_of_even_split(cuts, split);
        return (tcemu_span){.start = start, .count = start_of_even_split(cuts, split + 1) - start};
    }
    if (!cuts->chunk)
        return deal(0, cuts->k, cuts->grain, cuts->splits, split);
    size_t start = split * cuts->chunk;
    return (tcemu_span){.start = start, .count = tcemu_smaller(cuts->chunk, cuts->k - start)};
}

tcemu_span tcemu_lane_span(const tcemu_cuts *cuts, tcemu_span split, size_t lane)
{
    if (cuts->lanes == 1)
        return split;
    tcemu_span span = deal(split.start, split.count, cuts->lane_run, cuts->lanes, lane);
    /* One round of the lanes is then one grain of the split. */
    if (span.run && split.run)
        span.period = split.period;
    return span;
}

tcemu_span tcemu_next_chain(const tcemu_cuts *cuts, tcemu_span lane, size_t done)
{
    tcemu_span chain = lane;
    chain.start = tcemu_span_k(lane, done);
    chain.count = lane.count - done;
    if (cuts->promotion)
        chain.count = tcemu_smaller(chain.count, cuts->promotion - done % cuts->promotion);
    if (cuts->scale_depth)
        chain.count =
            tcemu_smaller(chain.count, cuts->scale_depth - chain.start % cuts->scale_depth);
    return chain;
}
