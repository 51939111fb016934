/* Which plans can run which products. */
#include "base/error.h"
#include "ops/gemm/plan_cuts.h"
#include "unit/sparse.h"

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
    if (plan->wave &&
        (plan->split_chunk || plan->split_share != TCEMU_SHARE_EVEN || plan->splits_interleave))
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                          "wave needs contiguous splits with split_share=even, and no split_chunk");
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
    size_t stretch = cuts->are_even ? cuts->grain : cuts->chunk;
    if (cuts->lanes > 1 || !cuts->chunk || (cuts->splits > 1 && stretch % block) ||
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
