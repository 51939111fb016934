/* A report while it is being written. */
#ifndef TCEMU_REPORT_DRAFT_H
#define TCEMU_REPORT_DRAFT_H

#include "base/float_mode.h"
#include "report/json.h"
#include "report/table.h"
#include "report/words.h"

#include <inttypes.h>
#include <tcemu/report.h>

typedef struct tcemu_draft {
    tcemu_text text, json;
    bool mismatch;
    tcemu_float_mode callers_mode;
} tcemu_draft;

/* Begins a public function: sets *report to NULL, and checks that the subject, which a message
 * calls `name`, is not NULL. */
static inline tcemu_status tcemu_report_check(const void *subject, const char *name,
                                              const tcemu_report **report, tcemu_error *error)
{
    if (!report)
        return TCEMU_FAIL(error, TCEMU_INVALID, "report is NULL");
    *report = NULL;
    return subject ? TCEMU_OK : TCEMU_FAIL(error, TCEMU_INVALID, "%s is NULL", name);
}

/* Opens the JSON's object. Until the draft is finished, this thread has the default floating-point
 * mode, since printf rounds by it. */
tcemu_draft tcemu_draft_start(void);

/* Hands the report over, or fails if any allocation did. */
tcemu_status tcemu_draft_finish(tcemu_draft *draft, const tcemu_report **report,
                                tcemu_error *error);

/* Gives a report the one that follows it, and that is freed with it. */
void tcemu_report_link(const tcemu_report *report, const tcemu_report *next);

#endif
