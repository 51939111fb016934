/* The order of a backward attention kernel's arithmetic. plan.c says what each field is. */
#ifndef TCEMU_OPS_ATTENTION_BACKWARD_PLAN_H
#define TCEMU_OPS_ATTENTION_BACKWARD_PLAN_H

#include "ops/attention/dropout.h"
#include "ops/gemm/operands.h"
#include "ops/op_plan.h"

enum {
    TCEMU_MOST_BACKWARD_TILE = 256,
    TCEMU_MOST_DOT_THREADS = 32
};

/* The order in which a tile of keys takes the tiles of queries that see it. */
typedef enum tcemu_query_order {
    TCEMU_QUERIES_ASCENDING,
    TCEMU_QUERIES_DESCENDING,
    TCEMU_QUERIES_ROTATED /* Split s starts at the s-th, and goes round. */
} tcemu_query_order;

/* How the products of tiles make up one gradient. */
typedef enum tcemu_tile_sums {
    TCEMU_TILES_CHAINED, /* Each continues the chain of the one before. */
    TCEMU_TILES_ADDED,   /* Each starts from zero, and is added to the total. */
    TCEMU_TILES_BY_SPLIT /* So, but each split has a total, and those are added in order. */
} tcemu_tile_sums;

typedef struct tcemu_attention_backward_plan {
    tcemu_dropout_rule formulas; /* Whose they are. Each kernel has its own dropout too. */
    int query_tile, key_tile, splits;
    tcemu_query_order query_order;
    tcemu_tile_sums over_queries, over_keys;
    int dot_threads, dot_run, dot_pairs, dot_far_first;
    tcemu_rounding input_rounding, tf32_rounding;
    int three_tf32;
} tcemu_attention_backward_plan;

extern const tcemu_op_kind tcemu_attention_backward_plans;

#endif
