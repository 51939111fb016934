/* When the filter is quicker than the plain chain. No choice made here changes a bit. */
#ifndef TCEMU_OPS_GEMM_FILTER_VECTOR_COSTS_H
#define TCEMU_OPS_GEMM_FILTER_VECTOR_COSTS_H

#include "ops/gemm/filter/vector/lines.h"

/* The share of undecided outputs at which the two take as long. `remainders` is the share of A's
 * words that have one, plus that of B's. */
double ISA(affordable_share)(const line_form *form, double remainders);

/* As in tcemu_filter. */
size_t ISA(longest_chain)(const tcemu_unit *unit, tcemu_format output);

#endif
