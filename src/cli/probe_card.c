/* The live card as a black box. Each answer is also compared with the card's model. */
#include "cli/probe.h"

#include "cli/harness.h"
#include "cli/progress.h"
#include "record/emulate.h"
#include "record/live_probe.h"

#include <string.h>

static tcemu_status probe_instruction(cli_call *call, struct card *card, const tcemu_model *model,
                                      const struct card_instruction *it, probe_rows *rows)
{
    const tcemu_instruction *entry = model_entry(model, it->name);
    const tcemu_probe_report *report = NULL;
    uint64_t mismatches = 0;
    TCEMU_TRY(card_probe(card, it, entry ? entry->unit : NULL, &report, &mismatches, call->error));
    return probe_add_row(call, rows,
                         (tcemu_probed){.found = report,
                                        .gpu = card_info(card)->device,
                                        .instruction = it->name,
                                        .model = model && entry ? model->name : NULL,
                                        .model_mismatches = mismatches});
}

/* Where the card has a model, the choice is the one that --gpu would make. Otherwise it is the
 * first that the options allow, with an f32 result if they leave that open. */
static tcemu_status choose(cli_call *call, const probe_options *options, const tcemu_model *model,
                           const struct card_info *info, const struct card_instruction **chosen)
{
    cli_unit_options unit = options->unit;
    tcemu_choice *choice = NULL;
    unit.gpu = model ? model->name : NULL;
    if (model)
        TCEMU_TRY(cli_find_unit(call, &unit, &choice));
    *chosen = NULL;
    for (size_t i = 0; i < info->instruction_count; i++) {
        const struct card_instruction *it = &info->instructions[i];
        bool wanted = model ? strcmp(it->name, choice->instruction->name) == 0
                            : probe_wants(options, it->name, it->a, it->b, it->d);
        if (wanted && (!*chosen || ((*chosen)->d != TCEMU_F32 && it->d == TCEMU_F32)))
            *chosen = it;
    }
    if (*chosen)
        return TCEMU_OK;
    return IO_FAIL(call->error, "%s cannot run %s here: choose another with --instruction",
                   info->device, model ? choice->instruction->name : "such an instruction");
}

tcemu_status probe_card(cli_call *call, const probe_options *options, probe_rows *rows)
{
    struct card *card = NULL;
    TCEMU_TRY(cli_open_card(call, options->device, &card));
    const struct card_info *info = card_info(card);
    const tcemu_model *model = card_model(info);

    const struct card_instruction *chosen = NULL;
    if (!options->all)
        TCEMU_TRY(choose(call, options, model, info, &chosen));
    cli_progress progress = cli_progress_start(call, "probe");
    for (size_t i = 0; i < info->instruction_count; i++) {
        const struct card_instruction *it = &info->instructions[i];
        if (chosen ? it == chosen : probe_wants(options, it->name, it->a, it->b, it->d))
            TCEMU_TRY(
                io_at(probe_instruction(call, card, model, it, rows), call->error, "%s", it->name));
        cli_progress_count(&progress, rows->count, "instructions");
    }
    return TCEMU_OK;
}
