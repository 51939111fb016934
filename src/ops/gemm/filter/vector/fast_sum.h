/* The fast sum of bound.h, for a few rows and a strip of columns. */
#ifndef TCEMU_OPS_GEMM_FILTER_VECTOR_FAST_SUM_H
#define TCEMU_OPS_GEMM_FILTER_VECTOR_FAST_SUM_H

#include "ops/gemm/filter/vector/lines.h"

enum {
    /* The sums in progress fill three quarters of the registers. */
    SUM_ROWS = LANES == 16 ? 8 : 4,
    STRIP_VECTORS = 3,
    STRIP = STRIP_VECTORS * LANES
};

typedef struct fast_row {
    floats totals[STRIP_VECTORS];
    floats sizes[STRIP_VECTORS]; /* The sum of the totals' magnitudes. */
} fast_row;

/* Continues SUM_ROWS rows, from line `row` of A on, by the first `vectors` panels of B. */
void ISA(add_fast_sums)(const line_form *form, const line_set *a, size_t row, const line_set *b,
                        size_t vectors, fast_row rows[SUM_ROWS]);

#endif
