/* One call of an operator or an analysis: its threads, their workspace, progress, cancellation and
 * the floating-point mode. Nothing here changes a bit of a result. */
#ifndef TCEMU_BASE_RUN_H
#define TCEMU_BASE_RUN_H

#include "base/float_mode.h"
#include "base/phase.h"

enum {
    /* Of each thread's workspace: a cache line, and the widest vector. */
    TCEMU_ALIGNMENT = 64
};

/* It must stay where it is from its beginning to its end. */
typedef struct tcemu_run {
    tcemu_context context; /* The caller's, with `threads` never 0. */
    tcemu_phase whole;     /* Reports to the caller, in the caller's floating-point mode. */
    tcemu_float_mode callers_mode;
} tcemu_run;

/* Copies a caller's context, or for NULL, the defaults. */
tcemu_status tcemu_read_context(const tcemu_context *given, tcemu_context *own, tcemu_error *error);

/* Checks the context, which may be NULL, and enters the default floating-point mode. Only after a
 * success must tcemu_run_end follow. A run may begin within another. */
tcemu_status tcemu_run_begin(tcemu_run *run, const tcemu_context *context, tcemu_error *error);

/* Restores the caller's mode, and returns `status`. */
tcemu_status tcemu_run_end(const tcemu_run *run, tcemu_status status);

/* One of a job's threads, as its tasks see it. */
typedef struct tcemu_thread {
    void *workspace; /* Aligned, not cleared, and kept from one task to the next. */
    /* The rest is the job's own. */
    struct tcemu_job_state *job;
    bool is_caller;
    uint64_t unreported_steps;
    double work_since_report;
} tcemu_thread;

typedef tcemu_status (*tcemu_task)(void *context, size_t index, tcemu_thread *thread,
                                   tcemu_error *error);

/* Tasks that may run in any order, and at the same time. */
typedef struct tcemu_job {
    tcemu_task task;
    void *context;
    size_t task_count;
    size_t workspace_bytes; /* For each thread. */
    /* A guess at the time that all the tasks take, counted in products on a vector path, of which a
     * core does some tens a nanosecond. It sets the number of threads and of reports. */
    double work;
    /* Long tasks report steps of any kind to tcemu_thread_advance, and this is the total. With 0,
     * each finished task is a step. */
    double steps;
} tcemu_job;

/* How many threads so much work pays for, up to the run's limit. */
int tcemu_useful_threads(const tcemu_run *run, double work);

/* Runs each task once, until one fails or the caller cancels. It starts no task if the calling
 * thread gets no workspace, and does without any other thread that cannot start. `phase` is
 * `run->whole` or a part of it. `threads_used` may be NULL. */
tcemu_status tcemu_run_job(const tcemu_run *run, const tcemu_job *job, tcemu_phase phase,
                           int *threads_used, tcemu_error *error);

/* For a long task to call often: with the steps that it has made since the last call, or with work
 * that the job's total does not include. If either returns false the job is stopping, and it is of
 * no account what the task then returns. */
bool tcemu_thread_advance(tcemu_thread *thread, uint64_t steps);
bool tcemu_thread_poll(tcemu_thread *thread, double work);

/* The first aligned address in a block, which needs TCEMU_ALIGNMENT bytes to spare. */
static inline char *tcemu_align(void *block)
{
    return (char *)block + (-(uintptr_t)block % TCEMU_ALIGNMENT);
}

#endif
