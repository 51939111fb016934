/* Finding the model and the plan behind an observed result. */
#include "support/problem.h"

#include <fenv.h>

/* A product whose `d` came from `gpu` under `plan_text`. */
static problem observed_problem(const char *gpu, tcemu_format input, const char *plan_text)
{
    problem p =
        problem_create(instruction_of(gpu, input, TCEMU_F32)->unit, 17, 18, 150, CASE_NORMAL);
    tcemu_plan *plan = NULL;
    REQUIRE_OK(tcemu_plan_create(NULL, &plan, &test_error));
    REQUIRE_OK(tcemu_plan_apply(plan, plan_text, &test_error));
    p.args.plan = plan;
    REQUIRE_OK(tcemu_gemm(p.unit, &p.args, &test_error));
    p.args.plan = NULL;
    tcemu_plan_free(plan);
    return p;
}

static tcemu_status explain(const problem *p, const char *gpu, tcemu_explanation **explanation)
{
    const tcemu_model *models[2] = {NULL, NULL};
    REQUIRE_OK(tcemu_model_find(gpu, &models[0], &test_error));
    const tcemu_output *d = &p->args.d;
    tcemu_matrix observed = {d->data, d->format, d->row_stride, d->column_stride, 0};
    tcemu_explain_options options = {.size = sizeof options, .models = models};
    return tcemu_explain(&p->args, &observed, &options, explanation, &test_error);
}

static const struct {
    const char *gpu;
    tcemu_format input;
    const char *plan;
} origins[] = {{"v100", TCEMU_F16, "chain,start=c"},
               {"a100", TCEMU_BF16, "chain,split_chunk=48,reduction=pairwise"},
               {"orin", TCEMU_F16, "chain,promotion=32"}, /* Searched as the model it is like. */
               {"l4", TCEMU_E4M3, "chain,promotion=64"},
               {"t4", TCEMU_F16, "chain,splits=3,split_grain=16,split_layout=interleaved"},
               {"mi300x", TCEMU_F16, "chain,leftover=first,tile=16"}};

/* The caller's rounding mode must change nothing. */
TEST_ROWS(the_origin_is_among_the_fits_and_each_fit_is_true, TCEMU_COUNT(origins))
{
    problem p = observed_problem(origins[row].gpu, origins[row].input, origins[row].plan);
    tcemu_explanation *explanation = NULL;
    fesetround(FE_UPWARD);
    REQUIRE_OK(explain(&p, origins[row].gpu, &explanation));
    ck_assert_int_eq(fegetround(), FE_UPWARD);
    fesetround(FE_TONEAREST);
    bool found = false;
    for (size_t i = 0; i < tcemu_explanation_summary(explanation)->fits; i++) {
        const tcemu_candidate *fit = tcemu_explanation_candidate(explanation, i);
        found = found || strcmp(fit->plan_text, origins[row].plan) == 0;
        tcemu_gemm_args args = problem_reference_args(&p);
        args.plan = fit->plan;
        for (size_t j = 0; j < fit->instruction_count; j++) {
            REQUIRE_OK(tcemu_gemm(fit->instructions[j]->unit, &args, &test_error));
            problem_compare(&p, fit->plan_text);
        }
    }
    ck_assert(found);
    tcemu_explanation_free(explanation);
    problem_free(&p);
}

TEST(a_wrong_bit_leaves_only_the_nearest)
{
    problem p = observed_problem("v100", TCEMU_F16, "chain");
    ((uint32_t *)p.d)[5 * 18 + 7] ^= 1;
    tcemu_explanation *explanation = NULL;
    REQUIRE_OK(explain(&p, "v100", &explanation));
    const tcemu_explain_summary *summary = tcemu_explanation_summary(explanation);
    const tcemu_candidate *nearest = tcemu_explanation_candidate(explanation, 0);
    ck_assert(!summary->fits && !tcemu_explanation_candidate(explanation, summary->candidates));
    ck_assert_str_eq(nearest->plan_text, "chain");
    ck_assert(nearest->mismatches == 1 && nearest->row == 5 && nearest->column == 7);
    tcemu_explanation_free(explanation);
    problem_free(&p);
}

static bool first_part_only(void *limit, double fraction_done)
{
    return fraction_done < *(double *)limit;
}

TEST_ROWS(a_search_can_be_cancelled_at_each_stage, 4)
{
    problem p = observed_problem("v100", TCEMU_F16, "chain");
    ((uint32_t *)p.d)[0] ^= 1;
    double limit = 0.24 * row;
    p.args.progress = first_part_only;
    p.args.progress_context = &limit;
    tcemu_explanation *explanation = NULL;
    REQUIRE_FAILS(explain(&p, "v100", &explanation), TCEMU_CANCELLED, "cancelled");
    ck_assert(!explanation);
    problem_free(&p);
}

TEST(bad_arguments_are_named)
{
    problem p = observed_problem("v100", TCEMU_F16, "chain");
    tcemu_explanation *explanation = NULL;
    tcemu_explain_options options = {.size = sizeof options, .output = (tcemu_format)99};
    REQUIRE_FAILS(explain(&p, "v100", NULL), TCEMU_INVALID, "explanation is NULL");
    REQUIRE_FAILS(tcemu_explain(&p.args, NULL, NULL, &explanation, &test_error), TCEMU_INVALID,
                  "observed");
    REQUIRE_FAILS(tcemu_explain(&p.args, &p.args.c, &options, &explanation, &test_error),
                  TCEMU_INVALID, "no valid format");
    p.args.k = 0;
    REQUIRE_FAILS(explain(&p, "v100", &explanation), TCEMU_INVALID, "empty");
    problem_free(&p);
}
