/* What counts as an exception, for the tracker and the trace alike. */
#ifndef TCEMU_ANALYSIS_EVENTS_H
#define TCEMU_ANALYSIS_EVENTS_H

#include "unit/observer.h"

#include <tcemu/exceptions.h>

enum {
    TCEMU_SITES = TCEMU_SITE_OUTPUT + 1,
    TCEMU_FLOWS = TCEMU_DISAPPEARED + 1,
    TCEMU_EVENTS = TCEMU_FLOWS * (TCEMU_EXCEPTION_FLUSHED + 1)
};

/* A set of TCEMU_EVENT bits. The same type says which kinds of exceptional value are present
 * somewhere: each kind then has the bit of its appearing. */
typedef uint32_t tcemu_events;

#define TCEMU_KIND(name) TCEMU_EVENT(TCEMU_EXCEPTION_##name, TCEMU_APPEARED)
#define TCEMU_FLUSH_EVENTS (TCEMU_KIND(FLUSHED) | TCEMU_KIND(SUBNORMAL) << TCEMU_DISAPPEARED)

/* A value's kind, or 0 for an ordinary one. Without a format, nothing is subnormal. */
static inline tcemu_events tcemu_kind_of(tcemu_value value, tcemu_format format)
{
    if (value.kind != TCEMU_FINITE)
        return value.kind == TCEMU_NAN ? TCEMU_KIND(NAN) : TCEMU_KIND(INFINITY);
    return !tcemu_is_integer(format) && tcemu_is_subnormal(value, format) ? TCEMU_KIND(SUBNORMAL)
                                                                          : 0;
}

/* The events of an operation that read some kinds of value, and gave some. */
static inline tcemu_events tcemu_flows(tcemu_events read, tcemu_events given)
{
    return (given & ~read) | (given & read) << TCEMU_PROPAGATED |
           (read & ~given) << TCEMU_DISAPPEARED;
}

/* Drops the propagation of what appeared `earlier` at the same site, which would count it twice. */
static inline tcemu_events tcemu_without_repeats(tcemu_events events, tcemu_events earlier)
{
    const tcemu_events values = TCEMU_KIND(NAN) | TCEMU_KIND(INFINITY) | TCEMU_KIND(SUBNORMAL);
    return events & ~((earlier & values) << TCEMU_PROPAGATED);
}

/* Overflow, underflow and flushing. */
tcemu_events tcemu_rounding_events(const tcemu_rounded *rounded);

/* Those, and the flows, of rounding a value of format `from`. */
tcemu_events tcemu_cast_events(const tcemu_rounded *rounded, tcemu_format from);

#endif
