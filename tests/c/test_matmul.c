/* tcemu_matmul on tensors. Small whole numbers make every product exact on any unit. */
#include "support/units.h"

enum {
    BATCH_AXES = 3,
    RANK = BATCH_AXES + 2,
    MOST = 3 * 3 * 3 * 3 * 3
};

static const tcemu_unit *any_unit(void)
{
    return instruction_of("a100", TCEMU_F16, TCEMU_F32)->unit;
}

static size_t below(uint64_t *seed, size_t count)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*seed >> 33) % count;
}

/* Its axes lie in memory in a random order. With `may_repeat`, some have length 1. */
static tcemu_tensor random_tensor(uint64_t *seed, const size_t *batch, size_t rows, size_t columns,
                                  bool may_repeat, float *data)
{
    tcemu_tensor tensor = {.data = data, .format = TCEMU_F32, .rank = RANK};
    for (int axis = 0; axis < BATCH_AXES; axis++)
        tensor.shape[axis] = may_repeat && below(seed, 3) == 0 ? 1 : batch[axis];
    tensor.shape[RANK - 2] = rows;
    tensor.shape[RANK - 1] = columns;
    ptrdiff_t stride = 1;
    for (int placed = 0; placed < RANK;) {
        size_t axis = below(seed, RANK);
        if (!tensor.strides[axis]) {
            tensor.strides[axis] = stride;
            stride *= (ptrdiff_t)tensor.shape[axis];
            placed++;
        }
    }
    for (int i = 0; i < MOST; i++)
        data[i] = (float)below(seed, 9) - 4;
    return tensor;
}

static float element(const tcemu_tensor *tensor, const size_t *batch, size_t index, size_t row,
                     size_t column)
{
    ptrdiff_t offset =
        (ptrdiff_t)row * tensor->strides[RANK - 2] + (ptrdiff_t)column * tensor->strides[RANK - 1];
    for (int axis = BATCH_AXES - 1; axis >= 0; index /= batch[axis--])
        offset += (ptrdiff_t)(index % batch[axis] % tensor->shape[axis]) * tensor->strides[axis];
    return ((const float *)tensor->data)[offset];
}

TEST(any_batch_in_any_layout)
{
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        float a[MOST], b[MOST], c[MOST], d[MOST];
        const size_t batch[] = {1 + below(&seed, 3), 1 + below(&seed, 3), 1 + below(&seed, 3)};
        tcemu_matmul_args args;
        tcemu_matmul_args_init(&args, sizeof args);
        args.a = random_tensor(&seed, batch, 2, 3, round % 2, a);
        args.b = random_tensor(&seed, batch, 3, 2, !(round % 2), b);
        args.c = random_tensor(&seed, batch, 2, 2, true, c);
        args.d = random_tensor(&seed, batch, 2, 2, false, d);
        REQUIRE_OK(tcemu_matmul(any_unit(), NULL, &args, NULL, &test_error));
        for (size_t i = 0; i < 4 * batch[0] * batch[1] * batch[2]; i++) {
            size_t line = i / 2 % 2, column = i % 2;
            float sum = element(&args.c, batch, i / 4, line, column);
            for (size_t l = 0; l < 3; l++)
                sum += element(&args.a, batch, i / 4, line, l) *
                       element(&args.b, batch, i / 4, l, column);
            REQUIRE(element(&args.d, batch, i / 4, line, column) == sum, "round %d", round);
        }
    }
}

TEST(a_stride_that_is_left_out_never_repeats_the_data)
{
    float x[] = {1, 2, 3, 4};
    float d[2];
    tcemu_matmul_args args;
    tcemu_matmul_args_init(&args, sizeof args);
    args.a = (tcemu_tensor){.data = x, .format = TCEMU_F32, .rank = 2, .shape = {2, 2}};
    args.b = (tcemu_tensor){.data = x, .format = TCEMU_F32, .rank = 1, .shape = {2}};
    args.d = (tcemu_tensor){.data = d, .format = TCEMU_F32, .rank = 1, .shape = {2}};
    REQUIRE_OK(tcemu_matmul(any_unit(), NULL, &args, NULL, &test_error));
    REQUIRE(d[0] == 5 && d[1] == 11, "%g %g", d[0], d[1]);

    args.a.strides[0] = 2;
    REQUIRE_FAILS(tcemu_matmul(any_unit(), NULL, &args, NULL, &test_error), TCEMU_INVALID,
                  "a has no stride for axis 1");
    args.a.zero_strides_repeat = true;
    REQUIRE_OK(tcemu_matmul(any_unit(), NULL, &args, NULL, &test_error));
    REQUIRE(d[0] == 3 && d[1] == 9, "%g %g", d[0], d[1]);
}

static bool count_and_cancel(void *reports, double fraction_done)
{
    return ++*(int *)reports < 2 && fraction_done > 0;
}

/* No one stride steps through this batch, so it is run in three parts. */
TEST(parts_are_checked_together_and_can_be_cancelled)
{
    float memory[16] = {0};
    tcemu_matmul_args args;
    tcemu_matmul_args_init(&args, sizeof args);
    args.a = (tcemu_tensor){.data = memory, .format = TCEMU_F32, .rank = 4, .shape = {3, 1, 1, 1}};
    args.b =
        (tcemu_tensor){.data = &(float[3]){0}, .format = TCEMU_F32, .rank = 3, .shape = {3, 1, 1}};
    args.d =
        (tcemu_tensor){.data = memory + 2, .format = TCEMU_F32, .rank = 4, .shape = {3, 3, 1, 1}};
    REQUIRE_FAILS(tcemu_matmul(any_unit(), NULL, &args, NULL, &test_error), TCEMU_INVALID,
                  "overlap");

    int reports = 0;
    const tcemu_context context = {
        .size = sizeof context, .progress = count_and_cancel, .progress_context = &reports};
    args.d.data = memory + 3;
    REQUIRE_FAILS(tcemu_matmul(any_unit(), NULL, &args, &context, &test_error), TCEMU_CANCELLED,
                  "cancelled");
    REQUIRE(reports == 2, "%d", reports);
}

TEST(bad_tensors_are_named)
{
    float x[4] = {0};
    float d[4];
    const tcemu_tensor good = {.data = x, .format = TCEMU_F32, .rank = 2, .shape = {2, 2}};
    const struct {
        tcemu_tensor c;
        const char *words;
    } cases[] = {
        {{.data = x, .rank = 1, .shape = {2}}, "c has no valid format"},
        {{.format = TCEMU_F32, .rank = 1, .shape = {2}, .name = "mine"}, "mine's data is NULL"},
        {{.data = x, .format = TCEMU_F32, .rank = 33}, "33 dimensions"},
        {{.data = x, .format = TCEMU_F32, .rank = 1, .shape = {3}}, "does not broadcast"},
        {{.data = x, .format = TCEMU_F32, .rank = 2, .shape = {SIZE_MAX / 4, 4}}, "too large"},
    };
    for (size_t i = 0; i < TCEMU_COUNT(cases); i++) {
        tcemu_matmul_args args = {
            .size = sizeof args, .a = good, .b = good, .c = cases[i].c, .d = good};
        args.d.data = d;
        REQUIRE_FAILS(tcemu_matmul(any_unit(), NULL, &args, NULL, &test_error), TCEMU_INVALID,
                      cases[i].words);
    }
}
