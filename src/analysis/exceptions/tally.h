/* Counts of events, with the first place of each. Merging in any order gives the same. */
#ifndef TCEMU_ANALYSIS_EXCEPTIONS_TALLY_H
#define TCEMU_ANALYSIS_EXCEPTIONS_TALLY_H

#include "analysis/follow.h"

typedef struct tcemu_event_place {
    size_t batch, row, column;
    tcemu_block_place place;
} tcemu_event_place;

/* One site's. All zero is empty. */
typedef struct tcemu_tally {
    uint64_t counts[TCEMU_EVENTS];
    tcemu_event_place firsts[TCEMU_EVENTS];
} tcemu_tally;

static inline bool tcemu_would_be_first(const tcemu_tally *tally, int event,
                                        const tcemu_event_place *at)
{
    const tcemu_event_place *first = &tally->firsts[event];
    if (!tally->counts[event])
        return true;
    if (at->batch != first->batch)
        return at->batch < first->batch;
    return at->row != first->row ? at->row < first->row : at->column < first->column;
}

static inline void tcemu_tally_add(tcemu_tally *tally, int event, uint64_t count,
                                   const tcemu_event_place *first)
{
    if (tcemu_would_be_first(tally, event, first))
        tally->firsts[event] = *first;
    tally->counts[event] += count;
}

static inline void tcemu_tally_each(tcemu_tally *tally, tcemu_events events,
                                    const tcemu_event_place *at)
{
    for (; events; events &= events - 1)
        tcemu_tally_add(tally, __builtin_ctz(events), 1, at);
}

static inline void tcemu_tally_merge(tcemu_tally *whole, const tcemu_tally *part)
{
    for (int event = 0; event < TCEMU_EVENTS; event++) {
        if (part->counts[event])
            tcemu_tally_add(whole, event, part->counts[event], &part->firsts[event]);
    }
}

#endif
