#include "base/threads.h"

#include "base/error.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <tcemu/context.h>
#include <time.h>
#include <unistd.h>

enum {
    IDLE_NANOSECONDS = 20 * 1000 * 1000,
    NANOSECONDS_A_SECOND = 1000 * 1000 * 1000
};

typedef struct team {
    void (*work)(void *context, int index);
    void *context;
    atomic_int next_index;
    pthread_mutex_t lock;
    pthread_cond_t one_finished;
    int finished;
} team;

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

static void *run_member(void *argument)
{
    team *members = argument;
    members->work(members->context, atomic_fetch_add(&members->next_index, 1));
    pthread_mutex_lock(&members->lock);
    members->finished++;
    pthread_cond_signal(&members->one_finished);
    pthread_mutex_unlock(&members->lock);
    return NULL;
}

/* The threads block all signals, so that Ctrl-C reaches one of the caller's. */
static int start_members(team *members, pthread_t *threads, int count)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int started = 0;
    while (started < count && pthread_create(&threads[started], NULL, run_member, members) == 0)
        started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static bool wait_a_while(team *members, int started)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += IDLE_NANOSECONDS;
    until.tv_sec += until.tv_nsec / NANOSECONDS_A_SECOND;
    until.tv_nsec %= NANOSECONDS_A_SECOND;
    pthread_mutex_lock(&members->lock);
    while (members->finished < started &&
           pthread_cond_timedwait(&members->one_finished, &members->lock, &until) == 0)
        continue;
    bool all_finished = members->finished == started;
    pthread_mutex_unlock(&members->lock);
    return all_finished;
}

int tcemu_run_threads(int count, void (*work)(void *context, int index),
                      void (*idle)(void *context), void *context)
{
    if (count <= 1) {
        work(context, 0);
        return 1;
    }
    team members = {work, context, 1, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0};
    pthread_t threads[TCEMU_MAX_THREADS];
    int started = start_members(&members, threads, count - 1);
    work(context, 0);
    while (!wait_a_while(&members, started))
        idle(context);
    for (int i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    pthread_cond_destroy(&members.one_finished);
    pthread_mutex_destroy(&members.lock);
    return started + 1;
}
