#include "cli/probe.h"

#include "cli/lists.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "format/formats.h"

#include <strings.h>

static const cli_option table[] = {
    CLI_LIST(probe_options, gpus, "gpu", "NAME[,NAME]...",
             "The model to probe. Several give a table, and so does leaving it out."),
    CLI_GROUP(probe_options, unit, cli_unit_table_without_gpu),
    CLI_FLAG(probe_options, live, "live",
             "Probe the NVIDIA card in this machine, and compare its answers with its model's."),
    CLI_INTEGER(probe_options, device, "device", 0, 1023, "N", "With --live, the CUDA device."),
    CLI_FLAG(probe_options, all, "all",
             "Probe every floating-point instruction that has the formats given, and whose name "
             "holds that of --instruction."),
    CLI_FLAG(probe_options, fttn, "fttn",
             "Print the table of Li et al. (FTTN), by default for its five GPUs."),
    CLI_TEXT(probe_options, output, "output", "FILE",
             "Write the recovered unit as a file for --unit.", .letter = 'o'),
    {0}};

bool probe_wants(const probe_options *options, const char *name, tcemu_format a, tcemu_format b,
                 tcemu_format d)
{
    const cli_unit_options *unit = &options->unit;
    char pair[TCEMU_VALUE_SIZE];
    snprintf(pair, sizeof pair, "%s,%s", tcemu_format_names[a], tcemu_format_names[b]);
    return !tcemu_is_integer(a) && (!unit->accumulator || unit->accumulator == d) &&
           (!unit->instruction || strstr(name, unit->instruction)) &&
           (!unit->in || strcasecmp(unit->in, pair) == 0 ||
            (a == b && strcasecmp(unit->in, tcemu_format_names[a]) == 0));
}

static void release_findings(void *found)
{
    tcemu_probe_report_free(found);
}

tcemu_status probe_add_row(cli_call *call, probe_rows *rows, tcemu_probed probed)
{
    TCEMU_TRY(cli_own(call, (void *)probed.found, release_findings));
    tcemu_probed *row = cli_allocate(call, 1, sizeof *row);
    const tcemu_probed **list =
        (const tcemu_probed **)cli_allocate(call, rows->count + 2, sizeof(void *));
    if (!row || !list)
        return TCEMU_NO_MEMORY;
    *row = probed;
    row->size = sizeof *row;
    for (size_t i = 0; i < rows->count; i++)
        list[i] = rows->list[i];
    list[rows->count++] = row;
    rows->list = list;
    return TCEMU_OK;
}

static tcemu_status probe_unit(cli_call *call, const cli_unit_options *unit, probe_rows *rows)
{
    tcemu_choice *choice = NULL;
    TCEMU_TRY(cli_find_unit(call, unit, &choice));
    tcemu_probed probed = {.gpu = unit->gpu ? unit->gpu : unit->file,
                           .instruction = choice->instruction ? choice->instruction->name : NULL,
                           .changed = choice->instruction && choice->changed};
    TCEMU_TRY(tcemu_probe_unit(choice->unit, &probed.found, call->error));
    return probe_add_row(call, rows, probed);
}

static tcemu_status probe_all_of(cli_call *call, const probe_options *options, const char *gpu,
                                 probe_rows *rows)
{
    const tcemu_model *model = NULL;
    const tcemu_instruction *each = NULL;
    TCEMU_TRY(tcemu_model_find(gpu, &model, call->error));
    cli_progress progress = cli_progress_start(call, "probe");
    for (size_t i = 0; (each = tcemu_model_instruction(model, i)); i++) {
        if (!probe_wants(options, each->name, tcemu_unit_format(each->unit, TCEMU_OPERAND_A),
                         tcemu_unit_format(each->unit, TCEMU_OPERAND_B),
                         tcemu_unit_format(each->unit, TCEMU_OPERAND_D)))
            continue;
        cli_unit_options unit = {.gpu = gpu,
                                 .instruction = each->name,
                                 .set = options->unit.set,
                                 .file = options->unit.file};
        TCEMU_TRY(probe_unit(call, &unit, rows));
        cli_progress_count(&progress, rows->count, "instructions");
    }
    return TCEMU_OK;
}

static tcemu_status probe_gpu(cli_call *call, const probe_options *options, const char *gpu,
                              probe_rows *rows)
{
    if (options->all && gpu)
        return probe_all_of(call, options, gpu, rows);
    cli_unit_options unit = options->unit;
    unit.gpu = gpu;
    return probe_unit(call, &unit, rows);
}

/* Those that lack the formats or the instruction are left out, unless all do. */
static tcemu_status probe_every_gpu(cli_call *call, const probe_options *options, probe_rows *rows)
{
    const tcemu_model *model = NULL;
    for (size_t i = 0; (model = tcemu_model_at(i)); i++) {
        if (strcmp(model->vendor, "reference") == 0)
            continue;
        tcemu_status status = probe_gpu(call, options, model->name, rows);
        if (status == TCEMU_NO_MEMORY)
            return status;
    }
    return rows->count || options->all ? TCEMU_OK : TCEMU_INVALID;
}

static tcemu_status check_usage(cli_call *call, const probe_options *options, size_t gpus)
{
    const cli_unit_options *unit = &options->unit;
    bool changes = unit->set.count || unit->file;
    if (options->live && (gpus || changes))
        return IO_FAIL(call->error,
                       "--live probes the card as it is: it takes no --gpu, --set or --unit");
    if (options->device && !options->live)
        return IO_FAIL(call->error, "--device needs --live");
    if (options->fttn && (options->live || options->all || changes || unit->in ||
                          unit->accumulator || unit->instruction))
        return IO_FAIL(call->error, "--fttn has rows of its own: only --gpu changes them");
    if (options->output &&
        (options->all || options->fttn || gpus > 1 || (!gpus && !options->live && !unit->file)))
        return IO_FAIL(call->error, "-o writes one unit: give one --gpu, or --unit, or --live");
    TCEMU_TRY(cli_make_request(call, &(cli_unit_options){.in = unit->in}, NULL, &(cli_request){0}));
    return options->output ? io_check_writable(options->output, call->error) : TCEMU_OK;
}

static tcemu_status run_probes(cli_call *call, const probe_options *options, cli_list gpus,
                               probe_rows *rows)
{
    if (options->live)
        return probe_card(call, options, rows);
    if (!gpus.count)
        return options->unit.file ? probe_gpu(call, options, NULL, rows)
                                  : probe_every_gpu(call, options, rows);
    for (size_t i = 0; i < gpus.count; i++)
        TCEMU_TRY(probe_gpu(call, options, gpus.items[i], rows));
    return TCEMU_OK;
}

static tcemu_status run_probe(cli_call *call, const void *given)
{
    const probe_options *options = given;
    cli_list gpus;
    probe_rows rows = {0};
    const tcemu_report *report = NULL;
    TCEMU_TRY(cli_split_each(call, options->gpus, &gpus));
    TCEMU_TRY(check_usage(call, options, gpus.count));
    if (options->fttn) {
        TCEMU_TRY(tcemu_report_fttn(gpus.count ? gpus.items : NULL, &report, call->error));
        return cli_pass_on(call, report, call->report);
    }
    TCEMU_TRY(run_probes(call, options, gpus, &rows));
    if (!rows.count)
        return IO_FAIL(call->error,
                       "no floating-point instruction has that name and those formats");
    TCEMU_TRY(tcemu_report_probes(rows.list, options->all, &report, call->error));
    TCEMU_TRY(cli_pass_on(call, report, call->report));
    return cli_save_unit(call, call->report, options->output, "no unit was recovered");
}

const cli_command cli_probe_command = {
    .name = "probe",
    .usage = "[OPTION]...",
    .summary = "Find a unit's features from its outputs alone",
    .description =
        "Treats a model, a changed unit or the live card as a black box. Directed tests find its "
        "block size, its alignment width, its roundings and its other features, and each finding "
        "comes with the inputs that prove it. Then a unit is recovered that gives the same "
        "answers to thousands of hard inputs.\n"
        "The exit status is 1 if no such unit is found, or if the live card differs from its "
        "model.",
    .examples = "tcemu probe --gpu v100\n"
                "tcemu probe --gpu v100,t4,a100,h100,mi250x\n"
                "tcemu probe --live --in bf16 -o card.json",
    .options = table,
    .options_size = sizeof(probe_options),
    .run = run_probe};
