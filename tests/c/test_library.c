/* Plan tables, and the evidence that a library gives for its choice. The bits of the built-in
 * tables are checked against the cards' in tests/python/test_plans_recorded.py. */
#include "support/harness.h"

#include <stdio.h>
#include <tcemu/library.h>

#define HEAD(card) "tcemu-cublas-table 1\nname " card "\nlibrary cuBLAS 0.1\n"
#define BODY                                                                                       \
    "plan recorded matrix\n"                                                                       \
    "plan recorded matrix splits=4 partials=output\n"                                              \
    "plan inferred ffma lanes=8\n"                                                                 \
    "plan assumed matrix splits=2\n"                                                               \
    "points 1 8 16 64 512\n"                                                                       \
    "calls bf16/plain/nt f16/plain/nt\n"                                                           \
    "0 c2bda *x256x4096 *x512x4096\n"

static tcemu_status add(tcemu_library *library, const char *text)
{
    return tcemu_library_add_table(library, text, strlen(text), &test_error);
}

static tcemu_library *library_with(const char *gpu, const char *table)
{
    tcemu_library *library = NULL;
    REQUIRE_OK(tcemu_library_create(gpu, &library, &test_error));
    if (table)
        REQUIRE_OK(add(library, table));
    return library;
}

/* F.linear on fresh tensors. */
static tcemu_gemm_args linear(tcemu_format format, size_t m, size_t n, size_t k)
{
    tcemu_gemm_args args;
    tcemu_gemm_args_init(&args, sizeof args);
    args.m = m;
    args.n = n;
    args.k = k;
    args.a = (tcemu_matrix){NULL, format, (ptrdiff_t)k, 1, 0};
    args.b = (tcemu_matrix){NULL, format, 1, (ptrdiff_t)k, 0};
    args.d = (tcemu_output){NULL, format, (ptrdiff_t)n, 1, 0};
    return args;
}

/* `words` may be NULL for any plan. */
static tcemu_library_choice expect(const tcemu_library *library, tcemu_gemm_args args,
                                   const tcemu_library_options *options, tcemu_evidence evidence,
                                   const char *words)
{
    tcemu_plan *plan = NULL;
    tcemu_library_choice choice = {.size = sizeof choice};
    REQUIRE_OK(tcemu_plan_create(NULL, &plan, &test_error));
    REQUIRE_OK(tcemu_library_plan(library, &args, options, plan, &choice, &test_error));
    char text[TCEMU_PLAN_TEXT_SIZE];
    tcemu_plan_describe(plan, text);
    tcemu_plan_free(plan);
    REQUIRE(choice.evidence == evidence && (!words || strcmp(text, words) == 0),
            "%zu x %zu x %zu got %s (%s: %s)", args.m, args.n, args.k, text,
            tcemu_evidence_name(choice.evidence), choice.source);
    return choice;
}

static const char split[] = "chain,splits=4,partials=output";

TEST(only_the_very_call_is_recorded)
{
    tcemu_library *library = library_with("a100", HEAD("A100") BODY);
    tcemu_gemm_args call = linear(TCEMU_BF16, 16, 256, 4096);
    ck_assert(strstr(expect(library, call, NULL, TCEMU_RECORDED, split).source, "cuBLAS 0.1"));
    expect(library, linear(TCEMU_F16, 512, 512, 4096), NULL, TCEMU_RECORDED, "chain");
    expect(library, linear(TCEMU_BF16, 15, 256, 4096), NULL, TCEMU_INFERRED, split);
    expect(library, linear(TCEMU_BF16, 16, 256, 4160), NULL, TCEMU_INFERRED, split);
    expect(library, linear(TCEMU_BF16, 16, 65536, 16), NULL, TCEMU_ASSUMED, "chain");
    expect(library, linear(TCEMU_F32, 16, 256, 4096), NULL, TCEMU_ASSUMED, "chain");

    tcemu_gemm_args others[] = {call, call, call, call, call};
    others[0].alpha = 2;
    others[1].a.row_stride += 64;
    others[2].bias = (tcemu_matrix){"", TCEMU_BF16, 0, 1, 0};
    others[3].d.format = TCEMU_F32;
    others[4].b = (tcemu_matrix){NULL, TCEMU_BF16, 256, 1, 0};
    for (size_t i = 0; i < TCEMU_COUNT(others); i++)
        expect(library, others[i], NULL, TCEMU_INFERRED, split);
    tcemu_library_options options = {.size = sizeof options, .alignment = 2};
    expect(library, call, &options, TCEMU_INFERRED, NULL);
    tcemu_library_free(library);
}

/* Up to 64 rows: a rule if 8 divides k, else by the tiles of 32 x 32. */
#define TREES                                                                                      \
    "tree 64m4r.!b. a rule\n"                                                                      \
    "tree 64m8cca. a guess\n"

TEST(trees_answer_where_no_line_has_the_call)
{
    tcemu_library *library = library_with("a100", HEAD("A100") BODY TREES);
    tcemu_gemm_args call = linear(TCEMU_BF16, 33, 100, 808);
    ck_assert(strstr(expect(library, call, NULL, TCEMU_RECORDED, split).source, ": a rule"));
    call.a.row_stride++;
    ck_assert(strstr(expect(library, call, NULL, TCEMU_INFERRED, "chain,lanes=8").source, "guess"));
    expect(library, linear(TCEMU_F16, 33, 128, 804), NULL, TCEMU_INFERRED, "chain,lanes=8");
    expect(library, linear(TCEMU_F16, 33, 129, 804), NULL, TCEMU_INFERRED, "chain");
    expect(library, linear(TCEMU_BF16, 1, 256, 4096), NULL, TCEMU_INFERRED, "chain,lanes=8");
    ck_assert(strstr(
        expect(library, linear(TCEMU_BF16, 500, 256, 4096), NULL, TCEMU_INFERRED, "chain").source,
        "m = 512"));
    call = linear(TCEMU_BF16, 16, 256, 4104);
    call.bias = (tcemu_matrix){"", TCEMU_BF16, 0, 1, 0};
    ck_assert(strstr(expect(library, call, NULL, TCEMU_INFERRED, split).source, "k = 4096"));
    tcemu_library_free(library);
}

TEST_ROWS(a_twins_plans_are_inferred_and_those_of_a_like_card_assumed, 2)
{
    tcemu_library *library =
        library_with("hopper", row ? HEAD("H100 PCIe") "twin H100" : HEAD("H100 PCIe") "like H100");
    expect(library, linear(TCEMU_BF16, 64, 768, 768), NULL, row ? TCEMU_INFERRED : TCEMU_ASSUMED,
           NULL);
    tcemu_library_free(library);
}

TEST(a_published_call_speaks_only_for_itself)
{
    tcemu_library *library = library_with("v100", NULL);
    tcemu_gemm_args call = linear(TCEMU_F16, 512, 512, 512);
    expect(library, call, NULL, TCEMU_ASSUMED, "chain");
    call.b = call.a;
    expect(library, call, NULL, TCEMU_LITERATURE, "chain,splits=2,reduction=serial");
    call.m--;
    expect(library, call, NULL, TCEMU_ASSUMED, "chain");
    tcemu_library_free(library);
}

TEST(a_tree_must_be_whole)
{
    static const char *const trees[][2] = {
        {"tree 64ma", "no test or plan at ''"},
        {"tree 64maab", "ends before 'b'"},
        {"tree 64zab", "no test or plan at '64z"},
        {"tree 64mae", "no test or plan at 'e'"},
        {"tree 64m!.a", "at '!.a'"},
        {"tree 12345678901mab", "at '1234"},
    };
    tcemu_library *library = library_with("a100", NULL);
    for (size_t i = 0; i < TCEMU_COUNT(trees); i++) {
        char text[1024];
        snprintf(text, sizeof text, "%s%s", HEAD("A100") BODY, trees[i][0]);
        REQUIRE_FAILS(add(library, text), TCEMU_INVALID, trees[i][1]);
    }
    REQUIRE_FAILS(add(library, HEAD("A100") "tree ."), TCEMU_INVALID, "calls have not been given");
    tcemu_library_free(library);
}

TEST(on_hopper_gaps_matter_only_if_they_spoil_the_alignment)
{
    tcemu_library *library = library_with("hopper", HEAD("H100 PCIe") BODY);
    tcemu_gemm_args call = linear(TCEMU_BF16, 16, 256, 4096);
    call.a.row_stride += 8;
    expect(library, call, NULL, TCEMU_RECORDED, split);
    call.a.row_stride += 4;
    expect(library, call, NULL, TCEMU_INFERRED, NULL);
    tcemu_library_free(library);
}

TEST(one_product_of_unsigned_numbers_needs_no_recorded_call)
{
    tcemu_library *library = library_with("a100", HEAD("A100") BODY);
    tcemu_library_options options = {.size = sizeof options, .unsigned_operands = true};
    expect(library, linear(TCEMU_F32, 32, 57, 1), &options, TCEMU_RECORDED, "chain");
    expect(library, linear(TCEMU_F32, 32, 57, 2), &options, TCEMU_ASSUMED, "chain");
    expect(library, linear(TCEMU_F32, 32, 57, 1), NULL, TCEMU_ASSUMED, "chain");
    options.allow_tf32 = true;
    expect(library, linear(TCEMU_F32, 32, 57, 1), &options, TCEMU_ASSUMED, NULL);
    tcemu_library_free(library);
}

TEST(a_call_is_no_surer_than_its_kernel)
{
    tcemu_library *library = library_with("a100", HEAD("A100") BODY);
    tcemu_library_choice vector =
        expect(library, linear(TCEMU_BF16, 1, 256, 4096), NULL, TCEMU_INFERRED, "chain,lanes=8");
    ck_assert_str_eq(vector.instruction->name, "ffma");
    expect(library, linear(TCEMU_BF16, 64, 256, 4096), NULL, TCEMU_ASSUMED, "chain,splits=2");
    tcemu_library_free(library);
}

TEST(switches_rule_kernels_out)
{
    tcemu_library *library = library_with("a100", HEAD("A100") BODY);
    tcemu_gemm_args call = linear(TCEMU_F16, 16, 256, 4096);
    tcemu_library_options options = {.size = sizeof options, .full_precision_reduction = true};
    expect(library, call, &options, TCEMU_ASSUMED, "chain,splits=4");
    options.no_split_k = true;
    expect(library, call, &options, TCEMU_ASSUMED, "chain");
    options = (tcemu_library_options){.size = sizeof options, .f16_accumulation = true};
    const tcemu_unit *unit =
        expect(library, call, &options, TCEMU_ASSUMED, "chain").instruction->unit;
    ck_assert_int_eq(tcemu_unit_format(unit, TCEMU_OPERAND_ACCUMULATOR), TCEMU_F16);
    tcemu_library_free(library);
}

TEST(a_later_table_wins_and_a_lone_call_speaks_only_for_itself)
{
    tcemu_library *library = library_with("a100", HEAD("A100") BODY);
    REQUIRE_OK(add(library, "\xEF\xBB\xBFtcemu-cublas-table 1\r\nname A100\r\nlibrary newer\r\n\r\n"
                            "plan recorded matrix splits=9\r\npoints 16\r\n# mine\r\n"
                            "calls bf16/plain/nt\r\n0 a *x256x4096"));
    expect(library, linear(TCEMU_BF16, 16, 256, 4096), NULL, TCEMU_RECORDED, "chain,splits=9");
    expect(library, linear(TCEMU_BF16, 15, 256, 4096), NULL, TCEMU_INFERRED, split);
    tcemu_library_free(library);
}

static const char *const without_tables[] = {"hopper", "sm_90", "H100 PCIe",
                                             "H800",   "a100",  "mi300x"};

TEST_ROWS(a_gpu_without_a_table_gets_one_chain, TCEMU_COUNT(without_tables))
{
    tcemu_library *library = library_with(without_tables[row], NULL);
    expect(library, linear(TCEMU_BF16, 8, 768, 3072), NULL, TCEMU_ASSUMED, "chain");
    tcemu_library_free(library);
}

TEST(another_cards_choice_is_never_recorded)
{
    tcemu_library *h100 = library_with("NVIDIA H100 80GB HBM3", NULL);
    tcemu_library *h200 = library_with("h200", NULL);
    expect(h200, linear(TCEMU_BF16, 8, 768, 768), NULL, TCEMU_RECORDED, NULL);
    tcemu_gemm_args call = linear(TCEMU_F32, 9, 768, 768);
    expect(h100, call, NULL, TCEMU_RECORDED, NULL);
    ck_assert(strstr(expect(h200, call, NULL, TCEMU_INFERRED, NULL).source, "H100"));
    REQUIRE_FAILS(add(h100, HEAD("NVIDIA H200") BODY), TCEMU_INVALID, "is for 'NVIDIA H200'");
    tcemu_library_free(h100);
    tcemu_library_free(h200);
}

/* The product of `x` and 1 in f32 with allow_tf32. */
static float times_one_as_tf32(const tcemu_library *library, float x)
{
    float one = 1;
    float y = 0;
    tcemu_gemm_args args = linear(TCEMU_F32, 1, 1, 1);
    args.a.data = &x;
    args.b.data = &one;
    args.d.data = &y;
    tcemu_library_options options = {.size = sizeof options, .allow_tf32 = true};
    tcemu_library_choice choice = {.size = sizeof choice};
    tcemu_plan *plan = NULL;
    REQUIRE_OK(tcemu_plan_create(NULL, &plan, &test_error));
    REQUIRE_OK(tcemu_library_plan(library, &args, &options, plan, &choice, &test_error));
    args.plan = plan;
    REQUIRE_OK(tcemu_gemm(choice.instruction->unit, &args, &test_error));
    tcemu_plan_free(plan);
    return y;
}

#define ONE_TF32_CALL(plan) "plan " plan "\npoints 1\ncalls tf32/plain/nn\n0 a *x1x1\n"

/* In pytorch issue 53635, 1024.5 times 1 is 1025 on an RTX 3090 and 1024.5 on an RTX 2080. */
static const struct {
    const char *gpu, *table;
    float x, product;
} tf32_roundings[] = {
    {"RTX 3090", NULL, 1024.5F, 1025},
    {"RTX 2080", NULL, 1024.5F, 1024.5F},
    {"ampere", NULL, -1024.5F, -1025},
    {"RTX 4090", NULL, 1024.5F, 1025},
    {"hopper", NULL, 1024.5F, 1024},
    {"hopper", NULL, 1024.75F, 1025},
    {"mi300x", NULL, 1024.75F, 1024},
    {"a100", HEAD("A100") ONE_TF32_CALL("assumed matrix"), 1024.5F, 1025},
    {"a100", HEAD("A100") ONE_TF32_CALL("recorded matrix"), 1024.5F, 1024},
};

TEST_ROWS(each_library_rounds_to_tf32_in_its_own_way, TCEMU_COUNT(tf32_roundings))
{
    tcemu_library *library = library_with(tf32_roundings[row].gpu, tf32_roundings[row].table);
    ck_assert_float_eq(times_one_as_tf32(library, tf32_roundings[row].x),
                       tf32_roundings[row].product);
    tcemu_library_free(library);
}

TEST(every_architecture_before_hopper_rounds_tf32_ties_away)
{
    const tcemu_model *model = NULL;
    for (size_t i = 0; (model = tcemu_model_at(i)); i++) {
        if (!model->targets[0] || strncmp(model->targets[0], "sm_8", 4) != 0)
            continue;
        tcemu_library *library = library_with(model->name, NULL);
        REQUIRE(times_one_as_tf32(library, 1024.5F) == 1025, "%s does not", model->name);
        tcemu_library_free(library);
    }
}

static const char *const named_units[][2] = {{"matrix", "mma.m16n8k8.f32.f16.f16.f32"},
                                             {"k8", "mma.m16n8k8.f32.f16.f16.f32"},
                                             {"mma.m8n8k4", "mma.m8n8k4.f32.f16.f16.f32"},
                                             {"wmma", "wmma.m16n16k16.f32.f16.f16.f32"}};

TEST_ROWS(a_plan_names_its_unit_and_its_kernel, TCEMU_COUNT(named_units))
{
    char text[256];
    snprintf(text, sizeof text,
             HEAD("T4") "plan recorded %s splits=2 : a::b<1, 2> \r\npoints 8\n"
                        "calls f16/plain/nt\n0 a *x8x64\n",
             named_units[row][0]);
    tcemu_library *library = library_with("t4", text);
    tcemu_library_choice choice =
        expect(library, linear(TCEMU_F16, 8, 8, 64), NULL, TCEMU_RECORDED, "chain,splits=2");
    ck_assert_str_eq(choice.instruction->name, named_units[row][1]);
    ck_assert_str_eq(choice.kernel, "a::b<1, 2>");
    tcemu_library_free(library);
}

TEST(rocm_ignores_the_switches_of_cublas)
{
    tcemu_library *library = library_with("RX 7900", NULL);
    tcemu_gemm_args call = linear(TCEMU_F16, 16, 256, 4096);
    tcemu_library_options all = {sizeof all, .fast_accumulation = true, .f16_accumulation = true,
                                 .full_precision_reduction = true, .no_split_k = true};
    const tcemu_unit *unit = expect(library, call, &all, TCEMU_ASSUMED, "chain").instruction->unit;
    ck_assert_int_eq(tcemu_unit_format(unit, TCEMU_OPERAND_ACCUMULATOR), TCEMU_F32);
    tcemu_library_free(library);
}

static const char *const bad_tables[][2] = {
    {"", "does not begin with"},
    {"tcemu-cublas-table 1\nlibrary x\n", "no name line"},
    {"tcemu-cublas-table 1\nname A100\n", "no library line"},
    {HEAD("V100") BODY, "is for 'V100'"},
    {HEAD("A100") "like V100\n", "no table is built in"},
    {HEAD("A100") "like H100\n", "no ampere card"},
    {HEAD("A100") "plans\n", "line 4"},
    {HEAD("A100") "plan sure matrix\n", "sure"},
    {HEAD("A100") "plan recorded wgmma\n", "'wgmma' is not matrix, ffma, or an instruction"},
    {HEAD("A100") "plan recorded\n", "the unit ''"},
    {HEAD("A100") "plan recorded matrix splits=0\n", "splits"},
    {HEAD("A100") "points 1 -2\n", "'-2' is not a number"},
    {HEAD("A100") "calls bf16/plain/xy\n", "layout"},
    {HEAD("A100") "0 a *x1x1\n", "have not been given"},
    {HEAD("A100") BODY "0 4a *x1x1\n", "do not cover the 5 points"},
    {HEAD("A100") BODY "0 99999999999999999999999a *x1x1\n", "names no plan"},
    {HEAD("A100") BODY "0 5e *x1x1\n", "names no plan"},
    {HEAD("A100") BODY "0 5a *x1\n", "not a number"}};

TEST_ROWS(a_bad_table_is_refused_and_changes_nothing, TCEMU_COUNT(bad_tables))
{
    tcemu_library *library = library_with("a100", NULL);
    REQUIRE_FAILS(add(library, bad_tables[row][0]), TCEMU_INVALID, bad_tables[row][1]);
    expect(library, linear(TCEMU_BF16, 16, 256, 4096), NULL, TCEMU_ASSUMED, "chain");
    tcemu_library_free(library);
}

TEST(a_table_of_a_later_version_is_refused)
{
    tcemu_library *library = library_with("a100", NULL);
    REQUIRE_FAILS(add(library, "tcemu-cublas-table 3\n"), TCEMU_UNSUPPORTED, "version 3");
    tcemu_library_free(library);
}

TEST(a_table_that_is_cut_short_is_read_or_refused)
{
    static const char text[] = HEAD("A100") BODY;
    for (size_t length = 0; length < sizeof text; length++) {
        tcemu_library *library = library_with("a100", NULL);
        tcemu_status status = tcemu_library_add_table(library, text, length, &test_error);
        REQUIRE(status == TCEMU_OK || status == TCEMU_INVALID, "%s", test_error.message);
        bool whole = length >= sizeof text - sizeof " *x512x4096\n";
        if (status == TCEMU_OK && whole)
            expect(library, linear(TCEMU_F16, 8, 256, 4096), NULL, TCEMU_RECORDED, split);
        tcemu_library_free(library);
    }
}
