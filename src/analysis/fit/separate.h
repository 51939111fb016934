/* Telling two units apart. */
#ifndef TCEMU_ANALYSIS_FIT_SEPARATE_H
#define TCEMU_ANALYSIS_FIT_SEPARATE_H

#include "analysis/fit/cases.h"

/* Looks for a case on which two units disagree, with the first's result and as few terms as it can.
 * Gives NULL if there seems to be none. */
tcemu_status tcemu_separate(const tcemu_signature *signature, const tcemu_unit *first,
                            const tcemu_unit *second, uint64_t *random, tcemu_case **found,
                            tcemu_error *error);

#endif
