#include "ops/norm/plans.h"

#include "ops/lines/lines.h"

#define COUNT(type, field, least, most, help)                                                      \
    TCEMU_INTEGER_FIELD(tcemu_##type##_plan, field, least, most, NULL, 0, help)
#define WARPS(type, field, help) COUNT(type, field, TCEMU_WARP_THREADS, TCEMU_BLOCK_THREADS, help)
#define SWITCH(type, field, help)                                                                  \
    TCEMU_CHOICE_FIELD(tcemu_##type##_plan, field, tcemu_boolean_names, help)

static const tcemu_field layer[] = {
    WARPS(layer_norm, threads, "threads that share a row, a power of two"),
    COUNT(layer_norm, vector, 1, 16, "neighbouring elements that a thread takes at a time"),
    SWITCH(layer_norm, vectorized,
           "multiply by the reciprocals of counts, and for RMS norm add plain squares")};
static const tcemu_layer_norm_plan layer_defaults = {128, 4, true};
TCEMU_OP_KIND(layer_norm, layer, layer_defaults);

static const tcemu_field layer_backward[] = {
    WARPS(layer_norm_backward, threads, "threads that share a row for dx, a power of two"),
    COUNT(layer_norm_backward, vector, 1, 16, "neighbouring elements that one takes at a time"),
    COUNT(layer_norm_backward, row_blocks, 1, 65535, "blocks that each give partial sums"),
    COUNT(layer_norm_backward, row_threads, 1, TCEMU_WARP_THREADS,
          "threads of a block that share a column for dweight and dbias, a power of two"),
    COUNT(layer_norm_backward, rows_per_thread, 1, 1024, "rows that one takes at a time")};
static const tcemu_layer_norm_backward_plan layer_backward_defaults = {128, 4, 1, 1, 8};
TCEMU_OP_KIND(layer_norm_backward, layer_backward, layer_backward_defaults);

static const tcemu_field group[] = {
    WARPS(group_norm, threads, "threads that share a group, a power of two"),
    SWITCH(group_norm, folded, "fold the statistics, weight and bias into one factor and offset")};
static const tcemu_group_norm_plan group_defaults = {512, true};
TCEMU_OP_KIND(group_norm, group, group_defaults);

static const tcemu_field group_backward[] = {
    WARPS(group_norm_backward, length_threads, "threads that share a channel, a power of two"),
    WARPS(group_norm_backward, channel_threads, "threads that share a group, a power of two"),
    COUNT(group_norm_backward, batch_threads, 1, TCEMU_BLOCK_THREADS,
          "threads that share the batch for dweight and dbias, a power of two"),
    SWITCH(group_norm_backward, pointwise, "the formulas for channels of one element")};
static const tcemu_group_norm_backward_plan group_backward_defaults = {512, 32, 1, false};
TCEMU_OP_KIND(group_norm_backward, group_backward, group_backward_defaults);

static const tcemu_field weight[] = {COUNT(weight_norm, threads, 1, TCEMU_BLOCK_THREADS,
                                           "threads that share a row, a power of two")};
static const tcemu_weight_norm_plan weight_defaults = {256};
TCEMU_OP_KIND(weight_norm, weight, weight_defaults);
TCEMU_OP_KIND(weight_norm_backward, weight, weight_defaults);
