/* The paths whose elements are bytes, against the scalar engine. Hard inputs soon send a chain to
 * the general path, so most of these are finite, and within the range that the paths keep. */
#include "format/formats.h"
#include "record/draw.h"
#include "support/problem.h"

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

static void fill_c(float *c, size_t count, uint64_t *random)
{
    const int size = random_between(random, -80, 104) / (draw(random, 4) ? 4 : 1);
    const bool is_zero = draw(random, 3) == 0;
    for (size_t i = 0; i < count; i++)
        c[i] = ldexpf(is_zero ? -0.0F : (float)random_between(random, -0xFFFFFF, 0xFFFFFF),
                      size - FLT_MANT_DIG + draw(random, 4));
}

static problem finite_problem(const tcemu_unit *unit, size_t m, size_t n, size_t k,
                              uint64_t *random)
{
    problem p = problem_create(unit, m, n, k, CASE_NORMAL);
    fill_elements(p.a, m * k, p.args.a.format, random);
    fill_elements(p.b, k * n, p.args.b.format, random);
    fill_c(p.c, m * n, random);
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
        memset(p->d, 0xA5, p->args.m * p->args.n * sizeof(float));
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

/* Whole slices and partial ones, in each order, stored as codes or as bf16. */
TEST_ROWS(every_layout, TCEMU_COUNT(units))
{
    tcemu_unit *unit = unit_at(row);
    uint64_t random = (uint64_t)row;
    for (int layout = 0; layout < 8; layout++) {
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
    uint8_t *const places[] = {&b[70 * n + 66],   (uint8_t *)p.a + 2150,       &b[66],
                               &b[139 * n + 129], (uint8_t *)p.c + 4 * 70 + 3, &b[64 * n]};
    *places[row] = 0x7F;
    compare(&p);
    tcemu_unit_free(unit);
}
