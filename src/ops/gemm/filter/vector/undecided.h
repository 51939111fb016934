/* Emulates scattered outputs, one in each lane, for operands in the range of bound.h. */
#ifndef TCEMU_OPS_GEMM_FILTER_VECTOR_UNDECIDED_H
#define TCEMU_OPS_GEMM_FILTER_VECTOR_UNDECIDED_H

#include "ops/gemm/filter/vector/lines.h"

/* Outputs, by their lines of A and B. Both arrays have room for whole vectors. */
typedef struct undecided_list {
    size_t count;
    uint32_t *places; /* A's line in the high half, and B's in the low. */
    float *values;
} undecided_list;

/* Continues each value as the c of its lines' products. */
void ISA(emulate_undecided)(const line_form *form, const line_set *a, const line_set *b,
                            const undecided_list *list);

#endif
