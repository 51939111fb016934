/* The text of a comparison, and the report of a sweep. statistics.h defines the figures. */
#include "format/formats.h"
#include "report/choice.h"
#include "report/drift.h"

#include <stdlib.h>

#define RUN_RANGE "run|>plans|>differ|>relative"
#define PARTS "run|>input rounding|>accumulation|>output rounding|>all"

/* The outputs that the ranges were taken on, or without any, the other figures. */
static uint64_t count_in_ranges(const tcemu_comparison *all)
{
    for (size_t i = 0; i < all->run_count; i++) {
        if (all->runs[i].range.count)
            return all->runs[i].range.count;
    }
    return tcemu_count_compared(all);
}

static size_t count_outputs(const tcemu_comparison *all)
{
    return all->exact.args.batch * all->exact.args.m * all->exact.args.n;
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

static tcemu_phrase words_for(double figure, bool is_share)
{
    if (figure == 0)
        return tcemu_phrase_of("0");
    return is_share ? tcemu_phrase_of("%.3g%%", 100 * figure) : tcemu_phrase_of("%.1e", figure);
}

static void add_range(tcemu_table *table, const tcemu_spread *range)
{
    tcemu_cell(table, "%s to %s", words_for(range->share[0], true).text,
               words_for(range->share[1], true).text);
    tcemu_cell(table, "%s to %s", words_for(range->relative[0], false).text,
               words_for(range->relative[1], false).text);
}

static void add_run_range(tcemu_table *table, const tcemu_measured_run *run)
{
    tcemu_cell(table, "%s", run->label);
    tcemu_cell(table, "%zu", run->plans.count);
    add_range(table, &run->range);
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
    if (tcemu_count_compared(all) < count_outputs(all))
        tcemu_text_add(text, "a sample of %" PRIu64 " of the %zu outputs\n\n",
                       tcemu_count_compared(all), count_outputs(all));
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
            tcemu_cell(&table, "%s (%s)", tcemu_plan_name_of(choice, run->request.plan_text).text,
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
            tcemu_cell(&table, "%s", tcemu_stage_names[stage]);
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

static void write_run_ranges(tcemu_text *text, const tcemu_comparison *all)
{
    tcemu_table table = tcemu_table_of(RUN_RANGE);
    for (const tcemu_measured_run *run = all->runs; run < all->runs + all->run_count; run++) {
        if (run->range.count)
            add_run_range(&table, run);
    }
    tcemu_text_add(text, "\nThese runs' order is not recorded, so the figures above are for one "
                         "plan of several.\nThe output against the exact result, over the plans "
                         "that the library plausibly takes");
    if (count_in_ranges(all) < tcemu_count_compared(all))
        tcemu_text_add(text, " (a sample of %" PRIu64 ")", count_in_ranges(all));
    tcemu_text_add(text, "\n");
    tcemu_table_finish(&table, text);
}

static size_t count_open_pairs(const tcemu_comparison *all)
{
    size_t count = 0;
    for (size_t i = 0; i < all->pair_count; i++)
        count += all->pairs[i].range.count != 0;
    return count;
}

static void write_open_pairs(tcemu_text *text, const tcemu_comparison *all)
{
    tcemu_text_add(text, "\nBetween runs, over those plans\n");
    tcemu_table table = tcemu_table_of("run|other|>outputs differ|>relative|>rtol|>atol");
    for (const tcemu_measured_pair *pair = all->pairs; pair < all->pairs + all->pair_count;
         pair++) {
        const tcemu_difference *output = &pair->differences[TCEMU_STAGE_OUTPUT];
        if (!pair->range.count)
            continue;
        tcemu_cell(&table, "%s", pair->runs[0]->label);
        tcemu_cell(&table, "%s", pair->runs[1]->label);
        add_range(&table, &pair->range);
        add_figure(&table, output, pair->range.rtol);
        add_figure(&table, output, pair->range.atol);
    }
    tcemu_table_finish(&table, text);
}

static void write_known_pairs(tcemu_text *text, const tcemu_comparison *all)
{
    tcemu_text_add(text, "\nBetween runs\n");
    tcemu_table table =
        tcemu_table_of("run|other|>accumulators differ|>ULPs|>outputs differ|>ULPs|>rtol|>atol");
    for (const tcemu_measured_pair *pair = all->pairs; pair < all->pairs + all->pair_count;
         pair++) {
        const tcemu_difference *output = &pair->differences[TCEMU_STAGE_OUTPUT];
        if (pair->range.count)
            continue;
        tcemu_cell(&table, "%s", pair->runs[0]->label);
        tcemu_cell(&table, "%s", pair->runs[1]->label);
        add_share_and_ulps(&table, &pair->differences[TCEMU_STAGE_ACCUMULATOR]);
        add_share_and_ulps(&table, output);
        add_figure(&table, output, output->rtol);
        add_figure(&table, output, output->atol);
    }
    tcemu_table_finish(&table, text);
}

/* Whether cards are compared, but not their libraries. A reader would take the tolerance for a
 * promise about the cards, whose libraries can need one that is thousands of times as wide. */
static bool leaves_out_libraries(const tcemu_comparison *all)
{
    size_t cards = 0;
    for (const tcemu_measured_run *run = all->runs; run < all->runs + all->run_count; run++) {
        if (run->card && run->product.choice->plan_from_library)
            return false;
        cards += run->card && !tcemu_is_integer(run->errors[TCEMU_STAGE_ACCUMULATOR].format);
    }
    return cards > 1;
}

static void write_pairs(tcemu_text *text, const tcemu_comparison *all)
{
    size_t open = count_open_pairs(all);
    if (open)
        write_open_pairs(text, all);
    if (open < all->pair_count)
        write_known_pairs(text, all);
    const char *subject = "between any two of these outputs";
    if (leaves_out_libraries(all)) {
        tcemu_text_add(text, "Libraries sum in other orders, which the plan cublas compares.\n");
        subject = "of these plans, and not of a library's results,";
    }
    tcemu_text_add(text, "\nOn this %s, a test %s %s rtol=%.2g, atol=%.2g\n",
                   count_in_ranges(all) < count_outputs(all) ? "sample" : "data", subject,
                   open ? "may need" : "needs", tcemu_tolerance_of(all).rtol,
                   tcemu_tolerance_of(all).atol);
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
    if (!sweep->heading.length && !sweep->heading.failed) {
        sweep->table = tcemu_table_of(">k|" PARTS "|>bias");
        sweep->ranges = tcemu_table_of(">k|" RUN_RANGE);
    }
    sweep->heading.length = 0;
    write_heading(&sweep->heading, all);
    for (const tcemu_measured_run *run = all->runs; run < all->runs + all->run_count; run++) {
        const tcemu_difference *accumulation = &run->errors[TCEMU_STAGE_ACCUMULATION];
        tcemu_cell(&sweep->table, "%zu", all->exact.args.k);
        add_parts(&sweep->table, run);
        add_figure(&sweep->table, accumulation, accumulation->bias);
        if (run->range.count) {
            sweep->has_ranges = true;
            tcemu_cell(&sweep->ranges, "%zu", all->exact.args.k);
            add_run_range(&sweep->ranges, run);
        }
    }
    write_nonfinite(&sweep->remarks, all);
}

tcemu_status tcemu_comparison_write(const tcemu_comparison *comparison, tcemu_sweep *sweep,
                                    const tcemu_report **report, tcemu_error *error)
{
    tcemu_draft draft = tcemu_draft_start();
    tcemu_json_comparison(&draft.json, comparison);
    write_heading(&draft.text, comparison);
    write_errors(&draft.text, comparison);
    if (tcemu_count_open_runs(comparison))
        write_run_ranges(&draft.text, comparison);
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
    if (sweep->has_ranges) {
        tcemu_text_add(&draft.text,
                       "\nWhere the order is not recorded: the output's error over the "
                       "plans that the library plausibly takes\n");
        tcemu_table_finish(&sweep->ranges, &draft.text);
    }
    tcemu_text_add(&draft.text, "%s", sweep->remarks.data ? sweep->remarks.data : "");
    return tcemu_draft_finish(&draft, report, error);
}

void tcemu_sweep_discard(tcemu_sweep *sweep)
{
    tcemu_table_discard(&sweep->table);
    tcemu_table_discard(&sweep->ranges);
    free(sweep->heading.data);
    free(sweep->remarks.data);
}
