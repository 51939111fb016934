/* A decision tree, which gives plans to whole ranges of calls. It is walked in its text, which
 * docs/reference/plan-tables.md describes. */
#ifndef TCEMU_SELECT_CUBLAS_TREE_H
#define TCEMU_SELECT_CUBLAS_TREE_H

#include "select/cublas/kind.h"

typedef struct tcemu_leaf {
    size_t recipe;
    bool is_sure; /* Every call that reaches it is known to get its plan. */
} tcemu_leaf;

/* Refuses a text that is not one whole tree, or that names a recipe from `recipes` on. */
tcemu_status tcemu_tree_check(const char *nodes, size_t recipes, tcemu_error *error);

/* False if the tree has no answer for the call. */
bool tcemu_tree_walk(const char *nodes, const tcemu_call *call, tcemu_leaf *leaf);

#endif
