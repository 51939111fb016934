#include "analysis/tasks.h"

#include "base/error.h"
#include "base/threads.h"

#include <math.h>
#include <stdatomic.h>

enum {
    PRODUCTS_A_THREAD = 1 << 16,
    PRODUCTS_A_REPORT = 1 << 18
};

typedef struct task_list {
    tcemu_task task;
    void *context;
    size_t count;
    double products_a_task;
    tcemu_phase phase;
    tcemu_error *error;
    atomic_size_t next, done;
    atomic_int status;
} task_list;

static void stop(task_list *list, tcemu_status status, const char *message)
{
    int running = TCEMU_OK;
    if (atomic_compare_exchange_strong(&list->status, &running, (int)status))
        tcemu_error_set(list->error, "%s", message);
}

static void report(void *context)
{
    task_list *list = context;
    if (list->status == TCEMU_OK &&
        !tcemu_phase_report(&list->phase, (double)list->done / (double)list->count))
        stop(list, TCEMU_CANCELLED, "cancelled");
}

static void work(void *context, int thread)
{
    task_list *list = context;
    tcemu_error error;
    double unreported = 0;
    for (size_t index; list->status == TCEMU_OK && (index = list->next++) < list->count;) {
        tcemu_status status = list->task(list->context, index, &error);
        if (status != TCEMU_OK)
            stop(list, status, error.message);
        list->done++;
        unreported += list->products_a_task;
        if (thread == 0 && unreported >= PRODUCTS_A_REPORT) {
            unreported = 0;
            report(list);
        }
    }
}

tcemu_status tcemu_run_tasks(tcemu_task task, void *context, size_t count, double products,
                             int threads, tcemu_phase phase, tcemu_error *error)
{
    if (threads < 0 || threads > TCEMU_MAX_THREADS)
        return TCEMU_FAIL(error, TCEMU_INVALID, "threads must be from 0 to %d, not %d",
                          TCEMU_MAX_THREADS, threads);
    TCEMU_TRY(tcemu_thread_limit(threads, &threads, error));
    if (!count)
        return TCEMU_OK;
    task_list list = {task, context, count, products / (double)count, phase, error, 0, 0, TCEMU_OK};
    double useful = fmin((double)count, products / PRODUCTS_A_THREAD);
    tcemu_run_threads((int)fmin(useful, threads), work, report, &list);
    report(&list);
    return (tcemu_status)list.status;
}
