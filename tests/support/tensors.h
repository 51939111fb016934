/* Random tensors for the tests of operators, and a check that every kernel gives the same bits. */
#ifndef TCEMU_TESTS_SUPPORT_TENSORS_H
#define TCEMU_TESTS_SUPPORT_TENSORS_H

#include "support/harness.h"

enum {
    ARENA_BYTES = 1 << 20
};

/* Holds a test's inputs and results, so that all of them can be compared at once. */
typedef struct arena {
    uint64_t random;
    size_t used;
    _Alignas(64) char bytes[ARENA_BYTES];
} arena;

/* The test's one arena, emptied. */
arena *arena_seeded(uint64_t seed);

/* From 1 to `most`. */
size_t arena_size(arena *from, size_t most);

void *arena_take(arena *from, size_t bytes);

/* Values from -1 to 3, and for a vector from 1. With `channels_last`, axis 1 is the innermost. */
tcemu_tensor arena_tensor(arena *from, tcemu_format format, int rank, const size_t *shape,
                          bool channels_last);
tcemu_tensor arena_vector(arena *from, tcemu_format format, size_t length);

static inline tcemu_tensor vector_of(void *data, tcemu_format format, size_t length)
{
    return (tcemu_tensor){.data = data, .format = format, .rank = 1, .shape = {length}};
}

/* Runs `work` from the arena's present state on each kernel, with a different count of threads each
 * time, and fails unless all leave the same bytes and those are not the ones it began with. */
void require_kernels_alike(arena *from, tcemu_status (*work)(const void *, const tcemu_context *),
                           const void *call);

/* Kept for the whole test. */
const tcemu_card *h100(void);

/* Defines run_NAME, which runs an operator's arguments as an H100 would. */
#define RUN_AS_H100(name)                                                                          \
    static tcemu_status run_##name(const void *args, const tcemu_context *context)                 \
    {                                                                                              \
        tcemu_op_choice choice;                                                                    \
        tcemu_status status = tcemu_##name##_choose(h100(), NULL, args, &choice, &test_error);     \
        return status == TCEMU_OK ? tcemu_##name(&choice, args, context, &test_error) : status;    \
    }

#endif
