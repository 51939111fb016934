/* Running a unit and a plan, and comparing their results with the observed ones. */
#ifndef TCEMU_ANALYSIS_EXPLAIN_COMPARE_H
#define TCEMU_ANALYSIS_EXPLAIN_COMPARE_H

#include "analysis/sample.h"

#include <tcemu/explain.h>

/* The format that a guess's results are rounded to, and whether any NaN then matches any other. */
typedef struct tcemu_comparison_rule {
    tcemu_format format;
    bool any_nan;
} tcemu_comparison_rule;

/* A unit that refuses a product, as a sparse one refuses dense data, cannot have computed it. That
 * rules the guess out, and is no failure of the search. */
static inline tcemu_status tcemu_unless_refused(tcemu_status status)
{
    return status == TCEMU_INVALID || status == TCEMU_UNSUPPORTED ? TCEMU_OK : status;
}

bool tcemu_same_bits(const tcemu_matrix *computed, const tcemu_matrix *observed, bool any_nan,
                     size_t batch, size_t row, size_t column);

/* Runs the candidate's plan on a product, which is `grid`'s part of the whole, and fills in how
 * close it comes. */
tcemu_status tcemu_try_candidate(const tcemu_gemm_args *product, const tcemu_grid *grid,
                                 const tcemu_unit *unit, tcemu_comparison_rule rule,
                                 tcemu_phase phase, tcemu_candidate *candidate, tcemu_error *error);

#endif
