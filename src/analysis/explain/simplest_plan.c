/* Many plans must give a product the same bits, because they differ only in what it does not use.
 * This gives them all one form, so that they are tried and listed once. */
#include "analysis/explain/plans.h"
#include "ops/gemm/plan_cuts.h"

enum {
    SMALLEST_TILE = 16
};

static bool output_is_narrow(const tcemu_unit *unit, const tcemu_gemm_args *args)
{
    return tcemu_format_bytes(args->d.format) < tcemu_format_bytes(tcemu_carrier(unit));
}

/* Whether to fuse a multiplication matters only if its factor is not 1. */
static tcemu_addend_join simplest_join(tcemu_addend_join how, bool sum_as_is, bool addend_as_is,
                                       bool narrow)
{
    if (how == TCEMU_ADD_ROUNDED && narrow)
        return how;
    if (sum_as_is && addend_as_is)
        return TCEMU_ADD_SUM_FUSED;
    if (how == TCEMU_ADD_SUM_FUSED || (how == TCEMU_ADD_ADDEND_FUSED && !addend_as_is))
        return how;
    return sum_as_is ? TCEMU_ADD_SUM_FUSED : TCEMU_ADD_SEPARATE;
}

static void simplify_epilogue(tcemu_plan *plan, const tcemu_unit *unit, const tcemu_gemm_args *args)
{
    bool narrow = output_is_narrow(unit, args);
    bool has_c = tcemu_reads_c(args);
    bool sum_as_is = args->alpha == 1 && !tcemu_plan_has_scales(unit, args);
    if (!has_c || !sum_as_is || args->beta != 1)
        plan->start = TCEMU_START_FROM_ZERO;
    bool serial = plan->reduction == TCEMU_REDUCE_SERIAL;
    if (serial && !narrow && sum_as_is && !has_c && !args->bias.data)
        plan->reduction = TCEMU_REDUCE_IN_ORDER;
    plan->c_join =
        simplest_join(plan->c_join, sum_as_is, !has_c || args->beta == 1, narrow && has_c);
    if ((!has_c || plan->start == TCEMU_START_FROM_C) && !serial)
        plan->c_join = TCEMU_ADD_SUM_FUSED;
    plan->bias_join = args->bias.data ? simplest_join(plan->bias_join, sum_as_is, true, narrow)
                                      : TCEMU_ADD_SUM_FUSED;
    if (!tcemu_plan_has_scales(unit, args))
        plan->scale_order = TCEMU_SCALE_BY_PRODUCT;
}

static void simplify_splits(tcemu_plan *plan, const tcemu_cuts *cuts, bool narrow)
{
    if (cuts->are_even) /* No one length of split stands for these. */
        return;
    plan->aligned_grain = 0;
    plan->split_share = TCEMU_SHARE_UP;
    plan->split_grain = cuts->chunk ? 0 : (int)cuts->grain;
    if (cuts->chunk) {
        plan->splits = 1;
        plan->splits_interleave = false;
        plan->split_chunk = cuts->splits > 1 ? (int)cuts->chunk : 0;
    }
    if (cuts->splits == 1 || !narrow)
        plan->partials_as_output = false;
    size_t alike_up_to = plan->reduction == TCEMU_REDUCE_SERIAL     ? 1
                         : plan->reduction == TCEMU_REDUCE_PAIRWISE ? 3
                                                                    : 2;
    if (cuts->splits <= alike_up_to)
        plan->reduction = TCEMU_REDUCE_IN_ORDER;
    if (cuts->lanes <= 2)
        plan->lane_reduction = TCEMU_REDUCE_IN_ORDER;
    if (cuts->promotion >= (cuts->chunk ? tcemu_divide_up(cuts->chunk, cuts->lanes) : cuts->k) &&
        (cuts->lanes == 1 || cuts->lane_run == 1))
        plan->promotion = 0;
}

/* Taking the leftover first matters only where it ends inside a step, and more follows. */
static void simplify_leftover(tcemu_plan *plan, const tcemu_unit *unit, const tcemu_cuts *cuts)
{
    size_t step = unit->summation == TCEMU_SUM_FMA ? 1 : tcemu_larger(tcemu_step_size(unit), 1);
    size_t tile = (size_t)plan->tile;
    if (plan->leftover_first && cuts->chunk && !plan->promotion && !cuts->scale_depth) {
        size_t whole = tcemu_smaller(cuts->chunk, cuts->k);
        size_t last = cuts->k % whole;
        while (tile > SMALLEST_TILE && tile % 2 == 0 && whole % tile < tile / 2 &&
               last % tile < tile / 2)
            tile /= 2;
        plan->leftover_first =
            (whole > tile && whole % tile % step) || (last > tile && last % tile % step);
    }
    plan->tile = plan->leftover_first ? (int)tile : tcemu_chain_plan.tile;
}

tcemu_plan tcemu_simplest_plan(tcemu_plan plan, const tcemu_unit_class *class,
                               const tcemu_gemm_args *args)
{
    const tcemu_cuts cuts = tcemu_cut(&plan, &class->unit, args);
    bool takes_tf32 = class->unit.a_format == TCEMU_TF32;
    if (!class->rounds_inputs || !takes_tf32)
        plan.inputs.tf32_rounding = tcemu_chain_plan.inputs.tf32_rounding;
    if (!class->rounds_inputs || takes_tf32)
        plan.inputs.rounding = tcemu_chain_plan.inputs.rounding;
    simplify_splits(&plan, &cuts, output_is_narrow(&class->unit, args));
    simplify_leftover(&plan, &class->unit, &cuts);
    simplify_epilogue(&plan, &class->unit, args);
    return plan;
}
