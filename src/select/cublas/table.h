/* A table of the plans that one card's library chose. docs/plans.md describes its text. */
#ifndef TCEMU_SELECT_CUBLAS_TABLE_H
#define TCEMU_SELECT_CUBLAS_TABLE_H

#include "ops/gemm/plan.h"

typedef enum tcemu_call_mode {
    TCEMU_CALL_PLAIN,
    TCEMU_CALL_BIAS,
    TCEMU_CALL_ADD,
    TCEMU_CALL_MV,
    TCEMU_CALL_FAST,
    TCEMU_CALL_FAST_BIAS,
    TCEMU_CALL_PROMOTED,
    TCEMU_CALL_PROMOTED_BIAS
} tcemu_call_mode;

typedef enum tcemu_call_scales {
    TCEMU_SCALES_NONE,
    TCEMU_SCALES_TENSOR,
    TCEMU_SCALES_ROW,
    TCEMU_SCALES_1X128,
    TCEMU_SCALES_128X128,
    TCEMU_SCALES_OTHER
} tcemu_call_scales;

enum {
    TCEMU_B_TRANSPOSED = 1,
    TCEMU_A_TRANSPOSED = 2
};

/* A call less its sizes. */
typedef struct tcemu_call_kind {
    tcemu_format format, output;
    tcemu_call_mode mode;
    int layout;
    tcemu_call_scales scales;
} tcemu_call_kind;

enum {
    TCEMU_SIZE_M,
    TCEMU_SIZE_N,
    TCEMU_SIZE_K,
    TCEMU_SIZE_BATCH,
    TCEMU_SIZES
};

typedef enum tcemu_recipe_unit {
    TCEMU_RECIPE_MATRIX, /* The instruction that the model's GEMMs use. */
    TCEMU_RECIPE_K8,
    TCEMU_RECIPE_FFMA
} tcemu_recipe_unit;

typedef struct tcemu_recipe {
    tcemu_plan plan;
    tcemu_recipe_unit unit;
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

/* Lines that hold for each of some kinds of call. */
typedef struct tcemu_table_section {
    tcemu_range kinds, lines;
} tcemu_table_section;

#define TCEMU_LIST_OF(type)                                                                        \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

typedef struct tcemu_table {
    char *text; /* A copy, cut into strings, into which the others point. */
    const char *device, *library;
    const char *like; /* The card whose built-in table fills the gaps, or NULL. */
    TCEMU_LIST_OF(tcemu_recipe) recipes;
    TCEMU_LIST_OF(uint32_t) points;
    TCEMU_LIST_OF(tcemu_range) point_lists;
    TCEMU_LIST_OF(tcemu_call_kind) kinds;
    TCEMU_LIST_OF(tcemu_table_line) lines;
    TCEMU_LIST_OF(tcemu_table_section) sections;
    struct tcemu_table *older;
} tcemu_table;

/* The tables in models/cublas, then NULL. */
extern const char *const tcemu_builtin_tables[];

/* The one whose head has a `name` line for this GPU, or NULL. */
const char *tcemu_builtin_table(const char *gpu);

tcemu_status tcemu_table_read(const char *text, size_t length, tcemu_table **table,
                              tcemu_error *error);

/* Frees the older ones too. */
void tcemu_table_free(tcemu_table *table);

/* The recipe at the point with this index in a line's list. */
const tcemu_recipe *tcemu_table_recipe(const tcemu_table *table, const tcemu_table_line *line,
                                       size_t index);

#endif
