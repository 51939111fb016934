/* Faults against the oracle on operands that hold the same wrong bit, and worked cases. */
#include "format/formats.h"
#include "record/draw.h"
#include "support/any_plan.h"

#include <math.h>
#include <tcemu/oracle.h>

static tcemu_fault draw_fault(const problem *p, tcemu_fault_target target, uint64_t *random)
{
    return (tcemu_fault){
        .size = sizeof(tcemu_fault),
        .target = target,
        .effect = (tcemu_fault_effect)random_between(random, TCEMU_FLIP, TCEMU_STUCK_AT_1),
        .bit = random_between(random, 0, tcemu_fault_width(p->unit, target) - 1),
        .row = (size_t)random_between(random, 0, (int)p->args.m - 1),
        .column = (size_t)random_between(random, 0, (int)p->args.n - 1),
        .k = (size_t)random_between(random, 0, (int)p->args.k - 1)};
}

static void spoil(void *data, size_t index, tcemu_format format, const tcemu_fault *fault)
{
    uint64_t code = tcemu_load_code(data, (ptrdiff_t)index, format);
    uint64_t bit = UINT64_C(1) << fault->bit;
    const uint64_t results[] = {code ^ bit, code & ~bit, code | bit};
    tcemu_store_code(data, (ptrdiff_t)index, format, results[fault->effect]);
}

/* A fault in A for every column is a wrong element of A, and so for B. The oracle takes no plans.
 */
TEST(a_fault_in_a_factor_is_a_wrong_element)
{
    uint64_t random = 1;
    for (int i = 0; i < 1000 * test_rounds(); i++) {
        tcemu_unit *unit = random_unit(&random);
        problem p = problem_create(
            unit, 3, 4, i % 100 ? (size_t)random_between(&random, 1, 70) : 2100, (uint64_t)i);
        tcemu_plan *plan = i % 3 ? NULL : problem_draw_plan(&p, &random);
        bool in_a = i % 2 && unit_has(unit, "sparsity", "none");
        tcemu_fault fault = draw_fault(&p, in_a ? TCEMU_FAULT_A : TCEMU_FAULT_B, &random);
        *(in_a ? &fault.column : &fault.row) = TCEMU_EVERY;
        memset(p.d, 0, p.args.m * p.args.n * tcemu_format_bytes(p.args.d.format));
        REQUIRE_OK(tcemu_gemm_inject(unit, &p.args, &fault, 1, &test_error));
        if (in_a)
            spoil(p.a, fault.row * p.args.k + fault.k, p.args.a.format, &fault);
        else
            spoil(p.b, fault.k * p.args.n + fault.column, p.args.b.format, &fault);
        tcemu_gemm_args reference = problem_reference_args(&p);
        REQUIRE_OK((plan ? tcemu_gemm : tcemu_oracle_gemm)(unit, &reference, &test_error));
        problem_compare(&p, "a fault in a factor");
        tcemu_plan_free(plan);
        problem_free(&p);
        tcemu_unit_free(unit);
    }
}

/* The oracle runs up to the end of the block, and goes on from a C with the wrong bit. */
TEST_ROWS(a_fault_in_the_accumulator_is_a_wrong_c_for_the_next_block, 4)
{
    static const struct {
        const char *gpu;
        tcemu_format in, accumulator;
    } units[] = {{"v100", TCEMU_F16, TCEMU_F16},
                 {"h100", TCEMU_BF16, TCEMU_F32},
                 {"h100", TCEMU_F64, TCEMU_F64},
                 {"a100", TCEMU_S8, TCEMU_S32}};
    const tcemu_unit *unit =
        instruction_of(units[row].gpu, units[row].in, units[row].accumulator)->unit;
    size_t block = (size_t)unit_number(unit, "block_size");
    uint64_t random = 2;
    for (int i = 0; i < 200 * test_rounds(); i++) {
        problem p = problem_create(unit, 2, 3, 3 * block, (uint64_t)i);
        tcemu_fault fault = draw_fault(&p, TCEMU_FAULT_ACCUMULATOR, &random);
        fault.k %= 2 * block;
        REQUIRE_OK(tcemu_gemm_inject(unit, &p.args, &fault, 1, &test_error));

        tcemu_gemm_args part = problem_reference_args(&p);
        size_t cut = part.k = (fault.k / block + 1) * block;
        REQUIRE_OK(tcemu_oracle_gemm(unit, &part, &test_error));
        spoil(p.wanted, fault.row * part.n + fault.column, part.d.format, &fault);
        memcpy(p.c, p.wanted, part.m * part.n * tcemu_format_bytes(part.d.format));
        part.k = p.args.k - cut;
        part.a.data = (char *)p.a + cut * tcemu_format_bytes(part.a.format);
        part.b.data = (char *)p.b + cut * part.n * tcemu_format_bytes(part.b.format);
        REQUIRE_OK(tcemu_oracle_gemm(unit, &part, &test_error));
        problem_compare(&p, "a fault in the accumulator");
        problem_free(&p);
    }
}

TEST(trace_and_exceptions_give_the_same_faulty_bits)
{
    uint64_t random = 3;
    for (int i = 0; i < 1000 * test_rounds(); i++) {
        tcemu_unit *unit = random_unit(&random);
        problem p = problem_create(unit, 2, 2, (size_t)random_between(&random, 1, 40), (uint64_t)i);
        tcemu_plan *plan = problem_draw_plan(&p, &random);
        tcemu_fault faults[] = {draw_fault(&p, TCEMU_FAULT_PRODUCT, &random),
                                draw_fault(&p, (tcemu_fault_target)(i % 4), &random)};
        faults[1].k = faults[1].row = TCEMU_EVERY;
        tcemu_gemm_args reference = problem_reference_args(&p);
        REQUIRE_OK(tcemu_gemm_inject(unit, &reference, faults, 2, &test_error));
        tcemu_exceptions *found = NULL;
        REQUIRE_OK(tcemu_exceptions_create(unit, &p.args, faults, 2, &found, &test_error));
        problem_compare(&p, "tracking with faults");
        tcemu_trace *trace = NULL;
        char *text = NULL;
        REQUIRE_OK(tcemu_trace_create(unit, &p.args, 0, 1, 1, faults, 2, &trace, &test_error));
        REQUIRE(tcemu_trace_result(trace) == tcemu_load_code(p.wanted, 3, p.args.d.format), "%s",
                unit_text(unit));
        REQUIRE_OK(tcemu_trace_draw(trace, "0", &text, &test_error));
        tcemu_trace_text_free(text);
        tcemu_trace_free(trace);
        tcemu_exceptions_free(found);
        tcemu_plan_free(plan);
        problem_free(&p);
        tcemu_unit_free(unit);
    }
}

static tcemu_status run_one(tcemu_format in, double a, double b, const tcemu_fault *fault,
                            size_t count, double *d)
{
    tcemu_gemm_args args;
    tcemu_gemm_args_init(&args, sizeof args);
    args.m = args.n = args.k = 1;
    args.a = (tcemu_matrix){&a, TCEMU_F64, 0, 0, 0};
    args.b = (tcemu_matrix){&b, TCEMU_F64, 0, 0, 0};
    args.d = (tcemu_output){d, TCEMU_F64, 0, 0, 0};
    const tcemu_unit *unit =
        instruction_of("h100", in, in == TCEMU_S8 ? TCEMU_S32 : TCEMU_F32)->unit;
    return tcemu_gemm_inject(unit, &args, fault, count, &test_error);
}

/* 1.5 x 1.5 in f16 is 10.01 with 20 fraction bits, under the exponent 15 + 15 = 011110. */
TEST(a_product_has_its_significand_then_its_exponent_and_sign)
{
    static const struct {
        tcemu_format in;
        int bit;
        tcemu_fault_effect effect;
        double a, b, wanted;
    } cases[] = {{TCEMU_F16, 0, TCEMU_FLIP, 1.5, 1.5, 2.25 + 0x1p-20},
                 {TCEMU_F16, 18, TCEMU_FLIP, 1.5, 1.5, 2},
                 {TCEMU_F16, 18, TCEMU_STUCK_AT_1, 1.5, 1.5, 2.25},
                 {TCEMU_F16, 21, TCEMU_STUCK_AT_0, 1.5, 1.5, 0.25},
                 {TCEMU_F16, 22, TCEMU_FLIP, 1.5, 1.5, 4.5},
                 {TCEMU_F16, 23, TCEMU_FLIP, 1.5, 1.5, 2.25 / 4},
                 {TCEMU_F16, 27, TCEMU_FLIP, 1.5, 1.5, 2.25 * 0x1p32},
                 {TCEMU_F16, 28, TCEMU_FLIP, 1.5, 1.5, -2.25},
                 {TCEMU_F16, 28, TCEMU_FLIP, INFINITY, 1, -INFINITY},
                 {TCEMU_F16, 27, TCEMU_FLIP, INFINITY, 1, INFINITY},
                 {TCEMU_S8, 0, TCEMU_FLIP, -3, 2, -5},
                 {TCEMU_S8, 15, TCEMU_FLIP, -3, 2, 32762},
                 {TCEMU_S8, 15, TCEMU_FLIP, 3, 2, -32762}};
    for (size_t i = 0; i < TCEMU_COUNT(cases); i++) {
        tcemu_fault fault = {sizeof fault, TCEMU_FAULT_PRODUCT, cases[i].effect,
                             .bit = cases[i].bit};
        double d = 0;
        REQUIRE_OK(run_one(cases[i].in, cases[i].a, cases[i].b, &fault, 1, &d));
        REQUIRE(d == cases[i].wanted, "case %zu gives %a", i, d);
    }
}

TEST(a_fault_outside_the_product_is_refused)
{
    double d = 7;
    tcemu_fault fault = {sizeof fault, TCEMU_FAULT_PRODUCT, .bit = 29};
    REQUIRE_FAILS(run_one(TCEMU_F16, 1, 1, &fault, 1, &d), TCEMU_INVALID, "has bits 0 to 28");
    fault = (tcemu_fault){sizeof fault, .k = 1};
    REQUIRE_FAILS(run_one(TCEMU_F16, 1, 1, &fault, 1, &d), TCEMU_INVALID, "at k 1");
    fault = (tcemu_fault){sizeof fault, .target = (tcemu_fault_target)9};
    REQUIRE_FAILS(run_one(TCEMU_F16, 1, 1, &fault, 1, &d), TCEMU_INVALID, "no valid target");
    fault = (tcemu_fault){0};
    REQUIRE_FAILS(run_one(TCEMU_F16, 1, 1, &fault, 1, &d), TCEMU_INVALID, "size");
    REQUIRE_FAILS(run_one(TCEMU_F16, 1, 1, NULL, 1, &d), TCEMU_INVALID, "NULL");
    REQUIRE_FAILS(run_one(TCEMU_F16, 1, 1, &fault, TCEMU_MAX_FAULTS + 1, &d), TCEMU_INVALID,
                  "limit");
    ck_assert(d == 7);
}
