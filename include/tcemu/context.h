/* How an operator is run on this CPU. Nothing here changes a bit of a result. */
#ifndef TCEMU_CONTEXT_H
#define TCEMU_CONTEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <tcemu/status.h>

TCEMU_BEGIN_DECLS

#define TCEMU_MAX_THREADS 1024

/* Called on the caller's thread every few milliseconds of work. Returning false cancels. */
typedef bool (*tcemu_progress)(void *context, double fraction_done);

/* Threads that wait from one call to the next, so that calls of some microseconds gain from them
 * too. It starts them as calls need them. Any calls may name it at once: one gets its threads, and
 * the others start their own. After fork(), the child's copy starts new ones. */
typedef struct tcemu_team tcemu_team;

TCEMU_API tcemu_status tcemu_team_create(tcemu_team **team, tcemu_error *error);
/* Ends its threads, unless a call is using them. The next call starts others. */
TCEMU_API void tcemu_team_end_threads(tcemu_team *team);
TCEMU_API void tcemu_team_free(tcemu_team *team);

/* Set `size` to the struct's. All zero are the defaults, and so is a NULL pointer to one. */
typedef struct tcemu_context {
    size_t size;
    int threads;        /* At most. 0 for $TCEMU_THREADS, or else the CPU affinity mask. */
    const char *kernel; /* NULL for $TCEMU_KERNEL, or else the fastest. */
    tcemu_progress progress;
    void *progress_context;
    tcemu_team *team; /* NULL for threads that are started and joined within the call. */
} tcemu_context;

/* The kernels that this CPU can run, fastest first and "scalar" last, then NULL. */
TCEMU_API const char *tcemu_kernel_name(size_t index);

TCEMU_END_DECLS
#endif
