/* Deals Philox's words to elements as a card's threads take them, and hands them on in runs. */
#ifndef TCEMU_OPS_RANDOM_STREAM_H
#define TCEMU_OPS_RANDOM_STREAM_H

#include "base/run.h"
#include "ops/floats.h"
#include "ops/random/kernel/kernel.h"
#include "ops/random/random.h"

#include <string.h>

#define TCEMU_RANDOM_FORMATS (TCEMU_FLOATS | TCEMU_ONLY(TCEMU_F64))

typedef struct tcemu_stream tcemu_stream;

/* Threads call it side by side, and each element is in one run. */
typedef void (*tcemu_draws_use)(const tcemu_stream *stream, const tcemu_draws *draws);

struct tcemu_stream {
    tcemu_stream_plan plan;
    size_t count;
    tcemu_draws_use use;
    const void *args; /* For `use`. */
    /* tcemu_stream_run sets these. */
    const tcemu_random_kernel *kernel;
    const tcemu_floats_kernel *floats;
};

tcemu_status tcemu_generator_check(const tcemu_generator *generator, tcemu_error *error);

/* Draws for every element, in a run of its own. The generator moves only if that succeeds. */
tcemu_status tcemu_stream_run(tcemu_stream *stream, tcemu_generator *generator,
                              const tcemu_context *context, tcemu_error *error);

/* The address of an element of a tensor with one axis. */
static inline char *tcemu_vector_element(const tcemu_tensor *vector, size_t index)
{
    return tcemu_tensor_slice(vector, 1, index);
}

#endif
