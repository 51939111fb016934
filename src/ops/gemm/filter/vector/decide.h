/* Finds the outputs whose intervals round to one value. */
#ifndef TCEMU_OPS_GEMM_FILTER_VECTOR_DECIDE_H
#define TCEMU_OPS_GEMM_FILTER_VECTOR_DECIDE_H

#include "ops/gemm/filter/filter.h"
#include "ops/gemm/filter/vector/fast_sum.h"
#include "ops/gemm/filter/vector/marks.h"

/* The two ends of a square's intervals, each as a tile that a second one follows. */
typedef floats interval_ends[2][2 * STRIP][STRIP_PANELS];

/* A square of outputs whose fast sums are known. */
typedef struct summed_square {
    const tcemu_filter_task *task;
    tcemu_tile part;
    fast_sums *sums;
    float of_totals;
    const float *a_norms;
    const floats *b_norms;
    const float *c;      /* With the stride of the task's tile, or NULL for zeros. */
    interval_ends *ends; /* Room for them. */
    lane_marks *marks;   /* For each panel, a mark for each row. */
    size_t mark_stride;
} summed_square;

/* Marks the undecided outputs, puts any c back in place of their totals, and counts them. */
size_t ISA(decide)(const summed_square *square);

/* Which lanes of panel `v` hold one of the columns. */
INLINE uint32_t lanes_in_use(size_t columns, size_t v)
{
    return (1U << tcemu_smaller(LANES, columns - v * LANES)) - 1;
}

#endif
