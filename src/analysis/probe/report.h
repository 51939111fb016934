#ifndef TCEMU_ANALYSIS_PROBE_REPORT_H
#define TCEMU_ANALYSIS_PROBE_REPORT_H

#include "analysis/probe/directed_tests.h"

/* Copies the findings and the guess, which `mismatches` of `results` answers contradict. */
tcemu_status tcemu_probe_report_create(const tcemu_examination *exam, size_t results,
                                       size_t mismatches, const tcemu_probe_report **report,
                                       tcemu_error *error);

#endif
