/* The run context, as an operator uses it. */
#include "base/run.h"
#include "support/harness.h"

#include <fenv.h>
#include <stdatomic.h>

enum {
    TASKS = 200,
    WORKSPACE_BYTES = 1000
};

static const double much_work = 1e12;

typedef struct record {
    atomic_int times_run[TASKS];
    size_t failing_task;
    int reports, cancel_at;
    double first_fraction, last_fraction;
} record;

static tcemu_status note_task(void *context, size_t index, tcemu_thread *thread, tcemu_error *error)
{
    record *seen = context;
    REQUIRE((uintptr_t)thread->workspace % TCEMU_ALIGNMENT == 0, "the workspace is not aligned");
    REQUIRE(fegetround() == FE_TONEAREST, "a task ran in the caller's mode");
    memset(thread->workspace, (int)index, WORKSPACE_BYTES);
    seen->times_run[index]++;
    for (size_t i = 0; i < WORKSPACE_BYTES; i++)
        REQUIRE(((unsigned char *)thread->workspace)[i] == index, "a workspace is shared");
    return index == seen->failing_task ? TCEMU_FAIL(error, TCEMU_IO_ERROR, "task %zu", index)
                                       : TCEMU_OK;
}

static bool note_progress(void *context, double fraction)
{
    record *seen = context;
    REQUIRE(fegetround() == FE_UPWARD, "progress was not reported in the caller's mode");
    REQUIRE(fraction >= seen->last_fraction, "%g came after %g", fraction, seen->last_fraction);
    seen->last_fraction = fraction;
    if (!seen->reports++)
        seen->first_fraction = fraction;
    return seen->reports != seen->cancel_at;
}

/* Runs the tasks as the second half of a run, for a caller that rounds upward. */
static tcemu_status run_tasks(record *seen, int threads, double work, int *threads_used)
{
    const tcemu_context context = {sizeof context, threads, NULL, note_progress, seen, NULL};
    const tcemu_job job = {note_task, seen, TASKS, WORKSPACE_BYTES, .work = work};
    tcemu_run run;
    fesetround(FE_UPWARD);
    REQUIRE_OK(tcemu_run_begin(&run, &context, &test_error));
    tcemu_phase phase = tcemu_phase_part(run.whole, 1, 2);
    tcemu_status status =
        tcemu_run_end(&run, tcemu_run_job(&run, &job, phase, threads_used, &test_error));
    ck_assert_int_eq(fegetround(), FE_UPWARD);
    fesetround(FE_TONEAREST);
    return status;
}

TEST_ROWS(each_task_runs_once, 2)
{
    record seen = {.failing_task = TASKS};
    int threads = 0;
    REQUIRE_OK(run_tasks(&seen, 4, row ? much_work : 1000, &threads));
    ck_assert_int_eq(threads, row ? 4 : 1);
    for (size_t i = 0; i < TASKS; i++)
        REQUIRE(seen.times_run[i] == 1, "task %zu ran %d times", i, seen.times_run[i]);
}

TEST(progress_covers_the_jobs_phase)
{
    record seen = {.failing_task = TASKS};
    REQUIRE_OK(run_tasks(&seen, 1, much_work, NULL));
    ck_assert_int_eq(seen.reports, TASKS);
    ck_assert(seen.first_fraction > 0.5 && seen.first_fraction < 0.51 && seen.last_fraction == 1);
}

TEST(a_failure_or_a_cancellation_starts_no_more_tasks)
{
    record failing = {.failing_task = 7};
    REQUIRE_FAILS(run_tasks(&failing, 1, much_work, NULL), TCEMU_IO_ERROR, "task 7");
    ck_assert(failing.times_run[7] && !failing.times_run[8]);
    record cancelling = {.failing_task = TASKS, .cancel_at = 3};
    REQUIRE_FAILS(run_tasks(&cancelling, 1, much_work, NULL), TCEMU_CANCELLED, "cancelled");
    ck_assert(cancelling.times_run[2] && !cancelling.times_run[3]);
    record on_threads = {.failing_task = 150};
    REQUIRE_FAILS(run_tasks(&on_threads, 4, much_work, NULL), TCEMU_IO_ERROR, "task 150");
}

TEST(a_context_is_checked_and_may_be_left_out)
{
    tcemu_run run;
    REQUIRE_FAILS(tcemu_run_begin(&run, &(tcemu_context){0}, &test_error), TCEMU_INVALID, "size");
    const tcemu_context negative = {.size = sizeof negative, .threads = -1};
    REQUIRE_FAILS(tcemu_run_begin(&run, &negative, &test_error), TCEMU_INVALID, "threads");
    setenv("TCEMU_THREADS", "5", 1);
    REQUIRE_OK(tcemu_run_begin(&run, NULL, &test_error));
    ck_assert_int_eq(tcemu_useful_threads(&run, much_work), 5);
    REQUIRE_OK(tcemu_run_end(&run, tcemu_phase_finish(run.whole, &test_error)));
    unsetenv("TCEMU_THREADS");
}
