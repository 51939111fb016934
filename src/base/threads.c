#include "base/threads.h"

#include "base/error.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    /* Waking a thread takes tens of microseconds, so one that waits stays awake for this long. */
    AWAKE_NANOSECONDS = 500 * 1000,
    IDLE_NANOSECONDS = 20 * 1000 * 1000,
    NANOSECONDS_A_SECOND = 1000 * 1000 * 1000
};

/* The caller offers seats at its work, and withdraws those that are still free when its own part is
 * done. So it never waits for a thread that is asleep or has no core. */
struct tcemu_team {
    _Atomic pid_t user; /* The process of the call that has it, or 0. */
    pid_t process;      /* That the threads are in. */
    int started;
    const tcemu_shared_work *shared;
    atomic_int seats, finished, sleepers;
    atomic_bool ending;
    pthread_mutex_t lock;
    pthread_cond_t called, one_finished;
    pthread_t threads[TCEMU_MAX_THREADS];
};

static long usable_cpus(void)
{
#ifdef CPU_COUNT
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) == 0)
        return CPU_COUNT(&cpus);
#endif
    return sysconf(_SC_NPROCESSORS_ONLN);
}

tcemu_status tcemu_thread_limit(int requested, int *limit, tcemu_error *error)
{
    if (requested < 0 || requested > TCEMU_MAX_THREADS)
        return TCEMU_FAIL(error, TCEMU_INVALID, "threads must be from 0 to %d, not %d",
                          TCEMU_MAX_THREADS, requested);
    const char *text = requested ? NULL : getenv("TCEMU_THREADS");
    long count = requested;
    if (text && *text) {
        char *end = NULL;
        count = strtol(text, &end, 10);
        if (*end || count < 0 || count > TCEMU_MAX_THREADS)
            return TCEMU_FAIL(error, TCEMU_INVALID,
                              "TCEMU_THREADS must be an integer from 0 to %d, not '%.100s'",
                              TCEMU_MAX_THREADS, text);
    }
    if (!count)
        count = usable_cpus();
    *limit = count < 1 ? 1 : count > TCEMU_MAX_THREADS ? TCEMU_MAX_THREADS : (int)count;
    return TCEMU_OK;
}

static int64_t nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * NANOSECONDS_A_SECOND + now.tv_nsec;
}

/* Lets any other thread have the core, and says whether to look again rather than sleep. */
static bool stays_awake(int64_t since)
{
    sched_yield();
    return nanoseconds(CLOCK_MONOTONIC) - since < AWAKE_NANOSECONDS;
}

static bool take_seat(tcemu_team *team)
{
    int seats = team->seats;
    while (seats && !atomic_compare_exchange_weak(&team->seats, &seats, seats - 1))
        continue;
    return seats != 0;
}

static void sleep_until_called(tcemu_team *team)
{
    pthread_mutex_lock(&team->lock);
    team->sleepers++;
    if (!team->seats && !team->ending)
        pthread_cond_wait(&team->called, &team->lock);
    team->sleepers--;
    pthread_mutex_unlock(&team->lock);
}

static void *run_member(void *argument)
{
    tcemu_team *team = argument;
    for (int64_t since = nanoseconds(CLOCK_MONOTONIC); !team->ending;) {
        if (take_seat(team)) {
            team->shared->work(team->shared->context, false);
            pthread_mutex_lock(&team->lock);
            team->finished++;
            pthread_cond_signal(&team->one_finished);
            pthread_mutex_unlock(&team->lock);
        } else if (stays_awake(since)) {
            continue;
        } else {
            sleep_until_called(team);
        }
        since = nanoseconds(CLOCK_MONOTONIC);
    }
    return NULL;
}

/* The threads block all signals, so that Ctrl-C reaches one of the caller's. */
static void start_members(tcemu_team *team, int count)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (team->started < count &&
           pthread_create(&team->threads[team->started], NULL, run_member, team) == 0)
        team->started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void wake_members(tcemu_team *team, int wanted)
{
    if (wanted <= team->started - team->sleepers)
        return;
    pthread_mutex_lock(&team->lock);
    for (int awake = team->started - team->sleepers; awake < wanted; awake++)
        pthread_cond_signal(&team->called);
    pthread_mutex_unlock(&team->lock);
}

static void wait_for_members(tcemu_team *team, int seated)
{
    for (int64_t since = nanoseconds(CLOCK_MONOTONIC); team->finished < seated;) {
        if (stays_awake(since))
            continue;
        int64_t end = nanoseconds(CLOCK_REALTIME) + IDLE_NANOSECONDS;
        const struct timespec until = {end / NANOSECONDS_A_SECOND, end % NANOSECONDS_A_SECOND};
        pthread_mutex_lock(&team->lock);
        while (team->finished < seated &&
               pthread_cond_timedwait(&team->one_finished, &team->lock, &until) == 0)
            continue;
        pthread_mutex_unlock(&team->lock);
        if (team->finished < seated)
            team->shared->idle(team->shared->context);
    }
}

static int share(tcemu_team *team, int members, const tcemu_shared_work *shared)
{
    team->shared = shared;
    team->finished = 0;
    team->seats = members;
    wake_members(team, members < team->started ? members : team->started);
    if (team->started < members)
        start_members(team, members);
    shared->work(shared->context, true);
    wait_for_members(team, members - atomic_exchange(&team->seats, 0));
    return 1 + (members < team->started ? members : team->started);
}

/* Makes it a team of this process with no threads, whatever it was. */
static void clear(tcemu_team *team)
{
    team->process = getpid();
    team->started = 0;
    team->seats = team->sleepers = 0;
    team->ending = false;
    team->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    team->called = team->one_finished = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
}

/* False if another call has it. fork() copies a team, but neither its threads nor one that was in a
 * call, so a child starts anew. */
static bool claim(tcemu_team *team)
{
    const pid_t own = getpid();
    if (!team || atomic_exchange(&team->user, own) == own)
        return false;
    if (team->process != own)
        clear(team);
    return true;
}

static void end_members(tcemu_team *team)
{
    team->ending = true;
    wake_members(team, team->started);
    while (team->started)
        pthread_join(team->threads[--team->started], NULL);
    team->ending = false;
}

int tcemu_run_threads(tcemu_team *team, int count, const tcemu_shared_work *shared)
{
    if (count <= 1) {
        shared->work(shared->context, true);
        return 1;
    }
    if (claim(team)) {
        count = share(team, count - 1, shared);
        team->user = 0;
        return count;
    }
    tcemu_team own;
    clear(&own);
    count = share(&own, count - 1, shared);
    end_members(&own);
    return count;
}

tcemu_status tcemu_team_create(tcemu_team **team, tcemu_error *error)
{
    if (!team)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the place for the team is NULL");
    *team = calloc(1, sizeof **team);
    if (!*team)
        return TCEMU_OUT_OF_MEMORY(error);
    clear(*team);
    return TCEMU_OK;
}

void tcemu_team_end_threads(tcemu_team *team)
{
    if (claim(team)) {
        end_members(team);
        team->user = 0;
    }
}

void tcemu_team_free(tcemu_team *team)
{
    tcemu_team_end_threads(team);
    free(team);
}
