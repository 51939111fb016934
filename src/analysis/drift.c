#include "analysis/drift.h"

#include "analysis/exact_product.h"
#include "analysis/sample.h"
#include "base/error.h"
#include "ops/gemm/plan.h"

#include <stdlib.h>

/* What decides the exact result of the product's own operands, once they are rounded. */
typedef struct input_rounding {
    tcemu_format a, b, scale;
    tcemu_input_rules rules;
} input_rounding;

/* An observed run has only `output`. */
typedef struct run_results {
    tcemu_series rounded_inputs, accumulator, output;
    tcemu_format accumulator_format, output_format;
    input_rounding rounding; /* All zero unless the operands are the product's. */
    bool owns_rounded_inputs;
} run_results;

struct tcemu_drift {
    tcemu_gemm_args product;
    tcemu_grid grid;
    size_t outputs;
    tcemu_series exact;
    run_results *runs;
    size_t run_count;
};

static tcemu_status compute_exact(const tcemu_run *run, const tcemu_drift *drift,
                                  const tcemu_gemm_args *sampled, const tcemu_unit *unit,
                                  tcemu_phase phase, tcemu_series *result, tcemu_error *error)
{
    TCEMU_TRY(tcemu_series_create(result, drift->outputs, true, error));
    return tcemu_exact_product(run, sampled, unit, phase, *result, error);
}

static tcemu_status start(const tcemu_run *run, tcemu_drift *drift, size_t samples, uint64_t seed,
                          tcemu_error *error)
{
    if (!samples)
        return TCEMU_FAIL(error, TCEMU_INVALID, "samples must be at least 1");
    TCEMU_TRY(tcemu_keep_operands(&drift->product, error));
    /* The drift outlives the run that this reports to. */
    drift->product.progress = NULL;
    drift->product.progress_context = NULL;
    TCEMU_TRY(tcemu_grid_choose(&drift->product, samples, seed, &drift->grid, error));
    drift->outputs = tcemu_grid_size(&drift->grid);
    tcemu_sample sample;
    tcemu_status status = tcemu_sample_take(&drift->product, &drift->grid, &sample, error);
    if (status == TCEMU_OK)
        status = compute_exact(run, drift, &sample.args, NULL, run->whole, &drift->exact, error);
    tcemu_sample_free(&sample);
    return status;
}

tcemu_status tcemu_drift_create(const tcemu_gemm_args *product, size_t samples, uint64_t seed,
                                tcemu_drift **drift, tcemu_error *error)
{
    if (!drift)
        return TCEMU_FAIL(error, TCEMU_INVALID, "drift is NULL");
    *drift = calloc(1, sizeof **drift);
    if (!*drift)
        return TCEMU_OUT_OF_MEMORY(error);
    tcemu_run run;
    tcemu_status status = tcemu_gemm_begin(&run, product, &(*drift)->product, error);
    if (status == TCEMU_OK)
        status = tcemu_run_end(&run, start(&run, *drift, samples, seed, error));
    if (status != TCEMU_OK) {
        tcemu_drift_free(*drift);
        *drift = NULL;
    }
    return status;
}

static void free_run(run_results *results)
{
    if (results->owns_rounded_inputs)
        tcemu_series_free(&results->rounded_inputs);
    if (results->accumulator.high != results->output.high)
        tcemu_series_free(&results->accumulator);
    tcemu_series_free(&results->output);
}

void tcemu_drift_free(tcemu_drift *drift)
{
    if (!drift)
        return;
    for (size_t i = 0; i < drift->run_count; i++)
        free_run(&drift->runs[i]);
    free(drift->runs);
    tcemu_series_free(&drift->exact);
    tcemu_grid_free(&drift->grid);
    free(drift);
}

/* Takes the run over, or frees it if `status` is a failure. */
static tcemu_status keep_run(tcemu_drift *drift, run_results *results, tcemu_status status,
                             tcemu_error *error)
{
    run_results *runs = status ? NULL : realloc(drift->runs, (drift->run_count + 1) * sizeof *runs);
    if (!runs) {
        free_run(results);
        return status ? status : TCEMU_OUT_OF_MEMORY(error);
    }
    drift->runs = runs;
    runs[drift->run_count++] = *results;
    return TCEMU_OK;
}

static bool same_matrix(const tcemu_matrix *left, const tcemu_matrix *right)
{
    return left->data == right->data &&
           (!left->data ||
            (left->format == right->format && left->row_stride == right->row_stride &&
             left->column_stride == right->column_stride &&
             left->batch_stride == right->batch_stride));
}

static bool same_operands(const tcemu_gemm_args *left, const tcemu_gemm_args *right)
{
    return same_matrix(&left->a, &right->a) && same_matrix(&left->b, &right->b) &&
           same_matrix(&left->c, &right->c) && same_matrix(&left->bias, &right->bias) &&
           same_matrix(&left->scale_a, &right->scale_a) &&
           same_matrix(&left->scale_b, &right->scale_b) && left->alpha == right->alpha &&
           left->beta == right->beta && left->scale_rows == right->scale_rows &&
           left->scale_columns == right->scale_columns && left->scale_depth == right->scale_depth;
}

/* The runs of a comparison seldom round their inputs in more than one or two ways. */
static const tcemu_series *known_rounded_inputs(const tcemu_drift *drift,
                                                const input_rounding *rounding)
{
    const tcemu_gemm_args *product = &drift->product;
    if (rounding->a == product->a.format && rounding->b == product->b.format && !rounding->scale)
        return &drift->exact;
    for (size_t i = 0; i < drift->run_count; i++) {
        if (memcmp(&drift->runs[i].rounding, rounding, sizeof *rounding) == 0)
            return &drift->runs[i].rounded_inputs;
    }
    return NULL;
}

static tcemu_status find_rounded_inputs(const tcemu_run *run, const tcemu_drift *drift,
                                        const tcemu_unit *unit, const tcemu_gemm_args *sampled,
                                        tcemu_phase phase, run_results *results, tcemu_error *error)
{
    const tcemu_series *known =
        results->rounding.a ? known_rounded_inputs(drift, &results->rounding) : NULL;
    if (known) {
        results->rounded_inputs = *known;
        return TCEMU_OK;
    }
    results->owns_rounded_inputs = true;
    return compute_exact(run, drift, sampled, unit, phase, &results->rounded_inputs, error);
}

static tcemu_status read_results(const tcemu_gemm_args *sampled, tcemu_series *series,
                                 tcemu_error *error)
{
    TCEMU_TRY(tcemu_series_create(series, sampled->batch * sampled->m * sampled->n, false, error));
    tcemu_matrix d = tcemu_as_matrix(&sampled->d);
    double *next = series->high;
    for (size_t batch = 0; batch < sampled->batch; batch++) {
        for (size_t i = 0; i < sampled->m; i++) {
            for (size_t j = 0; j < sampled->n; j++)
                *next++ = tcemu_matrix_number(&d, batch, i, j);
        }
    }
    return TCEMU_OK;
}

static tcemu_status emulate(const tcemu_unit *unit, tcemu_gemm_args args, tcemu_format format,
                            tcemu_phase phase, tcemu_series *series, tcemu_error *error)
{
    void *codes = calloc(args.batch * args.m * args.n, sizeof(uint64_t));
    if (!codes)
        return TCEMU_OUT_OF_MEMORY(error);
    args.d = tcemu_packed_output(&args, codes, format);
    args.progress = tcemu_phase_report;
    args.progress_context = &phase;
    tcemu_status status = tcemu_gemm(unit, &args, error);
    if (status == TCEMU_OK)
        status = read_results(&args, series, error);
    free(codes);
    return status;
}

static tcemu_format usual_output(const tcemu_unit *unit)
{
    tcemu_format input = unit->a_format;
    tcemu_format own = tcemu_unit_format(unit, TCEMU_OPERAND_D);
    if (own != TCEMU_F32 || tcemu_format_bytes(input) > 2)
        return own;
    return tcemu_format_bytes(input) == 2 ? input : TCEMU_BF16;
}

/* A plan that promotes or splits leaves an f16 accumulator's chains in a wider total. */
static tcemu_format format_of_totals(const tcemu_unit *unit, tcemu_series totals, size_t count)
{
    tcemu_format own = unit->accumulator;
    for (size_t i = 0; own != tcemu_carrier(unit) && i < count; i++) {
        double rounded = tcemu_code_to_double(own, tcemu_code_from_double(own, totals.high[i]));
        if (rounded < totals.high[i] || rounded > totals.high[i])
            return tcemu_carrier(unit);
    }
    return own;
}

/* The output gets a run of its own, because a plan may keep partial sums in its format. */
static tcemu_status compute_results(const tcemu_run *run, const tcemu_drift *drift,
                                    const tcemu_unit *unit, const tcemu_gemm_args *sampled,
                                    bool output_alone, run_results *results, tcemu_error *error)
{
    tcemu_phase whole = run->whole;
    results->output_format = sampled->d.format ? sampled->d.format : usual_output(unit);
    if (output_alone)
        return emulate(unit, *sampled, results->output_format, whole, &results->output, error);
    TCEMU_TRY(emulate(unit, *sampled, results->output_format, tcemu_phase_part(whole, 0, 3),
                      &results->output, error));
    if (results->output_format == tcemu_carrier(unit))
        results->accumulator = results->output;
    else
        TCEMU_TRY(emulate(unit, *sampled, tcemu_carrier(unit), tcemu_phase_part(whole, 1, 3),
                          &results->accumulator, error));
    results->accumulator_format = format_of_totals(unit, results->accumulator, drift->outputs);
    return find_rounded_inputs(run, drift, unit, sampled, tcemu_phase_part(whole, 2, 3), results,
                               error);
}

static tcemu_status add_emulated(const tcemu_run *run, tcemu_drift *drift, const tcemu_unit *unit,
                                 tcemu_gemm_args whole, bool output_alone, tcemu_error *error)
{
    TCEMU_TRY(tcemu_unit_check(unit, error));
    TCEMU_TRY(tcemu_keep_operands(&whole, error));
    const tcemu_gemm_args *product = &drift->product;
    if (whole.batch != product->batch || whole.m != product->m || whole.n != product->n ||
        whole.k != product->k)
        return TCEMU_FAIL(error, TCEMU_INVALID, "a run must have the shape of the product");
    if (unit->scale_format && !whole.scale_depth)
        whole.scale_depth = (size_t)unit->scale_block;

    run_results results = {0};
    if (!output_alone && same_operands(&whole, product))
        results.rounding = (input_rounding){unit->a_format, unit->b_format, unit->scale_format,
                                            whole.plan->inputs};
    tcemu_sample sample;
    tcemu_status status = tcemu_sample_take(&whole, &drift->grid, &sample, error);
    if (status == TCEMU_OK)
        status = compute_results(run, drift, unit, &sample.args, output_alone, &results, error);
    tcemu_sample_free(&sample);
    return keep_run(drift, &results, status, error);
}

static tcemu_status add(tcemu_drift *drift, const tcemu_unit *unit, const tcemu_gemm_args *args,
                        bool output_alone, tcemu_error *error)
{
    if (!drift)
        return TCEMU_FAIL(error, TCEMU_INVALID, "drift is NULL");
    tcemu_run run;
    tcemu_gemm_args own;
    TCEMU_TRY(tcemu_gemm_begin(&run, args, &own, error));
    return tcemu_run_end(&run, add_emulated(&run, drift, unit, own, output_alone, error));
}

tcemu_status tcemu_drift_add(tcemu_drift *drift, const tcemu_unit *unit,
                             const tcemu_gemm_args *args, tcemu_error *error)
{
    return add(drift, unit, args, false, error);
}

tcemu_status tcemu_drift_add_output(tcemu_drift *drift, const tcemu_unit *unit,
                                    const tcemu_gemm_args *args, tcemu_error *error)
{
    return add(drift, unit, args, true, error);
}

tcemu_status tcemu_drift_add_observed(tcemu_drift *drift, const tcemu_matrix *observed,
                                      tcemu_error *error)
{
    if (!drift)
        return TCEMU_FAIL(error, TCEMU_INVALID, "drift is NULL");
    tcemu_gemm_args whole = {
        .batch = drift->product.batch, .m = drift->product.m, .n = drift->product.n};
    TCEMU_TRY(tcemu_attach_observed(observed, &whole, error));
    run_results results = {.output_format = observed->format};
    tcemu_sample sample;
    tcemu_status status = tcemu_sample_take(&whole, &drift->grid, &sample, error);
    if (status == TCEMU_OK)
        status = read_results(&sample.args, &results.output, error);
    tcemu_sample_free(&sample);
    return keep_run(drift, &results, status, error);
}

static tcemu_status check_stage(const tcemu_drift *drift, size_t index, tcemu_stage stage,
                                tcemu_stage last, tcemu_error *error)
{
    if (!drift || index >= drift->run_count)
        return TCEMU_FAIL(error, TCEMU_INVALID, "there is no run %zu", index);
    if ((unsigned)stage > (unsigned)last)
        return TCEMU_FAIL(error, TCEMU_INVALID, "stage %d cannot be measured here", (int)stage);
    if (stage != TCEMU_STAGE_OUTPUT && !drift->runs[index].accumulator.high)
        return TCEMU_FAIL(error, TCEMU_INVALID, "run %zu was observed: only its output is known",
                          index);
    return TCEMU_OK;
}

static tcemu_format format_at(const run_results *results, tcemu_stage stage)
{
    return stage == TCEMU_STAGE_OUTPUT ? results->output_format : results->accumulator_format;
}

tcemu_status tcemu_drift_error(const tcemu_drift *drift, size_t run, tcemu_stage stage,
                               tcemu_difference *difference, tcemu_error *error)
{
    TCEMU_TRY(check_stage(drift, run, stage, TCEMU_STAGE_OUTPUT_ROUNDING, error));
    const run_results *results = &drift->runs[run];
    const tcemu_series compared[][2] = {
        [TCEMU_STAGE_ACCUMULATOR] = {results->accumulator, drift->exact},
        [TCEMU_STAGE_OUTPUT] = {results->output, drift->exact},
        [TCEMU_STAGE_INPUT_ROUNDING] = {results->rounded_inputs, drift->exact},
        [TCEMU_STAGE_ACCUMULATION] = {results->accumulator, results->rounded_inputs},
        [TCEMU_STAGE_OUTPUT_ROUNDING] = {results->output, results->accumulator}};
    return tcemu_series_compare(compared[stage][0], compared[stage][1], drift->outputs,
                                format_at(results, stage), difference, error);
}

static tcemu_format format_of_both(tcemu_format left, tcemu_format right)
{
    if (tcemu_is_integer(left) || tcemu_is_integer(right))
        return left == right ? left : TCEMU_F64;
    if (tcemu_format_holds(left, right))
        return left;
    return tcemu_format_holds(right, left) ? right : TCEMU_F32;
}

tcemu_status tcemu_drift_between(const tcemu_drift *drift, size_t run, size_t other,
                                 tcemu_stage stage, tcemu_difference *difference,
                                 tcemu_error *error)
{
    TCEMU_TRY(check_stage(drift, run, stage, TCEMU_STAGE_OUTPUT, error));
    TCEMU_TRY(check_stage(drift, other, stage, TCEMU_STAGE_OUTPUT, error));
    const run_results *left = &drift->runs[run];
    const run_results *right = &drift->runs[other];
    bool output = stage == TCEMU_STAGE_OUTPUT;
    return tcemu_series_compare(output ? left->output : left->accumulator,
                                output ? right->output : right->accumulator, drift->outputs,
                                format_of_both(format_at(left, stage), format_at(right, stage)),
                                difference, error);
}

tcemu_status tcemu_drift_spread(const tcemu_drift *drift, tcemu_run_span runs,
                                tcemu_run_span others, tcemu_spread *spread, tcemu_error *error)
{
    tcemu_series *outputs = calloc(drift->run_count, sizeof *outputs);
    if (!outputs)
        return TCEMU_OUT_OF_MEMORY(error);
    for (size_t i = 0; i < drift->run_count; i++)
        outputs[i] = drift->runs[i].output;
    tcemu_format format = format_of_both(drift->runs[runs.first].output_format,
                                         drift->runs[others.first].output_format);
    tcemu_status status =
        tcemu_spread_measure((tcemu_series_list){outputs + runs.first, runs.count},
                             (tcemu_series_list){outputs + others.first, others.count},
                             drift->outputs, format, spread, error);
    free(outputs);
    return status;
}
