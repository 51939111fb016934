/* Tables of a library's plans, and looking calls up in them. */
#include "fuzz.h"

#include "report/plan_tables.h"

static void look_up(const tcemu_library *library, tcemu_format format, const size_t sizes[4],
                    bool biased)
{
    tcemu_format output = format == TCEMU_E4M3 ? TCEMU_F32 : format;
    ptrdiff_t m = (ptrdiff_t)sizes[0];
    ptrdiff_t n = (ptrdiff_t)sizes[1];
    ptrdiff_t k = (ptrdiff_t)sizes[2];
    tcemu_gemm_args args;
    tcemu_gemm_args_init(&args, sizeof args);
    args.m = sizes[0];
    args.n = sizes[1];
    args.k = sizes[2];
    args.batch = sizes[3];
    args.a = (tcemu_matrix){NULL, format, k, 1, m * k};
    args.b = (tcemu_matrix){NULL, format, 1, k, n * k};
    args.d = (tcemu_output){NULL, output, n, 1, m * n};
    if (biased)
        args.bias = (tcemu_matrix){"", output, 0, 1, 0};
    tcemu_plan *plan = NULL;
    tcemu_error error = {""};
    tcemu_library_choice choice = {.size = sizeof choice};
    FUZZ_REQUIRE(tcemu_plan_create(NULL, &plan, &error) == TCEMU_OK);
    tcemu_status status = tcemu_library_plan(library, &args, NULL, plan, &choice, &error);
    FUZZ_REQUIRE(status == TCEMU_OK ? choice.instruction != NULL : *error.message != '\0');
    tcemu_plan_free(plan);
}

static void look_up_some_calls(const tcemu_library *library)
{
    static const tcemu_format formats[] = {TCEMU_BF16, TCEMU_F32, TCEMU_E4M3};
    static const size_t sizes[][4] = {
        {1, 768, 768, 1}, {8, 64, 4096, 1}, {5, 77, 116, 3}, {1 << 20, 1, 1 << 30, 1}};
    for (size_t format = 0; format < TCEMU_COUNT(formats); format++)
        for (size_t call = 0; call < TCEMU_COUNT(sizes); call++)
            look_up(library, formats[format], sizes[call], call == 1);
}

static bool take_some_lines(const char *line, void *count)
{
    FUZZ_REQUIRE(strchr(line, '\n') == line + strlen(line) - 1);
    return ++*(int *)count < 1000;
}

static void describe(const tcemu_library *library)
{
    const tcemu_report *report = NULL;
    FUZZ_REQUIRE(tcemu_report_plan_tables(library, &report, NULL) == TCEMU_OK);
    tcemu_report_free(report);
    FUZZ_REQUIRE(tcemu_dump_plan_tables(library, take_some_lines, &(int){0}, NULL) == TCEMU_OK);
}

tcemu_status fuzz_parse(FILE *stream, tcemu_error *error)
{
    char *text = NULL;
    tcemu_library *library = NULL;
    TCEMU_TRY(io_read_text(stream, 1, &text, error));
    /* An architecture has no tables of its own to read first. */
    FUZZ_REQUIRE(tcemu_library_create("hopper", &library, error) == TCEMU_OK);
    tcemu_status status = tcemu_library_add_table(library, text, strlen(text), error);
    free(text);
    if (status == TCEMU_OK) {
        look_up_some_calls(library);
        describe(library);
    }
    tcemu_library_free(library);
    return status;
}
