/* A quick way to run plans for a weight's gradient whose lanes are the threads of warps. The
 * implicit product gives the same bits, but would gather each lane's terms one by one. */
#ifndef TCEMU_OPS_CONVOLUTION_WARPS_H
#define TCEMU_OPS_CONVOLUTION_WARPS_H

#include "ops/convolution/gather.h"

/* The plan's chunk is then the number of warps, each with images of its own. */
bool tcemu_suits_warps(const tcemu_correlation *self, const tcemu_unit *unit);

size_t tcemu_warps_bytes(size_t rows, size_t columns, size_t warps);

/* Fills `results`, row by row. False if the job is stopping. */
bool tcemu_sum_by_warps(const tcemu_part *part, tcemu_isa isa, void *memory, void *results,
                        tcemu_thread *thread);

#endif
