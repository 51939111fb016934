#include "cli/faults.h"

#include "base/fields.h"
#include "cli/options.h"
#include "cli/progress.h"

#include <limits.h>
#include <string.h>

const cli_option cli_watched_table[] = {
    CLI_GROUP(cli_watched_options, product, cli_product_table),
    CLI_LIST(cli_watched_options, faults, "fault", "TARGET,bit=N,...",
             "Flip a bit of a, b, product or accumulator, or with stuck=0 or stuck=1, hold it. k, "
             "row, column and batch say where: each is a number or all, and 0 by default."),
    {0}};

static tcemu_status parse_setting(cli_call *call, const char *setting, tcemu_fault *fault)
{
    static const char *const keys[] = {"bit", "stuck", "k", "row", "column", "batch", NULL};
    size_t *const indices[] = {NULL, NULL, &fault->k, &fault->row, &fault->column, &fault->batch};
    const char *value = strchr(setting, '=');
    if (!value)
        return IO_FAIL(call->error, "'%s' is not of the form name=value", setting);
    char name[32];
    snprintf(name, sizeof name, "%.*s", (int)(value++ - setting), setting);
    int key = 0;
    TCEMU_TRY(tcemu_choose("setting", keys, name, &key, call->error));
    if (indices[key] && strcmp(value, "all") == 0) {
        *indices[key] = TCEMU_EVERY;
        return TCEMU_OK;
    }
    const int64_t limits[] = {INT_MAX, 1};
    int64_t number = 0;
    TCEMU_TRY(cli_parse_integer(keys[key], value, 0, indices[key] ? INT64_MAX : limits[key],
                                &number, call->error));
    if (indices[key])
        *indices[key] = (size_t)number;
    else if (key == 0)
        fault->bit = (int)number;
    else
        fault->effect = number ? TCEMU_STUCK_AT_1 : TCEMU_STUCK_AT_0;
    return TCEMU_OK;
}

static tcemu_status parse_fault(cli_call *call, const char *text, tcemu_fault *fault)
{
    const char *targets[TCEMU_FAULT_ACCUMULATOR + 2];
    for (size_t i = 0; i < TCEMU_COUNT(targets); i++)
        targets[i] = tcemu_fault_target_name((tcemu_fault_target)i);
    cli_list parts;
    int target = 0;
    TCEMU_TRY(cli_split(call, text, &parts));
    TCEMU_TRY(tcemu_choose("target", targets, parts.items[0], &target, call->error));
    *fault = (tcemu_fault){.size = sizeof *fault, .target = (tcemu_fault_target)target, .bit = -1};
    for (size_t i = 1; i < parts.count; i++)
        TCEMU_TRY(parse_setting(call, parts.items[i], fault));
    return fault->bit < 0 ? IO_FAIL(call->error, "say which bit, as in %s,bit=0", targets[target])
                          : TCEMU_OK;
}

/* Null for TCEMU_EVERY. */
static json_t *index_json(size_t index)
{
    return index == SIZE_MAX ? json_null() : json_integer((json_int_t)index);
}

static json_t *fault_json(const tcemu_fault *fault)
{
    size_t stuck = fault->effect == TCEMU_FLIP ? SIZE_MAX : fault->effect == TCEMU_STUCK_AT_1;
    return json_pack("{ss si so so so so so}", "target", tcemu_fault_target_name(fault->target),
                     "bit", fault->bit, "stuck", index_json(stuck), "k", index_json(fault->k),
                     "row", index_json(fault->row), "column", index_json(fault->column), "batch",
                     index_json(fault->batch));
}

tcemu_status cli_load_watched(cli_call *call, const cli_watched_options *options,
                              cli_watched *watched)
{
    watched->fault_count = options->faults.count;
    watched->faults = cli_allocate(call, watched->fault_count, sizeof *watched->faults);
    if (!watched->faults)
        return TCEMU_NO_MEMORY;
    for (size_t i = 0; i < watched->fault_count; i++)
        TCEMU_TRY(io_at(parse_fault(call, options->faults.items[i], &watched->faults[i]),
                        call->error, "--fault"));
    TCEMU_TRY(cli_open_product(call, &options->product, &watched->product));

    json_t *faults = json_array();
    for (size_t i = 0; i < watched->fault_count; i++)
        json_array_append_new(faults, fault_json(&watched->faults[i]));
    cli_report(call, "faults", faults);
    return TCEMU_OK;
}

void cli_print_watched(const cli_call *call, const cli_watched *watched)
{
    cli_progress_clear();
    if (!call->json)
        puts(watched->product.description);
}
