/* The plan's parameters by name, and the named plans. */
#include "ops/gemm/plan.h"

#include "base/error.h"
#include "ops/gemm/plan_fields.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    WORD_SIZE = 128
};

#define ONE_CHAIN                                                                                  \
    .tile = 32, .splits = 1, .lanes = 1, .lane_run = 1, .block_rows = 128, .block_columns = 128

const tcemu_plan tcemu_bare_plan = {ONE_CHAIN, .inputs.tf32_rounding = TCEMU_TOWARD_ZERO};
const tcemu_plan tcemu_chain_plan = {ONE_CHAIN, .start = TCEMU_START_FROM_ZERO};
static const tcemu_plan triton_plan = {ONE_CHAIN, .start = TCEMU_START_FROM_ZERO,
                                       .inputs.tf32_rounding = TCEMU_TOWARD_ZERO};
static const tcemu_plan deepgemm_plan = {ONE_CHAIN, .start = TCEMU_START_FROM_ZERO,
                                         .promotion = 128};

static const char *const names[] = {"bare", "chain", "triton", "deepgemm", NULL};
static const tcemu_plan *const named_plans[] = {&tcemu_bare_plan, &tcemu_chain_plan, &triton_plan,
                                                &deepgemm_plan};
static const char *const sources[] = {"assumed: the instruction alone, with no kernel around it",
                                      "assumed: most library kernels that do not split k",
                                      "recorded: a loop of tl.dot under Triton 3.6 on an H100",
                                      "literature: DeepGEMM's sm90_fp8_gemm_1d2d.cuh"};

static const char *const starts[] = {"c", "zero", "minus-zero", NULL};
static const char *const scale_orders[] = {"product", "a-first", "b-first", NULL};
static const char *const joins[] = {"sum-fused", "addend-fused", "separate", "rounded", NULL};

static const tcemu_field fields[] = {
    TCEMU_INPUT_FIELDS,
    CHOICE("start", start, starts, "whether C starts the first chain, or is added after the last"),
    TCEMU_ORDER_FIELDS,
    TCEMU_WAVE_FIELDS,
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

/* Applies one name, or one name=value, that need not end with a null. */
static tcemu_status apply_word(tcemu_plan *plan, const char *word, size_t length,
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
        TCEMU_TRY(apply_word(&changed, text, length, error));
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
