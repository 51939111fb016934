#include "io/stream.h"

#include <errno.h>
#include <iconv.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

tcemu_status io_at(tcemu_status status, tcemu_error *error, const char *place, ...)
{
    if (status == TCEMU_OK || !error)
        return status;
    tcemu_error cause = *error;
    va_list arguments;
    va_start(arguments, place);
    vsnprintf(error->message, sizeof error->message / 2, place, arguments);
    va_end(arguments);
    io_make_printable(error->message, IO_ONE_LINE);
    tcemu_error_append(error, ": %s", cause.message);
    return status;
}

io_excerpt_text io_excerpt(const char *start, size_t length)
{
    io_excerpt_text excerpt = {{0}};
    size_t kept = length < sizeof excerpt.text ? length : sizeof excerpt.text - sizeof "...";
    for (size_t i = 0; i < kept; i++)
        excerpt.text[i] = (char)(start[i] >= ' ' && start[i] <= '~' ? start[i] : '?');
    if (kept < length)
        memcpy(excerpt.text + kept, "...", sizeof "...");
    return excerpt;
}

void io_make_printable(char *text, io_line_breaks breaks)
{
    char *out = text;
    for (tcemu_character next; *text; text += next.length) {
        next = tcemu_first_character(text);
        if (next.code == '\n')
            *out++ = breaks == IO_KEEP_LINES ? '\n' : ' ';
        else if (next.code == '?' || tcemu_steers_terminal(next.code))
            *out++ = '?';
        else
            out = (char *)memmove(out, text, next.length) + next.length;
    }
    *out = '\0';
}

bool io_has_suffix(const char *path, const char *suffix)
{
    size_t length = strlen(path);
    return length >= strlen(suffix) && strcasecmp(path + length - strlen(suffix), suffix) == 0;
}

static tcemu_status system_failure(tcemu_error *error)
{
    return TCEMU_FAIL(error, TCEMU_IO_ERROR, "%s", strerror(errno));
}

tcemu_status io_read_file(const char *path, io_parser parse, void *result, tcemu_error *error)
{
    FILE *stream = fopen(path, "rb");
    if (!stream)
        return io_at(system_failure(error), error, "%s", path);
    struct stat facts;
    tcemu_status status = fstat(fileno(stream), &facts) == 0 && S_ISDIR(facts.st_mode)
                              ? IO_FAIL(error, "is a folder, not a file")
                              : parse(stream, result, error);
    fclose(stream);
    return io_at(status, error, "%s", path);
}

tcemu_status io_stream_size(FILE *stream, size_t *size, tcemu_error *error)
{
    off_t end = fseeko(stream, 0, SEEK_END) == 0 ? ftello(stream) : -1;
    if (end < 0 && errno == ESPIPE)
        return IO_FAIL(error, "only text is read from a pipe: save this to a file first");
    if (end < 0 || fseeko(stream, 0, SEEK_SET) != 0)
        return system_failure(error);
    *size = (size_t)end;
    return end ? TCEMU_OK : IO_FAIL(error, "the file is empty");
}

tcemu_status io_read_bytes(FILE *stream, void *bytes, size_t count, const char *what,
                           tcemu_error *error)
{
    if (fread(bytes, 1, count, stream) == count)
        return TCEMU_OK;
    if (ferror(stream))
        return system_failure(error);
    return IO_FAIL(error, "the file is cut short: it ends at byte %lld, inside %s",
                   (long long)ftello(stream), what);
}

static tcemu_status past_limit(size_t limit_mib, tcemu_error *error)
{
    return IO_FAIL(error, "the file is larger than %zu MiB, the limit for its kind", limit_mib);
}

static bool is_utf16(const char *bytes, size_t size)
{
    return size >= 2 && (memcmp(bytes, "\xFF\xFE", 2) == 0 || memcmp(bytes, "\xFE\xFF", 2) == 0);
}

tcemu_status io_expect_text(FILE *stream, void *unused, tcemu_error *error)
{
    char start[4096] = "";
    (void)unused;
    rewind(stream);
    size_t size = fread(start, 1, sizeof start - 1, stream);
    bool is_text = strlen(start) == size || (is_utf16(start, size) && (start[6] || start[7]));
    if (is_text && start[strspn(start, " \t\r\n\xEF\xBB\xBF")] != '{')
        return TCEMU_OK;
    return IO_FAIL(error, "it holds data of another kind, which would be lost: name a new file");
}

static tcemu_status check_no_zero(const char *text, size_t first, size_t end, tcemu_error *error)
{
    const char *zero = memchr(text + first, 0, end - first);
    if (!zero)
        return TCEMU_OK;
    if (strncmp(text, "PK\3\4", 4) == 0)
        return IO_FAIL(error, "this is a .zip archive: unpack it, and name the file in it");
    return IO_FAIL(error, "byte %td is zero, so this is not text in UTF-8, or in UTF-16 with a BOM",
                   zero - text);
}

static tcemu_status fill_text(FILE *stream, size_t limit_mib, char **text, size_t *used,
                              tcemu_error *error)
{
    size_t limit = limit_mib << 20;
    for (size_t room = 1 << 16;; room = 2 * room > limit ? limit + 1 : 2 * room) {
        char *grown = realloc(*text, room + 1);
        if (!grown)
            return TCEMU_OUT_OF_MEMORY(error);
        *text = grown;
        size_t before = *used;
        *used += fread(grown + before, 1, room - before, stream);
        grown[*used] = '\0';
        if (!is_utf16(grown, *used))
            TCEMU_TRY(check_no_zero(grown, before, *used, error));
        if (*used > limit)
            return past_limit(limit_mib, error);
        if (*used < room)
            return ferror(stream) ? system_failure(error) : TCEMU_OK;
    }
}

/* As Excel's "Unicode Text" and PowerShell's > write it. */
static tcemu_status from_utf16(char **text, size_t size, tcemu_error *error)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return IO_FAIL(error, "this system cannot read UTF-16: save the file as UTF-8");
    size_t room = size / 2 * 3;
    char *utf8 = calloc(room + 1, 1);
    char *source = *text;
    char *end = utf8;
    bool whole = utf8 && iconv(converter, &source, &size, &end, &room) != (size_t)-1;
    ptrdiff_t reached = source - *text;
    iconv_close(converter);
    free(*text);
    *text = utf8;
    if (!utf8)
        return TCEMU_OUT_OF_MEMORY(error);
    if (!whole)
        return IO_FAIL(error, "it begins as UTF-16, but is cut short or damaged at byte %td",
                       reached);
    if (utf8 + strlen(utf8) != end)
        return IO_FAIL(error, "it begins as UTF-16, but holds a NUL (UTF-32 is not read)");
    return TCEMU_OK;
}

tcemu_status io_read_text(FILE *stream, size_t limit_mib, char **text, tcemu_error *error)
{
    static const char mark[] = "\xEF\xBB\xBF";
    struct stat facts;
    int descriptor = fileno(stream);
    *text = NULL;
    if (descriptor >= 0 && fstat(descriptor, &facts) == 0 &&
        (size_t)facts.st_size > limit_mib << 20)
        return past_limit(limit_mib, error);
    size_t size = 0;
    tcemu_status status = fill_text(stream, limit_mib, text, &size, error);
    if (status == TCEMU_OK && is_utf16(*text, size))
        status = from_utf16(text, size, error);
    if (status != TCEMU_OK) {
        free(*text);
        *text = NULL;
    } else if (strncmp(*text, mark, strlen(mark)) == 0) {
        memmove(*text, *text + strlen(mark), strlen(*text) - strlen(mark) + 1);
    }
    return status;
}
