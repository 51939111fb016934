/* Each vector kernel against the scalar engine. */
#include "base/random.h"
#include "format/formats.h"
#include "record/draw.h"
#include "support/problem.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    PARTS = 4,
    /* The widest kernel's micro-tile, and every kernel's panel. */
    WIDEST = 64,
    PANEL = 256,
    /* The most that take the fused32 path's short cut, on any kernel. */
    FEW_ROWS = 16
};

static const struct {
    const char *gpu;
    tcemu_format input, accumulator;
} common[] = {{"v100", TCEMU_F16, TCEMU_F32},  {"v100", TCEMU_F16, TCEMU_F16},
              {"a100", TCEMU_BF16, TCEMU_F32}, {"a100", TCEMU_TF32, TCEMU_F32},
              {"l4", TCEMU_E5M2, TCEMU_F32},   {"h100", TCEMU_F16, TCEMU_F32},
              {"h100", TCEMU_F16, TCEMU_F16},  {"h100", TCEMU_BF16, TCEMU_F32},
              {"h100", TCEMU_E4M3, TCEMU_F32}, {"b200", TCEMU_E4M3, TCEMU_F32},
              {"b200", TCEMU_E4M3, TCEMU_F16}};

static const tcemu_unit *common_unit(size_t index)
{
    return instruction_of(common[index].gpu, common[index].input, common[index].accumulator)->unit;
}

/* Returns what the fastest kernel reported. */
static tcemu_gemm_report compare_kernels(problem *p)
{
    tcemu_gemm_report fastest = {0};
    problem_run_scalar(p);
    for (size_t i = 0; strcmp(p->args.kernel = tcemu_kernel_name(i), "scalar") != 0; i++) {
        tcemu_gemm_report report = {.size = sizeof report};
        p->args.report = &report;
        memset(p->d, 0xA5, p->args.m * p->args.n * tcemu_format_bytes(p->args.d.format));
        REQUIRE_OK(tcemu_gemm(p->unit, &p->args, &test_error));
        p->args.report = NULL;
        problem_compare(p, p->args.kernel);
        REQUIRE(report.scalar_tiles == 0 && report.narrow_tiles + report.wide_tiles > 0,
                "%s left work to the scalar engine: %s", report.kernel, unit_text(p->unit));
        if (i == 0)
            fastest = report;
    }
    return fastest;
}

static tcemu_gemm_report compare(const tcemu_unit *unit, size_t m, size_t n, size_t k,
                                 uint64_t number)
{
    problem p = problem_create(unit, m, n, k, number);
    tcemu_gemm_report report = compare_kernels(&p);
    problem_free(&p);
    return report;
}

TEST(this_cpu_has_a_vector_kernel)
{
    REQUIRE(strcmp(tcemu_kernel_name(0), "scalar") != 0, "only the scalar kernel runs here");
}

TEST_ROWS(every_partial_tile, TCEMU_COUNT(common))
{
    const tcemu_unit *unit = common_unit((size_t)row);
    size_t block = (size_t)unit_number(unit, "block_size");
    for (size_t size = 1; size <= WIDEST + 1; size++) {
        compare(unit, size, 3, block + 1, size);
        compare(unit, 2, size, block - 1, size + 5);
        compare(unit, FEW_ROWS + 1, size, 3, size + 5);
        compare(unit, 2, 3, size, size + 9);
    }
    for (size_t k = PANEL - 1; k <= PANEL + 1; k++)
        compare(unit, 3, 5, k, CASE_NORMAL);
    compare(unit, WIDEST + 3, WIDEST + 5, block, CASE_WIDE_RANGE);
}

TEST(tall_thin_products_run_transposed)
{
    tcemu_unit *unit = unit_with(common_unit(0), "a_format=e5m2 b_format=bf16");
    for (uint64_t number = 0; number < CASE_KINDS; number++) {
        problem p = problem_create(unit, 2 * WIDEST + 3, 1 + number % 3, 21, number);
        p.args.bias = p.args.c;
        p.args.bias.row_stride = 0;
        tcemu_gemm_report report = compare_kernels(&p);
        REQUIRE(report.narrow_tiles + report.wide_tiles < p.args.m, "each row took a vector");
        problem_free(&p);
    }
    tcemu_unit_free(unit);
}

TEST_ROWS(every_kind_of_hard_input, TCEMU_COUNT(common))
{
    const tcemu_unit *unit = common_unit((size_t)row);
    size_t block = (size_t)unit_number(unit, "block_size");
    uint64_t wide_tiles = 0;
    for (uint64_t number = 0; number < (uint64_t)12 * CASE_KINDS; number++) {
        size_t k = number < CASE_KINDS ? PANEL + block : block * (1 + number / CASE_KINDS % 3);
        /* One column keeps its neighbours from sending it to the fused64 path. */
        wide_tiles += compare(unit, 6, number % 3 ? 1 : 7, k, number).wide_tiles;
    }
    REQUIRE(wide_tiles > 0, "no input reached the fused64 path");
}

static void fill_near(void *codes, size_t count, tcemu_format format, int exponent,
                      uint64_t *random)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = tcemu_random_bits(random);
        uint64_t field = (uint64_t)(1023 + exponent - __builtin_ctzll(bits >> 32 | 256));
        uint64_t code =
            (bits & UINT64_C(0x80000000FFFFFFFF)) | (bits & 0xFFFFF) << 32 | field << 52;
        REQUIRE_OK(tcemu_convert(&code, TCEMU_F64, (char *)codes + i * tcemu_format_bytes(format),
                                 format, 1, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_SATURATE, NULL,
                                 &test_error));
    }
}

/* As after a ReLU. The path leaves A's zeros out, and takes its rows in another order. */
TEST_ROWS(many_zeros_in_a, 2)
{
    const tcemu_unit *unit = common_unit(row ? 5 : 2);
    for (uint64_t number = 0; number < CASE_KINDS; number++) {
        problem p = problem_create(unit, WIDEST + 3, 2, 40, number);
        uint64_t random = number;
        for (size_t i = 0; i < p.args.m * p.args.k; i++) {
            if (tcemu_random_bits(&random) % 4 <= i / p.args.k % 4)
                ((uint16_t *)p.a)[i] &= 0x8000;
        }
        compare_kernels(&p);
        problem_free(&p);
    }
}

/* Each line's largest element meets a zero, and the other products lie ever further below. */
TEST_ROWS(products_at_the_end_of_what_a_byte_tells, 4)
{
    problem p = problem_create(common_unit(7), WIDEST + 6, 1, 16, CASE_NORMAL);
    uint16_t *a = p.a, *b = p.b;
    const uint16_t one = 0x3F80, sign_and_fraction = 0x807F;
    const int below_in_b = (int[]){0, 1, 31, 62}[row];
    for (size_t k = 0; k < 16; k++) {
        b[k] = k == 0   ? 0
               : k == 1 ? one
                        : (uint16_t)((b[k] & sign_and_fraction) | (one - (below_in_b << 7)));
        for (size_t i = 0; i < p.args.m; i++) {
            uint16_t *code = &a[i * 16 + k];
            *code =
                k == 0 ? one
                : k == 1
                    ? 0
                    : (uint16_t)((*code & sign_and_fraction) | (one - ((i + 3 * (k - 2)) << 7)));
        }
    }
    p.args.c.data = NULL;
    compare_kernels(&p);
    problem_free(&p);
}

/* Ordinary data of the given magnitudes. */
static tcemu_gemm_report compare_scaled(const tcemu_unit *unit, size_t k, int a_exponent,
                                        int b_exponent, uint64_t *random)
{
    problem p = problem_create(unit, 3, 6, k, CASE_NORMAL);
    fill_near(p.a, 3 * k, p.args.a.format, a_exponent, random);
    fill_near(p.b, 6 * k, p.args.b.format, b_exponent, random);
    fill_near(p.c, 18, p.args.c.format, a_exponent + b_exponent, random);
    tcemu_gemm_report report = compare_kernels(&p);
    problem_free(&p);
    return report;
}

TEST_ROWS(ordinary_data_stays_on_the_fused32_path, TCEMU_COUNT(common))
{
    uint64_t random = (uint64_t)row;
    tcemu_gemm_report report =
        compare_scaled(common_unit((size_t)row), 2 * PANEL + 9, 1, -2, &random);
    ck_assert_uint_eq(report.wide_tiles, 0);
}

TEST(narrower_operands_are_widened_to_f64)
{
    const tcemu_format stored[] = {TCEMU_F16, TCEMU_BF16, TCEMU_F32};
    const tcemu_unit *unit = instruction_of("fma", TCEMU_F64, TCEMU_F64)->unit;
    uint64_t random = 1;
    for (size_t i = 0; i < 4 * TCEMU_COUNT(stored); i++) {
        /* Short sums of any codes, and long ones of subnormals and their neighbours. */
        size_t m = 5, n = WIDEST + 3, k = i % 4 ? 3 * (i % 4) : PANEL + 3;
        tcemu_format format = stored[i / 4];
        problem p = problem_create(unit, m, n, k, CASE_NORMAL);
        p.args.a.format = p.args.b.format = format;
        for (size_t j = 0; j < m * k; j++)
            ((uint64_t *)p.a)[j] = tcemu_random_bits(&random);
        for (size_t j = 0; j < k * n; j++)
            ((uint64_t *)p.b)[j] = tcemu_random_bits(&random);
        if (k > PANEL) {
            fill_near(p.a, m * k, format, tcemu_min_exponent(format), &random);
            fill_near(p.b, k * n, format, tcemu_min_exponent(format), &random);
            memset(p.c, 0, m * n * sizeof(double));
        }
        compare_kernels(&p);
        problem_free(&p);
    }
}

TEST(tiny_values_stay_on_the_fused32_path)
{
    const tcemu_unit *unit = instruction_of("h100", TCEMU_BF16, TCEMU_F32)->unit;
    uint64_t random = 1;
    for (int exponent = -150; exponent <= 100; exponent++) {
        int a_exponent = exponent < -120 ? -120 : exponent;
        REQUIRE(compare_scaled(unit, 40, a_exponent, exponent - a_exponent, &random).wide_tiles ==
                    0,
                "products near 2^%d took the fused64 path", exponent);
    }
}

/* Repeats a product's one column across more than a micro-tile, with B in either layout. Any output
 * can make a tile give up the short cut for few rows, so a hard case must have a tile to itself.
 * Returns whether it kept to the short cut, which counts each row once. */
static bool compare_repeated(problem *one, bool along_k)
{
    const size_t n = WIDEST + 3, m = one->args.m, k = one->args.k;
    const tcemu_format format = one->args.b.format;
    problem p = *one;
    p.args.n = n;
    p.args.b.data = p.b = malloc(k * n * tcemu_format_bytes(format));
    p.args.b.row_stride = along_k ? 1 : (ptrdiff_t)n;
    p.args.b.column_stride = along_k ? (ptrdiff_t)k : 1;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)(k * n); i++)
        tcemu_store_code(
            p.b, i, format,
            tcemu_load_code(one->b, along_k ? i % (ptrdiff_t)k : i / (ptrdiff_t)n, format));
    p.args.c.column_stride = 0;
    p.args.d.data = p.d = malloc(m * n * sizeof(float));
    p.args.d.row_stride = (ptrdiff_t)n;
    p.wanted = malloc(m * n * sizeof(float));
    tcemu_gemm_report report = compare_kernels(&p);
    free(p.b);
    free(p.d);
    free(p.wanted);
    problem_free(one);
    return report.narrow_tiles == m && !report.wide_tiles;
}

static const char *const few_rows_units[] = {
    "",
    "block_size=8 fraction_bits=24 exponent_floor=-70",
    "a_format=f16 b_format=f16",
    "a_format=f16 b_format=f16 block_size=4 blocks_per_step=4 fraction_bits=23 exponent_floor=-21",
    "a_format=e5m2fnuz b_format=e4m3 block_size=32 fraction_bits=13 result_bits=13",
    "a_format=e4m3 b_format=e5m2 widen_to=f16 blocks_per_step=2 fraction_bits=20",
    "a_format=tf32 b_format=tf32 block_size=4 fraction_bits=27"};

TEST_ROWS(few_rows_of_hard_input, TCEMU_COUNT(few_rows_units))
{
    tcemu_unit *unit =
        unit_with(instruction_of("h100", TCEMU_BF16, TCEMU_F32)->unit, few_rows_units[row]);
    uint64_t random = (uint64_t)row;
    int kept = 0;
    int rounds = 4 * CASE_KINDS * test_rounds();
    for (int i = 0; i < rounds; i++) {
        size_t k = i % 3 ? 32 : (size_t)random_between(&random, 1, 70);
        problem p = problem_create(unit, 1, 1, k, (uint64_t)i);
        kept += compare_repeated(&p, i / CASE_KINDS % 2);

        /* Around B's subnormals, or with products at either end of the short cut's range. */
        int lowest = tcemu_min_exponent(p.args.b.format);
        int b_exponent = i % 2 ? lowest + random_between(&random, -3, 3) : lowest / 2;
        int a_exponent = (i % 4 < 2 ? -90 : 100) - b_exponent + random_between(&random, -30, 30);
        p = problem_create(unit, 1, 1, k, CASE_NORMAL);
        fill_near(p.a, k, p.args.a.format, lowest < -100 ? a_exponent : i % 7, &random);
        fill_near(p.b, k, p.args.b.format, b_exponent, &random);
        p.args.c.data = NULL;
        kept += compare_repeated(&p, i / 4 % 2);
    }
    REQUIRE(kept > rounds / 4 && kept < 2 * rounds, "%d of %d took the short cut", kept,
            2 * rounds);
    tcemu_unit_free(unit);
}

/* With 4 rows, A is prepared 4096 values of k at a time, and the last of them gives up. */
TEST(few_rows_give_up_late_in_a_long_sum)
{
    const size_t m = 4, n = 9, k = 4096 + 40;
    problem p =
        problem_create(instruction_of("h100", TCEMU_BF16, TCEMU_F32)->unit, m, n, k, CASE_NORMAL);
    ck_assert_uint_eq(compare_kernels(&p).narrow_tiles, 2 * m);
    tcemu_store_code(p.b, (ptrdiff_t)(k * n - 1), TCEMU_BF16, 0x7F80);
    REQUIRE(compare_kernels(&p).wide_tiles > 0, "an infinity stayed on the fused32 path");
    problem_free(&p);
}

static const char *pick(uint64_t *random, const char *const *choices, size_t count)
{
    return choices[tcemu_random_bits(random) % count];
}
#define PICK(...)                                                                                  \
    pick(random, (const char *const[]){__VA_ARGS__},                                               \
         TCEMU_COUNT(((const char *const[]){__VA_ARGS__})))

/* Units that the fused32 path takes, or nearly. Most of random_unit's are far from those. */
static tcemu_unit *unit_of_the_nvidia_kind(uint64_t *random)
{
    char settings[512];
    const char *const words[] = {
        PICK("f16", "bf16", "bf16", "tf32", "e4m3", "e5m2fnuz", "e2m1"),
        PICK("f16", "bf16", "bf16", "tf32", "e5m2", "e3m2"),
        PICK("f32", "f32", "f16", "bf16"),
        PICK("1", "2", "3", "4", "5", "8", "12", "16", "32", "40"),
        PICK("2", "7", "13", "22", "23", "24", "25", "26", "27", "28"),
        PICK("none", "-133", "-133", "-126", "-140", "-21", "-5", "3"),
        PICK("toward-zero", "toward-zero", "nearest-even", "nearest-even", "nearest-away", "up",
             "down"),
        PICK("full", "full", "full", "22", "21", "13", "3"),
        PICK("", "", "", "", "flush_inputs=true", "flush_outputs=true", "overflow=ieee",
             "overflow=saturate", "blocks_per_step=2 interleave=1", "nan=quiet"),
        PICK("", "", "", "", "", "", "term_rounding=nearest-even", "term_rounding=nearest-away",
             "term_rounding=up", "term_rounding=down", "term_rounding=sticky"),
        PICK("", "", "", "", "", "", "normalize_products=true", "c_join=after-step",
             "c_join=after-step blocks_per_step=2", "widen_to=f32", "carry_bits=5", "carry_bits=0",
             "carry_bits=1 carry_overflow=saturate")};
    snprintf(settings, sizeof settings,
             "a_format=%s b_format=%s accumulator=%s block_size=%s fraction_bits=%s "
             "exponent_floor=%s rounding=%s result_bits=%s %s %s %s",
             words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7],
             words[8], words[9], words[10]);
    return unit_with(NULL, settings);
}

TEST_ROWS(custom_units_of_the_nvidia_kind, PARTS)
{
    uint64_t random = (uint64_t)row;
    uint64_t narrow_tiles = 0;
    for (int i = 0; i < 60 * test_rounds(); i++) {
        tcemu_unit *unit = unit_of_the_nvidia_kind(&random);
        int block = unit_number(unit, "block_size");
        uint64_t first = tcemu_random_bits(&random) >> 40;
        for (uint64_t number = first; number < first + CASE_KINDS; number++) {
            size_t k = (size_t)random_between(&random, 1, 3 * block);
            int reach = number % 2 ? 12 : 80;
            narrow_tiles += compare(unit, 8, 1, k, number).narrow_tiles;
            narrow_tiles += compare_scaled(unit, k, random_between(&random, -reach, reach),
                                           random_between(&random, -reach, reach), &random)
                                .narrow_tiles;
        }
        tcemu_unit_free(unit);
    }
    REQUIRE(narrow_tiles > 1000, "only %" PRIu64 " rows took the fused32 path", narrow_tiles);
}

static tcemu_unit *unit_with_block_scales(uint64_t *random)
{
    char settings[512];
    const char *const words[] = {
        PICK("a_format=e4m3 b_format=e5m2 scale_format=ue8m0 scale_block=32",
             "a_format=e2m1 b_format=e3m2 scale_format=ue8m0 scale_block=8",
             "a_format=e4m3 b_format=e2m3 scale_format=ue4m3 scale_block=16",
             "a_format=e2m1 b_format=e2m1 scale_format=ue8m0 scale_block=32 group_size=16",
             "a_format=e2m1 b_format=e2m3 scale_format=ue4m3 scale_block=16 group_size=8"),
        PICK("16", "32", "64"), PICK("13", "25", "27", "35"), PICK("none", "-133", "-139", "-5"),
        PICK("", "", "", "rounding=nearest-even", "term_rounding=down", "term_rounding=sticky",
             "flush_inputs=true", "carry_bits=2", "accumulator=f16")};
    snprintf(settings, sizeof settings,
             "accumulator=f32 %s block_size=%s fraction_bits=%s exponent_floor=%s %s", words[0],
             words[1], words[2], words[3], words[4]);
    return unit_with(NULL, settings);
}

TEST_ROWS(units_with_block_scales, PARTS)
{
    uint64_t random = (uint64_t)row;
    uint64_t narrow_tiles = 0;
    for (int i = 0; i < 20 * test_rounds(); i++) {
        tcemu_unit *unit = unit_with_block_scales(&random);
        uint64_t first = tcemu_random_bits(&random) >> 40;
        for (uint64_t number = first; number < first + CASE_KINDS; number++) {
            size_t k = (size_t)random_between(&random, 1, 150);
            narrow_tiles += compare(unit, 6, number % 3 ? 1 : 5, k, number).narrow_tiles;
        }
        tcemu_unit_free(unit);
    }
    REQUIRE(narrow_tiles > 50, "only %" PRIu64 " rows took the fused32 path", narrow_tiles);
}

TEST_ROWS(every_instruction_that_a_gemm_would_use_has_a_vector_path, PARTS)
{
    const tcemu_model *model = NULL;
    const tcemu_instruction *entry = NULL;
    for (size_t i = (size_t)row; (entry = instruction_at(i, &model)); i += PARTS) {
        const tcemu_unit *unit = entry->unit;
        const tcemu_instruction *usual = NULL;
        REQUIRE_OK(tcemu_instruction_find(model, NULL, tcemu_unit_format(unit, TCEMU_OPERAND_A),
                                          tcemu_unit_format(unit, TCEMU_OPERAND_B),
                                          tcemu_unit_format(unit, TCEMU_OPERAND_ACCUMULATOR),
                                          &usual, &test_error));
        bool scaled = tcemu_unit_format(unit, TCEMU_OPERAND_SCALE) != TCEMU_NO_FORMAT;
        if ((usual != entry && !scaled) || strcmp(model->vendor, "reference") == 0)
            continue;
        compare(unit, 2, 3, PANEL + 70, i);
        compare(unit, 3, WIDEST + 1, 9, i + 1);
    }
}
