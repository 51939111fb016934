/* Output goes to a temporary file beside its destination, which it then replaces. */
#include "io/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/xattr.h>
#endif

enum {
    MAX_LINKS = 40
};

static const int fatal_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

/* A signal handler can reach nothing else. */
static char temporary[PATH_MAX + 16];

typedef struct destination {
    char path[PATH_MAX]; /* With links followed, so that a link stays one. */
    char folder[PATH_MAX];
    bool replaceable; /* A device, a pipe or standard output is not. */
} destination;

static tcemu_status cannot_write(tcemu_error *error)
{
    return TCEMU_FAIL(error, TCEMU_IO_ERROR, "cannot write: %s", strerror(errno));
}

/* Unlike realpath, it follows a link whose target does not exist yet. */
static tcemu_status follow_links(const char *path, destination *target, tcemu_error *error)
{
    char link[PATH_MAX];
    int length = snprintf(target->path, PATH_MAX, "%s", path);
    for (int links = 0; links <= MAX_LINKS && length < PATH_MAX; links++) {
        snprintf(target->folder, PATH_MAX, "%s", dirname(memcpy(link, target->path, PATH_MAX)));
        ssize_t size = readlink(target->path, link, sizeof link);
        if (size < 0)
            return TCEMU_OK;
        length = snprintf(target->path, PATH_MAX, "%s/%.*s", *link == '/' ? "" : target->folder,
                          (int)size, link);
    }
    errno = ENAMETOOLONG;
    return cannot_write(error);
}

static bool is_open_as(int descriptor, const struct stat *file)
{
    struct stat facts;
    return fstat(descriptor, &facts) == 0 && facts.st_dev == file->st_dev &&
           facts.st_ino == file->st_ino;
}

static tcemu_status find_destination(const char *path, destination *target, tcemu_error *error)
{
    struct stat facts;
    bool exists = stat(path, &facts) == 0;
    if (!exists && errno != ENOENT)
        return cannot_write(error);
    if (exists && S_ISDIR(facts.st_mode))
        return IO_FAIL(error, "is a folder, not a file");
    if (exists && access(path, W_OK) != 0)
        return cannot_write(error);
    /* With -o /dev/stdout >> log, what the log holds must stay. */
    bool is_printed_to = exists && strncmp(path, "/dev/", strlen("/dev/")) == 0 &&
                         (is_open_as(STDOUT_FILENO, &facts) || is_open_as(STDERR_FILENO, &facts));
    *target = (destination){.replaceable = !exists || (S_ISREG(facts.st_mode) && !is_printed_to)};
    TCEMU_TRY(follow_links(path, target, error));
    if (target->replaceable && access(target->folder, W_OK | X_OK) != 0)
        return cannot_write(error);
    return TCEMU_OK;
}

tcemu_status io_check_writable(const char *path, tcemu_error *error)
{
    destination target;
    return io_at(find_destination(path, &target, error), error, "%s", path);
}

static tcemu_status write_and_close(FILE *stream, bool sync, io_writer write, const void *content,
                                    tcemu_error *error)
{
    if (!stream)
        return cannot_write(error);
    tcemu_status status = write(stream, content, error);
    if (status == TCEMU_OK &&
        (fflush(stream) != 0 || ferror(stream) || (sync && fsync(fileno(stream)) != 0)))
        status = cannot_write(error);
    if (fclose(stream) != 0 && status == TCEMU_OK)
        status = cannot_write(error);
    return status;
}

/* As far as the file system has them and the user may set them. */
static void copy_permissions(const char *path, int descriptor)
{
    struct stat facts;
    mode_t mask = umask(0);
    umask(mask);
    bool exists = stat(path, &facts) == 0;
    /* The group's rights must not pass to another group. */
    if (exists && fchown(descriptor, facts.st_uid, facts.st_gid) != 0 &&
        fchown(descriptor, (uid_t)-1, facts.st_gid) != 0)
        facts.st_mode &= ~(mode_t)S_IRWXG | ((facts.st_mode & S_IRWXO) << 3);
    fchmod(descriptor, exists ? facts.st_mode & 0777 : 0666 & ~mask);
#ifdef __linux__
    static const char access_list[] = "system.posix_acl_access";
    char entries[4096];
    ssize_t size = getxattr(path, access_list, entries, sizeof entries);
    if (size > 0)
        fsetxattr(descriptor, access_list, entries, (size_t)size, 0);
#endif
}

static tcemu_status replace(const destination *target, io_writer write, const void *content,
                            tcemu_error *error)
{
    int descriptor = mkstemp(temporary);
    if (descriptor < 0)
        return cannot_write(error);
    copy_permissions(target->path, descriptor);
    tcemu_status status = write_and_close(fdopen(descriptor, "wb"), true, write, content, error);
    if (status == TCEMU_OK && rename(temporary, target->path) != 0)
        status = cannot_write(error);
    if (status != TCEMU_OK)
        unlink(temporary);
    return status;
}

static void remove_temporary_and_die(int number)
{
    unlink(temporary);
    signal(number, SIG_DFL);
    raise(number);
}

static tcemu_status replace_guarded(const destination *target, io_writer write, const void *content,
                                    tcemu_error *error)
{
    struct sigaction before[TCEMU_COUNT(fatal_signals)];
    struct sigaction guard = {.sa_handler = remove_temporary_and_die};
    snprintf(temporary, sizeof temporary, "%s/.tcemu-XXXXXX", target->folder);
    for (size_t i = 0; i < TCEMU_COUNT(fatal_signals); i++) {
        sigaction(fatal_signals[i], NULL, &before[i]);
        if (before[i].sa_handler == SIG_DFL)
            sigaction(fatal_signals[i], &guard, NULL);
    }
    tcemu_status status = replace(target, write, content, error);
    for (size_t i = 0; i < TCEMU_COUNT(fatal_signals); i++)
        sigaction(fatal_signals[i], &before[i], NULL);
    return status;
}

static tcemu_status inspect_and_replace(const destination *target, io_parser inspect,
                                        io_writer write, void *content, tcemu_error *error)
{
    FILE *old = fopen(target->path, "rb");
    if (!old && errno != ENOENT)
        return cannot_write(error);
    tcemu_status status = TCEMU_OK;
    if (old && ungetc(getc(old), old) != EOF)
        status = io_at(inspect(old, content, error), error, "cannot write");
    else if (old && ferror(old))
        status = cannot_write(error);
    if (status == TCEMU_OK && write)
        status = replace_guarded(target, write, content, error);
    if (old)
        fclose(old);
    return status;
}

tcemu_status io_replace_file(const char *path, io_parser inspect, io_writer write, void *content,
                             tcemu_error *error)
{
    destination target;
    tcemu_status status = find_destination(path, &target, error);
    if (status == TCEMU_OK && target.replaceable) {
        /* Two processes that add to one file would each drop the other's part. The lock is the
         * folder's, since the file may not exist, and is a new one after each write. */
        int folder = open(target.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (folder >= 0)
            flock(folder, LOCK_EX);
        status = inspect_and_replace(&target, inspect, write, content, error);
        if (folder >= 0)
            close(folder);
    } else if (status == TCEMU_OK && write) {
        status = write_and_close(fopen(path, "ab"), false, write, content, error);
    }
    return io_at(status, error, "%s", path);
}
