#include "cli/faults.h"
#include "cli/options.h"
#include "cli/report.h"

/* A JSON term takes kilobytes while the report is built. */
enum {
    MAX_JSON_K = 1 << 15
};

typedef struct trace_options {
    cli_watched_options watched;
    const char *at, *draw;
} trace_options;

static const trace_options defaults = {.watched.product.shows_overflow = true};

static const cli_option table[] = {
    CLI_TEXT(trace_options, at, "at", "[BATCH,]ROW,COLUMN",
             "The output to trace, counted from 0. By default the first."),
    CLI_TEXT(
        trace_options, draw, "draw", "BLOCKS",
        "The blocks to draw bit by bit: all, none, or a list such as 0-3,7. By default all of up "
        "to four, and of more, the first with an overflow, a NaN, a flush or a fault, or else "
        "block 0."),
    CLI_GROUP(trace_options, watched, cli_watched_table),
    {0}};

static tcemu_status parse_place(cli_call *call, const char *text, size_t place[3])
{
    cli_list parts;
    TCEMU_TRY(cli_split(call, text, &parts));
    if (parts.count != 2 && parts.count != 3)
        return IO_FAIL(call->error, "--at takes ROW,COLUMN or BATCH,ROW,COLUMN, not '%s'", text);
    for (size_t i = 0; i < parts.count; i++) {
        int64_t index = 0;
        TCEMU_TRY(cli_parse_integer("--at", parts.items[i], 0, INT64_MAX, &index, call->error));
        place[3 - parts.count + i] = (size_t)index;
    }
    return TCEMU_OK;
}

static void release_trace(void *trace)
{
    tcemu_trace_free(trace);
}

static tcemu_status run_trace(cli_call *call, const void *given)
{
    const trace_options *options = given;
    size_t place[3] = {0};
    if (options->at)
        TCEMU_TRY(parse_place(call, options->at, place));
    cli_watched watched;
    TCEMU_TRY(cli_load_watched(call, &options->watched, &watched));
    tcemu_choice *choice = watched.product.choice;
    tcemu_gemm_args args = {.size = sizeof args};
    TCEMU_TRY(tcemu_choice_flatten(choice, NULL, NULL, &args, call->error));
    if (call->json && args.k > MAX_JSON_K)
        return IO_FAIL(call->error, "k is %zu, and --json holds a trace of %d", args.k, MAX_JSON_K);

    tcemu_trace *trace = NULL;
    TCEMU_TRY(tcemu_trace_create(choice->unit, &args, place[0], place[1], place[2], watched.faults,
                                 watched.fault_count, &trace, call->error));
    TCEMU_TRY(cli_own(call, trace, release_trace));
    char *text = NULL;
    TCEMU_TRY(
        io_at(tcemu_trace_draw(trace, options->draw, &text, call->error), call->error, "--draw"));
    cli_print_watched(call, &watched);
    if (!call->json)
        fputs(text, stdout);
    tcemu_trace_text_free(text);
    if (!call->json)
        return TCEMU_OK;
    cli_report(call, "at",
               json_pack("{sI sI sI}", "batch", (json_int_t)place[0], "row", (json_int_t)place[1],
                         "column", (json_int_t)place[2]));
    const tcemu_report *report = NULL;
    TCEMU_TRY(tcemu_report_trace(trace, &report, call->error));
    return cli_pass_on(call, report, call->report);
}

const cli_command cli_trace_command = {
    .name = "trace",
    .usage = "--gpu NAME [OPTION]... A B [C] [--at ROW,COLUMN]",
    .summary = "Draw one output's sum, block by block",
    .description =
        "Shows every step by which gemm, with the same options, computes one output. A block is "
        "drawn as a sum in binary columns: its aligned terms, the bits that fall off after the "
        "bar, "
        "the carries and the rounding. The blocks that are not drawn, and the steps of a plan, get "
        "a line each.",
    .examples = "tcemu trace --gpu v100 a.csv b.csv c.csv\n"
                "tcemu trace --gpu h100 --in e4m3 --plan deepgemm a.npy b.npy --at 3,5 --draw 4",
    .min_operands = 2,
    .max_operands = 3,
    .options = table,
    .options_size = sizeof(trace_options),
    .defaults = &defaults,
    .run = run_trace};
