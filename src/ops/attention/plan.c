#include "ops/attention/plan.h"

#include <tcemu/attention.h>

static const char *const scalings[] = {"folded", "fused", "separate", NULL};
static const char *const layouts[] = {"mma", "volta", "scalar", NULL};
static const char *const weight_sums[] = {"by-block", "running", "by-warp", NULL};
static const char *const output_sums[] = {"chained", "by-warp", "added", NULL};
static const char *const log_sums[] = {"peak-fused", "sum-fused", "raw-peak", "full-precision",
                                       NULL};
static const char *const joins[] = {"log-sums", "online", NULL};

#define CHOICE(field, choices, help) TCEMU_CHOICE_FIELD(tcemu_attention_plan, field, choices, help)
#define FLAG(field, help) CHOICE(field, tcemu_boolean_names, help)
#define COUNT(field, least, most, help)                                                            \
    TCEMU_INTEGER_FIELD(tcemu_attention_plan, field, least, most, NULL, 0, help)

static const tcemu_field fields[] = {
    COUNT(query_tile, 1, 128, "the queries that skip the same blocks under a causal mask"),
    COUNT(key_tile, 32, TCEMU_MOST_KEY_TILE, "the keys in a block"),
    FLAG(descending, "whether the last block comes first"),
    FLAG(stops_at_diagonal, "whether keys that no query of a tile sees are left out of its block"),
    CHOICE(input_rounding, tcemu_rounding_names,
           "how operands are rounded to the unit's formats, other than tf32"),
    CHOICE(tf32_rounding, tcemu_rounding_names, "how f32 data is rounded to tf32"),
    FLAG(three_tf32, "whether a product in f32 is three in tf32"),
    CHOICE(scaling, scalings, "how a score meets the scale, the mask and log2(e)"),
    FLAG(raw_peak, "whether peaks are subtracted from each other before they are scaled"),
    FLAG(fast_math, "whether subnormals are flushed and the reciprocal is approximate"),
    COUNT(warps, 1, TCEMU_MOST_KEY_WARPS, "the warps that share a block's keys"),
    COUNT(first_warp, 0, TCEMU_MOST_KEY_WARPS - 1, "the warp whose weights are added first"),
    CHOICE(layout, layouts, "which of a warp's keys each thread holds"),
    CHOICE(weight_sums, weight_sums, "how a block's weights are added to a row's sum"),
    FLAG(far_threads_first, "whether threads' sums are paired by falling distance, or by rising"),
    CHOICE(output_sums, output_sums, "how a block's product with the values joins the output"),
    CHOICE(log_sum, log_sums, "how the logarithm of a row's sum is computed"),
    COUNT(splits, 1, TCEMU_MOST_KEY_SPLITS, "the parts that the blocks are divided into"),
    CHOICE(join, joins, "how those parts are cut and joined"),
    COUNT(join_threads, 1, 32, "the threads that add up the parts' sums, for join=log-sums"),
    CHOICE(dropout, tcemu_dropout_rule_names, "whose dropout it is"),
};

static const tcemu_attention_plan defaults = {
    .query_tile = 128, .key_tile = 128, .warps = 1, .splits = 1, .join_threads = 1};

TCEMU_OP_KIND(attention, fields, defaults);

static bool is_power_of_two(int count)
{
    return (count & (count - 1)) == 0;
}

tcemu_status tcemu_attention_plan_read(const tcemu_op_choice *choice, tcemu_attention_plan *plan,
                                       tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_attention_plans, plan, error));
    if (!is_power_of_two(plan->warps) || !is_power_of_two(plan->join_threads))
        return TCEMU_FAIL(error, TCEMU_INVALID, "warps and join_threads must be powers of two");
    if (plan->key_tile % (32 * plan->warps))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "key_tile is %d, and must be a multiple of 32 for each of %d warps",
                          plan->key_tile, plan->warps);
    if (plan->weight_sums == TCEMU_SUM_RUNNING && plan->warps > 1)
        return TCEMU_FAIL(error, TCEMU_INVALID, "weight_sums=running needs warps=1");
    if (plan->output_sums == TCEMU_OUTPUT_ADDED && plan->splits > 1)
        return TCEMU_FAIL(error, TCEMU_INVALID, "output_sums=added needs splits=1");
    return TCEMU_OK;
}
