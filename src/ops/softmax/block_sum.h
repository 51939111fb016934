/* How a block of threads adds up one value from each. */
#ifndef TCEMU_OPS_SOFTMAX_BLOCK_SUM_H
#define TCEMU_OPS_SOFTMAX_BLOCK_SUM_H

#include "base/error.h"

enum {
    TCEMU_MOST_BLOCK_THREADS = 1024
};

typedef enum tcemu_block_tree {
    TCEMU_HALVES,          /* The first half takes in the second, until one is left. */
    TCEMU_HALVES_BY_WARP,  /* The same in each warp of 32, and then across the warps. */
    TCEMU_IN_ORDER_BY_WARP /* One after another in each warp, and then the warps. */
} tcemu_block_tree;

extern const char *const tcemu_block_tree_names[];

/* Refuses a count of threads that is not a power of two. */
tcemu_status tcemu_check_block(int threads, tcemu_error *error);

/* Spoils `values`. */
float tcemu_block_sum(float *values, size_t threads, tcemu_block_tree tree);

#endif
