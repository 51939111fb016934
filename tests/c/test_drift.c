/* Drift between runs, and its statistics. */
#include "base/random.h"
#include "support/units.h"

#include <math.h>

enum {
    M = 9,
    N = 11,
    K = 70
};

typedef struct operands {
    uint64_t a[M * K], b[K * N], c[M * N];
    tcemu_gemm_args args;
} operands;

/* Numbers of either sign whose exponents lie within `spread` of zero, stored as `format`. */
static void fill(uint64_t *codes, size_t count, tcemu_format format, int spread, uint64_t *seed)
{
    for (size_t i = 0; i < count; i++) {
        int exponent = (int)(tcemu_random_bits(seed) % (uint64_t)(2 * spread + 1)) - spread;
        double value = ldexp((double)(int64_t)tcemu_random_bits(seed), exponent - 63);
        void *place = (char *)codes + i * (size_t)tcemu_format_describe(format)->bytes;
        REQUIRE_OK(tcemu_convert(&value, TCEMU_F64, place, format, 1, TCEMU_NEAREST_EVEN,
                                 TCEMU_OVERFLOW_IEEE, NULL, &test_error));
    }
}

static void draw(operands *data, tcemu_format format, int spread, uint64_t seed)
{
    fill(data->a, TCEMU_COUNT(data->a), format, spread, &seed);
    fill(data->b, TCEMU_COUNT(data->b), format, spread, &seed);
    fill(data->c, TCEMU_COUNT(data->c), TCEMU_F32, spread < 100 ? spread : 100, &seed);
    tcemu_gemm_args_init(&data->args, sizeof data->args);
    data->args.m = M;
    data->args.n = N;
    data->args.k = K;
    data->args.a = (tcemu_matrix){data->a, format, K, 1, 0};
    data->args.b = (tcemu_matrix){data->b, format, 1, K, 0};
    data->args.c = (tcemu_matrix){data->c, TCEMU_F32, N, 1, 0};
}

static tcemu_difference compare(const void *x, const void *y, tcemu_format format, size_t count)
{
    tcemu_difference difference = {.size = sizeof difference};
    REQUIRE_OK(tcemu_compare(x, format, y, format, count, &difference, &test_error));
    return difference;
}

static tcemu_difference error_of(const tcemu_drift *drift, size_t run, tcemu_stage stage)
{
    tcemu_difference difference = {.size = sizeof difference};
    REQUIRE_OK(tcemu_drift_error(drift, run, stage, &difference, &test_error));
    return difference;
}

static const struct {
    tcemu_format format;
    int spread;
} exact_cases[] = {{TCEMU_F16, 3},   {TCEMU_F16, 17},  {TCEMU_BF16, 128}, {TCEMU_E4M3, 8},
                   {TCEMU_E5M2, 16}, {TCEMU_F32, 2},   {TCEMU_F32, 129},  {TCEMU_F64, 0},
                   {TCEMU_F64, 40},  {TCEMU_F64, 520}, {TCEMU_F64, 1025}};

/* The exact model adds product by product, and is itself checked against MPFR. */
TEST_ROWS(the_exact_product_equals_the_exact_model, TCEMU_COUNT(exact_cases))
{
    static operands data;
    double ours[M * N];
    double model[M * N];
    for (uint64_t seed = 0; seed < 4; seed++) {
        draw(&data, exact_cases[row].format, exact_cases[row].spread, seed);
        data.args.d = (tcemu_output){ours, TCEMU_F64, N, 1, 0};
        REQUIRE_OK(tcemu_exact_gemm(&data.args, &test_error));
        data.args.d.data = model;
        REQUIRE_OK(tcemu_gemm(instruction_of("exact", exact_cases[row].format, TCEMU_F64)->unit,
                              &data.args, &test_error));
        for (int i = 0; i < M * N; i++)
            REQUIRE(ours[i] == model[i] || (isnan(ours[i]) && isnan(model[i])),
                    "output %d: %a, not %a", i, ours[i], model[i]);
    }
}

TEST(the_exact_product_survives_cancellation_and_is_rounded_once)
{
    /* 1 + 2^-24 + 2^-200 is just above a tie of f32, which rounding through f64 would miss. */
    const double a[] = {0x1p500, 1, 0x1p-24, 0x1p-100, -0x1p500};
    const double b[] = {0x1p400, 1, 1, 0x1p-100, 0x1p400};
    float d = 0;
    tcemu_gemm_args args;
    tcemu_gemm_args_init(&args, sizeof args);
    args.m = args.n = 1;
    args.k = TCEMU_COUNT(a);
    args.a = (tcemu_matrix){a, TCEMU_F64, 0, 1, 0};
    args.b = (tcemu_matrix){b, TCEMU_F64, 1, 0, 0};
    args.d = (tcemu_output){&d, TCEMU_F32, 0, 0, 0};
    REQUIRE_OK(tcemu_exact_gemm(&args, &test_error));
    ck_assert(d == 0x1.000002p0F);
}

TEST(figures_follow_their_definitions)
{
    const float x[] = {1 + 0x1p-22F, -2 + 0x1p-23F, -0.0F, 0x1p-149F, NAN, INFINITY, 5};
    const float y[] = {1, -2, 0, -0x1p-149F, NAN, 3, 5};
    tcemu_difference found = compare(x, y, TCEMU_F32, TCEMU_COUNT(x));
    ck_assert_uint_eq(found.count, 7);
    ck_assert_uint_eq(found.differing, 4);
    ck_assert_uint_eq(found.nonfinite, 1);
    ck_assert_uint_eq(found.median_ulps, 1);
    ck_assert_uint_eq(found.max_ulps, 2);
    ck_assert(found.max_absolute == 0x1p-22);
    ck_assert(found.bias == 0x1p-23 / 8);
    ck_assert(found.offset == 0x3p-23 / 8);
    ck_assert_double_eq_tol(found.relative, 0x1p-23 * sqrt(5.0 / 30), 1e-20);
}

/* Squares of these leave the range of doubles, and at the top so do the sums and a difference. */
TEST(figures_hold_at_every_scale_of_f64)
{
    for (int exponent = -1074; exponent <= 1020; exponent++) {
        double unit = ldexp(1, exponent);
        const double x[] = {0, 6 * unit, -12 * unit};
        const double y[] = {0, -8 * unit, -6 * unit};
        const double opposite[] = {-12 * unit, 12 * unit};
        tcemu_difference found = compare(x, y, TCEMU_F64, TCEMU_COUNT(x));
        ck_assert_double_eq_tol(found.relative, sqrt(14 * 14 + 6 * 6) / 10, 1e-15);
        ck_assert(found.bias == -8.0 / 14 && found.offset == 8.0 / 14);
        ck_assert(found.max_absolute == 14 * unit);
        for (int i = 0; i < 3; i++)
            ck_assert(fabs(x[i] - y[i]) <= found.atol + found.rtol * fmin(fabs(x[i]), fabs(y[i])));
        found = compare(opposite, opposite + 1, TCEMU_F64, 1);
        ck_assert(found.relative == 2 && found.bias == -2 && found.rtol == 2.1 && found.atol == 0);
    }
    const double x[] = {0x3p-700, 0x1p-400, 0x1p300};
    const double y[] = {0x1p-700, 0x1p-400, 0x1p300};
    tcemu_difference found = compare(x, y, TCEMU_F64, TCEMU_COUNT(x));
    ck_assert(found.relative == 0x1p-999 && found.bias == 0x1p-999);
}

TEST(input_rounding_is_told_from_accumulation)
{
    static operands data;
    tcemu_drift *drift = NULL;
    draw(&data, TCEMU_F32, 2, 1);
    REQUIRE_OK(tcemu_drift_create(&data.args, SIZE_MAX, 0, &drift, &test_error));
    REQUIRE_OK(tcemu_drift_add(drift, instruction_of("exact", TCEMU_F32, TCEMU_F32)->unit,
                               &data.args, NULL));
    REQUIRE_OK(tcemu_drift_add(drift, instruction_of("exact", TCEMU_F16, TCEMU_F32)->unit,
                               &data.args, NULL));
    REQUIRE_OK(tcemu_drift_add(drift, instruction_of("v100", TCEMU_F16, TCEMU_F32)->unit,
                               &data.args, NULL));
    ck_assert_uint_eq(error_of(drift, 0, TCEMU_STAGE_OUTPUT).differing, 0);
    ck_assert(error_of(drift, 0, TCEMU_STAGE_INPUT_ROUNDING).relative == 0);
    ck_assert_uint_gt(error_of(drift, 1, TCEMU_STAGE_INPUT_ROUNDING).differing, M * N / 2);
    ck_assert_uint_eq(error_of(drift, 1, TCEMU_STAGE_ACCUMULATION).differing, 0);
    ck_assert_int_eq(error_of(drift, 1, TCEMU_STAGE_OUTPUT).format, TCEMU_F16);
    ck_assert(error_of(drift, 2, TCEMU_STAGE_INPUT_ROUNDING).relative ==
              error_of(drift, 1, TCEMU_STAGE_INPUT_ROUNDING).relative);
    ck_assert(error_of(drift, 2, TCEMU_STAGE_ACCUMULATION).bias < 0);
    tcemu_drift_free(drift);
}

TEST_ROWS(a_sample_has_the_bits_of_the_whole_product, 6)
{
    static const size_t limits[] = {1, 2, 10, 50, 98, 99};
    static operands data;
    float d[M * N];
    const tcemu_unit *unit = instruction_of("h100", TCEMU_BF16, TCEMU_F32)->unit;
    draw(&data, TCEMU_BF16, 4, 2);
    data.args.d = (tcemu_output){d, TCEMU_F32, 1, M, 0};
    REQUIRE_OK(tcemu_gemm(unit, &data.args, &test_error));

    tcemu_drift *drift = NULL;
    tcemu_difference between = {.size = sizeof between};
    REQUIRE_OK(tcemu_drift_create(&data.args, limits[row], 7, &drift, &test_error));
    REQUIRE_OK(tcemu_drift_add(drift, unit, &data.args, &test_error));
    REQUIRE_OK(tcemu_drift_add_observed(drift, &(tcemu_matrix){d, TCEMU_F32, 1, M, 0}, NULL));
    REQUIRE_OK(tcemu_drift_between(drift, 0, 1, TCEMU_STAGE_OUTPUT, &between, &test_error));
    ck_assert_uint_eq(between.differing, 0);
    ck_assert_uint_le(between.count, limits[row]);
    ck_assert_uint_gt(between.count, limits[row] / 2);
    REQUIRE_FAILS(tcemu_drift_error(drift, 1, TCEMU_STAGE_ACCUMULATION, &between, &test_error),
                  TCEMU_INVALID, "was observed");
    tcemu_drift_free(drift);
}

static bool cancel(void *context, double fraction_done)
{
    (void)context;
    (void)fraction_done;
    return false;
}

TEST(bad_requests_are_refused)
{
    static operands data;
    tcemu_drift *drift = NULL;
    const tcemu_unit *unit = instruction_of("t4", TCEMU_F16, TCEMU_F32)->unit;
    draw(&data, TCEMU_F16, 2, 3);
    tcemu_gemm_args args = data.args;
    REQUIRE_FAILS(tcemu_drift_create(&args, 0, 0, &drift, &test_error), TCEMU_INVALID, "samples");
    args.progress = cancel;
    REQUIRE_FAILS(tcemu_drift_create(&args, 9, 0, &drift, &test_error), TCEMU_CANCELLED, "cancel");
    args.b.data = NULL;
    REQUIRE_FAILS(tcemu_drift_create(&args, 9, 0, &drift, &test_error), TCEMU_INVALID, "B is NULL");
    args.n = 0;
    REQUIRE_FAILS(tcemu_drift_create(&args, 9, 0, &drift, &test_error), TCEMU_INVALID, "empty");

    REQUIRE_OK(tcemu_drift_create(&data.args, 9, 0, &drift, &test_error));
    args = data.args;
    args.k--;
    REQUIRE_FAILS(tcemu_drift_add(drift, unit, &args, &test_error), TCEMU_INVALID, "shape");
    args = data.args;
    args.d.format = (tcemu_format)99;
    REQUIRE_FAILS(tcemu_drift_add(drift, unit, &args, &test_error), TCEMU_INVALID, "format");
    tcemu_difference difference = {.size = sizeof difference};
    REQUIRE_FAILS(tcemu_drift_error(drift, 0, TCEMU_STAGE_OUTPUT, &difference, &test_error),
                  TCEMU_INVALID, "no run 0");
    tcemu_drift_free(drift);
}
