/* Threads: those of a caller's team, or else some that live for one job. The library uses them
 * through base/run.h. */
#ifndef TCEMU_BASE_THREADS_H
#define TCEMU_BASE_THREADS_H

#include <tcemu/context.h>

/* `requested`, or if that is 0, $TCEMU_THREADS, or else the CPUs in the affinity mask. */
tcemu_status tcemu_thread_limit(int requested, int *limit, tcemu_error *error);

typedef struct tcemu_shared_work {
    /* Returns when nothing is left to begin. So a thread that comes late need not call it. */
    void (*work)(void *context, bool is_caller);
    void (*idle)(void *context); /* Called now and then while the caller waits for the others. */
    void *context;
} tcemu_shared_work;

/* Runs the work here and offers it to `count - 1` more threads, or fewer if some cannot be started.
 * Returns how many that makes. `team` may be NULL. */
int tcemu_run_threads(tcemu_team *team, int count, const tcemu_shared_work *shared);

#endif
