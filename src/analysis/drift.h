/* What reports use of a tcemu_drift, beyond its public functions. */
#ifndef TCEMU_ANALYSIS_DRIFT_H
#define TCEMU_ANALYSIS_DRIFT_H

#include "analysis/spread.h"

#include <tcemu/drift.h>

/* As tcemu_drift_add, for a run that has TCEMU_STAGE_OUTPUT alone, and so takes less time. */
tcemu_status tcemu_drift_add_output(tcemu_drift *drift, const tcemu_unit *unit,
                                    const tcemu_gemm_args *args, tcemu_error *error);

/* Runs that follow one another, and whose outputs have one format. There is at least one. */
typedef struct tcemu_run_span {
    size_t first, count;
} tcemu_run_span;

/* The output of each of `runs` against that of each of `others`. */
tcemu_status tcemu_drift_spread(const tcemu_drift *drift, tcemu_run_span runs,
                                tcemu_run_span others, tcemu_spread *spread, tcemu_error *error);

#endif
