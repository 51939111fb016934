/* What the reports of probe and fit share: a unit that was searched for. */
#ifndef TCEMU_REPORT_UNITS_H
#define TCEMU_REPORT_UNITS_H

#include "report/draft.h"

/* A line of "key=value ...": L, F if the unit has one, and what else is not the default. */
void tcemu_write_unit(tcemu_text *text, const tcemu_unit *unit);

/* Adds "results" and "mismatches", and the unit: as "unit" if it misses none, or else "closest". */
void tcemu_json_closest(tcemu_text *json, const tcemu_unit *closest, size_t results,
                        size_t mismatches);

/* Adds "block_size" and "fraction_bits". A negative one is null. */
void tcemu_json_widths(tcemu_text *json, int block_size, int fraction_bits);

#endif
