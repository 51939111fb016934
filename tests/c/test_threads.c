/* Threads: the library's own, its callers', and a fork's. CI runs this under ThreadSanitizer. */
#include "support/problem.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

/* Large enough that the library shares it out. */
static problem large_problem(uint64_t number)
{
    return problem_create(instruction_of("h100", TCEMU_F16, TCEMU_F32)->unit, 100, 150, 220,
                          number);
}

/* A test's second row runs with one. */
static tcemu_team *team;

static void use_team(bool wanted)
{
    tcemu_team_free(team);
    team = NULL;
    if (wanted)
        REQUIRE_OK(tcemu_team_create(&team, &test_error));
}

static int run_on(const problem *p, int threads, void *d)
{
    tcemu_gemm_report report = {.size = sizeof report};
    tcemu_gemm_args args = p->args;
    args.threads = threads;
    args.team = team;
    args.report = &report;
    args.d.data = d;
    REQUIRE_OK(tcemu_gemm(p->unit, &args, &test_error));
    return report.threads;
}

TEST_ROWS(bits_do_not_depend_on_the_threads, 4)
{
    static const int counts[] = {2, 7, TCEMU_MAX_THREADS};
    problem p = large_problem((uint64_t)row);
    use_team(row % 2);
    ck_assert_int_eq(run_on(&p, 1, p.wanted), 1);
    for (size_t i = 0; i < TCEMU_COUNT(counts); i++) {
        memset(p.d, 0xA5, p.args.m * p.args.n * sizeof(float));
        int used = run_on(&p, counts[i], p.d);
        REQUIRE(used > 1 && used <= counts[i], "used %d threads of %d", used, counts[i]);
        problem_compare(&p, "threads");
    }
    use_team(false);
    problem_free(&p);
}

TEST(a_team_works_after_a_sleep_and_after_its_threads_have_ended)
{
    problem p = large_problem(CASE_NORMAL);
    run_on(&p, 1, p.wanted);
    use_team(true);
    for (int turn = 0; turn < 6; turn++) {
        memset(p.d, 0xA5, p.args.m * p.args.n * sizeof(float));
        ck_assert_int_eq(run_on(&p, 2 + turn % 2, p.d), 2 + turn % 2);
        problem_compare(&p, "a team");
        usleep(turn % 2 ? 2000 : 0);
        if (turn % 3 == 2)
            tcemu_team_end_threads(team);
    }
    use_team(false);
    problem_free(&p);
}

static void *look_up_and_multiply(void *context)
{
    problem *p = context;
    *p = large_problem(CASE_WIDE_RANGE);
    run_on(p, 3, p->d);
    return NULL;
}

/* Nothing has called the library yet, so these also race for its one-time set-up. */
TEST_ROWS(callers_may_run_at_once, 2)
{
    enum {
        CALLERS = 4
    };
    pthread_t callers[CALLERS];
    problem problems[CALLERS];
    use_team(row);
    for (int i = 0; i < CALLERS; i++)
        ck_assert_int_eq(pthread_create(&callers[i], NULL, look_up_and_multiply, &problems[i]), 0);
    for (int i = 0; i < CALLERS; i++) {
        ck_assert_int_eq(pthread_join(callers[i], NULL), 0);
        run_on(&problems[i], 1, problems[i].wanted);
        problem_compare(&problems[i], "concurrent callers");
        problem_free(&problems[i]);
    }
    use_team(false);
}

static void require_child_alike(const problem *p)
{
#ifdef __SANITIZE_THREAD__
    /* It ends a child that starts a thread if the parent had several. */
    const int threads = team ? 1 : 4;
#else
    const int threads = 4;
#endif
    pid_t child = fork();
    ck_assert(child >= 0);
    if (child == 0) {
        alarm(60);
        bool same = (run_on(p, threads, p->d) > 1 || threads == 1) &&
                    memcmp(p->d, p->wanted, p->args.m * p->args.n * sizeof(float)) == 0;
        tcemu_team_free(team);
        _exit(same ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = -1;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

TEST_ROWS(a_forked_child_can_use_threads, 2)
{
    use_team(row);
    problem p = large_problem(CASE_NORMAL);
    ck_assert(run_on(&p, 4, p.wanted) > 1);
    require_child_alike(&p);
    run_on(&p, 4, p.d);
    problem_compare(&p, "the parent after a fork");
    use_team(false);
    problem_free(&p);
}

typedef struct busy_call {
    problem problem;
    atomic_bool has_begun, may_end;
} busy_call;

static bool go_on_until_told(void *context, double fraction)
{
    (void)fraction;
    busy_call *call = context;
    call->has_begun = true;
    return !call->may_end;
}

static void *keep_team_busy(void *context)
{
    busy_call *call = context;
    tcemu_gemm_args args = call->problem.args;
    args.k = (size_t)1 << 26;
    args.a.column_stride = args.b.row_stride = 0;
    args.threads = 2;
    args.team = team;
    args.progress = go_on_until_told;
    args.progress_context = call;
    ck_assert_int_eq(tcemu_gemm(call->problem.unit, &args, NULL), TCEMU_CANCELLED);
    return NULL;
}

TEST(a_team_outlasts_a_fork_in_mid_call_and_a_cancellation)
{
    use_team(true);
    problem p = large_problem(CASE_NORMAL);
    busy_call call = {.problem = large_problem(CASE_NORMAL)};
    run_on(&p, 1, p.wanted);
    pthread_t caller;
    ck_assert_int_eq(pthread_create(&caller, NULL, keep_team_busy, &call), 0);
    while (!call.has_begun)
        usleep(100);
    tcemu_team_end_threads(team);
    require_child_alike(&p);
    call.may_end = true;
    ck_assert_int_eq(pthread_join(caller, NULL), 0);
    ck_assert(run_on(&p, 3, p.d) > 1);
    problem_compare(&p, "after a cancellation");
    use_team(false);
    problem_free(&call.problem);
    problem_free(&p);
}

typedef struct watch {
    pthread_t caller;
    int calls, cancel_at;
    double fraction;
} watch;

static bool on_progress(void *context, double fraction)
{
    watch *w = context;
    REQUIRE(pthread_equal(pthread_self(), w->caller), "progress came on another thread");
    REQUIRE(fraction >= w->fraction && fraction <= 1, "%g came after %g", fraction, w->fraction);
    w->fraction = fraction;
    return ++w->calls != w->cancel_at;
}

/* Zero strides make it far too long to finish, so only a cancellation ends the call. */
TEST_ROWS(progress_comes_on_the_callers_thread_and_can_cancel, 2)
{
    problem p = large_problem(CASE_NORMAL);
    watch w = {.caller = pthread_self(), .cancel_at = 3};
    p.args.k = (size_t)1 << 26;
    p.args.a.column_stride = p.args.b.row_stride = 0;
    p.args.threads = row ? 3 : 1;
    p.args.progress = on_progress;
    p.args.progress_context = &w;
    REQUIRE_FAILS(tcemu_gemm(p.unit, &p.args, &test_error), TCEMU_CANCELLED, "cancel");
    ck_assert_int_eq(w.calls, w.cancel_at);
    problem_free(&p);
}
