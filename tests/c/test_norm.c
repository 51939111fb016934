/* The norms' kernels, plans and arguments. Their values are held against a card's in
 * validate/recordings/pytorch. */
#include "support/tensors.h"

#include <string.h>

static const tcemu_format formats[] = {TCEMU_F32, TCEMU_F16, TCEMU_BF16};

RUN_AS_H100(layer_norm)
RUN_AS_H100(layer_norm_backward)
RUN_AS_H100(group_norm)
RUN_AS_H100(group_norm_backward)
RUN_AS_H100(batch_norm)
RUN_AS_H100(batch_norm_backward)
RUN_AS_H100(weight_norm)
RUN_AS_H100(weight_norm_backward)

static tcemu_tensor like(arena *from, const tcemu_tensor *x)
{
    return arena_tensor(from, x->format, x->rank, x->shape, x->rank > 2 && x->strides[1] == 1);
}

static tcemu_layer_norm_args layer_norm_of(arena *from, tcemu_format format, size_t rows,
                                           size_t length)
{
    tcemu_layer_norm_args args = {.size = sizeof args, .eps = 1e-5};
    args.x = arena_tensor(from, format, 2, (size_t[]){rows, length}, false);
    args.weight = arena_vector(from, format, length);
    args.rstd = arena_vector(from, TCEMU_F32, rows);
    args.y = like(from, &args.x);
    return args;
}

TEST_ROWS(every_kernel_normalises_rows_alike, 12)
{
    arena *from = arena_seeded(row);
    size_t rows = row % 4 ? arena_size(from, 9) : 64 + arena_size(from, 200);
    size_t length = arena_size(from, 3000 / rows) * (row % 2 ? 1 : 4);
    tcemu_layer_norm_args args = layer_norm_of(from, formats[row % 3], rows, length);
    args.rms = row >= 8;
    if (!args.rms) {
        args.bias = like(from, &args.weight);
        args.mean = like(from, &args.rstd);
    }
    require_kernels_alike(from, run_layer_norm, &args);

    tcemu_layer_norm_backward_args back = {
        .size = sizeof back, args.y, args.x, args.weight, args.mean, args.rstd};
    back.dweight = like(from, &args.weight);
    back.dbias = args.bias;
    back.dx = like(from, &args.x);
    require_kernels_alike(from, run_layer_norm_backward, &back);

    tcemu_weight_norm_args weight = {
        .size = sizeof weight, args.x, .norms = args.rstd, args.y, row % 2};
    weight.g = arena_vector(from, args.x.format, rows);
    require_kernels_alike(from, run_weight_norm, &weight);
    const tcemu_weight_norm_backward_args weight_back = {.size = sizeof weight_back,
                                                         args.y,
                                                         args.x,
                                                         weight.g,
                                                         weight.norms,
                                                         like(from, &weight.g),
                                                         back.dx,
                                                         row % 2};
    require_kernels_alike(from, run_weight_norm_backward, &weight_back);
}

TEST_ROWS(every_kernel_normalises_groups_alike, 9)
{
    arena *from = arena_seeded(row);
    static const size_t shapes[][3] = {{2, 6, 700}, {130, 9, 1}, {3, 12, 21}};
    const size_t *shape = shapes[row / 3];
    tcemu_format format = formats[row % 3];
    tcemu_group_norm_args args = {.size = sizeof args, .groups = 3, .eps = 1e-5};
    args.x = arena_tensor(from, format, 3, shape, false);
    args.weight = arena_vector(from, format, shape[1]);
    args.mean = arena_vector(from, format, shape[0] * args.groups);
    args.rstd = like(from, &args.mean);
    args.y = like(from, &args.x);
    require_kernels_alike(from, run_group_norm, &args);

    tcemu_group_norm_backward_args back = {
        .size = sizeof back, args.y, args.x, args.weight, args.mean, args.rstd, .groups = 3};
    back.dweight = like(from, &args.weight);
    back.dbias = like(from, &args.weight);
    back.dx = like(from, &args.x);
    require_kernels_alike(from, run_group_norm_backward, &back);
}

static tcemu_batch_norm_args batch_norm_of(arena *from, tcemu_format format, const size_t *shape,
                                           bool channels_last)
{
    tcemu_batch_norm_args args = {.size = sizeof args,
                                  .momentum = 0.1,
                                  .eps = 1e-5,
                                  .training = true,
                                  .channels_last = channels_last};
    args.x = arena_tensor(from, format, 4, shape, channels_last);
    args.y = like(from, &args.x);
    args.weight = arena_vector(from, TCEMU_F32, shape[1]);
    args.bias = arena_vector(from, TCEMU_F32, shape[1]);
    args.running_mean = arena_vector(from, TCEMU_F32, shape[1]);
    args.running_var = arena_vector(from, TCEMU_F32, shape[1]);
    args.mean = arena_vector(from, TCEMU_F32, shape[1]);
    args.rstd = arena_vector(from, TCEMU_F32, shape[1]);
    return args;
}

static const struct {
    size_t shape[4];
    tcemu_format format;
    bool cudnn, channels_last;
    const char *kernel;
} batches[] = {{{5, 3, 7, 9}, TCEMU_BF16, true, false, "planes"},
               {{3, 2, 30, 30}, TCEMU_F32, false, false, "planes"},
               {{3, 9, 5, 7}, TCEMU_F16, false, true, "columns"},
               {{2, 32, 31, 30}, TCEMU_BF16, false, true, "columns"},
               {{5, 3, 7, 9}, TCEMU_F32, true, false, "cudnn_resident"},
               {{5, 3, 20, 19}, TCEMU_F16, true, false, "cudnn_resident"},
               {{9, 1, 57, 57}, TCEMU_F32, true, false, "cudnn_planes"},
               {{5, 8, 7, 9}, TCEMU_F32, true, true, "cudnn_columns"},
               {{5, 3, 17, 19}, TCEMU_F16, true, true, "cudnn_columns"}};

TEST_ROWS(every_kernel_normalises_batches_alike, sizeof batches / sizeof *batches)
{
    arena *from = arena_seeded(row);
    tcemu_batch_norm_args args =
        batch_norm_of(from, batches[row].format, batches[row].shape, batches[row].channels_last);
    args.cudnn_enabled = batches[row].cudnn;
    tcemu_op_choice choice;
    char kernel[TCEMU_VALUE_SIZE];
    REQUIRE_OK(tcemu_batch_norm_choose(h100(), NULL, &args, &choice, &test_error));
    REQUIRE_OK(tcemu_op_plan_get(&choice.plan, "kernel", kernel, &test_error));
    REQUIRE(!strcmp(kernel, batches[row].kernel), "the kernel is %s", kernel);
    require_kernels_alike(from, run_batch_norm, &args);

    tcemu_batch_norm_backward_args back = {.size = sizeof back,
                                           args.y,
                                           args.x,
                                           args.weight,
                                           args.running_mean,
                                           args.running_var,
                                           args.mean,
                                           args.rstd,
                                           .eps = args.eps,
                                           .training = true,
                                           .cudnn = !strncmp(kernel, "cudnn", 5),
                                           args.channels_last};
    back.dweight = like(from, &args.weight);
    back.dbias = like(from, &args.weight);
    back.dx = like(from, &args.x);
    require_kernels_alike(from, run_batch_norm_backward, &back);
    back.training = args.training = false;
    require_kernels_alike(from, run_batch_norm_backward, &back);
    require_kernels_alike(from, run_batch_norm, &args);
}

TEST(the_plan_sets_the_bits_and_the_layout_does_not)
{
    arena *from = arena_seeded(1);
    enum {
        ROWS = 16,
        LENGTH = 1024
    };
    tcemu_layer_norm_args args = layer_norm_of(from, TCEMU_F32, ROWS, LENGTH);
    const float *x = args.x.data;
    float *turned = arena_take(from, sizeof(float[ROWS * LENGTH]));
    for (size_t i = 0; i < (size_t)ROWS * LENGTH; i++)
        turned[i % LENGTH * ROWS + i / LENGTH] = x[i];
    char first[sizeof(float[ROWS])];
    tcemu_op_choice choice;
    REQUIRE_OK(tcemu_layer_norm_choose(h100(), NULL, &args, &choice, &test_error));
    REQUIRE_OK(tcemu_layer_norm(&choice, &args, NULL, &test_error));
    memcpy(first, args.rstd.data, sizeof first);

    args.x = (tcemu_tensor){turned, TCEMU_F32, 2, {ROWS, LENGTH}, .strides = {1, ROWS}};
    REQUIRE_OK(tcemu_layer_norm(&choice, &args, NULL, &test_error));
    REQUIRE(!memcmp(first, args.rstd.data, sizeof first), "the strides changed the bits");
    REQUIRE_OK(tcemu_op_plan_set(&choice.plan, "threads", "32", &test_error));
    REQUIRE_OK(tcemu_layer_norm(&choice, &args, NULL, &test_error));
    REQUIRE(memcmp(first, args.rstd.data, sizeof first) != 0, "the plan changed nothing");
}

TEST(bad_rows_are_refused)
{
    const tcemu_layer_norm_args good = layer_norm_of(arena_seeded(1), TCEMU_F32, 3, 8);
    tcemu_layer_norm_args args = good;
    args.weight.shape[0] = 7;
    REQUIRE_FAILS(run_layer_norm(&args, NULL), TCEMU_INVALID, "weight has shape [7]");
    args = good;
    args.y.data = args.x.data;
    REQUIRE_FAILS(run_layer_norm(&args, NULL), TCEMU_INVALID, "overlaps");
    args = good;
    args.x.format = TCEMU_F64;
    REQUIRE_FAILS(run_layer_norm(&args, NULL), TCEMU_UNSUPPORTED, "f64");
    args = good;
    args.rms = true;
    args.bias = args.weight;
    REQUIRE_FAILS(run_layer_norm(&args, NULL), TCEMU_INVALID, "no bias");

    tcemu_op_choice choice;
    REQUIRE_OK(tcemu_layer_norm_choose(h100(), NULL, &good, &choice, &test_error));
    REQUIRE_OK(tcemu_op_plan_set(&choice.plan, "threads", "96", &test_error));
    REQUIRE_FAILS(tcemu_layer_norm(&choice, &good, NULL, &test_error), TCEMU_INVALID,
                  "power of two");

    tcemu_group_norm_args groups = {.size = sizeof groups, good.x, .y = good.y, .groups = 3};
    REQUIRE_FAILS(run_group_norm(&groups, NULL), TCEMU_INVALID, "should have 3");
    groups.x = groups.y = arena_tensor(arena_seeded(1), TCEMU_F32, 3, (size_t[]){1, 4, 2}, false);
    REQUIRE_FAILS(run_group_norm(&groups, NULL), TCEMU_INVALID, "equal groups");
}

TEST(bad_batches_are_refused)
{
    tcemu_batch_norm_args good =
        batch_norm_of(arena_seeded(1), TCEMU_F32, (size_t[]){5, 8, 7, 9}, true);
    good.cudnn_enabled = true;
    tcemu_batch_norm_args args = good;
    args.running_var = (tcemu_tensor){0};
    REQUIRE_FAILS(run_batch_norm(&args, NULL), TCEMU_INVALID, "running_var is missing");
    args.running_mean = args.running_var;
    REQUIRE_OK(run_batch_norm(&args, NULL));
    args.training = false;
    REQUIRE_FAILS(run_batch_norm(&args, NULL), TCEMU_INVALID, "running_mean is missing");
    args = good;
    args.x.shape[0] = 0;
    REQUIRE_FAILS(run_batch_norm(&args, NULL), TCEMU_INVALID, "needs a batch");

    tcemu_op_choice choice;
    REQUIRE_OK(tcemu_batch_norm_choose(h100(), NULL, &good, &choice, &test_error));
    REQUIRE_OK(tcemu_op_plan_set(&choice.plan, "blocks", "1", &test_error));
    REQUIRE_FAILS(tcemu_batch_norm(&choice, &good, NULL, &test_error), TCEMU_INVALID, "do not fit");
}
