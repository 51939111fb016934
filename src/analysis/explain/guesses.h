/* A guess is a unit and a plan that may have given the observed result. */
#ifndef TCEMU_ANALYSIS_EXPLAIN_GUESSES_H
#define TCEMU_ANALYSIS_EXPLAIN_GUESSES_H

#include "analysis/explain/plans.h"

typedef struct tcemu_guess {
    const tcemu_unit_class *class;
    tcemu_plan plan;
    const char *library_card; /* A card whose library is known to run it for this shape, or NULL. */
    tcemu_evidence library_evidence;
    size_t checks_passed; /* The spot checks that it passed before it failed one. */
} tcemu_guess;

typedef struct tcemu_guesses {
    tcemu_guess *items;
    size_t count;
} tcemu_guesses;

/* Lists every guess, simplest plan first. The product's `d` gives the output's format. `cards` are
 * those of tcemu_explain_options. The caller frees `items`, after a failure too. */
tcemu_status tcemu_list_guesses(const tcemu_unit_classes *classes, const tcemu_gemm_args *args,
                                const tcemu_card *const *cards, tcemu_guesses *guesses,
                                tcemu_error *error);

/* For qsort: the order of that list. */
int tcemu_simpler_guess(const void *left, const void *right);

#endif
