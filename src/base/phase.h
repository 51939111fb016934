/* One measure of progress for work that is done in several parts. */
#ifndef TCEMU_BASE_PHASE_H
#define TCEMU_BASE_PHASE_H

#include <tcemu/context.h>

/* The part of the whole work that lies between the fractions `start` and `start + length`.
 * `progress` may be NULL. */
typedef struct tcemu_phase {
    tcemu_progress progress;
    void *context;
    double start, length;
} tcemu_phase;

/* Part `index` of `count` equal ones. */
static inline tcemu_phase tcemu_phase_part(tcemu_phase whole, size_t index, size_t count)
{
    whole.length /= (double)count;
    whole.start += whole.length * (double)index;
    return whole;
}

/* For work that is too brief to count, but can still be cancelled. */
static inline tcemu_phase tcemu_phase_start(tcemu_phase whole)
{
    whole.length = 0;
    return whole;
}

/* A tcemu_progress whose context is a phase, and whose fraction is one of that phase. */
bool tcemu_phase_report(void *phase, double fraction_done);

/* Reports that a phase is done, and fails if the caller then cancels. A job that is brief reports
 * nothing itself, so a long series of them calls this after each. */
tcemu_status tcemu_phase_finish(tcemu_phase phase, tcemu_error *error);

#endif
