/* Text in aligned columns. Cells are added row by row, and are shown as tcemu_shown does. */
#ifndef TCEMU_REPORT_TABLE_H
#define TCEMU_REPORT_TABLE_H

#include "base/text.h"

typedef struct tcemu_table {
    tcemu_text cells;      /* A line for each, the heading's first. */
    tcemu_text alignments; /* '<' or '>' for each column. */
} tcemu_table;

/* `heading` is the columns' names with '|' between them. A name that begins with '>' is aligned to
 * the right. If all names are empty, no heading is shown. */
tcemu_table tcemu_table_of(const char *heading);

/* One more column, before the first cell. */
void tcemu_table_add_column(tcemu_table *table, const char *name, bool to_right);

TCEMU_PRINTF(2) void tcemu_cell(tcemu_table *table, const char *format, ...);

/* Adds the table to `text` and frees it. An allocation that failed on the way fails the text. */
void tcemu_table_finish(tcemu_table *table, tcemu_text *text);

/* For a table that is given up. It does nothing to one that was finished. */
void tcemu_table_discard(tcemu_table *table);

#endif
