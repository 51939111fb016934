/* The plan's parameters by name, and the named plans. */
#include "ops/gemm/plan.h"

#include "base/error.h"
#include "base/fields.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    LONGEST = 1 << 30,
    WORD_SIZE = 128
};

#define ONE_CHAIN .tile = 32, .splits = 1, .lanes = 1, .lane_run = 1

const tcemu_plan tcemu_bare_plan = {ONE_CHAIN, .inputs.tf32_rounding = TCEMU_TOWARD_ZERO};
const tcemu_plan tcemu_chain_plan = {ONE_CHAIN, .starts_from_zero = true};
static const tcemu_plan triton_plan = {ONE_CHAIN, .starts_from_zero = true,
                                       .inputs.tf32_rounding = TCEMU_TOWARD_ZERO};
static const tcemu_plan deepgemm_plan = {ONE_CHAIN, .starts_from_zero = true, .promotion = 128};

static const char *const names[] = {"bare", "chain", "triton", "deepgemm", NULL};
static const tcemu_plan *const named_plans[] = {&tcemu_bare_plan, &tcemu_chain_plan, &triton_plan,
                                                &deepgemm_plan};
static const char *const sources[] = {"assumed: the instruction alone, with no kernel around it",
                                      "assumed: most library kernels that do not split k",
                                      "recorded: a loop of tl.dot under Triton 3.6 on an H100",
                                      "literature: DeepGEMM's sm90_fp8_gemm_1d2d.cuh"};

#define TREES "in-order", "pairwise", "butterfly", "paired-butterfly", "buffered", "block"
static const char *const reductions[] = {TREES, "serial", NULL};
static const char *const lane_reductions[] = {TREES, NULL};
static const char *const starts[] = {"c", "zero", NULL};
static const char *const leftovers[] = {"last", "first", NULL};
static const char *const shares[] = {"up", "down", NULL};
static const char *const layouts[] = {"contiguous", "interleaved", NULL};
static const char *const partials[] = {"full", "output", NULL};
static const char *const scale_orders[] = {"product", "a-first", "b-first", NULL};
static const char *const joins[] = {"sum-fused", "addend-fused", "separate", "rounded", NULL};

#define CHOICE(name, field, choices, help)                                                         \
    {                                                                                              \
        {name, help, choices, 0, 0, NULL}, offsetof(tcemu_plan, field), 0                          \
    }
#define COUNT(field, maximum, word, help)                                                          \
    TCEMU_INTEGER_FIELD(tcemu_plan, field, 1, maximum, word, 0, help)

static const tcemu_field fields[] = {
    CHOICE("input_rounding", inputs.rounding, tcemu_rounding_names,
           "how A and B are rounded to the unit's formats, other than tf32"),
    CHOICE("tf32_rounding", inputs.tf32_rounding, tcemu_rounding_names,
           "how f32 data is rounded to tf32"),
    CHOICE("input_overflow", inputs.overflow, tcemu_overflow_names,
           "what an input too large for the unit's format becomes"),
    CHOICE("start", starts_from_zero, starts,
           "whether C starts the first chain, or is added after the last"),
    CHOICE("leftover", leftover_first, leftovers,
           "where in a chain the k that fill no whole tile are taken"),
    COUNT(tile, LONGEST, NULL, "the k in a tile, for leftover=first"),
    COUNT(promotion, LONGEST, "none", "the k after which a chain is added to an f32 total"),
    COUNT(splits, TCEMU_MAX_SPLITS, NULL, "the parts into which k is split"),
    COUNT(split_chunk, LONGEST, "none", "the k in each part, in place of a number of splits"),
    COUNT(split_grain, LONGEST, "step", "a part is a whole number of this many k"),
    COUNT(aligned_grain, LONGEST, "none", "takes the place of split_grain if it divides k"),
    CHOICE("split_share", share_rounds_down, shares,
           "how k / splits is rounded before it is made whole grains"),
    CHOICE("split_layout", splits_interleave, layouts,
           "whether a part is one stretch of k, or takes grains in turn"),
    CHOICE("partials", partials_as_output, partials,
           "whether each part's sum is rounded to the output's format"),
    CHOICE("reduction", reduction, reductions, "the order in which the parts are added"),
    COUNT(lanes, TCEMU_MAX_LANES, NULL, "the threads that share one part, each with its own sum"),
    COUNT(lane_run, LONGEST, "even", "the consecutive k that a lane takes at its turn"),
    COUNT(lane_run_limit, LONGEST, "none", "the most that an even share may be"),
    CHOICE("lane_reduction", lane_reduction, lane_reductions,
           "the order in which the lanes are added"),
    CHOICE("scale_order", scale_order, scale_orders, "how a sum is multiplied by its two scales"),
    CHOICE("c_join", c_join, joins, "how alpha times the sum and beta times C are added"),
    CHOICE("bias_join", bias_join, joins, "how the bias is added"),
    CHOICE("output_overflow", output_overflow, tcemu_overflow_names,
           "what a result too large for the output's format becomes"),
};
static const tcemu_fields table = {"plan", fields, TCEMU_COUNT(fields)};

tcemu_status tcemu_plan_create(const tcemu_plan *base, tcemu_plan **plan, tcemu_error *error)
{
    *plan = malloc(sizeof **plan);
    if (!*plan)
        return TCEMU_OUT_OF_MEMORY(error);
    **plan = base ? *base : tcemu_bare_plan;
    return TCEMU_OK;
}

void tcemu_plan_free(tcemu_plan *plan)
{
    free(plan);
}

const tcemu_parameter *tcemu_plan_parameter(size_t index)
{
    return tcemu_fields_at(&table, index);
}

tcemu_status tcemu_plan_set(tcemu_plan *plan, const char *name, const char *value,
                            tcemu_error *error)
{
    return tcemu_fields_set(&table, plan, name, value, error);
}

tcemu_status tcemu_plan_get(const tcemu_plan *plan, const char *name, char value[TCEMU_VALUE_SIZE],
                            tcemu_error *error)
{
    return tcemu_fields_get(&table, plan, name, value, error);
}

const char *tcemu_plan_name(size_t index)
{
    return index < TCEMU_COUNT(names) ? names[index] : NULL;
}

const char *tcemu_plan_source(size_t index)
{
    return index < TCEMU_COUNT(sources) ? sources[index] : NULL;
}

tcemu_status tcemu_plan_apply_word(tcemu_plan *plan, const char *word, size_t length,
                                   tcemu_error *error)
{
    char name[WORD_SIZE] = "";
    if (length >= sizeof name)
        return TCEMU_FAIL(error, TCEMU_INVALID, "'%.100s...' is too long for a plan", word);
    memcpy(name, word, length);
    char *equals = strchr(name, '=');
    if (equals) {
        *equals = '\0';
        return tcemu_plan_set(plan, name, equals + 1, error);
    }
    int index = 0;
    if (tcemu_choose("plan", names, name, &index, error) != TCEMU_OK) {
        tcemu_error_append(error, ", or set parameters as name=value");
        return TCEMU_INVALID;
    }
    *plan = *named_plans[index];
    return TCEMU_OK;
}

tcemu_status tcemu_plan_apply(tcemu_plan *plan, const char *text, tcemu_error *error)
{
    static const char separators[] = ", \t\r\n";
    if (!plan || !text)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the plan or its text is NULL");
    tcemu_plan changed = *plan;
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        TCEMU_TRY(tcemu_plan_apply_word(&changed, text, length, error));
        text += length;
    }
    *plan = changed;
    return TCEMU_OK;
}

static bool differs(const tcemu_plan *left, const tcemu_plan *right, const tcemu_field *field)
{
    return memcmp((const char *)left + field->offset, (const char *)right + field->offset,
                  sizeof(int)) != 0;
}

static size_t nearest_named_plan(const tcemu_plan *plan)
{
    size_t nearest = 0;
    size_t fewest = SIZE_MAX;
    for (size_t named = 0; named < TCEMU_COUNT(named_plans); named++) {
        size_t count = 0;
        for (size_t i = 0; i < table.count; i++)
            count += differs(plan, named_plans[named], &fields[i]);
        if (count < fewest) {
            fewest = count;
            nearest = named;
        }
    }
    return nearest;
}

void tcemu_plan_describe(const tcemu_plan *plan, char text[TCEMU_PLAN_TEXT_SIZE])
{
    plan = plan ? plan : &tcemu_bare_plan;
    size_t named = nearest_named_plan(plan);
    snprintf(text, TCEMU_PLAN_TEXT_SIZE, "%s", names[named]);
    for (size_t i = 0; i < table.count; i++) {
        if (!differs(plan, named_plans[named], &fields[i]))
            continue;
        char value[TCEMU_VALUE_SIZE];
        size_t used = strlen(text);
        tcemu_plan_get(plan, fields[i].parameter.name, value, NULL);
        snprintf(text + used, TCEMU_PLAN_TEXT_SIZE - used, ",%s=%s", fields[i].parameter.name,
                 value);
    }
}
