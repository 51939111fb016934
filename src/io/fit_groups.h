/* Recordings as tcemu_fit takes them, in groups: one for each card and instruction. */
#ifndef TCEMU_IO_FIT_GROUPS_H
#define TCEMU_IO_FIT_GROUPS_H

#include "io/recording.h"

#include <tcemu/fit.h>

typedef struct io_fit_group {
    const char *card, *instruction; /* As the recordings name them, or empty. */
    json_t *metadata;               /* The first recording's. */
    tcemu_signature signature;
    size_t count;
    io_recording *recordings;
    tcemu_tiles *tiles; /* A view of each recording. */
    struct io_fit_group *next;
} io_fit_group;

/* Hears of a file in a folder that cannot be fitted. Such a file that was named is a failure. */
typedef void (*io_left_out)(void *context, const char *path, const char *why);

/* Reads files and folders. Each must hold a recording. */
tcemu_status io_fit_groups_load(const char *const *paths, size_t count, io_left_out left_out,
                                void *context, io_fit_group **groups, tcemu_error *error);
void io_fit_groups_free(io_fit_group *groups);

#endif
