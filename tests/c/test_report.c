/* src/report: its tables, its JSON and each report. The command line's and Python's suites check
 * the figures. */
#include "report/draft.h"
#include "support/failing.h"

#include "support/units.h"
#include <limits.h>

#include <fenv.h>
#include <math.h>

#define REQUIRE_SAME(got, wanted)                                                                  \
    REQUIRE(strcmp(got, wanted) == 0, "got\n%s\nand not\n%s", got, wanted)
#define REQUIRE_HAS(got, wanted) REQUIRE(strstr(got, wanted), "no\n%s\nin\n%s", wanted, got)

/* Fasi et al., PeerJ CS 2021: a V100 cuts the second product, and a T4 keeps two thirds of it. */
static float a[2][2] = {{1, 1}, {-1, 1}};
static float b[2] = {2, 0x3p-24F};

static tcemu_matmul_args small_product(void)
{
    tcemu_matmul_args args;
    tcemu_matmul_args_init(&args, sizeof args);
    args.a = (tcemu_tensor){.data = a, .format = TCEMU_F32, .rank = 2, .shape = {2, 2}};
    args.b = (tcemu_tensor){.data = b, .format = TCEMU_F32, .rank = 1, .shape = {2}};
    return args;
}

static void expect_text(tcemu_text *text, const char *wanted)
{
    char *got = NULL;
    REQUIRE_OK(tcemu_text_finish(text, &got, &test_error));
    REQUIRE_SAME(got, wanted);
    free(got);
}

TEST(columns_align_by_characters_and_no_line_ends_in_blanks)
{
    static const char *const cells[] = {"größe", "1", "", "", "12345", "x\ny"};
    tcemu_text text = {0};
    tcemu_table table = tcemu_table_of("name|>n");
    tcemu_table_add_column(&table, "a|b", false);
    for (size_t i = 0; i < TCEMU_COUNT(cells); i++)
        tcemu_cell(&table, "%s", cells[i]);
    tcemu_table_finish(&table, &text);
    expect_text(&text, "name       n  a|b\n"
                       "größe      1\n"
                       "       12345  x?y\n");

    table = tcemu_table_of("|");
    tcemu_cell(&table, "no");
    tcemu_cell(&table, "heading");
    tcemu_table_finish(&table, &text);
    expect_text(&text, "no  heading\n");
}

static const struct {
    const char *name, *shown, *json;
} names[] = {
    {"é€\xF0\x9F\x98\x80 100%?", "é€\xF0\x9F\x98\x80 100%?", "\"é€\xF0\x9F\x98\x80 100%?\""},
    {"\"\\", "\"\\", "\"\\u0022\\u005c\""},
    {"\033[2J\r\177", "?[2J??", "\"\\u001b[2J\\u000d\\u007f\""},
    {"CSI \xC2\x9B", "CSI ?", "\"CSI \\u009b\""},
    {"line \xE2\x80\xA8", "line ?", "\"line \\u2028\""},
    {"Latin-1 \x9B\xE9", "Latin-1 ??", "\"Latin-1 \\u003f\\u003f\""},
    {"overlong \xC0\x9B", "overlong ??", "\"overlong \\u003f\\u003f\""},
    {"half \xED\xA0\x80", "half ???", "\"half \\u003f\\u003f\\u003f\""},
    {"cut \xE2\x82", "cut ??", "\"cut \\u003f\\u003f\""}};

TEST_ROWS(a_name_stays_text, TCEMU_COUNT(names))
{
    tcemu_phrase shown = tcemu_shown(names[row].name);
    REQUIRE_SAME(shown.text, names[row].shown);
    tcemu_text json = {0};
    tcemu_json_string(&json, NULL, names[row].name);
    expect_text(&json, names[row].json);
}

TEST(a_long_name_is_cut_between_characters)
{
    char name[3001] = "";
    for (size_t i = 0; i + 1 < sizeof name; i++)
        name[i] = "€"[i % 3];
    ck_assert_uint_eq(strlen(tcemu_shown(name).text), (sizeof(tcemu_phrase) - 1) / 3 * 3);
}

static void expect_numbers(void)
{
    static const double reals[] = {-0.0, 3, 0.5, 0.1, 1e22, -INFINITY, NAN};
    const tcemu_report *report = NULL;
    tcemu_draft draft = tcemu_draft_start();
    tcemu_json_open(&draft.json, "all", '[');
    for (size_t i = 0; i < TCEMU_COUNT(reals); i++)
        tcemu_json_real(&draft.json, NULL, reals[i]);
    tcemu_json_count(&draft.json, NULL, INT64_MAX);
    tcemu_json_count(&draft.json, NULL, UINT64_MAX);
    tcemu_json_index(&draft.json, NULL, TCEMU_NOWHERE);
    tcemu_json_close(&draft.json, ']');
    tcemu_text_add(&draft.text, "%s %.1e", tcemu_shortest(0.1).text, 1.01);
    REQUIRE_OK(tcemu_draft_finish(&draft, &report, &test_error));
    REQUIRE_SAME(report->json, "{\"all\":[-0.0,3.0,0.5,0.10000000000000001,1e+22,\"-inf\",\"nan\","
                               "9223372036854775807,18446744073709551615.0,null]}");
    REQUIRE_SAME(report->text, "0.1 1.0e+00");
    tcemu_report_free(report);
}

/* tests/python/test_drift.py makes a locale with a decimal comma. */
TEST(numbers_ignore_the_callers_rounding_mode_which_is_left_as_it_was)
{
    expect_numbers();
    fesetround(FE_UPWARD);
    expect_numbers();
    ck_assert_int_eq(fegetround(), FE_UPWARD);
    fesetround(FE_TONEAREST);
}

/* Each of these writes a report. */
typedef tcemu_status (*writer)(const tcemu_report **report);

/* Made before allocations start to fail. */
static struct {
    tcemu_card *v100, *t4;
    tcemu_trace *trace;
    const tcemu_probe_report *probe;
    const tcemu_fit_report *fit;
} given;

static tcemu_status write_comparison(const tcemu_drift_options *options, const tcemu_tensor *card,
                                     const tcemu_report **report)
{
    const tcemu_matmul_args operands = small_product();
    const tcemu_request bf16 = {.size = sizeof bf16, .in_format = {"bf16", "bf16"}};
    const size_t size = sizeof(tcemu_drift_run);
    const tcemu_drift_run runs[] = {
        {size, "v100", .card = given.v100},
        {size, "old", .card = given.v100, .request = &bf16, .optional = true},
        {size, "t4\033", .card = given.t4},
        {size, "card", .observed = card}};
    const tcemu_drift_run *list[] = {&runs[0], &runs[1], &runs[2], card ? &runs[3] : NULL, NULL};
    return tcemu_report_drift(&operands, list, options, NULL, report, &test_error);
}

static const tcemu_tensor v100_result = {
    .data = (float[]){2, -2}, .format = TCEMU_F32, .rank = 2, .shape = {2, 1}};

static tcemu_status write_drift(const tcemu_report **report)
{
    return write_comparison(NULL, &v100_result, report);
}

static tcemu_status write_sweep(const tcemu_report **report)
{
    const tcemu_drift_options options = {
        .size = sizeof options, .sweep = (const size_t[]){1, 2}, .sweep_count = 2};
    return write_comparison(&options, NULL, report);
}

/* A T4's library may give so small a product to a kernel without the matrix unit. */
static tcemu_status write_ranges(const tcemu_report **report)
{
    const tcemu_matmul_args operands = small_product();
    const tcemu_request library = {.size = sizeof library,
                                   .in_format = {"f16", "f16"},
                                   .out_format = TCEMU_F32,
                                   .plan_text = "cublas"};
    const size_t size = sizeof(tcemu_drift_run);
    const tcemu_drift_run runs[] = {{size, "t4", .card = given.t4, .request = &library},
                                    {size, "v100", .card = given.v100},
                                    {size, "card", .observed = &v100_result}};
    const tcemu_drift_run *list[] = {&runs[0], &runs[1], &runs[2], NULL};
    return tcemu_report_drift(&operands, list, NULL, NULL, report, &test_error);
}

static tcemu_status write_explanation(const tcemu_report **report)
{
    const tcemu_matmul_args operands = small_product();
    const tcemu_request request = {
        .size = sizeof request, .in_format = {"f16", "f16"}, .acc_format = TCEMU_F32};
    const tcemu_model *models[] = {tcemu_card_model(given.v100), NULL};
    const tcemu_explain_options options = {.size = sizeof options, .models = models, .limit = 1};
    return tcemu_report_explain(&operands, &request, &v100_result, &options, NULL, report,
                                &test_error);
}

/* No one stride steps through A's batch, whose four products share two elements. */
static tcemu_status write_exceptions(const tcemu_report **report)
{
    float d[4];
    tcemu_matmul_args args = small_product();
    args.a = (tcemu_tensor){
        .data = (float[]){1, INFINITY}, .format = TCEMU_F32, .rank = 4, .shape = {2, 1, 1, 1}};
    args.b = (tcemu_tensor){.data = a, .format = TCEMU_F32, .rank = 3, .shape = {2, 1, 1}};
    tcemu_choice *choice = NULL;
    TCEMU_TRY(tcemu_resolve(given.v100, NULL, &args, &choice, &test_error));
    tcemu_status status = tcemu_report_exceptions(choice, d, NULL, 0, NULL, report, &test_error);
    tcemu_choice_free(choice);
    return status;
}

static const tcemu_exception_row layer_row = {
    .size = sizeof layer_row,
    .record = &(tcemu_exception_record){TCEMU_SITE_SUM, TCEMU_EXCEPTION_NAN, TCEMU_APPEARED, 3, 0,
                                        0, 0, 1, 4, 7},
    .total = 9,
    .rank = 4,
    .index = (const size_t[]){1, 2, 3, 4},
    .module = "up\n",
    .operation = "mm",
    .backward = true};

static tcemu_status write_row(const tcemu_report **report)
{
    return tcemu_report_exception_row(&layer_row, report, &test_error);
}

static tcemu_status write_rows(const tcemu_report **report)
{
    const tcemu_exception_row *rows[] = {&layer_row, NULL};
    return tcemu_report_exception_rows(rows, report, &test_error);
}

static tcemu_status write_changes(const tcemu_report **report)
{
    return tcemu_report_changes((float[]){1, 0, 2}, (float[]){1, -0.0F, 3}, TCEMU_F32, 3, 1, 1, 1,
                                report, &test_error);
}

static tcemu_status write_choice(const tcemu_report **report)
{
    const tcemu_request request = {
        .size = sizeof request, .unit_changes = "block_size=2", .plan_text = "chain,splits=2"};
    tcemu_choice *choice = NULL;
    TCEMU_TRY(tcemu_resolve(given.v100, &request, NULL, &choice, &test_error));
    tcemu_status status = tcemu_report_choice(choice, NULL, "mine", report, &test_error);
    tcemu_choice_free(choice);
    return status;
}

static tcemu_status write_trace(const tcemu_report **report)
{
    return tcemu_report_trace(given.trace, report, &test_error);
}

static tcemu_status write_probes(size_t count, bool brief, const tcemu_report **report)
{
    const tcemu_probed probed = {sizeof probed, given.probe, "a|\033", NULL, false, "volta", 5};
    const tcemu_probed *list[] = {&probed, count > 1 ? &probed : NULL, NULL};
    return tcemu_report_probes(list, brief, report, &test_error);
}

static tcemu_status write_proofs(const tcemu_report **report)
{
    return write_probes(1, false, report);
}

static tcemu_status write_side_by_side(const tcemu_report **report)
{
    return write_probes(2, false, report);
}

static tcemu_status write_line_each(const tcemu_report **report)
{
    return write_probes(2, true, report);
}

static tcemu_status write_fit(const tcemu_report **report)
{
    return tcemu_report_fit(given.fit, "card\033", NULL, report, &test_error);
}

static const struct {
    writer write;
    const char *text, *json;
    bool mismatch;
} reports[] = {
    {write_drift, "\nLeft out, for want of such an instruction: old\n",
     "{\"labels\":[\"v100\",\"card\"],\"accumulator\":null,\"output\":{\"format\":\"f32\","
     "\"count\":2,\"differing\":0,",
     false},
    {write_drift, "\nv100  t4?  ", "\"left_out\":[\"old\"],\"compared\":2,", false},
    {write_sweep, "\n1  t4?                0             0                0        0 ",
     "},{\"batch\":1,\"m\":2,\"n\":1,\"k\":2,", false},
    {write_ranges, "\nBetween runs, over those plans\n", "\"range\":{\"cases\":2,\"count\":2,",
     false},
    {write_explanation, "These give all 2 outputs exactly:\n", "\"nearest\":[]", false},
    {write_exceptions, "input cast   infinity  propagated      1   2  a[2, 0, 0]\n",
     "\"totals\":{\"a\":2,\"b\":2,", false},
    {write_row,
     "nan appeared in the sum of module up? (mm, backward), at d[1, 2, 3, 4], block 1 (k 4 to 7)\n",
     "\"count\":3,\"total\":9", false},
    {write_rows, "\nup?     mm        backward  sum    nan   appeared      3   9  d[1, 2, 3, 4]",
     "\"first\":{\"site\":\"sum\"", false},
    {write_changes, "d[1, 0, 0]       0  0x00000000      -0  0x80000000\n\n2 of 3 outputs changed.",
     "\"faulty\":{\"value\":-0.0,\"bits\":\"0x80000000\"}}],", false},
    {write_choice, "(assumed: changed by the user)\nplan chain,splits=2 (assumed: ",
     "\"plan\":{\"name\":\"mine\",", false},
    {write_trace, "\nD = 2 (f32 0x40000000)\n", "\"exact\":\"0x1.8p-23\"},\"kept\":{\"value\":0.0,",
     false},
    {write_proofs, "block_size=4 fraction_bits=23\nThe volta model gives another result for 5 of",
     "{\"block_size\":4,\"fraction_bits\":23,\"gpu\":\"a|\\u001b\",", true},
    {write_side_by_side, "finding              a|?          a|?\n", "\"probes\":[{", true},
    {write_line_each, "answers  unlike the model\na|?  ", "\"model_mismatches\":5}]", true},
    {write_fit, "card?: 1 result\n  This unit reproduces", "\"fits\":true,\"results\":1,", false}};

static void prepare(writer write)
{
    given.v100 = card_named("v100");
    given.t4 = card_named("t4");
    const tcemu_unit *unit = instruction_of("v100", TCEMU_F16, TCEMU_F32)->unit;
    tcemu_gemm_args args;
    tcemu_gemm_args_init(&args, sizeof args);
    args.m = args.n = 1;
    args.k = 2;
    args.a = (tcemu_matrix){a, TCEMU_F32, 2, 1, 0};
    args.b = (tcemu_matrix){b, TCEMU_F32, 1, 1, 0};
    REQUIRE_OK(tcemu_trace_create(unit, &args, 0, 0, 0, NULL, 0, &given.trace, &test_error));
    if (write == write_proofs || write == write_side_by_side || write == write_line_each)
        REQUIRE_OK(tcemu_probe_unit(unit, &given.probe, &test_error));
    const tcemu_signature signature = {sizeof signature, TCEMU_F32, TCEMU_F32,
                                       TCEMU_F32,        TCEMU_F32, .k = 1};
    const tcemu_tiles tiles = {1, 1, 1, 1, a, b, a, .d = &(float){3}};
    if (write == write_fit)
        REQUIRE_OK(tcemu_fit(&signature, &tiles, 1, &given.fit, &test_error));
}

static void release(void)
{
    tcemu_card_free(given.v100);
    tcemu_card_free(given.t4);
    tcemu_trace_free(given.trace);
    tcemu_probe_report_free(given.probe);
    tcemu_fit_report_free(given.fit);
    memset(&given, 0, sizeof given);
}

typedef struct rewriting {
    writer write;
    const tcemu_report *wanted;
} rewriting;

/* Gives the whole report, or none. */
static tcemu_status write_again(void *context)
{
    const rewriting *job = context;
    const tcemu_report *report = NULL;
    tcemu_status status = job->write(&report);
    REQUIRE(!report == (status != TCEMU_OK), "status %d does not go with the report", status);
    if (report) {
        REQUIRE_SAME(report->text, job->wanted->text);
        REQUIRE_SAME(report->json, job->wanted->json);
    }
    tcemu_report_free(report);
    return status;
}

TEST_ROWS(each_report_is_written_whole_or_fails_for_want_of_memory, TCEMU_COUNT(reports))
{
    rewriting job = {reports[row].write, NULL};
    prepare(job.write);
    REQUIRE_OK(job.write(&job.wanted));
    REQUIRE_HAS(job.wanted->text, reports[row].text);
    REQUIRE_HAS(job.wanted->json, reports[row].json);
    ck_assert(job.wanted->mismatch == reports[row].mismatch);
    /* The search lies between these calls. It is slow, and test_failures.c fails each of its own.
     */
    fail_outer_calls(write_again, &job, job.write == write_explanation ? 24 : LONG_MAX);
    tcemu_report_free(job.wanted);
    release();
}

TEST(a_sweep_leads_to_the_report_of_each_k)
{
    const tcemu_report *sweep = NULL;
    const tcemu_report *whole = NULL;
    prepare(NULL);
    REQUIRE_OK(write_sweep(&sweep));
    REQUIRE_OK(write_comparison(NULL, NULL, &whole));
    const tcemu_report *first = tcemu_report_next(sweep);
    const tcemu_report *second = tcemu_report_next(first);
    REQUIRE_HAS(first->text, "k = 1: all 2 outputs");
    REQUIRE_SAME(second->json, whole->json);
    ck_assert(!tcemu_report_next(second) && !tcemu_report_next(whole));
    tcemu_report_free(sweep);
    tcemu_report_free(whole);
    release();
}

TEST(fttns_table_has_a_row_for_each_format_that_a_gpu_has)
{
    const tcemu_report *report = NULL;
    REQUIRE_OK(tcemu_report_fttn((const char *[]){"V100", NULL}, &report, &test_error));
    REQUIRE_SAME(strchr(report->text, '\n'), "\nf16    V100  yes      yes                0  "
                                             "toward-zero      4  no     nearest-even   none\n");
    tcemu_report_free(report);
    REQUIRE_FAILS(tcemu_report_fttn((const char *[]){"V100", "Z80", NULL}, &report, &test_error),
                  TCEMU_INVALID, "Z80");
    ck_assert(!report);
}

TEST(bad_arguments_are_named)
{
    const tcemu_report *report = NULL;
    const tcemu_matmul_args operands = small_product();
    const tcemu_drift_options too_long = {
        .size = sizeof too_long, .sweep = (const size_t[]){3}, .sweep_count = 1};
    tcemu_tensor other = v100_result;
    tcemu_exception_row unknown = layer_row;
    tcemu_drift_run run = {.size = sizeof run};
    const tcemu_drift_run *runs[] = {&run, NULL};
    prepare(NULL);

    REQUIRE_FAILS(write_drift(NULL), TCEMU_INVALID, "report is NULL");
    REQUIRE_FAILS(write_comparison(&too_long, NULL, &report), TCEMU_INVALID, "2, not 3");
    REQUIRE_FAILS(write_comparison(&too_long, &other, &report), TCEMU_INVALID, "cannot be swept");
    other.strides[0] = other.strides[1] = -1;
    REQUIRE_FAILS(write_comparison(NULL, &other, &report), TCEMU_INVALID, "row-major");
    other.shape[0] = 1;
    REQUIRE_FAILS(write_comparison(NULL, &other, &report), TCEMU_INVALID, "shapes do not fit");
    REQUIRE_FAILS(tcemu_report_drift(&operands, runs + 1, NULL, NULL, &report, &test_error),
                  TCEMU_INVALID, "first run");
    REQUIRE_FAILS(tcemu_report_drift(&operands, runs, NULL, NULL, &report, &test_error),
                  TCEMU_INVALID, "no label");
    run.label = "mine";
    REQUIRE_FAILS(tcemu_report_drift(&operands, runs, NULL, NULL, &report, &test_error),
                  TCEMU_INVALID, "needs a gpu");
    unknown.record = &(tcemu_exception_record){.site = TCEMU_SITE_OUTPUT + 1};
    REQUIRE_FAILS(tcemu_report_exception_row(&unknown, &report, &test_error), TCEMU_INVALID,
                  "unknown");
    REQUIRE_FAILS(tcemu_report_changes(a, a, TCEMU_NO_FORMAT, 1, 1, 1, 1, &report, &test_error),
                  TCEMU_INVALID, "format");
    REQUIRE_FAILS(tcemu_report_trace(NULL, &report, &test_error), TCEMU_INVALID, "trace is NULL");
    ck_assert(!report);
    release();
}
