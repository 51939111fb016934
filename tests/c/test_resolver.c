/* The rules of docs/reference/choosing.md. */
#include "support/harness.h"

#include <float.h>
#include <math.h>

enum {
    K = 64
};

/* One row of A and one column of B, both `value` followed by zeros. */
typedef struct dot {
    const char *gpu;
    tcemu_format stored;
    double value;
    tcemu_request request;
} dot;

typedef struct outcome {
    char instruction[128];
    tcemu_format multiplied, out;
    tcemu_evidence plan_evidence;
    double value;
} outcome;

static tcemu_status run(dot given, outcome *got)
{
    uint64_t x[K] = {tcemu_code_from_double(given.stored, given.value)};
    uint64_t d = 0;
    const tcemu_tensor vector = {.data = x, .format = given.stored, .rank = 1, .shape = {K}};
    const tcemu_matmul_args args = {.size = sizeof args, .a = vector, .b = vector, .alpha = 1};
    tcemu_card *card = NULL;
    tcemu_choice *choice = NULL;
    given.request.size = sizeof given.request;
    REQUIRE_OK(tcemu_card_create(given.gpu, &card, &test_error));
    tcemu_status status = tcemu_resolve(card, &given.request, &args, &choice, &test_error);
    if (status == TCEMU_OK) {
        REQUIRE_OK(tcemu_choice_run(choice, &d, NULL, &test_error));
        *got = (outcome){.multiplied = choice->multiplied[0],
                         .out = choice->result.format,
                         .plan_evidence = choice->plan_evidence,
                         .value = tcemu_code_to_double(choice->result.format, d)};
        strncat(got->instruction, choice->instruction->name, sizeof got->instruction - 1);
    }
    tcemu_choice_free(choice);
    tcemu_card_free(card);
    return status;
}

#define IN(format) .in_format = {format, format}
#define CUBLAS .plan_text = "cublas"
#define NOTHING .size = 0

static const struct {
    dot given;
    const char *instruction;
    tcemu_format multiplied, out;
} choices[] = {
    {{"v100", TCEMU_F32, 2, {NOTHING}}, "wmma", TCEMU_F16, TCEMU_F32},
    {{"h100", TCEMU_F32, 2, {NOTHING}}, "wgmma", TCEMU_TF32, TCEMU_F32},
    {{"h100", TCEMU_F64, 2, {NOTHING}}, "f64", TCEMU_F64, TCEMU_F64},
    {{"h100", TCEMU_F64, 2, {.instruction = "wgmma"}}, "wgmma", TCEMU_F16, TCEMU_F32},
    {{"h100", TCEMU_F64, 2, {.plain_numbers = {TCEMU_F16, TCEMU_F16}}},
     "wgmma",
     TCEMU_F16,
     TCEMU_F32},
    {{"h100", TCEMU_S32, 2, {NOTHING}}, "f64", TCEMU_F64, TCEMU_F64},
    {{"h100", TCEMU_S32, 2, {.acc_format = TCEMU_F16}}, "wgmma", TCEMU_F16, TCEMU_F16},
    {{"b200", TCEMU_F32, 2, {IN("mxfp4")}}, "ue8m0", TCEMU_E2M1, TCEMU_F32},
    {{"v100", TCEMU_F32, 2, {CUBLAS}}, "ffma", TCEMU_F32, TCEMU_F32},
    {{"t4", TCEMU_F64, 2, {CUBLAS}}, "f64", TCEMU_F64, TCEMU_F64},
    {{"t4", TCEMU_BF16, 2, {CUBLAS}}, "ffma", TCEMU_BF16, TCEMU_BF16},
    {{"t4", TCEMU_F32, 2, {IN("f16"), CUBLAS}}, "mma", TCEMU_F16, TCEMU_F16},
    {{"t4", TCEMU_F32, 2, {.instruction = "mma", CUBLAS}}, "mma", TCEMU_F16, TCEMU_F32},
    {{"a100", TCEMU_F32, 2, {CUBLAS}}, "tf32", TCEMU_TF32, TCEMU_F32},
    {{"a100", TCEMU_F32, 2, {.plan_text = "cublas,no-tf32"}}, "ffma", TCEMU_F32, TCEMU_F32},
    {{"a100", TCEMU_F32, 2, {IN("f32"), CUBLAS}}, "ffma", TCEMU_F32, TCEMU_F32},
    {{"h100", TCEMU_E4M3, 2, {.acc_format = TCEMU_F16, CUBLAS}}, "f16.e4m3", TCEMU_E4M3, TCEMU_F16},
    {{"a100", TCEMU_F32, 2, {.role = TCEMU_ROLE_LIBRARY_CALL}}, "ffma", TCEMU_F32, TCEMU_F32},
    {{"a100", TCEMU_F32, 2, {.role = TCEMU_ROLE_LIBRARY_CALL, .instruction = "mma"}},
     "ffma",
     TCEMU_F32,
     TCEMU_F32},
    {{"mi250x", TCEMU_F16, 2, {.role = TCEMU_ROLE_LIBRARY_CALL, .bf16_alternate = true}},
     "bf16_1k",
     TCEMU_BF16,
     TCEMU_F16},
    {{"mi300x", TCEMU_F16, 2, {.role = TCEMU_ROLE_LIBRARY_CALL, .bf16_alternate = true}},
     "_f16",
     TCEMU_F16,
     TCEMU_F16},
};

TEST_ROWS(the_data_and_the_request_choose, TCEMU_COUNT(choices))
{
    outcome got;
    REQUIRE_OK(run(choices[row].given, &got));
    REQUIRE(strstr(got.instruction, choices[row].instruction), "%s", got.instruction);
    REQUIRE(got.multiplied == choices[row].multiplied, "multiplied as %d", got.multiplied);
    REQUIRE(got.out == choices[row].out, "the result is %d", got.out);
    REQUIRE(got.value == 4, "%g", got.value);
}

static const struct {
    dot given;
    tcemu_status status;
    const char *words;
} refusals[] = {
    {{"v100", TCEMU_F32, 65520, {NOTHING}}, TCEMU_INVALID, "65520, which does not fit f16"},
    {{"t4", TCEMU_F64, -1e5, {.plan_text = "triton"}}, TCEMU_INVALID, "`in_format`"},
    {{"v100", TCEMU_BF16, 1e6, {.instruction = "mma"}}, TCEMU_INVALID, "f16"},
    {{"v100", TCEMU_S32, 70000, {NOTHING}}, TCEMU_INVALID, "70000"},
    {{"a100", TCEMU_F32, FLT_MAX, {CUBLAS}}, TCEMU_INVALID, "tf32"},
    {{"h100", TCEMU_F32, 1, {IN("mxfp8")}}, TCEMU_UNSUPPORTED, "These have one: blackwell"},
    {{"b200", TCEMU_F32, 1, {IN("nvfp4"), .instruction = "mma"}},
     TCEMU_UNSUPPORTED,
     "with these options"},
    {{"v100", TCEMU_F32, 1, {IN("tf32"), CUBLAS}}, TCEMU_UNSUPPORTED, "does not take tf32"},
    {{"v100", TCEMU_F32, 1, {.plan_text = "no-tf32"}}, TCEMU_INVALID, "`plan`"},
    {{"v100", TCEMU_F32, 1, {.unit_changes = "block_size"}}, TCEMU_INVALID, "KEY=VALUE"},
    {{"v100", TCEMU_F32, 1, {.k_limit = K + 1}}, TCEMU_INVALID, "cannot be limited"},
};

TEST_ROWS(refusals_name_their_cause, TCEMU_COUNT(refusals))
{
    outcome got;
    REQUIRE_FAILS(run(refusals[row].given, &got), refusals[row].status, refusals[row].words);
}

static const struct {
    dot given;
    double square;
} values[] = {
    /* It rounds to the largest f16. */
    {{"v100", TCEMU_F32, 65519, {NOTHING}}, 65504.0 * 65504},
    {{"v100", TCEMU_F32, INFINITY, {NOTHING}}, INFINITY},
    {{"v100", TCEMU_F32, 1e5, {IN("f16")}}, INFINITY},
    {{"v100", TCEMU_F32, 1e5, {.instruction = "mma.m8n8k4.f32.f16.f16.f32"}}, INFINITY},
    {{"v100", TCEMU_F32, 1e5, {.shows_overflow = true}}, INFINITY},
    {{"v100", TCEMU_F32, 1e5, {.plan_text = "input_overflow=saturate"}}, 65504.0 * 65504},
    {{"v100", TCEMU_F32, 0x1p20, {CUBLAS}}, 0x1p40},
    {{"v100", TCEMU_F64, 1 + 0x1p-26, {CUBLAS}}, 1 + 0x1p-25 + 0x1p-52},
    /* The H100's library uses no matrix unit for this shape, and must still get bf16 data. */
    {{"h100", TCEMU_F32, 1 + 0x1p-9, {IN("bf16"), .out_format = TCEMU_F32, CUBLAS}}, 1},
    {{"h100", TCEMU_F32, 1 + 0x1p-9 + 0x1p-10, {IN("bf16"), CUBLAS}}, 1},
};

TEST_ROWS(data_is_rounded_only_as_asked, TCEMU_COUNT(values))
{
    outcome got;
    REQUIRE_OK(run(values[row].given, &got));
    REQUIRE(got.value == values[row].square, "%a", got.value);
}

TEST(nothing_that_the_user_changed_counts_as_recorded)
{
    const tcemu_request changes[] = {{.plan_text = "cublas,splits=2"},
                                     {.unit_changes = "fraction_bits=20", CUBLAS},
                                     {.acc_format = TCEMU_F16, CUBLAS},
                                     {.role = TCEMU_ROLE_KERNEL_PART}};
    outcome got;
    REQUIRE_OK(run((dot){"h100", TCEMU_F16, 2, {CUBLAS}}, &got));
    REQUIRE(got.plan_evidence > TCEMU_ASSUMED, "the library's own plan is only assumed");
    for (size_t i = 0; i < TCEMU_COUNT(changes); i++) {
        REQUIRE_OK(run((dot){"h100", TCEMU_F16, 2, changes[i]}, &got));
        REQUIRE(got.plan_evidence == TCEMU_ASSUMED, "request %zu", i);
    }
}

/* 2 x 2 is 4 in any order. */
TEST(each_plausible_plan_runs_and_there_is_none_past_the_last)
{
    outcome got;
    dot given = {"t4", TCEMU_F16, 2, {CUBLAS, .plausible = 1}};
    for (; run(given, &got) == TCEMU_OK; given.request.plausible++)
        REQUIRE(got.value == 4 && got.plan_evidence == TCEMU_ASSUMED, "%g", got.value);
    REQUIRE(given.request.plausible > 5, "%zu", given.request.plausible);
    REQUIRE(strstr(test_error.message, "the last such plan"), "%s", test_error.message);
}

/* B is repeated along one axis of the batch and not the other, so it has to be copied. */
TEST(a_flattened_choice_is_the_same_product)
{
    float a[2][2][1][2] = {{{{1, 2}}, {{3, 4}}}, {{{5, 6}}, {{7, 8}}}};
    float b[2][2][1] = {{{1}, {10}}, {{100}, {1000}}};
    const tcemu_matmul_args operands = {
        .size = sizeof operands,
        .a = {.data = a, .format = TCEMU_F32, .rank = 4, .shape = {2, 2, 1, 2}},
        .b = {.data = b, .format = TCEMU_F32, .rank = 3, .shape = {2, 2, 1}},
        .alpha = 1};
    const float expected[][4] = {{21, 4300, 65, 8700}, {1, 300, 5, 700}};
    for (size_t limit = 0; limit < 2; limit++) {
        const tcemu_request request = {
            .size = sizeof request, .unit_changes = "", .k_limit = limit};
        tcemu_choice *choice = NULL;
        tcemu_gemm_args args = {.size = sizeof args};
        float d[4];
        REQUIRE_OK(tcemu_resolve(NULL, &request, &operands, &choice, &test_error));
        REQUIRE_OK(tcemu_choice_flatten(choice, d, NULL, &args, &test_error));
        REQUIRE_OK(tcemu_gemm(choice->unit, &args, &test_error));
        for (int i = 0; i < 4; i++)
            REQUIRE(d[i] == expected[limit][i], "%g", d[i]);
        tcemu_choice_free(choice);
    }
}
