/* The vector paths of AMD's kinds of unit, and of integer units, against the scalar engine. */
#include "record/draw.h"
#include "support/problem.h"
#include "unit/unit.h"

#include <math.h>

enum {
    PARTS = 2,
    WIDEST = 64,
    PANEL = 256
};

/* Frees the problem. */
static void compare_kernels(problem *p)
{
    problem_run_scalar(p);
    for (size_t i = 0; strcmp(p->args.kernel = tcemu_kernel_name(i), "scalar") != 0; i++) {
        tcemu_gemm_report report = {.size = sizeof report};
        p->args.report = &report;
        REQUIRE_OK(tcemu_gemm(p->unit, &p->args, &test_error));
        p->args.report = NULL;
        problem_compare(p, p->args.kernel);
        REQUIRE(report.scalar_tiles == 0, "no vector path takes %s", unit_text(p->unit));
    }
    problem_free(p);
}

static void compare(const tcemu_unit *unit, size_t m, size_t n, size_t k, uint64_t number)
{
    problem p = problem_create(unit, m, n, k, number);
    compare_kernels(&p);
}

/* One of each datapath, and then changes that each path still takes. */
static const struct {
    const char *gpu;
    tcemu_format input, accumulator;
    const char *settings;
} units[] = {
    {"cdna1", TCEMU_F16, TCEMU_F32, ""},
    {"cdna1", TCEMU_BF16, TCEMU_F32, ""},
    {"cdna2", TCEMU_F16, TCEMU_F32, ""},
    {"cdna2", TCEMU_BF16, TCEMU_F32, ""},
    {"cdna3", TCEMU_F16, TCEMU_F32, ""},
    {"cdna3", TCEMU_BF16, TCEMU_F32, ""},
    {"cdna3", TCEMU_TF32, TCEMU_F32, ""},
    {"cdna3", TCEMU_E5M2FNUZ, TCEMU_F32, ""},
    {"rdna3", TCEMU_F16, TCEMU_F32, ""},
    {"rdna3", TCEMU_BF16, TCEMU_F32, ""},
    {"rdna3", TCEMU_F16, TCEMU_F16, ""},
    {"rdna3", TCEMU_BF16, TCEMU_BF16, ""},
    {"rdna4", TCEMU_BF16, TCEMU_F32, ""},
    {"rdna4", TCEMU_F16, TCEMU_F16, ""},
    {"rdna4", TCEMU_BF16, TCEMU_BF16, ""},
    {"rdna4", TCEMU_E5M2, TCEMU_F32, ""},
    {"cdna1", TCEMU_BF16, TCEMU_F32, "unsigned_zero=false nan=all-ones"},
    {"cdna1", TCEMU_F16, TCEMU_F32, "block_size=8 a_format=f32 b_format=f32"},
    {"cdna1", TCEMU_BF16, TCEMU_F32, "block_size=3 interleave=1"},
    {"cdna2", TCEMU_BF16, TCEMU_F32, "flush_inputs=false flush_outputs=false"},
    {"cdna2", TCEMU_F16, TCEMU_F32, "a_format=f32 b_format=e4m3"},
    {"cdna3", TCEMU_BF16, TCEMU_F32, "product_overflow=false signed_underflow=false c_reach=3"},
    {"cdna3", TCEMU_E5M2FNUZ, TCEMU_F32, "a_format=bf16 b_format=tf32 flush_outputs=true"},
    {"cdna3", TCEMU_TF32, TCEMU_F32, "nan=propagate nan_tag=77 flush_c=true"},
    {"rdna3", TCEMU_BF16, TCEMU_F32, "flush_inputs=false flush_outputs=false c_headroom=3"},
    {"rdna3", TCEMU_BF16, TCEMU_BF16, "signed_underflow=true product_overflow=true c_reach=20"},
    {"rdna4", TCEMU_E4M3, TCEMU_F32, "accumulator=f16 nan=quiet c_headroom=0"},
    {"rdna4", TCEMU_BF16, TCEMU_F32, "flush_outputs=true c_reach=unlimited"},
};

static tcemu_unit *unit_at(int row)
{
    const tcemu_instruction *entry =
        instruction_of(units[row].gpu, units[row].input, units[row].accumulator);
    return unit_with(entry->unit, units[row].settings);
}

TEST_ROWS(every_kind_of_hard_input, TCEMU_COUNT(units))
{
    uint64_t random = (uint64_t)row;
    tcemu_unit *unit = unit_at(row);
    int step = (int)tcemu_step_size(unit);
    for (int i = 0; i < 3 * CASE_KINDS * test_rounds(); i++) {
        /* A later block could round a difference away, so most chains are short. */
        int k = random_between(&random, 1, i % 3 ? step : 3 * step);
        compare(unit, 4, 9, (size_t)k, (uint64_t)i);
    }
    tcemu_unit_free(unit);
}

TEST_ROWS(every_partial_tile, TCEMU_COUNT(units))
{
    tcemu_unit *unit = unit_at(row);
    for (size_t size = 1; size <= WIDEST + 1; size++) {
        compare(unit, size, 1, 3, size);
        compare(unit, 1, size, 3, size + 5);
        compare(unit, 1, 2, size, size + 9);
    }
    for (size_t k = PANEL - 1; k <= PANEL + 1; k++)
        compare(unit, 2, 3, k, k % 2 ? CASE_NORMAL : CASE_WIDE_RANGE);
    tcemu_unit_free(unit);
}

/* Powers of two and their neighbours, up to `spread` binades below 2^top, and some zeros. */
static void fill_with_few_bits(void *codes, size_t count, tcemu_format format, int top, int spread,
                               uint64_t *random)
{
    for (size_t i = 0; i < count; i++) {
        int last = tcemu_formats[format].fraction_bits + 1;
        double tail = ldexp(random_between(random, -1, 1), -random_between(random, last - 2, last));
        double value = ldexp(1 + tail, top - random_between(random, 0, spread));
        tcemu_store_code(codes, (ptrdiff_t)i, format,
                         tcemu_code_from_double(format, value * random_between(random, -1, 1)));
    }
}

/* Such terms put many sums on a tie, or one guard bit off it, at either end of the range too. */
TEST_ROWS(sums_next_to_a_tie, TCEMU_COUNT(units))
{
    uint64_t random = (uint64_t)row;
    tcemu_unit *unit = unit_at(row);
    int least = tcemu_min_exponent(unit->accumulator);
    int most = tcemu_max_exponent(unit->accumulator);
    int bits = tcemu_formats[unit->accumulator].fraction_bits;
    bool reaches = 2 * tcemu_min_exponent(unit->b_format) < least;
    for (int i = 0; i < 60 * test_rounds(); i++) {
        const int edges[] = {least, least + 1, least + 32, most - 7, most};
        int top = reaches && i % 2 ? edges[i / 2 % 5] : random_between(&random, 4, 14);
        int products = top - (i % 3 ? bits - random_between(&random, 0, 2) : i % 7);
        size_t k = (size_t)random_between(&random, 1, unit->block_size);
        problem p = problem_create(unit, 8, 16, k, CASE_NORMAL);
        fill_with_few_bits(p.a, 8 * k, unit->a_format, products / 2, 2, &random);
        fill_with_few_bits(p.b, 16 * k, unit->b_format, products - products / 2, 10, &random);
        fill_with_few_bits(p.c, p.args.m * p.args.n, unit->accumulator, top, 1, &random);
        compare_kernels(&p);
    }
    tcemu_unit_free(unit);
}

/* Puts c so near a limit that some block, and not only the whole sum, passes it. */
static void move_c_to_the_limits(problem *p, uint64_t *random)
{
    int32_t *c = p->c;
    for (size_t i = 0; i < p->args.m * p->args.n; i++) {
        int32_t distance = random_between(random, 0, 1 << random_between(random, 0, 24));
        c[i] = i % 2 ? INT32_MAX - distance : INT32_MIN + distance;
    }
}

TEST_ROWS(every_integer_instruction, PARTS)
{
    uint64_t random = (uint64_t)row;
    const tcemu_instruction *entry = NULL;
    for (size_t i = (size_t)row; (entry = instruction_at(i, NULL)); i += PARTS) {
        if (entry->unit->summation != TCEMU_SUM_INTEGER || entry->unit->sparsity)
            continue;
        tcemu_unit *unit = unit_with(entry->unit, i / PARTS % 2 ? "carry_overflow=saturate" : "");
        for (int round = 0; round < CASE_KINDS * test_rounds(); round++) {
            size_t k = (size_t)random_between(&random, 1, round % 4 ? entry->k : 2 * PANEL);
            problem p = problem_create(unit, 2, 3, k, i * CASE_KINDS + (uint64_t)round);
            if (tcemu_random_bits(&random) % 2)
                move_c_to_the_limits(&p, &random);
            compare_kernels(&p);
        }
        tcemu_unit_free(unit);
    }
}
