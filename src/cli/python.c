#include "cli/python.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static tcemu_status become_python(cli_call *call, cli_list start, cli_list rest)
{
    const char *python = getenv("TCEMU_PYTHON");
    const char **command =
        (const char **)cli_allocate(call, start.count + rest.count + 2, sizeof *command);
    if (!command)
        return TCEMU_NO_MEMORY;
    command[0] = python && *python ? python : "python3";
    for (size_t i = 0; i < start.count + rest.count; i++)
        command[i + 1] = i < start.count ? start.items[i] : rest.items[i - start.count];
    execvp(command[0], (char *const *)command);
    return IO_FAIL(call->error, "%s: %s. TCEMU_PYTHON may name a Python that has the package tcemu",
                   command[0], strerror(errno));
}

tcemu_status cli_hand_to_python(cli_call *call, const void *options)
{
    (void)options;
    const char *start[] = {"-m", "tcemu"};
    return become_python(call, (cli_list){start, TCEMU_COUNT(start)}, call->arguments);
}

tcemu_status cli_hand_to_archive(cli_call *call, const char *command, const char *output,
                                 cli_list words)
{
    /* With -m, Python would import from the current folder, where a stranger's files may lie. */
    static const char code[] = "import sys; sys.path[:] = filter(None, sys.path); "
                               "from tcemu._archive.command import main; "
                               "sys.exit(main(*sys.argv[1:]))";
    const char *style = call->quiet ? "quiet" : "text";
    const char *start[] = {"-c", code, command, call->json ? "json" : style, output ? output : ""};
    return become_python(call, (cli_list){start, TCEMU_COUNT(start)}, words);
}
