/* Taking a caller's tcemu_gemm_args in, for the product itself and for the analyses of one. */
#ifndef TCEMU_OPS_GEMM_ARGUMENTS_H
#define TCEMU_OPS_GEMM_ARGUMENTS_H

#include "base/run.h"

#include <tcemu/gemm.h>

/* Copies a caller's arguments into this release's struct, with a plan that is never NULL, and
 * begins a run with their threads, kernel and progress. The copy then reports through the run, so
 * that it can be passed on to tcemu_gemm. */
tcemu_status tcemu_gemm_begin(tcemu_run *run, const tcemu_gemm_args *given, tcemu_gemm_args *args,
                              tcemu_error *error);

/* Checks a copy, with the unit and the plan, and fills in a block-scaled unit's scale_depth. */
tcemu_status tcemu_check_gemm_args(const tcemu_unit *unit, tcemu_gemm_args *args,
                                   tcemu_error *error);

/* Copies and checks. */
tcemu_status tcemu_read_gemm_args(const tcemu_unit *unit, const tcemu_gemm_args *given,
                                  tcemu_gemm_args *args, tcemu_error *error);

/* Checks only that D can be written: it has data and a format, and its elements are distinct. */
tcemu_status tcemu_check_gemm_output(const tcemu_gemm_args *args, tcemu_error *error);

#endif
