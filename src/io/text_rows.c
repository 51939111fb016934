#include "io/text_forms.h"

#include <ctype.h>
#include <string.h>

#define BLANKS " \t"
#define UNDER_EMPTY_CELL "is under an empty cell: fill that in, or remove labels"

enum {
    MAX_HEADINGS = 100
};

typedef struct text_line {
    const char *start, *end; /* NULL before the first. */
    size_t number, tabs;
} text_line;

/* What a line's cells are. */
typedef struct survey {
    size_t margin, end, cells; /* The empty ones on the left, those up to the last value, all. */
    size_t of_kind[IO_CELL_OTHER + 1], quoted;
    size_t last_numbers; /* The run of them at the end. */
    io_cell first;       /* That is not empty. */
    bool counts_up;
} survey;

typedef struct row_reader {
    const char *separator;
    text_line line, first_line;
    survey first_row, heading; /* The heading is the last one. */
    bool has_labels;           /* The first cell of each row is one. */
    io_values *values;
    size_t rows, columns, digits_only;
    size_t bare_commas;     /* Between digits and outside quotes: a mark or a separator. */
    io_cell corner, marked; /* The first cell, and the first with a decimal mark. */
    bool column_counts_up, column_is_whole;
    bool mark_is_decimal; /* Some number's cannot be a thousands separator. */
} row_reader;

/* Passes lines of spaces. */
static bool next_line(text_line *line)
{
    while (*line->end) {
        *line = (text_line){line->end + (line->number > 0), NULL, line->number + 1, 0};
        for (line->end = line->start; *line->end && *line->end != '\n'; line->end++)
            line->tabs += *line->end == '\t';
        if (line->start + strspn(line->start, " ") < line->end)
            return true;
    }
    return false;
}

static bool next_cell(text_line *rest, const char *separator, io_cell *cell)
{
    if (*separator == ' ' && rest->start <= rest->end)
        rest->start += strspn(rest->start, BLANKS);
    if (rest->start > rest->end || (*separator == ' ' && rest->start == rest->end))
        return false;
    size_t column = cell->column + 1;
    *cell = io_read_cell(&rest->start, separator);
    cell->line = rest->number;
    cell->column = column;
    rest->start++;
    return true;
}

/* Whether a cell is the next of 0, 1, 2 or 1, 2, 3, as pandas and R number rows and columns. */
static bool counts_up(const io_cell *first, const io_cell *cell, size_t place)
{
    return cell->digits_only && (first->value == 0 || first->value == 1) &&
           cell->value == first->value + (double)place;
}

static survey survey_line(text_line line, const char *separator)
{
    survey found = {.counts_up = true};
    for (io_cell cell = {0}; next_cell(&line, separator, &cell); found.cells++) {
        if (cell.kind == IO_CELL_EMPTY)
            continue;
        if (!found.end) {
            found.first = cell;
            found.margin = found.cells;
        }
        found.end = cell.column;
        found.of_kind[cell.kind]++;
        found.quoted += cell.quoted;
        found.last_numbers = cell.kind == IO_CELL_NUMBER ? found.last_numbers + 1 : 0;
        found.counts_up &= counts_up(&found.first, &cell, found.cells - found.margin);
    }
    return found;
}

static bool is_all_numbers(survey line)
{
    return line.end && !line.of_kind[IO_CELL_NAME] && !line.of_kind[IO_CELL_MISSING] &&
           !line.of_kind[IO_CELL_OTHER];
}

/* The first separator that makes the line all numbers, or else the first that it holds. */
static const char *separator_of(text_line line)
{
    static const char *const separators[] = {";", "\t", ",", BLANKS};
    const char *held = NULL;
    for (size_t i = 0; i < TCEMU_COUNT(separators); i++) {
        survey found = survey_line(line, separators[i]);
        if (found.cells < 2 && *separators[i] != ' ')
            continue;
        if (is_all_numbers(found))
            return separators[i];
        held = held ? held : separators[i];
    }
    return held;
}

/* Labels above and beside the numbers leave the corner empty. R's write.table leaves it out, and
 * quotes the labels alone. A missing first value looks alike, so numbers as labels must count. */
static bool are_labels(survey above, survey row)
{
    if (row.margin || row.end < 2 || row.last_numbers + 1 < row.end ||
        above.end - above.margin != row.end - 1 || above.of_kind[IO_CELL_MISSING])
        return false;
    if (!above.margin)
        return above.quoted == above.end && row.quoted == 1 && row.first.quoted;
    return above.margin == 1 &&
           (above.of_kind[IO_CELL_NAME] || above.quoted == above.cells - 1 || above.counts_up);
}

/* Whether a line cannot be a row with a faulty cell, or a row with a word in front of it. */
static bool is_heading(text_line line, survey found, const row_reader *text)
{
    size_t numbers = found.of_kind[IO_CELL_NUMBER];
    size_t names = found.of_kind[IO_CELL_NAME];
    if (found.first.kind == IO_CELL_NUMBER || found.last_numbers >= text->columns)
        return false;
    if (found.end - found.margin == text->columns)
        return names > numbers && !found.of_kind[IO_CELL_MISSING] &&
               (!numbers || *text->separator == ' ');
    /* A title such as "2024 results" is one cell, and a ruler has no names. */
    for (const char *letter = line.start; letter < line.end; letter++)
        names += isalpha((unsigned char)*letter) && !strchr("eEdD", *letter);
    return names || line.start + strspn(line.start, BLANKS "-=_#") == line.end;
}

/* The first line that is all numbers, or that lies under labels. If there is none, it takes the
 * first that holds any number, so that reading fails there. */
static bool find_first_row(row_reader *text)
{
    text_line line = text->line;
    for (size_t seen = 0; seen <= MAX_HEADINGS && next_line(&line); seen++) {
        const char *separator = separator_of(line);
        survey found = survey_line(line, separator);
        text_line below = line;
        text->has_labels = next_line(&below) && are_labels(found, survey_line(below, separator));
        bool is_start = text->has_labels || is_all_numbers(found);
        if (is_start || (found.end && !text->first_row.end) ||
            (found.of_kind[IO_CELL_NUMBER] && !text->first_row.of_kind[IO_CELL_NUMBER])) {
            text->separator = separator;
            text->first_line = text->has_labels ? below : line;
            text->first_row = survey_line(text->first_line, separator);
        }
        if (is_start)
            break;
    }
    return text->first_row.end;
}

/* Tabs that only line columns up differ in number from row to row, and do not indent single rows.
 * Any others part cells as commas do, so that an empty cell is seen. */
static bool are_tabs_blanks(text_line first)
{
    bool differ = false;
    for (text_line line = first; next_line(&line);) {
        if (line.start + strspn(line.start, BLANKS) == line.end)
            continue;
        if (strspn(line.start, "\t") != strspn(first.start, "\t"))
            return false;
        differ |= line.tabs != first.tabs;
    }
    return differ;
}

static size_t skip_headings(row_reader *text)
{
    size_t headings = 0;
    text_line line = text->line;
    while (next_line(&line) && line.number < text->first_line.number) {
        survey found = survey_line(line, text->separator);
        bool holds_labels = text->has_labels && are_labels(found, text->first_row);
        if (found.end && !holds_labels && !is_heading(line, found, text))
            break;
        headings += found.end > 0;
        text->heading = found.end ? found : text->heading;
        /* Empty cells are missing values, unless a heading follows them or a title is above. */
        if (found.end || (headings && text->heading.end < text->first_row.end))
            text->line = line;
    }
    return headings;
}

/* Whether two cells look like the halves of 1,05, or of 1 234 in a line with tabs. */
static bool are_halves(const row_reader *text, const io_cell *left, const io_cell *right)
{
    size_t digits = strspn(right->start, IO_DIGITS);
    if (!left->digits_only || left->end + 1 != right->start ||
        (*left->start == '0' && left->end - left->start > 1))
        return false;
    return *left->end == ',' ? digits > 1 && *right->start == '0'
                             : *left->end == ' ' && digits == 3 && text->line.tabs;
}

static tcemu_status read_value(row_reader *text, const io_cell *cell, tcemu_error *error)
{
    TCEMU_TRY(io_values_add(text->values, cell, error));
    text->digits_only += cell->digits_only;
    text->bare_commas += cell->mark == ','
                             ? !cell->quoted
                             : *cell->end == ',' && isdigit((unsigned char)cell->end[1]);
    if (!cell->mark)
        return TCEMU_OK;
    text->marked = text->marked.mark ? text->marked : *cell;
    if (cell->mark != text->marked.mark)
        return io_cell_fault(cell,
                             "has another mark than the numbers before it: use one decimal mark, "
                             "and no thousands separators",
                             error);
    const char *digits = cell->start + strspn(cell->start, "+-");
    size_t whole = strspn(digits, IO_DIGITS);
    text->mark_is_decimal |= !whole || whole > 3 || *digits == '0' ||
                             cell->end - digits != (ptrdiff_t)whole + 4 ||
                             strspn(digits + whole + 1, IO_DIGITS) != 3;
    return TCEMU_OK;
}

static tcemu_status read_row(row_reader *text, tcemu_error *error)
{
    size_t margin = text->first_row.margin + text->has_labels;
    size_t count = 0;
    text_line rest = text->line;
    for (io_cell cell = {0}, left = {0}; next_cell(&rest, text->separator, &cell); left = cell) {
        if (cell.column == text->first_row.margin + 1) {
            text->corner = text->rows ? text->corner : cell;
            text->column_counts_up &= counts_up(&text->corner, &cell, text->rows);
            text->column_is_whole &= cell.digits_only;
        }
        bool outside = cell.column <= margin || cell.column > margin + text->columns;
        bool is_label = text->has_labels && (cell.kind != IO_CELL_NUMBER || cell.digits_only);
        if ((outside && cell.kind == IO_CELL_EMPTY) || (cell.column == 1 && is_label))
            continue;
        if (cell.column <= margin)
            return io_cell_fault(&cell, UNDER_EMPTY_CELL, error);
        if (are_halves(text, &left, &cell))
            return io_cell_fault(&cell,
                                 "may belong to the number before it: write decimal points, and no "
                                 "thousands separators or leading zeros",
                                 error);
        TCEMU_TRY(read_value(text, &cell, error));
        count++;
    }
    text->rows++;
    if (count == text->columns)
        return TCEMU_OK;
    return IO_FAIL(error,
                   "line %zu has %zu value%s, but line %zu has %zu: make the rows equal, with one "
                   "matrix in a file",
                   text->line.number, count, count == 1 ? "" : "s", text->first_line.number,
                   text->columns);
}

/* A line of tabs or of # signs is only layout, unless it has the cells of a row. */
static bool is_layout(const row_reader *text)
{
    text_line line = text->line;
    if (line.start + strspn(line.start, BLANKS) == line.end)
        return *text->separator != '\t' || line.tabs != text->first_line.tabs;
    return text->columns > 1 && line.start + strspn(line.start, " #") == line.end;
}

static tcemu_status check_marks(const row_reader *text, tcemu_error *error)
{
    /* Semicolons go with decimal commas, and other separators with points. */
    const io_cell *marked = &text->marked;
    bool is_unusual =
        *text->separator == ';' ? marked->mark == '.' && text->digits_only : marked->mark == ',';
    if (is_unusual && !text->mark_is_decimal)
        return io_cell_fault(
            marked,
            "has a decimal mark or a thousands separator: write decimal points with "
            "commas between cells, and no thousands separators",
            error);
    bool ends_in_semicolon = text->columns == 1 && survey_line(text->line, ";").cells > 1;
    if (*text->separator == ';' && !text->heading.end && text->bare_commas == text->values->count &&
        (text->rows == 1 || text->columns == 1) && !ends_in_semicolon)
        return io_cell_fault(marked,
                             "may be one number or a row of MATLAB's: write decimal points for the "
                             "first, and put the matrix in brackets for the second",
                             error);
    if (*text->separator == ',' && text->heading.cells == 1 && text->bare_commas == text->rows &&
        text->columns == 2 && text->digits_only == text->values->count)
        return io_cell_fault(&text->corner,
                             "and the next cell are under one heading, so may be one number: write "
                             "a decimal point, or put # before the heading",
                             error);
    return TCEMU_OK;
}

/* Refuses a first row or column that was read as numbers and may be labels, or the reverse. */
static tcemu_status check_labels(const row_reader *text, io_tensor *tensor, tcemu_error *error)
{
    const survey *row = &text->first_row;
    const survey *above = &text->heading;
    bool by_blanks = *text->separator == ' ';
    bool numbered = text->column_counts_up && (text->rows > 1 || text->corner.value == 0);
    if (text->has_labels && above->counts_up && above->first.value == 1 && !above->quoted &&
        text->corner.digits_only && !text->column_counts_up)
        return io_cell_fault(&text->corner, UNDER_EMPTY_CELL, error);
    if (text->has_labels)
        return TCEMU_OK;
    if (!by_blanks && above->end >= row->end && above->end <= row->cells &&
        (above->margin != row->margin || above->end != row->end))
        return io_cell_fault(&text->corner,
                             "begins a row that does not match the labels above it: fill in the "
                             "empty cells, or put # before the labels",
                             error);
    bool lacks_heading = above->end && above->end + 1 == row->end;
    bool stands_out = text->column_is_whole && text->digits_only < text->values->count;
    bool is_index = (numbered && (lacks_heading || above->end == row->end)) ||
                    (lacks_heading && above->end > 1 && stands_out) ||
                    (row->quoted == 1 && row->first.quoted && text->column_is_whole);

    bool may_count =
        text->corner.value == 0 && text->rows > 1 && (!by_blanks || text->columns == 1);
    bool row_counts = may_count && row->counts_up && !above->end;
    bool column_counts = may_count && numbered && text->columns > 1;
    tensor->may_hold_labels = row_counts || column_counts;
    /* pandas writes each column all with points or all without. */
    size_t whole = text->digits_only;
    bool like_pandas = whole < text->values->count &&
                       ((row_counts && (whole - text->columns) % (text->rows - 1) == 0) ||
                        (column_counts && whole % text->rows == 0));
    if (text->columns > 1 && (is_index || like_pandas))
        return io_cell_fault(
            &text->corner,
            "may be data or a label: write it with a point if it is data, and "
            "otherwise save without labels, as with pandas's header=False, index=False",
            error);
    return TCEMU_OK;
}

tcemu_status io_read_rows(const char *content, io_values *values, io_tensor *tensor,
                          tcemu_error *error)
{
    row_reader text = {
        .line.end = content, .values = values, .column_counts_up = true, .column_is_whole = true};
    if (!find_first_row(&text))
        return IO_FAIL(error, "the file holds no numbers");
    if (*text.separator == '\t' && !text.has_labels && are_tabs_blanks(text.first_line))
        text.separator = BLANKS;
    text.first_row = survey_line(text.first_line, text.separator);
    text.columns = text.first_row.end - text.first_row.margin - text.has_labels;
    tensor->headings = skip_headings(&text);
    text_line last_row = text.line;
    while (next_line(&text.line)) {
        if (is_layout(&text))
            continue;
        TCEMU_TRY(read_row(&text, error));
        last_row = text.line;
    }
    text.line = last_row;
    tensor->rank = 2;
    tensor->shape[0] = text.rows;
    tensor->shape[1] = text.columns;
    TCEMU_TRY(check_marks(&text, error));
    return check_labels(&text, tensor, error);
}
