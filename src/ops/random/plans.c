/* The parameters of the random operators' plans. */
#include "ops/random/random.h"

#include <limits.h>

#define COUNT_FIELD(type, field, most, help)                                                       \
    TCEMU_INTEGER_FIELD(type, field, 1, most, NULL, 0, help)
#define THREADS_FIELD(type)                                                                        \
    COUNT_FIELD(type, threads, INT_MAX, "the most threads, each with its own Philox subsequence")
#define LIMIT_FIELD(type)                                                                          \
    TCEMU_INTEGER_FIELD(type, launch_limit, 1, INT_MAX, "none", 0,                                 \
                        "more elements than this are halved, and each part draws for itself")

static const tcemu_field stream_fields[] = {
    THREADS_FIELD(tcemu_stream_plan),
    COUNT_FIELD(tcemu_stream_plan, vector, 8, "the adjacent elements that a thread takes at once"),
    COUNT_FIELD(tcemu_stream_plan, words, 2, "the 32-bit words that make one element"),
    TCEMU_INTEGER_FIELD(tcemu_stream_plan, advance, 4, INT_MAX, "drawn", 0,
                        "the words by which the generator's offset moves"),
    LIMIT_FIELD(tcemu_stream_plan),
};
static const tcemu_stream_plan stream_defaults = {.threads = 256, .vector = 1, .words = 1};

TCEMU_OP_KIND(random, stream_fields, stream_defaults);
TCEMU_OP_KIND(random_integers, stream_fields, stream_defaults);
TCEMU_OP_KIND(dropout, stream_fields, stream_defaults);

static const tcemu_field permutation_fields[] = {
    THREADS_FIELD(tcemu_permutation_plan),
    LIMIT_FIELD(tcemu_permutation_plan),
    COUNT_FIELD(tcemu_permutation_plan, key_bits, 64, "the low bits of the keys that are sorted"),
};
static const tcemu_permutation_plan permutation_defaults = {.threads = 256, .key_bits = 64};

TCEMU_OP_KIND(permutation, permutation_fields, permutation_defaults);

static const tcemu_field multinomial_fields[] = {
    COUNT_FIELD(tcemu_multinomial_plan, sum_threads, 1024, "the threads that share a row's sum"),
    COUNT_FIELD(tcemu_multinomial_plan, sample_threads, 1024, "the threads of a block of samples"),
    COUNT_FIELD(tcemu_multinomial_plan, row_blocks, INT_MAX, "the most rows sampled side by side"),
};
static const tcemu_multinomial_plan multinomial_defaults = {32, 128, 65535};

TCEMU_OP_KIND(multinomial, multinomial_fields, multinomial_defaults);
