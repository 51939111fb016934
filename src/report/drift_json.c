/* The JSON of a comparison. */
#include "format/formats.h"
#include "report/choice.h"
#include "report/drift.h"

#include <math.h>

const char *const tcemu_stage_names[] = {[TCEMU_STAGE_ACCUMULATOR] = "accumulator",
                                         [TCEMU_STAGE_OUTPUT] = "output",
                                         [TCEMU_STAGE_INPUT_ROUNDING] = "input_rounding",
                                         [TCEMU_STAGE_ACCUMULATION] = "accumulation",
                                         [TCEMU_STAGE_OUTPUT_ROUNDING] = "output_rounding"};

tcemu_difference tcemu_tolerance_of(const tcemu_comparison *all)
{
    tcemu_difference needed = {0};
    for (const tcemu_measured_pair *pair = all->pairs; pair < all->pairs + all->pair_count;
         pair++) {
        const tcemu_difference *output = &pair->differences[TCEMU_STAGE_OUTPUT];
        needed.rtol = fmax(needed.rtol, fmax(output->rtol, pair->range.rtol));
        needed.atol = fmax(needed.atol, fmax(output->atol, pair->range.atol));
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

static void put_ends(tcemu_text *json, const char *key, const double ends[2])
{
    tcemu_json_open(json, key, '[');
    tcemu_json_real(json, NULL, ends[0]);
    tcemu_json_real(json, NULL, ends[1]);
    tcemu_json_close(json, ']');
}

static void put_range(tcemu_text *json, const tcemu_spread *range, size_t cases)
{
    if (!range->count) {
        tcemu_json_null(json, "range");
        return;
    }
    tcemu_json_open(json, "range", '{');
    tcemu_json_count(json, "cases", cases);
    tcemu_json_count(json, "count", range->count);
    put_ends(json, "share", range->share);
    put_ends(json, "relative", range->relative);
    tcemu_json_real(json, "rtol", range->rtol);
    tcemu_json_real(json, "atol", range->atol);
    tcemu_json_close(json, '}');
}

static void put_run(tcemu_text *json, const tcemu_measured_run *run)
{
    const tcemu_choice *choice = run->product.choice;
    tcemu_json_open(json, NULL, '{');
    tcemu_json_string(json, "label", run->label);
    tcemu_json_bool(json, "observed", !choice);
    if (choice) {
        tcemu_json_choice(json, choice, run->request.plan_text);
        tcemu_json_bool(json, "plan_from_library", choice->plan_from_library);
    }
    for (size_t stage = 0; stage < TCEMU_STAGES; stage++)
        put_difference(json, tcemu_stage_names[stage], &run->errors[stage]);
    put_range(json, &run->range, run->plans.count);
    tcemu_json_close(json, '}');
}

void tcemu_json_comparison(tcemu_text *json, const tcemu_comparison *all)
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
        tcemu_json_string(json, NULL, pair->runs[0]->label);
        tcemu_json_string(json, NULL, pair->runs[1]->label);
        tcemu_json_close(json, ']');
        for (size_t stage = 0; stage < TCEMU_PAIR_STAGES; stage++)
            put_difference(json, tcemu_stage_names[stage], &pair->differences[stage]);
        put_range(json, &pair->range, pair->runs[0]->plans.count * pair->runs[1]->plans.count);
        tcemu_json_close(json, '}');
    }
    tcemu_json_close(json, ']');
    tcemu_json_open(json, "left_out", '[');
    for (size_t i = 0; i < all->left_out_count; i++)
        tcemu_json_string(json, NULL, all->left_out[i].label);
    tcemu_json_close(json, ']');
    tcemu_json_count(json, "compared", tcemu_count_compared(all));
    tcemu_json_real(json, "rtol", tcemu_tolerance_of(all).rtol);
    tcemu_json_real(json, "atol", tcemu_tolerance_of(all).atol);
}
