#include "analysis/explain/plans.h"

#include "base/error.h"
#include "ops/gemm/plan_cuts.h"

#include <stdlib.h>

enum {
    MOST_SPLITS = 64,
    MOST_INTERLEAVED_SPLITS = 32,
    /* Every multiple of the fine grain is tried as a short chunk, and of the usual one as any. */
    FINE_GRAIN = 16,
    LONGEST_SHORT_CHUNK = 512,
    USUAL_GRAIN = 64,
    LONGEST_CHUNK = 16384,
    SMALLEST_TILE = 16,
    /* Libraries share a sum among threads only where a side is this short. */
    THIN = 16
};

typedef struct builder {
    const tcemu_unit_class *class;
    const tcemu_gemm_args *args;
    tcemu_plan_list *plans;
    bool out_of_memory;
} builder;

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
    bool has_c = args->c.data && args->beta != 0;
    bool sum_as_is = args->alpha == 1 && !tcemu_plan_has_scales(unit, args);
    if (!has_c || !sum_as_is || args->beta != 1)
        plan->starts_from_zero = true;
    bool serial = plan->reduction == TCEMU_REDUCE_SERIAL;
    if (serial && !narrow && sum_as_is && !has_c && !args->bias.data)
        plan->reduction = TCEMU_REDUCE_IN_ORDER;
    plan->c_join =
        simplest_join(plan->c_join, sum_as_is, !has_c || args->beta == 1, narrow && has_c);
    if ((!has_c || !plan->starts_from_zero) && !serial)
        plan->c_join = TCEMU_ADD_SUM_FUSED;
    plan->bias_join = args->bias.data ? simplest_join(plan->bias_join, sum_as_is, true, narrow)
                                      : TCEMU_ADD_SUM_FUSED;
    if (!tcemu_plan_has_scales(unit, args))
        plan->scale_order = TCEMU_SCALE_BY_PRODUCT;
}

static void simplify_splits(tcemu_plan *plan, const tcemu_cuts *cuts, bool narrow)
{
    plan->aligned_grain = 0;
    plan->share_rounds_down = false;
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

static bool is_split(const tcemu_plan *plan)
{
    return plan->split_chunk || plan->splits > 1;
}

int tcemu_plan_complexity(const tcemu_plan *plan)
{
    return plan->leftover_first + (plan->promotion != 0) + 2 * is_split(plan) +
           plan->splits_interleave + plan->partials_as_output +
           (plan->reduction != TCEMU_REDUCE_IN_ORDER) + 3 * (plan->lanes > 1);
}

int tcemu_compare_plans(const void *left, const void *right)
{
    int x[sizeof(tcemu_plan) / sizeof(int)];
    int y[TCEMU_COUNT(x)];
    memcpy(x, left, sizeof x);
    memcpy(y, right, sizeof y);
    int order = tcemu_plan_complexity(left) - tcemu_plan_complexity(right);
    for (size_t i = 0; !order && i < TCEMU_COUNT(x); i++)
        order = (x[i] > y[i]) - (x[i] < y[i]);
    return order;
}

static void add(builder *work, tcemu_plan plan)
{
    tcemu_plan_list *plans = work->plans;
    plan = tcemu_simplest_plan(plan, work->class, work->args);
    if (tcemu_plan_check(&plan, &work->class->unit, work->args, NULL) != TCEMU_OK)
        return;
    if (plans->count == plans->capacity) {
        size_t capacity = 2 * plans->capacity + 16;
        tcemu_plan *items = realloc(plans->items, capacity * sizeof *items);
        work->out_of_memory |= !items;
        if (!items)
            return;
        *plans = (tcemu_plan_list){items, plans->count, capacity};
    }
    plans->items[plans->count++] = plan;
}

static void drop_repeats(tcemu_plan_list *plans)
{
    size_t kept = 0;
    if (plans->count)
        qsort(plans->items, plans->count, sizeof *plans->items, tcemu_compare_plans);
    for (size_t i = 0; i < plans->count; i++) {
        if (!kept || tcemu_compare_plans(&plans->items[kept - 1], &plans->items[i]))
            plans->items[kept++] = plans->items[i];
    }
    plans->count = kept;
}

/* Adds each of the changes to each plan so far that `applies` to, or to all for NULL. */
static void vary(builder *work, bool (*applies)(const tcemu_plan *), const char *const *changes)
{
    for (size_t i = 0, count = work->plans->count; i < count; i++) {
        for (size_t j = 0; changes[j] && (!applies || applies(&work->plans->items[i])); j++) {
            tcemu_plan plan = work->plans->items[i];
            if (tcemu_plan_apply(&plan, changes[j], NULL) == TCEMU_OK)
                add(work, plan);
        }
    }
    drop_repeats(work->plans);
}

#define VARY(work, applies, ...) vary(work, applies, (const char *const[]){__VA_ARGS__, NULL})

static bool is_whole(const tcemu_plan *plan)
{
    return !is_split(plan);
}

static bool is_chunked(const tcemu_plan *plan)
{
    return plan->split_chunk;
}

static bool is_interleaved(const tcemu_plan *plan)
{
    return plan->splits_interleave;
}

static bool has_lanes(const tcemu_plan *plan)
{
    return plan->lanes > 1;
}

static bool is_unpromoted(const tcemu_plan *plan)
{
    return !plan->promotion;
}

static bool is_one_chain(const tcemu_plan *plan)
{
    return !tcemu_plan_complexity(plan);
}

/* The finest grain is one load of 16 bytes. */
static void add_splits(builder *work)
{
    size_t k = work->args->k;
    for (int grain = 16 / tcemu_formats[work->class->unit.a_format].bytes; grain <= 128;
         grain *= 2) {
        for (int splits = 2; splits <= MOST_SPLITS; splits++) {
            tcemu_plan plan = tcemu_chain_plan;
            plan.splits = splits;
            plan.split_grain = grain;
            add(work, plan);
            plan.share_rounds_down = true;
            add(work, plan);
            plan.splits_interleave = true;
            if (grain >= 8 && splits <= MOST_INTERLEAVED_SPLITS && (size_t)splits * grain < k)
                add(work, plan);
        }
    }
    tcemu_plan plan = tcemu_chain_plan;
    while (plan.split_chunk < LONGEST_CHUNK) {
        plan.split_chunk += plan.split_chunk < LONGEST_SHORT_CHUNK ? FINE_GRAIN : USUAL_GRAIN;
        add(work, plan);
    }
    drop_repeats(work->plans);
}

static void add_lanes(builder *work)
{
    VARY(work, is_one_chain, "lanes=2", "lanes=4", "lanes=8", "lanes=16", "lanes=32", "lanes=64",
         "lanes=128", "lanes=256");
    VARY(work, has_lanes, "lane_run=2", "lane_run=4", "lane_run=8", "lane_run=even",
         "lane_run=even,lane_run_limit=64");
    VARY(work, has_lanes, "lane_reduction=butterfly", "lane_reduction=pairwise");
}

/* No order changes an integer sum. An exact sum, or one of narrower data in f64, is a reference
 * that nobody computes in parts. */
static bool order_matters(const tcemu_unit *unit)
{
    bool widened = unit->accumulator == TCEMU_F64 && unit->a_format != TCEMU_F64;
    return tcemu_step_size(unit) && !tcemu_is_integer(unit->accumulator) && !widened;
}

static void add_orders(builder *work)
{
    const tcemu_unit *unit = &work->class->unit;
    const tcemu_gemm_args *args = work->args;
    add_splits(work);
    if (tcemu_is_scalar_code(unit) && tcemu_smaller(args->m, args->n) <= THIN)
        add_lanes(work);
    VARY(work, is_whole, "promotion=16", "promotion=32", "promotion=64", "promotion=128",
         "promotion=256", "promotion=512", "promotion=1024", "promotion=2048", "promotion=4096");
    if (tcemu_format_bytes(unit->a_format) == 1)
        VARY(work, is_split, "promotion=128");
    VARY(work, is_unpromoted, "leftover=first,tile=16", "leftover=first,tile=32",
         "leftover=first,tile=64", "leftover=first,tile=128");
}

tcemu_status tcemu_list_plans(const tcemu_unit_class *class, const tcemu_gemm_args *args,
                              tcemu_plan_list *plans, tcemu_error *error)
{
    builder work = {class, args, plans, false};
    plans->count = 0;
    add(&work, tcemu_chain_plan);
    if (order_matters(&class->unit))
        add_orders(&work);
    VARY(&work, is_chunked, "partials=output", "reduction=serial", "reduction=pairwise");
    VARY(&work, is_interleaved, "reduction=buffered");
    VARY(&work, NULL, "start=c", "c_join=addend-fused", "c_join=separate", "c_join=rounded");
    VARY(&work, NULL, "bias_join=addend-fused", "bias_join=rounded");
    VARY(&work, NULL, "scale_order=a-first", "scale_order=b-first");
    VARY(&work, is_whole, "input_rounding=toward-zero");
    VARY(&work, NULL, "tf32_rounding=toward-zero", "tf32_rounding=nearest-away");
    return work.out_of_memory ? TCEMU_OUT_OF_MEMORY(error) : TCEMU_OK;
}
