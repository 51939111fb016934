/* Random integers, and the permutation that sorting them gives. */
#include "base/sizes.h"
#include "ops/key_order.h"
#include "ops/random/stream.h"

#include <stdlib.h>

static tcemu_status check_values(const int64_t *values, size_t count, tcemu_error *error)
{
    if (count > PTRDIFF_MAX / sizeof *values)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%zu values do not fit in memory", count);
    return values || !count ? TCEMU_OK : TCEMU_FAIL(error, TCEMU_INVALID, "values is missing");
}

tcemu_status tcemu_random_integers_read(const tcemu_random_integers_args *given,
                                        tcemu_random_integers_args *args, tcemu_error *error)
{
    const tcemu_op_signature signature = {"tcemu_random_integers_args", sizeof *args, NULL, 0};
    TCEMU_TRY(tcemu_op_read_args(&signature, given, args, error));
    if (args->element_bytes < 1 || args->element_bytes > 8)
        return TCEMU_FAIL(error, TCEMU_INVALID, "element_bytes must be from 1 to 8, not %d",
                          args->element_bytes);
    return TCEMU_OK;
}

static void draw_integers(const tcemu_stream *stream, const tcemu_draws *draws)
{
    const tcemu_random_integers_args *args = stream->args;
    for (size_t i = 0; i < draws->count; i++) {
        uint64_t bits = draws->words[draws->component][i];
        if (stream->plan.words == 2)
            bits = bits << 32 | draws->words[draws->component + 1][i];
        /* With every integer to draw from, the bits are the value. */
        args->values[draws->first + i] =
            (int64_t)(args->range ? bits % args->range + (uint64_t)args->least : bits);
    }
}

tcemu_status tcemu_random_integers(const tcemu_op_choice *choice,
                                   const tcemu_random_integers_args *given,
                                   const tcemu_context *context, tcemu_error *error)
{
    tcemu_random_integers_args args;
    TCEMU_TRY(tcemu_random_integers_read(given, &args, error));
    TCEMU_TRY(check_values(args.values, args.length, error));
    tcemu_stream stream = {.count = args.length, .use = draw_integers, .args = &args};
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_random_integers_plans, &stream.plan, error));
    return tcemu_stream_run(&stream, args.generator, context, error);
}

tcemu_status tcemu_permutation_read(const tcemu_permutation_args *given,
                                    tcemu_permutation_args *args, tcemu_error *error)
{
    const tcemu_op_signature signature = {"tcemu_permutation_args", sizeof *args, NULL, 0};
    return tcemu_op_read_args(&signature, given, args, error);
}

/* Sorting leaves equal keys in order, so each run of them is shuffled by Fisher and Yates's method,
 * on the subsequence that has the number of its first place. */
static void shuffle_ties(tcemu_keyed *items, size_t count, tcemu_generator generator)
{
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && items[end].key == items[first].key)
            end++;
        for (size_t last = end - 1, drawn = 0; last > first; last--, drawn++) {
            philox_block block =
                philox(generator.seed, first, (generator.offset + drawn) / PHILOX_WORDS);
            size_t other = first + block.word[drawn % PHILOX_WORDS] % (last - first + 1);
            tcemu_keyed held = items[last];
            items[last] = items[other];
            items[other] = held;
        }
    }
}

/* Replaces the keys in `values` with the order that sorts their low bits. */
static tcemu_status order_keys(int64_t *values, size_t count, int key_bits,
                               tcemu_generator generator, tcemu_error *error)
{
    tcemu_keyed *items = calloc(count, sizeof *items);
    if (!items)
        return TCEMU_OUT_OF_MEMORY(error);
    uint64_t sign = UINT64_C(1) << (key_bits <= 32 ? 31 : 63), mask = UINT64_MAX >> (64 - key_bits);
    for (size_t i = 0; i < count; i++)
        items[i] = (tcemu_keyed){((uint64_t)values[i] ^ sign) & mask, i};
    tcemu_status status = tcemu_sort_by_key(items, count, error);
    if (status == TCEMU_OK) {
        shuffle_ties(items, count, generator);
        for (size_t i = 0; i < count; i++)
            values[i] = (int64_t)items[i].position;
    }
    free(items);
    return status;
}

tcemu_status tcemu_permutation(const tcemu_op_choice *choice, const tcemu_permutation_args *given,
                               const tcemu_context *context, tcemu_error *error)
{
    tcemu_permutation_args args;
    tcemu_permutation_plan plan;
    TCEMU_TRY(tcemu_permutation_read(given, &args, error));
    TCEMU_TRY(check_values(args.values, args.length, error));
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_permutation_plans, &plan, error));
    TCEMU_TRY(tcemu_generator_check(args.generator, error));

    bool is_narrow = plan.key_bits <= 32;
    const tcemu_random_integers_args keys = {.values = args.values,
                                             .least = is_narrow ? INT32_MIN : INT64_MIN,
                                             .range = is_narrow ? UINT32_MAX : UINT64_MAX};
    tcemu_stream stream = {.plan = {.threads = plan.threads,
                                    .vector = 1,
                                    .words = 2,
                                    .launch_limit = plan.launch_limit},
                           .count = args.length,
                           .use = draw_integers,
                           .args = &keys};
    tcemu_generator moved = *args.generator;
    TCEMU_TRY(tcemu_stream_run(&stream, &moved, context, error));
    if (args.length)
        TCEMU_TRY(order_keys(args.values, args.length, plan.key_bits, moved, error));
    args.generator->offset = moved.offset + tcemu_round_up(args.length, PHILOX_WORDS);
    return TCEMU_OK;
}
