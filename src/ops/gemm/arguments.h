#ifndef TCEMU_OPS_GEMM_ARGUMENTS_H
#define TCEMU_OPS_GEMM_ARGUMENTS_H

#include <tcemu/gemm.h>

/* Copies a caller's arguments into this release's struct, with a plan that is never NULL, and
 * checks them, the unit and the plan. */
tcemu_status tcemu_read_gemm_args(const tcemu_unit *unit, const tcemu_gemm_args *given,
                                  tcemu_gemm_args *args, tcemu_error *error);

#endif
