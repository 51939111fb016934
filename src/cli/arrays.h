/* Arrays that a call owns, and reading those whose file does not say what they hold. */
#ifndef TCEMU_CLI_ARRAYS_H
#define TCEMU_CLI_ARRAYS_H

#include "cli/command.h"
#include "io/tensor.h"

/* An absent tensor. Whatever data it comes to hold is freed with the call. */
tcemu_status cli_new_tensor(cli_call *call, io_tensor **tensor);
tcemu_status cli_load_tensor(cli_call *call, const char *operand, io_tensor **tensor);

/* What is known of an array beyond its file. */
typedef struct cli_reading {
    const char *stated;    /* A format, "e2m1x2" or "integer", which settles it. Or NULL. */
    tcemu_format expected; /* Words of this format's size are its bits. May be TCEMU_NO_FORMAT. */
    const char *option;    /* What a message tells the user to give for `expected`. */
    const char *stating;   /* The same for `stated`. */
} cli_reading;

/* Leaves the tensor with a format, or fails where that would be a guess. */
tcemu_status cli_interpret(cli_call *call, io_tensor *tensor, cli_reading reading);

/* Counts what rounding to `format` would do to a tensor's values. */
typedef struct cli_losses {
    size_t rounded, overflowed, underflowed;
} cli_losses;
cli_losses cli_count_losses(const io_tensor *tensor, tcemu_format format);

/* The same for a rounding that gave `rounded`, or for NULL, one to nearest. */
cli_losses cli_compare_values(const io_tensor *tensor, const io_tensor *rounded,
                              tcemu_format format);

/* Notes that values changed, if any did. */
void cli_note_losses(cli_call *call, const char *name, cli_losses losses, size_t count,
                     tcemu_format format);

/* {"format", "shape"}, and with `values`, {"values", "bits"} as nested lists. */
json_t *cli_tensor_json(const io_tensor *tensor, bool values);

#endif
