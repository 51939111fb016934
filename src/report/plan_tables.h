/* A library's plan tables in words. These are the reports of `tcemu cublas`. */
#ifndef TCEMU_REPORT_PLAN_TABLES_H
#define TCEMU_REPORT_PLAN_TABLES_H

#include <tcemu/library.h>
#include <tcemu/report.h>

/* Each table's card and versions, and its calls by format. */
tcemu_status tcemu_report_plan_tables(const tcemu_library *library, const tcemu_report **report,
                                      tcemu_error *error);

/* The choice for one call. `sizes` and `kind` are spelled as in a table, but the kind may end after
 * any of its parts. */
tcemu_status tcemu_report_library_call(const tcemu_library *library, const char *sizes,
                                       const char *kind, const tcemu_report **report,
                                       tcemu_error *error);

/* Every call of every table, a line at a time, since that may be hundreds of megabytes. It stops
 * once `write` returns false. */
tcemu_status tcemu_dump_plan_tables(const tcemu_library *library,
                                    bool (*write)(const char *line, void *context), void *context,
                                    tcemu_error *error);

#endif
