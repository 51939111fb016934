#include "io/cells.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    LONGEST_NUMBER = 1100 /* Any f64, written out in full. */
};

/* NULL for a number. It changes `text`. */
static const char *parse_number(char *text, io_cell *cell)
{
    char *digits = text + (*text == '-' || *text == '+');
    bool hex = strncasecmp(digits, "0x", 2) == 0;
    char *mark = strpbrk(digits, ".,");
    char *fortran_exponent = hex ? NULL : strpbrk(digits, "dD");
    if (mark && (*mark == '.' || isxdigit((unsigned char)mark[1]))) {
        cell->mark = *mark;
        *mark = '.';
    }
    if (fortran_exponent)
        *fortran_exponent = 'e';
    char *end = NULL;
    errno = 0;
    cell->value = strtod(text, &end);
    if (*end && strstr(text, "..."))
        return "stands for numbers that were left out: save the whole array, as numpy.save does";
    if (*end && isdigit((unsigned char)*digits) && !end[strspn(end, IO_DIGITS ".,;' \t-")])
        return "is not one number: use one kind of separator, no thousands separators, and "
               "brackets around MATLAB's rows";
    if (*end || isspace((unsigned char)*text))
        return "is not a number";
    if (errno == ERANGE && isinf(cell->value))
        return "is beyond the range of f64: write inf for infinity";
    if (hex && !strpbrk(digits, ".pP"))
        return "could be a number or a bit pattern: a hex float needs its exponent, as in 0x3p0";
    size_t whole = strspn(digits, IO_DIGITS);
    cell->digits_only = !digits[whole];
    cell->may_be_thousands = whole >= 1 && whole <= 3 && *digits != '0' &&
                             end == digits + whole + 4 && strspn(end - 3, IO_DIGITS) == 3;
    return NULL;
}

static io_cell_kind kind_of_word(const char *word, size_t length)
{
    static const char *const missing[] = {"NA", "N/A", "<NA>", "None", "null", "true", "false"};
    for (size_t i = 0; i < TCEMU_COUNT(missing); i++)
        if (length == strlen(missing[i]) && strncasecmp(word, missing[i], length) == 0)
            return IO_CELL_MISSING;
    if (*word == '#')
        return length > 1 ? IO_CELL_MISSING : IO_CELL_NAME;
    /* In UTF-8, 0xE2 begins dashes, currencies and mathematical signs. */
    for (size_t i = 0; i < length && !isdigit((unsigned char)word[i]) && word[i] != '\xE2'; i++)
        if (isalpha((unsigned char)word[i]) || (unsigned char)word[i] > 127)
            return IO_CELL_NAME;
    return IO_CELL_OTHER;
}

static void trim(io_cell *cell)
{
    while (cell->start < cell->end && isblank((unsigned char)*cell->start))
        cell->start++;
    while (cell->start < cell->end && isblank((unsigned char)cell->end[-1]))
        cell->end--;
}

io_cell io_read_cell(const char **next, const char *stops)
{
    io_cell cell = {.start = *next,
                    .fault = "is an empty cell: write 0 or nan, or remove an empty row"};
    char ends[16] = "\"\n";
    strncat(ends, stops, sizeof ends - 3);
    for (*next += strcspn(*next, ends); **next == '"'; *next += strcspn(*next, ends)) {
        *next += 1 + strcspn(*next + 1, "\"\n");
        *next += **next == '"';
    }
    cell.end = *next;
    trim(&cell);
    cell.quoted =
        cell.end - cell.start > 1 && strchr("\"'", *cell.start) && cell.end[-1] == *cell.start;
    cell.start += cell.quoted;
    cell.end -= cell.quoted;
    trim(&cell);
    size_t length = (size_t)(cell.end - cell.start);
    if (!length)
        return cell;
    char text[LONGEST_NUMBER + 1];
    cell.fault = "is too long for a number";
    if (length <= LONGEST_NUMBER) {
        memcpy(text, cell.start, length);
        text[length] = '\0';
        cell.fault = parse_number(text, &cell);
    }
    cell.kind = cell.fault ? kind_of_word(cell.start, length) : IO_CELL_NUMBER;
    if (cell.kind == IO_CELL_MISSING)
        cell.fault = "stands in place of a number: write the number, or nan";
    return cell;
}

bool io_starts_with(const char *text, const char *prefix)
{
    return *text == *prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

size_t io_count_of(char character, const char *start, const char *end)
{
    size_t count = 0;
    while (start < end)
        count += *start++ == character;
    return count;
}

tcemu_status io_refuse_cell(const io_reader *reader, const io_cell *cell, const char *fault)
{
    return IO_FAIL(reader->error, "line %zu, column %zu: \"%s\" %s", IO_LINE(reader, cell->start),
                   cell->column, io_excerpt(cell->start, (size_t)(cell->end - cell->start)).text,
                   fault);
}

tcemu_status io_add_number(io_reader *reader, const io_cell *cell)
{
    if (cell->fault)
        return io_refuse_cell(reader, cell, cell->fault);
    if (reader->count == reader->room) {
        reader->room += reader->room ? reader->room / 2 : 1024;
        void *grown = realloc(reader->tensor->data, reader->room * sizeof(double));
        if (!grown)
            return TCEMU_OUT_OF_MEMORY(reader->error);
        reader->tensor->data = grown;
    }
    ((double *)reader->tensor->data)[reader->count++] = cell->value;
    return TCEMU_OK;
}
