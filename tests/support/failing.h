/* Makes allocation and thread creation fail. A suite that uses this must be linked with --wrap for
 * each function that failing.c wraps. */
#ifndef TCEMU_TESTS_FAILING_H
#define TCEMU_TESTS_FAILING_H

#include "support/harness.h"

#include <stdatomic.h>

extern struct failing {
    atomic_bool watching; /* A job clears it before it checks its own results. */
    atomic_long calls, live;
    long first_failure, last_failure;
    bool no_threads;
} failing;

typedef tcemu_status (*failing_job)(void *context);

/* Fails the calls numbered from `first` to `last`. The job must leak nothing, and either succeed or
 * say in test_error that memory ran out. */
tcemu_status run_failing(failing_job run, void *context, long first, long last);

/* Fails each call alone, and then with all that follow it. */
void fail_each_call(failing_job run, void *context);

/* The same for only the first `count` calls and the last `count`. */
void fail_outer_calls(failing_job run, void *context, long count);

#endif
