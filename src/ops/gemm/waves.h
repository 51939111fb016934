/* Stream-K: a kernel that runs its blocks of outputs in waves, and splits k only in a last wave
 * that would leave the card partly idle. */
#ifndef TCEMU_OPS_GEMM_WAVES_H
#define TCEMU_OPS_GEMM_WAVES_H

#include "ops/gemm/plan.h"

/* The plan, with no waves, that the block which holds one output follows. `args` has a plan. */
tcemu_plan tcemu_plan_of_output(const tcemu_gemm_args *args, size_t batch, size_t row,
                                size_t column);

#endif
