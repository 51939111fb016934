/* Holding a unit and a plan against observed outputs: a few telling ones, a sample, or all. */
#ifndef TCEMU_ANALYSIS_EXPLAIN_TRIAL_H
#define TCEMU_ANALYSIS_EXPLAIN_TRIAL_H

#include "analysis/sample.h"

#include <tcemu/explain.h>

enum {
    TCEMU_FIRST_WITNESSES = 12,
    TCEMU_MOST_WITNESSES = 64
};

/* How a candidate's results are rounded, and then compared. */
typedef struct tcemu_outcome {
    tcemu_format format;
    bool any_nan;
} tcemu_outcome;

/* Single outputs. In each product here, `d` is what was observed. */
typedef struct tcemu_witnesses {
    tcemu_sample items[TCEMU_MOST_WITNESSES];
    size_t count;
} tcemu_witnesses;

/* Picks the outputs with the most cancellation, in which rounding to a narrow format hides the
 * least of the accumulator. */
tcemu_status tcemu_choose_witnesses(const tcemu_gemm_args *whole, tcemu_witnesses *witnesses,
                                    tcemu_error *error);

/* Adds a candidate's first mismatch, if there is room: it may refute the next one too. */
tcemu_status tcemu_add_witness(const tcemu_gemm_args *whole, const tcemu_candidate *refuted,
                               tcemu_witnesses *witnesses, tcemu_error *error);
void tcemu_witnesses_free(tcemu_witnesses *witnesses);

/* A unit that refuses a product, as a sparse one refuses dense data, did not compute it. */
static inline tcemu_status tcemu_unless_refused(tcemu_status status)
{
    return status == TCEMU_INVALID || status == TCEMU_UNSUPPORTED ? TCEMU_OK : status;
}

bool tcemu_same_bits(const tcemu_matrix *computed, const tcemu_matrix *observed, bool any_nan,
                     size_t batch, size_t row, size_t column);

/* Counts the witnesses from `first` on that agree, up to the first that does not. */
tcemu_status tcemu_ask_witnesses(const tcemu_witnesses *witnesses, size_t first,
                                 const tcemu_unit *unit, const tcemu_plan *plan,
                                 tcemu_outcome outcome, size_t *agreeing, tcemu_error *error);

/* Runs the candidate's plan on a product, which is `grid`'s part of the whole, and fills in how
 * close it comes. */
tcemu_status tcemu_try_candidate(const tcemu_gemm_args *product, const tcemu_grid *grid,
                                 const tcemu_unit *unit, tcemu_outcome outcome, tcemu_phase phase,
                                 tcemu_candidate *candidate, tcemu_error *error);

#endif
