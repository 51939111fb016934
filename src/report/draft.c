#include "report/draft.h"

#include <stdlib.h>

typedef struct linked_report {
    tcemu_report report;
    const tcemu_report *next;
} linked_report;

tcemu_draft tcemu_draft_start(void)
{
    tcemu_draft draft = {.callers_mode = tcemu_use_default_float_mode()};
    tcemu_json_open(&draft.json, NULL, '{');
    return draft;
}

tcemu_status tcemu_draft_finish(tcemu_draft *draft, const tcemu_report **report, tcemu_error *error)
{
    tcemu_json_close(&draft->json, '}');
    tcemu_use_float_mode(&draft->callers_mode);
    bool whole = !draft->text.failed && !draft->json.failed;
    linked_report *made = whole ? malloc(sizeof *made) : NULL;
    if (!made) {
        free(draft->text.data);
        free(draft->json.data);
        return TCEMU_OUT_OF_MEMORY(error);
    }
    *made = (linked_report){{draft->text.data, draft->json.data, draft->mismatch}, NULL};
    *report = &made->report;
    return TCEMU_OK;
}

void tcemu_report_link(const tcemu_report *report, const tcemu_report *next)
{
    ((linked_report *)report)->next = next;
}

const tcemu_report *tcemu_report_next(const tcemu_report *report)
{
    return report ? ((const linked_report *)report)->next : NULL;
}

void tcemu_report_free(const tcemu_report *report)
{
    while (report) {
        const tcemu_report *next = tcemu_report_next(report);
        free((void *)report->text);
        free((void *)report->json);
        free((void *)report);
        report = next;
    }
}
