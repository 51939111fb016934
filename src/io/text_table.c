/* Reads a text table by six rules. The first four read it. The last two refuse one that has a
 * second reading, from the surveys made on the way.
 *
 * 1. One separator parts the cells: semicolons, commas or blanks. Tabs and spaces may be mixed. If
 *    every row has as many tabs, each tab ends a cell.
 * 2. An empty corner makes the first row and column labels, as pandas and R write them. So do the
 *    quotes of R's write.table.
 * 3. Lines of words above the numbers are headings, and are skipped with a note.
 * 4. Every other cell is a number, and every row is as long. Blank lines, and empty columns at
 *    either side, are skipped.
 * 5. One decimal mark is used, with no thousands separators. It may be a comma between semicolons
 *    or blanks, or inside quotes. A mark with two readings is refused, as in 1,05 or "1,234".
 * 6. What may be data or labels is refused. That is a first column of whole numbers that counts
 *    from 0 or 1 under a header, lacks a name, or alone is in quotes; and a first row or column
 *    that counts from 0 where some columns have points throughout.
 *
 * Any other count from 0 is data, with a note. Numbers meant as labels are data if they do not
 * count up and the corner is filled. A single column with decimal commas is two columns, unless
 * each line ends with a semicolon. */
#include "io/text_forms.h"

#include <ctype.h>
#include <string.h>

#define BLANKS " \t"

enum {
    MAX_HEADINGS = 100
};

/* What some cells are: those of a line, of the first column, or of all the data. */
typedef struct survey {
    const char *line;
    size_t cells, margin, end; /* All, the empty ones at first, and those up to the last value. */
    size_t filled, numbers, whole, names, missing, quoted; /* A whole number is only digits. */
    size_t last_numbers;                                   /* The run of them at the end. */
    size_t bare_commas;    /* Between digits and outside quotes: marks or separators. */
    io_cell first, marked; /* The first that is not empty, and the first with a decimal mark. */
    bool counts_up;        /* From 0 or 1, as pandas and R number rows and columns. */
    bool mark_is_decimal;  /* Some number's cannot be a thousands separator. */
} survey;

typedef struct text_table {
    const char *separator;
    survey header, row; /* The last heading, and the row that all must match. */
    survey column, data;
    size_t columns;
    bool has_labels;
} text_table;

static void add_cell(survey *found, const io_cell *cell)
{
    size_t place = found->cells++;
    if (cell->kind == IO_CELL_EMPTY)
        return;
    if (!found->end) {
        found->first = *cell;
        found->margin = place;
        found->counts_up = cell->value == 0 || cell->value == 1;
    }
    if (cell->mark && !found->marked.mark)
        found->marked = *cell;
    found->end = found->cells;
    found->filled++;
    found->numbers += cell->kind == IO_CELL_NUMBER;
    found->names += cell->kind == IO_CELL_NAME;
    found->missing += cell->kind == IO_CELL_MISSING;
    found->whole += cell->digits_only;
    found->quoted += cell->quoted;
    found->last_numbers = cell->kind == IO_CELL_NUMBER ? found->last_numbers + 1 : 0;
    found->bare_commas += cell->mark == ','
                              ? !cell->quoted
                              : *cell->end == ',' && isdigit((unsigned char)cell->end[1]);
    found->counts_up &=
        cell->digits_only && cell->value == found->first.value + (double)(place - found->margin);
    found->mark_is_decimal |= cell->mark && !cell->may_be_thousands;
}

/* Passes blank lines and leading spaces, but not tabs, which may end cells. */
static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + strspn(line, " \n");
}

static bool holds_only(const char *line, const char *characters)
{
    line += strspn(line, characters);
    return !*line || *line == '\n';
}

/* `cell` holds the one before, or zeros at the start of a line. */
static bool next_cell(const char **next, const char *separator, io_cell *cell)
{
    size_t column = cell->column;
    if (*separator == ' ' ? holds_only(*next, BLANKS) : column && **next != *separator)
        return false;
    *next += *separator == ' ' ? strspn(*next, BLANKS) : column > 0;
    *cell = io_read_cell(next, separator);
    cell->column = column + 1;
    return true;
}

static survey survey_line(const char *line, const char *separator)
{
    survey found = {.line = line};
    for (io_cell cell = {0}; next_cell(&line, separator, &cell);)
        add_cell(&found, &cell);
    return found;
}

/* Rule 2: labels leave the corner empty. R's write.table leaves it out, and quotes the labels
 * alone. A missing first value looks alike, so numbers as labels must count. */
static bool are_labels(survey above, survey row)
{
    if (row.margin || row.end < 2 || row.last_numbers + 1 < row.end ||
        above.end - above.margin != row.end - 1 || above.missing)
        return false;
    if (!above.margin)
        return above.quoted == above.end && row.quoted == 1 && row.first.quoted;
    return above.margin == 1 && (above.names || above.quoted == above.cells - 1 || above.counts_up);
}

/* Rules 1 and 2: the first line that a separator parts into numbers, or that lies under labels. If
 * there is none, it takes the line that comes nearest, so that reading fails at a telling cell. */
static text_table find_row(const char *line)
{
    static const char *const separators[] = {";", "\t", ",", BLANKS};
    text_table nearest = {0};
    for (size_t seen = 0; *line && seen <= MAX_HEADINGS; seen++, line = next_line(line))
        for (size_t i = 0, tried = 0; i < TCEMU_COUNT(separators); i++) {
            survey found = survey_line(line, separators[i]);
            if (!found.filled || (found.cells == 1 && *separators[i] != ' '))
                continue;
            /* Any separator parts words, so a line of them has the first that it holds. */
            bool is_own = !tried++ || found.numbers == found.filled;
            survey below = survey_line(is_own ? next_line(line) : "", separators[i]);
            if (are_labels(found, below))
                return (text_table){separators[i], .row = below, .has_labels = true};
            if (found.numbers == found.filled)
                return (text_table){separators[i], .row = found};
            if (!nearest.separator || found.numbers > nearest.row.numbers)
                nearest = (text_table){separators[i], .row = found};
        }
    return nearest;
}

/* Rule 1: tabs that only line columns up differ in number from row to row, and do not indent single
 * rows. Any others part cells as commas do, so that an empty cell is seen. */
static bool are_tabs_blanks(const char *first)
{
    size_t tabs = io_count_of('\t', first, first + strcspn(first, "\n"));
    size_t indent = strspn(first, "\t");
    bool differ = false;
    for (const char *line = first; *line; line = next_line(line)) {
        if (holds_only(line, BLANKS "#"))
            continue;
        if (strspn(line, "\t") != indent)
            return false;
        differ |= io_count_of('\t', line, line + strcspn(line, "\n")) != tabs;
    }
    return differ;
}

/* Rule 3: a heading cannot be a row with a faulty cell, or a row with a word in front of it. */
static bool is_heading(const text_table *table, survey found)
{
    size_t width = table->row.end - table->row.margin;
    if (found.first.kind == IO_CELL_NUMBER || found.last_numbers >= width)
        return false;
    if (found.end - found.margin == width)
        return found.names > found.numbers && !found.missing &&
               (!found.numbers || *table->separator == ' ');
    /* A title such as "2024 results" is one cell, and a ruler has no names. */
    for (const char *letter = found.line; *letter && *letter != '\n'; letter++)
        found.names += isalpha((unsigned char)*letter) && !strchr("eEdD", *letter);
    return found.names || holds_only(found.line, BLANKS "-=_#");
}

/* Rule 3. Returns the first line that is to be read as data. */
static const char *skip_headings(text_table *table, const char *data, size_t *headings)
{
    for (const char *line = data; line < table->row.line; line = next_line(line)) {
        survey found = survey_line(line, table->separator);
        bool holds_labels = table->has_labels && next_line(line) == table->row.line;
        if (found.end && !holds_labels && !is_heading(table, found)) {
            table->has_labels = false; /* Or this line's first cell would pass for one. */
            break;
        }
        *headings += found.end > 0;
        table->header = found.end ? found : table->header;
        /* Empty cells are missing values, unless a heading follows them or a title is above. */
        if (found.end || (*headings && table->header.end < table->row.end))
            data = next_line(line);
    }
    return data;
}

/* Rule 4: a line of tabs or of # signs is skipped, unless it has the cells of a row. */
static bool is_layout(const text_table *table, const char *line)
{
    bool is_blank = holds_only(line, BLANKS);
    return (is_blank || holds_only(line, " #")) &&
           survey_line(line, table->separator).cells !=
               (is_blank ? table->row.cells : table->columns);
}

/* Rule 5: whether two cells look like the halves of 1,05, or of 1 234 in a line with tabs. */
static bool are_halves(const io_cell *left, const io_cell *right, bool has_tabs)
{
    if (!left->digits_only || left->end + 1 != right->start ||
        (*left->start == '0' && left->end - left->start > 1))
        return false;
    size_t digits = strspn(right->start, IO_DIGITS);
    return *left->end == ',' ? digits > 1 && *right->start == '0'
                             : *left->end == ' ' && digits == 3 && has_tabs;
}

/* Rule 4: a row has a number in each column, and nothing beside them but its label. */
static tcemu_status read_row(io_reader *reader, text_table *table, const char *line)
{
    const survey *row = &table->row;
    bool has_tabs = line[strcspn(line, "\t\n")] == '\t';
    size_t before = reader->count;
    for (io_cell cell = {0}, left = {0}; next_cell(&line, table->separator, &cell); left = cell) {
        bool outside = cell.column <= row->margin || cell.column > row->end;
        if (cell.column == row->first.column)
            add_cell(&table->column, &cell);
        if ((outside && cell.kind == IO_CELL_EMPTY) || (table->has_labels && cell.column == 1))
            continue;
        add_cell(&table->data, &cell);
        if (cell.column <= row->margin)
            cell.fault = "is under an empty cell: fill that in, or remove labels";
        else if (are_halves(&left, &cell, has_tabs))
            cell.fault = "may belong to the number before it: write decimal points, and no "
                         "thousands separators or leading zeros";
        else if (!cell.fault && cell.mark && cell.mark != table->data.marked.mark)
            cell.fault = "has another mark than the numbers before it: use one decimal mark, and "
                         "no thousands separators";
        TCEMU_TRY(io_add_number(reader, &cell));
    }
    size_t count = reader->count - before;
    if (count == table->columns)
        return TCEMU_OK;
    return IO_FAIL(reader->error,
                   "line %zu has %zu value%s, but line %zu has %zu: make the rows equal, with one "
                   "matrix in a file",
                   IO_LINE(reader, line), count, count == 1 ? "" : "s", IO_LINE(reader, row->line),
                   table->columns);
}

/* Rule 5: semicolons go with decimal commas, and other separators with points. Another mark may
 * part thousands, unless some number shows that it does not. */
static bool may_be_thousands(const text_table *table)
{
    const survey *data = &table->data;
    return !data->mark_is_decimal &&
           (*table->separator == ';' ? data->marked.mark == '.' && data->whole
                                     : data->marked.mark == ',');
}

/* Rule 5: 1,2;3,4 is a row with decimal commas, or MATLAB's two rows. It is a column only if each
 * line ends with a semicolon. */
static bool may_be_matlab(const text_table *table)
{
    const char *start = table->row.line;
    size_t rows = table->column.cells;
    return *table->separator == ';' && !table->header.end &&
           table->data.bare_commas == table->data.cells &&
           (table->columns > 1 ? rows == 1 : io_count_of(';', start, strchr(start, '\0')) < rows);
}

/* Rule 5: under one name, 1,5 on each line is two columns, or one with decimal commas. */
static bool may_be_one_column(const text_table *table)
{
    return *table->separator == ',' && table->header.cells == 1 && table->columns == 2 &&
           table->data.bare_commas == table->column.cells && table->data.whole == table->data.cells;
}

/* Rule 6: a header names the columns that have numbers. A number under its empty corner is a label
 * only if it is whole, and under 1, 2, 3 only if it counts too. */
static bool fits_header(const text_table *table)
{
    const survey *header = &table->header;
    const survey *column = &table->column;
    bool must_count = header->counts_up && header->first.value == 1 && !header->quoted;
    if (table->has_labels)
        return column->whole == column->numbers &&
               (!must_count || !column->first.digits_only || column->counts_up);
    bool is_title =
        *table->separator == ' ' || header->end < table->row.end || header->end > table->row.cells;
    return is_title || (header->margin == table->row.margin && header->end == table->row.end);
}

/* Rule 6: whether a first column of whole numbers is set apart, by its quotes or by the header. */
static bool may_be_index(const text_table *table)
{
    const survey *column = &table->column;
    size_t names = table->header.end;
    bool lacks_name = names && names + 1 == table->row.end;
    bool numbered = column->counts_up && (column->cells > 1 || column->first.value == 0);
    return column->whole == column->cells &&
           ((table->row.quoted == 1 && column->first.quoted) ||
            (numbered && (lacks_name || names == table->row.end)) ||
            (lacks_name && names > 1 && table->data.whole < table->data.cells));
}

/* Rule 6: pandas counts rows and columns from 0, and writes a column all with points or all
 * without. Any other count from 0 is data, with a note. */
static bool may_be_pandas(const text_table *table, bool *note)
{
    size_t rows = table->column.cells;
    size_t whole = table->data.whole;
    if (table->row.first.value != 0 || rows == 1 ||
        (*table->separator == ' ' && table->columns > 1))
        return false;
    bool across = table->row.counts_up && !table->header.end;
    bool down = table->column.counts_up && table->columns > 1;
    *note = across || down;
    return whole < table->data.cells &&
           ((across && (whole - table->columns) % (rows - 1) == 0) || (down && whole % rows == 0));
}

static tcemu_status refuse_doubts(const io_reader *reader, const text_table *table)
{
    const io_cell *corner = &table->row.first;
    if (may_be_thousands(table))
        return io_refuse_cell(reader, &table->data.marked,
                              "has a decimal mark or a thousands separator: write decimal points "
                              "with commas between cells, and no thousands separators");
    if (may_be_matlab(table))
        return io_refuse_cell(reader, corner,
                              "may be one number or a row of MATLAB's: write decimal points for "
                              "the first, and put the matrix in brackets for the second");
    if (may_be_one_column(table))
        return io_refuse_cell(reader, corner,
                              "and the next cell are under one heading, so may be one number: "
                              "write a decimal point, or put # before the heading");
    if (!fits_header(table))
        return io_refuse_cell(reader, corner,
                              "begins a row that does not match the labels above it: fill in the "
                              "empty cells, or save without labels");
    if (!table->has_labels &&
        (may_be_pandas(table, &reader->tensor->may_hold_labels) || may_be_index(table)) &&
        table->columns > 1)
        return io_refuse_cell(
            reader, corner,
            "may be data or a label: write it with a point if it is data, and otherwise save "
            "without labels, as with pandas's header=False, index=False");
    return TCEMU_OK;
}

tcemu_status io_read_table(io_reader *reader)
{
    io_tensor *tensor = reader->tensor;
    const char *line = reader->text + strspn(reader->text, " \n");
    text_table table = find_row(line);
    if (!table.separator)
        return IO_FAIL(reader->error, "the file holds no numbers");
    if (*table.separator == '\t' && !table.has_labels && are_tabs_blanks(table.row.line))
        table = (text_table){BLANKS, .row = survey_line(table.row.line, BLANKS)};
    line = skip_headings(&table, line, &tensor->headings);
    table.columns = table.row.end - table.row.margin - table.has_labels;
    for (; *line; line = next_line(line))
        TCEMU_TRY(is_layout(&table, line) ? TCEMU_OK : read_row(reader, &table, line));
    tensor->rank = 2;
    tensor->shape[0] = table.column.cells;
    tensor->shape[1] = table.columns;
    return refuse_doubts(reader, &table);
}
