/* Counts each table's calls, by format and evidence. */
#include "report/plan_tables.h"

#include "format/formats.h"
#include "report/draft.h"
#include "select/cublas/tables_of_card.h"

enum {
    CALLS,
    RECORDED,
    INFERRED,
    ASSUMED,
    SPLIT,
    FFMA,
    COLUMNS
};

typedef struct tally {
    uint64_t calls[COLUMNS];
} tally;

static void add_tally(tally *sum, const tally *more, uint64_t times)
{
    for (int i = 0; i < COLUMNS; i++)
        sum->calls[i] += more->calls[i] * times;
}

static tally tally_line(const tcemu_plan_table *table, const tcemu_table_line *line)
{
    tally sum = {0};
    for (tcemu_table_run run = {0}; tcemu_next_run(line, &run);) {
        const tcemu_recipe *recipe = &table->recipes.items[run.recipe];
        const bool counts[COLUMNS] = {[CALLS] = true,
                                      [RECORDED] = recipe->evidence == TCEMU_RECORDED,
                                      [INFERRED] = recipe->evidence == TCEMU_INFERRED,
                                      [ASSUMED] = recipe->evidence == TCEMU_ASSUMED,
                                      [SPLIT] = recipe->plan.splits > 1 || recipe->plan.split_chunk,
                                      [FFMA] = recipe->ffma};
        for (int i = 0; i < COLUMNS; i++)
            sum.calls[i] += counts[i] ? run.points.count : 0;
    }
    return sum;
}

/* For one of the section's kinds. Sizes that share their runs follow one another. */
static tally tally_section(const tcemu_plan_table *table, const tcemu_table_section *section)
{
    tally sum = {0};
    tally of_line = {0};
    for (size_t i = 0; i < section->lines.count; i++) {
        const tcemu_table_line *line = &table->lines.items[section->lines.first + i];
        if (i == 0 || line->runs != line[-1].runs)
            of_line = tally_line(table, line);
        add_tally(&sum, &of_line, 1);
    }
    return sum;
}

static tally tally_format(const tcemu_plan_table *table, tcemu_format format)
{
    tally sum = {0};
    for (size_t i = 0; i < table->sections.count; i++) {
        const tcemu_table_section *section = &table->sections.items[i];
        uint64_t kinds = 0;
        for (size_t j = 0; j < section->kinds.count; j++)
            kinds += table->kinds.items[section->kinds.first + j].format == format;
        tally of_kind = kinds ? tally_section(table, section) : (tally){0};
        add_tally(&sum, &of_kind, kinds);
    }
    return sum;
}

static void add_row(tcemu_draft *draft, tcemu_table *rows, const char *format, const tally *counted)
{
    static const char *const keys[COLUMNS] = {"calls",   "recorded", "inferred",
                                              "assumed", "split",    "ffma"};
    tcemu_cell(rows, "%s", format);
    tcemu_json_open(&draft->json, format, '{');
    for (int i = 0; i < COLUMNS; i++) {
        tcemu_cell(rows, "%" PRIu64, counted->calls[i]);
        tcemu_json_count(&draft->json, keys[i], counted->calls[i]);
    }
    tcemu_json_close(&draft->json, '}');
}

static void add_counts(tcemu_draft *draft, const tcemu_plan_table *table)
{
    tally all = {0};
    tcemu_table rows =
        tcemu_table_of("format|>calls|>recorded|>inferred|>assumed|>split k|>no tensor core");
    tcemu_json_open(&draft->json, "formats", '{');
    for (int format = 1; tcemu_format_names[format]; format++) {
        tally counted = tally_format(table, (tcemu_format)format);
        if (counted.calls[CALLS])
            add_row(draft, &rows, tcemu_format_names[format], &counted);
        add_tally(&all, &counted, 1);
    }
    add_row(draft, &rows, "all", &all);
    tcemu_json_close(&draft->json, '}');
    tcemu_table_finish(&rows, &draft->text);
}

tcemu_status tcemu_report_plan_tables(const tcemu_library *library, const tcemu_report **report,
                                      tcemu_error *error)
{
    tcemu_draft draft = tcemu_draft_start();
    tcemu_json_open(&draft.json, "tables", '[');
    for (const tcemu_plan_table *table = library->newest; table; table = table->older) {
        tcemu_text_add(&draft.text, "%s: %s\n\n", tcemu_shown(table->device).text,
                       tcemu_shown(table->library).text);
        tcemu_json_open(&draft.json, NULL, '{');
        tcemu_json_string(&draft.json, "card", table->device);
        tcemu_json_string(&draft.json, "library", table->library);
        add_counts(&draft, table);
        tcemu_json_close(&draft.json, '}');
        tcemu_text_add(&draft.text, "\n");
    }
    tcemu_json_close(&draft.json, ']');
    const tcemu_plan_table *borrowed = library->borrowed;
    tcemu_json_string(&draft.json, "borrows", borrowed ? borrowed->device : NULL);
    if (borrowed)
        tcemu_text_add(&draft.text, "Other calls borrow the plans of the %s, as %s.\n",
                       borrowed->device, tcemu_evidence_name(library->borrowed_evidence));
    else if (library->newest)
        tcemu_text_add(&draft.text, "Other calls get the plan of a tree, or of the nearest.\n");
    else
        tcemu_text_add(&draft.text, "This GPU has no table: calls get one chain, as assumed.\n");
    return tcemu_draft_finish(&draft, report, error);
}
