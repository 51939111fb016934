/* The pointwise operator and the math functions. tests/python holds their values against a card's.
 */
#include "base/random.h"
#include "math/functions.h"
#include "ops/floats.h"
#include "ops/pointwise/list.h"
#include "support/tensors.h"

#include <math.h>

enum {
    LENGTH = 601,
    ROWS = 37,
    WIDTH = 1031
};

static uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* A third each of any bits, special values and ordinary ones. */
static void fill(void *data, tcemu_format format, size_t count, uint64_t seed)
{
    static const float special[] = {0,  -0.0F,     1,        -1,        0.5F, 3,
                                    -3, 0x1p-140F, INFINITY, -INFINITY, NAN};
    size_t width = format == TCEMU_F32 ? 4 : 2;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = tcemu_random_bits(&seed);
        uint64_t kind = (bits >> 32) % 3;
        float value =
            kind == 1 ? special[bits % TCEMU_COUNT(special)] : (float)(int32_t)bits * 0x1p-28F;
        tcemu_store_float(data, (ptrdiff_t)i, format, value);
        if (kind == 0)
            memcpy((char *)data + i * width, &bits, width);
    }
}

static tcemu_status choose_for(const char *gpu, const tcemu_pointwise_args *args,
                               tcemu_op_choice *choice)
{
    tcemu_card *card;
    REQUIRE_OK(tcemu_card_create(gpu, &card, &test_error));
    tcemu_status status = tcemu_pointwise_choose(card, NULL, args, choice, &test_error);
    tcemu_card_free(card);
    return status;
}

static int count_inputs(const char *names)
{
    int count = 1;
    for (; *names; names++)
        count += *names == ',';
    return count;
}

TEST_ROWS(every_kernel_computes_every_formula_alike, 3)
{
    const tcemu_format format = (tcemu_format[]){TCEMU_F32, TCEMU_F16, TCEMU_BF16}[row];
    static float x[4][LENGTH];
    static uint32_t y[2][LENGTH];
    for (size_t n = 0; n < 4; n++)
        fill(x[n], format, LENGTH, n);
    tcemu_op_choice choice = {0};
    tcemu_op_plan_init(tcemu_pointwise_kind(), &choice.plan);
    const char *input_names;
    for (size_t f = 0; tcemu_pointwise_formula(f, &input_names); f++) {
        tcemu_pointwise_args args = {
            .size = sizeof args, .formula = tcemu_pointwise_formula(f, NULL), .numbers[4] = 0.7};
        tcemu_tensor *inputs[] = {&args.a, &args.b, &args.c, &args.d};
        for (int n = 0; n < 4 && n < count_inputs(input_names); n++)
            *inputs[n] = vector_of(x[n], format, LENGTH);
        for (size_t k = 0; tcemu_kernel_name(k); k++) {
            const tcemu_context context = {.size = sizeof context, .kernel = tcemu_kernel_name(k)};
            args.y = vector_of(y[k > 0], format, LENGTH);
            REQUIRE_OK(tcemu_pointwise(&choice, &args, &context, &test_error));
            for (size_t i = 0; k && i < LENGTH; i++)
                REQUIRE(y[0][i] == y[1][i], "word %zu of %s is %08x on %s, not %08x", i,
                        args.formula, y[1][i], context.kernel, y[0][i]);
        }
    }
}

/* Vector kernels work on a long row's own memory, up to the first NaN that they make. */
TEST_ROWS(every_kernel_takes_long_rows_alike_in_any_formats, 9)
{
    enum {
        TALL = 3,
        COUNT = TALL * LENGTH
    };
    static const char *const formulas[] = {"cast", "add", "clamp", "div", "lerp", "sigmoid"};
    static const tcemu_format formats[] = {TCEMU_F32, TCEMU_F16, TCEMU_BF16};
    const tcemu_format from = formats[row % 3], to = formats[row / 3];
    static float x[COUNT], y[2][COUNT], column[TALL];
    fill(x, from, COUNT, 1);
    for (ptrdiff_t i = 0; i < COUNT; i++) {
        if (isnan(tcemu_load_float(x, i, from)) && i / 100 != 8)
            tcemu_store_float(x, i, from, 0x1.01p0F + (float)i / 128);
    }
    for (ptrdiff_t i = 0; i < TALL; i++)
        tcemu_store_float(column, i, from, 0.3F + (float)i);
    tcemu_op_choice choice = {0};
    tcemu_op_plan_init(tcemu_pointwise_kind(), &choice.plan);
    for (size_t f = 0; f < TCEMU_COUNT(formulas); f++) {
        for (size_t k = 0; tcemu_kernel_name(k); k++) {
            const tcemu_context context = {.size = sizeof context, .kernel = tcemu_kernel_name(k)};
            tcemu_pointwise_args args = {
                .size = sizeof args,
                .formula = formulas[f],
                .a = {from == to ? y[k > 0] : x, from, 2, .shape = {TALL, LENGTH}},
                .y = {y[k > 0], to, 2, .shape = {TALL, LENGTH}},
                .numbers[2] = 2.7};
            if (f && f + 1 < TCEMU_COUNT(formulas))
                args.b = (tcemu_tensor){column, from, 2, .shape = {TALL, 1}};
            memcpy(y[k > 0], x, sizeof x);
            REQUIRE_OK(tcemu_pointwise(&choice, &args, &context, &test_error));
            for (size_t i = 0; k && i < COUNT; i++)
                REQUIRE(bits_of(y[0][i]) == bits_of(y[1][i]), "word %zu of %s differs on %s", i,
                        args.formula, context.kernel);
        }
    }
}

TEST(tensors_may_repeat_run_backwards_and_be_overwritten)
{
    static float x[ROWS * WIDTH], y[ROWS * WIDTH], scales[ROWS], shifts[WIDTH];
    fill(x, TCEMU_F32, TCEMU_COUNT(x), 1);
    fill(scales, TCEMU_F32, ROWS, 2);
    fill(shifts, TCEMU_F32, WIDTH, 3);
    memcpy(y, x, sizeof y);
    const tcemu_tensor transposed = {y, TCEMU_F32, 2, {WIDTH, ROWS}, .strides = {1, WIDTH}};
    const tcemu_pointwise_args args = {
        .size = sizeof args,
        .formula = "add",
        .a = {&shifts[WIDTH - 1], TCEMU_F32, 2, {WIDTH, 1}, .strides = {-1, 1}},
        .b = transposed,
        .c = vector_of(scales, TCEMU_F32, ROWS),
        .y = transposed,
    };
    tcemu_op_choice choice;
    REQUIRE_OK(choose_for("h100", &args, &choice));
    REQUIRE_OK(tcemu_pointwise(&choice, &args, NULL, &test_error));
    for (size_t i = 0; i < TCEMU_COUNT(x); i++) {
        float expected = fmaf(scales[i / WIDTH], x[i], shifts[WIDTH - 1 - i % WIDTH]);
        REQUIRE(bits_of(y[i]) == bits_of(tcemu_card_nan(expected)), "element %zu differs", i);
    }
}

/* A large tensor of 16 bits goes through a table, and each of its rows alone does not. */
TEST_ROWS(a_table_gives_what_the_formula_does, 5)
{
    static const char *const formulas[] = {"silu", "softshrink", TCEMU_SLOPE_FORMULAS};
    enum {
        TALL = 130
    };
    const tcemu_format format = row % 2 ? TCEMU_F16 : TCEMU_BF16;
    static uint16_t x[TALL][WIDTH], whole[TALL][WIDTH - 1], by_row[TALL][WIDTH - 1];
    fill(x, format, (size_t)TALL * WIDTH, 1);
    tcemu_pointwise_args args = {
        .size = sizeof args,
        .formula = formulas[row],
        .a = {&x[0][WIDTH - 1], format, 2, {TALL, WIDTH - 1}, .strides = {WIDTH, -1}},
        .y = {whole, format, 2, .shape = {TALL, WIDTH - 1}},
        .numbers[1] = 0.5};
    if (row >= 2)
        args.b = (tcemu_tensor){x, format, 2, {TALL, WIDTH - 1}, .strides = {WIDTH, 1}};
    tcemu_op_choice choice;
    REQUIRE_OK(choose_for("h100", &args, &choice));
    REQUIRE_OK(tcemu_pointwise(&choice, &args, NULL, &test_error));
    args.a.shape[0] = args.b.shape[0] = args.y.shape[0] = 1;
    for (size_t i = 0; i < TALL; i++) {
        args.a.data = &x[i][WIDTH - 1];
        args.b.data = row >= 2 ? x[i] : NULL;
        args.y.data = by_row[i];
        REQUIRE_OK(tcemu_pointwise(&choice, &args, NULL, &test_error));
    }
    REQUIRE(!memcmp(whole, by_row, sizeof whole), "the table differs");
}

static float result_under(const char *formula, float x, double b, double c, const char *parameter,
                          const char *value)
{
    tcemu_pointwise_args args = {.size = sizeof args, .formula = formula, .numbers = {0, b, c}};
    args.a = args.y = vector_of(&x, TCEMU_F32, 1);
    tcemu_op_choice choice;
    REQUIRE_OK(choose_for("h100", &args, &choice));
    if (parameter)
        REQUIRE_OK(tcemu_op_plan_set(&choice.plan, parameter, value, &test_error));
    REQUIRE_OK(tcemu_pointwise(&choice, &args, NULL, &test_error));
    return x;
}

TEST(the_plan_sets_the_roundings)
{
    const double near_one = 1 + 0x1p-13;
    REQUIRE(result_under("add", -1, near_one, near_one, NULL, NULL) == 0x1p-12F + 0x1p-26F,
            "fused");
    REQUIRE(result_under("add", -1, near_one, near_one, "fuses", "false") == 0x1p-12F, "not fused");
    REQUIRE(result_under("div", 5, 3, 0, NULL, NULL) == 0x1.aaaaacp+0F, "by the reciprocal");
    REQUIRE(result_under("div", 5, 3, 0, "divides_by_reciprocal", "false") == 0x1.aaaaaap+0F,
            "divided");
    REQUIRE(isnan(result_under("pow", -INFINITY, 0.5, 0, NULL, NULL)), "a root");
    REQUIRE(result_under("pow", -INFINITY, 0.5, 0, "power", "general") == INFINITY, "a power");
}

TEST(bad_arguments_are_refused)
{
    float x[8] = {0};
    const tcemu_pointwise_args good = {.size = sizeof good,
                                       "silu",
                                       vector_of(x, TCEMU_F32, 4),
                                       .y = vector_of(x + 4, TCEMU_F32, 4)};
    tcemu_op_choice choice;
    REQUIRE_FAILS(choose_for("mi300x", &good, &choice), TCEMU_UNSUPPORTED, "NVIDIA");
    REQUIRE_OK(choose_for("a100", &good, &choice));
    tcemu_pointwise_args args;
#define REFUSES(change, status, words)                                                             \
    (args = good, (change),                                                                        \
     REQUIRE_FAILS(tcemu_pointwise(&choice, &args, NULL, &test_error), status, words))
    REFUSES(args.formula = NULL, TCEMU_INVALID, "formula is missing");
    REFUSES(args.formula = "swish", TCEMU_INVALID, "no pointwise formula 'swish'");
    REFUSES(args.b = args.a, TCEMU_INVALID, "too many for silu(x)");
    REFUSES(args.a.shape[0] = 3, TCEMU_INVALID, "does not repeat");
    REFUSES(args.a.format = TCEMU_F64, TCEMU_UNSUPPORTED, "f64");
    REFUSES(args.a.data = x + 1, TCEMU_INVALID, "overlap");
    REFUSES(args.y = (tcemu_tensor){0}, TCEMU_INVALID, "y is missing");

    REQUIRE_FAILS(tcemu_math("silu", &good.a, NULL, &good.y, NULL, &test_error), TCEMU_INVALID,
                  "no math function");
    REQUIRE_FAILS(tcemu_math("powf", &good.a, NULL, &good.y, NULL, &test_error), TCEMU_INVALID,
                  "takes x and y");
    REQUIRE_FAILS(tcemu_math("expf", NULL, NULL, &good.y, NULL, &test_error), TCEMU_INVALID,
                  "takes x alone");
}

/* The H100's checksum of [1, 2) in validate/recordings/math, for builds that run no Python. */
TEST(a_binade_of_ex2_is_the_cards)
{
    enum {
        PIECE = 1 << 14
    };
    static uint32_t codes[PIECE];
    const tcemu_tensor piece = vector_of(codes, TCEMU_F32, PIECE);
    uint64_t sum = 0;
    for (uint32_t first = 0; first < 1U << 23; first += PIECE) {
        for (uint32_t i = 0; i < PIECE; i++)
            codes[i] = 127U << 23 | (first + i);
        REQUIRE_OK(tcemu_math("ex2.approx.ftz.f32", &piece, NULL, &piece, NULL, &test_error));
        for (uint32_t i = 0; i < PIECE; i++)
            sum += (uint64_t)codes[i] * (2 * (first + i) + 1);
    }
    REQUIRE(sum == UINT64_C(0x7514E0E917AB950E), "the checksum is %" PRIx64, sum);
}
