/* Runs the spot checks for every guess, on several threads. This is most of a search's work. */
#ifndef TCEMU_ANALYSIS_EXPLAIN_SCREEN_H
#define TCEMU_ANALYSIS_EXPLAIN_SCREEN_H

#include "analysis/explain/guesses.h"
#include "analysis/explain/spot_checks.h"

/* Runs each guess through the checks from `first` on until one fails, and raises its
 * `checks_passed` to the number that it passed. */
tcemu_status tcemu_screen_guesses(const tcemu_run *run, const tcemu_guesses *guesses,
                                  const tcemu_spot_checks *checks, size_t first,
                                  tcemu_comparison_rule rule, tcemu_phase phase,
                                  tcemu_error *error);

#endif
