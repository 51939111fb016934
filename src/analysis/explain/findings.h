/* The guesses that a search keeps, and how they become the public candidates. */
#ifndef TCEMU_ANALYSIS_EXPLAIN_FINDINGS_H
#define TCEMU_ANALYSIS_EXPLAIN_FINDINGS_H

#include "analysis/explain/guesses.h"

typedef struct tcemu_compared_guess {
    tcemu_candidate candidate; /* It has no instructions until the findings are finished. */
    tcemu_guess guess;
} tcemu_compared_guess;

struct tcemu_explanation {
    tcemu_explain_summary summary;
    tcemu_compared_guess *findings; /* As many as the summary has candidates. */
};

tcemu_status tcemu_keep_finding(tcemu_explanation *result, const tcemu_compared_guess *found,
                                tcemu_error *error);

/* By mismatches in the sample, and then by the spot checks passed. */
void tcemu_sort_by_promise(tcemu_explanation *result);

/* Joins the findings that differ in their unit alone, names their instructions, sorts them and
 * keeps the first `most`. The guesses' classes are not needed after this. */
tcemu_status tcemu_finish_findings(tcemu_explanation *result, size_t most, tcemu_error *error);

#endif
