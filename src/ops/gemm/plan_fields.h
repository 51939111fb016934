/* The parameters that order a sum, for the table of any struct that begins with a tcemu_plan. */
#ifndef TCEMU_OPS_GEMM_PLAN_FIELDS_H
#define TCEMU_OPS_GEMM_PLAN_FIELDS_H

#include "base/fields.h"
#include "ops/gemm/plan.h"

enum {
    LONGEST = 1 << 30
};

#define TREES "in-order", "pairwise", "butterfly", "paired-butterfly", "buffered", "block"
static const char *const reductions[] = {TREES, "serial", NULL};
static const char *const lane_reductions[] = {TREES, NULL};
static const char *const leftovers[] = {"last", "first", NULL};
static const char *const shares[] = {"up", "down", "even", NULL};
static const char *const layouts[] = {"contiguous", "interleaved", NULL};
static const char *const block_orders[] = {"across", "down", NULL};
static const char *const partials[] = {"full", "output", NULL};

#define CHOICE(name, field, choices, help)                                                         \
    {                                                                                              \
        {name, help, choices, 0, 0, NULL}, offsetof(tcemu_plan, field), 0, choices                 \
    }
#define COUNT(field, maximum, word, help)                                                          \
    TCEMU_INTEGER_FIELD(tcemu_plan, field, 1, maximum, word, 0, help)

#define TCEMU_INPUT_FIELDS                                                                         \
    CHOICE("input_rounding", inputs.rounding, tcemu_rounding_names,                                \
           "how A and B are rounded to the unit's formats, other than tf32"),                      \
        CHOICE("tf32_rounding", inputs.tf32_rounding, tcemu_rounding_names,                        \
               "how f32 data is rounded to tf32"),                                                 \
        CHOICE("input_overflow", inputs.overflow, tcemu_overflow_names,                            \
               "what an input too large for the unit's format becomes")

#define TCEMU_ORDER_FIELDS                                                                         \
    CHOICE("leftover", leftover_first, leftovers,                                                  \
           "where in a chain the k that fill no whole tile are taken"),                            \
        COUNT(tile, LONGEST, NULL, "the k in a tile, for leftover=first"),                         \
        COUNT(promotion, LONGEST, "none", "the k after which a chain is added to an f32 total"),   \
        COUNT(splits, TCEMU_MAX_SPLITS, NULL, "the parts into which k is split"),                  \
        COUNT(split_chunk, LONGEST, "none", "the k in each part, in place of a number of splits"), \
        COUNT(split_grain, LONGEST, "step", "a part is a whole number of this many k"),            \
        COUNT(aligned_grain, LONGEST, "none", "takes the place of split_grain if it divides k"),   \
        CHOICE("split_share", split_share, shares,                                                 \
               "how k is shared among the parts, in whole grains"),                                \
        CHOICE("split_layout", splits_interleave, layouts,                                         \
               "whether a part is one stretch of k, or takes grains in turn"),                     \
        CHOICE("partials", partials_as_output, partials,                                           \
               "whether each part's sum is rounded to the output's format"),                       \
        CHOICE("reduction", reduction, reductions, "the order in which the parts are added"),      \
        COUNT(buffers, TCEMU_MAX_SPLITS, "half", "the sums that a buffered reduction keeps"),      \
        COUNT(lanes, TCEMU_MAX_LANES, NULL,                                                        \
              "the threads that share one part, each with its own sum"),                           \
        COUNT(lane_run, LONGEST, "even", "the consecutive k that a lane takes at its turn"),       \
        COUNT(lane_run_limit, LONGEST, "none", "the most that an even share may be"),              \
        CHOICE("lane_reduction", lane_reduction, lane_reductions,                                  \
               "the order in which the lanes are added")

#define TCEMU_WAVE_FIELDS                                                                          \
    COUNT(wave, LONGEST, "none",                                                                   \
          "the blocks that run at once. Only a last, partial wave is split"),                      \
        COUNT(block_rows, LONGEST, NULL, "the rows of outputs in such a block"),                   \
        COUNT(block_columns, LONGEST, NULL, "its columns"),                                        \
        CHOICE("block_order", blocks_run_down, block_orders,                                       \
               "the way in which blocks are first counted")

#endif
