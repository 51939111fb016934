#include "report/choice.h"

tcemu_phrase tcemu_plan_name_of(const tcemu_choice *choice, const char *plan_text)
{
    if (plan_text)
        return tcemu_phrase_of("%s", plan_text);
    tcemu_phrase words;
    tcemu_plan_describe(choice->plan, words.text);
    return words;
}

void tcemu_json_choice(tcemu_text *json, const tcemu_choice *choice, const char *plan_text)
{
    tcemu_json_string(json, "model", choice->model ? choice->model->name : NULL);
    tcemu_json_string(json, "instruction", choice->instruction ? choice->instruction->name : NULL);
    tcemu_json_string(json, "evidence", tcemu_evidence_name(choice->evidence));
    tcemu_json_string(json, "source", choice->source);
    tcemu_json_unit(json, "unit", choice->unit);
    if (!choice->plan) {
        tcemu_json_null(json, "plan");
        return;
    }
    tcemu_json_open(json, "plan", '{');
    tcemu_json_string(json, "name", tcemu_plan_name_of(choice, plan_text).text);
    tcemu_json_string(json, "evidence", tcemu_evidence_name(choice->plan_evidence));
    tcemu_json_string(json, "source", choice->plan_source);
    tcemu_json_plan(json, "parameters", choice->plan);
    tcemu_json_close(json, '}');
}

tcemu_status tcemu_report_choice(const tcemu_choice *choice, const char *unit_name,
                                 const char *plan_text, const tcemu_report **report,
                                 tcemu_error *error)
{
    TCEMU_TRY(tcemu_report_check(choice, "choice", report, error));
    tcemu_draft draft = tcemu_draft_start();
    tcemu_json_choice(&draft.json, choice, plan_text);
    if (choice->instruction)
        tcemu_text_add(&draft.text, "%s %s", choice->model->name, choice->instruction->name);
    else
        tcemu_text_add(&draft.text, "%s", unit_name ? tcemu_shown(unit_name).text : "unit");
    tcemu_text_add(&draft.text, " (%s: %s)\n", tcemu_evidence_name(choice->evidence),
                   tcemu_shown(choice->source).text);
    if (choice->plan)
        tcemu_text_add(&draft.text, "plan %s (%s: %s)\n", tcemu_plan_name_of(choice, NULL).text,
                       tcemu_evidence_name(choice->plan_evidence),
                       tcemu_shown(choice->plan_source).text);
    return tcemu_draft_finish(&draft, report, error);
}
