#include "cli/report.h"

#include "cli/progress.h"

#include <stdlib.h>

tcemu_status cli_add_members(cli_call *call, const tcemu_report *report, json_t *object)
{
    json_t *members = json_loads(report->json, 0, NULL);
    return json_object_update_new(object, members) ? TCEMU_OUT_OF_MEMORY(call->error) : TCEMU_OK;
}

tcemu_status cli_pass_on(cli_call *call, const tcemu_report *report, json_t *object)
{
    cli_progress_clear();
    if (!call->json)
        fputs(report->text, stdout);
    call->mismatch = call->mismatch || report->mismatch;
    tcemu_status status = cli_add_members(call, report, object);
    tcemu_report_free(report);
    return status;
}

tcemu_status cli_save_unit(cli_call *call, const json_t *object, const char *path, const char *why)
{
    const json_t *unit = json_object_get(object, "unit");
    if (path && json_is_object(unit))
        return io_json_save(path, unit, call->error);
    if (path)
        cli_note(call, "%s, so %s was not written", why, path);
    return TCEMU_OK;
}

tcemu_status cli_print_table(cli_call *call, tcemu_table *table)
{
    tcemu_text text = {0};
    char *lines = NULL;
    tcemu_table_finish(table, &text);
    TCEMU_TRY(tcemu_text_finish(&text, &lines, call->error));
    fputs(lines, stdout);
    free(lines);
    return TCEMU_OK;
}
