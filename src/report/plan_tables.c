#include "report/plan_tables.h"

#include "format/formats.h"
#include "report/draft.h"
#include "select/cublas/call.h"
#include "select/plausible.h"

#include <stdlib.h>

/* The summary */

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
        const bool counts[COLUMNS] = {true,
                                      recipe->evidence == TCEMU_RECORDED,
                                      recipe->evidence == TCEMU_INFERRED,
                                      recipe->evidence == TCEMU_ASSUMED,
                                      recipe->plan.splits > 1 || recipe->plan.split_chunk,
                                      recipe->ffma};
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

/* One call */

/* The parts that are left out are those of F.linear, or of _scaled_mm with a scale for each tensor.
 */
static tcemu_status complete_kind(const char *given, tcemu_call_kind *kind, tcemu_error *error)
{
    static const char *const plain[] = {"plain", "nt", NULL};
    static const char *const scaled[] = {"promoted", "nt", "tensor", "bf16", NULL};
    tcemu_phrase text = tcemu_phrase_of("%.*s", (int)strcspn(given, "/"), given);
    tcemu_format format = TCEMU_NO_FORMAT;
    TCEMU_TRY(tcemu_format_parse(text.text, &format, error));
    const char *const *missing = tcemu_is_fp8(format) ? scaled : plain;
    for (const char *letter = given; *letter && *missing; letter++)
        missing += *letter == '/';
    for (text = tcemu_phrase_of("%s", given); *missing; missing++)
        tcemu_phrase_add(&text, "/%s", *missing);
    return tcemu_read_kind(text.text, kind, error);
}

static void add_fact(tcemu_draft *draft, const char *key, const char *words)
{
    tcemu_text_add(&draft->text, "%-12s %s\n", key, words ? tcemu_shown(words).text : "unknown");
    tcemu_json_string(&draft->json, key, words);
}

/* Those after the call's own. A reason stands once, above the plans that share it. */
static tcemu_status add_plausible_plans(tcemu_draft *draft, const tcemu_library *library,
                                        const tcemu_gemm_args *args,
                                        const tcemu_library_options *options, size_t count,
                                        tcemu_error *error)
{
    tcemu_library_choice last = {0};
    if (count > 1)
        tcemu_text_add(&draft->text, "\nThe order is not recorded. The library may also take:\n");
    tcemu_json_open(&draft->json, "plausible", '[');
    for (size_t number = 2; number <= count; number++) {
        tcemu_plan_wish wish = {.plausible = number};
        tcemu_plan plan;
        tcemu_library_choice choice = {.size = sizeof choice};
        TCEMU_TRY(tcemu_library_choose(library, args, options, &wish, &plan, &choice, error));
        char words[TCEMU_PLAN_TEXT_SIZE];
        tcemu_plan_describe(&plan, words);
        if (strcmp(choice.source, last.source) != 0)
            tcemu_text_add(&draft->text, "%s\n", choice.source);
        tcemu_text_add(&draft->text, "  %s on %s\n", words, choice.instruction->name);
        tcemu_json_open(&draft->json, NULL, '{');
        tcemu_json_string(&draft->json, "instruction", choice.instruction->name);
        tcemu_json_string(&draft->json, "plan", words);
        tcemu_json_string(&draft->json, "source", choice.source);
        tcemu_json_close(&draft->json, '}');
        last = choice;
    }
    tcemu_json_close(&draft->json, ']');
    return TCEMU_OK;
}

tcemu_status tcemu_report_library_call(const tcemu_library *library, const char *sizes,
                                       const char *kind, const tcemu_report **report,
                                       tcemu_error *error)
{
    uint32_t numbers[TCEMU_SIZES];
    tcemu_phrase sizes_to_cut = tcemu_phrase_of("%s", sizes);
    tcemu_call_kind whole_kind = {0};
    tcemu_error cause;
    if (tcemu_read_sizes(sizes_to_cut.text, numbers, &cause) != TCEMU_OK)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the sizes are not MxNxK or MxNxKxBATCH: %s",
                          cause.message);
    TCEMU_TRY(complete_kind(kind, &whole_kind, error));
    tcemu_gemm_args args;
    tcemu_library_options options;
    TCEMU_TRY(tcemu_make_call(&whole_kind, numbers, &args, &options, error));
    tcemu_plan plan;
    tcemu_library_choice choice = {.size = sizeof choice};
    tcemu_plan_wish wish = {.plausible = 1};
    TCEMU_TRY(tcemu_library_choose(library, &args, &options, &wish, &plan, &choice, error));

    char plan_words[TCEMU_PLAN_TEXT_SIZE];
    tcemu_plan_describe(&plan, plan_words);
    tcemu_phrase call = tcemu_kind_text(&whole_kind);
    tcemu_phrase_add(&call, " m=%zu n=%zu k=%zu batch=%zu", args.m, args.n, args.k, args.batch);
    tcemu_draft draft = tcemu_draft_start();
    add_fact(&draft, "call", call.text);
    add_fact(&draft, "instruction", choice.instruction->name);
    add_fact(&draft, "plan", plan_words);
    add_fact(&draft, "kernel", choice.kernel);
    add_fact(&draft, "evidence", tcemu_evidence_name(choice.evidence));
    add_fact(&draft, "source", choice.source);
    tcemu_status status = add_plausible_plans(&draft, library, &args, &options, wish.count, error);
    if (status == TCEMU_OK)
        return tcemu_draft_finish(&draft, report, error);
    draft.text.failed = true; /* So that finishing hands nothing over. */
    tcemu_draft_finish(&draft, report, NULL);
    return status;
}

/* The dump */

typedef struct dump {
    const tcemu_plan_table *table;
    char **recipes; /* Each in words. */
    bool (*write)(const char *line, void *context);
    void *context;
    bool stopped;
} dump;

static tcemu_status describe_recipe(const tcemu_recipe *recipe, char **words, tcemu_error *error)
{
    char plan[TCEMU_PLAN_TEXT_SIZE];
    tcemu_plan_describe(&recipe->plan, plan);
    const char *unit = recipe->instruction ? recipe->instruction : "the matrix unit";
    tcemu_text text = {0};
    tcemu_text_add(&text, "%s, %s on %s", tcemu_evidence_name(recipe->evidence), plan,
                   recipe->ffma ? "ffma" : tcemu_shown(unit).text);
    if (recipe->kernel)
        tcemu_text_add(&text, ", by %s", tcemu_shown(recipe->kernel).text);
    return tcemu_text_finish(&text, words, error);
}

/* The kind and the fixed sizes, then the names of the free ones, as in "... k=64 m=n=". */
static tcemu_phrase line_head(const tcemu_call_kind *kind, const tcemu_table_line *line)
{
    static const char *const names[TCEMU_SIZES] = {"m", "n", "k", "batch"};
    tcemu_phrase head = tcemu_kind_text(kind);
    for (int axis = 0; axis < TCEMU_SIZES; axis++) {
        if (line->sizes[axis] > (axis == TCEMU_SIZE_BATCH))
            tcemu_phrase_add(&head, " %s=%" PRIu32, names[axis], line->sizes[axis]);
    }
    const char *space = " ";
    for (int axis = 0; axis < TCEMU_SIZES; axis++) {
        if (!line->sizes[axis]) {
            tcemu_phrase_add(&head, "%s%s=", space, names[axis]);
            space = "";
        }
    }
    return head;
}

static tcemu_status dump_line(dump *self, const tcemu_call_kind *kind, const tcemu_table_line *line,
                              tcemu_error *error)
{
    const tcemu_plan_table *table = self->table;
    const uint32_t *points = &table->points.items[table->point_lists.items[line->point_list].first];
    tcemu_phrase head = line_head(kind, line);
    bool has_free_size = head.text[strlen(head.text) - 1] == '=';
    for (tcemu_table_run run = {0}; !self->stopped && tcemu_next_run(line, &run);) {
        tcemu_text text = {0};
        tcemu_text_add(&text, "%s", head.text);
        for (size_t i = 0; i < run.points.count && has_free_size; i++)
            tcemu_text_add(&text, "%s%" PRIu32, i ? "," : "", points[run.points.first + i]);
        tcemu_text_add(&text, ": %s\n", self->recipes[run.recipe]);
        char *words = NULL;
        TCEMU_TRY(tcemu_text_finish(&text, &words, error));
        self->stopped = !self->write(words, self->context);
        free(words);
    }
    return TCEMU_OK;
}

static tcemu_status dump_table(dump *self, tcemu_error *error)
{
    const tcemu_plan_table *table = self->table;
    for (size_t i = 0; i < table->recipes.count; i++)
        TCEMU_TRY(describe_recipe(&table->recipes.items[i], &self->recipes[i], error));
    for (size_t i = 0; i < table->sections.count; i++) {
        tcemu_range kinds = table->sections.items[i].kinds;
        tcemu_range lines = table->sections.items[i].lines;
        for (size_t j = 0; j < kinds.count * lines.count && !self->stopped; j++)
            TCEMU_TRY(dump_line(self, &table->kinds.items[kinds.first + j / lines.count],
                                &table->lines.items[lines.first + j % lines.count], error));
    }
    return TCEMU_OK;
}

tcemu_status tcemu_dump_plan_tables(const tcemu_library *library,
                                    bool (*write)(const char *line, void *context), void *context,
                                    tcemu_error *error)
{
    tcemu_status status = TCEMU_OK;
    dump self = {library->newest, .write = write, .context = context};
    for (; self.table && status == TCEMU_OK; self.table = self.table->older) {
        self.recipes = (char **)calloc(self.table->recipes.count + 1, sizeof *self.recipes);
        status = self.recipes ? dump_table(&self, error) : TCEMU_OUT_OF_MEMORY(error);
        for (size_t i = 0; self.recipes && self.recipes[i]; i++)
            free(self.recipes[i]);
        free((void *)self.recipes);
    }
    return status;
}
