#include "cli/options.h"
#include "cli/progress.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXIT_MISMATCH = 1,
    EXIT_BAD_INPUT = 2
};

static tcemu_status find_command(const char *name, const cli_command **found, tcemu_error *error)
{
    for (const cli_command *const *command = cli_commands; *command; command++) {
        *found = *command;
        if (strcmp(name, (*command)->name) == 0)
            return TCEMU_OK;
    }
    tcemu_error_set(error, "unknown command '%s'. The commands are", name);
    for (const cli_command *const *command = cli_commands; *command; command++)
        tcemu_error_append(error, " %s", (*command)->name);
    return TCEMU_INVALID;
}

static tcemu_status run_command(cli_call *call, const cli_command *command, int count,
                                char **arguments)
{
    void *options = cli_allocate(call, 1, command->options_size);
    if (!options)
        return TCEMU_NO_MEMORY;
    if (command->defaults)
        memcpy(options, command->defaults, command->options_size);
    bool help = false;
    TCEMU_TRY(cli_parse(call, command, count, arguments, options, &help));
    if (help) {
        cli_print_help(command);
        return TCEMU_OK;
    }
    call->report = json_object();
    TCEMU_TRY(cli_own_json(call, call->report));
    tcemu_status status = command->run(call, options);
    cli_progress_clear();
    if (call->json && (status == TCEMU_OK || call->partial))
        TCEMU_TRY(io_json_write(stdout, call->report, call->error));
    return status;
}

static tcemu_status dispatch(cli_call *call, int count, char **arguments)
{
    const char *first = arguments[0];
    bool help = !strcmp(first, "help") || !strcmp(first, "--help") || !strcmp(first, "-h");
    const cli_command *command = NULL;
    if (strcmp(first, "--version") == 0) {
        printf("tcemu %s\n", tcemu_version());
    } else if (strcmp(first, "--man") == 0) {
        cli_print_man_page();
    } else if (help && count == 1) {
        cli_print_overview(stdout);
    } else {
        TCEMU_TRY(find_command(arguments[help], &command, call->error));
        if (!help)
            return run_command(call, command, count, arguments);
        cli_print_help(command);
    }
    return TCEMU_OK;
}

int main(int count, char **arguments)
{
    if (count < 2) {
        cli_print_overview(stderr);
        return EXIT_BAD_INPUT;
    }
    /* A limit on file size is then an error like a full disk, and is cleaned up after. */
    signal(SIGXFSZ, SIG_IGN);

    tcemu_error error = {"failed"};
    cli_call call = {.error = &error};
    tcemu_status status = dispatch(&call, count - 1, arguments + 1);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == TCEMU_OK)
        status = TCEMU_FAIL(&error, TCEMU_IO_ERROR, "standard output: %s", strerror(errno));
    cli_release_all(&call);
    if (status != TCEMU_OK) {
        cli_print(stderr, "tcemu: %s\n", error.message);
        return EXIT_BAD_INPUT;
    }
    return call.mismatch ? EXIT_MISMATCH : EXIT_SUCCESS;
}
