#include "analysis/explain/plans.h"

#include "base/error.h"

#include <stdlib.h>

enum {
    MOST_SPLITS = 64,
    MOST_INTERLEAVED_SPLITS = 32,
    /* split_chunk goes in fine steps up to the longest short chunk, and in the usual ones beyond.
     */
    FINE_GRAIN = 16,
    LONGEST_SHORT_CHUNK = 512,
    USUAL_GRAIN = 64,
    LONGEST_CHUNK = 16384,
    /* Libraries share a sum among threads only where a side is this short. */
    THIN = 16
};

typedef struct builder {
    const tcemu_unit_class *class;
    const tcemu_gemm_args *args;
    tcemu_plan_list *plans;
    bool out_of_memory;
} builder;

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

static bool is_unsplit(const tcemu_plan *plan)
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
            plan.split_share = TCEMU_SHARE_DOWN;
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
    VARY(work, is_unsplit, "promotion=16", "promotion=32", "promotion=64", "promotion=128",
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
    VARY(&work, is_unsplit, "input_rounding=toward-zero");
    VARY(&work, NULL, "tf32_rounding=toward-zero", "tf32_rounding=nearest-away");
    return work.out_of_memory ? TCEMU_OUT_OF_MEMORY(error) : TCEMU_OK;
}
