#include "report/draft.h"

#include <stdlib.h>

tcemu_status tcemu_report_check(const void *subject, const char *name, const tcemu_report **report,
                                tcemu_error *error)
{
    if (!report)
        return TCEMU_FAIL(error, TCEMU_INVALID, "report is NULL");
    *report = NULL;
    return subject ? TCEMU_OK : TCEMU_FAIL(error, TCEMU_INVALID, "%s is NULL", name);
}

tcemu_draft tcemu_draft_start(void)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    tcemu_draft draft = {.callers_locale = plain ? uselocale(plain) : plain};
    tcemu_json_open(&draft.json, NULL, '{');
    return draft;
}

tcemu_status tcemu_draft_finish(tcemu_draft *draft, const tcemu_report **report, tcemu_error *error)
{
    tcemu_json_close(&draft->json, '}');
    if (draft->callers_locale)
        freelocale(uselocale(draft->callers_locale));
    bool whole = draft->callers_locale && !draft->text.failed && !draft->json.failed;
    tcemu_report *made = whole ? malloc(sizeof *made) : NULL;
    if (!made) {
        free(draft->text.data);
        free(draft->json.data);
        return TCEMU_OUT_OF_MEMORY(error);
    }
    *made = (tcemu_report){draft->text.data, draft->json.data, draft->mismatch};
    *report = made;
    return TCEMU_OK;
}

void tcemu_report_free(const tcemu_report *report)
{
    if (!report)
        return;
    free((void *)report->text);
    free((void *)report->json);
    free((void *)report);
}
