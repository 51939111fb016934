/* For the subcommands that are in the Python package: this program checks their command line and
 * gives their help, and then hands over. IN_PYTHON in tcemu/_command.py lists them. */
#ifndef TCEMU_CLI_PYTHON_H
#define TCEMU_CLI_PYTHON_H

#include "cli/command.h"

/* Python reads the options again, so each needs only somewhere to go. */
typedef struct cli_python_options {
    bool flag;
    const char *text;
    int64_t count;
} cli_python_options;

#define CLI_PYTHON_FLAG(...) CLI_FLAG(cli_python_options, flag, __VA_ARGS__)
#define CLI_PYTHON_TEXT(...) CLI_TEXT(cli_python_options, text, __VA_ARGS__)
#define CLI_PYTHON_INTEGER(...) CLI_INTEGER(cli_python_options, count, __VA_ARGS__)

#define CLI_WHICH_PYTHON                                                                           \
    "A tcemu that pip installed uses its own Python. Any other needs the package tcemu in the "    \
    "python3 on the PATH, or in the Python that TCEMU_PYTHON names."

/* A cli_command's `run`. It returns only if Python cannot be started. */
tcemu_status cli_hand_to_python(cli_call *call, const void *options);

/* The same for a card's archive, which tcemu/_archive/command.py takes over. `words` are its last
 * arguments, and `output` may be NULL. */
tcemu_status cli_hand_to_archive(cli_call *call, const char *command, const char *output,
                                 cli_list words);

#endif
