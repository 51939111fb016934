/* The paths whose elements are bytes, against the scalar engine. Hard inputs soon send a chain to
 * the general path, so most of these are finite, and within the range that the paths keep. */
#include "format/value.h"
#include "record/draw.h"
#include "support/any_plan.h"

#include <float.h>
#include <math.h>

static const struct {
    const char *gpu, *name, *changes;
} units[] = {
    {"h100", "wgmma.m64n8k32.f32.e4m3.e4m3", ""},
    {"h100", "wgmma.m64n8k32.f32.e5m2.e4m3", ""},
    {"h100", "wgmma.m64n8k32.f32.e5m2.e5m2", "block_size=64 result_bits=full"},
    {"l4", "mma.m16n8k32.f32.e4m3.e5m2.f32", "fraction_bits=15"},
    {"h100", "wgmma.m64n8k32.f32.e4m3.e4m3", "a_format=e2m1 b_format=e2m3 fraction_bits=3"},
    {"h100", "wgmma.m64n8k32.f32.e4m3.e4m3", "fraction_bits=15"},
    {"b200", "tcgen05.m128n8k32.f8f6f4.f32.e5m2.e5m2", ""},
    {"b200", "tcgen05.m128n8k32.mxf8f6f4.1x.f32.e4m3.e4m3.ue8m0", ""},
    {"b200", "tcgen05.m128n8k32.mxf8f6f4.1x.f32.e3m2.e5m2.ue8m0", "block_size=16"},
    {"b200", "tcgen05.m128n8k64.mxf4nvf4.4x.f32.e2m1.e2m1.ue4m3", ""},
    {"b200", "tcgen05.m128n8k64.mxf4nvf4.4x.f32.e2m1.e2m1.ue4m3", "fraction_bits=23"},
    {"b200", "tcgen05.m128n8k64.mxf4.2x.f32.e2m1.e2m1.ue8m0", ""},
};

static tcemu_unit *unit_at(int index)
{
    const tcemu_model *model = NULL;
    const tcemu_instruction *found = NULL;
    REQUIRE_OK(tcemu_model_find(units[index].gpu, &model, &test_error));
    REQUIRE_OK(tcemu_instruction_find(model, units[index].name, TCEMU_NO_FORMAT, TCEMU_NO_FORMAT,
                                      TCEMU_NO_FORMAT, &found, &test_error));
    return unit_with(found->unit, units[index].changes);
}

static int draw(uint64_t *random, int count)
{
    return random_between(random, 0, count - 1);
}

/* Codes from `least` to `most`, both clipped to the finite ones. Of 16, `zeros` are zero. */
static void fill_codes(uint8_t *codes, size_t count, tcemu_format format, int least, int most,
                       int zeros, bool has_signs, uint64_t *random)
{
    const tcemu_format_info *info = tcemu_format_describe(format);
    const int largest = (int)tcemu_largest_magnitude(format);
    for (size_t i = 0; i < count; i++) {
        int code = random_between(random, least, most);
        code = code < 0 || draw(random, 16) < zeros ? 0 : code < largest ? code : largest;
        int sign = has_signs ? draw(random, 1 + info->sign_bits) : 0;
        codes[i] = (uint8_t)(code | sign << (info->exponent_bits + info->fraction_bits));
    }
}

/* Any finite codes; or those of a binade or two, which may all be positive so that sums are large.
 */
static void fill_elements(void *codes, size_t count, tcemu_format format, uint64_t *random)
{
    const int largest = (int)tcemu_largest_magnitude(format);
    const int most = draw(random, 2) ? largest : draw(random, largest + 1);
    const int least = draw(random, 2) ? 0 : most - draw(random, 2) * 12;
    const int zeros = (const int[]){0, 0, 2, 15}[draw(random, 4)];
    fill_codes(codes, count, format, least, most, zeros, draw(random, 4), random);
}

/* Spread over a few binades, as real scales are, or over more than the narrow lanes hold. */
static void fill_scales(void *codes, size_t count, tcemu_format format, uint64_t *random)
{
    const tcemu_format_info *info = tcemu_format_describe(format);
    const int reach = format == TCEMU_UE8M0 ? (draw(random, 4) ? 12 : 52) : 7;
    const int middle =
        (info->bias + random_between(random, -reach, reach)) * (1 << info->fraction_bits);
    const int spread = (const int[]){0, 1, 2, 3, 5, 14}[draw(random, 6)] << info->fraction_bits;
    fill_codes(codes, count, format, middle - spread, middle + spread, 0, false, random);
}

static void fill_c(void *c, size_t count, tcemu_format format, uint64_t *random)
{
    const int size = random_between(random, -80, 104) / (draw(random, 4) ? 4 : 1);
    const bool is_zero = draw(random, 3) == 0;
    for (size_t i = 0; i < count; i++) {
        double significand = is_zero ? -0.0 : random_between(random, -0xFFFFFF, 0xFFFFFF);
        double value = ldexp(significand, size - FLT_MANT_DIG + draw(random, 4));
        tcemu_store_code(c, (ptrdiff_t)i, format, tcemu_code_from_double(format, value));
    }
}

static problem finite_problem(const tcemu_unit *unit, size_t m, size_t n, size_t k,
                              uint64_t *random)
{
    problem p = problem_create(unit, m, n, k, CASE_NORMAL);
    fill_elements(p.a, m * k, p.args.a.format, random);
    fill_elements(p.b, k * n, p.args.b.format, random);
    fill_c(p.c, m * n, p.args.c.format, random);
    if (p.scale_a) {
        size_t blocks = (size_t)p.args.scale_a.row_stride;
        fill_scales(p.scale_a, m * blocks, p.args.scale_a.format, random);
        fill_scales(p.scale_b, blocks * n, p.args.scale_b.format, random);
    }
    return p;
}

/* Reads the same memory in column-major order. */
static void turn(tcemu_matrix *matrix, size_t rows)
{
    matrix->row_stride = 1;
    matrix->column_stride = (ptrdiff_t)rows;
}

/* Reads it from its end. */
static void reverse(tcemu_matrix *matrix, size_t rows, size_t columns)
{
    if (matrix->data)
        matrix->data =
            (const char *)matrix->data + (rows * columns - 1) * tcemu_format_bytes(matrix->format);
    matrix->row_stride = -matrix->row_stride;
    matrix->column_stride = -matrix->column_stride;
}

/* Frees the problem, and returns what the fastest kernel reported. */
static tcemu_gemm_report compare(problem *p)
{
    tcemu_gemm_report reports[4] = {0};
    problem_run_scalar(p);
    for (size_t i = 0; strcmp(p->args.kernel = tcemu_kernel_name(i), "scalar") != 0; i++) {
        reports[i].size = sizeof reports[i];
        p->args.report = &reports[i];
        REQUIRE_OK(tcemu_gemm(p->unit, &p->args, &test_error));
        problem_compare(p, p->args.kernel);
        memset(p->d, 0xA5, p->args.m * p->args.n * tcemu_format_bytes(p->args.d.format));
    }
    problem_free(p);
    return reports[0];
}

TEST_ROWS(finite_codes_of_every_size, TCEMU_COUNT(units))
{
    tcemu_unit *unit = unit_at(row);
    uint64_t random = (uint64_t)row;
    uint64_t narrow_tiles = 0;
    for (int i = 0; i < 100 * test_rounds(); i++) {
        size_t m = i % 8 ? 1 + (size_t)draw(&random, 5) : 19;
        problem p = finite_problem(unit, m, i % 2 ? 1 : 5, 1 + (size_t)draw(&random, 200), &random);
        narrow_tiles += compare(&p).narrow_tiles;
    }
    REQUIRE(narrow_tiles > 200, "only %" PRIu64 " rows took 32-bit lanes", narrow_tiles);
    tcemu_unit_free(unit);
}

/* Each finite code of A times each of B, with either sign, beside a c that sets where it is cut. */
TEST_ROWS(every_pair_of_codes, 4)
{
    tcemu_unit *unit = unit_at((const int[]){0, 3, 6, 9}[row]);
    const tcemu_format a = tcemu_unit_format(unit, TCEMU_OPERAND_A);
    const tcemu_format b = tcemu_unit_format(unit, TCEMU_OPERAND_B);
    const size_t m = tcemu_largest_magnitude(a) + 1;
    const size_t n = tcemu_largest_magnitude(b) + 1;
    const int bits = unit_number(unit, "fraction_bits");
    uint64_t random = (uint64_t)row;
    for (int round = 0; round < test_rounds(); round++) {
        problem p = finite_problem(unit, m, n, 1, &random);
        uint8_t *codes[] = {p.a, p.b};
        for (size_t i = 0; i < m + n; i++) {
            const tcemu_format format = i < m ? a : b;
            const size_t code = i < m ? i : i - m;
            const double value = tcemu_code_to_double(format, code);
            codes[i >= m][code] =
                (uint8_t)tcemu_code_from_double(format, draw(&random, 2) ? value : -value);
        }
        for (size_t i = 0; i < m * n; i++) {
            double product = tcemu_code_to_double(a, i / n) * tcemu_code_to_double(b, i % n);
            ((float *)p.c)[i] =
                ldexpf((float)product * (draw(&random, 2) ? 1.3F : -1.3F), bits - draw(&random, 9));
        }
        REQUIRE(compare(&p).narrow_tiles > 0, "no row took 32-bit lanes");
    }
    tcemu_unit_free(unit);
}

/* Factors that never meet, and perhaps one pair of the smallest that do, beside a c of each size.
 */
TEST_ROWS(next_to_nothing_is_added_to_c, TCEMU_COUNT(units))
{
    tcemu_unit *unit = unit_at(row);
    uint64_t random = (uint64_t)row;
    for (int i = 0; i < 2 * 276; i++) {
        problem p = finite_problem(unit, 1, 1, 2, &random);
        const uint8_t a[] = {(uint8_t)tcemu_largest_magnitude(p.args.a.format), i % 2};
        const uint8_t b[] = {0, 1};
        memcpy(p.a, a, sizeof a);
        memcpy(p.b, b, sizeof b);
        *(float *)p.c = ldexpf(i % 2 ? -1 : -1.3F, i / 2 - 149);
        if (p.scale_a) {
            const tcemu_format format = p.args.scale_a.format;
            uint8_t scale = (uint8_t)tcemu_code_from_double(format, 1);
            scale += format == TCEMU_UE8M0 && i % 2 == 0 ? 30 : 0;
            *(uint8_t *)p.scale_a = *(uint8_t *)p.scale_b = scale;
        }
        compare(&p);
    }
    tcemu_unit_free(unit);
}

/* One column's scales lie ever farther apart, so that the sums outgrow f32, and then 32 bits. */
TEST_ROWS(fp4_sums_of_every_width, 2)
{
    tcemu_unit *unit = unit_at(9 + 2 * row);
    uint64_t random = (uint64_t)row;
    for (int i = 0; i < 140 * test_rounds(); i++) {
        problem p = finite_problem(unit, 1, 1, 64, &random);
        const tcemu_format format = p.args.scale_a.format;
        fill_codes(p.a, 64, TCEMU_E2M1, 1, 7, 0, false, &random);
        fill_codes(p.b, 64, TCEMU_E2M1, 1, 7, 0, false, &random);
        for (int j = 0; j < p.args.scale_a.row_stride; j++) {
            double size = ldexp(1.625, j ? i % 14 - 6 : -6);
            ((uint8_t *)p.scale_a)[j] = (uint8_t)tcemu_code_from_double(format, 1.875);
            ((uint8_t *)p.scale_b)[j] = (uint8_t)tcemu_code_from_double(format, size);
            /* Or the low bits alone would keep wide sums out of the 32-bit lanes. */
            if (i / 14 % 2 && j == 0)
                fill_codes(p.a, 32 >> !row, TCEMU_E2M1, 6, 6, 0, false, &random);
        }
        *(float *)p.c = ldexpf((float)-draw(&random, 1000), i % 14 - 6);
        compare(&p);
    }
    tcemu_unit_free(unit);
}

/* Every change is at a limit of what the paths take, or just beyond one. */
TEST_ROWS(changed_units, TCEMU_COUNT(units))
{
    static const char *const changes[] = {"fraction_bits=2",     "fraction_bits=14",
                                          "fraction_bits=16",    "fraction_bits=22",
                                          "fraction_bits=26",    "fraction_bits=38",
                                          "fraction_bits=40",    "block_size=16",
                                          "block_size=32",       "block_size=64",
                                          "block_size=48",       "result_bits=full",
                                          "result_bits=22",      "result_bits=1",
                                          "exponent_floor=none", "exponent_floor=-120",
                                          "exponent_floor=-12",  "a_format=e2m3",
                                          "b_format=e3m2",       "a_format=e5m2",
                                          "b_format=e4m3fnuz",   "rounding=down",
                                          "term_rounding=down",  "carry_bits=1",
                                          "c_join=after-step",   "normalize_products=true",
                                          "flush_inputs=true",   "flush_outputs=true",
                                          "overflow=saturate",   "nan=quiet",
                                          "widen_to=f16",        "blocks_per_step=2 interleave=2",
                                          "accumulator=bf16"};
    tcemu_unit *base = unit_at(row);
    const bool has_groups = unit_number(base, "group_size") > 0;
    uint64_t random = (uint64_t)row;
    for (size_t i = 0; i < TCEMU_COUNT(changes); i++) {
        tcemu_unit *unit = unit_with(base, changes[i]);
        /* A unit with scales cannot have some of them. */
        const int rounds = tcemu_unit_check(unit, NULL) == TCEMU_OK ? 4 * test_rounds() : 0;
        for (int round = 0; round < rounds; round++) {
            problem p = finite_problem(unit, 3, has_groups ? 1 : 4, 130, &random);
            compare(&p);
        }
        tcemu_unit_free(unit);
    }
    tcemu_unit_free(base);
}

/* Splits, lanes and promotion start a chain at any k. */
TEST_ROWS(any_plan, TCEMU_COUNT(units))
{
    tcemu_unit *unit = unit_at(row);
    uint64_t random = (uint64_t)row;
    for (int i = 0; i < 12 * test_rounds(); i++) {
        problem p = finite_problem(unit, 3, 5, 1 + (size_t)draw(&random, 300), &random);
        tcemu_plan *plan = problem_draw_plan(&p, &random);
        compare(&p);
        tcemu_plan_free(plan);
    }
    tcemu_unit_free(unit);
}

/* Any byte as a scale, NaNs too: stored as it is or as an f32, for one line or shared by two. */
TEST_ROWS(every_scale, 5)
{
    tcemu_unit *unit = unit_at(7 + row);
    uint64_t random = (uint64_t)row;
    for (int i = 0; i < 2 * 256 * test_rounds(); i++) {
        problem p = finite_problem(unit, 2, 2, 64, &random);
        const size_t count = 2 * (size_t)p.args.scale_a.row_stride;
        const int code = i / 2 % 256;
        const int other = i >= 512 ? draw(&random, 256) : i % 2 ? 127 + (127 - code) % 128 : code;
        float values[8];
        for (size_t j = 0; j < count; j++) {
            ((uint8_t *)p.scale_a)[j] = (uint8_t)(code - draw(&random, 2) * (int)(j % 2));
            ((uint8_t *)p.scale_b)[j] = (uint8_t)(other - draw(&random, 2) * (int)(j % 2));
            values[j] =
                (float)tcemu_code_to_double(p.args.scale_b.format, ((uint8_t *)p.scale_b)[j]);
        }
        if (draw(&random, 4) == 0) {
            p.args.scale_b.data = values;
            p.args.scale_b.format = TCEMU_F32;
        }
        if (draw(&random, 2))
            memset(p.c, 0, 4 * sizeof(float));
        if (code == UINT8_MAX)
            memset(p.a, 0, (size_t)2 * 64);
        p.args.scale_rows = 1 + (draw(&random, 4) == 0);
        p.args.scale_columns = 1 + (draw(&random, 4) == 0);
        compare(&p);
    }
    tcemu_unit_free(unit);
}

TEST_ROWS(every_kind_of_hard_input, TCEMU_COUNT(units))
{
    tcemu_unit *unit = unit_at(row);
    for (uint64_t number = 0; number < (uint64_t)4 * CASE_KINDS * (uint64_t)test_rounds();
         number++) {
        problem p = problem_create(unit, 1 + number % 3, 1 + number % 2, 64 + number % 70, number);
        compare(&p);
    }
    tcemu_unit_free(unit);
}

/* Whole slices and partial ones, in each order and direction, stored as codes or as bf16. */
TEST_ROWS(every_layout, TCEMU_COUNT(units))
{
    tcemu_unit *unit = unit_at(row);
    uint64_t random = (uint64_t)row;
    for (int layout = 0; layout < 16; layout++) {
        const size_t m = layout & 4 ? 2 : 17;
        const size_t n = layout & 4 ? 67 : 2;
        const size_t k = 70;
        problem p = finite_problem(unit, m, n, k, &random);
        tcemu_matrix *large = layout & 4 ? &p.args.b : &p.args.a;
        const size_t count = (layout & 4 ? n : m) * k;
        uint16_t *stored = test_allocate(count, sizeof *stored);
        if (layout & 1) {
            turn(&p.args.a, m);
            turn(&p.args.b, k);
            turn(&p.args.scale_b, (size_t)p.args.scale_a.row_stride);
            turn(&p.args.scale_a, m);
        }
        if (layout & 2) {
            REQUIRE_OK(tcemu_convert(large->data, large->format, stored, TCEMU_BF16, count,
                                     TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE, NULL, &test_error));
            /* So that they need rounding, and some of them overflow. */
            for (size_t i = 0; i < count; i++)
                stored[i] |= (uint16_t)draw(&random, row % 2 ? 16 : 32);
            large->data = stored;
            large->format = TCEMU_BF16;
        } else if (tcemu_largest_magnitude(large->format) < 32) {
            /* The bits that FP4 and FP6 leave unused mean nothing. */
            for (size_t i = 0; i < count; i++)
                ((uint8_t *)(layout & 4 ? p.b : p.a))[i] |= (uint8_t)(draw(&random, 4) << 6);
        }
        if (layout & 8) {
            const size_t blocks =
                (size_t)(p.scale_a ? 1 + (int)(k - 1) / unit_number(unit, "scale_block") : 0);
            reverse(&p.args.a, m, k);
            reverse(&p.args.b, k, n);
            reverse(&p.args.scale_a, m, blocks);
            reverse(&p.args.scale_b, blocks, n);
        }
        compare(&p);
        free(stored);
    }
    tcemu_unit_free(unit);
}

/* The general path takes over in the middle of a panel, between panels, and from the start. */
TEST_ROWS(a_nan_anywhere_hands_the_rest_over, 6)
{
    const size_t m = 1;
    const size_t n = 130;
    const size_t k = row < 2 ? 2200 : 140;
    tcemu_unit *unit = unit_at(row == 5 ? 7 : 0);
    uint64_t random = (uint64_t)row;
    problem p = finite_problem(unit, m, n, k, &random);
    memset(p.c, 0, m * n * sizeof(float));
    uint8_t *b = p.b;
    uint8_t *const places[] = {&b[70 * n + 66],
                               (uint8_t *)p.a + 2150,
                               &b[66],
                               &b[139 * n + 129],
                               (uint8_t *)p.c + 70 * sizeof(float) + 3,
                               &b[64 * n]};
    *places[row] = 0x7F;
    compare(&p);
    tcemu_unit_free(unit);
}

/* A number that is stored in another format is rounded, and may overflow, as the plan says. */
TEST_ROWS(numbers_at_the_ends_of_the_range_are_read_alike, 3)
{
    static const char *const rules[] = {"chain", "chain,input_overflow=saturate",
                                        "chain,input_rounding=toward-zero"};
    static const double sizes[] = {1, 1.03, 1.04, 1.07, 1.08, 1e3, INFINITY, NAN, 1e-5, 3e-10};
    tcemu_unit *unit = unit_at(2 * row);
    uint64_t random = (uint64_t)row;
    for (size_t i = 0; i < TCEMU_COUNT(rules) * TCEMU_COUNT(sizes); i++) {
        float values[70] = {0};
        problem p = finite_problem(unit, 1, 1, TCEMU_COUNT(values), &random);
        tcemu_plan *plan = NULL;
        REQUIRE_OK(tcemu_plan_create(NULL, &plan, &test_error));
        REQUIRE_OK(tcemu_plan_apply(plan, rules[i % 3], &test_error));
        memset(p.a, 1, TCEMU_COUNT(values));
        values[draw(&random, TCEMU_COUNT(values))] =
            (float)(tcemu_largest_value(p.args.b.format) * sizes[i / 3] * (i % 2 ? 1 : -1));
        p.args.b = (tcemu_matrix){values, TCEMU_F32, 1, 1, 0};
        p.args.c.data = NULL;
        p.args.plan = plan;
        compare(&p);
        tcemu_plan_free(plan);
    }
    tcemu_unit_free(unit);
}

/* Both operands are converted, and what fills up their last slices must be zero. */
TEST(operands_that_are_stored_as_f32)
{
    tcemu_unit *unit = unit_at(0);
    uint64_t random = 1;
    float values[128];
    for (size_t i = 0; i < TCEMU_COUNT(values); i++)
        values[i] = (float)random_between(&random, -400, 400);
    for (size_t k = 1; k <= TCEMU_COUNT(values); k += 5) {
        problem p = finite_problem(unit, 1, 1, k, &random);
        p.args.a = (tcemu_matrix){values, TCEMU_F32, (ptrdiff_t)k, 1, 0};
        p.args.b = (tcemu_matrix){values, TCEMU_F32, 1, (ptrdiff_t)k, 0};
        compare(&p);
    }
    tcemu_unit_free(unit);
}
