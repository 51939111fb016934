#include "cli/harness.h"

static void close_card(void *card)
{
    card_close(card);
}

tcemu_status cli_open_card(cli_call *call, int64_t device, struct card **card)
{
    TCEMU_TRY(card_open((int)device, card, call->error));
    return cli_own(call, *card, close_card);
}

static tcemu_status choose_unit(void *context, struct unit_choice *choice, tcemu_error *error)
{
    const cli_unit_changes *changes = context;
    cli_unit_options options = *changes->options;
    options.gpu = choice->model ? choice->model->name : NULL;
    options.instruction = choice->instruction ? choice->instruction->name : NULL;
    tcemu_choice *chosen = NULL;
    (void)error; /* It is the call's own. */
    TCEMU_TRY(cli_find_unit(changes->call, &options, &chosen));
    *choice = (struct unit_choice){chosen->model, chosen->instruction, chosen->unit};
    return TCEMU_OK;
}

struct unit_chooser cli_unit_chooser(cli_unit_changes *changes)
{
    return (struct unit_chooser){choose_unit, changes, changes->options->file != NULL};
}
