/* Resolves the runs of a comparison, computes them, and measures each stage and pair. */
#include "report/drift.h"

#include "base/run.h"
#include "base/sized.h"
#include "format/formats.h"

#include <stdlib.h>

typedef struct drift_job {
    const tcemu_matmul_args *operands;
    tcemu_drift_run *runs;
    size_t run_count;
    tcemu_drift_options options;
    tcemu_context context; /* Reports progress within `phase`. */
    tcemu_phase phase;
} drift_job;

const char *tcemu_drift_usual_gpu(size_t index)
{
    static const char *const gpus[] = {"v100", "t4", "a100", "h100", "b200", "mi300x"};
    return index < TCEMU_COUNT(gpus) ? gpus[index] : NULL;
}

/* Otherwise tcemu_drift_add chooses the output's format, from the inputs'. Data of 32 bits or more
 * that nobody asked to narrow keeps the accumulator's, so that a GPU that falls back on f16 can be
 * held against one with tf32. */
static bool keeps_output(const tcemu_request *request, const tcemu_matmul_args *operands,
                         const tcemu_choice *choice)
{
    bool wide = tcemu_format_bytes(operands->a.format) > 2 && !request->in_format[0];
    return request->out_format || wide || choice->plan_from_library;
}

static tcemu_status resolve_run(const drift_job *job, const tcemu_drift_run *run, size_t k,
                                tcemu_measured_run *made, tcemu_error *error)
{
    tcemu_request request = {.size = sizeof request};
    if (run->request)
        TCEMU_TRY(tcemu_read_sized(&request, sizeof request, run->request,
                                   TCEMU_SIZE_THROUGH(tcemu_request, k_limit), "tcemu_request",
                                   error));
    if (!run->card && !request.unit && !request.unit_changes)
        return TCEMU_FAIL(error, TCEMU_INVALID, "a run needs a gpu or a unit");
    request.size = sizeof request;
    request.k_limit = k;
    tcemu_context context = job->context;
    context.threads = run->threads ? run->threads : context.threads;
    context.kernel = run->kernel ? run->kernel : context.kernel;
    const tcemu_matmul_args *operands = run->operands ? run->operands : job->operands;
    made->card = run->card;
    made->request = request;
    made->operands = operands;
    made->context = context;
    TCEMU_TRY(
        tcemu_flat_product_make(run->card, &request, operands, &context, &made->product, error));
    if (!keeps_output(&request, operands, made->product.choice))
        made->product.args.d.format = TCEMU_NO_FORMAT;
    return TCEMU_OK;
}

/* Given no data, the resolver goes by the formats and the shapes alone. */
static bool suits_formats(const drift_job *job, const tcemu_drift_run *run)
{
    tcemu_matmul_args outline = run->operands ? *run->operands : *job->operands;
    tcemu_choice *choice = NULL;
    outline.a.data = NULL;
    tcemu_status status = tcemu_resolve(run->card, run->request, &outline, &choice, NULL);
    tcemu_choice_free(choice);
    return status == TCEMU_OK;
}

/* All are resolved before any is computed, so that a refusal comes at once. */
static tcemu_status resolve_runs(const drift_job *job, size_t k, tcemu_comparison *made,
                                 tcemu_error *error)
{
    tcemu_status status = TCEMU_OK;
    for (const tcemu_drift_run *run = job->runs; run < job->runs + job->run_count; run++) {
        if (run->observed)
            continue;
        tcemu_measured_run *next = &made->runs[made->run_count];
        *next = (tcemu_measured_run){.label = run->label};
        status = resolve_run(job, run, k, next, error);
        if (status == TCEMU_OK) {
            made->run_count++;
            continue;
        }
        tcemu_choice_free(next->product.choice);
        bool for_its_data = status == TCEMU_INVALID && run->optional && suits_formats(job, run);
        if (!for_its_data && (status != TCEMU_UNSUPPORTED || !run->optional))
            return status;
        made->left_out[made->left_out_count++] = (tcemu_left_out){run->label, for_its_data};
    }
    return made->run_count ? TCEMU_OK : status;
}

/* Quantising is a run's input rounding, so the exact result is that of the data as it came. Scales
 * that came with it take their format and their blocks from a unit. */
static tcemu_status resolve_exact(const drift_job *job, size_t k, tcemu_comparison *made,
                                  tcemu_error *error)
{
    if (job->operands->scale_a.format || job->operands->scale_b.format) {
        if (!made->run_count)
            return TCEMU_FAIL(error, TCEMU_INVALID, "scales need a run that is not observed");
        made->exact = made->runs[0].product;
        return TCEMU_OK;
    }
    const tcemu_request request = {.size = sizeof request, .k_limit = k};
    return tcemu_flat_product_make(NULL, &request, job->operands, &job->context, &made->exact,
                                   error);
}

static tcemu_status list_observed(const drift_job *job, tcemu_comparison *made, tcemu_error *error)
{
    for (const tcemu_drift_run *run = job->runs; run < job->runs + job->run_count; run++) {
        if (!run->observed)
            continue;
        tcemu_measured_run *next = &made->runs[made->run_count++];
        *next = (tcemu_measured_run){.label = run->label};
        TCEMU_TRY(tcemu_observed_matrix(&made->exact, run->observed, &next->observed, error));
    }
    return TCEMU_OK;
}

static tcemu_status add_run(tcemu_drift *drift, const tcemu_measured_run *run, tcemu_error *error)
{
    tcemu_error cause;
    const tcemu_flat_product *product = &run->product;
    tcemu_status status =
        product->choice ? tcemu_drift_add(drift, product->choice->unit, &product->args, &cause)
                        : tcemu_drift_add_observed(drift, &run->observed, &cause);
    return status ? TCEMU_FAIL(error, status, "%s: %s", tcemu_shown(run->label).text, cause.message)
                  : TCEMU_OK;
}

static bool has_stage(const tcemu_measured_run *run, tcemu_stage stage)
{
    return run->product.choice || stage == TCEMU_STAGE_OUTPUT;
}

/* Against the exact result, and against each later run. */
static tcemu_status measure_run(const tcemu_drift *drift, size_t index, tcemu_comparison *made,
                                tcemu_error *error)
{
    tcemu_measured_run *run = &made->runs[index];
    for (int stage = 0; stage < TCEMU_STAGES; stage++) {
        run->errors[stage].size = sizeof *run->errors;
        if (has_stage(run, stage))
            TCEMU_TRY(tcemu_drift_error(drift, index, stage, &run->errors[stage], error));
    }
    for (size_t other = index + 1; other < made->run_count; other++) {
        tcemu_measured_pair *pair = &made->pairs[made->pair_count++];
        *pair = (tcemu_measured_pair){.runs = {run, &made->runs[other]}};
        for (int stage = 0; stage < TCEMU_PAIR_STAGES; stage++) {
            tcemu_difference *found = &pair->differences[stage];
            found->size = sizeof *found;
            if (has_stage(run, stage) && has_stage(&made->runs[other], stage))
                TCEMU_TRY(tcemu_drift_between(drift, index, other, stage, found, error));
        }
    }
    return TCEMU_OK;
}

/* Progress has a part for the exact result, one for each run, one for the statistics, and one more
 * for each run whose order is open. */
static tcemu_status compute(drift_job *job, tcemu_phase whole, tcemu_comparison *made,
                            tcemu_error *error)
{
    size_t open = tcemu_count_open_runs(made);
    size_t parts = made->run_count + 2 + open;
    size_t samples = job->options.samples ? job->options.samples : TCEMU_DEFAULT_SAMPLES;
    tcemu_drift *drift = NULL;
    job->phase = tcemu_phase_part(whole, 0, parts);
    tcemu_status status =
        tcemu_drift_create(&made->exact.args, samples, job->options.seed, &drift, error);
    for (size_t i = 0; status == TCEMU_OK && i < made->run_count; i++) {
        job->phase = tcemu_phase_part(whole, i + 1, parts);
        status = add_run(drift, &made->runs[i], error);
    }
    job->phase = tcemu_phase_part(whole, parts - open - 1, parts);
    for (size_t i = 0; status == TCEMU_OK && i < made->run_count; i++) {
        status = measure_run(drift, i, made, error);
        if (status == TCEMU_OK &&
            !tcemu_phase_report(&job->phase, (double)(i + 1) / (double)made->run_count))
            status = TCEMU_FAIL(error, TCEMU_CANCELLED, "cancelled");
    }
    tcemu_drift_free(drift);
    if (status != TCEMU_OK || !open)
        return status;
    job->phase = tcemu_phase_part(whole, parts - open, parts);
    job->phase.length *= (double)open;
    return tcemu_measure_ranges(made, samples, job->options.seed, &job->phase, error);
}

static tcemu_status fill(drift_job *job, size_t k, tcemu_phase whole, tcemu_comparison *made,
                         tcemu_error *error)
{
    if (!made->runs || !made->pairs || !made->left_out)
        return TCEMU_OUT_OF_MEMORY(error);
    job->phase = tcemu_phase_start(whole);
    TCEMU_TRY(resolve_runs(job, k, made, error));
    TCEMU_TRY(resolve_exact(job, k, made, error));
    TCEMU_TRY(list_observed(job, made, error));
    return compute(job, whole, made, error);
}

/* Of the first k products, or with 0, of all. */
static tcemu_status compare(drift_job *job, size_t k, tcemu_phase whole, tcemu_sweep *sweep,
                            const tcemu_report **report, tcemu_error *error)
{
    size_t count = job->run_count;
    tcemu_comparison made = {.runs = calloc(count, sizeof *made.runs),
                             .pairs = calloc((count * (count - 1) / 2) + 1, sizeof *made.pairs),
                             .left_out = calloc(count, sizeof *made.left_out)};
    tcemu_status status = fill(job, k, whole, &made, error);
    if (status == TCEMU_OK)
        status = tcemu_comparison_write(&made, sweep, report, error);
    if (!made.run_count || made.exact.choice != made.runs[0].product.choice)
        tcemu_choice_free(made.exact.choice);
    for (size_t i = 0; i < made.run_count; i++)
        tcemu_choice_free(made.runs[i].product.choice);
    free(made.runs);
    free(made.pairs);
    free(made.left_out);
    return status;
}

static tcemu_status sweep_k(drift_job *job, tcemu_phase whole, const tcemu_report **report,
                            tcemu_error *error)
{
    const tcemu_tensor *a = &job->operands->a;
    size_t longest = a->rank > 0 && a->rank <= TCEMU_MAX_RANK ? a->shape[a->rank - 1] : 0;
    const size_t *lengths = job->options.sweep;
    double total = 0;
    for (size_t i = 0; i < job->options.sweep_count; i++) {
        if (!lengths[i] || lengths[i] > longest)
            return TCEMU_FAIL(error, TCEMU_INVALID,
                              "a sweep takes lengths from 1 to the product's, %zu, not %zu",
                              longest, lengths[i]);
        total += (double)lengths[i];
    }
    tcemu_sweep sweep = {0};
    const tcemu_report *first = NULL;
    const tcemu_report *last = NULL;
    tcemu_status status = TCEMU_OK;
    for (size_t i = 0; status == TCEMU_OK && i < job->options.sweep_count; i++) {
        whole.length = (double)lengths[i] / total;
        const tcemu_report *next = NULL;
        status = compare(job, lengths[i], whole, &sweep, &next, error);
        whole.start += whole.length;
        if (last)
            tcemu_report_link(last, next);
        else
            first = next;
        last = next;
    }
    if (status == TCEMU_OK)
        status = tcemu_sweep_write(&sweep, first, report, error);
    tcemu_sweep_discard(&sweep);
    if (status == TCEMU_OK)
        tcemu_report_link(*report, first);
    else
        tcemu_report_free(first);
    return status;
}

static tcemu_status read_job(drift_job *job, const tcemu_drift_run *const *runs,
                             const tcemu_drift_options *options, tcemu_error *error)
{
    if (options)
        TCEMU_TRY(tcemu_read_sized(&job->options, sizeof job->options, options,
                                   TCEMU_SIZE_THROUGH(tcemu_drift_options, sweep_count),
                                   "tcemu_drift_options", error));
    if (job->options.sweep_count && !job->options.sweep)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the sweep is NULL");
    while (runs[job->run_count])
        job->run_count++;
    job->runs = calloc(job->run_count, sizeof *job->runs);
    if (!job->runs)
        return TCEMU_OUT_OF_MEMORY(error);
    for (size_t i = 0; i < job->run_count; i++) {
        TCEMU_TRY(tcemu_read_sized(&job->runs[i], sizeof *job->runs, runs[i],
                                   TCEMU_SIZE_THROUGH(tcemu_drift_run, observed), "tcemu_drift_run",
                                   error));
        if (!job->runs[i].label)
            return TCEMU_FAIL(error, TCEMU_INVALID, "run %zu has no label", i);
        if (job->runs[i].observed && job->options.sweep_count)
            return TCEMU_FAIL(error, TCEMU_INVALID,
                              "an observed result is that of one k, and cannot be swept");
    }
    return TCEMU_OK;
}

tcemu_status tcemu_report_drift(const tcemu_matmul_args *operands,
                                const tcemu_drift_run *const *runs,
                                const tcemu_drift_options *options, const tcemu_context *context,
                                const tcemu_report **report, tcemu_error *error)
{
    TCEMU_TRY(tcemu_report_check(operands, "operands", report, error));
    TCEMU_TRY(tcemu_report_check(runs ? runs[0] : NULL, "the first run", report, error));
    tcemu_run call;
    TCEMU_TRY(tcemu_run_begin(&call, context, error));
    drift_job job = {.operands = operands, .context = call.context};
    job.context.progress = tcemu_phase_report;
    job.context.progress_context = &job.phase;
    tcemu_status status = read_job(&job, runs, options, error);
    if (status == TCEMU_OK)
        status = job.options.sweep_count ? sweep_k(&job, call.whole, report, error)
                                         : compare(&job, 0, call.whole, NULL, report, error);
    free(job.runs);
    return tcemu_run_end(&call, status);
}
