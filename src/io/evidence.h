/* Which files count as a card's results, for tcemu validate and tcemu fit alike. */
#ifndef TCEMU_IO_EVIDENCE_H
#define TCEMU_IO_EVIDENCE_H

#include "io/cases.h"

/* Visits the recording in a file, with a line of 0, or that on each of its lines.
 *
 * A file that the user `named` must hold a card's results. For one that was found in a folder and
 * does not, `*left_out` says why. It is NULL otherwise. */
tcemu_status io_visit_evidence(const char *path, bool named, io_case_visitor visit, void *context,
                               const char **left_out, tcemu_error *error);

#endif
