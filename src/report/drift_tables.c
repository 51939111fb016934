/* The text and the JSON of a comparison, and of a sweep. docs/drift.md defines the figures. */
#include "format/formats.h"
#include "report/choice.h"
#include "report/drift.h"

#include <math.h>
#include <stdlib.h>

#define PARTS "run|>input rounding|>accumulation|>output rounding|>all"

static const char *const stage_names[] = {[TCEMU_STAGE_ACCUMULATOR] = "accumulator",
                                          [TCEMU_STAGE_OUTPUT] = "output",
                                          [TCEMU_STAGE_INPUT_ROUNDING] = "input_rounding",
                                          [TCEMU_STAGE_ACCUMULATION] = "accumulation",
                                          [TCEMU_STAGE_OUTPUT_ROUNDING] = "output_rounding"};

static uint64_t count_compared(const tcemu_comparison *all)
{
    return all->runs[0].errors[TCEMU_STAGE_OUTPUT].count;
}

static size_t count_outputs(const tcemu_comparison *all)
{
    return all->exact.args.batch * all->exact.args.m * all->exact.args.n;
}

/* Only its rtol and atol are set: those that cover the outputs of every pair. */
static tcemu_difference tolerance_of(const tcemu_comparison *all)
{
    tcemu_difference needed = {0};
    for (size_t i = 0; i < all->pair_count; i++) {
        needed.rtol = fmax(needed.rtol, all->pairs[i].differences[TCEMU_STAGE_OUTPUT].rtol);
        needed.atol = fmax(needed.atol, all->pairs[i].differences[TCEMU_STAGE_OUTPUT].atol);
    }
    return needed;
}

static void put_difference(tcemu_text *json, const char *key, const tcemu_difference *found)
{
    if (!found->format) {
        tcemu_json_null(json, key);
        return;
    }
    tcemu_json_open(json, key, '{');
    tcemu_json_string(json, "format", tcemu_format_names[found->format]);
    tcemu_json_count(json, "count", found->count);
    tcemu_json_count(json, "differing", found->differing);
    tcemu_json_count(json, "nonfinite", found->nonfinite);
    tcemu_json_count(json, "median_ulps", found->median_ulps);
    tcemu_json_count(json, "p99_ulps", found->p99_ulps);
    tcemu_json_count(json, "max_ulps", found->max_ulps);
    tcemu_json_real(json, "max_absolute", found->max_absolute);
    tcemu_json_real(json, "relative", found->relative);
    tcemu_json_real(json, "bias", found->bias);
    tcemu_json_real(json, "offset", found->offset);
    tcemu_json_real(json, "rtol", found->rtol);
    tcemu_json_real(json, "atol", found->atol);
    tcemu_json_close(json, '}');
}

static void put_run(tcemu_text *json, const tcemu_measured_run *run)
{
    const tcemu_choice *choice = run->product.choice;
    tcemu_json_open(json, NULL, '{');
    tcemu_json_string(json, "label", run->label);
    tcemu_json_bool(json, "observed", !choice);
    if (choice) {
        tcemu_json_choice(json, choice, run->plan_text);
        tcemu_json_bool(json, "plan_from_library", choice->plan_from_library);
    }
    for (size_t stage = 0; stage < TCEMU_STAGES; stage++)
        put_difference(json, stage_names[stage], &run->errors[stage]);
    tcemu_json_close(json, '}');
}

static void put_comparison(tcemu_text *json, const tcemu_comparison *all)
{
    tcemu_json_count(json, "batch", all->exact.args.batch);
    tcemu_json_count(json, "m", all->exact.args.m);
    tcemu_json_count(json, "n", all->exact.args.n);
    tcemu_json_count(json, "k", all->exact.args.k);
    tcemu_json_open(json, "runs", '[');
    for (size_t i = 0; i < all->run_count; i++)
        put_run(json, &all->runs[i]);
    tcemu_json_close(json, ']');
    tcemu_json_open(json, "pairs", '[');
    for (const tcemu_measured_pair *pair = all->pairs; pair < all->pairs + all->pair_count;
         pair++) {
        tcemu_json_open(json, NULL, '{');
        tcemu_json_open(json, "labels", '[');
        tcemu_json_string(json, NULL, pair->labels[0]);
        tcemu_json_string(json, NULL, pair->labels[1]);
        tcemu_json_close(json, ']');
        for (size_t stage = 0; stage < TCEMU_PAIR_STAGES; stage++)
            put_difference(json, stage_names[stage], &pair->differences[stage]);
        tcemu_json_close(json, '}');
    }
    tcemu_json_close(json, ']');
    tcemu_json_open(json, "left_out", '[');
    for (size_t i = 0; i < all->left_out_count; i++)
        tcemu_json_string(json, NULL, all->left_out[i].label);
    tcemu_json_close(json, ']');
    tcemu_json_count(json, "compared", count_compared(all));
    tcemu_json_real(json, "rtol", tolerance_of(all).rtol);
    tcemu_json_real(json, "atol", tolerance_of(all).atol);
}

/* `figure` is one of `found`'s. A stage that an observed result lacks gets dashes. */
static void add_figure(tcemu_table *table, const tcemu_difference *found, double figure)
{
    if (found->format && figure != 0)
        tcemu_cell(table, "%.1e", figure);
    else
        tcemu_cell(table, found->format ? "0" : "-");
}

static void add_share_and_ulps(tcemu_table *table, const tcemu_difference *found)
{
    if (!found->format) {
        tcemu_cell(table, "-");
        tcemu_cell(table, "-");
        return;
    }
    tcemu_cell(table, "%.3g%%", 100 * (double)found->differing / (double)found->count);
    tcemu_cell(table, "%" PRIu64 "/%" PRIu64 "/%" PRIu64, found->median_ulps, found->p99_ulps,
               found->max_ulps);
}

static void add_parts(tcemu_table *table, const tcemu_measured_run *run)
{
    static const tcemu_stage stages[] = {TCEMU_STAGE_INPUT_ROUNDING, TCEMU_STAGE_ACCUMULATION,
                                         TCEMU_STAGE_OUTPUT_ROUNDING, TCEMU_STAGE_OUTPUT};
    tcemu_cell(table, "%s", run->label);
    for (size_t i = 0; i < TCEMU_COUNT(stages); i++)
        add_figure(table, &run->errors[stages[i]], run->errors[stages[i]].relative);
}

static void write_left_out(tcemu_text *text, const tcemu_comparison *all, bool for_its_data,
                           const char *reason)
{
    size_t listed = 0;
    for (size_t i = 0; i < all->left_out_count; i++) {
        if (all->left_out[i].for_its_data != for_its_data)
            continue;
        if (!listed)
            tcemu_text_add(text, "Left out, %s: ", reason);
        tcemu_text_add(text, "%s%s", listed++ ? ", " : "",
                       tcemu_shown(all->left_out[i].label).text);
    }
    if (listed)
        tcemu_text_add(text, "\n");
}

static void write_heading(tcemu_text *text, const tcemu_comparison *all)
{
    const tcemu_gemm_args *shape = &all->exact.args;
    if (shape->batch > 1)
        tcemu_text_add(text, "batch = %zu, ", shape->batch);
    tcemu_text_add(text, "m = %zu, n = %zu, k = %zu: ", shape->m, shape->n, shape->k);
    if (count_compared(all) < count_outputs(all))
        tcemu_text_add(text, "a sample of %" PRIu64 " of the %zu outputs\n\n", count_compared(all),
                       count_outputs(all));
    else
        tcemu_text_add(text, "all %zu outputs\n\n", count_outputs(all));

    tcemu_table table = tcemu_table_of("run|instruction|evidence|plan");
    for (const tcemu_measured_run *run = all->runs; run < all->runs + all->run_count; run++) {
        const tcemu_choice *choice = run->product.choice;
        if (!choice)
            continue;
        tcemu_cell(&table, "%s", run->label);
        tcemu_cell(&table, "%s", choice->instruction ? choice->instruction->name : "-");
        tcemu_cell(&table, "%s", tcemu_evidence_name(choice->evidence));
        if (choice->plan)
            tcemu_cell(&table, "%s (%s)", tcemu_plan_name_of(choice, run->plan_text).text,
                       tcemu_evidence_name(choice->plan_evidence));
        else
            tcemu_cell(&table, "bare");
    }
    tcemu_table_finish(&table, text);
    write_left_out(text, all, false, "for want of such an instruction");
    write_left_out(text, all, true, "as the data does not fit the format that tcemu would choose");
}

static void write_errors(tcemu_text *text, const tcemu_comparison *all)
{
    tcemu_text_add(text, "\nAgainst the exact result (ULPs: median/99th percentile/largest)\n");
    tcemu_table table = tcemu_table_of("run|stage|format|>differ|>ULPs|>relative|>bias|>offset");
    for (size_t stage = 0; stage < TCEMU_PAIR_STAGES; stage++) {
        for (const tcemu_measured_run *run = all->runs; run < all->runs + all->run_count; run++) {
            const tcemu_difference *found = &run->errors[stage];
            if (!found->format)
                continue;
            tcemu_cell(&table, "%s", run->label);
            tcemu_cell(&table, "%s", stage_names[stage]);
            tcemu_cell(&table, "%s", tcemu_format_names[found->format]);
            add_share_and_ulps(&table, found);
            add_figure(&table, found, found->relative);
            add_figure(&table, found, found->bias);
            add_figure(&table, found, found->offset);
        }
    }
    tcemu_table_finish(&table, text);

    tcemu_text_add(text, "\nRelative error, by its source\n");
    table = tcemu_table_of(PARTS);
    for (size_t i = 0; i < all->run_count; i++)
        add_parts(&table, &all->runs[i]);
    tcemu_table_finish(&table, text);
}

static void write_pairs(tcemu_text *text, const tcemu_comparison *all)
{
    tcemu_text_add(text, "\nBetween runs\n");
    tcemu_table table =
        tcemu_table_of("run|other|>accumulators differ|>ULPs|>outputs differ|>ULPs|>rtol|>atol");
    for (const tcemu_measured_pair *pair = all->pairs; pair < all->pairs + all->pair_count;
         pair++) {
        const tcemu_difference *output = &pair->differences[TCEMU_STAGE_OUTPUT];
        tcemu_cell(&table, "%s", pair->labels[0]);
        tcemu_cell(&table, "%s", pair->labels[1]);
        add_share_and_ulps(&table, &pair->differences[TCEMU_STAGE_ACCUMULATOR]);
        add_share_and_ulps(&table, output);
        add_figure(&table, output, output->rtol);
        add_figure(&table, output, output->atol);
    }
    tcemu_table_finish(&table, text);
    tcemu_text_add(
        text, "\nOn this %s, a test between any two of these outputs needs rtol=%.2g, atol=%.2g\n",
        count_compared(all) < count_outputs(all) ? "sample" : "data", tolerance_of(all).rtol,
        tolerance_of(all).atol);
}

static void write_nonfinite(tcemu_text *text, const tcemu_comparison *all)
{
    for (const tcemu_measured_run *run = all->runs; run < all->runs + all->run_count; run++) {
        uint64_t count = run->errors[TCEMU_STAGE_OUTPUT].nonfinite;
        if (count)
            tcemu_text_add(text,
                           "%s, k = %zu: %" PRIu64 " outputs differ from the exact ones by an "
                           "infinity or a NaN. Errors and tolerances leave them out.\n",
                           tcemu_shown(run->label).text, all->exact.args.k, count);
    }
}

/* The heading is that of the last k. */
static void add_to_sweep(tcemu_sweep *sweep, const tcemu_comparison *all)
{
    if (!sweep->heading.length && !sweep->heading.failed)
        sweep->table = tcemu_table_of(">k|" PARTS "|>bias");
    sweep->heading.length = 0;
    write_heading(&sweep->heading, all);
    for (const tcemu_measured_run *run = all->runs; run < all->runs + all->run_count; run++) {
        const tcemu_difference *accumulation = &run->errors[TCEMU_STAGE_ACCUMULATION];
        tcemu_cell(&sweep->table, "%zu", all->exact.args.k);
        add_parts(&sweep->table, run);
        add_figure(&sweep->table, accumulation, accumulation->bias);
    }
    write_nonfinite(&sweep->remarks, all);
}

tcemu_status tcemu_comparison_write(const tcemu_comparison *comparison, tcemu_sweep *sweep,
                                    const tcemu_report **report, tcemu_error *error)
{
    tcemu_draft draft = tcemu_draft_start();
    put_comparison(&draft.json, comparison);
    write_heading(&draft.text, comparison);
    write_errors(&draft.text, comparison);
    if (comparison->pair_count)
        write_pairs(&draft.text, comparison);
    write_nonfinite(&draft.text, comparison);
    if (sweep)
        add_to_sweep(sweep, comparison);
    return tcemu_draft_finish(&draft, report, error);
}

tcemu_status tcemu_sweep_write(tcemu_sweep *sweep, const tcemu_report *first,
                               const tcemu_report **report, tcemu_error *error)
{
    if (sweep->heading.failed || sweep->remarks.failed)
        return TCEMU_OUT_OF_MEMORY(error);
    tcemu_draft draft = tcemu_draft_start();
    tcemu_json_open(&draft.json, "sweep", '[');
    for (const tcemu_report *each = first; each; each = tcemu_report_next(each))
        tcemu_text_add(&draft.json, "%s%s", each == first ? "" : ",", each->json);
    tcemu_json_close(&draft.json, ']');
    tcemu_text_add(&draft.text,
                   "%s\nRelative error by its source, and the accumulation's bias, over the first "
                   "k products\n",
                   sweep->heading.data);
    tcemu_table_finish(&sweep->table, &draft.text);
    tcemu_text_add(&draft.text, "%s", sweep->remarks.data ? sweep->remarks.data : "");
    return tcemu_draft_finish(&draft, report, error);
}

void tcemu_sweep_discard(tcemu_sweep *sweep)
{
    tcemu_table_discard(&sweep->table);
    free(sweep->heading.data);
    free(sweep->remarks.data);
}
