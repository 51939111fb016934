/* Spells out every call of every table. */
#include "report/plan_tables.h"

#include "report/draft.h"
#include "select/cublas/tables_of_card.h"

#include <stdlib.h>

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
