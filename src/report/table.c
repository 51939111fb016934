#include "report/table.h"

#include "base/characters.h"
#include "base/sizes.h"

#include <stdlib.h>
#include <string.h>

enum {
    GAP = 2
};

tcemu_table tcemu_table_of(const char *heading)
{
    tcemu_table table = {0};
    do {
        bool to_right = *heading == '>';
        heading += to_right;
        int length = (int)strcspn(heading, "|");
        tcemu_table_add_column(&table, tcemu_phrase_of("%.*s", length, heading).text, to_right);
        heading += length;
    } while (*heading++);
    return table;
}

void tcemu_table_add_column(tcemu_table *table, const char *name, bool to_right)
{
    tcemu_text_add(&table->alignments, "%c", to_right ? '>' : '<');
    tcemu_cell(table, "%s", name);
}

void tcemu_cell(tcemu_table *table, const char *format, ...)
{
    tcemu_phrase cell;
    va_list arguments;
    va_start(arguments, format);
    tcemu_vformat(cell.text, sizeof cell.text, format, arguments);
    va_end(arguments);
    tcemu_text_add(&table->cells, "%s\n", tcemu_shown(cell.text).text);
}

static size_t width_of(const char *cell)
{
    size_t characters = 0;
    for (; *cell != '\n'; cell++)
        characters += (*cell & 0xC0) != 0x80;
    return characters;
}

/* Returns the next row's first cell. Padding waits for more text, so that no line ends in blanks.
 */
static const char *add_row(const char *cell, const char *alignments, const size_t *widths,
                           tcemu_text *text)
{
    size_t pending = 0;
    for (size_t column = 0; alignments[column] && *cell; column++) {
        size_t length = strcspn(cell, "\n");
        size_t padding = widths[column] - width_of(cell);
        size_t before = alignments[column] == '>' ? padding : 0;
        pending += before;
        if (length) {
            tcemu_text_add(text, "%*s%.*s", (int)pending, "", (int)length, cell);
            pending = 0;
        }
        pending += padding - before + GAP;
        cell += length + 1;
    }
    tcemu_text_add(text, "\n");
    return cell;
}

void tcemu_table_finish(tcemu_table *table, tcemu_text *text)
{
    size_t columns = table->alignments.length;
    bool whole = !table->cells.failed && !table->alignments.failed;
    size_t *widths = whole ? calloc(columns, sizeof *widths) : NULL;
    if (widths) {
        const char *cell = table->cells.data;
        for (size_t i = 0; *cell; i++, cell = strchr(cell, '\n') + 1)
            widths[i % columns] = tcemu_larger(widths[i % columns], width_of(cell));
        bool has_heading = strspn(table->cells.data, "\n") < columns;
        for (cell = table->cells.data + (has_heading ? 0 : columns); *cell;)
            cell = add_row(cell, table->alignments.data, widths, text);
    }
    text->failed = text->failed || !widths;
    free(widths);
    tcemu_table_discard(table);
}

void tcemu_table_discard(tcemu_table *table)
{
    free(table->cells.data);
    free(table->alignments.data);
    *table = (tcemu_table){0};
}
