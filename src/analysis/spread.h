/* How far apart two results may lie, when each is only known to be one of several. */
#ifndef TCEMU_ANALYSIS_SPREAD_H
#define TCEMU_ANALYSIS_SPREAD_H

#include "analysis/statistics.h"

/* The figures are those of tcemu_difference. Each pair is the least and the most. */
typedef struct tcemu_spread {
    uint64_t count; /* The outputs compared. It is 0 until something has been taken in. */
    double share[2], relative[2];
    double rtol, atol; /* They cover every case. */
} tcemu_spread;

/* Widens the spread to hold one more case. It keeps the first case's count. */
void tcemu_spread_take(tcemu_spread *spread, const tcemu_difference *found);

/* Series that hold no `low`. */
typedef struct tcemu_series_list {
    const tcemu_series *items;
    size_t count;
} tcemu_series_list;

/* Over each of `values` against each of `references`, which all have `count` elements. */
tcemu_status tcemu_spread_measure(tcemu_series_list values, tcemu_series_list references,
                                  size_t count, tcemu_format format, tcemu_spread *spread,
                                  tcemu_error *error);

#endif
