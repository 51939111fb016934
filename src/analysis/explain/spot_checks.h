/* A spot check is a single output that a guess must get right before it is tried on more. It
 * costs one dot product, and most wrong guesses fail the first. */
#ifndef TCEMU_ANALYSIS_EXPLAIN_SPOT_CHECKS_H
#define TCEMU_ANALYSIS_EXPLAIN_SPOT_CHECKS_H

#include "analysis/explain/compare.h"

enum {
    TCEMU_FIRST_SPOT_CHECKS = 12,
    TCEMU_MOST_SPOT_CHECKS = 64
};

/* Each is a product of one output, whose `d` is what was observed. */
typedef struct tcemu_spot_checks {
    tcemu_sample items[TCEMU_MOST_SPOT_CHECKS];
    size_t count;
} tcemu_spot_checks;

/* Picks the outputs with the most cancellation, in which rounding to a narrow format hides the
 * least of the accumulator. */
tcemu_status tcemu_choose_spot_checks(const tcemu_gemm_args *whole, tcemu_spot_checks *checks,
                                      tcemu_error *error);

/* Adds a candidate's first mismatch, if there is room: the next guess may get it wrong too. */
tcemu_status tcemu_add_spot_check(const tcemu_gemm_args *whole, const tcemu_candidate *refuted,
                                  tcemu_spot_checks *checks, tcemu_error *error);
void tcemu_spot_checks_free(tcemu_spot_checks *checks);

/* Runs the checks from `first` on until one fails, and counts those that passed. */
tcemu_status tcemu_run_spot_checks(const tcemu_spot_checks *checks, size_t first,
                                   const tcemu_unit *unit, const tcemu_plan *plan,
                                   tcemu_comparison_rule rule, size_t *checks_passed,
                                   tcemu_error *error);

#endif
