/* Asking every guess for the witnesses, which is most of a search's work. */
#ifndef TCEMU_ANALYSIS_EXPLAIN_SCREEN_H
#define TCEMU_ANALYSIS_EXPLAIN_SCREEN_H

#include "analysis/explain/guesses.h"
#include "analysis/explain/trial.h"

/* Raises each guess's `agreeing` to the number of witnesses from `first` on that agree with it, up
 * to the first that does not. */
tcemu_status tcemu_screen_guesses(const tcemu_run *run, const tcemu_guesses *guesses,
                                  const tcemu_witnesses *witnesses, size_t first,
                                  tcemu_outcome outcome, tcemu_phase phase, tcemu_error *error);

#endif
