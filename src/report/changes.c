/* The outputs that faults have changed. */
#include "format/formats.h"
#include "report/draft.h"

static void add_result(tcemu_text *json, tcemu_table *table, const char *key, tcemu_format format,
                       uint64_t code)
{
    int digits = format == TCEMU_F64 || format == TCEMU_S32 ? 17 : 9;
    tcemu_cell(table, "%.*g", digits, tcemu_code_to_double(format, code));
    tcemu_cell(table, "%s", tcemu_code_text(format, code).text);
    tcemu_json_open(json, key, '{');
    tcemu_json_code(json, format, code);
    tcemu_json_close(json, '}');
}

tcemu_status tcemu_report_changes(const void *golden, const void *faulty, tcemu_format format,
                                  size_t batch, size_t m, size_t n, size_t limit,
                                  const tcemu_report **report, tcemu_error *error)
{
    size_t outputs = batch * m * n;
    TCEMU_TRY(tcemu_report_check(golden, "golden", report, error));
    TCEMU_TRY(tcemu_report_check(faulty, "faulty", report, error));
    if (!tcemu_format_describe(format))
        return TCEMU_FAIL(error, TCEMU_INVALID, "format %d is unknown", (int)format);
    tcemu_draft draft = tcemu_draft_start();
    tcemu_table table = tcemu_table_of("output|>golden|bits|>faulty|bits");
    size_t changed = 0;
    tcemu_json_open(&draft.json, "changes", '[');
    for (size_t i = 0; i < outputs; i++) {
        uint64_t was = tcemu_load_code(golden, (ptrdiff_t)i, format);
        uint64_t is = tcemu_load_code(faulty, (ptrdiff_t)i, format);
        if (was == is || changed++ >= limit)
            continue;
        tcemu_cell(&table, "d%s", tcemu_place_text(batch, i / n / m, i / n % m, i % n).text);
        tcemu_json_open(&draft.json, NULL, '{');
        tcemu_json_place(&draft.json, i / n / m, i / n % m, i % n);
        add_result(&draft.json, &table, "golden", format, was);
        add_result(&draft.json, &table, "faulty", format, is);
        tcemu_json_close(&draft.json, '}');
    }
    tcemu_json_close(&draft.json, ']');
    tcemu_json_count(&draft.json, "outputs", outputs);
    tcemu_json_count(&draft.json, "changed", changed);
    if (changed && limit) {
        tcemu_table_finish(&table, &draft.text);
        tcemu_text_add(&draft.text, "\n");
    }
    tcemu_table_discard(&table);
    tcemu_text_add(&draft.text, "%zu of %zu outputs changed.\n", changed, outputs);
    return tcemu_draft_finish(&draft, report, error);
}
