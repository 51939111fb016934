/* The units that tcemu_fit found. */
#include "report/units.h"
#include "unit/unit.h"

static void put_fit(tcemu_text *json, const tcemu_fit_report *found)
{
    const tcemu_unit *unit = found->closest;
    bool fits = !found->mismatches;
    tcemu_json_widths(json, fits && unit->block_size ? unit->block_size : -1,
                      fits && tcemu_unit_aligns(unit) ? unit->fraction_bits : -1);
    tcemu_json_bool(json, "fits", fits);
    tcemu_json_closest(json, unit, found->results, found->mismatches);
    tcemu_json_open(json, "open", '{');
    for (const tcemu_open_parameter *const *each = found->open; *each; each++) {
        tcemu_json_open(json, (*each)->name, '{');
        tcemu_json_string(json, "values", (*each)->values);
        tcemu_json_bool(json, "separable", (*each)->separable);
        tcemu_json_close(json, '}');
    }
    tcemu_json_close(json, '}');
    tcemu_json_open(json, "candidates", '[');
    for (const tcemu_unit *const *each = found->candidates; *each; each++)
        tcemu_json_unit(json, NULL, *each);
    tcemu_json_close(json, ']');
}

static void write_open(tcemu_text *text, const tcemu_fit_report *found, bool separable,
                       const char *heading)
{
    for (const tcemu_open_parameter *const *each = found->open; *each; each++) {
        if ((*each)->separable != separable)
            continue;
        tcemu_text_add(text, "%s    %s: %s\n", heading, (*each)->name, (*each)->values);
        heading = "";
    }
}

static void write_fit(tcemu_text *text, const tcemu_fit_report *found)
{
    if (found->mismatches) {
        tcemu_text_add(text, "  No unit was found that fits. The closest misses %zu:\n    ",
                       found->mismatches);
        tcemu_write_unit(text, found->closest);
        return;
    }
    tcemu_text_add(text, "  This unit reproduces every result:\n    ");
    tcemu_write_unit(text, found->closest);
    write_open(text, found, true, "  The data leaves these open, and other inputs would tell:\n");
    write_open(text, found, false,
               "  The data leaves these open, and no input was found to tell:\n");
}

tcemu_status tcemu_report_fit(const tcemu_fit_report *found, const char *card,
                              const char *instruction, const tcemu_report **report,
                              tcemu_error *error)
{
    TCEMU_TRY(tcemu_report_check(found, "found", report, error));
    tcemu_draft draft = tcemu_draft_start();
    draft.mismatch = found->mismatches;
    tcemu_json_string(&draft.json, "card", card);
    tcemu_json_string(&draft.json, "instruction", instruction);
    put_fit(&draft.json, found);
    tcemu_text_add(&draft.text, "%s%s%s: %zu result%s\n",
                   card && *card ? tcemu_shown(card).text : "unnamed card",
                   instruction && *instruction ? " " : "", tcemu_shown(instruction).text,
                   found->results, found->results == 1 ? "" : "s");
    write_fit(&draft.text, found);
    return tcemu_draft_finish(&draft, report, error);
}
