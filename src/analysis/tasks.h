/* Long work in parts: on several threads, and with one measure of progress. */
#ifndef TCEMU_ANALYSIS_TASKS_H
#define TCEMU_ANALYSIS_TASKS_H

#include "base/phase.h"

#include <tcemu/gemm.h>

static inline tcemu_phase tcemu_whole_phase(const tcemu_gemm_args *args)
{
    return (tcemu_phase){args->progress, args->progress_context, 0, 1};
}

typedef tcemu_status (*tcemu_task)(void *context, size_t index, tcemu_error *error);

/* Runs a task for each index below `count`, until one fails or the caller cancels. `threads` is as
 * in tcemu_gemm_args. `products` is the work of all the tasks: a little of it starts no thread. */
tcemu_status tcemu_run_tasks(tcemu_task task, void *context, size_t count, double products,
                             int threads, tcemu_phase phase, tcemu_error *error);

#endif
