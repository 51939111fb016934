#include "io/text.h"

#include "format/number_text.h"
#include "io/interpret.h"
#include "io/text_forms.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MINUS_SIGN "\xE2\x88\x92"
#define NO_BREAK_SPACE "\xC2\xA0"

/* Makes line ends LF, and typographic signs ASCII. Within a number, a no-break space stays. */
static void simplify(char *text)
{
    char *out = text + strcspn(text, "\r\x1A\xE2\xC2");
    for (const char *in = out; *in; in++) {
        if (io_starts_with(in, MINUS_SIGN)) {
            *out++ = '-';
            in += 2;
        } else if (io_starts_with(in, NO_BREAK_SPACE) &&
                   !(out > text && isdigit((unsigned char)out[-1]) &&
                     isdigit((unsigned char)in[2]))) {
            *out++ = ' ';
            in++;
        } else if (!io_starts_with(in, "\r\n") && strcmp(in, "\x1A") != 0) {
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

/* Overwrites them with spaces, so that lines keep their numbers. */
static void erase_comments(char *line)
{
    for (char *end = line; *end; line = end + 1) {
        end = line + strcspn(line, "\n");
        char *start = line + strspn(line, " \t");
        char *hash = memchr(start, '#', (size_t)(end - start));
        if (*start == '%' || io_starts_with(start, "//") || io_starts_with(start, "```") ||
            (hash == start && is_comment(hash)))
            memset(line, ' ', (size_t)(end - line));
        else if (hash && hash > start && isblank((unsigned char)hash[-1]) && is_comment(hash))
            memset(hash, ' ', (size_t)(end - hash));
    }
}

/* These formats say in a comment that their lines are not the rows of one matrix. */
static tcemu_status check_format(const io_reader *reader)
{
    static const char *const plain[] = {"matrix\n",      "global matrix\n", "float matrix\n",
                                        "bool matrix\n", "scalar\n",        "float scalar\n"};
    const char *market = strstr(reader->text, "%%MatrixMarket");
    if (market)
        return IO_REFUSE(reader, market, "Matrix Market is not read: save a row to a line");
    const char *type = strstr(reader->text, "# name: ");
    while (type && !io_starts_with(type += strcspn(type, "\n"), "\n# type: "))
        type = strstr(type, "# name: ");
    if (!type)
        return TCEMU_OK;
    const char *other = strstr(type, "\n# name: ");
    if (other)
        return IO_REFUSE(reader, other + 1,
                         "Octave's file holds several variables: save one in a file");
    const char *unread = type;
    for (size_t i = 0; i < TCEMU_COUNT(plain); i++)
        if (io_starts_with(type + strlen("\n# type: "), plain[i]))
            unread = strstr(type, "\n# ndims: ");
    if (unread)
        return IO_REFUSE(reader, unread + 1,
                         "Octave does not write this (%s) a row to a line: save a matrix with "
                         "dlmwrite(file, full(double(A)))",
                         io_excerpt(unread + 3, strcspn(unread + 3, "\n")).text);
    return TCEMU_OK;
}

tcemu_status io_text_read(FILE *stream, io_tensor *tensor, tcemu_error *error)
{
    *tensor = (io_tensor){.format = TCEMU_F64, .typing = IO_NUMBERS, .bytes = sizeof(double)};
    char *text = NULL;
    TCEMU_TRY(io_read_text(stream, IO_MAX_TEXT_MIB, &text, error));
    simplify(text);
    io_reader reader = {.text = text, .tensor = tensor, .error = error};
    tcemu_status status = *text ? check_format(&reader) : IO_FAIL(error, "the file is empty");
    if (status == TCEMU_OK) {
        erase_comments(text);
        const char *bracket = io_find_list(text);
        status = bracket ? io_read_list(&reader, bracket) : io_read_table(&reader);
    }
    free(text);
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
