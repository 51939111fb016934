/* Exception tracking: inputs.c scans the operands, and product.c watches the product run. */
#ifndef TCEMU_ANALYSIS_EXCEPTIONS_H
#define TCEMU_ANALYSIS_EXCEPTIONS_H

#include "analysis/exceptions/tally.h"

#include <pthread.h>

typedef struct tcemu_tracker {
    tcemu_watcher watcher;
    tcemu_run run;
    const tcemu_unit *unit;
    tcemu_gemm_args args; /* Checked. */
    tcemu_faults faults;
    bool screens; /* False only in tests: then no quick proof spares any value the engine. */
    pthread_mutex_t lock;
    tcemu_tally tallies[TCEMU_SITES];
    uint64_t totals[TCEMU_SITES];
} tcemu_tracker;

static inline void tcemu_tracker_merge(tcemu_tracker *tracker, tcemu_site site,
                                       const tcemu_tally *part)
{
    pthread_mutex_lock(&tracker->lock);
    tcemu_tally_merge(&tracker->tallies[site], part);
    pthread_mutex_unlock(&tracker->lock);
}

/* The first fills the tallies of the input casts. The second runs the product, and fills the rest.
 */
tcemu_status tcemu_track_inputs(tcemu_tracker *tracker, tcemu_error *error);
tcemu_status tcemu_track_product(tcemu_tracker *tracker, tcemu_error *error);

/* tcemu_exceptions_create, with or without screens. */
tcemu_status tcemu_track(const tcemu_unit *unit, const tcemu_gemm_args *args,
                         const tcemu_fault *faults, size_t fault_count, bool screens,
                         tcemu_exceptions **exceptions, tcemu_error *error);

#endif
