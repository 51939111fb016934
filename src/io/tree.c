/* Not fts, which musl lacks, nor nftw, which has no order. */
#include "io/tree.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct walk {
    io_file_visitor visit;
    void *context;
    tcemu_error *error;
    tcemu_status unread;
    tcemu_error why_unread;
} walk;

/* A folder, and those that it was reached through. */
typedef struct ancestry {
    struct stat facts;
    const struct ancestry *parent;
} ancestry;

static tcemu_status pass_unread(walk *self, const char *path)
{
    tcemu_error *why = &self->why_unread;
    self->unread = io_at(TCEMU_FAIL(why, TCEMU_IO_ERROR, "%s", strerror(errno)), why, "%s", path);
    return TCEMU_OK;
}

/* A link may lead back to a folder above it. */
static bool is_own_ancestor(const ancestry *folder)
{
    for (const ancestry *above = folder->parent; above; above = above->parent)
        if (above->facts.st_dev == folder->facts.st_dev &&
            above->facts.st_ino == folder->facts.st_ino)
            return true;
    return false;
}

static int is_shown(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* NOLINTNEXTLINE(misc-no-recursion): the system's limit on a path bounds the depth. */
static tcemu_status walk_from(walk *self, const char *path, const ancestry *parent)
{
    ancestry here = {.parent = parent};
    /* A link that leads nowhere is visited like a file. */
    if (stat(path, &here.facts) != 0 && lstat(path, &here.facts) != 0)
        return pass_unread(self, path);
    if (!S_ISDIR(here.facts.st_mode))
        return self->visit(path, !parent, self->context, self->error);
    if (is_own_ancestor(&here))
        return TCEMU_OK;
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_shown, alphasort);
    if (count < 0)
        return pass_unread(self, path);
    const char *slash = io_has_suffix(path, "/") ? "" : "/";
    tcemu_status status = TCEMU_OK;
    for (int i = 0; i < count && status == TCEMU_OK; i++) {
        char *child = NULL;
        if (asprintf(&child, "%s%s%s", path, slash, entries[i]->d_name) < 0) {
            status = TCEMU_OUT_OF_MEMORY(self->error);
        } else {
            status = walk_from(self, child, &here);
            free(child);
        }
    }
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free((void *)entries);
    return status;
}

tcemu_status io_walk(const char *root, io_file_visitor visit, void *context, tcemu_error *error)
{
    walk self = {.visit = visit, .context = context, .error = error};
    TCEMU_TRY(walk_from(&self, root, NULL));
    return self.unread == TCEMU_OK ? TCEMU_OK
                                   : TCEMU_FAIL(error, self.unread, "%s", self.why_unread.message);
}
