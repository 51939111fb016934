/* What counts as an exception, for the tracker and the trace alike. */
#ifndef TCEMU_ANALYSIS_EVENTS_H
#define TCEMU_ANALYSIS_EVENTS_H

#include "ops/gemm/watch.h"
#include "unit/observer.h"

#include <tcemu/exceptions.h>

enum {
    TCEMU_SITES = TCEMU_SITE_OUTPUT + 1,
    TCEMU_FLOWS = TCEMU_DISAPPEARED + 1,
    TCEMU_EVENTS = TCEMU_FLOWS * (TCEMU_EXCEPTION_FLUSHED + 1)
};

/* TCEMU_EVENT bits. The kinds of some values are held as the events of their appearing. */
typedef uint32_t tcemu_events;

#define TCEMU_KIND(name) TCEMU_EVENT(TCEMU_EXCEPTION_##name, TCEMU_APPEARED)
#define TCEMU_FLUSH_EVENTS (TCEMU_KIND(FLUSHED) | TCEMU_KIND(SUBNORMAL) << TCEMU_DISAPPEARED)

/* Without a format, nothing is subnormal. */
static inline tcemu_events tcemu_kind_of(tcemu_value value, tcemu_format format)
{
    if (value.kind != TCEMU_FINITE)
        return value.kind == TCEMU_NAN ? TCEMU_KIND(NAN) : TCEMU_KIND(INFINITY);
    return !tcemu_is_integer(format) && tcemu_is_subnormal(value, format) ? TCEMU_KIND(SUBNORMAL)
                                                                          : 0;
}

static inline tcemu_events tcemu_flows(tcemu_events read, tcemu_events given)
{
    return (given & ~read) | (given & read) << TCEMU_PROPAGATED |
           (read & ~given) << TCEMU_DISAPPEARED;
}

/* What has appeared at a site does not also count as propagating through the rest of that site. */
static inline tcemu_events tcemu_without_echoes(tcemu_events events, tcemu_events earlier)
{
    const tcemu_events values = TCEMU_KIND(NAN) | TCEMU_KIND(INFINITY) | TCEMU_KIND(SUBNORMAL);
    return events & ~((earlier & values) << TCEMU_PROPAGATED);
}

/* Overflow, underflow and flushing. */
tcemu_events tcemu_rounding_events(const tcemu_rounded *rounded);

/* Those, and the flows, of rounding a value of format `from`. */
tcemu_events tcemu_cast_events(const tcemu_rounded *rounded, tcemu_format from);

tcemu_value tcemu_value_of_double(double number);

static inline double tcemu_nearest_double(tcemu_value value)
{
    double number = 0;
    tcemu_store_code(&number, 0, TCEMU_F64,
                     tcemu_encode(value, TCEMU_F64, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE));
    return number;
}

/* One of a tile's values. */
static inline tcemu_value tcemu_tile_value(const tcemu_tile_product *product, const void *values,
                                           size_t row, size_t column)
{
    tcemu_format carrier = tcemu_carrier(product->unit);
    ptrdiff_t at = (ptrdiff_t)(row * product->tile_stride + column);
    return tcemu_decode(carrier, tcemu_load_code(values, at, carrier));
}

/* The values that a plan has last written, and the format that they were rounded to, which may be
 * narrower than the carrier that holds them. */
typedef struct tcemu_latest {
    const void *values;
    tcemu_format format;
} tcemu_latest;

tcemu_latest tcemu_latest_after(const tcemu_tile_work *work, tcemu_latest latest,
                                const tcemu_action *action);

/* The format of the values that an action reads, and that of its result. */
tcemu_format tcemu_action_source(const tcemu_tile_product *product, tcemu_latest latest,
                                 const tcemu_action *action);
tcemu_format tcemu_action_target(const tcemu_tile_work *work, const tcemu_action *action);
tcemu_site tcemu_action_site(const tcemu_action *action);

/* What an action from TCEMU_ACTION_ROUND_D on did to one output: it rounded total + term * factor,
 * where `term` is `unscaled` times `early_factor`, rounded. */
typedef struct tcemu_outcome {
    tcemu_value total, unscaled, early_factor, term, factor;
    tcemu_rounded rounded;
    tcemu_events events;
} tcemu_outcome;

tcemu_outcome tcemu_action_outcome(const tcemu_tile_work *work, const tcemu_action *action,
                                   tcemu_format source, size_t row, size_t column);

#endif
