/* A choice of the resolver, with its evidence. */
#ifndef TCEMU_REPORT_CHOICE_H
#define TCEMU_REPORT_CHOICE_H

#include "report/draft.h"

/* The request's words for the plan, or if it has none, the plan's own. */
tcemu_phrase tcemu_plan_name_of(const tcemu_choice *choice, const char *plan_text);

/* Adds the members of tcemu_report_choice to the open object. */
void tcemu_json_choice(tcemu_text *json, const tcemu_choice *choice, const char *plan_text);

#endif
