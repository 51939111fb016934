/* Emulates scattered outputs, one in each lane, for operands in the range of bound.h. */
#ifndef TCEMU_OPS_GEMM_FILTER_VECTOR_UNDECIDED_H
#define TCEMU_OPS_GEMM_FILTER_VECTOR_UNDECIDED_H

#include "ops/gemm/filter/vector/lines.h"
#include "ops/gemm/filter/vector/marks.h"

/* Some of the outputs of a strip of B's columns. */
typedef struct undecided_outputs {
    size_t panels, rows;     /* The second is a multiple of MARKS_AT_ONCE. */
    const lane_marks *marks; /* For each panel, a mark for each row. */
    size_t mark_stride;
    uint16_t *places; /* Room to list those of a panel. */
    float *values;    /* Of all the strip's outputs. */
    size_t value_stride;
    bool from_zero;
} undecided_outputs;

/* Continues each marked value, or +0, as the c of its lines' products. */
void ISA(emulate_undecided)(const line_form *form, const line_set *a, const line_set *b,
                            const undecided_outputs *outputs);

#endif
