#include "select/cublas/table.h"

#include "base/error.h"
#include "base/fields.h"
#include "select/cublas/tree.h"
#include "select/find_model.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    FORMAT_VERSION = 2,
    MOST_BYTES = TCEMU_MOST_TABLE_MIB << 20,
    MOST_LINES = 4 << 20
};

static const char signature[] = "tcemu-cublas-table";
static const char blanks[] = " \t\r";

/* Returns `items` with room for one more, or NULL, leaving them as they were. */
static void *with_room(void *items, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity)
        return items;
    void *larger = realloc(items, (2 * count + 16) * size);
    if (larger)
        *capacity = 2 * count + 16;
    return larger;
}

#define APPEND(list, item, error)                                                                  \
    do {                                                                                           \
        void *room = with_room((list).items, (list).count, &(list).capacity, sizeof(item));        \
        if (!room)                                                                                 \
            return TCEMU_OUT_OF_MEMORY(error);                                                     \
        (list).items = room;                                                                       \
        (list).items[(list).count++] = (item);                                                     \
    } while (0)

static char *trimmed(char *text)
{
    size_t length = strlen(text);
    while (length && strchr(blanks, text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, blanks);
}

/* Reads a count, which may be left out, and a recipe's number. Returns where the run ends, or NULL
 * if there is none. */
static const char *read_run(const char *text, size_t *count, size_t *recipe)
{
    for (*count = 0; *text >= '0' && *text <= '9' && *count < MOST_BYTES; text++)
        *count = *count * 10 + (size_t)(*text - '0');
    *count = tcemu_larger(*count, 1);
    return tcemu_read_plan_number(text, recipe);
}

bool tcemu_next_run(const tcemu_table_line *line, tcemu_table_run *run)
{
    run->points.first += run->points.count;
    run->rest = read_run(run->rest ? run->rest : line->runs, &run->points.count, &run->recipe);
    return run->rest;
}

const tcemu_recipe *tcemu_plan_table_recipe(const tcemu_plan_table *table,
                                            const tcemu_table_line *line, size_t index)
{
    tcemu_table_run run = {0};
    while (tcemu_next_run(line, &run) && index >= run.points.first + run.points.count)
        continue;
    return &table->recipes.items[run.recipe];
}

static tcemu_status check_runs(const tcemu_plan_table *table, const char *runs, size_t points,
                               tcemu_error *error)
{
    size_t covered = 0;
    while (*runs && covered <= points) {
        size_t count = 0;
        size_t recipe = 0;
        const char *end = read_run(runs, &count, &recipe);
        if (!end || recipe >= table->recipes.count)
            return TCEMU_FAIL(error, TCEMU_INVALID, "the run at '%.20s' names no plan", runs);
        covered += count;
        runs = end;
    }
    if (covered != points)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the runs do not cover the %zu points", points);
    return TCEMU_OK;
}

static tcemu_status read_name(tcemu_plan_table *table, char *rest, tcemu_error *error)
{
    const tcemu_model *model = NULL;
    TCEMU_TRY(tcemu_model_find(rest, &model, error));
    if (!table->device) {
        table->device = trimmed(rest);
        table->model = model;
    }
    return TCEMU_OK;
}

static tcemu_status read_like(tcemu_plan_table *table, char *rest, tcemu_error *error)
{
    table->like = trimmed(rest);
    if (tcemu_builtin_table(table->like))
        return TCEMU_OK;
    return TCEMU_FAIL(error, TCEMU_INVALID, "no table is built in for '%.100s'", table->like);
}

static tcemu_status read_twin(tcemu_plan_table *table, char *rest, tcemu_error *error)
{
    table->is_twin = true;
    return read_like(table, rest, error);
}

static tcemu_status read_library(tcemu_plan_table *table, char *rest, tcemu_error *error)
{
    (void)error;
    table->library = trimmed(rest);
    return TCEMU_OK;
}

static tcemu_status read_unit(tcemu_plan_table *table, const char *word, tcemu_recipe *recipe,
                              tcemu_error *error)
{
    static const char *const words[] = {"matrix", "k8", "ffma", NULL};
    static const char *const instructions[] = {NULL, "mma.m16n8k8", NULL};
    int index = 0;
    if (tcemu_choose("unit", words, word, &index, NULL) == TCEMU_OK) {
        recipe->instruction = instructions[index];
        recipe->ffma = strcmp(words[index], "ffma") == 0;
        return TCEMU_OK;
    }
    recipe->instruction = word;
    /* Finding an instruction is slow, and a table names the same one a thousand times. */
    if (table->last_instruction && strcmp(word, table->last_instruction) == 0)
        return TCEMU_OK;
    table->last_instruction = word;
    const tcemu_instruction *found = NULL;
    if (tcemu_instruction_find(table->model, word, TCEMU_NO_FORMAT, TCEMU_NO_FORMAT,
                               TCEMU_NO_FORMAT, &found, NULL) == TCEMU_OK)
        return TCEMU_OK;
    return TCEMU_FAIL(
        error, TCEMU_INVALID,
        "the unit '%.60s' is not matrix, ffma, or an instruction of the card named above", word);
}

/* The evidence, the unit, changes to the plan named chain, and after a colon, the kernel. */
static tcemu_status read_plan(tcemu_plan_table *table, char *rest, tcemu_error *error)
{
    static const char *const evidence_names[] = {"assumed", "inferred", "recorded", NULL};
    static const tcemu_evidence evidences[] = {TCEMU_ASSUMED, TCEMU_INFERRED, TCEMU_RECORDED};
    tcemu_recipe recipe = {.plan = tcemu_chain_plan};
    char *colon = strchr(rest, ':');
    if (colon) {
        *colon = '\0';
        recipe.kernel = trimmed(colon + 1);
    }
    int evidence = 0;
    TCEMU_TRY(
        tcemu_choose("evidence", evidence_names, tcemu_next_word(&rest, blanks), &evidence, error));
    recipe.evidence = evidences[evidence];
    TCEMU_TRY(read_unit(table, tcemu_next_word(&rest, blanks), &recipe, error));
    TCEMU_TRY(tcemu_plan_apply(&recipe.plan, rest, error));
    APPEND(table->recipes, recipe, error);
    return TCEMU_OK;
}

static tcemu_status read_points(tcemu_plan_table *table, char *rest, tcemu_error *error)
{
    tcemu_range list = {.first = table->points.count};
    for (const char *word; *(word = tcemu_next_word(&rest, blanks)); list.count++) {
        uint32_t point = 0;
        TCEMU_TRY(tcemu_read_count(word, 1, &point, error));
        APPEND(table->points, point, error);
    }
    if (!list.count)
        return TCEMU_FAIL(error, TCEMU_INVALID, "there are no points");
    APPEND(table->point_lists, list, error);
    return TCEMU_OK;
}

static tcemu_status read_calls(tcemu_plan_table *table, char *rest, tcemu_error *error)
{
    tcemu_table_section section = {.kinds.first = table->kinds.count,
                                   .lines.first = table->lines.count,
                                   .trees.first = table->trees.count};
    for (char *word; *(word = tcemu_next_word(&rest, blanks)); section.kinds.count++) {
        tcemu_call_kind kind = {0};
        TCEMU_TRY(tcemu_read_kind(word, &kind, error));
        APPEND(table->kinds, kind, error);
    }
    APPEND(table->sections, section, error);
    return TCEMU_OK;
}

/* The number of a list of points, the runs, and all the sizes that had those runs. */
static tcemu_status read_line(tcemu_plan_table *table, const char *first, char *rest,
                              tcemu_error *error)
{
    uint32_t list = 0;
    TCEMU_TRY(tcemu_read_count(first, 0, &list, error));
    if (list >= table->point_lists.count || !table->sections.count)
        return TCEMU_FAIL(error, TCEMU_INVALID, "its calls and points have not been given");
    tcemu_table_line line = {.point_list = list, .runs = tcemu_next_word(&rest, blanks)};
    TCEMU_TRY(check_runs(table, line.runs, table->point_lists.items[list].count, error));
    for (char *word; *(word = tcemu_next_word(&rest, blanks));) {
        if (table->lines.count == MOST_LINES)
            return TCEMU_FAIL(error, TCEMU_INVALID, "the limit is %d sizes", MOST_LINES);
        TCEMU_TRY(tcemu_read_sizes(word, line.sizes, error));
        APPEND(table->lines, line, error);
        table->sections.items[table->sections.count - 1].lines.count++;
    }
    return TCEMU_OK;
}

/* The nodes, and then a note of what they rest on. */
static tcemu_status read_tree(tcemu_plan_table *table, char *rest, tcemu_error *error)
{
    if (!table->sections.count)
        return TCEMU_FAIL(error, TCEMU_INVALID, "its calls have not been given");
    tcemu_table_tree tree = {.nodes = tcemu_next_word(&rest, blanks)};
    tree.note = trimmed(rest);
    TCEMU_TRY(tcemu_tree_check(tree.nodes, table->recipes.count, error));
    APPEND(table->trees, tree, error);
    table->sections.items[table->sections.count - 1].trees.count++;
    return TCEMU_OK;
}

static tcemu_status read_statement(tcemu_plan_table *table, char *text, tcemu_error *error)
{
    static const char *const keywords[] = {"name",   "like",  "twin", "library", "plan",
                                           "points", "calls", "tree", NULL};
    static tcemu_status (*const readers[])(tcemu_plan_table *, char *, tcemu_error *) = {
        read_name, read_like,   read_twin,  read_library,
        read_plan, read_points, read_calls, read_tree};
    const char *first = tcemu_next_word(&text, blanks);
    if (!*first || *first == '#')
        return TCEMU_OK;
    if (*first >= '0' && *first <= '9')
        return read_line(table, first, text, error);
    int keyword = 0;
    TCEMU_TRY(tcemu_choose("keyword", keywords, first, &keyword, error));
    return readers[keyword](table, text, error);
}

static tcemu_status read_signature(char *text, tcemu_error *error)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    uint32_t version = 0;
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    if (strcmp(tcemu_next_word(&text, blanks), signature) != 0)
        return TCEMU_FAIL(error, TCEMU_INVALID, "it does not begin with %s", signature);
    TCEMU_TRY(tcemu_read_count(trimmed(text), 1, &version, error));
    if (version > FORMAT_VERSION)
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED, "it has version %u, and this tcemu reads %d",
                          (unsigned)version, FORMAT_VERSION);
    return TCEMU_OK;
}

static tcemu_status read_text(tcemu_plan_table *table, tcemu_error *error)
{
    char *text = table->text;
    for (size_t number = 1; text; number++) {
        char *end = strchr(text, '\n');
        if (end)
            *end++ = '\0';
        tcemu_error cause;
        tcemu_status status =
            number == 1 ? read_signature(text, &cause) : read_statement(table, text, &cause);
        if (status != TCEMU_OK)
            return TCEMU_FAIL(error, status, "line %zu of the plan table: %s", number,
                              cause.message);
        text = end;
    }
    if (!table->device || !table->library)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the plan table has no %s line",
                          table->device ? "library" : "name");
    return TCEMU_OK;
}

tcemu_status tcemu_plan_table_read(const char *text, size_t length, tcemu_plan_table **table,
                                   tcemu_error *error)
{
    if (length > MOST_BYTES)
        return TCEMU_FAIL(error, TCEMU_INVALID, "a plan table may have at most %d MiB",
                          TCEMU_MOST_TABLE_MIB);
    if (!text || memchr(text, '\0', length))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "a plan table is UTF-8 text, and this is not. A card's .zip archive has "
                          "one as plans.txt");
    tcemu_plan_table *made = calloc(1, sizeof *made);
    if (!made)
        return TCEMU_OUT_OF_MEMORY(error);
    made->text = strndup(text, length);
    tcemu_status status = made->text ? read_text(made, error) : TCEMU_OUT_OF_MEMORY(error);
    if (status == TCEMU_OK)
        *table = made;
    else
        tcemu_plan_table_free(made);
    return status;
}

void tcemu_plan_table_free(tcemu_plan_table *table)
{
    while (table) {
        tcemu_plan_table *older = table->older;
        free(table->text);
        free(table->recipes.items);
        free(table->points.items);
        free(table->point_lists.items);
        free(table->kinds.items);
        free(table->lines.items);
        free(table->trees.items);
        free(table->sections.items);
        free(table);
        table = older;
    }
}

static bool names_gpu(const char *text, const char *gpu)
{
    static const char keyword[] = "\nname ";
    for (text = strchr(text, '\n'); text && strncmp(text, keyword, strlen(keyword)) == 0;
         text = strchr(text, '\n')) {
        char name[TCEMU_VALUE_SIZE];
        text += strlen(keyword);
        snprintf(name, sizeof name, "%.*s", (int)strcspn(text, "\n"), text);
        if (tcemu_is_name(gpu, name))
            return true;
    }
    return false;
}

const char *tcemu_builtin_table(const char *gpu)
{
    const char *const *text = tcemu_builtin_tables;
    while (*text && !names_gpu(*text, gpu))
        text++;
    return *text;
}
