/* Runs a formula over tensors: on their own memory where rows are long, and else on blocks. */
#include "base/run.h"
#include "base/error.h"
#include "base/sizes.h"
#include "format/formats.h"
#include "ops/pointwise/list.h"
#include "ops/pointwise/pointwise.h"
#include "ops/pointwise/walk.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK = 512,
    TASK_ELEMENTS = 16 * BLOCK,
    CODES = 1 << 16,
    LIGHT_WORK = 6,
    HEAVY_WORK = 24
};

extern const tcemu_pointwise_kernel tcemu_scalar_pointwise_kernel;
TCEMU_KERNEL_TABLE(kernels, tcemu_pointwise_kernel, pointwise_kernel);

typedef struct pointwise_block {
    _Alignas(TCEMU_ALIGNMENT) float inputs[TCEMU_POINTWISE_INPUTS][BLOCK];
    float results[BLOCK];
} pointwise_block;

typedef struct pointwise_job {
    const tcemu_formula *formula;
    tcemu_formula_rules rules;
    const tcemu_pointwise_kernel *kernel;
    const tcemu_floats_kernel *floats;
    tcemu_walk inputs[TCEMU_POINTWISE_INPUTS]; /* That of a number has no format. */
    const double *numbers;
    tcemu_walk y;
    size_t count;
    bool needs_blocks;
    const uint16_t *table; /* The result for each code of the first input. */
    const float *slopes;   /* What stands in for each code of the second. */
} pointwise_job;

static void load_input(const pointwise_job *job, const tcemu_walk *input, size_t first,
                       size_t count, float *values)
{
    tcemu_format format = job->y.format;
    tcemu_walk_load(input, job->floats, first, count, values);
    if (input->format != format && format != TCEMU_F32) {
        uint16_t codes[BLOCK];
        job->floats->store(values, count, codes, format, 1);
        job->floats->load(codes, format, 1, count, values);
    }
}

static uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* The input whose NaN result i is, or NULL. */
static const tcemu_walk *source_of_nan(const pointwise_job *job, const pointwise_block *block,
                                       size_t i)
{
    for (int n = 0; isnan(block->results[i]) && n < job->formula->inputs; n++) {
        float input = job->inputs[n].format ? block->inputs[n][i] : (float)job->numbers[n];
        if (bits_of(input) == bits_of(block->results[i]))
            return &job->inputs[n];
    }
    return NULL;
}

/* A 16-bit NaN is copied from its element, since loading makes a signalling f16 quiet. On the card,
 * only a bf16 keeps its bits when it is widened. */
static void store_keeping_nans(const pointwise_job *job, const pointwise_block *block, size_t first,
                               size_t count)
{
    tcemu_format format = job->y.format;
    for (size_t i = 0; i < count; i++) {
        char *place = tcemu_walk_address(&job->y, first + i);
        const tcemu_walk *source = source_of_nan(job, block, i);
        if (format == TCEMU_F32 && !(source && source->format == TCEMU_F16))
            memcpy(place, &block->results[i], sizeof(float));
        else if (source && source->format == format)
            memmove(place, tcemu_walk_address(source, first + i), sizeof(uint16_t));
        else
            tcemu_store_float(place, 0, format, block->results[i]);
    }
}

static size_t run_block(const pointwise_job *job, pointwise_block *block, size_t first, size_t most)
{
    const tcemu_formula *formula = job->formula;
    const size_t count = tcemu_smaller(BLOCK, most);
    const size_t margin = tcemu_round_up(count, job->kernel->step) - count;
    tcemu_pointwise_rows rows = {.results = {(char *)block->results, TCEMU_F32, 0}};
    for (int n = 0; n < formula->inputs; n++) {
        float *values = block->inputs[n];
        rows.inputs[n].number = (float)job->numbers[n];
        if (!job->inputs[n].format)
            continue;
        rows.inputs[n] = (tcemu_pointwise_row){(char *)values, TCEMU_F32, 0};
        if (n == 1 && job->slopes)
            tcemu_walk_look_up_floats(&job->inputs[n], job->slopes, first, count, values);
        else
            load_input(job, &job->inputs[n], first, count, values);
        memset(values + count, 0, margin * sizeof *values);
    }
    bool keeps_nans =
        formula->nans >= (job->y.format == TCEMU_F32 ? TCEMU_SELECTS_F32 : TCEMU_SELECTS);
    if (job->kernel->evaluate(formula, &job->rules, count, &rows) < count && keeps_nans)
        store_keeping_nans(job, block, first, count);
    else
        tcemu_walk_store(&job->y, job->floats, first, count, block->results);
    return count;
}

/* Takes the whole steps that are left in a row, up to any NaN, and returns how far it came. */
static size_t run_row(const pointwise_job *job, size_t first, size_t most)
{
    size_t count = tcemu_walk_rest_of_row(&job->y, first, most);
    for (int n = 0; n < job->formula->inputs; n++) {
        if (job->inputs[n].format)
            count = tcemu_walk_rest_of_row(&job->inputs[n], first, count);
    }
    count &= -job->kernel->step;
    if (!count)
        return 0;
    tcemu_pointwise_rows rows;
    rows.results = (tcemu_pointwise_row){tcemu_walk_address(&job->y, first), job->y.format, 0};
    rows.stops_at_nan = true;
    for (int n = 0; n < job->formula->inputs; n++) {
        const tcemu_walk *input = &job->inputs[n];
        char *data = input->format ? tcemu_walk_address(input, first) : NULL;
        if (data && input->strides[0])
            rows.inputs[n] = (tcemu_pointwise_row){data, input->format, 0};
        else
            rows.inputs[n] = (tcemu_pointwise_row){
                .number = data ? tcemu_load_float(data, 0, input->format) : (float)job->numbers[n]};
    }
    return job->kernel->evaluate(job->formula, &job->rules, count, &rows);
}

static tcemu_status run_task(void *context, size_t index, tcemu_thread *thread, tcemu_error *error)
{
    (void)error;
    const pointwise_job *job = context;
    size_t first = index * TASK_ELEMENTS;
    size_t end = first + tcemu_smaller(TASK_ELEMENTS, job->count - first);
    if (job->table) {
        tcemu_walk_look_up(job->inputs, job->table, first, end - first, &job->y);
        return TCEMU_OK;
    }
    while (first < end) {
        size_t done = job->needs_blocks ? 0 : run_row(job, first, end - first);
        first += done ? done : run_block(job, thread->workspace, first, end - first);
    }
    return TCEMU_OK;
}

static bool needs_blocks(const pointwise_job *own)
{
    bool needs = own->kernel->step == 1 || own->slopes || own->y.strides[0] != 1;
    for (int n = 0; n < own->formula->inputs; n++) {
        const tcemu_walk *input = &own->inputs[n];
        if (!input->format)
            continue;
        /* A cast rounds its result anyway. */
        bool is_rounded = input->format != own->y.format && own->y.format != TCEMU_F32 &&
                          strcmp(own->formula->name, "cast") != 0;
        needs |= is_rounded || (size_t)input->strides[0] > 1;
    }
    return needs;
}

static tcemu_status run_tasks(const tcemu_run *run, pointwise_job *own, tcemu_phase phase,
                              tcemu_error *error)
{
    own->needs_blocks = needs_blocks(own);
    bool is_light = own->table || own->kernel->is_light(own->formula);
    const tcemu_job job = {
        .task = run_task,
        .context = own,
        .task_count = tcemu_divide_up(own->count, TASK_ELEMENTS),
        .workspace_bytes = sizeof(pointwise_block),
        .work = (double)own->count * (is_light ? LIGHT_WORK : HEAVY_WORK),
    };
    return tcemu_run_job(run, &job, phase, NULL, error);
}

static bool suits_a_table(const pointwise_job *own)
{
    const tcemu_walk *inputs = own->inputs;
    return own->count >= (size_t)2 * CODES && tcemu_is_16_bits(own->y.format) &&
           tcemu_is_16_bits(inputs[0].format) && !inputs[1].format && !inputs[2].format &&
           !inputs[3].format && !own->kernel->is_light(own->formula);
}

static bool suits_slopes(const pointwise_job *own)
{
    static const char *const names[] = {TCEMU_SLOPE_FORMULAS};
    if (own->count < (size_t)2 * CODES || !tcemu_is_16_bits(own->y.format) ||
        own->inputs[1].format != own->y.format)
        return false;
    for (size_t i = 0; i < TCEMU_COUNT(names); i++) {
        if (strcmp(own->formula->name, names[i]) == 0)
            return true;
    }
    return false;
}

static tcemu_walk every_code(uint16_t *codes, tcemu_format format)
{
    for (size_t code = 0; code < CODES; code++)
        codes[code] = (uint16_t)code;
    return (tcemu_walk){(char *)codes, format, 1, {CODES}, {1}};
}

/* A large tensor repeats its codes, so the formula is computed once for each. */
static tcemu_status run_by_table(const tcemu_run *run, pointwise_job *own, tcemu_error *error)
{
    uint16_t *table = malloc(CODES * sizeof *table);
    if (!table)
        return TCEMU_OUT_OF_MEMORY(error);
    pointwise_job codes = *own;
    codes.count = CODES;
    codes.inputs[0] = every_code(table, own->inputs[0].format);
    codes.y = (tcemu_walk){(char *)table, own->y.format, 1, {CODES}, {1}};
    tcemu_status status = run_tasks(run, &codes, tcemu_phase_part(run->whole, 0, 2), error);
    own->table = table;
    if (status == TCEMU_OK)
        status = run_tasks(run, own, tcemu_phase_part(run->whole, 1, 2), error);
    free(table);
    return status;
}

/* So is a slope, as the formula's result for a gradient of 1. */
static tcemu_status run_by_slopes(const tcemu_run *run, pointwise_job *own, tcemu_error *error)
{
    static const double one[TCEMU_POINTWISE_INPUTS] = {1};
    float *slopes = malloc(CODES * (sizeof *slopes + sizeof(uint16_t)));
    if (!slopes)
        return TCEMU_OUT_OF_MEMORY(error);
    pointwise_job codes = *own;
    codes.count = CODES;
    codes.numbers = one;
    codes.inputs[0].format = TCEMU_NO_FORMAT;
    codes.inputs[1] = every_code((uint16_t *)(slopes + CODES), own->y.format);
    codes.y = (tcemu_walk){(char *)slopes, TCEMU_F32, 1, {CODES}, {1}};
    tcemu_status status = run_tasks(run, &codes, tcemu_phase_part(run->whole, 0, 2), error);
    own->slopes = slopes;
    own->formula = tcemu_formula_named("mul");
    if (status == TCEMU_OK)
        status = run_tasks(run, own, tcemu_phase_part(run->whole, 1, 2), error);
    free(slopes);
    return status;
}

static tcemu_status run_job(const tcemu_run *run, const tcemu_pointwise_plan *plan,
                            const tcemu_formula *formula, const tcemu_pointwise_args *args,
                            tcemu_error *error)
{
    tcemu_isa isa;
    TCEMU_TRY(tcemu_isa_find(run->context.kernel, &isa, error));
    pointwise_job own = {
        .formula = formula,
        .rules = {*plan, args->y.format, (float)(1 / args->numbers[1])},
        .kernel = kernels[isa],
        .floats = tcemu_floats_for(isa),
        .numbers = args->numbers,
        .count = tcemu_tensor_count(&args->y, args->y.rank),
    };
    if (!own.count)
        return TCEMU_OK;
    own.rules.plan.divides_by_reciprocal &= !args->b.format;

    int order[TCEMU_MAX_RANK];
    tcemu_walk_order(&args->y, order);
    tcemu_walk_begin(&args->y, order, &own.y);
    const tcemu_tensor *inputs[] = {&args->a, &args->b, &args->c, &args->d};
    for (size_t n = 0; n < TCEMU_COUNT(inputs); n++) {
        if (inputs[n]->format)
            tcemu_walk_begin(inputs[n], order, &own.inputs[n]);
    }
    if (suits_slopes(&own))
        return run_by_slopes(run, &own, error);
    return suits_a_table(&own) ? run_by_table(run, &own, error)
                               : run_tasks(run, &own, run->whole, error);
}

tcemu_status tcemu_pointwise_run(const tcemu_pointwise_plan *plan, const tcemu_formula *formula,
                                 const tcemu_pointwise_args *args, const tcemu_context *context,
                                 tcemu_error *error)
{
    tcemu_run run;
    TCEMU_TRY(tcemu_run_begin(&run, context, error));
    return tcemu_run_end(&run, run_job(&run, plan, formula, args, error));
}
