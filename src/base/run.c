#include "base/run.h"

#include "base/error.h"
#include "base/sized.h"
#include "base/sizes.h"
#include "base/threads.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    /* Starting a thread takes about as long as this much work. */
    WORK_A_THREAD = 1 << 20,
    /* And sharing a job with one that is waiting, this much. */
    WORK_A_WAITING_THREAD = 1 << 17,
    /* A millisecond or a few. */
    WORK_A_REPORT = 1 << 25
};

typedef struct tcemu_job_state {
    const tcemu_job *job;
    tcemu_phase phase;
    tcemu_error *error;
    void *callers_block;
    double steps, work_a_step;
    atomic_size_t next_task;
    atomic_uint_least64_t steps_done;
    atomic_int status;
} job_state;

static bool report_to_caller(void *context, double fraction_done)
{
    const tcemu_run *run = context;
    tcemu_use_float_mode(&run->callers_mode);
    bool going = run->context.progress(run->context.progress_context, fraction_done);
    tcemu_use_default_float_mode();
    return going;
}

tcemu_status tcemu_read_context(const tcemu_context *given, tcemu_context *own, tcemu_error *error)
{
    *own = (tcemu_context){0};
    if (given)
        TCEMU_TRY(tcemu_read_sized(own, sizeof *own, given,
                                   TCEMU_SIZE_THROUGH(tcemu_context, progress_context),
                                   "tcemu_context", error));
    own->size = sizeof *own;
    return TCEMU_OK;
}

tcemu_status tcemu_run_begin(tcemu_run *run, const tcemu_context *context, tcemu_error *error)
{
    tcemu_context *own = &run->context;
    TCEMU_TRY(tcemu_read_context(context, own, error));
    TCEMU_TRY(tcemu_thread_limit(own->threads, &own->threads, error));
    run->whole = (tcemu_phase){own->progress ? report_to_caller : NULL, run, 0, 1};
    run->callers_mode = tcemu_use_default_float_mode();
    return TCEMU_OK;
}

tcemu_status tcemu_run_end(const tcemu_run *run, tcemu_status status)
{
    tcemu_use_float_mode(&run->callers_mode);
    return status;
}

int tcemu_useful_threads(const tcemu_run *run, double work)
{
    double worth = work / (run->context.team ? WORK_A_WAITING_THREAD : WORK_A_THREAD);
    return worth >= run->context.threads ? run->context.threads : worth >= 1 ? (int)worth : 1;
}

/* Only the first cause counts. */
static void stop(job_state *state, tcemu_status status, const char *message)
{
    int running = TCEMU_OK;
    if (atomic_compare_exchange_strong(&state->status, &running, (int)status))
        tcemu_error_set(state->error, "%s", message);
}

static void report(void *context)
{
    job_state *state = context;
    if (state->status == TCEMU_OK &&
        !tcemu_phase_report(&state->phase, (double)state->steps_done / state->steps))
        stop(state, TCEMU_CANCELLED, "cancelled");
}

bool tcemu_thread_poll(tcemu_thread *thread, double work)
{
    job_state *state = thread->job;
    thread->work_since_report += work;
    if (thread->work_since_report >= WORK_A_REPORT) {
        state->steps_done += thread->unreported_steps;
        thread->unreported_steps = 0;
        thread->work_since_report = 0;
        if (thread->is_caller)
            report(state);
    }
    return state->status == TCEMU_OK;
}

bool tcemu_thread_advance(tcemu_thread *thread, uint64_t steps)
{
    thread->unreported_steps += steps;
    return tcemu_thread_poll(thread, (double)steps * thread->job->work_a_step);
}

static void take_tasks(job_state *state, void *block, bool is_caller)
{
    const tcemu_job *job = state->job;
    tcemu_thread thread = {.workspace = tcemu_align(block), .job = state, .is_caller = is_caller};
    tcemu_error error;
    error.message[0] = '\0';
    for (size_t index;
         state->status == TCEMU_OK && (index = state->next_task++) < job->task_count;) {
        tcemu_status status = job->task(job->context, index, &thread, &error);
        if (status != TCEMU_OK)
            stop(state, status, error.message);
        else if (job->steps == 0)
            tcemu_thread_advance(&thread, 1);
    }
}

/* Aligned by hand: glibc's aligned_alloc does not reuse large blocks from call to call. */
static void *allocate_block(const tcemu_job *job)
{
    return malloc(job->workspace_bytes + TCEMU_ALIGNMENT);
}

/* Each thread allocates its own workspace, which malloc then keeps for the next call; one block for
 * all would be mapped afresh each time. A new thread inherits the default floating-point mode. */
static void work(void *context, bool is_caller)
{
    job_state *state = context;
    if (is_caller) {
        take_tasks(state, state->callers_block, true);
        return;
    }
    void *block = allocate_block(state->job);
    if (block)
        take_tasks(state, block, false);
    free(block);
}

tcemu_status tcemu_run_job(const tcemu_run *run, const tcemu_job *job, tcemu_phase phase,
                           int *threads_used, tcemu_error *error)
{
    job_state state = {.job = job, .phase = phase, .error = error};
    state.steps = job->steps > 0 ? job->steps : (double)tcemu_larger(job->task_count, 1);
    state.work_a_step = job->work / state.steps;
    state.callers_block = allocate_block(job);
    if (!state.callers_block)
        return TCEMU_OUT_OF_MEMORY(error);
    size_t threads = tcemu_smaller((size_t)tcemu_useful_threads(run, job->work), job->task_count);
    const tcemu_shared_work shared = {work, report, &state};
    int started = tcemu_run_threads(run->context.team, (int)threads, &shared);
    free(state.callers_block);
    if (threads_used)
        *threads_used = started;
    return (tcemu_status)state.status;
}
