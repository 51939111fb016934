/* A plan as plain data, and what the driver asks of it. */
#ifndef TCEMU_OPS_GEMM_PLAN_H
#define TCEMU_OPS_GEMM_PLAN_H

#include "ops/gemm/tile_product.h"

typedef enum tcemu_reduction {
    TCEMU_REDUCE_IN_ORDER,
    TCEMU_REDUCE_PAIRWISE,
    TCEMU_REDUCE_BUTTERFLY,
    TCEMU_REDUCE_PAIRED_BUTTERFLY,
    TCEMU_REDUCE_BUFFERED,
    TCEMU_REDUCE_BLOCK,
    TCEMU_REDUCE_SERIAL
} tcemu_reduction;

typedef enum tcemu_split_share {
    TCEMU_SHARE_UP,
    TCEMU_SHARE_DOWN,
    TCEMU_SHARE_EVEN
} tcemu_split_share;

typedef enum tcemu_chain_start {
    TCEMU_START_FROM_C,
    TCEMU_START_FROM_ZERO,
    TCEMU_START_FROM_MINUS_ZERO /* A first product then keeps the sign of its zero. */
} tcemu_chain_start;

typedef enum tcemu_scale_order {
    TCEMU_SCALE_BY_PRODUCT,
    TCEMU_SCALE_A_FIRST,
    TCEMU_SCALE_B_FIRST
} tcemu_scale_order;

typedef enum tcemu_addend_join {
    TCEMU_ADD_SUM_FUSED,
    TCEMU_ADD_ADDEND_FUSED,
    TCEMU_ADD_SEPARATE,
    TCEMU_ADD_ROUNDED
} tcemu_addend_join;

enum {
    TCEMU_MAX_SPLITS = 4096,
    TCEMU_MAX_LANES = 1024
};

/* docs/reference/plans.md defines each parameter. Every field is as wide as an int, and a zero in
 * one that counts elements stands for its word, such as "none". */
struct tcemu_plan {
    tcemu_input_rules inputs;
    tcemu_chain_start start;
    int leftover_first, tile;
    int promotion;

    int splits, split_chunk, split_grain, aligned_grain;
    tcemu_split_share split_share;
    int splits_interleave, partials_as_output;
    tcemu_reduction reduction;
    int buffers;

    int wave, block_rows, block_columns, blocks_run_down;

    int lanes, lane_run, lane_run_limit;
    tcemu_reduction lane_reduction;

    tcemu_scale_order scale_order;
    tcemu_addend_join c_join, bias_join;
    tcemu_overflow output_overflow;
};

extern const tcemu_plan tcemu_bare_plan, tcemu_chain_plan;

/* Refuses a product that the plan cannot run. The arguments have been checked. */
tcemu_status tcemu_plan_check(const tcemu_plan *plan, const tcemu_unit *unit,
                              const tcemu_gemm_args *args, tcemu_error *error);

/* The format that C is rounded to, or TCEMU_NO_FORMAT if it is not read. */
tcemu_format tcemu_plan_c_format(const tcemu_plan *plan, const tcemu_unit *unit,
                                 const tcemu_gemm_args *args);

/* How many tiles of values tcemu_plan_run needs. */
size_t tcemu_plan_buffers(const tcemu_plan *plan, const tcemu_unit *unit,
                          const tcemu_gemm_args *args);

typedef struct tcemu_watch tcemu_watch;

/* Computes and stores one tile of D, by the plan in `args`. `buffers` holds the tiles of values,
 * one after another. `watch` may be NULL. False if the work is to stop. */
bool tcemu_plan_run(const tcemu_gemm_args *args, tcemu_worker *worker, const tcemu_tile *tile,
                    void *buffers, const tcemu_watch *watch);

#endif
