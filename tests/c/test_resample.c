/* The kernels and arguments of pooling and interpolation. Their values are held against a card's in
 * validate/recordings/pytorch. */
#include "support/tensors.h"

#include <math.h>

static const tcemu_format formats[] = {TCEMU_F32, TCEMU_F16, TCEMU_BF16};

RUN_AS_H100(pool)
RUN_AS_H100(interpolate)

TEST_ROWS(every_kernel_pools_alike, 48)
{
    arena *from = arena_seeded(row);
    int rank = 4 + (int)(row / 24);
    tcemu_pool_args args = {
        .size = sizeof args, .maximum = row & 1, .adaptive = row & 2, .channels_last = row & 4};
    size_t inputs[5] = {2, 3}, outputs[5] = {2, 3}, count = 6;
    for (int axis = 0; axis < rank - 2; axis++) {
        size_t kernel = arena_size(from, 4), stride = arena_size(from, 3);
        size_t padding = arena_size(from, kernel / 2 + 1) - 1;
        inputs[2 + axis] = kernel + arena_size(from, axis == rank - 3 ? 60 : 4);
        outputs[2 + axis] = (inputs[2 + axis] + 2 * padding - kernel) / stride + 1;
        count *= outputs[2 + axis];
        args.kernel[axis] = (int)kernel;
        args.stride[axis] = (int)stride;
        args.padding[axis] = (int)padding;
    }
    args.x = arena_tensor(from, formats[row % 3], rank, inputs, args.channels_last);
    args.y = arena_tensor(from, formats[row % 3], rank, outputs, args.channels_last);
    args.indices = arena_take(from, count * sizeof *args.indices);
    require_kernels_alike(from, run_pool, &args);
    args.backward = true;
    args.x = arena_tensor(from, formats[row % 3], rank, inputs, args.channels_last);
    require_kernels_alike(from, run_pool, &args);
}

TEST_ROWS(every_kernel_interpolates_alike, 32)
{
    arena *from = arena_seeded(row);
    tcemu_interpolate_args args = {.size = sizeof args,
                                   .mode = (tcemu_interpolation)(row % 4),
                                   .backward = row & 4,
                                   .align_corners = row % 5 == 0};
    args.antialias = row & 8 && args.mode >= TCEMU_INTERPOLATE_LINEAR;
    int rank =
        args.antialias || args.mode == TCEMU_INTERPOLATE_CUBIC ? 4 : 2 + (int)arena_size(from, 3);
    tcemu_tensor *both[] = {&args.x, &args.y};
    for (size_t i = 0; i < 2; i++) {
        size_t shape[5] = {2, 2};
        for (int axis = 2; axis < rank; axis++)
            shape[axis] = arena_size(from, axis == rank - 1 ? 50 : 6);
        *both[i] = arena_tensor(from, formats[row % 3], rank, shape, row & 16);
    }
    require_kernels_alike(from, run_interpolate, &args);
}

static tcemu_tensor line_of(void *data, size_t length)
{
    return (tcemu_tensor){.data = data, .format = TCEMU_F32, .rank = 3, .shape = {1, 1, length}};
}

/* DilatedMaxPool2d.cu replaces its maximum by a larger value or by a NaN, and only copies. */
TEST(the_first_of_a_tie_wins_and_the_last_nan_with_its_bits)
{
    uint32_t x[] = {0, 0x80000000, 0x7FC00001, 0xFFC00002, 0xFF800000, 0xFF800000}, y[3];
    int64_t indices[3];
    const tcemu_pool_args args = {.size = sizeof args,
                                  line_of(x, 6),
                                  line_of(y, 3),
                                  .maximum = true,
                                  .kernel = {2},
                                  .stride = {2},
                                  .indices = indices};
    REQUIRE_OK(run_pool(&args, NULL));
    REQUIRE(indices[0] == 0 && indices[1] == 3 && indices[2] == 4, "the indices are wrong");
    REQUIRE(y[0] == x[0] && y[1] == x[3] && y[2] == x[4], "the values are wrong");
}

TEST(an_index_outside_its_window_adds_to_nothing)
{
    float dx[4], dy[] = {1, 2};
    int64_t indices[] = {INT64_MIN, 0};
    const tcemu_pool_args args = {.size = sizeof args,
                                  line_of(dx, 4),
                                  line_of(dy, 2),
                                  .backward = true,
                                  .maximum = true,
                                  .kernel = {2},
                                  .stride = {2},
                                  .indices = indices};
    REQUIRE_OK(run_pool(&args, NULL));
    REQUIRE(dx[0] == 0 && dx[1] == 0 && dx[2] == 0 && dx[3] == 0, "a gradient was added");
}

TEST(bad_arguments_are_refused)
{
    float x[6] = {0}, y[4];
    tcemu_pool_args pool = {.size = sizeof pool, line_of(x, 6), line_of(y, 4), .kernel = {2}};
    REQUIRE_FAILS(run_pool(&pool, NULL), TCEMU_INVALID, "must be positive");
    pool.stride[0] = 2;
    REQUIRE_FAILS(run_pool(&pool, NULL), TCEMU_INVALID, "starts beyond");
    pool.maximum = pool.backward = true;
    REQUIRE_FAILS(run_pool(&pool, NULL), TCEMU_INVALID, "indices");
    pool.y.format = TCEMU_F16;
    REQUIRE_FAILS(run_pool(&pool, NULL), TCEMU_INVALID, "must agree");

    tcemu_interpolate_args args = {
        .size = sizeof args, line_of(x, 6), line_of(y, 4), TCEMU_INTERPOLATE_CUBIC};
    REQUIRE_FAILS(run_interpolate(&args, NULL), TCEMU_INVALID, "4 axes");
    args.mode = TCEMU_INTERPOLATE_LINEAR;
    args.scales[0] = NAN;
    REQUIRE_FAILS(run_interpolate(&args, NULL), TCEMU_INVALID, "scale");
    args.scales[0] = 1e-300; /* Every tap is then far outside, and is clamped. */
    REQUIRE_OK(run_interpolate(&args, NULL));
    args.y.data = x;
    REQUIRE_FAILS(run_interpolate(&args, NULL), TCEMU_INVALID, "overlaps");
    args.y.shape[2] = 0;
    REQUIRE_FAILS(run_interpolate(&args, NULL), TCEMU_INVALID, "needs 1 to");
}
