/* Nested brackets give the shape. In a single pair, semicolons end rows, as in MATLAB, and line
 * breaks that may end rows are refused. `A =` may come first, and array(...) or tensor(...) around
 * the list. */
#include "io/text_forms.h"

#include <string.h>

#define SPACE " \t\n"
#define STOPS " \t,;[]"
#define MIXED "numbers and lists are mixed: give each row its brackets"
#define ROWS 1 /* In a single pair of brackets, the level of the rows that semicolons end. */

/* The lists at one depth. They make an array if each holds as many numbers. */
typedef struct list_level {
    size_t size, total; /* The numbers in one, and in all that are closed. */
} list_level;

typedef struct text_list {
    io_reader *reader;
    const char *next;
    list_level levels[IO_MAX_RANK];
    int depth, rank;           /* The brackets that are open, and that were at the first number. */
    bool by_commas, by_blanks; /* What has parted two numbers. */
    size_t first_line;         /* The numbers before a line break that alone parts two. */
} text_list;

const char *io_find_list(const char *text)
{
    static const char *const calls[] = {"array(", "np.array(", "matrix(", "tensor(",
                                        "torch.tensor("};
    int assignment = 0;
    (void)sscanf(text, " %*[A-Za-z0-9_] =%n", &assignment);
    text += assignment + strspn(text + assignment, SPACE);
    for (size_t i = 0; i < TCEMU_COUNT(calls); i++)
        text += io_starts_with(text, calls[i]) ? strlen(calls[i]) : 0;
    /* A heading such as [V],[A] begins with a bracket too. */
    const char *first = text + strspn(text, SPACE "[");
    return *text == '[' && io_read_cell(&first, STOPS).kind != IO_CELL_NAME ? text : NULL;
}

static tcemu_status close_level(text_list *list, list_level *level)
{
    size_t size = list->reader->count - level->total;
    if (!size)
        return IO_REFUSE(list->reader, list->next, "a list or a row holds no numbers: remove it");
    if (level->size && level->size != size)
        return IO_REFUSE(list->reader, list->next,
                         "a row of length %zu follows one of %zu: make them equal", size,
                         level->size);
    *level = (list_level){size, list->reader->count};
    return TCEMU_OK;
}

/* `last` is the token before it, and `new_line` says that a line break lies between them. */
static tcemu_status read_number(text_list *list, char last, bool new_line)
{
    io_reader *reader = list->reader;
    bool unparted = !strchr("[,;", last);
    list->by_commas |= last == ',';
    list->by_blanks |= unparted;
    list->first_line = unparted && new_line && !list->first_line ? reader->count : list->first_line;
    list->rank = list->rank ? list->rank : list->depth;
    io_cell cell = io_read_cell(&list->next, STOPS);
    cell.column = 1 + reader->count - list->levels[list->rank > 1 ? list->rank - 1 : ROWS].total;
    if (!cell.fault && list->rank != list->depth)
        return IO_REFUSE(reader, cell.start, MIXED);
    if (!cell.fault && (cell.mark == ',' || (list->by_commas && list->by_blanks)))
        cell.fault = "may have a decimal comma: write points, use one separator, and end MATLAB's "
                     "rows with semicolons";
    return io_add_number(reader, &cell);
}

/* Reads from the first bracket to the one that closes it. */
static tcemu_status read_items(text_list *list)
{
    for (char last = 0, token; !last || list->depth; last = token) {
        bool new_line = list->next[strspn(list->next, " \t")] == '\n';
        list->next += strspn(list->next, SPACE);
        token = *list->next;
        if (!token)
            return IO_REFUSE(list->reader, list->next, "the list has no end: close it with ]");
        /* A separator that is out of place follows an empty cell. */
        const char *signs = strchr("[,;", last) ? "[]" : list->depth == 1 ? "[],;" : "[],";
        if (!strchr(signs, token)) {
            TCEMU_TRY(read_number(list, last, new_line));
            continue;
        }
        if (token == '[' && ++list->depth > IO_MAX_RANK)
            return IO_REFUSE(list->reader, list->next, "the lists have more than 16 dimensions");
        if (list->rank && list->depth > list->rank)
            return IO_REFUSE(list->reader, list->next, MIXED);
        if (list->rank == 1 && (token == ';' || (token == ']' && last != ';')))
            TCEMU_TRY(close_level(list, &list->levels[ROWS]));
        if (token == ']')
            TCEMU_TRY(close_level(list, &list->levels[--list->depth]));
        list->next++;
    }
    return TCEMU_OK;
}

tcemu_status io_read_list(io_reader *reader, const char *bracket)
{
    text_list list = {.reader = reader, .next = bracket};
    TCEMU_TRY(read_items(&list));
    /* MATLAB ends a row at a line break, and NumPy wraps a long vector. */
    if (list.rank == 1 && list.first_line &&
        (io_count_of(';', bracket, list.next) || reader->count % list.first_line == 0))
        return IO_REFUSE(reader, list.next,
                         "the line breaks may end rows or wrap one: end each row with a semicolon, "
                         "or put a single row on one line");
    /* The rest of a call may follow, as in ", dtype=float32)", and a semicolon. */
    const char *end = list.next + strcspn(list.next, "[)");
    end = bracket > reader->text && bracket[-1] == '(' && *end == ')' ? end + 1 : list.next;
    end += strspn(end, SPACE ";");
    if (*end)
        return IO_REFUSE(reader, end, "more follows the last bracket: keep one array in a file");
    io_tensor *tensor = reader->tensor;
    tensor->rank = list.rank == 1 ? 2 : list.rank;
    for (int axis = 0; axis < tensor->rank; axis++)
        tensor->shape[axis] =
            list.levels[axis].size / (axis + 1 < tensor->rank ? list.levels[axis + 1].size : 1);
    return TCEMU_OK;
}
