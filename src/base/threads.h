/* Threads that live for one call, so that nothing is left over to break after fork(). The library
 * uses them through base/run.h. */
#ifndef TCEMU_BASE_THREADS_H
#define TCEMU_BASE_THREADS_H

#include <tcemu/status.h>

/* `requested`, or if that is 0, $TCEMU_THREADS, or else the CPUs in the affinity mask. */
tcemu_status tcemu_thread_limit(int requested, int *limit, tcemu_error *error);

/* Runs work(context, 0) here and work(context, i) on up to `count - 1` more threads, fewer if some
 * cannot be started. While it waits for them it calls idle(context) now and then. Returns how many
 * ran. */
int tcemu_run_threads(int count, void (*work)(void *context, int index),
                      void (*idle)(void *context), void *context);

#endif
