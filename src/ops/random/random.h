/* The plans and the arguments of the random operators, for the code that chooses among them. */
#ifndef TCEMU_OPS_RANDOM_RANDOM_H
#define TCEMU_OPS_RANDOM_RANDOM_H

#include "ops/op_plan.h"
#include "ops/operands.h"

#include <tcemu/random.h>

/* Which Philox words each element gets. plans.c describes the fields.
 *
 * Each thread reads its own subsequence from the generator's offset, in blocks of four words. With
 * T threads, a vector of 1 and one word an element, element i takes word i / T % 4 of block i / 4T
 * of subsequence i % T. The offset then moves by four words for each block that a thread read. */
typedef struct tcemu_stream_plan {
    int threads, vector, words, advance, launch_limit;
} tcemu_stream_plan;

typedef struct tcemu_permutation_plan {
    int threads, launch_limit, key_bits;
} tcemu_permutation_plan;

typedef struct tcemu_multinomial_plan {
    int sum_threads, sample_threads, row_blocks;
} tcemu_multinomial_plan;

extern const tcemu_op_kind tcemu_random_plans, tcemu_random_integers_plans, tcemu_dropout_plans,
    tcemu_permutation_plans, tcemu_multinomial_plans;

/* Each copies a caller's arguments, and checks all but their addresses. */
tcemu_status tcemu_random_read(const tcemu_random_args *given, tcemu_random_args *args,
                               tcemu_error *error);
tcemu_status tcemu_random_integers_read(const tcemu_random_integers_args *given,
                                        tcemu_random_integers_args *args, tcemu_error *error);
tcemu_status tcemu_permutation_read(const tcemu_permutation_args *given,
                                    tcemu_permutation_args *args, tcemu_error *error);
tcemu_status tcemu_dropout_read(const tcemu_dropout_args *given, tcemu_dropout_args *args,
                                tcemu_error *error);
tcemu_status tcemu_multinomial_read(const tcemu_multinomial_args *given,
                                    tcemu_multinomial_args *args, tcemu_error *error);

#endif
