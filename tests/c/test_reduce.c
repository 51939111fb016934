/* Reductions, scans and sorts under any plan. Small integers add exactly in any order, so they show
 * that each element counts once. The card's recordings check the orders themselves. */
#include "base/random.h"
#include "format/formats.h"
#include "ops/reduce/plan.h"
#include "ops/reduce/scan.h"
#include "ops/reduce/sort.h"
#include "support/harness.h"

#include <math.h>

enum {
    MOST = 6000
};

static const tcemu_format formats[] = {TCEMU_F32, TCEMU_F16, TCEMU_BF16, TCEMU_F64};

static int below(uint64_t *random, int limit)
{
    return (int)(tcemu_random_bits(random) % (uint64_t)limit);
}

static tcemu_op_choice choice_of(const tcemu_op_kind *kind, const void *plan)
{
    tcemu_op_choice choice = {0};
    tcemu_op_plan_write(kind, plan, &choice.plan);
    return choice;
}

static tcemu_op_choice any_reduce_plan(uint64_t *random)
{
    tcemu_reduce_plan plan = {0};
    plan.width = 1 << below(random, 6);
    plan.height = 1 << below(random, 4);
    plan.blocks = 1 + below(random, 2) * below(random, 40);
    plan.accumulators = 1 + below(random, 8);
    plan.vectorized = plan.width >= plan.accumulators && below(random, 2);
    plan.misalignment = below(random, 16);
    plan.chunk = below(random, 3) ? 0 : plan.accumulators * (1 + below(random, 50));
    return choice_of(&tcemu_reduce_plans, &plan);
}

/* Three axes, of which any are reduced. x has gaps, and its last axis may run backward. */
static tcemu_reduce_args any_reduction(uint64_t *random, double *x, void *y, tcemu_format format)
{
    tcemu_reduce_args args = {sizeof args, .x = {x, format, .rank = 3},
                              .y = {y, format, .rank = 3}};
    ptrdiff_t stride = 1;
    for (int i = 0, first = below(random, 3); i < 3; i++) {
        const int axis = (first + i) % 3;
        args.x.shape[axis] = 1 + (size_t)below(random, i ? 7 : 70);
        args.y.shape[axis] = below(random, 2) ? 1 : args.x.shape[axis];
        args.x.strides[axis] = stride;
        stride = stride * (ptrdiff_t)args.x.shape[axis] + below(random, 2);
    }
    if (!below(random, 4)) {
        args.x.data = (char *)x + (args.x.shape[2] - 1) * (size_t)args.x.strides[2] *
                                      tcemu_format_bytes(format);
        args.x.strides[2] *= -1;
    }
    return args;
}

TEST(any_plan_sums_each_element_once)
{
    static double x[MOST], y[MOST], wanted[MOST];
    uint64_t random = 1;
    for (int i = 0; i < MOST; i++)
        x[i] = below(&random, 2001) - 1000;
    for (int round = 0; round < 300 * test_rounds(); round++) {
        const tcemu_op_choice choice = any_reduce_plan(&random);
        const tcemu_reduce_args args = any_reduction(&random, x, y, TCEMU_F64);
        REQUIRE_OK(tcemu_reduce(&choice, &args, NULL, &test_error));
        const size_t *from = args.x.shape;
        const size_t *to = args.y.shape;
        memset(wanted, 0, sizeof wanted);
        for (size_t i = 0; i < from[0] * from[1] * from[2]; i++) {
            const size_t at[] = {i / from[2] / from[1], i / from[2] % from[1], i % from[2]};
            wanted[(at[0] % to[0] * to[1] + at[1] % to[1]) * to[2] + at[2] % to[2]] +=
                *(const double *)tcemu_tensor_slice(&args.x, 3, i);
        }
        for (size_t i = 0; i < to[0] * to[1] * to[2]; i++)
            REQUIRE(y[i] == wanted[i], "round %d, result %zu", round, i);
    }
}

TEST_ROWS(every_kernel_reduces_as_the_scalar_one, 3)
{
    static const double orders[] = {2, 1, 0, 3, -0.5, INFINITY, -INFINITY};
    static const double specials[] = {NAN, INFINITY, -INFINITY, 0, -0.0, 1e-40, 1e-7};
    static double x[MOST], results[2][MOST];
    uint64_t random = (uint64_t)row;
    for (int i = 0; i < MOST; i++) {
        double value = i % 400 ? below(&random, 1 << 24) * 0x1p-22 - 2 : specials[i / 400 % 7];
        tcemu_store_code(x, i, formats[row], tcemu_code_from_double(formats[row], value));
    }
    for (int round = 0; round < 90 * test_rounds(); round++) {
        const tcemu_op_choice choice = any_reduce_plan(&random);
        tcemu_reduce_args args = any_reduction(&random, x, results[0], formats[row]);
        args.statistic = (tcemu_statistic)(round % (TCEMU_DEVIATION + 1));
        args.order = orders[round % 7];
        args.correction = below(&random, 2);
        memset(results, 0, sizeof results);
        tcemu_context context = {sizeof context, .threads = 1, .kernel = "scalar"};
        REQUIRE_OK(tcemu_reduce(&choice, &args, &context, &test_error));
        args.y.data = results[1];
        for (size_t k = 0; tcemu_kernel_name(k + 1); k++) {
            context.kernel = tcemu_kernel_name(k);
            REQUIRE_OK(tcemu_reduce(&choice, &args, &context, &test_error));
            REQUIRE(!memcmp((char *)results[0], (char *)results[1], sizeof results[0]),
                    "round %d on %s", round, context.kernel);
        }
    }
}

TEST(a_reduction_refuses_what_does_not_fit)
{
    float x[6] = {0};
    float y[3];
    const tcemu_reduce_args good = {sizeof good, .x = {x, TCEMU_F32, 2, .shape = {2, 3}},
                                    .y = {y, TCEMU_F32, 2, .shape = {1, 3}}};
    tcemu_reduce_plan plan = {.width = 3, .height = 1, .blocks = 1, .accumulators = 4};
    tcemu_op_choice choice = choice_of(&tcemu_reduce_plans, &plan);
    REQUIRE_FAILS(tcemu_reduce(&choice, &good, NULL, &test_error), TCEMU_INVALID, "power of two");
    plan.width = plan.vectorized = 1;
    choice = choice_of(&tcemu_reduce_plans, &plan);
    REQUIRE_FAILS(tcemu_reduce(&choice, &good, NULL, &test_error), TCEMU_INVALID, "that width");

    tcemu_op_plan_init(tcemu_reduce_kind(), &choice.plan);
    tcemu_reduce_args bad[5] = {good, good, good, good, good};
    bad[0].y.shape[1] = 2;
    bad[1].y.data = x;
    bad[2].y.format = TCEMU_F16;
    bad[3].x.shape[0] = 0;
    bad[4].mean = good.y;
    const char *words[] = {"no reduction", "overlaps", "format", "no elements", "variance"};
    for (size_t i = 0; i < TCEMU_COUNT(bad); i++)
        REQUIRE_FAILS(tcemu_reduce(&choice, &bad[i], NULL, &test_error), TCEMU_INVALID, words[i]);
}

TEST_ROWS(any_plan_scans_each_element_once, TCEMU_SCAN_TWO_PASSES + 1)
{
    static float x[MOST], y[MOST];
    uint64_t random = (uint64_t)row;
    for (int round = 0; round < 20 * test_rounds(); round++) {
        tcemu_scan_plan plan = {.method = (tcemu_scan_method)row, .items_in_pairs = round % 2};
        plan.threads = 32 << below(&random, 2);
        plan.items = 1 + below(&random, 5);
        plan.blocks = 1 + below(&random, 50);
        const tcemu_op_choice choice = choice_of(&tcemu_scan_plans, &plan);
        const size_t length = 1 + (size_t)below(&random, MOST / 2);
        const tcemu_scan_args args = {sizeof args, .x = {x, TCEMU_F32, 2, .shape = {length, 2}},
                                      .y = {y, TCEMU_F32, 2, .shape = {length, 2}}};
        for (size_t i = 0; i < 2 * length; i++)
            x[i] = (float)(below(&random, 201) - 100);
        REQUIRE_OK(tcemu_scan(&choice, &args, NULL, &test_error));
        for (size_t i = 0; i < 2 * length; i++)
            REQUIRE(y[i] == x[i] + (i < 2 ? 0 : y[i - 2]), "round %d, element %zu", round, i);
    }
}

static void check_ranks(const tcemu_sort_args *args, const double *values, bool is_stable)
{
    const double sign = args->descending ? -1 : 1;
    uint64_t seen = 0;
    for (size_t rank = 0; rank < args->kept; rank++) {
        const size_t index = (size_t)args->indices[rank];
        REQUIRE(index < args->length && !(seen >> index & 1), "index %zu", index);
        seen |= UINT64_C(1) << index;
        size_t before = 0;
        size_t equal = 0;
        size_t equal_earlier = 0;
        for (size_t i = 0; i < args->length; i++) {
            before += sign * values[i] < sign * values[index];
            equal += values[i] == values[index];
            equal_earlier += values[i] == values[index] && i < index;
        }
        REQUIRE(is_stable ? rank == before + equal_earlier
                          : rank >= before && rank < before + equal,
                "rank %zu", rank);
    }
}

TEST_ROWS(every_method_sorts_and_selects, TCEMU_SORT_BITONIC + 1)
{
    const tcemu_sort_plan plan = {(tcemu_sort_method)row};
    const tcemu_op_choice choice = choice_of(&tcemu_sort_plans, &plan);
    uint64_t random = (uint64_t)row;
    for (int round = 0; round < 200 * test_rounds(); round++) {
        double values[TCEMU_BITONIC_LENGTH], x[TCEMU_BITONIC_LENGTH];
        int64_t integers[TCEMU_BITONIC_LENGTH], indices[TCEMU_BITONIC_LENGTH];
        const int length = 1 + below(&random, TCEMU_BITONIC_LENGTH);
        const tcemu_format format = formats[round % 4];
        tcemu_sort_args args = {sizeof args, .integers = integers, .rows = 1,
                                .length = (size_t)length, .indices = indices};
        args.descending = below(&random, 2);
        args.selects = below(&random, 2);
        args.kept = (size_t)(args.selects ? below(&random, length + 1) : length);
        if (round % 5)
            args.x = (tcemu_tensor){x, format, 1, .shape = {args.length}};
        for (int i = 0; i < length; i++) {
            integers[i] = below(&random, 9) - 4;
            values[i] = (double)integers[i];
            tcemu_store_code(x, i, format, tcemu_code_from_double(format, values[i]));
        }
        REQUIRE_OK(tcemu_sort(&choice, &args, NULL, &test_error));
        check_ranks(&args, values, row != TCEMU_SORT_BITONIC);
    }
}

TEST(scans_and_sorts_refuse_what_does_not_fit)
{
    float x[40] = {0};
    const tcemu_tensor row_of_x = {x, TCEMU_F32, 1, .shape = {40}};
    tcemu_op_choice choice;
    tcemu_op_plan_init(tcemu_scan_kind(), &choice.plan);
    const tcemu_scan_args scan = {sizeof scan, row_of_x, row_of_x, .axis = 1};
    REQUIRE_FAILS(tcemu_scan(&choice, &scan, NULL, &test_error), TCEMU_INVALID, "no axis 1");
    tcemu_sort_args sort = {sizeof sort, row_of_x, .kept = 41, .selects = true};
    tcemu_op_plan_init(tcemu_sort_kind(), &choice.plan);
    REQUIRE_FAILS(tcemu_sort(&choice, &sort, NULL, &test_error), TCEMU_INVALID, "kept is 41");
    sort.kept = 40;
    REQUIRE_FAILS(tcemu_sort(&choice, &sort, NULL, &test_error), TCEMU_INVALID, "needs indices");
    REQUIRE_OK(tcemu_op_plan_set(&choice.plan, "method", "bitonic", &test_error));
    REQUIRE_FAILS(tcemu_sort(&choice, &sort, NULL, &test_error), TCEMU_INVALID, "up to 32");
}
