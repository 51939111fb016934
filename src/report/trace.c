/* Every step and term of a trace. */
#include "format/formats.h"
#include "report/draft.h"

#include <string.h>

static void put_number(tcemu_text *json, const char *key, const tcemu_number *number)
{
    tcemu_json_open(json, key, '{');
    tcemu_json_real(json, "value", number->nearest);
    tcemu_json_string(json, "exact", number->exact);
    tcemu_json_close(json, '}');
}

static void put_term(tcemu_text *json, const tcemu_trace_term *term)
{
    tcemu_json_open(json, NULL, '{');
    tcemu_json_string(json, "origin", term->origin);
    tcemu_json_index(json, "k", term->k);
    tcemu_json_index(json, "step", term->step);
    tcemu_json_real(json, "factor", term->factor.nearest);
    put_number(json, "value", &term->value);
    put_number(json, "kept", &term->kept);
    tcemu_json_bool(json, "faulty", term->faulty);
    if (term->k != TCEMU_NOWHERE) {
        tcemu_json_real(json, "a", term->a.nearest);
        tcemu_json_real(json, "b", term->b.nearest);
        tcemu_json_real(json, "stored_a", term->stored_a.nearest);
        tcemu_json_real(json, "stored_b", term->stored_b.nearest);
    }
    tcemu_json_close(json, '}');
}

static void put_events(tcemu_text *json, uint32_t events)
{
    tcemu_json_open(json, "events", '[');
    for (tcemu_exception kind = 0; tcemu_exception_name(kind); kind++) {
        for (tcemu_flow flow = 0; tcemu_flow_name(flow); flow++) {
            if (!(events & TCEMU_EVENT(kind, flow)))
                continue;
            tcemu_json_open(json, NULL, '{');
            tcemu_json_string(json, "kind", tcemu_exception_name(kind));
            tcemu_json_string(json, "flow", tcemu_flow_name(flow));
            tcemu_json_close(json, '}');
        }
    }
    tcemu_json_close(json, ']');
}

static void put_step(tcemu_text *json, const tcemu_trace *trace, size_t index,
                     const tcemu_trace_step *step)
{
    tcemu_json_open(json, NULL, '{');
    tcemu_json_string(json, "operation", step->operation);
    tcemu_json_string(json, "site", tcemu_site_name(step->site));
    tcemu_json_index(json, "block", step->block);
    tcemu_json_index(json, "first_k", step->first_k);
    tcemu_json_index(json, "last_k", step->last_k);
    tcemu_json_open(json, "terms", '[');
    tcemu_trace_term term = {.size = sizeof term};
    for (size_t i = 0; tcemu_trace_term_at(trace, index, i, &term); i++)
        put_term(json, &term);
    tcemu_json_close(json, ']');
    put_number(json, "sum", &step->sum);
    put_number(json, "result", &step->result);
    put_events(json, step->events);
    if (strcmp(step->operation, "align") == 0) {
        tcemu_json_integer(json, "exponent", step->exponent);
        tcemu_json_integer(json, "last_bit", step->last_bit);
    }
    if (step->format) {
        tcemu_json_string(json, "format", tcemu_format_names[step->format]);
        tcemu_json_integer(json, "fraction_bits", step->fraction_bits);
        tcemu_json_string(json, "rounding", tcemu_rounding_names[step->rounding]);
    }
    tcemu_json_close(json, '}');
}

tcemu_status tcemu_report_trace(const tcemu_trace *trace, const tcemu_report **report,
                                tcemu_error *error)
{
    TCEMU_TRY(tcemu_report_check(trace, "trace", report, error));
    tcemu_draft draft = tcemu_draft_start();
    tcemu_text *json = &draft.json;
    tcemu_trace_step step = {.size = sizeof step};
    tcemu_json_count(json, "blocks", tcemu_trace_blocks(trace));
    tcemu_json_open(json, "steps", '[');
    for (size_t i = 0; tcemu_trace_step_at(trace, i, &step); i++)
        put_step(json, trace, i, &step);
    tcemu_json_close(json, ']');
    /* The last step is the store to D. */
    tcemu_json_open(json, "d", '{');
    tcemu_json_string(json, "format", tcemu_format_names[step.format]);
    tcemu_json_code(json, step.format, tcemu_trace_result(trace));
    tcemu_json_close(json, '}');

    char *drawing = NULL;
    draft.text.failed = tcemu_trace_draw(trace, NULL, &drawing, error) != TCEMU_OK;
    tcemu_text_add(&draft.text, "%s", drawing ? drawing : "");
    tcemu_trace_text_free(drawing);
    return tcemu_draft_finish(&draft, report, error);
}
