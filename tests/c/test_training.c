/* Sums by index, rescaling and the optimisers. Their values are held against a card's in
 * validate/recordings/pytorch. */
#include "ops/floats.h"
#include "ops/random/philox.h"
#include "support/tensors.h"

#include <math.h>

enum {
    ROWS = 5,
    TERMS = 200,
    WIDTH = 531,
    LENGTH = 9001
};

static const tcemu_format formats[] = {TCEMU_F32, TCEMU_F16, TCEMU_BF16};

static tcemu_tensor matrix_of(void *data, tcemu_format format, size_t rows, size_t width)
{
    return (tcemu_tensor){.data = data, .format = format, .rank = 2, .shape = {rows, width}};
}

/* From 0 to 2, with a few infinities and subnormals. */
static void fill(void *data, tcemu_format format, size_t count, uint64_t seed)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t word = philox(seed, i, 0).word[0];
        float scale = word % 4001 == 0 ? INFINITY : word % 101 == 0 ? 0x1p-130f : 2;
        tcemu_store_float(data, (ptrdiff_t)i, format, philox_uniform(word) * scale);
    }
}

static void sum_as_h100(tcemu_index_sum_args *args, const tcemu_context *context)
{
    tcemu_card *card;
    tcemu_op_choice choice;
    REQUIRE_OK(tcemu_card_create("h100", &card, &test_error));
    REQUIRE_OK(tcemu_index_sum_choose(card, NULL, args, &choice, &test_error));
    REQUIRE_OK(tcemu_index_sum(&choice, args, context, &test_error));
    tcemu_card_free(card);
}

TEST_ROWS(every_kernel_sums_alike, (TCEMU_BAG_GRADIENT + 1) * TCEMU_COUNT(formats))
{
    tcemu_format format = formats[row % 3];
    static float x[TERMS * WIDTH], y[2][ROWS * WIDTH];
    int64_t targets[TERMS];
    fill(x, format, TCEMU_COUNT(x), 1);
    for (size_t i = 0; i < TERMS; i++)
        targets[i] = (int64_t)(philox(2, i, 0).word[0] % (ROWS + 1)) - 1;
    for (size_t k = 0; tcemu_kernel_name(k); k++) {
        fill(y[k > 0], format, TCEMU_COUNT(y[0]), 3);
        tcemu_index_sum_args args = {.size = sizeof args,
                                     matrix_of(x, format, TERMS, WIDTH),
                                     matrix_of(y[k > 0], format, ROWS, WIDTH),
                                     TERMS,
                                     targets,
                                     .use = (tcemu_index_sum_use)(row / 3),
                                     .slice = 1};
        if (args.use == TCEMU_BAG_GRADIENT)
            args.weights = vector_of(x, format, TERMS);
        const tcemu_context context = {
            .size = sizeof context, (int)k + 1, .kernel = tcemu_kernel_name(k)};
        sum_as_h100(&args, &context);
        REQUIRE(k == 0 || !memcmp((char *)y[0], (char *)y[1], sizeof y[0]), "%s differs",
                context.kernel);
    }
}

TEST(the_order_of_atomics_matters_only_where_a_sum_is_rounded)
{
    static const struct {
        float start, terms[3], sum;
        bool matters;
    } cases[] = {
        {0, {0.1f, 0, 0.3f}, 0.1f + 0.3f, false},
        {5, {1, 0.25f, -7}, -0.75f, false},
        {0x1p24f, {1, 1, 0}, 0x1p24f, true},
        {0, {0x1p127f, 0x1p127f, -0x1p127f}, INFINITY, true},
        {0, {0x1p-127f, 0x1p-127f, 0x1p-127f}, 0, true},
    };
    for (size_t i = 0; i < TCEMU_COUNT(cases); i++) {
        float x[3], y = cases[i].start;
        memcpy(x, cases[i].terms, sizeof x);
        bool matters = !cases[i].matters;
        tcemu_index_sum_args args = {.size = sizeof args,
                                     matrix_of(x, TCEMU_F32, 3, 1),
                                     matrix_of(&y, TCEMU_F32, 1, 1),
                                     3,
                                     (const int64_t[]){0, 0, 0},
                                     .order_matters = &matters};
        sum_as_h100(&args, NULL);
        REQUIRE(y == cases[i].sum && matters == cases[i].matters, "case %zu", i);
    }
}

TEST_ROWS(every_kernel_steps_alike, (TCEMU_ADAMW + 1) * TCEMU_COUNT(formats))
{
    tcemu_format format = formats[row % 3];
    tcemu_op_choice choice = {0};
    tcemu_op_plan_init(tcemu_optimiser_step_kind(), &choice.plan);
    REQUIRE_OK(tcemu_op_plan_set(&choice.plan, "unfused_decay", "5", &test_error));
    REQUIRE_OK(tcemu_op_plan_set(&choice.plan, "unfused_update", "7", &test_error));
    static float held[2][5][LENGTH];
    float scale = 3;
    for (size_t k = 0; tcemu_kernel_name(k); k++) {
        tcemu_tensor x[5];
        for (size_t i = 0; i < 5; i++) {
            x[i] = vector_of(held[k > 0][i], format, LENGTH);
            fill(x[i].data, format, LENGTH, i);
        }
        const tcemu_optimiser_step_args args = {.size = sizeof args,
                                                (tcemu_optimiser)(row / 3),
                                                x[0],
                                                x[1],
                                                x[2],
                                                x[3],
                                                x[4],
                                                {.data = &scale, .format = TCEMU_F32},
                                                .lr = 0.3,
                                                .weight_decay = 0.1,
                                                .momentum = 0.9,
                                                .nesterov = true,
                                                .beta1 = 0.9,
                                                .beta2 = 0.99,
                                                .eps = 1e-8,
                                                .step = 3};
        const tcemu_context context = {
            .size = sizeof context, (int)k + 1, .kernel = tcemu_kernel_name(k)};
        REQUIRE_OK(tcemu_optimiser_step(&choice, &args, &context, &test_error));
        REQUIRE(k == 0 || !memcmp((char *)held[0], (char *)held[1], sizeof held[0]), "%s differs",
                context.kernel);
    }
}

TEST(rescaling_finds_an_infinity_in_any_place)
{
    tcemu_op_choice choice = {0};
    tcemu_op_plan_init(tcemu_rescale_kind(), &choice.plan);
    static float x[LENGTH], y[LENGTH];
    static uint8_t mask[LENGTH];
    for (size_t k = 0; tcemu_kernel_name(k); k++) {
        for (size_t i = 0; i < LENGTH; i++)
            x[i] = (float)i, mask[i] = i % 3 != 1;
        float found = 0;
        const tcemu_rescale_args args = {.size = sizeof args,
                                         vector_of(x, TCEMU_F32, LENGTH),
                                         vector_of(y, TCEMU_F32, LENGTH),
                                         vector_of(mask, TCEMU_U8, LENGTH),
                                         0.5,
                                         {.data = &found, .format = TCEMU_F32}};
        const tcemu_context context = {.size = sizeof context, .kernel = tcemu_kernel_name(k)};
        REQUIRE_OK(tcemu_rescale(&choice, &args, &context, &test_error));
        for (size_t i = 0; i < LENGTH; i++)
            REQUIRE(y[i] == (mask[i] ? x[i] / 2 : 0), "%s, element %zu", context.kernel, i);
        REQUIRE(found == 0, "all are finite");
        x[LENGTH - 1 - 3000 * k] = -INFINITY;
        REQUIRE_OK(tcemu_rescale(&choice, &args, &context, &test_error));
        REQUIRE(found == 1, "%s missed the infinity", context.kernel);
    }
}

TEST(bad_arguments_are_refused)
{
    float x[2] = {1, 2}, y[2] = {0};
    tcemu_op_choice choice = {0};
    tcemu_op_plan_init(tcemu_index_sum_kind(), &choice.plan);
    const tcemu_index_sum_args good = {.size = sizeof good,
                                       matrix_of(x, TCEMU_F32, 2, 1),
                                       matrix_of(y, TCEMU_F32, 2, 1),
                                       2,
                                       .targets = (const int64_t[]){0, 1}};
    tcemu_index_sum_args args = good;
    args.targets = (const int64_t[]){0, 2};
    REQUIRE_FAILS(tcemu_index_sum(&choice, &args, NULL, &test_error), TCEMU_INVALID, "index 2");
    args = good, args.sources = (const int64_t[]){0, -3};
    REQUIRE_FAILS(tcemu_index_sum(&choice, &args, NULL, &test_error), TCEMU_INVALID, "index -3");
    args = good, args.targets = NULL;
    REQUIRE_FAILS(tcemu_index_sum(&choice, &args, NULL, &test_error), TCEMU_INVALID, "missing");
    args = good, args.y.data = x;
    REQUIRE_FAILS(tcemu_index_sum(&choice, &args, NULL, &test_error), TCEMU_INVALID, "overlaps");
    REQUIRE_OK(tcemu_op_plan_set(&choice.plan, "lanes", "3", &test_error));
    REQUIRE_FAILS(tcemu_index_sum(&choice, &good, NULL, &test_error), TCEMU_INVALID,
                  "power of two");
    REQUIRE(y[0] == 0 && y[1] == 0, "y was written");

    tcemu_op_plan_init(tcemu_optimiser_step_kind(), &choice.plan);
    tcemu_optimiser_step_args step = {.size = sizeof step,
                                      TCEMU_ADAM,
                                      vector_of(x, TCEMU_F32, 2),
                                      .gradient = vector_of(y, TCEMU_F32, 2)};
    REQUIRE_FAILS(tcemu_optimiser_step(&choice, &step, NULL, &test_error), TCEMU_INVALID, "Adam");
    step.gradient.shape[0] = 1;
    REQUIRE_FAILS(tcemu_optimiser_step(&choice, &step, NULL, &test_error), TCEMU_INVALID, "shape");
}
