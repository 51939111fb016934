#include "io/tree.h"

#include <errno.h>
#include <fts.h>
#include <string.h>

static int by_name(const FTSENT **left, const FTSENT **right)
{
    return strcmp((*left)->fts_name, (*right)->fts_name);
}

static tcemu_status failure(const char *path, int number, tcemu_error *error)
{
    return io_at(TCEMU_FAIL(error, TCEMU_IO_ERROR, "%s", strerror(number)), error, "%s", path);
}

tcemu_status io_walk(const char *root, io_file_visitor visit, void *context, tcemu_error *error)
{
    FTS *tree = fts_open((char *[]){(char *)root, NULL}, FTS_LOGICAL, by_name);
    if (!tree)
        return failure(root, errno, error);
    tcemu_status status = TCEMU_OK;
    tcemu_status unread = TCEMU_OK;
    tcemu_error why = {""};
    for (FTSENT *entry = NULL; status == TCEMU_OK && (entry = fts_read(tree));) {
        int kind = entry->fts_info;
        bool named = entry->fts_level == FTS_ROOTLEVEL;
        if (!named && entry->fts_name[0] == '.')
            fts_set(tree, entry, FTS_SKIP);
        else if (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS)
            unread = failure(entry->fts_path, entry->fts_errno, &why);
        else if (kind != FTS_D && kind != FTS_DP && kind != FTS_DC)
            status = visit(entry->fts_path, named, context, error);
    }
    fts_close(tree);
    return status == TCEMU_OK && unread != TCEMU_OK ? TCEMU_FAIL(error, unread, "%s", why.message)
                                                    : status;
}
