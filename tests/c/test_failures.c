/* The library survives each allocation and each thread that fails. */
#include "support/failing.h"
#include "support/problem.h"

#include <tcemu/drift.h>
#include <tcemu/library.h>

static tcemu_status make_objects(void *context)
{
    tcemu_unit *unit = NULL;
    tcemu_plan *plan = NULL;
    tcemu_status status = tcemu_unit_create(context, &unit, &test_error);
    if (status == TCEMU_OK)
        status = tcemu_plan_create(NULL, &plan, &test_error);
    tcemu_unit_free(unit);
    tcemu_plan_free(plan);
    return status;
}

TEST(units_and_plans_report_no_memory)
{
    fail_each_call(make_objects, NULL);
}

/* Gives the right bits, or a status and an untouched D. */
static tcemu_status multiply(void *context)
{
    const problem *p = context;
    size_t bytes = p->args.m * p->args.n * (size_t)tcemu_format_describe(p->args.d.format)->bytes;
    memset(p->d, 0xA5, bytes);
    tcemu_status status = tcemu_gemm(p->unit, &p->args, &test_error);
    failing.watching = false;
    if (status == TCEMU_OK)
        problem_compare(p, "after a failed call");
    for (size_t i = 0; status != TCEMU_OK && i < bytes; i++)
        REQUIRE(((unsigned char *)p->d)[i] == 0xA5, "D was written before the failure");
    return status;
}

static problem solved_problem(const char *gpu, tcemu_format input, size_t side, size_t k,
                              const tcemu_plan *plan)
{
    problem p = problem_create(instruction_of(gpu, input, TCEMU_NO_FORMAT)->unit, side, side, k,
                               CASE_WIDE_RANGE);
    p.args.plan = plan;
    tcemu_gemm_args reference = problem_reference_args(&p);
    reference.threads = 1;
    REQUIRE_OK(tcemu_gemm(p.unit, &reference, &test_error));
    p.args.threads = 3;
    return p;
}

static const struct {
    const char *gpu;
    tcemu_format input;
    size_t side, k;
} products[] = {{"h100", TCEMU_F16, 120, 220},
                {"h100", TCEMU_E4M3, 20, 70},
                {"h100", TCEMU_F64, 20, 70},
                {"exact", TCEMU_F16, 20, 70}};

TEST_ROWS(products_survive_each_failure, TCEMU_COUNT(products))
{
    problem p = solved_problem(products[row].gpu, products[row].input, products[row].side,
                               products[row].k, NULL);
    fail_each_call(multiply, &p);
    problem_free(&p);
}

TEST(without_threads_the_caller_does_the_work)
{
    problem p = solved_problem("h100", TCEMU_F16, 120, 220, NULL);
    tcemu_gemm_report report = {.size = sizeof report};
    p.args.report = &report;
    REQUIRE_OK(run_failing(multiply, &p, -1, -1));
    ck_assert(report.threads > 1);
    failing.no_threads = true;
    REQUIRE_OK(run_failing(multiply, &p, -1, -1));
    failing.no_threads = false;
    ck_assert_int_eq(report.threads, 1);
    problem_free(&p);
}

static tcemu_status measure_drift(void *context)
{
    const problem *p = context;
    tcemu_drift *drift = NULL;
    tcemu_difference difference = {.size = sizeof difference};
    tcemu_status status = tcemu_drift_create(&p->args, 200, 1, &drift, &test_error);
    if (status == TCEMU_OK)
        status = tcemu_drift_add(drift, p->unit, &p->args, &test_error);
    if (status == TCEMU_OK)
        status = tcemu_drift_add_observed(drift, &p->args.c, &test_error);
    if (status == TCEMU_OK)
        status = tcemu_drift_error(drift, 0, TCEMU_STAGE_ACCUMULATION, &difference, &test_error);
    if (status == TCEMU_OK)
        status = tcemu_drift_between(drift, 0, 1, TCEMU_STAGE_OUTPUT, &difference, &test_error);
    if (status == TCEMU_OK)
        status = tcemu_exact_gemm(&p->args, &test_error);
    tcemu_drift_free(drift);
    return status;
}

TEST(drift_survives_each_failure)
{
    problem p = solved_problem("h100", TCEMU_F16, 20, 70, NULL);
    fail_each_call(measure_drift, &p);
    problem_free(&p);
}

static tcemu_status watch_product(void *context)
{
    const problem *p = context;
    const tcemu_fault fault = {.size = sizeof fault};
    tcemu_exceptions *found = NULL;
    tcemu_trace *trace = NULL;
    tcemu_status status = tcemu_gemm_inject(p->unit, &p->args, &fault, 1, &test_error);
    if (status == TCEMU_OK)
        status = tcemu_exceptions_create(p->unit, &p->args, &fault, 1, &found, &test_error);
    if (status == TCEMU_OK)
        status = tcemu_trace_create(p->unit, &p->args, 0, 0, 0, &fault, 1, &trace, &test_error);
    tcemu_trace_free(trace);
    tcemu_exceptions_free(found);
    return status;
}

TEST(faults_exceptions_and_traces_survive_each_failure)
{
    problem p = solved_problem("mi250x", TCEMU_F16, 4, 70, NULL);
    fail_each_call(watch_product, &p);
    problem_free(&p);
}

static tcemu_status choose_plan(void *context)
{
    const problem *p = context;
    tcemu_library *library = NULL;
    tcemu_library_choice choice = {.size = sizeof choice};
    tcemu_status status = tcemu_library_create("h100", &library, &test_error);
    if (status == TCEMU_OK)
        status = tcemu_library_plan(library, &p->args, NULL, (tcemu_plan *)p->args.plan, &choice,
                                    &test_error);
    tcemu_library_free(library);
    return status;
}

TEST(a_librarys_plan_survives_each_failure)
{
    tcemu_plan *plan = NULL;
    REQUIRE_OK(tcemu_plan_create(NULL, &plan, &test_error));
    problem p = solved_problem("h100", TCEMU_F16, 16, 64, plan);
    p.args.c.data = NULL;
    p.args.d.format = TCEMU_F16;
    fail_each_call(choose_plan, &p);
    tcemu_gemm_args reference = problem_reference_args(&p);
    REQUIRE_OK(tcemu_gemm(p.unit, &reference, &test_error));
    fail_each_call(multiply, &p);
    problem_free(&p);
    tcemu_plan_free(plan);
}

/* With C as the result, nothing fits. */
static tcemu_status search(void *context)
{
    const problem *p = context;
    const tcemu_model *models[2] = {NULL, NULL};
    REQUIRE_OK(tcemu_model_find("fma", &models[0], &test_error));
    tcemu_explain_options options = {
        .size = sizeof options, .models = models, .accumulator = TCEMU_F32};
    tcemu_matrix right = {p->wanted, p->args.d.format, p->args.d.row_stride, 1, 0};
    tcemu_status status = TCEMU_OK;
    for (int i = 0; status == TCEMU_OK && i < 2; i++) {
        tcemu_explanation *explanation = NULL;
        status =
            tcemu_explain(&p->args, i ? &p->args.c : &right, &options, &explanation, &test_error);
        tcemu_explanation_free(explanation);
    }
    return status;
}

TEST(explain_survives_each_failure)
{
    problem p = solved_problem("fma", TCEMU_F16, 17, 4, NULL);
    fail_each_call(search, &p);
    problem_free(&p);
}

/* B is transposed, so it is gathered before it is quantised, and copied again to be flattened. */
static tcemu_status resolve_and_flatten(void *request)
{
    static float values[2 * 2 * 2 * 32];
    const tcemu_matmul_args operands = {
        .size = sizeof operands,
        .a = {.data = values, .format = TCEMU_F32, .rank = 4, .shape = {2, 2, 1, 32}},
        .b = {.data = values, .format = TCEMU_F32, .rank = 3, .shape = {2, 32, 2}},
        .alpha = 1};
    tcemu_card *card = NULL;
    tcemu_choice *choice = NULL;
    tcemu_gemm_args flat = {.size = sizeof flat};
    tcemu_status status = tcemu_card_create("b200", &card, &test_error);
    if (status == TCEMU_OK)
        status = tcemu_resolve(card, request, &operands, &choice, &test_error);
    if (status == TCEMU_OK)
        status = tcemu_choice_flatten(choice, NULL, NULL, &flat, &test_error);
    tcemu_choice_free(choice);
    tcemu_card_free(card);
    return status;
}

TEST(the_resolver_reports_no_memory)
{
    tcemu_request request = {
        .size = sizeof request, .in_format = {"mxfp8", "mxfp4"}, .plan_text = "cublas"};
    fail_each_call(resolve_and_flatten, &request);
}
