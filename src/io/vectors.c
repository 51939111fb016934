#include "io/vectors.h"

#include <string.h>
#include <sys/stat.h>

static bool begins_with(FILE *stream, const char *mark)
{
    char start[sizeof IO_VECTORS_LAYOUT_MARK];
    size_t length = strlen(mark);
    return fseek(stream, 0, SEEK_SET) == 0 && fread(start, 1, length, stream) == length &&
           memcmp(start, mark, length) == 0;
}

static tcemu_status refuse(FILE *stream, void *unused, tcemu_error *error)
{
    (void)unused;
    if (!begins_with(stream, IO_VECTORS_MARK) && !begins_with(stream, IO_VECTORS_LAYOUT_MARK))
        return TCEMU_OK;
    return IO_FAIL(error, "not a recording: tcemu vectors wrote it, so its results are emulated, "
                          "and are no evidence of what a card does");
}

tcemu_status io_refuse_vectors(const char *path, tcemu_error *error)
{
    /* A pipe can be opened only once. */
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
        return TCEMU_OK;
    return io_read_file(path, refuse, NULL, error);
}

static tcemu_status expect(FILE *stream, const char *mark, tcemu_error *error)
{
    if (begins_with(stream, mark))
        return TCEMU_OK;
    return IO_FAIL(error, "it holds data of another kind, which would be lost: name a new file");
}

tcemu_status io_expect_vectors(FILE *stream, void *unused, tcemu_error *error)
{
    (void)unused;
    return expect(stream, IO_VECTORS_MARK, error);
}

tcemu_status io_expect_vectors_layout(FILE *stream, void *unused, tcemu_error *error)
{
    (void)unused;
    return expect(stream, IO_VECTORS_LAYOUT_MARK, error);
}
