/* The stages of a probe that follow the directed tests. */
#ifndef TCEMU_ANALYSIS_PROBE_PROBER_H
#define TCEMU_ANALYSIS_PROBE_PROBER_H

#include "analysis/probe/directed_tests.h"

typedef struct tcemu_prober {
    tcemu_examination exam;
    tcemu_space space;
    uint64_t random;
} tcemu_prober;

/* Corrects the examination's guess until it gives the box's answers to fresh hard cases, and to
 * those that tell it from its nearest rivals. That none is found is no failure. */
tcemu_status tcemu_recover_unit(tcemu_prober *probe);

/* Where the guess fits every answer but a finding disagrees with it, corrects the finding. */
tcemu_status tcemu_complete_findings(tcemu_prober *probe);

#endif
