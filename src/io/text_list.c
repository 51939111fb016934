#include "io/text_forms.h"

#include <ctype.h>
#include <string.h>

#define SPACE " \t\n"
#define STOPS " \t,;[]"

typedef struct list_reader {
    const char *next;
    size_t line, column;
    io_values *values;
    size_t shape[IO_MAX_RANK];
    int rank;             /* The depth at which the numbers lie, or 0 before the first. */
    char separator;       /* Between numbers: ',' or ' ', or 0 before the second. */
    size_t rows, row_end; /* The rows that semicolons ended, and the numbers in them. */
    size_t wrapped_at;    /* The numbers before the first line break that has no separator. */
} list_reader;

/* Passes "A =" and "array(". */
static const char *skip_prefix(const char *text)
{
    static const char *const calls[] = {"array(", "np.array(", "matrix(", "tensor(",
                                        "torch.tensor("};
    text += strspn(text, SPACE);
    const char *end = text;
    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    end += strspn(end, " \t");
    text = *end == '=' ? end + 1 + strspn(end + 1, SPACE) : text;
    for (size_t i = 0; i < TCEMU_COUNT(calls); i++)
        if (strncmp(text, calls[i], strlen(calls[i])) == 0)
            return text + strlen(calls[i]);
    return text;
}

/* A heading such as [V],[A] begins with a bracket too. */
bool io_is_list(const char *text)
{
    const char *bracket = skip_prefix(text);
    const char *first = bracket + strspn(bracket, SPACE "[");
    return *bracket == '[' && io_read_cell(&first, STOPS).kind != IO_CELL_NAME;
}

/* Returns whether it passed a line break. */
static bool move_to(list_reader *list, const char *place)
{
    size_t line = list->line;
    for (; list->next < place; list->next++)
        list->line += *list->next == '\n';
    list->column = list->line == line ? list->column : 0;
    return list->line != line;
}

static tcemu_status fault(const list_reader *list, const char *why, tcemu_error *error)
{
    return IO_FAIL(error, "line %zu: %s", list->line, why);
}

static tcemu_status set_length(list_reader *list, int axis, size_t length, tcemu_error *error)
{
    if (!length)
        return fault(list, "a list or a row holds no numbers: remove it", error);
    if (list->shape[axis] && list->shape[axis] != length)
        return IO_FAIL(error, "line %zu: a row of length %zu follows one of %zu: make them equal",
                       list->line, length, list->shape[axis]);
    list->shape[axis] = length;
    return TCEMU_OK;
}

static tcemu_status end_row(list_reader *list, tcemu_error *error)
{
    size_t length = list->values->count - list->row_end;
    list->row_end += length;
    list->rows++;
    return set_length(list, 1, length, error);
}

/* `separator` is what came before it in its row, if anything. */
static tcemu_status read_number(list_reader *list, int depth, char separator, tcemu_error *error)
{
    io_cell cell = io_read_cell(&list->next, STOPS);
    cell.line = list->line;
    cell.column = ++list->column;
    TCEMU_TRY(io_values_add(list->values, &cell, error));
    if (list->rank && list->rank != depth)
        return fault(list, "numbers and lists are mixed: give each row its brackets", error);
    if (cell.mark == ',' || (separator && list->separator && separator != list->separator))
        return fault(list, "a comma may be a decimal comma: write points, and one separator",
                     error);
    list->rank = depth;
    if (separator)
        list->separator = separator;
    return TCEMU_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): one level for each axis. */
static tcemu_status read_items(list_reader *list, int depth, tcemu_error *error)
{
    if (depth > IO_MAX_RANK)
        return fault(list, "the lists have more than 16 dimensions", error);
    size_t length = 0;
    char separator = 0;
    list->next++;
    for (;; length++) {
        bool new_line = move_to(list, list->next + strspn(list->next, SPACE));
        if (length && *list->next == ',') {
            separator = *list->next++;
        } else if (length && depth == 1 && *list->next == ';') {
            TCEMU_TRY(list->rank == 1 ? end_row(list, error) : TCEMU_OK);
            separator = 0;
            list->next++;
        } else if (length && new_line && !list->wrapped_at && *list->next != ']') {
            list->wrapped_at = list->values->count;
        }
        move_to(list, list->next + strspn(list->next, SPACE));
        if (*list->next == ']')
            break;
        if (!*list->next)
            return fault(list, "the file ends before the list does: close it with ]", error);
        TCEMU_TRY(*list->next == '[' ? read_items(list, depth + 1, error)
                                     : read_number(list, depth, separator, error));
        separator = ' ';
    }
    list->next++;
    return set_length(list, depth - 1, length, error);
}

/* After the last bracket may come the rest of a call, as in ", dtype=float32)", and a semicolon. */
static tcemu_status check_end(list_reader *list, bool in_call, tcemu_error *error)
{
    const char *end = list->next + strcspn(list->next, "[)");
    end = in_call && *end == ')' ? end + 1 : list->next;
    move_to(list, end + strspn(end, SPACE ";"));
    if (*list->next)
        return fault(list, "more follows the last bracket: keep one array in a file", error);
    return TCEMU_OK;
}

tcemu_status io_read_list(const char *text, io_values *values, io_tensor *tensor,
                          tcemu_error *error)
{
    list_reader list = {.next = text, .line = 1, .values = values};
    move_to(&list, skip_prefix(text));
    bool in_call = list.next > text && list.next[-1] == '(';
    TCEMU_TRY(read_items(&list, 1, error));
    if (list.rank == 1) {
        /* MATLAB ends a row at a line break, and NumPy wraps a long vector. */
        if (list.wrapped_at && (list.rows || values->count % list.wrapped_at == 0))
            return fault(&list,
                         "the line breaks may end rows or wrap one: end each row with a semicolon, "
                         "or put a single row on one line",
                         error);
        TCEMU_TRY(values->count > list.row_end ? end_row(&list, error) : TCEMU_OK);
        list.shape[0] = list.rows;
    }
    tensor->rank = list.rank == 1 ? 2 : list.rank;
    memcpy(tensor->shape, list.shape, sizeof list.shape);
    return check_end(&list, in_call, error);
}
