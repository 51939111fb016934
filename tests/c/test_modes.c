/* The caller's floating-point environment changes no result, and is not changed. */
#include "support/problem.h"

#include <fenv.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

enum {
    FLUSH = 0x8040, /* MXCSR's FTZ and DAZ. */
    FLAGS = 0x3F
};

static uint64_t read_control(void)
{
    return _mm_getcsr() & ~(unsigned)FLAGS;
}

static void write_control(uint64_t control)
{
    _mm_setcsr((unsigned)control);
}
#elif defined(__aarch64__)
enum {
    FLUSH = 3 << 24 /* FPCR's FZ, and DN, which drops NaN payloads. */
};

static uint64_t read_control(void)
{
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control;
}

static void write_control(uint64_t control)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(control));
}
#else
enum {
    FLUSH = 0
};

static uint64_t read_control(void)
{
    return (uint64_t)fegetround();
}

static void write_control(uint64_t control)
{
    fesetround((int)control);
}
#endif

static const struct {
    int rounding;
    bool flush, trap;
} modes[] = {{FE_UPWARD, false, false},
             {FE_DOWNWARD, true, false},
             {FE_TOWARDZERO, false, false},
             {FE_TONEAREST, true, false},
             {FE_TONEAREST, false, true}};

static uint64_t enter(int mode)
{
    ck_assert_int_eq(fesetround(modes[mode].rounding), 0);
    if (modes[mode].flush)
        write_control(read_control() | FLUSH);
    feclearexcept(FE_ALL_EXCEPT);
    /* As a Fortran program may. Most arm64 cores cannot trap, and ignore this. */
    if (modes[mode].trap)
        feenableexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO);
    return read_control();
}

static void leave(int mode, uint64_t control)
{
    bool kept = read_control() == control && fegetround() == modes[mode].rounding;
    int raised = fetestexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO);
    fesetenv(FE_DFL_ENV);
    REQUIRE(kept, "mode %d was changed", mode);
    REQUIRE(!raised, "the exception flags %#x were left raised", raised);
}

static void run_in_every_mode(problem *p)
{
    problem_run_scalar(p);
    for (size_t i = 0; (p->args.kernel = tcemu_kernel_name(i)); i++) {
        for (int mode = 0; mode < (int)TCEMU_COUNT(modes); mode++) {
            uint64_t control = enter(mode);
            tcemu_status status = tcemu_gemm(p->unit, &p->args, &test_error);
            leave(mode, control);
            REQUIRE_OK(status);
            problem_compare(p, p->args.kernel);
        }
    }
}

static const struct {
    const char *gpu;
    tcemu_format input, accumulator;
} units[] = {{"h100", TCEMU_F16, TCEMU_F32},  {"h100", TCEMU_BF16, TCEMU_F32},
             {"h100", TCEMU_E4M3, TCEMU_F32}, {"h100", TCEMU_F64, TCEMU_F64},
             {"a100", TCEMU_TF32, TCEMU_F32}, {"v100", TCEMU_F16, TCEMU_F16},
             {"fma", TCEMU_F32, TCEMU_F32},   {"exact", TCEMU_BF16, TCEMU_F32}};

TEST_ROWS(products_ignore_and_keep_the_callers_mode, TCEMU_COUNT(units))
{
    const tcemu_unit *unit =
        instruction_of(units[row].gpu, units[row].input, units[row].accumulator)->unit;
    for (uint64_t kind = 0; kind < CASE_KINDS; kind++) {
        problem p = problem_create(unit, 5, 19, 40, kind);
        run_in_every_mode(&p);
        problem_free(&p);
    }
}

/* Inputs that need rounding, and an output that does. */
TEST(conversions_in_a_product_ignore_the_mode)
{
    for (uint64_t kind = 0; kind < CASE_KINDS; kind++) {
        problem p =
            problem_create(instruction_of("fma", TCEMU_F32, TCEMU_F32)->unit, 5, 19, 40, kind);
        p.unit = instruction_of("h100", kind % 2 ? TCEMU_F16 : TCEMU_BF16, TCEMU_F32)->unit;
        p.args.d.format = TCEMU_BF16;
        run_in_every_mode(&p);
        problem_free(&p);
    }
}

/* New threads inherit their creator's mode. */
TEST(worker_threads_ignore_the_mode)
{
    const tcemu_unit *unit = instruction_of("h100", TCEMU_BF16, TCEMU_F32)->unit;
    problem p = problem_create(unit, 100, 150, 220, CASE_UNDERFLOW);
    tcemu_gemm_args reference = problem_reference_args(&p);
    reference.threads = 1;
    REQUIRE_OK(tcemu_gemm(unit, &reference, &test_error));
    tcemu_gemm_report report = {.size = sizeof report};
    p.args.report = &report;
    p.args.threads = 3;
    uint64_t control = enter(1);
    tcemu_status status = tcemu_gemm(unit, &p.args, &test_error);
    leave(1, control);
    REQUIRE_OK(status);
    ck_assert(report.threads > 1);
    problem_compare(&p, "threads");
    problem_free(&p);
}

TEST_ROWS(conversion_ignores_and_keeps_the_mode, TCEMU_COUNT(modes))
{
    /* A subnormal, a tie on each side of zero, and a signalling NaN. */
    const uint32_t source[] = {0x00018000, 0x3F808000, 0xBF818000, 0x7FA00000};
    const uint16_t wanted[] = {0x0002, 0x3F80, 0xBF82, 0x7FE0};
    uint16_t got[4];
    uint64_t control = enter(row);
    tcemu_status status = tcemu_convert(source, TCEMU_F32, got, TCEMU_BF16, 4, TCEMU_NEAREST_EVEN,
                                        TCEMU_OVERFLOW_IEEE, NULL, &test_error);
    uint64_t smallest = tcemu_code_from_double(TCEMU_F32, tcemu_code_to_double(TCEMU_F32, 1));
    leave(row, control);
    REQUIRE_OK(status);
    ck_assert_mem_eq(got, wanted, sizeof wanted);
    ck_assert_uint_eq(smallest, 1);
}

static bool expect_callers_mode(void *context, double fraction)
{
    (void)fraction;
    REQUIRE(read_control() == *(const uint64_t *)context, "progress came in another mode");
    return true;
}

typedef struct findings {
    tcemu_difference difference;
    uint64_t exceptions, trace_result, fits;
} findings;

static void analyse(const problem *p, findings *found)
{
    tcemu_drift *drift = NULL;
    tcemu_exceptions *exceptions = NULL;
    tcemu_trace *trace = NULL;
    tcemu_explanation *explanation = NULL;
    memset(found, 0, sizeof *found);
    found->difference.size = sizeof found->difference;
    REQUIRE_OK(tcemu_drift_create(&p->args, 1000, 0, &drift, &test_error));
    REQUIRE_OK(tcemu_drift_add(drift, p->unit, &p->args, &test_error));
    REQUIRE_OK(tcemu_drift_error(drift, 0, TCEMU_STAGE_OUTPUT, &found->difference, &test_error));
    REQUIRE_OK(tcemu_exceptions_create(p->unit, &p->args, NULL, 0, &exceptions, &test_error));
    for (size_t i = 0; tcemu_exceptions_at(exceptions, i); i++)
        found->exceptions += tcemu_exceptions_at(exceptions, i)->count;
    REQUIRE_OK(tcemu_trace_create(p->unit, &p->args, 0, 1, 2, NULL, 0, &trace, &test_error));
    found->trace_result = tcemu_trace_result(trace);
    const tcemu_matrix observed = {p->d, p->args.d.format, p->args.d.row_stride, 1, 0};
    const tcemu_model *models[2] = {NULL, NULL};
    REQUIRE_OK(tcemu_model_find("h100", &models[0], &test_error));
    const tcemu_explain_options options = {.size = sizeof options,
                                           .models = models,
                                           .a = TCEMU_BF16,
                                           .b = TCEMU_BF16,
                                           .output = TCEMU_F32,
                                           .limit = 2};
    REQUIRE_OK(tcemu_explain(&p->args, &observed, &options, &explanation, &test_error));
    found->fits = tcemu_explanation_summary(explanation)->fits;
    tcemu_explanation_free(explanation);
    tcemu_trace_free(trace);
    tcemu_exceptions_free(exceptions);
    tcemu_drift_free(drift);
}

TEST_ROWS(analyses_ignore_and_keep_the_mode, TCEMU_COUNT(modes))
{
    const tcemu_unit *unit = instruction_of("h100", TCEMU_BF16, TCEMU_F32)->unit;
    problem p = problem_create(unit, 5, 7, 20, modes[row].flush ? CASE_UNDERFLOW : CASE_WIDE_RANGE);
    findings wanted, got;
    analyse(&p, &wanted);
    uint64_t control = enter(row);
    p.args.progress = expect_callers_mode;
    p.args.progress_context = &control;
    analyse(&p, &got);
    leave(row, control);
    ck_assert_mem_eq(&got, &wanted, sizeof got);
    problem_free(&p);
}
