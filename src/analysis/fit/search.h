/* Finding one unit that reproduces some cases. */
#ifndef TCEMU_ANALYSIS_FIT_SEARCH_H
#define TCEMU_ANALYSIS_FIT_SEARCH_H

#include "analysis/fit/space.h"

/* Searches from `*unit`, which has passed tcemu_space_settle, and leaves the closest found there.
 * Returns whether that reproduces every case. `*work` counts the products run so far. A bound on it
 * ends the search, so the outcome is repeatable. */
bool tcemu_search(const tcemu_space *space, const tcemu_cases *cases, tcemu_unit *unit,
                  size_t *work);

#endif
