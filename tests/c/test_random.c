/* The random operators. Their values are held against a card's in validate/recordings/pytorch. */
#include "ops/random/philox.h"
#include "support/tensors.h"

enum {
    LENGTH = 2600
};

static const tcemu_format formats[] = {TCEMU_F32, TCEMU_F16, TCEMU_BF16, TCEMU_F64};

static tcemu_op_choice plan_of(const tcemu_op_kind *kind, const char *name, const char *value)
{
    tcemu_op_choice choice = {0};
    tcemu_op_plan_init(kind, &choice.plan);
    REQUIRE_OK(tcemu_op_plan_set(&choice.plan, name, value, &test_error));
    return choice;
}

/* The known answers that come with Random123, the library of Philox's authors. */
TEST(philox_gives_its_known_answers)
{
    const philox_block found[] = {
        philox(0, 0, 0), philox(UINT64_MAX, UINT64_MAX, UINT64_MAX),
        philox(0x299f31d0a4093822, 0x0370734413198a2e, 0x85a308d3243f6a88)};
    const philox_block wanted[] = {{{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
                                   {{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
                                   {{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}}};
    REQUIRE(!memcmp(found, wanted, sizeof found), "a block differs");
}

/* The counter passes 2^32, and 300 threads fill no whole vector. */
TEST(elements_take_the_words_of_a_grid_stride_loop)
{
    tcemu_op_choice choice = plan_of(tcemu_random_integers_kind(), "threads", "300");
    const uint64_t seed = 0x123456789abcdef, counter = UINT32_MAX;
    for (size_t k = 0; tcemu_kernel_name(k); k++) {
        int64_t values[LENGTH];
        tcemu_generator generator = {seed, 4 * counter};
        const tcemu_random_integers_args args = {
            .size = sizeof args, values, LENGTH, .element_bytes = 8, .generator = &generator};
        const tcemu_context context = {.size = sizeof context, .kernel = tcemu_kernel_name(k)};
        REQUIRE_OK(tcemu_random_integers(&choice, &args, &context, &test_error));
        for (size_t i = 0; i < LENGTH; i++)
            REQUIRE(values[i] == philox(seed, i % 300, counter + i / 1200).word[i / 300 % 4],
                    "%s, element %zu", context.kernel, i);
        REQUIRE(generator.offset == 4 * (counter + 3), "three rounds were drawn");
    }
}

TEST(each_card_has_its_own_grid)
{
    static const char *const cards[][2] = {
        {"v100", "163840"}, {"t4", "40960"}, {"a100", "221184"}, {"h100", "270336"}};
    for (size_t i = 0; i < TCEMU_COUNT(cards); i++) {
        tcemu_card *card;
        REQUIRE_OK(tcemu_card_create(cards[i][0], &card, &test_error));
        const tcemu_random_args args = {.size = sizeof args,
                                        .y = vector_of(NULL, TCEMU_F32, 1000000)};
        tcemu_op_choice choice;
        char threads[TCEMU_VALUE_SIZE];
        REQUIRE_OK(tcemu_random_choose(card, NULL, &args, &choice, &test_error));
        REQUIRE_OK(tcemu_op_plan_get(&choice.plan, "threads", threads, &test_error));
        REQUIRE(!strcmp(threads, cards[i][1]), "%s has %s threads", cards[i][0], threads);
        tcemu_card_free(card);
    }
}

TEST_ROWS(every_kernel_draws_the_same_values, (TCEMU_BERNOULLI + 1) * TCEMU_COUNT(formats))
{
    tcemu_format format = formats[row % 4];
    tcemu_op_choice choice = plan_of(tcemu_random_kind(), "words", format == TCEMU_F64 ? "2" : "1");
    static double values[2][LENGTH];
    for (size_t k = 0; tcemu_kernel_name(k); k++) {
        tcemu_generator generator = {(uint64_t)row, 8};
        const tcemu_random_args args = {.size = sizeof args,
                                        vector_of(values[k > 0], format, LENGTH - 1),
                                        (tcemu_distribution)(row / 4),
                                        {0.3, 1.7},
                                        .generator = &generator};
        const tcemu_context context = {.size = sizeof context, .kernel = tcemu_kernel_name(k)};
        REQUIRE_OK(tcemu_random(&choice, &args, &context, &test_error));
        REQUIRE(k == 0 || !memcmp((char *)values[0], (char *)values[1], sizeof values[0]),
                "%s differs", context.kernel);
    }
}

TEST_ROWS(dropout_deals_adjacent_words_to_a_thread, 3)
{
    static const char *const names[] = {"2", "4", "8"};
    const size_t vector = 2U << row, threads = 256, blocks = (vector + 3) / 4;
    tcemu_op_choice choice = plan_of(tcemu_dropout_kind(), "vector", names[row]);
    for (size_t k = 0; tcemu_kernel_name(k); k++) {
        float x[LENGTH];
        uint8_t mask[LENGTH];
        for (size_t i = 0; i < LENGTH; i++)
            x[i] = (float)i;
        tcemu_generator generator = {5, 0};
        const tcemu_tensor values = vector_of(x, TCEMU_F32, LENGTH);
        const tcemu_dropout_args args = {.size = sizeof args,
                                         values,
                                         values,
                                         vector_of(mask, TCEMU_U8, LENGTH),
                                         0.25,
                                         .generator = &generator};
        const tcemu_context context = {.size = sizeof context, .kernel = tcemu_kernel_name(k)};
        REQUIRE_OK(tcemu_dropout(&choice, &args, &context, &test_error));
        for (size_t i = 0; i < LENGTH; i++) {
            size_t group = i / vector, place = i % vector;
            philox_block block = philox(5, group % threads, group / threads * blocks + place / 4);
            bool kept = philox_uniform(block.word[place % 4]) < 0.25f;
            REQUIRE(mask[i] == kept && x[i] == (float)(4 * i * kept), "%s, %zu", context.kernel, i);
        }
    }
}

TEST(a_tensor_that_is_too_long_draws_as_its_halves_would)
{
    tcemu_op_choice choice = plan_of(tcemu_random_kind(), "launch_limit", "600");
    float whole[1001], halves[1001];
    tcemu_generator generator = {9, 0}, skipped = {9, 4};
    tcemu_random_args args = {.size = sizeof args,
                              vector_of(whole, TCEMU_F32, 1001),
                              TCEMU_UNIFORM,
                              {0, 1},
                              .generator = &generator};
    REQUIRE_OK(tcemu_random(&choice, &args, NULL, &test_error));
    args.generator = &skipped;
    for (size_t half = 0; half < 2; half++) {
        args.y = vector_of(halves + 500 * half, TCEMU_F32, 500 + half);
        REQUIRE_OK(tcemu_random(&choice, &args, NULL, &test_error));
    }
    REQUIRE(!memcmp((char *)whole, (char *)halves, sizeof whole), "the values differ");
    REQUIRE(generator.offset == skipped.offset, "the offsets differ");
}

TEST(equal_keys_are_shuffled_too)
{
    tcemu_op_choice choice = plan_of(tcemu_permutation_kind(), "key_bits", "1");
    int64_t values[LENGTH];
    tcemu_generator generator = {1, 0};
    const tcemu_permutation_args args = {.size = sizeof args, values, LENGTH, &generator};
    REQUIRE_OK(tcemu_permutation(&choice, &args, NULL, &test_error));
    bool seen[LENGTH] = {0};
    size_t falls = 0;
    for (size_t i = 0; i < LENGTH; i++) {
        REQUIRE(values[i] >= 0 && values[i] < LENGTH && !seen[values[i]], "element %zu", i);
        seen[values[i]] = true;
        falls += i > 0 && values[i] < values[i - 1];
    }
    REQUIRE(falls > LENGTH / 3, "only %zu values are below the one before", falls);
}

TEST(sampling_never_picks_a_category_without_weight)
{
    tcemu_op_choice choice = plan_of(tcemu_multinomial_kind(), "sum_threads", "32");
    float weights[] = {0, 6, 0, 2, 0}, sums[] = {0, 0.75f, 0.75f, 0.875f, 0.875f};
    int64_t choices[LENGTH];
    tcemu_generator generator = {2, 0};
    tcemu_multinomial_args args = {
        .size = sizeof args,
        {.data = weights, .format = TCEMU_F32, .rank = 2, .shape = {1, 5}},
        .choices = choices,
        .samples = LENGTH,
        .generator = &generator};
    REQUIRE_OK(tcemu_multinomial(&choice, &args, NULL, &test_error));
    REQUIRE(weights[1] == 0.75f && weights[3] == 0.25f, "the row was not divided by its sum");
    args.running_sums = args.weights;
    args.running_sums.data = sums;
    REQUIRE_OK(tcemu_multinomial(&choice, &args, NULL, &test_error));
    for (size_t i = 0; i < LENGTH; i++)
        REQUIRE(choices[i] == (philox_uniform(philox(2, i, 0).word[0]) <= 0.75f ? 1 : 3), "%zu", i);
    sums[4] = 0;
    REQUIRE_FAILS(tcemu_multinomial(&choice, &args, NULL, &test_error), TCEMU_INVALID, "positive");
}

TEST(bad_arguments_are_refused_and_leave_the_generator)
{
    tcemu_op_choice choice = plan_of(tcemu_random_kind(), "threads", "256");
    float y[4];
    tcemu_generator generator = {0, 2};
    const tcemu_random_args good = {.size = sizeof good,
                                    vector_of(y, TCEMU_F32, 4),
                                    TCEMU_NORMAL,
                                    {0, 1},
                                    .generator = &generator};
    REQUIRE_FAILS(tcemu_random(&choice, &good, NULL, &test_error), TCEMU_INVALID, "multiple of 4");
    generator.offset = 0;
    tcemu_random_args args = good;
    args.generator = NULL;
    REQUIRE_FAILS(tcemu_random(&choice, &args, NULL, &test_error), TCEMU_INVALID, "missing");
    args = good, args.parameters[1] = -1;
    REQUIRE_FAILS(tcemu_random(&choice, &args, NULL, &test_error), TCEMU_INVALID, "deviation");
    args = good, args.y.format = TCEMU_S32;
    REQUIRE_FAILS(tcemu_random(&choice, &args, NULL, &test_error), TCEMU_UNSUPPORTED, "takes only");
    args = good, args.probabilities = good.y;
    REQUIRE_FAILS(tcemu_random(&choice, &args, NULL, &test_error), TCEMU_INVALID, "Bernoulli");
    choice = plan_of(tcemu_random_kind(), "vector", "4");
    REQUIRE_FAILS(tcemu_random(&choice, &good, NULL, &test_error), TCEMU_INVALID, "vector=1");
    REQUIRE(generator.offset == 0, "the generator moved");
}
