/* Given a unit that reproduces the cases, its rivals are the other units that do so too. */
#ifndef TCEMU_ANALYSIS_FIT_RIVALS_H
#define TCEMU_ANALYSIS_FIT_RIVALS_H

#include "analysis/fit/space.h"

/* Takes a model's datapath of the same summation, if one fits, and says whether it did. */
bool tcemu_prefer_known(const tcemu_space *space, tcemu_cases *cases, tcemu_unit *unit);

/* Brings each parameter as near to its default as the cases allow. A staged unit becomes a
 * model's instead, if one fits. */
void tcemu_simplify(const tcemu_space *space, tcemu_cases *cases, tcemu_unit *unit);

/* The next run of values, from index `*last + 1` on, that can replace the unit's own on an axis.
 * Start with `*last` at -1. The unit's own value is in one of the runs. */
bool tcemu_next_open_run(const tcemu_space *space, tcemu_cases *cases, const tcemu_unit *unit,
                         const tcemu_axis *axis, int *first, int *last);

#endif
