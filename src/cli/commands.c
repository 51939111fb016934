/* The subcommands, in the order of the help. Each is defined in the file of its name. */
#include "cli/command.h"

/* clang-format off */
#define EACH_COMMAND(X) \
    X(list) \
    X(run) \
    X(gemm) \
    X(convert) \
    X(cublas) \
    X(validate) \
    X(record) \
    X(probe) \
    X(fit) \
    X(vectors) \
    X(trace) \
    X(exceptions) \
    X(inject) \
    X(drift) \
    X(generate) \
    X(explain) \
    /* This line ends the list. */
/* clang-format on */

#define DECLARE(name) extern const cli_command cli_##name##_command;
#define ADDRESS(name) &cli_##name##_command,

EACH_COMMAND(DECLARE)

const cli_command *const cli_commands[] = {EACH_COMMAND(ADDRESS) NULL};
