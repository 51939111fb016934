#include "cli/report.h"
#include "report/plan_tables.h"
#include "select/cublas/table.h"

#include <stdlib.h>

typedef struct cublas_options {
    const char *gpu, *table;
    bool dump;
} cublas_options;

static const cli_option table[] = {
    CLI_TEXT(cublas_options, gpu, "gpu", "NAME", "The card, with the table that is built in."),
    CLI_TEXT(cublas_options, table, "plan-table", "FILE",
             "A table of recorded plans. Without --gpu, it is read alone."),
    CLI_FLAG(cublas_options, dump, "dump", "List every recorded call, with its plan."),
    {0}};

static void release_library(void *library)
{
    tcemu_library_free(library);
}

/* If there is no library yet, that of the table's architecture has no table of its own. */
static tcemu_status parse_table(FILE *stream, void *result, tcemu_error *error)
{
    tcemu_library **library = result;
    tcemu_plan_table *alone = NULL;
    char *text = NULL;
    TCEMU_TRY(io_read_text(stream, TCEMU_MOST_TABLE_MIB, &text, error));
    tcemu_status status =
        *library ? TCEMU_OK : tcemu_plan_table_read(text, strlen(text), &alone, error);
    if (alone)
        status = tcemu_library_create(alone->model->name, library, error);
    if (status == TCEMU_OK)
        status = tcemu_library_add_table(*library, text, strlen(text), error);
    tcemu_plan_table_free(alone);
    free(text);
    return status;
}

static bool print_line(const char *line, void *stream)
{
    return fputs(line, stream) != EOF;
}

static tcemu_status run_cublas(cli_call *call, const void *given)
{
    const cublas_options *options = given;
    const cli_list words = call->operands;
    if (!options->gpu && !options->table)
        return IO_FAIL(call->error, "give --gpu or --plan-table");
    if (words.count == 1)
        return IO_FAIL(call->error, "a call needs its sizes and its kind, as in 8x768x3072 bf16");
    if (options->dump && (words.count || call->json))
        return IO_FAIL(call->error, "--dump goes with no call and no --json");
    tcemu_library *library = NULL;
    if (options->gpu)
        TCEMU_TRY(tcemu_library_create(options->gpu, &library, call->error));
    tcemu_status status = options->table
                              ? io_read_file(options->table, parse_table, &library, call->error)
                              : TCEMU_OK;
    if (library)
        TCEMU_TRY(cli_own(call, library, release_library));
    TCEMU_TRY(status);
    if (options->dump)
        return tcemu_dump_plan_tables(library, print_line, stdout, call->error);
    const tcemu_report *report = NULL;
    if (words.count)
        TCEMU_TRY(tcemu_report_library_call(library, words.items[0], words.items[1], &report,
                                            call->error));
    else
        TCEMU_TRY(tcemu_report_plan_tables(library, &report, call->error));
    return cli_pass_on(call, report, call->report);
}

const cli_command cli_cublas_command = {
    .name = "cublas",
    .usage = "[OPTION]... [MxNxK[xBATCH] KIND]",
    .summary = "Show the plans that a card's cuBLAS was seen to choose",
    .description =
        "Sums up a card's table of recorded plans. Given a call, it prints that call's "
        "instruction, plan, kernel and evidence instead.\n"
        "KIND is FORMAT/MODE/LAYOUT, and for FP8 also /SCALES/OUTPUT. MODE is plain, bias, add or "
        "mv, and for FP8 promoted, fast, promoted+bias or fast+bias. LAYOUT has a letter for A and "
        "one for B: n is row-major, and t a transposed view. SCALES is tensor, row, 1x128 or "
        "128x128. What is left out is that of F.linear, plain/nt, or promoted/nt/tensor/bf16.",
    .examples = "tcemu cublas --gpu h100\n"
                "tcemu cublas --gpu h100 8x768x3072 bf16/bias\n"
                "tcemu cublas --plan-table a100.txt --dump",
    .max_operands = 2,
    .options = table,
    .options_size = sizeof(cublas_options),
    .run = run_cublas};
