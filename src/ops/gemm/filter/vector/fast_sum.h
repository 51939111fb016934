/* The fast sums of bound.h, for a square of outputs. */
#ifndef TCEMU_OPS_GEMM_FILTER_VECTOR_FAST_SUM_H
#define TCEMU_OPS_GEMM_FILTER_VECTOR_FAST_SUM_H

#include "ops/gemm/filter/vector/lines.h"

typedef struct fast_sums {
    floats totals[STRIP][STRIP_PANELS];
    /* The sum of the magnitudes of every t but the last, which is the total. */
    floats sizes[STRIP][STRIP_PANELS];
} fast_sums;

/* For `rows` of A's lines from `first` on, which is a multiple of STRIP, and the first `panels` of
 * B's. `c` is NULL for zeros. */
void ISA(find_fast_sums)(const line_form *form, const line_set *a, size_t first, size_t rows,
                         const line_set *b, size_t panels, const float *c, size_t c_stride,
                         fast_sums *sums);

#endif
