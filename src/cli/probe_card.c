/* The live card as a black box. Each answer is also compared with the card's model. */
#include "cli/probe.h"

#include "cli/progress.h"
#include "emulate.h"
#include "format/formats.h"
#include "tiles.h"

typedef struct card_box {
    const struct card_instruction *instruction;
    struct card_kernel *kernel;
    const tcemu_unit *model_unit; /* Or NULL. */
    json_int_t model_mismatches;
} card_box;

static tcemu_status compare_with_model(card_box *box, const struct card_tiles *dots,
                                       tcemu_error *error)
{
    uint64_t mismatches = 0;
    if (box->model_unit)
        TCEMU_TRY(
            tiles_count_mismatches(dots, box->instruction, box->model_unit, &mismatches, error));
    box->model_mismatches += (json_int_t)mismatches;
    return TCEMU_OK;
}

/* Each dot product is the first result of a tile of its own. */
static tcemu_status run_on_card(void *context, const tcemu_tiles *given, tcemu_error *error)
{
    card_box *box = context;
    const struct card_instruction *it = box->instruction;
    struct card_tiles dots = {.count = given->count,
                              .m = 1,
                              .n = 1,
                              .a = (void *)given->a,
                              .b = (void *)given->b,
                              .c = (void *)given->c,
                              .d = given->d,
                              .scale_a = (void *)given->scale_a,
                              .scale_b = (void *)given->scale_b};
    struct card_tiles tiles;
    if (!tiles_allocate(&tiles, it, dots.count, (size_t)it->m, (size_t)it->n))
        return TCEMU_OUT_OF_MEMORY(error);
    for (size_t i = 0; i < dots.count; i++)
        tiles_copy_result(it, &dots, (struct place){.tile = i}, &tiles, (struct place){.tile = i});
    tcemu_status status = card_run(box->kernel, &tiles, error);
    for (size_t i = 0; i < dots.count; i++)
        tcemu_store_code(dots.d, (ptrdiff_t)i, it->d,
                         tcemu_load_code(tiles.d, (ptrdiff_t)(i * tiles.m * tiles.n), it->d));
    tiles_free(&tiles);
    return status == TCEMU_OK ? compare_with_model(box, &dots, error) : status;
}

static tcemu_status probe_instruction(cli_call *call, struct card *card, const tcemu_model *model,
                                      const struct card_instruction *it, probe_rows *rows)
{
    const tcemu_instruction *entry = model_entry(model, it->name);
    card_box box = {.instruction = it, .model_unit = entry ? entry->unit : NULL};
    tcemu_signature signature = {.size = sizeof signature,
                                 .a = it->a,
                                 .b = it->b,
                                 .c = it->c,
                                 .d = it->d,
                                 .scale = it->scale,
                                 .scale_block =
                                     it->scale_blocks ? (size_t)(it->k / it->scale_blocks) : 0,
                                 .k = (size_t)it->k,
                                 .sparse_group = (size_t)it->sparse_group};
    const tcemu_probe_report *report = NULL;
    TCEMU_TRY(card_load(card, it, &box.kernel, call->error));
    tcemu_status status = tcemu_probe(&signature, run_on_card, &box, &report, call->error);
    card_unload(box.kernel);
    TCEMU_TRY(status);
    return probe_add_row(call, rows,
                         (tcemu_probed){.found = report,
                                        .gpu = card_info(card)->device,
                                        .instruction = it->name,
                                        .model = model && entry ? model->name : NULL,
                                        .model_mismatches = (uint64_t)box.model_mismatches});
}

static void close_card(void *card)
{
    card_close(card);
}

/* Where the card has a model, the choice is the one that --gpu would make. Otherwise it is the
 * first that the options allow, with an f32 result if they leave that open. */
static tcemu_status choose(cli_call *call, const probe_options *options, const tcemu_model *model,
                           const struct card_info *info, const struct card_instruction **chosen)
{
    cli_unit_options unit = options->unit;
    cli_choice choice = {0};
    unit.gpu = model ? model->name : NULL;
    if (model)
        TCEMU_TRY(cli_choose_unit(call, &unit, NULL, &choice));
    *chosen = NULL;
    for (size_t i = 0; i < info->instruction_count; i++) {
        const struct card_instruction *it = &info->instructions[i];
        bool wanted = model ? strcmp(it->name, choice.instruction->name) == 0
                            : probe_wants(options, it->name, it->a, it->b, it->d);
        if (wanted && (!*chosen || ((*chosen)->d != TCEMU_F32 && it->d == TCEMU_F32)))
            *chosen = it;
    }
    if (*chosen)
        return TCEMU_OK;
    return IO_FAIL(call->error, "%s cannot run %s here: choose another with --instruction",
                   info->device, model ? choice.instruction->name : "such an instruction");
}

tcemu_status probe_card(cli_call *call, const probe_options *options, probe_rows *rows)
{
    struct card *card = NULL;
    TCEMU_TRY(card_open((int)options->device, &card, call->error));
    TCEMU_TRY(cli_own(call, card, close_card));
    const struct card_info *info = card_info(card);
    const tcemu_model *model = NULL;
    char target[32];
    snprintf(target, sizeof target, "sm_%d", info->sm);
    if (tcemu_model_find(target, &model, NULL) != TCEMU_OK)
        model = NULL;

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
