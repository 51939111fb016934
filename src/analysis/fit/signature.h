/* What is known of an instruction before it is probed or fitted. */
#ifndef TCEMU_ANALYSIS_FIT_SIGNATURE_H
#define TCEMU_ANALYSIS_FIT_SIGNATURE_H

#include "unit/unit.h"

#include <tcemu/fit.h>

/* Checks a caller's signature and copies it, with `min_k` never 0. */
tcemu_status tcemu_signature_read(const tcemu_signature *theirs, tcemu_signature *ours,
                                  tcemu_error *error);
tcemu_signature tcemu_signature_of(const tcemu_unit *unit, size_t min_k, size_t k);

/* How many scales a row of `k` products has. */
size_t tcemu_signature_blocks(const tcemu_signature *signature, size_t k);

/* The signature of a dense instruction with just the products that a sparse one stores. */
tcemu_signature tcemu_signature_stored(const tcemu_signature *signature);

#endif
