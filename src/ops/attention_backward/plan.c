#include "ops/attention_backward/plan.h"

#include "format/formats.h"

#include <tcemu/attention_backward.h>

#define CHOICE(field, choices, help)                                                               \
    TCEMU_CHOICE_FIELD(tcemu_attention_backward_plan, field, choices, help)
#define COUNT(field, maximum, word, help)                                                          \
    TCEMU_INTEGER_FIELD(tcemu_attention_backward_plan, field, 1, maximum, word, 0, help)

static const char *const query_orders[] = {"ascending", "descending", "rotated", NULL};
static const char *const sums_over_queries[] = {"chained", "added", NULL};
static const char *const sums_over_keys[] = {"chained", "added", "by-split", NULL};

static const tcemu_field fields[] = {
    CHOICE(formulas, tcemu_dropout_rule_names,
           "whose steps make the weights, their dropout and the scores' gradients"),
    COUNT(query_tile, TCEMU_MOST_BACKWARD_TILE, NULL, "the queries in a tile"),
    COUNT(key_tile, TCEMU_MOST_BACKWARD_TILE, NULL, "the keys in a tile"),
    COUNT(splits, 1 << 30, "each",
          "the blocks of threads that take a head's tiles of keys in turn"),
    CHOICE(query_order, query_orders, "the order in which a tile of keys takes the queries"),
    CHOICE(over_queries, sums_over_queries, "how tiles make up a key's and a value's gradient"),
    CHOICE(over_keys, sums_over_keys, "how tiles make up a query's gradient"),
    COUNT(dot_threads, TCEMU_MOST_DOT_THREADS, NULL,
          "the threads that share a row's sum of out * grad_out: a power of two"),
    COUNT(dot_run, 8, NULL, "the neighbours that such a thread takes at its turn"),
    CHOICE(dot_pairs, tcemu_boolean_names, "whether it first adds them in pairs"),
    CHOICE(dot_far_first, tcemu_boolean_names, "whether far threads are added before neighbours"),
    CHOICE(input_rounding, tcemu_rounding_names,
           "how operands are rounded to the unit's formats, other than tf32"),
    CHOICE(tf32_rounding, tcemu_rounding_names, "how f32 is rounded to tf32"),
    CHOICE(three_tf32, tcemu_boolean_names, "whether an f32 product is three tf32 products"),
};

static const tcemu_attention_backward_plan defaults = {
    .formulas = TCEMU_DROP_AS_EFFICIENT,
    .query_tile = 64,
    .key_tile = 64,
    .splits = 1,
    .dot_threads = 1,
    .dot_run = 1,
};

TCEMU_OP_KIND(attention_backward, fields, defaults);
