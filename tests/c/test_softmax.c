/* Softmax and the losses under any plan. The card's recordings check the orders themselves. */
#include "base/random.h"
#include "ops/floats.h"
#include "ops/softmax/plans.h"
#include "support/harness.h"

#include <math.h>

enum {
    ROWS = 3,
    LONGEST = 300,
    MOST = ROWS * LONGEST
};

static int below(uint64_t *random, int limit)
{
    return (int)(tcemu_random_bits(random) % (uint64_t)limit);
}

static tcemu_op_choice any_plan(uint64_t *random)
{
    tcemu_softmax_plan plan = {0};
    plan.threads = 1 << below(random, 8);
    plan.vector = 1 + below(random, 8);
    plan.aligns = plan.threads >= plan.vector && below(random, 2);
    plan.misalignment = below(random, 16);
    plan.tree = (tcemu_block_tree)below(random, 3);
    tcemu_op_choice choice = {0};
    tcemu_op_plan_write(&tcemu_softmax_plans, &plan, &choice.plan);
    return choice;
}

TEST(any_plan_shares_equal_elements_equally)
{
    static float x[MOST], y[MOST];
    uint64_t random = 1;
    for (int round = 0; round < 100 * test_rounds(); round++) {
        const tcemu_op_choice choice = any_plan(&random);
        const size_t length = 1 + (size_t)below(&random, LONGEST);
        const tcemu_softmax_args args = {sizeof args,
                                         .x = {x, TCEMU_F32, 2, .shape = {length, ROWS}},
                                         .y = {y, TCEMU_F32, 2, .shape = {length, ROWS}}};
        REQUIRE_OK(tcemu_softmax(&choice, &args, NULL, &test_error));
        for (size_t i = 0; i < length * ROWS; i++)
            REQUIRE(y[i] == 1 / (float)length, "round %d, element %zu", round, i);
    }
}

TEST_ROWS(every_kernel_gives_the_scalar_softmax, 3)
{
    const tcemu_format format = (tcemu_format[]){TCEMU_F32, TCEMU_F16, TCEMU_BF16}[row];
    static const float specials[] = {NAN, INFINITY, -INFINITY, -100};
    static float inputs[2][MOST], results[2][MOST];
    uint64_t random = (uint64_t)row;
    for (int round = 0; round < 40 * test_rounds(); round++) {
        for (int i = 0; i < 2 * MOST; i++)
            tcemu_store_float(inputs[i % 2], i / 2, format,
                              below(&random, 500) ? (float)below(&random, 1 << 24) * 0x1p-21F - 6
                                                  : specials[i / 2 % 4]);
        const tcemu_op_choice choice = any_plan(&random);
        const tcemu_tensor x = {inputs[0], format, 2,
                                .shape = {ROWS, 1 + (size_t)below(&random, LONGEST)}};
        tcemu_softmax_args args = {sizeof args, x, x, .axis = round % 5 != 0,
                                   .logarithm = round & 1};
        if (round & 2) {
            args.gradient = x;
            args.gradient.data = inputs[1];
        }
        memset(results, 0, sizeof results);
        tcemu_context context = {sizeof context, .kernel = "scalar"};
        args.y.data = results[0];
        REQUIRE_OK(tcemu_softmax(&choice, &args, &context, &test_error));
        args.y.data = results[1];
        for (size_t k = 0; tcemu_kernel_name(k + 1); k++) {
            context.kernel = tcemu_kernel_name(k);
            REQUIRE_OK(tcemu_softmax(&choice, &args, &context, &test_error));
            REQUIRE(!memcmp((char *)results[0], (char *)results[1], sizeof results[0]),
                    "round %d on %s", round, context.kernel);
        }
    }
}

TEST(softmax_and_the_losses_refuse_what_does_not_fit)
{
    float x[6] = {0};
    float y[6];
    float total = 0;
    const tcemu_tensor input = {x, TCEMU_F32, 2, .shape = {2, 3}};
    const tcemu_tensor output = {y, TCEMU_F32, 2, .shape = {2, 3}};
    tcemu_op_choice choice;
    tcemu_op_plan_init(tcemu_softmax_kind(), &choice.plan);
    tcemu_softmax_args softmax = {sizeof softmax, input, output, .axis = 2};
    REQUIRE_FAILS(tcemu_softmax(&choice, &softmax, NULL, &test_error), TCEMU_INVALID, "no axis 2");
    softmax.axis = 1;
    softmax.x.format = TCEMU_BF16;
    REQUIRE_FAILS(tcemu_softmax(&choice, &softmax, NULL, &test_error), TCEMU_INVALID, "be bf16");
    REQUIRE_OK(tcemu_op_plan_set(&choice.plan, "threads", "48", &test_error));
    REQUIRE_FAILS(tcemu_softmax(&choice, &softmax, NULL, &test_error), TCEMU_INVALID, "of two");

    tcemu_op_plan_init(tcemu_nll_loss_kind(), &choice.plan);
    const int64_t targets[] = {1, -1};
    tcemu_nll_loss_args nll = {sizeof nll,
                               input,
                               targets,
                               .y = {y, .format = TCEMU_F32},
                               .total_weight = {&total, .format = TCEMU_F32},
                               .reduction = TCEMU_MEAN_LOSS};
    REQUIRE_FAILS(tcemu_nll_loss(&choice, &nll, NULL, &test_error), TCEMU_INVALID, "target -1");
    nll.ignored = -1;
    REQUIRE_OK(tcemu_nll_loss(&choice, &nll, NULL, &test_error));
    REQUIRE(total == 1, "the ignored target has weight");

    tcemu_op_plan_init(tcemu_loss_kind(), &choice.plan);
    tcemu_loss_args loss = {sizeof loss, input, input, .y = output};
    loss.target.shape[1] = 2;
    REQUIRE_FAILS(tcemu_loss(&choice, &loss, NULL, &test_error), TCEMU_INVALID, "target has shape");
}
