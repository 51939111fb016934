/* Walking a file or a folder that a user named. */
#ifndef TCEMU_IO_TREE_H
#define TCEMU_IO_TREE_H

#include "io/stream.h"

/* `named` tells the root itself from a file that was found under it. */
typedef tcemu_status (*io_file_visitor)(const char *path, bool named, void *context,
                                        tcemu_error *error);

/* Visits files to any depth, in order of name and leaving hidden ones out, until one fails.
 * A folder that cannot be read is a failure once the rest have been visited. */
tcemu_status io_walk(const char *root, io_file_visitor visit, void *context, tcemu_error *error);

#endif
