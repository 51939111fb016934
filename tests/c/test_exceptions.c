/* Worked cases of each event, and the screens against looking at everything. */
#include "analysis/exceptions/exceptions.h"
#include "record/draw.h"
#include "support/any_plan.h"

#include <math.h>

static tcemu_phrase listed(const tcemu_exceptions *found, bool in_full)
{
    tcemu_phrase text = {""};
    const tcemu_exception_record *each = NULL;
    for (size_t i = 0; (each = tcemu_exceptions_at(found, i)); i++) {
        tcemu_phrase_add(&text, "%s%s %s%s", i ? ", " : "", tcemu_site_name(each->site),
                         (const char *[]){"+", "=", "-"}[each->flow],
                         tcemu_exception_name(each->kind));
        if (each->block != TCEMU_NOWHERE)
            tcemu_phrase_add(&text, "@%zu", each->block);
        if (in_full)
            tcemu_phrase_add(&text, " %" PRIu64 " at %zu,%zu", each->count, each->row,
                             each->column);
    }
    return text;
}

enum {
    K = 12
};

/* In `findings`, + is appeared, = propagated, - disappeared, and @ gives the block. */
typedef struct worked_case {
    const char *gpu;
    tcemu_format in, accumulator, out;
    const char *unit, *plan;
    double a[K], b[K], c;
    const char *findings;
} worked_case;

/* clang-format off */
#define F16_INTO(gpu, accumulator, out) gpu, TCEMU_F16, TCEMU_##accumulator, TCEMU_##out
#define BF16_ON(gpu) gpu, TCEMU_BF16, TCEMU_F32, TCEMU_F32

/* f16 ends at 65504, is subnormal below 2^-14, and has nothing below 2^-24. Blocks on a V100 and
 * an MI250X are of 4. */
static const worked_case worked[] = {
    {F16_INTO("v100", F32, F32), "", "", {1, 2}, {3, 4}, 5, ""},
    {F16_INTO("v100", F16, F16), "", "", {200, [5] = 200}, {200, [5] = 200}, 0,
     "sum +overflow@1, sum +infinity@1, output =infinity"},
    {F16_INTO("v100", F32, F16), "", "", {200, [5] = 200}, {200, [5] = 200}, 0,
     "output +overflow, output +infinity"},
    {F16_INTO("v100", F16, F16), "", "", {200, 200, 200}, {200, 200, -200}, 0, ""},
    {F16_INTO("v100", F16, F16), "", "splits=2,split_grain=4", {200, [8] = 200}, {200, [8] = 200}, 0,
     "output +overflow, output +infinity"},
    {F16_INTO("v100", F32, F32), "", "", {[4] = 65520}, {[4] = 1}, 0,
     "a +overflow, a +infinity, sum =infinity@1, output =infinity"},
    {F16_INTO("v100", F32, F32), "", "", {65519}, {1}, 0, ""},
    {F16_INTO("v100", F32, F32), "", "input_overflow=saturate", {INFINITY, 7e4}, {1, 1}, 0,
     "a -infinity, a +overflow"},
    {F16_INTO("v100", F32, F32), "", "", {INFINITY, [8] = -1}, {1, [8] = INFINITY}, 0,
     "a =infinity, b =infinity, sum =infinity@0, sum -infinity@2, sum +nan@2, output =nan"},
    {F16_INTO("v100", F32, F32), "", "", {0}, {[7] = INFINITY}, 0,
     "b =infinity, sum -infinity@1, sum +nan@1, output =nan"},
    {F16_INTO("v100", F16, F16), "", "", {300, [9] = NAN}, {300}, 0,
     "a =nan, sum =nan@2, output =nan"},
    {F16_INTO("v100", F32, S8), "", "", {1}, {1}, NAN, "c =nan, sum =nan@0, output -nan"},
    {F16_INTO("v100", F32, S8), "", "", {16}, {8}, 0, "output +overflow"},
    {F16_INTO("v100", F32, S8), "", "", {16}, {-8}, 0, ""},
    {F16_INTO("v100", F32, F16), "", "output_overflow=saturate", {1}, {1}, INFINITY,
     "c =infinity, sum =infinity@0, output -infinity"},
    {F16_INTO("v100", F16, F16), "overflow=saturate", "", {300, [4] = 200}, {300, [4] = -200}, 0,
     "sum +overflow@0"},
    {F16_INTO("v100", F32, F32), "carry_bits=1", "", {1, 1, 1, 1}, {1, 1, 1, 1}, 1, "sum +overflow@0"},
    {F16_INTO("v100", F16, F16), "", "", {0x1p-8, [4] = 1}, {0x1p-8, [4] = 1}, 0,
     "sum +subnormal@0, sum -subnormal@1"},
    {F16_INTO("v100", F16, F16), "", "", {[8] = 0x1p-8}, {[8] = 0x1p-8}, 0,
     "sum +subnormal@2, output =subnormal"},
    {F16_INTO("v100", F16, F16), "", "", {0x1p-13}, {0x1p-13}, 0, "sum +underflow@0"},
    {F16_INTO("v100", F32, F16), "", "", {0x1p-13}, {0x1p-13}, 0, "output +underflow"},
    {F16_INTO("v100", F32, F32), "", "", {0x1p-26, 0x1p-15}, {1, 1}, 0, "a +underflow, a +subnormal"},
    {F16_INTO("mi250x", F32, F32), "", "", {0x1p-26, 0x1p-15}, {1, 1}, 0, "a +underflow, a +flushed"},
    {BF16_ON("mi250x"), "", "", {1, 0x1p-70}, {1, 0x1p-70}, 0, "sum +flushed@0"},
    {BF16_ON("mi250x"), "", "", {1}, {1}, 0x1p-130, "c +subnormal, sum +flushed@0, sum -subnormal@0"},
    {BF16_ON("h100"), "", "", {0x1p-70}, {0x1p-70}, 0, "sum +subnormal@0, output =subnormal"},
    {BF16_ON("h100"), "", "", {0x1p-100}, {0x1p-100}, 0, "sum +underflow@0"},
    {BF16_ON("h100"), "", "", {0x1p64, 0x1p64}, {0x1p64, -0x1p64}, 0, ""},
    {BF16_ON("mi300x"), "", "", {0x1p64, 0x1p64}, {0x1p64, -0x1p64}, 0,
     "sum +overflow@0, sum +nan@0, output =nan"},
    {BF16_ON("a100"), "", "promotion=8", {0x1p64, [8] = 0x1p64}, {0x1p63, [8] = 0x1p63}, 0,
     "epilogue +overflow, epilogue +infinity, output =infinity"},
    {F16_INTO("a100", F32, F32), "sparsity=2:4", "", {1, 1}, {1, 1, NAN}, 0, "b =nan, sum -nan@0"},
    {F16_INTO("w7900", F32, F32), "", "", {0, 0}, {-1, -1}, 0, ""},
    {"h100", TCEMU_E4M3, TCEMU_F32, TCEMU_F32, "", "", {465}, {1}, 0,
     "a +overflow, a +nan, sum =nan@0, output =nan"},
    {"mi300x", TCEMU_E5M2FNUZ, TCEMU_F32, TCEMU_F32, "widen_to=f16 flush_inputs=true", "", {0x1p-15},
     {1}, 0, "a +flushed"},
    {"h100", TCEMU_S8, TCEMU_S32, TCEMU_S32, "", "", {1}, {1}, INT32_MAX, "sum +overflow@0"},
};
/* clang-format on */

TEST_ROWS(a_worked_case_has_its_events, TCEMU_COUNT(worked))
{
    const worked_case *each = &worked[row];
    tcemu_unit *unit =
        unit_with(instruction_of(each->gpu, each->in, each->accumulator)->unit, each->unit);
    tcemu_plan *plan = NULL;
    REQUIRE_OK(tcemu_plan_create(NULL, &plan, &test_error));
    REQUIRE_OK(tcemu_plan_apply(plan, each->plan, &test_error));
    uint64_t d = 0;
    tcemu_gemm_args args;
    tcemu_gemm_args_init(&args, sizeof args);
    args.m = args.n = 1;
    args.k = K;
    args.a = (tcemu_matrix){each->a, TCEMU_F64, 0, 1, 0};
    args.b = (tcemu_matrix){each->b, TCEMU_F64, 1, 0, 0};
    args.c = (tcemu_matrix){&each->c, TCEMU_F64, 0, 0, 0};
    args.d = (tcemu_output){&d, each->out, 0, 0, 0};
    args.plan = plan;
    tcemu_exceptions *found = NULL;
    REQUIRE_OK(tcemu_exceptions_create(unit, &args, NULL, 0, &found, &test_error));
    tcemu_phrase text = listed(found, false);
    ck_assert_str_eq(text.text, each->findings);
    tcemu_exceptions_free(found);
    tcemu_plan_free(plan);
    tcemu_unit_free(unit);
}

static void expect_same(const problem *p, const tcemu_exceptions *got,
                        const tcemu_exceptions *wanted)
{
    for (size_t i = 0; tcemu_exceptions_at(got, i) || tcemu_exceptions_at(wanted, i); i++) {
        const tcemu_exception_record *left = tcemu_exceptions_at(got, i);
        const tcemu_exception_record *right = tcemu_exceptions_at(wanted, i);
        char plan[TCEMU_PLAN_TEXT_SIZE];
        if (left && right && left->site == right->site && left->kind == right->kind &&
            left->flow == right->flow && left->count == right->count && left->row == right->row &&
            left->column == right->column && left->block == right->block &&
            left->first_k == right->first_k)
            continue;
        tcemu_plan_describe(p->args.plan, plan);
        REQUIRE(false, "%s, %s, case %" PRIu64 ", k %zu: finding %zu of\n%.900s\nand not\n%.900s",
                unit_text(p->unit), plan, p->number, p->args.k, i, listed(got, true).text,
                listed(wanted, true).text);
    }
}

static void compare_screens(problem *p, int threads)
{
    tcemu_exceptions *wanted = NULL;
    tcemu_exceptions *got = NULL;
    tcemu_gemm_args plain = problem_reference_args(p);
    plain.threads = 1;
    REQUIRE_OK(tcemu_track(p->unit, &plain, NULL, 0, false, &wanted, &test_error));
    REQUIRE_OK(tcemu_gemm(p->unit, &plain, &test_error));
    p->args.threads = threads;
    REQUIRE_OK(tcemu_exceptions_create(p->unit, &p->args, NULL, 0, &got, &test_error));
    REQUIRE(!memcmp(p->d, p->wanted, p->args.m * p->args.n * tcemu_format_bytes(p->args.d.format)),
            "%s: tracking has changed D", unit_text(p->unit));
    expect_same(p, got, wanted);
    tcemu_exceptions_free(got);
    tcemu_exceptions_free(wanted);
}

/* Stores an operand in another format, by columns, and a random factor larger. */
static void *restore(tcemu_matrix *matrix, size_t rows, size_t columns, uint64_t *random)
{
    static const tcemu_format formats[] = {TCEMU_F64, TCEMU_F32, TCEMU_BF16, TCEMU_E5M2FNUZ,
                                           TCEMU_S8};
    tcemu_format format = formats[random_between(random, 0, TCEMU_COUNT(formats) - 1)];
    double factor = ldexp(1.0000001, random_between(random, -3, 3));
    void *data = test_allocate(rows * columns, tcemu_format_bytes(format));
    for (size_t i = 0; i < rows * columns; i++) {
        uint64_t code = tcemu_load_code(matrix->data, (ptrdiff_t)i, matrix->format);
        tcemu_store_code(
            data, (ptrdiff_t)(i % columns * rows + i / columns), format,
            tcemu_code_from_double(format, factor * tcemu_code_to_double(matrix->format, code)));
    }
    *matrix = (tcemu_matrix){data, format, 1, (ptrdiff_t)rows, 0};
    return data;
}

static void compare_on(const tcemu_unit *unit, uint64_t *random)
{
    uint64_t number = tcemu_random_bits(random) >> 40;
    problem p = problem_create(unit, 3, 4, (size_t)random_between(random, 1, 48), number);
    if (random_between(random, 0, 2) == 0)
        p.args.c.data = NULL;
    void *b = random_between(random, 0, 2) ? NULL : restore(&p.args.b, p.args.k, p.args.n, random);
    tcemu_plan *plan = random_between(random, 0, 1) ? NULL : problem_draw_plan(&p, random);
    compare_screens(&p, 1);
    tcemu_plan_free(plan);
    free(b);
    problem_free(&p);
}

TEST(the_screens_hide_nothing_of_any_instruction)
{
    uint64_t random = 1;
    const tcemu_instruction *entry = NULL;
    for (size_t i = 0; (entry = instruction_at(i, NULL)); i++) {
        for (int j = 0; j < 2 * test_rounds(); j++)
            compare_on(entry->unit, &random);
    }
}

TEST(the_screens_hide_nothing_of_random_units)
{
    uint64_t random = 2;
    for (int i = 0; i < 600 * test_rounds(); i++) {
        tcemu_unit *unit = random_unit(&random);
        for (int j = 0; j < 4; j++)
            compare_on(unit, &random);
        tcemu_unit_free(unit);
    }
}

/* Sums of small products pass through the subnormals of f16 often, and through zero now and then.
 */
TEST_ROWS(the_screens_hide_nothing_of_sums_near_the_least_normal, 10)
{
    static const char *const changes[] = {"", "flush_outputs=true", "flush_inputs=true",
                                          "summation=exact", "block_size=2 blocks_per_step=5"};
    tcemu_unit *unit =
        unit_with(instruction_of("v100", TCEMU_F16, TCEMU_F16)->unit, changes[row % 5]);
    problem p = problem_create(unit, 20, 20, 50, CASE_NORMAL);
    uint64_t random = (uint64_t)row;
    for (ptrdiff_t i = 0; i < 1000; i++) {
        tcemu_store_code(
            p.a, i, TCEMU_F16,
            tcemu_code_from_double(TCEMU_F16, random_between(&random, -40, 40) * 0x1p-12));
        tcemu_store_code(
            p.b, i, TCEMU_F16,
            tcemu_code_from_double(TCEMU_F16, random_between(&random, -40, 40) * 0x1p-11));
    }
    p.args.c.data = NULL;
    tcemu_plan *plan = row < 5 ? NULL : problem_draw_plan(&p, &random);
    compare_screens(&p, 1);
    tcemu_plan_free(plan);
    problem_free(&p);
    tcemu_unit_free(unit);
}

TEST_ROWS(the_findings_do_not_depend_on_the_threads, 4)
{
    static const uint64_t kinds[] = {CASE_INF_AND_NAN, CASE_OVERFLOW, CASE_UNDERFLOW,
                                     CASE_WIDE_RANGE};
    problem p =
        problem_create(instruction_of("t4", TCEMU_F16, TCEMU_F16)->unit, 40, 56, 24, kinds[row]);
    p.args.kernel = "scalar";
    tcemu_gemm_report report = {.size = sizeof report};
    p.args.report = &report;
    compare_screens(&p, 5);
    ck_assert_int_eq(report.threads, 5);
    problem_free(&p);
}

/* The outputs that went through the engine, of 4096 with ordinary inputs. */
static uint64_t followed(const tcemu_unit *unit, double first_of_a)
{
    enum {
        SIDE = 64
    };
    static float a[SIDE * SIDE], d[SIDE * SIDE];
    uint64_t random = 3;
    for (size_t i = 0; i < TCEMU_COUNT(a); i++)
        a[i] = (float)(i % SIDE ? random_between(&random, -9999, 9999) / 1e4 : first_of_a);
    tcemu_gemm_report report = {.size = sizeof report};
    tcemu_gemm_args args;
    tcemu_gemm_args_init(&args, sizeof args);
    args.m = args.n = args.k = SIDE;
    args.a = (tcemu_matrix){a, TCEMU_F32, SIDE, 1, 0};
    args.b = (tcemu_matrix){a, TCEMU_F32, 1, SIDE, 0};
    args.d = (tcemu_output){d, TCEMU_F32, SIDE, 1, 0};
    args.report = &report;
    args.threads = 1;
    REQUIRE_OK(tcemu_gemm(unit, &args, &test_error));
    uint64_t plain = report.scalar_tiles;
    tcemu_exceptions *found = NULL;
    REQUIRE_OK(tcemu_exceptions_create(unit, &args, NULL, 0, &found, &test_error));
    tcemu_exceptions_free(found);
    return report.scalar_tiles - plain;
}

TEST(ordinary_outputs_are_spared_the_engine)
{
    static const char *const gpus[] = {"h100", "mi100", "mi250x", "mi300x", "w7900"};
    for (size_t i = 0; i < TCEMU_COUNT(gpus); i++) {
        ck_assert_uint_eq(followed(instruction_of(gpus[i], TCEMU_F16, TCEMU_F32)->unit, 1), 0);
        ck_assert_uint_eq(followed(instruction_of(gpus[i], TCEMU_BF16, TCEMU_F32)->unit, 1), 0);
    }
    ck_assert_uint_eq(followed(instruction_of("h100", TCEMU_S8, TCEMU_S32)->unit, 1), 0);
    ck_assert_uint_eq(followed(instruction_of("h100", TCEMU_F16, TCEMU_F32)->unit, NAN), 1);
    if (tcemu_kernel_name(1)) {
        ck_assert_uint_le(followed(instruction_of("v100", TCEMU_F16, TCEMU_F16)->unit, 1), 4);
        ck_assert_uint_le(followed(instruction_of("w7900", TCEMU_F16, TCEMU_F16)->unit, 1), 4);
    }
}

TEST(c_is_looked_at_before_d_overwrites_it)
{
    const float a[] = {1, 0x1p100F};
    float d[] = {0x1p-140F, 1};
    tcemu_gemm_args args;
    tcemu_gemm_args_init(&args, sizeof args);
    args.m = 2;
    args.n = args.k = 1;
    args.a = (tcemu_matrix){a, TCEMU_F32, 1, 0, 0};
    args.b = (tcemu_matrix){a + 1, TCEMU_F32, 0, 0, 0};
    args.c = (tcemu_matrix){d, TCEMU_F32, 1, 0, 0};
    args.d = (tcemu_output){d, TCEMU_F32, 1, 0, 0};
    tcemu_exceptions *found = NULL;
    REQUIRE_OK(tcemu_exceptions_create(instruction_of("h100", TCEMU_BF16, TCEMU_F32)->unit, &args,
                                       NULL, 0, &found, &test_error));
    tcemu_phrase text = listed(found, true);
    ck_assert_str_eq(text.text,
                     "c =subnormal 1 at 0,0, sum -subnormal@0 1 at 0,0, sum +overflow@0 1 at 1,0, "
                     "sum +infinity@0 1 at 1,0, output =infinity 1 at 1,0");
    ck_assert_uint_eq(tcemu_exceptions_total(found, TCEMU_SITE_A), 2);
    ck_assert_uint_eq(tcemu_exceptions_total(found, TCEMU_SITE_BIAS), 0);
    tcemu_exceptions_free(found);
}

static bool cancel_once_under_way(void *calls, double fraction)
{
    (void)fraction;
    return ++*(int *)calls < 5;
}

TEST(work_in_the_engine_can_be_cancelled)
{
    problem p = problem_create(instruction_of("v100", TCEMU_F16, TCEMU_F16)->unit, 64, 64, 128,
                               CASE_NORMAL);
    const tcemu_fault everywhere = {sizeof everywhere, .row = TCEMU_EVERY, .column = TCEMU_EVERY};
    int calls = 0;
    p.args.threads = 1;
    p.args.progress = cancel_once_under_way;
    p.args.progress_context = &calls;
    tcemu_exceptions *found = NULL;
    REQUIRE_FAILS(tcemu_exceptions_create(p.unit, &p.args, &everywhere, 1, &found, &test_error),
                  TCEMU_CANCELLED, "cancelled");
    ck_assert_ptr_null(found);
    problem_free(&p);
}
