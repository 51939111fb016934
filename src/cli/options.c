#include "cli/options.h"

#include "base/fields.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tcemu/format.h>

/* getopt_long returns this plus a row's index. */
enum {
    FIRST_ROW = 256
};

typedef struct common_options {
    bool json, quiet, help;
} common_options;

static const cli_option common_table[] = {
    CLI_FLAG(common_options, json, "json", "Print the report as JSON, with any notes in it."),
    CLI_FLAG(common_options, quiet, "quiet", "Print no notes and no progress.", .letter = 'q'),
    CLI_FLAG(common_options, help, "help", "Print this help.", .letter = 'h'),
    {0}};

/* NOLINTNEXTLINE(misc-no-recursion): groups nest as deep as the tables do. */
static void add_rows(cli_option_rows *all, const cli_option *table, size_t offset)
{
    for (const cli_option *row = table; row && row->kind != CLI_END; row++) {
        if (row->kind == CLI_KIND_GROUP) {
            add_rows(all, row->group, offset + row->offset);
        } else if (all->count < CLI_MAX_OPTIONS) {
            all->rows[all->count] = *row;
            all->rows[all->count++].offset += offset;
        }
    }
}

cli_option_rows cli_options_of(const cli_command *command)
{
    cli_option_rows all = {0};
    add_rows(&all, command ? command->options : NULL, 0);
    all.own_count = all.count;
    add_rows(&all, common_table, 0);
    return all;
}

tcemu_status cli_parse_integer(const char *what, const char *text, int64_t minimum, int64_t maximum,
                               int64_t *value, tcemu_error *error)
{
    char *end = NULL;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || errno || number < minimum || number > maximum)
        return IO_FAIL(error, "%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                       what, minimum, maximum, text);
    *value = number;
    return TCEMU_OK;
}

tcemu_status cli_parse_real(const char *what, const char *text, double *value, tcemu_error *error)
{
    char *end = NULL;
    errno = 0;
    *value = strtod(text, &end);
    if (end == text || *end || (errno && isinf(*value)))
        return IO_FAIL(error, "%s takes a number, not '%s'", what, text);
    return TCEMU_OK;
}

static tcemu_status append(cli_call *call, cli_list *list, const char *text, int most)
{
    if (!list->count)
        list->items = (const char **)cli_allocate(call, (size_t)most, sizeof *list->items);
    if (!list->items)
        return TCEMU_NO_MEMORY;
    list->items[list->count++] = text;
    return TCEMU_OK;
}

static tcemu_status store(cli_call *call, const cli_option *row, void *field, const char *text,
                          int argument_count)
{
    char what[64];
    tcemu_error *error = call->error;
    snprintf(what, sizeof what, "--%s", row->name);
    if (row->kind != CLI_KIND_FLAG && (!text || !*text))
        return IO_FAIL(error, "%s needs a value: %s", what, row->value);
    switch (row->kind) {
    case CLI_KIND_FLAG:
        *(bool *)field = true;
        return TCEMU_OK;
    case CLI_KIND_LIST:
        return append(call, field, text, argument_count);
    case CLI_KIND_INTEGER:
        return cli_parse_integer(what, text, row->minimum, row->maximum, field, error);
    case CLI_KIND_REAL:
        return cli_parse_real(what, text, field, error);
    case CLI_KIND_FORMAT:
        return io_at(tcemu_format_parse(text, field, error), error, "%s", what);
    case CLI_KIND_CHOICE:
        return io_at(tcemu_choose("value", row->choices, text, field, error), error, "%s", what);
    default:
        *(const char **)field = text;
        return TCEMU_OK;
    }
}

typedef struct getopt_tables {
    struct option names[CLI_MAX_OPTIONS + 1];
    char letters[(2 * CLI_MAX_OPTIONS) + 3];
} getopt_tables;

static getopt_tables tables_for(const cli_option_rows *all)
{
    /* '-' returns operands in place, whatever POSIXLY_CORRECT says. ':' reports a missing value. */
    getopt_tables tables = {.letters = "-:"};
    size_t used = strlen(tables.letters);
    for (size_t i = 0; i < all->count; i++) {
        const cli_option *row = &all->rows[i];
        bool has_value = row->kind != CLI_KIND_FLAG;
        tables.names[i] = (struct option){row->name, has_value, NULL, FIRST_ROW + (int)i};
        if (row->letter)
            tables.letters[used++] = row->letter;
        if (row->letter && has_value)
            tables.letters[used++] = ':';
    }
    return tables;
}

static const cli_option *row_for(const cli_option_rows *all, int code)
{
    for (size_t i = 0; code && i < all->count; i++)
        if (code == FIRST_ROW + (int)i || code == all->rows[i].letter)
            return &all->rows[i];
    return NULL;
}

static tcemu_status bad_option(const cli_option_rows *all, const char *given, tcemu_error *error)
{
    const cli_option *row = row_for(all, optopt);
    if (row && row->kind == CLI_KIND_FLAG)
        return IO_FAIL(error, "--%s takes no value", row->name);
    if (row)
        return IO_FAIL(error, "--%s needs a value: %s", row->name, row->value);
    if (optopt)
        tcemu_error_set(error, "unknown option '-%c'. The options are", optopt);
    else
        tcemu_error_set(error, "unknown or ambiguous option '%s'. The options are", given);
    for (size_t i = 0; i < all->count; i++)
        tcemu_error_append(error, " --%s", all->rows[i].name);
    return TCEMU_INVALID;
}

static tcemu_status check_operands(const cli_call *call, const cli_command *command)
{
    size_t count = call->operands.count;
    if (count >= command->min_operands && count <= command->max_operands)
        return TCEMU_OK;
    return IO_FAIL(call->error, "too %s operands\nusage: tcemu %s %s\nSee tcemu %s --help.",
                   count < command->min_operands ? "few" : "many", command->name, command->usage,
                   command->name);
}

tcemu_status cli_parse(cli_call *call, const cli_command *command, int count, char **arguments,
                       void *options, bool *help)
{
    cli_option_rows all = cli_options_of(command);
    getopt_tables tables = tables_for(&all);
    common_options common = {0};
    int code = 0;
    opterr = 0;
    call->arguments = (cli_list){(const char **)arguments, (size_t)count};
    while (!common.help && !(command->options_come_first && call->operands.count) &&
           (code = getopt_long(count, arguments, tables.letters, tables.names, NULL)) != -1) {
        const cli_option *row = row_for(&all, code);
        if (code == 1) {
            TCEMU_TRY(append(call, &call->operands, optarg, count));
        } else if (row) {
            char *base = row < all.rows + all.own_count ? options : (void *)&common;
            TCEMU_TRY(store(call, row, base + row->offset, optarg, count));
        } else {
            return bad_option(&all, arguments[optind - 1], call->error);
        }
    }
    for (; optind < count; optind++)
        TCEMU_TRY(append(call, &call->operands, arguments[optind], count));
    call->json = common.json;
    call->quiet = common.quiet;
    *help = common.help;
    return common.help ? TCEMU_OK : check_operands(call, command);
}
