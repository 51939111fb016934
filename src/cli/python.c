#include "cli/python.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

tcemu_status cli_hand_to_python(cli_call *call, const void *options)
{
    (void)options;
    const char *python = getenv("TCEMU_PYTHON");
    const char *start[] = {python && *python ? python : "python3", "-m", "tcemu"};
    const char **command = (const char **)cli_allocate(
        call, TCEMU_COUNT(start) + call->arguments.count + 1, sizeof *command);
    if (!command)
        return TCEMU_NO_MEMORY;
    for (size_t i = 0; i < TCEMU_COUNT(start) + call->arguments.count; i++)
        command[i] =
            i < TCEMU_COUNT(start) ? start[i] : call->arguments.items[i - TCEMU_COUNT(start)];
    execvp(command[0], (char *const *)command);
    return IO_FAIL(call->error, "%s: %s. TCEMU_PYTHON may name a Python that has the package tcemu",
                   command[0], strerror(errno));
}
