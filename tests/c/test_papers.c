/* Published experiments on real cards, with the results that their authors report. */
#include "format/formats.h"
#include "support/units.h"

#include <math.h>

enum {
    TERMS = 4
};

typedef struct experiment {
    const char *shows;
    tcemu_format accumulator;
    double a[TERMS], b[TERMS], c;
    double v100, t4; /* NAN where it was not run. */
} experiment;

/* clang-format off */
#define FOUR(x) {x, x, x, x}

/* Fasi, Higham, Mikaitis and Pranesh, "Numerical behavior of NVIDIA tensor cores", PeerJ Computer
 * Science 7:e330, 2021. They ran wmma. */
static const experiment fasi[] = {
    {"subnormal inputs count", TCEMU_F32, {0x1p-24}, {4}, 0, 0x1p-22, 0x1p-22},
    {"subnormal f16 results are kept", TCEMU_F16, {0x1p-24}, {4}, 0, 0x1p-22, 0x1p-22},
    {"a subnormal c passes through", TCEMU_F32, {0}, {0}, 0x1p-149, 0x1p-149, 0x1p-149},
    {"products are exact", TCEMU_F32, FOUR(1 - 0x1p-11), FOUR(1 - 0x1p-11), 0,
     4 * (1 - 0x1p-10 + 0x1p-22), 4 * (1 - 0x1p-10 + 0x1p-22)},
    {"products are exact in an f16 sum too", TCEMU_F16, {1 - 0x1p-11, 1 - 0x1p-11},
     {1 - 0x1p-11, 0x1p-11}, 0, 1 - 0x1p-11, 1 - 0x1p-11},
    {"small terms are lost one by one", TCEMU_F32, FOUR(1), FOUR(0x1p-24), 1, 1, NAN},
    {"smaller terms are lost one by one", TCEMU_F32, FOUR(0.5), FOUR(0x1p-24), 1, NAN, 1},
    {"a positive sum rounds down", TCEMU_F32, {1, 1}, {2, 0x3p-24}, 0, 2, 2},
    {"a negative sum rounds up", TCEMU_F32, {1, 1}, {-2, -0x3p-24}, 0, -2, -2},
    {"an f16 sum rounds to nearest", TCEMU_F16, {0x1p-24, 0x1p-24}, {0.5, 0.25}, 0,
     0x1p-24, 0x1p-24},
    {"only the T4 has a guard bit", TCEMU_F32, {1}, {1}, -1 + 0x1p-24, 0x1p-23, 0x1p-24},
    {"partial sums are not normalised", TCEMU_F32, FOUR(1), FOUR(0x1p-24), 1 - 0x1p-24,
     1 + 0x1p-23, 1 + 0x1p-23},
    {"cancellation brings no bits back", TCEMU_F32, {1, 1}, {1, -0x1p-24}, -1 + 0x1p-24,
     0x1p-23, 0},
    {"there are two carry bits", TCEMU_F32, FOUR(1), {1, 1, 1, 0x1p-23}, 1 + 0x3p-23,
     4 + 0x1p-21, 4 + 0x1p-21},
    {"there is a third", TCEMU_F32, FOUR(1), {1, 1.5, 1.75, 1.875}, 1.875, 8, 8},
    {"the last normalisation truncates", TCEMU_F32, FOUR(1), FOUR(1), 1 + 0x3p-23, 5, 5},
};
/* clang-format on */

static const tcemu_unit *unit_of(const char *gpu, const char *family, tcemu_format accumulator)
{
    const tcemu_model *model = NULL;
    const tcemu_instruction *instruction = NULL;
    REQUIRE_OK(tcemu_model_find(gpu, &model, &test_error));
    REQUIRE_OK(tcemu_instruction_find(model, family, TCEMU_F16, TCEMU_F16, accumulator,
                                      &instruction, &test_error));
    return instruction->unit;
}

static uint64_t exact_code(tcemu_format format, double value)
{
    uint64_t code = tcemu_code_from_double(format, value);
    ck_assert(tcemu_code_to_double(format, code) == value);
    return code;
}

/* Through the dot product and every kernel, with the terms rotated through the first four places.
 */
static void expect(const tcemu_unit *unit, const experiment *run, double result)
{
    tcemu_format format = run->accumulator;
    uint16_t a[TERMS], b[TERMS];
    uint64_t c = 0, wanted = 0;
    tcemu_store_code(&c, 0, format, exact_code(format, run->c));
    tcemu_store_code(&wanted, 0, format, exact_code(format, result));
    for (int shift = 0; shift < TERMS; shift++) {
        for (int i = 0; i < TERMS; i++) {
            a[(i + shift) % TERMS] = (uint16_t)exact_code(TCEMU_F16, run->a[i]);
            b[(i + shift) % TERMS] = (uint16_t)exact_code(TCEMU_F16, run->b[i]);
        }
        uint64_t d = 0;
        REQUIRE_OK(tcemu_dot(unit, TERMS, a, b, &c, &d, &test_error));
        REQUIRE(d == wanted, "%s: got %" PRIx64 ", wanted %" PRIx64, run->shows, d, wanted);

        tcemu_gemm_args args;
        tcemu_gemm_args_init(&args, sizeof args);
        args.m = args.n = 1;
        args.k = TERMS;
        args.a = (tcemu_matrix){a, TCEMU_F16, 0, 1, 0};
        args.b = (tcemu_matrix){b, TCEMU_F16, 1, 0, 0};
        args.c = (tcemu_matrix){&c, format, 0, 0, 0};
        args.d = (tcemu_output){&d, format, 1, 1, 0};
        for (size_t i = 0; (args.kernel = tcemu_kernel_name(i)); i++) {
            d = 0;
            tcemu_store_code(&d, 0, format, 0x1234);
            REQUIRE_OK(tcemu_gemm(unit, &args, &test_error));
            REQUIRE(d == wanted, "%s, %s: got %" PRIx64 ", wanted %" PRIx64, run->shows,
                    args.kernel, d, wanted);
        }
    }
}

TEST_ROWS(v100_and_t4_give_what_fasi_et_al_found, TCEMU_COUNT(fasi))
{
    const experiment *run = &fasi[row];
    if (!isnan(run->v100))
        expect(unit_of("V100", "wmma", run->accumulator), run, run->v100);
    if (!isnan(run->t4))
        expect(unit_of("T4", "wmma", run->accumulator), run, run->t4);
}

/* Xie et al., arXiv 2511.10909: the exact answer is -0.875. */
TEST(one_input_gives_each_architecture_its_own_answer)
{
    static const experiment run = {"2^23 - 2^23 - 1/2 - 1/4 - 1/8",
                                   TCEMU_F32,
                                   {-0x1p13, -0.5, -0.25, -0.125},
                                   {0x1p10, 1, 1, 1},
                                   0x1p23,
                                   NAN,
                                   NAN};
    static const struct {
        const char *gpu;
        double result;
    } answers[] = {{"V100", 0}, {"T4", -0.5}, {"A100", -0.5}, {"H100", -0.75}, {"B200", -0.75}};
    for (size_t i = 0; i < TCEMU_COUNT(answers); i++)
        expect(unit_of(answers[i].gpu, "mma", TCEMU_F32), &run, answers[i].result);
}

/* PabloSoage/tensor-mirror, results/gpu/{v100-f4fe62c,a100-ft3-h025-283d456,rtx2060s-h025-283d456}.
 * In f16, 2^-25 is a tie that goes to 0, unless a smaller product survives the exponent floor. */
static const struct {
    const char *gpu;
    double smallest_kept;
} floors[] = {{"V100", 0x1p-42}, {"RTX 2060 SUPER", 0x1p-44}, {"A100", 0x1p-44}};

TEST_ROWS(an_f16_tie_shows_the_exponent_floor, TCEMU_COUNT(floors))
{
    const tcemu_unit *unit = unit_of(floors[row].gpu, "mma", TCEMU_F16);
    experiment run = {.shows = floors[row].gpu,
                      .accumulator = TCEMU_F16,
                      .a = {0x1p-12, 0x1p-24},
                      .b = {0x1p-13, floors[row].smallest_kept * 0x1p24}};
    expect(unit, &run, 0x1p-24);
    run.b[1] /= 2;
    expect(unit, &run, 0);
}

/* The same source, on a V100, with C in f16 and D in f32. */
static const struct {
    const char *shows;
    uint16_t a[TERMS], b[TERMS], c;
    uint32_t d;
} v100_corners[] = {
    {"a zero C cuts no bit off the smallest product", {0x07FF}, {0x0401}, 0, 0x32000FFC},
    {"a subnormal C passes through", {0}, {0}, 0x0001, 0x33800000},
    {"-0 + 0 is +0", {0}, {0}, 0x8000, 0},
    {"a NaN loses its payload", {0x7E01}, {0x3C00}, 0, 0x7FFFFFFF},
    {"infinities of both signs", {0x7C00, 0xFC00}, {0x3C00, 0x3C00}, 0, 0x7FFFFFFF},
    {"infinity times 0", {0x7C00}, {0}, 0, 0x7FFFFFFF},
};

TEST_ROWS(a_v100_gives_its_published_corner_cases, TCEMU_COUNT(v100_corners))
{
    const tcemu_unit *unit = unit_of("V100", "mma.m8n8k4.f32.f16.f16.f16", TCEMU_NO_FORMAT);
    uint32_t d = 1;
    REQUIRE_OK(tcemu_dot(unit, TERMS, v100_corners[row].a, v100_corners[row].b,
                         &v100_corners[row].c, &d, &test_error));
    REQUIRE(d == v100_corners[row].d, "%s: got %" PRIx32, v100_corners[row].shows, d);
}
