/* For runs whose library's order is open: the range of each figure over the plausible plans. */
#include "base/sizes.h"
#include "report/drift.h"

/* A run has some tens of plans, and a pair of runs a thousand cases, so a range is taken on a small
 * sample. It shrinks further as the pairs grow many. */
enum {
    MOST_SAMPLES = 65536,
    LEAST_SAMPLES = 4096,
    SAMPLES_OF_ALL_PAIRS = 1 << 20
};

size_t tcemu_count_open_runs(const tcemu_comparison *all)
{
    size_t count = 0;
    for (size_t i = 0; i < all->run_count; i++)
        count += tcemu_run_is_open(&all->runs[i]);
    return count;
}

/* Another plan may have another unit, and the operands are made ready for that. The first call also
 * finds out how many plans there are. */
static tcemu_status add_plan(tcemu_drift *drift, tcemu_measured_run *run, size_t number,
                             tcemu_error *error)
{
    tcemu_request request = run->request;
    tcemu_flat_product product;
    request.plausible = number;
    tcemu_status status =
        tcemu_flat_product_make(run->card, &request, run->operands, &run->context, &product, error);
    if (status == TCEMU_OK) {
        run->plans.count = product.choice->plausible_count;
        product.args.d.format = run->errors[TCEMU_STAGE_OUTPUT].format;
        status = tcemu_drift_add_output(drift, product.choice->unit, &product.args, error);
    }
    tcemu_choice_free(product.choice);
    return status;
}

static tcemu_status add_plans(tcemu_drift *drift, tcemu_measured_run *run, tcemu_phase whole,
                              tcemu_phase *phase, tcemu_error *error)
{
    const tcemu_flat_product *own = &run->product;
    run->plans.count = 1;
    *phase = tcemu_phase_start(whole);
    if (!own->choice)
        return tcemu_drift_add_observed(drift, &run->observed, error);
    if (!tcemu_run_is_open(run))
        return tcemu_drift_add_output(drift, own->choice->unit, &own->args, error);
    for (size_t i = 0; i < run->plans.count; i++) {
        tcemu_difference found = {.size = sizeof found};
        if (i)
            *phase = tcemu_phase_part(whole, i, run->plans.count);
        TCEMU_TRY(add_plan(drift, run, i + 1, error));
        TCEMU_TRY(
            tcemu_drift_error(drift, run->plans.first + i, TCEMU_STAGE_OUTPUT, &found, error));
        tcemu_spread_take(&run->range, &found);
    }
    tcemu_spread_take(&run->range, &run->errors[TCEMU_STAGE_OUTPUT]);
    return TCEMU_OK;
}

/* Each range also holds the figure that the whole sample gave for the runs' own plans. */
static tcemu_status measure_pairs(const tcemu_drift *drift, tcemu_comparison *all,
                                  tcemu_phase *phase, tcemu_error *error)
{
    for (size_t i = 0; i < all->pair_count; i++) {
        tcemu_measured_pair *pair = &all->pairs[i];
        if (tcemu_run_is_open(pair->runs[0]) || tcemu_run_is_open(pair->runs[1])) {
            TCEMU_TRY(tcemu_drift_spread(drift, pair->runs[0]->plans, pair->runs[1]->plans,
                                         &pair->range, error));
            tcemu_spread_take(&pair->range, &pair->differences[TCEMU_STAGE_OUTPUT]);
        }
        if (!tcemu_phase_report(phase, (double)(i + 1) / (double)all->pair_count))
            return TCEMU_FAIL(error, TCEMU_CANCELLED, "cancelled");
    }
    return TCEMU_OK;
}

tcemu_status tcemu_measure_ranges(tcemu_comparison *all, size_t samples, uint64_t seed,
                                  tcemu_phase *phase, tcemu_error *error)
{
    const tcemu_phase whole = *phase;
    size_t open = tcemu_larger(tcemu_count_open_runs(all), 1);
    size_t fewer = tcemu_larger(SAMPLES_OF_ALL_PAIRS / open / open, LEAST_SAMPLES);
    fewer = tcemu_smaller(tcemu_smaller(fewer, MOST_SAMPLES), samples);
    tcemu_drift *drift = NULL;
    *phase = tcemu_phase_start(whole);
    tcemu_status status = tcemu_drift_create(&all->exact.args, fewer, seed, &drift, error);
    for (size_t i = 0, added = 0; status == TCEMU_OK && i < all->run_count; i++) {
        tcemu_measured_run *run = &all->runs[i];
        run->plans.first = added;
        status =
            add_plans(drift, run, tcemu_phase_part(whole, i, all->run_count + 1), phase, error);
        added += run->plans.count;
    }
    *phase = tcemu_phase_part(whole, all->run_count, all->run_count + 1);
    if (status == TCEMU_OK)
        status = measure_pairs(drift, all, phase, error);
    tcemu_drift_free(drift);
    return status;
}
