#include "support/failing.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>

struct failing failing;

static bool fails(void)
{
    if (!failing.watching)
        return false;
    long call = failing.calls++;
    return call >= failing.first_failure && call <= failing.last_failure;
}

static void *counted(void *memory)
{
    failing.live += failing.watching && memory;
    return memory;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size)
{
    return fails() ? NULL : counted(__real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return fails() ? NULL : counted(__real_calloc(count, size));
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size)
{
    return fails() ? NULL : counted(__real_aligned_alloc(alignment, size));
}

WRAP(void *, realloc, void *memory, size_t size)
{
    if (fails())
        return NULL;
    return memory ? __real_realloc(memory, size) : counted(__real_realloc(NULL, size));
}

WRAP(char *, strndup, const char *text, size_t length)
{
    return fails() ? NULL : counted(__real_strndup(text, length));
}

WRAP(void, free, void *memory)
{
    failing.live -= failing.watching && memory;
    __real_free(memory);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
     void *context)
{
    bool refused = fails() || (failing.watching && failing.no_threads);
    return refused ? EAGAIN : __real_pthread_create(thread, attributes, run, context);
}
/* NOLINTEND(bugprone-reserved-identifier) */

tcemu_status run_failing(failing_job run, void *context, long first, long last)
{
    failing.calls = failing.live = 0;
    failing.first_failure = first;
    failing.last_failure = last;
    test_error.message[0] = '\0';
    failing.watching = true;
    tcemu_status status = run(context);
    failing.watching = false;
    REQUIRE(failing.live == 0, "%ld blocks leaked when call %ld failed", failing.live, first);
    REQUIRE(status == TCEMU_OK ||
                (status == TCEMU_NO_MEMORY && strstr(test_error.message, "memory")),
            "status %d (%s) when call %ld failed", status, test_error.message, first);
    return status;
}

void fail_outer_calls(failing_job run, void *context, long count)
{
    REQUIRE_OK(run_failing(run, context, -1, -1));
    long calls = failing.calls;
    int refusals = 0;
    for (long call = 0; call < calls; call++) {
        if (call >= count && calls - call > count)
            continue;
        refusals += run_failing(run, context, call, call) != TCEMU_OK;
        refusals += run_failing(run, context, call, calls) != TCEMU_OK;
    }
    REQUIRE(refusals > 0, "no failure was felt in %ld calls", calls);
}

void fail_each_call(failing_job run, void *context)
{
    fail_outer_calls(run, context, LONG_MAX);
}
