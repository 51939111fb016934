/* A table of the plans that one card's library chose. docs/reference/plan-tables.md describes its
 * text. */
#ifndef TCEMU_SELECT_CUBLAS_TABLE_H
#define TCEMU_SELECT_CUBLAS_TABLE_H

#include "ops/gemm/plan.h"
#include "select/cublas/kind.h"

enum {
    TCEMU_MOST_TABLE_MIB = 64
};

typedef struct tcemu_recipe {
    tcemu_plan plan;
    bool ffma;               /* It runs on no matrix unit. */
    const char *instruction; /* Or else this one's name. NULL for the one that GEMMs use. */
    const char *kernel;      /* Without template arguments or the output's tile. NULL if unknown. */
    tcemu_evidence evidence; /* That the kernel follows the plan. */
} tcemu_recipe;

typedef struct tcemu_range {
    size_t first, count;
} tcemu_range;

/* Calls whose sizes are fixed, but for those that are 0, which take each of the points in turn. */
typedef struct tcemu_table_line {
    uint32_t sizes[TCEMU_SIZES];
    size_t point_list;
    const char *runs;
} tcemu_table_line;

typedef struct tcemu_table_tree {
    const char *nodes, *note;
} tcemu_table_tree;

/* Lines and trees that hold for each of some kinds of call. */
typedef struct tcemu_table_section {
    tcemu_range kinds, lines, trees;
} tcemu_table_section;

#define TCEMU_LIST_OF(type)                                                                        \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

typedef struct tcemu_plan_table {
    char *text; /* A copy, cut into strings, into which the others point. */
    const char *device, *library;
    const tcemu_model *model;
    const char *last_instruction; /* The last name that the reader has checked. */
    const char *like;             /* The card whose built-in table fills the gaps, or NULL. */
    bool is_twin;                 /* That card is known to choose as this one does, in the gaps. */
    TCEMU_LIST_OF(tcemu_recipe) recipes;
    TCEMU_LIST_OF(uint32_t) points;
    TCEMU_LIST_OF(tcemu_range) point_lists;
    TCEMU_LIST_OF(tcemu_call_kind) kinds;
    TCEMU_LIST_OF(tcemu_table_line) lines;
    TCEMU_LIST_OF(tcemu_table_tree) trees;
    TCEMU_LIST_OF(tcemu_table_section) sections;
    struct tcemu_plan_table *older;
} tcemu_plan_table;

/* The tables in models/cublas, then NULL. */
extern const char *const tcemu_builtin_tables[];

/* The one whose head has a `name` line for this GPU, or NULL. */
const char *tcemu_builtin_table(const char *gpu);

tcemu_status tcemu_plan_table_read(const char *text, size_t length, tcemu_plan_table **table,
                                   tcemu_error *error);

/* Frees the older ones too. */
void tcemu_plan_table_free(tcemu_plan_table *table);

/* Neighbouring points of a line that share a recipe. */
typedef struct tcemu_table_run {
    tcemu_range points; /* Within the line's list. */
    size_t recipe;
    const char *rest;
} tcemu_table_run;

/* Moves `run`, which starts as {0}, to the line's next. False after the last. */
bool tcemu_next_run(const tcemu_table_line *line, tcemu_table_run *run);

/* The recipe at the point with this index in a line's list. */
const tcemu_recipe *tcemu_plan_table_recipe(const tcemu_plan_table *table,
                                            const tcemu_table_line *line, size_t index);

#endif
