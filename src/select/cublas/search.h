/* Finding the recorded call that is most like a given one, or a tree that answers for it. */
#ifndef TCEMU_SELECT_CUBLAS_SEARCH_H
#define TCEMU_SELECT_CUBLAS_SEARCH_H

#include "select/cublas/table.h"

typedef struct tcemu_neighbour {
    const tcemu_plan_table *table;
    const tcemu_recipe *recipe;
    tcemu_call_kind kind;
    size_t sizes[TCEMU_SIZES];
    uint32_t distance; /* 0 for the call itself. */
    const char *tree;  /* If a tree gave the recipe, its note. There are then no sizes. */
} tcemu_neighbour;

/* False if no table has a call near enough to tell anything. */
bool tcemu_nearest_call(const tcemu_plan_table *newest, const tcemu_call *call,
                        tcemu_neighbour *nearest);

#endif
