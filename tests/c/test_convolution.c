/* Convolution against its definition: each result's terms are listed in the manual's order, and a
 * GEMM adds them. The card's own results are in validate/recordings/pytorch. */
#include "support/tensors.h"

#include "format/formats.h"
#include "support/units.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_TERMS = 8192
};

RUN_AS_H100(convolution)

typedef struct order {
    size_t chunk, tap_grain, load;
    bool reversed;
    const char *sum; /* A GEMM's words. */
} order;

static const order orders[] = {
    {0, 1, 0, false, "splits=1"},
    {1, 1, 0, true, "splits=3 split_grain=16 split_share=even reduction=pairwise"},
    {32, 1, 0, true, "tf32_rounding=nearest-away"},
    {16, 1, 0, false, "splits=3 split_layout=interleaved split_grain=32 reduction=buffered"},
    {0, 1, 8, false, "splits=1"},
    {2, 32, 0, false, "lanes=64 lane_reduction=butterfly"},
    {1, 1, 0, false, "lanes=32 lane_reduction=butterfly"},
    {1, 1, 0, false, "splits=2 split_grain=8 leftover=first partials=output"}};

static tcemu_tensor *result_of(tcemu_convolution_args *args)
{
    return (tcemu_tensor *[]){&args->y, &args->x, &args->weight}[args->computes];
}

static tcemu_convolution_args draw(arena *from, tcemu_format format, size_t widest)
{
    tcemu_convolution_args args = {.size = sizeof args, .allow_tf32 = arena_size(from, 3) > 1};
    args.computes = (tcemu_convolution_pass)(arena_size(from, 3) - 1);
    args.groups = (int)arena_size(from, 2);
    args.channels_last = arena_size(from, 2) > 1;
    int rank = 2 + (int)arena_size(from, 3);
    size_t images = arena_size(from, 3), groups = (size_t)args.groups;
    size_t channels = arena_size(from, widest), filters = arena_size(from, widest);
    size_t x[5] = {images, groups * channels}, weight[5] = {groups * filters, channels};
    size_t y[5] = {images, groups * filters};
    for (int i = 2; i < rank; i++) {
        size_t stride = arena_size(from, 3), dilation = arena_size(from, 2);
        size_t padding = arena_size(from, 3) - 1;
        weight[i] = arena_size(from, rank == 5 ? 2 : 3);
        size_t reach = (weight[i] - 1) * dilation + 1;
        x[i] = (reach > 2 * padding ? reach - 2 * padding : 1) +
               arena_size(from, 8 - (size_t)rank) - 1;
        y[i] = (x[i] + 2 * padding - reach) / stride + 1;
        args.stride[i - 2] = (int)stride;
        args.dilation[i - 2] = (int)dilation;
        args.padding[i - 2] = (int)padding;
    }
    args.x = arena_tensor(from, format, rank, x, args.channels_last);
    args.weight = arena_tensor(from, format, rank, weight, arena_size(from, 2) > 1);
    args.y = arena_tensor(from, format, rank, y, args.channels_last);
    return args;
}

static size_t positions(const tcemu_tensor *tensor)
{
    size_t count = 1;
    for (int i = 2; i < tensor->rank; i++)
        count *= tensor->shape[i];
    return count;
}

static ptrdiff_t coordinate(const tcemu_tensor *tensor, size_t position, int axis)
{
    for (int i = tensor->rank - 1; i > axis; i--)
        position /= tensor->shape[i];
    return (ptrdiff_t)(position % tensor->shape[axis]);
}

/* 0 outside the tensor. */
static uint64_t code_at(const tcemu_tensor *tensor, const ptrdiff_t *at)
{
    ptrdiff_t index = 0;
    for (int i = 0; i < tensor->rank; i++) {
        if (at[i] < 0 || at[i] >= (ptrdiff_t)tensor->shape[i])
            return 0;
        index += at[i] * tensor->strides[i];
    }
    return tcemu_load_code(tensor->data, index, tensor->format);
}

/* The factors of one term of the result at `own`. False if that tap does not meet it. */
static bool term_of(const tcemu_convolution_args *args, const ptrdiff_t *own, ptrdiff_t outer,
                    size_t inner, uint64_t factors[2])
{
    ptrdiff_t channels = (ptrdiff_t)args->weight.shape[1];
    ptrdiff_t filters = (ptrdiff_t)args->weight.shape[0] / args->groups;
    bool of_x = args->computes == TCEMU_CONVOLUTION_DATA;
    bool of_weight = args->computes == TCEMU_CONVOLUTION_WEIGHT;
    ptrdiff_t filter = of_x ? own[1] / channels * filters + outer : own[!of_weight];
    ptrdiff_t channel = of_x ? own[1] % channels : of_weight ? own[1] : outer;
    ptrdiff_t image = of_weight ? outer : own[0];
    ptrdiff_t x[5] = {image, filter / filters * channels + channel};
    ptrdiff_t weight[5] = {filter, channel}, y[5] = {image, filter};
    for (int i = 2; i < args->x.rank; i++) {
        weight[i] = of_weight ? own[i] : coordinate(&args->weight, inner, i);
        ptrdiff_t shift = weight[i] * args->dilation[i - 2] - args->padding[i - 2];
        ptrdiff_t stride = args->stride[i - 2];
        if (of_x && (own[i] - shift) % stride)
            return false;
        y[i] = of_x        ? (own[i] - shift) / stride
               : of_weight ? coordinate(&args->y, inner, i)
                           : own[i];
        x[i] = y[i] * stride + shift;
    }
    factors[0] = of_weight ? code_at(&args->y, y) : code_at(&args->weight, weight);
    factors[1] = of_x ? code_at(&args->y, y) : code_at(&args->x, x);
    return true;
}

static size_t list_terms(const tcemu_convolution_args *args, const order *how, const ptrdiff_t *own,
                         uint64_t terms[][2])
{
    size_t outer = (size_t[]){args->weight.shape[1], args->weight.shape[0] / (size_t)args->groups,
                              args->x.shape[0]}[args->computes];
    size_t inner = positions(args->computes == TCEMU_CONVOLUTION_WEIGHT ? &args->y : &args->weight);
    size_t chunk = how->chunk ? how->chunk : outer, count = 0;
    memset(terms, 0, MOST_TERMS * sizeof *terms);
    for (size_t first = 0; first < outer; first += chunk) {
        size_t met = 0;
        for (size_t i = 0; i < inner; i++) {
            bool meets = true;
            for (size_t c = 0; c < chunk && first + c < outer && meets; c++)
                meets = term_of(args, own, (ptrdiff_t)(first + c),
                                how->reversed ? inner - 1 - i : i, terms[count + met * chunk + c]);
            met += meets;
        }
        count += (met + how->tap_grain - 1) / how->tap_grain * how->tap_grain * chunk;
    }
    return how->load ? (count + 31) / 32 * 32 : count;
}

static uint64_t expected(const tcemu_convolution_args *args, const order *how,
                         const tcemu_unit *unit, const tcemu_plan *plan, const ptrdiff_t *own)
{
    /* With loads of 8, thread t gives terms 8t to 8t + 3 to one step, and the rest to the next. */
    static const size_t loaded[] = {0, 8, 16, 24, 4, 12, 20, 28};
    static uint64_t terms[MOST_TERMS][2], a[MOST_TERMS], b[MOST_TERMS];
    tcemu_format format = args->x.format;
    uint64_t d = 0;
    tcemu_gemm_args product;
    tcemu_gemm_args_init(&product, sizeof product);
    product.m = product.n = 1;
    product.k = list_terms(args, how, own, terms);
    for (size_t k = 0; k < product.k; k++) {
        size_t from = how->load ? k / 32 * 32 + loaded[k % 32 / 4] + k % 4 : k;
        tcemu_store_code(a, (ptrdiff_t)k, format, terms[from][0]);
        tcemu_store_code(b, (ptrdiff_t)k, format, terms[from][1]);
    }
    product.a = (tcemu_matrix){a, format, 0, 1, 0};
    product.b = (tcemu_matrix){b, format, 1, 0, 0};
    product.d = (tcemu_output){&d, format, 1, 1, 0};
    product.plan = plan;
    product.kernel = "scalar";
    REQUIRE_OK(tcemu_gemm(unit, &product, &test_error));
    return tcemu_load_code(&d, 0, format);
}

static tcemu_op_choice choice_of(const order *how, const tcemu_unit *unit)
{
    char words[256];
    snprintf(words, sizeof words, "tap_grain=%zu taps=%s %s chunk=%zu load=%zu", how->tap_grain,
             how->reversed ? "reversed" : "forward", how->sum, how->chunk, how->load);
    tcemu_op_choice choice = {.unit = unit};
    tcemu_op_plan_init(tcemu_convolution_kind(), &choice.plan);
    for (char *name = strtok(words, "="); name; name = strtok(NULL, "=")) {
        const char *value = strtok(NULL, " ");
        if (strcmp(value, "0") != 0)
            REQUIRE_OK(tcemu_op_plan_set(&choice.plan, name, value, &test_error));
    }
    return choice;
}

static void compare_some(arena *from, tcemu_convolution_args *args, const order *how,
                         const tcemu_unit *unit)
{
    const tcemu_tensor *result = result_of(args);
    tcemu_plan *plan = NULL;
    REQUIRE_OK(tcemu_plan_create(NULL, &plan, &test_error));
    REQUIRE_OK(tcemu_plan_apply(plan, "chain", &test_error));
    REQUIRE_OK(tcemu_plan_apply(plan, how->sum, &test_error));
    for (int i = 0; i < 8; i++) {
        ptrdiff_t own[5] = {0};
        for (int axis = 0; axis < result->rank; axis++)
            own[axis] = (ptrdiff_t)arena_size(from, result->shape[axis]) - 1;
        REQUIRE(code_at(result, own) == expected(args, how, unit, plan, own),
                "pass %d differs with %s", (int)args->computes, how->sum);
    }
    tcemu_plan_free(plan);
}

TEST_ROWS(every_kernel_adds_as_the_manual_says, TCEMU_COUNT(orders))
{
    static const struct {
        const char *gpu;
        tcemu_format multiplied, stored;
    } units[] = {{"h100", TCEMU_TF32, TCEMU_F32},
                 {"fma", TCEMU_F32, TCEMU_F32},
                 {"h100", TCEMU_F16, TCEMU_F16},
                 {"fma", TCEMU_F32, TCEMU_BF16}};
    for (size_t i = 0; i < 12 * (size_t)test_rounds(); i++) {
        arena *from = arena_seeded(100 * i + (uint64_t)row);
        size_t which = i % TCEMU_COUNT(units);
        const tcemu_unit *unit =
            instruction_of(units[which].gpu, units[which].multiplied, TCEMU_F32)->unit;
        const tcemu_op_choice choice = choice_of(&orders[row], unit);
        tcemu_convolution_args args = draw(from, units[which].stored, i % 3 || row == 5 ? 4 : 20);
        for (size_t k = 0; tcemu_kernel_name(k); k++) {
            const tcemu_context context = {sizeof context, .kernel = tcemu_kernel_name(k)};
            REQUIRE_OK(tcemu_convolution(&choice, &args, &context, &test_error));
            compare_some(from, &args, &orders[row], unit);
        }
    }
}

TEST_ROWS(every_kernel_runs_the_cards_choice_alike, 24)
{
    arena *from = arena_seeded(row);
    const tcemu_format formats[] = {TCEMU_F32, TCEMU_F16, TCEMU_BF16};
    tcemu_convolution_args args = draw(from, formats[row % 3], row % 2 ? 1 : 10);
    if (args.computes != TCEMU_CONVOLUTION_WEIGHT)
        args.bias = arena_vector(from, args.x.format, result_of(&args)->shape[1]);
    require_kernels_alike(from, run_convolution, &args);
}

/* One position and many filters, which is run as its transpose. */
static tcemu_convolution_args thin(arena *from)
{
    tcemu_convolution_args args = {sizeof args, .groups = 1, .stride = {1}, .dilation = {1}};
    args.x = arena_tensor(from, TCEMU_F16, 3, (size_t[]){1, 40, 1}, false);
    args.weight = arena_tensor(from, TCEMU_F16, 3, (size_t[]){150, 40, 1}, false);
    args.y = arena_tensor(from, TCEMU_F16, 3, (size_t[]){1, 150, 1}, false);
    args.bias = arena_vector(from, TCEMU_F16, 150);
    return args;
}

TEST(every_kernel_runs_a_thin_convolution_alike)
{
    arena *from = arena_seeded(1);
    const tcemu_convolution_args args = thin(from);
    require_kernels_alike(from, run_convolution, &args);
}

/* Large enough for the filter, and for copies by whole squares. Half of them follow a ReLU. */
TEST_ROWS(every_kernel_runs_a_networks_layer_alike, 12)
{
    arena *from = arena_seeded((uint64_t)row);
    const tcemu_format format = row % 4 < 2 ? TCEMU_F16 : TCEMU_BF16;
    const size_t taps = row % 2 ? 3 : 1;
    const bool last = row % 5 < 2;
    const size_t stride = row % 6 == 3 ? 2 : 1, width = 18 * stride;
    tcemu_convolution_args args = {
        sizeof args,          .computes = (tcemu_convolution_pass)(row % 3),
        .groups = 1,          .stride = {1, (int)stride},
        .dilation = {1, 1},   .padding = {row % 2, row % 2},
        .channels_last = last};
    args.x = arena_tensor(from, format, 4, (size_t[]){2, 24, 2, width}, last);
    args.weight = arena_tensor(from, format, 4, (size_t[]){32, 24, taps, taps}, last);
    args.y = arena_tensor(from, format, 4, (size_t[]){2, 32, 2, 18}, last);
    if (args.computes != TCEMU_CONVOLUTION_WEIGHT)
        args.bias = arena_vector(from, format, result_of(&args)->shape[1]);
    uint16_t *image = args.computes == TCEMU_CONVOLUTION_DATA ? args.y.data : args.x.data;
    for (size_t i = 0; row >= 6 && i < width * 2 * 24 * 2; i++)
        image[i] = arena_size(from, 2) > 1 ? 0 : image[i];
    require_kernels_alike(from, run_convolution, &args);
}

TEST(the_pieces_hold_the_terms_of_each_sum)
{
    arena *from = arena_seeded(1);
    const tcemu_convolution_args args = thin(from);
    const tcemu_op_choice choice =
        choice_of(&orders[0], instruction_of("h100", TCEMU_F16, TCEMU_F32)->unit);
    uint16_t a[150 * 40], b[40], bias[150];
    tcemu_unfolded piece = {sizeof piece, .a = a, .b = b, .bias = bias};
    REQUIRE_OK(tcemu_convolution_unfold(&choice, &args, 0, &piece, &test_error));
    ck_assert(piece.pieces == 1 && piece.batch == 1 && piece.m == 150 && piece.n == 1);
    ck_assert_mem_eq(a, args.weight.data, sizeof a);
    ck_assert_mem_eq(b, args.x.data, sizeof b);
    ck_assert_mem_eq(bias, args.bias.data, sizeof bias);
}

#define REFUSED(change, words)                                                                     \
    do {                                                                                           \
        tcemu_convolution_args args = good;                                                        \
        change;                                                                                    \
        REQUIRE_FAILS(run_convolution(&args, NULL), TCEMU_INVALID, words);                         \
    } while (0)

TEST(bad_arguments_are_refused)
{
    const tcemu_convolution_args good = thin(arena_seeded(1));
    REFUSED(args.groups = 3, "groups");
    REFUSED(args.groups = 0, "groups");
    REFUSED(args.stride[0] = 0, "stride");
    REFUSED(args.padding[0] = 1, "y");
    REFUSED(args.weight.shape[2] = 2, "too small");
    REFUSED(args.weight.rank = 2, "rank");
    REFUSED(args.bias.shape[0] = 149, "bias");
    REFUSED(args.y.format = TCEMU_BF16, "format");
    REFUSED(args.y.data = args.weight.data, "weight");
    REFUSED(args.computes = TCEMU_CONVOLUTION_WEIGHT, "no bias");
    REFUSED(args.computes = (tcemu_convolution_pass)3, "pass");

    tcemu_op_choice choice = choice_of(&orders[0], NULL);
    REQUIRE_FAILS(tcemu_convolution(&choice, &good, NULL, &test_error), TCEMU_INVALID, "unit");
    choice.unit = instruction_of("h100", TCEMU_F16, TCEMU_F32)->unit;
    REQUIRE_OK(tcemu_op_plan_set(&choice.plan, "load", "3", &test_error));
    REQUIRE_FAILS(tcemu_convolution(&choice, &good, NULL, &test_error), TCEMU_INVALID, "even");
}

TEST(a_row_of_taps_is_filled_up_as_a_weight_of_zero_would)
{
    arena *from = arena_seeded(2);
    const tcemu_unit *unit = instruction_of("h100", TCEMU_TF32, TCEMU_F32)->unit;
    tcemu_op_choice choice = choice_of(&orders[0], unit);
    tcemu_convolution_args wide = {sizeof wide, .groups = 1, .stride = {1, 1}, .dilation = {1, 1}};
    wide.x = arena_tensor(from, TCEMU_F32, 4, (size_t[]){1, 3, 9, 9}, false);
    wide.weight = arena_tensor(from, TCEMU_F32, 4, (size_t[]){2, 3, 3, 4}, false);
    wide.y = arena_tensor(from, TCEMU_F32, 4, (size_t[]){1, 2, 7, 6}, false);
    for (size_t i = 0; i < 18; i++)
        ((float *)wide.weight.data)[4 * i + 3] = 0;
    REQUIRE_OK(tcemu_convolution(&choice, &wide, NULL, &test_error));

    tcemu_convolution_args narrow = wide;
    narrow.x.shape[3] = 8;
    narrow.weight.shape[3] = 3;
    narrow.y = arena_tensor(from, TCEMU_F32, 4, wide.y.shape, false);
    REQUIRE_OK(tcemu_op_plan_set(&choice.plan, "row_grain", "2", &test_error));
    REQUIRE_OK(tcemu_convolution(&choice, &narrow, NULL, &test_error));
    ck_assert_mem_eq(narrow.y.data, wide.y.data, sizeof(float[2][7][6]));
}
