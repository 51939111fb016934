/* Series of results, held in doubles, and how far one lies from another. */
#ifndef TCEMU_ANALYSIS_STATISTICS_H
#define TCEMU_ANALYSIS_STATISTICS_H

#include "format/value.h"

#include <tcemu/statistics.h>

/* Element i is high[i] + low[i]. Only exact results need `low`, which is NULL otherwise. */
typedef struct tcemu_series {
    double *high, *low;
} tcemu_series;

/* On failure the series is still fit for tcemu_series_free. */
tcemu_status tcemu_series_create(tcemu_series *series, size_t count, bool with_low,
                                 tcemu_error *error);
void tcemu_series_free(tcemu_series *series);

/* An element, rounded to nearest even. */
uint64_t tcemu_series_code(tcemu_series series, size_t index, tcemu_format format);

/* `difference` is the caller's struct, of whatever size it states. */
tcemu_status tcemu_series_compare(tcemu_series values, tcemu_series references, size_t count,
                                  tcemu_format format, tcemu_difference *difference,
                                  tcemu_error *error);

#endif
