#ifndef TCEMU_ANALYSIS_EXACT_PRODUCT_H
#define TCEMU_ANALYSIS_EXACT_PRODUCT_H

#include "analysis/statistics.h"
#include "base/run.h"

#include <tcemu/gemm.h>

/* alpha (A B) + beta C + bias with no rounding but the last, to 64 bits or more and to odd, so that
 * it rounds to any format as the exact value does. With a unit, A, B and block scales are first
 * rounded as the plan rounds them for it. `result` has room for every output, row by row. */
tcemu_status tcemu_exact_product(const tcemu_run *run, const tcemu_gemm_args *args,
                                 const tcemu_unit *unit, tcemu_phase phase, tcemu_series result,
                                 tcemu_error *error);

#endif
