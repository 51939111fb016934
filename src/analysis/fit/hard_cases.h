/* Seeded inputs that are hard for one unit: their terms lie where it cuts, rounds or overflows.
 * The recorder's cases know only the formats, and are kept apart so that they can test a fit. */
#ifndef TCEMU_ANALYSIS_FIT_HARD_CASES_H
#define TCEMU_ANALYSIS_FIT_HARD_CASES_H

#include "analysis/fit/space.h"

/* Draws a case, which has no result yet. NULL if memory runs out. */
tcemu_case *tcemu_hard_case(const tcemu_signature *signature, const tcemu_unit *unit,
                            uint64_t *random);

/* The same, with every term near the unit's floor or its subnormal results. */
tcemu_case *tcemu_tiny_case(const tcemu_signature *signature, const tcemu_unit *unit,
                            uint64_t *random);

#endif
