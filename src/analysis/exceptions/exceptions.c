/* Runs the tracker, and lists what it has found. */
#include "analysis/exceptions/exceptions.h"

#include "base/error.h"
#include "ops/gemm/arguments.h"

#include <stdlib.h>

struct tcemu_exceptions {
    tcemu_exception_record findings[TCEMU_SITES * TCEMU_EVENTS];
    size_t count;
    uint64_t totals[TCEMU_SITES];
};

/* Orders the events of one block, so that a cause is listed before its effect. */
static size_t rank_of(const tcemu_exception_record *finding)
{
    static const size_t ranks[] = {
        [TCEMU_EXCEPTION_OVERFLOW] = 0,  [TCEMU_EXCEPTION_INFINITY] = 1,
        [TCEMU_EXCEPTION_NAN] = 2,       [TCEMU_EXCEPTION_FLUSHED] = 3,
        [TCEMU_EXCEPTION_UNDERFLOW] = 4, [TCEMU_EXCEPTION_SUBNORMAL] = 5};
    return ranks[finding->kind] * TCEMU_FLOWS + finding->flow;
}

static int by_place(const void *left_finding, const void *right_finding)
{
    const tcemu_exception_record *left = left_finding;
    const tcemu_exception_record *right = right_finding;
    const size_t keys[][2] = {{left->site, right->site},   {left->batch, right->batch},
                              {left->row, right->row},     {left->column, right->column},
                              {left->block, right->block}, {rank_of(left), rank_of(right)}};
    for (size_t i = 0; i < TCEMU_COUNT(keys); i++) {
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    }
    return 0;
}

static void list_findings(const tcemu_tracker *tracker, tcemu_exceptions *found)
{
    for (int site = 0; site < TCEMU_SITES; site++) {
        const tcemu_tally *tally = &tracker->tallies[site];
        for (int event = 0; event < TCEMU_EVENTS; event++) {
            const tcemu_event_place *first = &tally->firsts[event];
            if (tally->counts[event])
                found->findings[found->count++] =
                    (tcemu_exception_record){(tcemu_site)site,
                                             (tcemu_exception)(event / TCEMU_FLOWS),
                                             (tcemu_flow)(event % TCEMU_FLOWS),
                                             tally->counts[event],
                                             first->batch,
                                             first->row,
                                             first->column,
                                             first->place.block,
                                             first->place.first_k,
                                             first->place.last_k};
        }
        found->totals[site] = tracker->totals[site];
    }
    qsort(found->findings, found->count, sizeof *found->findings, by_place);
}

/* The inputs come first, since D may be C. */
static tcemu_status track_all(tcemu_tracker *tracker, const tcemu_fault *faults, size_t fault_count,
                              tcemu_error *error)
{
    const tcemu_gemm_args *checked = &tracker->args;
    TCEMU_TRY(tcemu_check_gemm_args(tracker->unit, &tracker->args, error));
    TCEMU_TRY(
        tcemu_faults_read(tracker->unit, checked, faults, fault_count, &tracker->faults, error));
    if (checked->batch && checked->m && checked->n)
        TCEMU_TRY(tcemu_track_inputs(tracker, error));
    return tcemu_track_product(tracker, error);
}

tcemu_status tcemu_track(const tcemu_unit *unit, const tcemu_gemm_args *args,
                         const tcemu_fault *faults, size_t fault_count, bool screens,
                         tcemu_exceptions **exceptions, tcemu_error *error)
{
    *exceptions = NULL;
    tcemu_exceptions *found = calloc(1, sizeof *found);
    if (!found)
        return TCEMU_OUT_OF_MEMORY(error);
    tcemu_tracker tracker = {.unit = unit, .screens = screens, .lock = PTHREAD_MUTEX_INITIALIZER};
    tcemu_status status = tcemu_gemm_begin(&tracker.run, args, &tracker.args, error);
    if (status == TCEMU_OK)
        status = tcemu_run_end(&tracker.run, track_all(&tracker, faults, fault_count, error));
    free(tracker.faults.items);
    if (status != TCEMU_OK) {
        free(found);
        return status;
    }
    list_findings(&tracker, found);
    *exceptions = found;
    return TCEMU_OK;
}

tcemu_status tcemu_exceptions_create(const tcemu_unit *unit, const tcemu_gemm_args *args,
                                     const tcemu_fault *faults, size_t fault_count,
                                     tcemu_exceptions **exceptions, tcemu_error *error)
{
    return tcemu_track(unit, args, faults, fault_count, true, exceptions, error);
}

void tcemu_exceptions_free(tcemu_exceptions *exceptions)
{
    free(exceptions);
}

const tcemu_exception_record *tcemu_exceptions_at(const tcemu_exceptions *exceptions, size_t index)
{
    return index < exceptions->count ? &exceptions->findings[index] : NULL;
}

uint64_t tcemu_exceptions_total(const tcemu_exceptions *exceptions, tcemu_site site)
{
    return (size_t)site < TCEMU_SITES ? exceptions->totals[site] : 0;
}
