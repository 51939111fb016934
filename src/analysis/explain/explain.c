/* The search. Each guess of a unit and a plan is first tried on a few single outputs, the spot
 * checks, and most fail the first. One that passes them all must give a sample of the outputs, and
 * then every one. If none does, the guesses that came nearest are reported. */
#include "analysis/explain/findings.h"
#include "analysis/explain/screen.h"
#include "base/error.h"
#include "base/sized.h"
#include "select/card.h"

#include <math.h>
#include <stdlib.h>

enum {
    SAMPLED_OUTPUTS = 256,
    SHORTLIST = 48,
    NEAREST = 5,
    /* A candidate that misses less than one sampled output in this many is compared on all. */
    CLOSE = 16,
    /* Packing a row or a column costs about as much as this many of its outputs. */
    PACKING_COST = 16,
    SCALAR_COST = 256,
    FEWEST_FITS = 2
};

/* What a search may spend on comparing all outputs, in products on a vector path. On data such as
 * small integers every guess fits. A search with no limit then stops once it has spent the first of
 * these and has FEWEST_FITS plans. The second is for ranking the nearest, if nothing fits. */
static const double affordable_for_fits = 0x1p35;
static const double affordable_for_nearest = 0x1p33;

typedef struct search {
    tcemu_run run;
    tcemu_explanation *result;
    tcemu_explain_options options;
    tcemu_gemm_args whole; /* Its `d` is what was observed. */
    tcemu_unit_classes classes;
    tcemu_grid grid;
    tcemu_sample sample;
    tcemu_spot_checks checks;

    tcemu_comparison_rule rule;
    tcemu_guesses guesses;
    double spent_on_fits;
} search;

static tcemu_compared_guess finding_of(const search *work, const tcemu_guess *guess)
{
    return (tcemu_compared_guess){.guess = *guess,
                                  .candidate = {.output = work->rule.format,
                                                .library_card = guess->library_card,
                                                .library_evidence = guess->library_evidence}};
}

/* Compares a guess on the sample, or on all outputs. If its unit refuses, `compared` is 0. */
static tcemu_status try_on(const search *work, bool all, tcemu_phase phase,
                           tcemu_compared_guess *trial, tcemu_error *error)
{
    const tcemu_gemm_args *whole = &work->whole;
    const tcemu_grid everything = {{whole->batch, NULL}, {whole->m, NULL}, {whole->n, NULL}};
    if (trial->candidate.compared == tcemu_grid_size(&everything))
        return TCEMU_OK;
    trial->candidate.plan = &trial->guess.plan;
    trial->candidate.compared = 0;
    tcemu_status status =
        tcemu_try_candidate(all ? whole : &work->sample.args, all ? &everything : &work->grid,
                            &trial->guess.class->unit, work->rule, phase, &trial->candidate, error);
    return tcemu_unless_refused(status);
}

/* Marks the classes that refuse the product, and fails if all do. */
static tcemu_status mark_refusals(search *work, tcemu_phase phase, tcemu_error *error)
{
    bool taken = false;
    for (size_t i = 0; i < work->classes.count; i++) {
        tcemu_unit_class *class = &work->classes.items[i];
        tcemu_compared_guess trial =
            finding_of(work, &(tcemu_guess){.class = class, .plan = tcemu_chain_plan});
        TCEMU_TRY(try_on(work, false, phase, &trial, error));
        class->refuses = !trial.candidate.compared;
        taken = taken || !class->refuses;
    }
    /* The last refusal says why. */
    return taken ? TCEMU_OK : TCEMU_INVALID;
}

static double cost_of_all(const search *work, const tcemu_guess *guess)
{
    const tcemu_gemm_args *whole = &work->whole;
    const tcemu_tile_product fastest =
        tcemu_tile_product_for(&guess->class->unit, guess->plan.inputs, tcemu_fastest_isa());
    bool scalar = tcemu_is_scalar(&fastest);
    double m = (double)whole->m;
    double n = (double)whole->n;
    double outputs = scalar ? m * n * SCALAR_COST : (m + PACKING_COST) * (n + PACKING_COST);
    return (double)whole->batch * outputs * (double)whole->k;
}

static bool is_new_plan(const tcemu_explanation *result, const tcemu_guess *guess)
{
    size_t count = result->summary.candidates;
    return !count || tcemu_compare_plans(&result->findings[count - 1].guess.plan, &guess->plan);
}

/* Takes a guess through any spot checks added since the screening, the sample and all outputs. It
 * is kept if it fits, and otherwise its first mismatch becomes a spot check. */
static tcemu_status confirm(search *work, const tcemu_guess *guess, tcemu_phase phase,
                            tcemu_error *error)
{
    size_t checks_passed = 0;
    tcemu_status status =
        tcemu_run_spot_checks(&work->checks, guess->checks_passed, &guess->class->unit,
                              &guess->plan, work->rule, &checks_passed, error);
    if (status != TCEMU_OK || guess->checks_passed + checks_passed < work->checks.count)
        return tcemu_unless_refused(status);
    tcemu_compared_guess trial = finding_of(work, guess);
    TCEMU_TRY(try_on(work, false, tcemu_phase_start(phase), &trial, error));
    if (trial.candidate.compared && !trial.candidate.mismatches)
        TCEMU_TRY(try_on(work, true, phase, &trial, error));
    if (!trial.candidate.compared)
        return TCEMU_OK;
    if (trial.candidate.mismatches)
        return tcemu_add_spot_check(&work->whole, &trial.candidate, &work->checks, error);
    work->spent_on_fits += cost_of_all(work, guess);
    work->result->summary.fits += is_new_plan(work->result, guess);
    return tcemu_keep_finding(work->result, &trial, error);
}

static bool has_enough_fits(const search *work)
{
    const tcemu_explain_summary *summary = &work->result->summary;
    if (work->options.limit)
        return summary->fits >= work->options.limit;
    return summary->fits >= FEWEST_FITS && work->spent_on_fits >= affordable_for_fits;
}

/* Guesses with one plan are neighbours, so a plan that is listed has all of its units. */
static tcemu_status find_fits(search *work, tcemu_phase phase, tcemu_error *error)
{
    size_t asked = work->checks.count;
    size_t survivors = 0;
    for (size_t i = 0; i < work->guesses.count; i++)
        survivors += work->guesses.items[i].checks_passed == asked;
    for (size_t i = 0, done = 0; i < work->guesses.count; i++) {
        const tcemu_guess *guess = &work->guesses.items[i];
        if (guess->checks_passed < asked)
            continue;
        if (has_enough_fits(work) && is_new_plan(work->result, guess))
            work->result->summary.unchecked++;
        else
            TCEMU_TRY(confirm(work, guess, tcemu_phase_part(phase, done++, survivors), error));
    }
    return TCEMU_OK;
}

static int most_checks_first(const void *left, const void *right)
{
    const tcemu_guess *x = left;
    const tcemu_guess *y = right;
    return x->checks_passed != y->checks_passed
               ? (x->checks_passed < y->checks_passed) - (x->checks_passed > y->checks_passed)
               : tcemu_simpler_guess(left, right);
}

/* Compares on the sample the guesses that passed most spot checks, each unit's single chain, and
 * the libraries' plans. */
static tcemu_status shortlist(search *work, tcemu_phase phase, tcemu_error *error)
{
    qsort(work->guesses.items, work->guesses.count, sizeof(tcemu_guess), most_checks_first);
    for (size_t i = 0; i < work->guesses.count; i++) {
        const tcemu_guess *guess = &work->guesses.items[i];
        if (i >= SHORTLIST && tcemu_plan_complexity(&guess->plan) && !guess->library_card)
            continue;
        tcemu_compared_guess trial = finding_of(work, guess);
        TCEMU_TRY(try_on(work, false, phase, &trial, error));
        if (trial.candidate.compared)
            TCEMU_TRY(tcemu_keep_finding(work->result, &trial, error));
    }
    return TCEMU_OK;
}

/* Rounding to a narrow output leaves many guesses alike on the sample. The most promising of them
 * is compared on all outputs, and then as many others as are affordable. */
static tcemu_status compare_close_ones(search *work, tcemu_phase phase, tcemu_error *error)
{
    tcemu_explanation *result = work->result;
    tcemu_sort_by_promise(result);
    size_t kept = 0;
    double spent = 0;
    for (size_t i = 0; i < result->summary.candidates; i++) {
        tcemu_compared_guess *near = &result->findings[i];
        double cost = cost_of_all(work, &near->guess) / affordable_for_nearest;
        bool close = near->candidate.mismatches * CLOSE < near->candidate.compared;
        if (close && kept && spent + cost > 1)
            continue;
        if (close) {
            tcemu_phase part = phase;
            part.start += phase.length * spent;
            part.length *= fmin(cost, 1);
            TCEMU_TRY(try_on(work, true, part, near, error));
            spent += cost;
        }
        if (near->candidate.compared)
            result->findings[kept++] = *near;
    }
    result->summary.candidates = kept;
    return kept ? TCEMU_OK : TCEMU_INVALID;
}

static tcemu_status find_nearest(search *work, tcemu_phase phase, tcemu_error *error)
{
    bool promising = false;
    for (size_t i = 0; i < work->guesses.count; i++)
        promising = promising || work->guesses.items[i].checks_passed >= TCEMU_FIRST_SPOT_CHECKS;
    /* The first spot check may itself be a corrupted output, and have ruled out the right guess. */
    if (!promising)
        TCEMU_TRY(tcemu_screen_guesses(&work->run, &work->guesses, &work->checks, 1, work->rule,
                                       tcemu_phase_part(phase, 0, 2), error));
    phase = tcemu_phase_part(phase, 1, 2);
    TCEMU_TRY(shortlist(work, tcemu_phase_start(phase), error));
    return compare_close_ones(work, phase, error);
}

static tcemu_status search_output(search *work, tcemu_format output, tcemu_phase phase,
                                  tcemu_error *error)
{
    /* Whatever widened a result may have changed its NaNs. */
    work->rule =
        (tcemu_comparison_rule){output, work->options.any_nan || output != work->whole.d.format};
    tcemu_gemm_args shape = work->whole;
    shape.d.format = output;
    TCEMU_TRY(mark_refusals(work, tcemu_phase_start(phase), error));
    TCEMU_TRY(
        tcemu_list_guesses(&work->classes, &shape, work->options.cards, &work->guesses, error));
    work->result->summary.tried += work->guesses.count;
    TCEMU_TRY(tcemu_screen_guesses(&work->run, &work->guesses, &work->checks, 0, work->rule,
                                   tcemu_phase_part(phase, 0, 2), error));
    return find_fits(work, tcemu_phase_part(phase, 1, 2), error);
}

/* The observed format, and then the narrower ones that it may have been widened from. */
static size_t list_outputs(const tcemu_gemm_args *whole, tcemu_format stated, tcemu_format *outputs)
{
    static const tcemu_format narrower[] = {TCEMU_F32, TCEMU_F16, TCEMU_BF16};
    const tcemu_matrix d = tcemu_as_matrix(&whole->d);
    size_t count = 0;
    outputs[count++] = stated ? stated : d.format;
    if (stated || tcemu_format_bytes(d.format) < 4 || tcemu_is_integer(d.format))
        return count;
    uint64_t holding = tcemu_formats_holding(&d, whole->batch, whole->m, whole->n);
    for (size_t i = 0; i < TCEMU_COUNT(narrower); i++) {
        if (narrower[i] != d.format && (holding & TCEMU_FORMAT_BIT(narrower[i])))
            outputs[count++] = narrower[i];
    }
    return count;
}

static tcemu_status read_options(const tcemu_explain_options *given, tcemu_explain_options *options,
                                 tcemu_error *error)
{
    if (given)
        TCEMU_TRY(tcemu_read_sized(options, sizeof *options, given,
                                   TCEMU_SIZE_THROUGH(tcemu_explain_options, limit),
                                   "tcemu_explain_options", error));
    const tcemu_format formats[] = {options->a, options->b, options->accumulator, options->output};
    for (size_t i = 0; i < TCEMU_COUNT(formats); i++) {
        if (formats[i] && !tcemu_format_describe(formats[i]))
            return TCEMU_FAIL(error, TCEMU_INVALID, "%d is no valid format", (int)formats[i]);
    }
    for (const tcemu_card *const *card = options->cards; card && *card; card++) {
        if (!tcemu_is_searched(tcemu_searched_as(tcemu_card_model(*card)), options->models))
            return TCEMU_FAIL(error, TCEMU_INVALID,
                              "a plan table is for '%.100s', which is none of the GPUs named",
                              tcemu_card_name(*card));
    }
    return TCEMU_OK;
}

static tcemu_status run_search(search *work, const tcemu_matrix *observed, tcemu_error *error)
{
    const tcemu_gemm_args *whole = &work->whole;
    TCEMU_TRY(tcemu_keep_operands(&work->whole, error));
    TCEMU_TRY(tcemu_attach_observed(observed, &work->whole, error));
    tcemu_explanation *result = work->result = calloc(1, sizeof *result);
    if (!result)
        return TCEMU_OUT_OF_MEMORY(error);
    TCEMU_TRY(tcemu_find_unit_classes(whole, &work->options, &work->classes, error));
    TCEMU_TRY(tcemu_choose_spot_checks(whole, &work->checks, error));
    TCEMU_TRY(tcemu_grid_choose(whole, SAMPLED_OUTPUTS, 0, &work->grid, error));
    TCEMU_TRY(tcemu_sample_take(whole, &work->grid, &work->sample, error));

    tcemu_format outputs[4];
    size_t count = list_outputs(whole, work->options.output, outputs);
    tcemu_phase all = work->run.whole;
    for (size_t i = 0; i < count && !result->summary.fits; i++)
        TCEMU_TRY(search_output(work, outputs[i], tcemu_phase_part(all, i, count + 1), error));
    if (!result->summary.fits)
        TCEMU_TRY(find_nearest(work, tcemu_phase_part(all, count, count + 1), error));
    return tcemu_finish_findings(result, result->summary.fits ? SIZE_MAX : NEAREST, error);
}

tcemu_status tcemu_explain(const tcemu_gemm_args *product, const tcemu_matrix *observed,
                           const tcemu_explain_options *options, tcemu_explanation **explanation,
                           tcemu_error *error)
{
    if (!explanation)
        return TCEMU_FAIL(error, TCEMU_INVALID, "explanation is NULL");
    *explanation = NULL;
    search work = {0};
    TCEMU_TRY(read_options(options, &work.options, error));
    TCEMU_TRY(tcemu_gemm_begin(&work.run, product, &work.whole, error));

    /* Refusals along the way are no failure, and must not show in the caller's message. */
    tcemu_error last = {""};
    tcemu_status status = tcemu_run_end(&work.run, run_search(&work, observed, &last));
    free(work.guesses.items);
    tcemu_unit_classes_free(&work.classes);
    tcemu_spot_checks_free(&work.checks);
    tcemu_sample_free(&work.sample);
    tcemu_grid_free(&work.grid);
    if (status != TCEMU_OK) {
        tcemu_explanation_free(work.result);
        return TCEMU_FAIL(error, status, "%s", last.message);
    }
    *explanation = work.result;
    return TCEMU_OK;
}
