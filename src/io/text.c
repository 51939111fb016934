#include "io/text.h"

#include "format/number_text.h"
#include "io/interpret.h"
#include "io/text_forms.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MINUS_SIGN "\xE2\x88\x92"
#define NO_BREAK_SPACE "\xC2\xA0"

static bool starts_with(const char *text, const char *prefix)
{
    return *text == *prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Makes line ends LF, and typographic signs ASCII. Within a number, a no-break space stays. */
static void simplify(char *text)
{
    char *out = text + strcspn(text, "\r\x1A\xE2\xC2");
    for (const char *in = out; *in; in++) {
        if (starts_with(in, MINUS_SIGN)) {
            *out++ = '-';
            in += 2;
        } else if (starts_with(in, NO_BREAK_SPACE) &&
                   !(out > text && isdigit((unsigned char)out[-1]) &&
                     isdigit((unsigned char)in[2]))) {
            *out++ = ' ';
            in++;
        } else if (!starts_with(in, "\r\n") && strcmp(in, "\x1A") != 0) {
            *out++ = (char)(*in == '\r' ? '\n' : *in);
        }
    }
    *out = '\0';
}

/* A spreadsheet writes #### or, in capitals in any language, #N/A where a number should be. */
static bool is_comment(const char *hash)
{
    if (strchr(" \t\n" IO_DIGITS "+-.", hash[1]))
        return true;
    for (const char *next = hash; *next && *next != '\n'; next += *next && *next != '\n') {
        io_cell cell = io_read_cell(&next, " \t,;]");
        for (const char *letter = cell.start; cell.fault && letter < cell.end; letter++)
            if (*cell.start != '#' || islower((unsigned char)*letter))
                return true;
    }
    return false;
}

/* These formats say in a comment that their lines are not the rows of one matrix. */
static tcemu_status check_comment(const char *line, const char *above, size_t *variables,
                                  tcemu_error *error)
{
    static const char *const plain[] = {"matrix\n",      "global matrix\n", "float matrix\n",
                                        "bool matrix\n", "scalar\n",        "float scalar\n"};
    if (starts_with(line, "%%MatrixMarket"))
        return IO_FAIL(error, "Matrix Market files are not read: save it with a row to a line");
    bool is_type = starts_with(line, "# type: ") && starts_with(above, "# name: ");
    if (is_type && ++*variables > 1)
        return IO_FAIL(error, "Octave's file holds several variables: save one in a file");
    for (size_t i = 0; is_type && i < TCEMU_COUNT(plain); i++)
        is_type = !starts_with(line + strlen("# type: "), plain[i]);
    if (is_type || (*variables && starts_with(line, "# ndims: ")))
        return IO_FAIL(error,
                       "Octave does not write this (%s) a row to a line: save a matrix with "
                       "dlmwrite(file, full(double(A)))",
                       io_excerpt(line + 2, strcspn(line + 2, "\n")).text);
    return TCEMU_OK;
}

/* Where a line's comment begins, with the blanks before it, or else the line's end. */
static char *find_comment(char *line, char *end)
{
    char *start = line + strspn(line, " \t");
    if (*start == '%' || starts_with(start, "//") || starts_with(start, "```"))
        return line;
    char *hash = memchr(start, '#', (size_t)(end - start));
    if (!hash || (hash > start && !isblank((unsigned char)hash[-1])) || !is_comment(hash))
        return end;
    return hash == start ? line : hash;
}

/* Overwrites them with spaces, so that lines keep their numbers. */
static tcemu_status erase_comments(char *text, tcemu_error *error)
{
    char above[sizeof "# name: "] = "";
    size_t variables = 0;
    for (size_t number = 1; *text; number++) {
        char *end = strchrnul(text, '\n');
        TCEMU_TRY(io_at(check_comment(text, above, &variables, error), error, "line %zu", number));
        strncpy(above, text, sizeof above - 1);
        char *comment = find_comment(text, end);
        memset(comment, ' ', (size_t)(end - comment));
        text = end + (*end != '\0');
    }
    return TCEMU_OK;
}

tcemu_status io_text_read(FILE *stream, io_tensor *tensor, tcemu_error *error)
{
    *tensor = (io_tensor){.format = TCEMU_F64, .typing = IO_NUMBERS, .bytes = sizeof(double)};
    char *text = NULL;
    TCEMU_TRY(io_read_text(stream, IO_MAX_TEXT_MIB, &text, error));
    simplify(text);
    io_values values = {0};
    tcemu_status status = *text ? erase_comments(text, error) : IO_FAIL(error, "the file is empty");
    if (status == TCEMU_OK)
        status = (io_is_list(text) ? io_read_list : io_read_rows)(text, &values, tensor, error);
    free(text);
    tensor->data = values.items;
    tensor->is_text = tensor->rank == 2;
    return status;
}

tcemu_phrase io_value(double value, bool hex)
{
    return hex ? tcemu_phrase_of("%a", value) : tcemu_shortest(value);
}

const char *io_text_after(const io_tensor *tensor, size_t index, const char *separator)
{
    size_t columns = tensor->rank > 0 ? tensor->shape[tensor->rank - 1] : 1;
    size_t rows = tensor->rank > 1 ? tensor->shape[tensor->rank - 2] : 1;
    size_t done = index + 1;
    if (done % columns)
        return separator;
    return done % (rows * columns) || done == io_tensor_count(tensor) ? "\n" : "\n\n";
}

void io_text_write(FILE *stream, const io_tensor *tensor, char separator, bool hex)
{
    const char between[] = {separator, '\0'};
    size_t count = io_tensor_count(tensor);
    for (size_t i = 0; i < count && !ferror(stream); i++) {
        tcemu_phrase value = io_value(io_tensor_value(tensor, i), hex);
        fputs(value.text, stream);
        if (i == 0 && separator != ' ' && strcmp(value.text, "0") == 0)
            fputs(".0", stream); /* A first row of 0, 1, 2 is not to pass for column labels. */
        fputs(io_text_after(tensor, i, between), stream);
    }
}
