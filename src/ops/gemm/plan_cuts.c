#include "ops/gemm/plan_cuts.h"

#include "base/error.h"
#include "unit/sparse.h"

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
    return plan->share_rounds_down ? tcemu_larger(k / splits, 1) : tcemu_divide_up(k, splits);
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
    if (cuts.chunk)
        cuts.splits = tcemu_divide_up(k, cuts.chunk);
    cuts.lane_run = lane_run(plan, cuts.chunk ? cuts.chunk : cuts.grain);
    if (tcemu_plan_has_scales(unit, args) && args->scale_depth < args->k)
        cuts.scale_depth = args->scale_depth;
    return cuts;
}

/* What one of `hands` gets when `count` elements from `start` on are dealt `run` at a time. */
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

tcemu_span tcemu_split_span(const tcemu_cuts *cuts, size_t split)
{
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

/* The length of the runs in a lane's span, or 0 if its k are consecutive. */
static size_t strided_run(const tcemu_plan *plan, const tcemu_cuts *cuts)
{
    if (cuts->lanes == 1)
        return cuts->chunk ? 0 : cuts->grain;
    return cuts->chunk && !plan->lane_run && !plan->lane_run_limit ? 0 : cuts->lane_run;
}

static tcemu_status check_splits(const tcemu_plan *plan, const tcemu_cuts *cuts, tcemu_error *error)
{
    if (plan->split_chunk && (plan->splits > 1 || plan->splits_interleave))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "split_chunk sets the number of splits, which are then contiguous: leave "
                          "splits and split_layout alone");
    if (cuts->splits > TCEMU_MAX_SPLITS && !tcemu_reduces_in_turn(plan->reduction))
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                          "the plan makes %zu splits, and the limit for this reduction is %d",
                          cuts->splits, TCEMU_MAX_SPLITS);
    if (!cuts->chunk && cuts->lanes > 1 && cuts->lanes * cuts->lane_run != cuts->grain)
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                          "with interleaved splits, lanes times lane_run must be the grain, %zu",
                          cuts->grain);
    return TCEMU_OK;
}

static tcemu_status check_strides(const tcemu_plan *plan, const tcemu_cuts *cuts,
                                  tcemu_error *error)
{
    size_t run = strided_run(plan, cuts);
    if (run && (plan->leftover_first || cuts->scale_depth))
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                          "%s consecutive k, which lanes and interleaved splits do not take",
                          plan->leftover_first ? "leftover=first needs" : "block scales need");
    if (run && cuts->promotion % run)
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                          "promotion must be a multiple of the %zu consecutive k that a lane or an "
                          "interleaved split takes",
                          run);
    return TCEMU_OK;
}

static tcemu_status check_keeps_whole(const tcemu_plan *plan, const tcemu_cuts *cuts, size_t block,
                                      const char *sharing, tcemu_error *error)
{
    bool odd_leftover = plan->leftover_first && (cuts->k % block || (size_t)plan->tile % block);
    if (cuts->lanes > 1 || !cuts->chunk || (cuts->splits > 1 && cuts->chunk % block) ||
        cuts->promotion % block || cuts->scale_depth % block || odd_leftover)
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                          "this plan would cut the unit's blocks of %zu k that share %s", block,
                          sharing);
    return TCEMU_OK;
}

static bool is_fractional(const tcemu_matrix *matrix)
{
    return matrix->data && !tcemu_is_integer(matrix->format);
}

static tcemu_status check_epilogue(const tcemu_unit *unit, const tcemu_gemm_args *args,
                                   tcemu_error *error)
{
    tcemu_format carrier = tcemu_carrier(unit);
    if (carrier != TCEMU_F32 && tcemu_plan_has_scales(unit, args))
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                          "scales are applied in f32, so an %s accumulator takes none",
                          tcemu_format_names[carrier]);
    if (carrier == TCEMU_S32 &&
        (args->alpha != 1 || (args->beta != 1 && args->beta != 0) || is_fractional(&args->bias)))
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                          "an integer accumulator takes only alpha = 1, beta = 0 or 1, and an "
                          "integer bias");
    return TCEMU_OK;
}

tcemu_status tcemu_plan_check(const tcemu_plan *plan, const tcemu_unit *unit,
                              const tcemu_gemm_args *args, tcemu_error *error)
{
    const tcemu_cuts cuts = tcemu_cut(plan, unit, args);
    TCEMU_TRY(check_splits(plan, &cuts, error));
    TCEMU_TRY(check_strides(plan, &cuts, error));
    if (unit->scale_format)
        TCEMU_TRY(check_keeps_whole(plan, &cuts, (size_t)unit->scale_block, "a scale", error));
    if (unit->sparsity)
        TCEMU_TRY(check_keeps_whole(plan, &cuts, tcemu_sparse_group(unit->sparsity),
                                    "a sparsity pattern", error));
    return check_epilogue(unit, args, error);
}
