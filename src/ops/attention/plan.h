/* The order of an attention kernel's arithmetic. plan.c says what each field is. */
#ifndef TCEMU_OPS_ATTENTION_PLAN_H
#define TCEMU_OPS_ATTENTION_PLAN_H

#include "ops/attention/dropout.h"
#include "ops/gemm/operands.h"
#include "ops/op_plan.h"

enum {
    TCEMU_MOST_KEY_TILE = 256,
    TCEMU_MOST_KEY_WARPS = 8,
    TCEMU_MOST_KEY_SPLITS = 128
};

/* With S a score, b its mask and r = scale * log2(e), what exp2 is given before the peak is taken
 * off. */
typedef enum tcemu_score_scaling {
    TCEMU_SCALE_FOLDED,  /* S * r, or with a mask as the next. */
    TCEMU_SCALE_FUSED,   /* fma(S, scale, b) * log2(e) */
    TCEMU_SCALE_SEPARATE /* (S * scale + b) * log2(e) */
} tcemu_score_scaling;

/* Which of each 32 keys a thread holds. */
typedef enum tcemu_score_layout {
    TCEMU_LAYOUT_MMA,   /* Four threads have two of each eight. */
    TCEMU_LAYOUT_VOLTA, /* Four threads, as mma.m8n8k4 leaves them. */
    TCEMU_LAYOUT_SCALAR /* Eight threads have four each. */
} tcemu_score_layout;

/* How a block's weights reach a row's sum, l, which is first to be multiplied by a factor, f. */
typedef enum tcemu_weight_sums {
    TCEMU_SUM_BY_BLOCK, /* Each thread has an l, and takes fma(l, f, its sum of the block). */
    TCEMU_SUM_RUNNING,  /* Each thread takes fma(l, f, its first weight), and adds the rest. */
    TCEMU_SUM_BY_WARP   /* The row has one l, and to l * f each warp's sum is added in turn. */
} tcemu_weight_sums;

typedef enum tcemu_output_sums {
    TCEMU_OUTPUT_CHAINED, /* The output is rescaled, and the block's product continues it. */
    TCEMU_OUTPUT_BY_WARP, /* So, but each warp has an output for its own keys. */
    TCEMU_OUTPUT_ADDED    /* The block's product starts from zero, and is added afterwards. */
} tcemu_output_sums;

/* With m the peak times log2(e), and l the sum. */
typedef enum tcemu_log_sum {
    TCEMU_LOG_PEAK_FUSED,     /* fma(m, ln 2, lg2(l) * ln 2) */
    TCEMU_LOG_SUM_FUSED,      /* fma(lg2(l), ln 2, m * ln 2) */
    TCEMU_LOG_FROM_RAW_PEAK,  /* fma(the largest S, scale, lg2(l) * ln 2) */
    TCEMU_LOG_FULL_PRECISION, /* m / log2(e) + logf(l) */
} tcemu_log_sum;

typedef enum tcemu_split_join {
    TCEMU_JOIN_BY_LOG_SUMS, /* Splits are runs of blocks, normalised each by itself. */
    TCEMU_JOIN_ONLINE       /* Splits take every n-th block, and are joined as blocks are. */
} tcemu_split_join;

typedef struct tcemu_attention_plan {
    int query_tile, key_tile, descending, stops_at_diagonal;
    tcemu_rounding input_rounding, tf32_rounding;
    int three_tf32;
    tcemu_score_scaling scaling;
    int raw_peak, fast_math;
    int warps, first_warp;
    tcemu_score_layout layout;
    tcemu_weight_sums weight_sums;
    int far_threads_first;
    tcemu_output_sums output_sums;
    tcemu_log_sum log_sum;
    int splits;
    tcemu_split_join join;
    int join_threads;
    tcemu_dropout_rule dropout;
} tcemu_attention_plan;

extern const tcemu_op_kind tcemu_attention_plans;

/* Reads a caller's plan, and checks that its values fit together. */
tcemu_status tcemu_attention_plan_read(const tcemu_op_choice *choice, tcemu_attention_plan *plan,
                                       tcemu_error *error);

#endif
