/* Finding the recorded call that is most like a given one. */
#ifndef TCEMU_SELECT_CUBLAS_SEARCH_H
#define TCEMU_SELECT_CUBLAS_SEARCH_H

#include "select/cublas/table.h"

typedef struct tcemu_call {
    tcemu_call_kind kind;
    size_t sizes[TCEMU_SIZES];
    /* The lowest set bit is the elements to which the operands' addresses and strides are aligned,
     * for those that are contiguous along this size. */
    size_t alignments[TCEMU_SIZES];
    int open_layout; /* The bits of the layout that make no difference to this call. */
} tcemu_call;

typedef struct tcemu_neighbour {
    const tcemu_plan_table *table;
    const tcemu_recipe *recipe;
    tcemu_call_kind kind;
    size_t sizes[TCEMU_SIZES];
    uint32_t distance; /* 0 for the call itself. */
} tcemu_neighbour;

/* False if no table has a call near enough to tell anything. */
bool tcemu_nearest_call(const tcemu_plan_table *newest, const tcemu_call *call,
                        tcemu_neighbour *nearest);

#endif
