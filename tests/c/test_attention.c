/* Attention's forward pass. Its values are held against a card's in validate/recordings/pytorch. */
#include "ops/floats.h"
#include "ops/random/philox.h"
#include "support/harness.h"

#include <math.h>

typedef struct call {
    const char *gpu;
    tcemu_attention_back_end back_end;
    tcemu_format format;
    size_t heads, shared_heads, queries, keys, size;
    bool causal, masked;
    double dropout;
} call;

#define CUDNN TCEMU_ATTENTION_CUDNN
#define FLASH TCEMU_ATTENTION_FLASH
#define EFFICIENT TCEMU_ATTENTION_EFFICIENT
#define USUAL TCEMU_ATTENTION_USUAL

/* One for each kind of plan. */
static const call calls[] = {
    {"h100", CUDNN, TCEMU_BF16, 2, 1, 5, 140, 8, false, true, 0.25},
    {"h100", CUDNN, TCEMU_F16, 1, 1, 66, 66, 8, true, false, 0},
    {"h100", CUDNN, TCEMU_F16, 4, 2, 1, 70, 24, false, false, 0},
    {"h100", CUDNN, TCEMU_BF16, 2, 1, 1, 700, 8, false, true, 0},
    {"a100", FLASH, TCEMU_F16, 2, 2, 3, 150, 8, false, false, 0.25},
    {"a100", FLASH, TCEMU_BF16, 2, 1, 2, 600, 8, false, false, 0},
    {"h100", EFFICIENT, TCEMU_F32, 1, 1, 3, 70, 36, false, true, 0},
    {"t4", EFFICIENT, TCEMU_F16, 1, 1, 2, 260, 136, false, false, 0.25},
    {"v100", EFFICIENT, TCEMU_F16, 1, 1, 66, 66, 8, true, true, 0},
    {"v100", EFFICIENT, TCEMU_F32, 2, 2, 3, 70, 5, false, false, 0},
    {"mi300x", USUAL, TCEMU_F16, 1, 1, 3, 140, 8, false, false, 0},
};

static tcemu_tensor tensor_of(tcemu_format format, size_t heads, size_t rows, size_t columns)
{
    return (tcemu_tensor){.data = test_allocate(heads * rows * columns + 1, sizeof(float)),
                          .format = format,
                          .rank = 4,
                          .shape = {1, heads, rows, columns}};
}

static size_t count_of(const tcemu_tensor *tensor)
{
    return tensor->shape[1] * tensor->shape[2] * tensor->shape[3];
}

static tcemu_tensor filled(tcemu_tensor tensor, uint64_t seed)
{
    for (size_t i = 0; i < count_of(&tensor); i++)
        tcemu_store_float(tensor.data, (ptrdiff_t)i, tensor.format,
                          philox_uniform(philox(seed, i, 0).word[0]) * 4 - 2);
    return tensor;
}

static tcemu_attention_args args_of(const call *each)
{
    tcemu_attention_args args = {
        sizeof args,
        filled(tensor_of(each->format, each->heads, each->queries, each->size), 1),
        filled(tensor_of(each->format, each->shared_heads, each->keys, each->size), 2),
        filled(tensor_of(each->format, each->shared_heads, each->keys, each->size), 3),
        tensor_of(each->format, each->heads, each->queries, each->size),
        .log_sums = tensor_of(TCEMU_F32, each->heads, each->queries, 1),
        .scale = 0.3,
        .causal = each->causal,
        .dropout = each->dropout,
        .seed = 5,
        .back_end = each->back_end};
    args.log_sums.rank = 3;
    if (each->masked) {
        args.mask = filled(tensor_of(each->format, 1, each->queries, each->keys), 4);
        for (size_t i = 0; i < count_of(&args.mask); i += 7)
            tcemu_store_float(args.mask.data, (ptrdiff_t)i, each->format, -INFINITY);
    }
    return args;
}

static void release(tcemu_attention_args *args)
{
    tcemu_tensor *all[] = {&args->query, &args->key,  &args->value,
                           &args->out,   &args->mask, &args->log_sums};
    for (size_t i = 0; i < TCEMU_COUNT(all); i++)
        free(all[i]->data);
}

static tcemu_status try_choose(const char *gpu, const tcemu_attention_args *args,
                               tcemu_op_choice *choice)
{
    tcemu_card *card;
    REQUIRE_OK(tcemu_card_create(gpu, &card, &test_error));
    tcemu_status status = tcemu_attention_choose(card, NULL, args, choice, &test_error);
    tcemu_card_free(card);
    return status;
}

static tcemu_op_choice choice_for(const char *gpu, const tcemu_attention_args *args)
{
    tcemu_op_choice choice;
    REQUIRE_OK(try_choose(gpu, args, &choice));
    return choice;
}

static void require_same(const tcemu_tensor *left, const tcemu_tensor *right, const char *what)
{
    REQUIRE(memcmp(left->data, right->data, count_of(left) * sizeof(float)) == 0, "%s", what);
}

/* It takes two equal calls, and releases them. */
static void require_kernels_alike(const char *gpu, tcemu_attention_args args[2])
{
    tcemu_op_choice choice = choice_for(gpu, args);
    for (size_t k = 0; tcemu_kernel_name(k); k++) {
        tcemu_context context = {sizeof context, (int)k + 1, .kernel = tcemu_kernel_name(k)};
        REQUIRE_OK(tcemu_attention(&choice, &args[k > 0], &context, &test_error));
        require_same(&args[0].out, &args[k > 0].out, context.kernel);
        require_same(&args[0].log_sums, &args[k > 0].log_sums, context.kernel);
    }
    release(&args[0]);
    release(&args[1]);
}

TEST_ROWS(every_kernel_gives_the_same_bits, TCEMU_COUNT(calls))
{
    tcemu_attention_args args[] = {args_of(&calls[row]), args_of(&calls[row])};
    require_kernels_alike(calls[row].gpu, args);
}

/* Vector kernels leave out the keys that a mask hides, but a weight of 0 still meets each value. */
TEST_ROWS(hidden_keys_change_only_what_they_do_in_the_definition, 6)
{
    const call each = {row % 2 ? "h100" : "a100",
                       row % 2 ? CUDNN : FLASH,
                       row % 2 ? TCEMU_BF16 : TCEMU_F16,
                       1,
                       1,
                       100,
                       110,
                       8,
                       row != 5,
                       row == 5,
                       0};
    tcemu_attention_args args[] = {args_of(&each), args_of(&each)};
    for (size_t i = 0; i < 2; i++) {
        if (row == 2 || row == 3)
            tcemu_store_float(args[i].value.data, 99 * 8 + 3, each.format, INFINITY);
        if (row == 4)
            args[i].scale = -0.3;
        for (size_t at = 0; each.masked && at < count_of(&args[i].mask); at++) {
            if (at % each.keys > at / each.keys / 2)
                tcemu_store_float(args[i].mask.data, (ptrdiff_t)at, each.format, -INFINITY);
        }
    }
    require_kernels_alike(each.gpu, args);
}

/* The exponential of 0 and the reciprocal of 1 are exact in every kernel. */
TEST_ROWS(a_query_that_sees_one_key_gets_its_value, TCEMU_COUNT(calls))
{
    call each = calls[row];
    each.masked = true;
    each.causal = false;
    each.dropout = 0;
    each.format = each.format == TCEMU_F32 ? TCEMU_F16 : each.format;
    tcemu_attention_args args = args_of(&each);
    tcemu_op_choice choice = choice_for(each.gpu, &args);
    for (size_t i = 0; i < count_of(&args.mask); i++) {
        bool is_seen = i % each.keys == each.keys - 1 - i / each.keys;
        tcemu_store_float(args.mask.data, (ptrdiff_t)i, each.format, is_seen ? 0 : -INFINITY);
    }
    REQUIRE_OK(tcemu_attention(&choice, &args, NULL, &test_error));
    size_t bytes = each.size * sizeof(uint16_t);
    for (size_t i = 0; i < each.heads * each.queries; i++) {
        size_t head = i / each.queries / (each.heads / each.shared_heads);
        size_t key = (head + 1) * each.keys - 1 - i % each.queries;
        REQUIRE(!memcmp((char *)args.out.data + i * bytes, (char *)args.value.data + key * bytes,
                        bytes),
                "row %zu", i);
    }
    release(&args);
}

static void require_parameter(const tcemu_op_choice *choice, const char *name, const char *wanted)
{
    char value[TCEMU_VALUE_SIZE];
    REQUIRE_OK(tcemu_op_plan_get(&choice->plan, name, value, &test_error));
    ck_assert_str_eq(value, wanted);
}

/* The tiles are in the names of the kernels that an H200 ran, and the splits in their grids. */
static const struct {
    call call;
    const char *key_tile, *splits;
} launches[] = {
    {{"h200", CUDNN, TCEMU_F16, 6, 2, 1, 11, 80, false, false, 0}, "32", "1"},
    {{"h200", CUDNN, TCEMU_F16, 2, 1, 1, 232, 256, false, false, 0}, "64", "1"},
    {{"h200", CUDNN, TCEMU_F16, 3, 3, 1, 275, 128, false, false, 0}, "128", "1"},
    {{"h200", CUDNN, TCEMU_F16, 1, 1, 1, 959, 32, false, false, 0}, "128", "4"},
    {{"h200", CUDNN, TCEMU_F16, 3, 1, 1, 2374, 32, false, false, 0}, "128", "16"},
    {{"h200", FLASH, TCEMU_F16, 2, 1, 334, 334, 32, true, false, 0}, "256", "2"},
    {{"h200", FLASH, TCEMU_F16, 12, 4, 2, 680, 192, false, false, 0}, "64", "11"},
};

TEST_ROWS(the_plan_is_that_of_a_recorded_launch, TCEMU_COUNT(launches))
{
    tcemu_attention_args args = args_of(&launches[row].call);
    tcemu_op_choice choice = choice_for(launches[row].call.gpu, &args);
    require_parameter(&choice, "key_tile", launches[row].key_tile);
    require_parameter(&choice, "splits", launches[row].splits);
    release(&args);
}

TEST(evidence_is_lowered_for_other_cards_and_for_calls_that_go_wrong)
{
    tcemu_attention_args args = args_of(&calls[1]);
    args.back_end = USUAL;
    ck_assert_int_eq(choice_for("h100", &args).evidence, TCEMU_RECORDED);
    ck_assert_int_eq(choice_for("a100", &args).evidence, TCEMU_LITERATURE);
    ck_assert_int_eq(choice_for("b200", &args).evidence, TCEMU_ASSUMED);
    ck_assert_int_eq(choice_for("mi300x", &args).evidence, TCEMU_ASSUMED);
    args.mask = tensor_of(TCEMU_F32, 1, calls[1].queries, calls[1].keys);
    ck_assert_int_eq(choice_for("h100", &args).evidence, TCEMU_ASSUMED);
    release(&args);
    args = args_of(&calls[3]);
    ck_assert(choice_for("h100", &args).varies);
    release(&args);
}

TEST(no_keys_give_zeros_and_no_queries_nothing)
{
    for (size_t queries = 0; queries < 3; queries++) {
        tcemu_attention_args args =
            args_of(&(call){"h100", FLASH, TCEMU_F16, 2, 1, queries, 0, 8, false, false, 0});
        filled(args.out, 1);
        tcemu_op_choice choice = choice_for("h100", &args);
        REQUIRE_OK(tcemu_attention(&choice, &args, NULL, &test_error));
        for (size_t i = 0; i < count_of(&args.out); i++)
            ck_assert_uint_eq(((uint16_t *)args.out.data)[i], 0);
        release(&args);
    }
}

#define REFUSES(change, status, words)                                                             \
    do {                                                                                           \
        tcemu_attention_args args = good;                                                          \
        tcemu_op_choice choice = chosen;                                                           \
        change;                                                                                    \
        REQUIRE_FAILS(tcemu_attention(&choice, &args, NULL, &test_error), status, words);          \
    } while (0)
#define SET(name, value) REQUIRE_OK(tcemu_op_plan_set(&choice.plan, name, value, &test_error))

TEST(bad_arguments_and_plans_are_refused)
{
    tcemu_attention_args good = args_of(&calls[0]);
    tcemu_op_choice chosen = choice_for("h100", &good);
    REFUSES(args.key.shape[3] = 4, TCEMU_INVALID, "do not fit");
    REFUSES(args.value.shape[1] = 0, TCEMU_INVALID, "do not fit");
    REFUSES(args.query.rank = 3, TCEMU_INVALID, "four dimensions");
    REFUSES(args.value.format = TCEMU_F16, TCEMU_INVALID, "must have the format");
    REFUSES(args.query.format = TCEMU_F64, TCEMU_UNSUPPORTED, "takes only");
    REFUSES(args.out.shape[2] = 4, TCEMU_INVALID, "should have");
    REFUSES(args.mask.shape[3] = 2, TCEMU_INVALID, "does not broadcast");
    REFUSES(args.out.data = args.query.data, TCEMU_INVALID, "overlap");
    REFUSES(args.dropout = NAN, TCEMU_INVALID, "dropout");
    REFUSES(args.diagonal = INT64_MAX, TCEMU_INVALID, "diagonal");
    REFUSES(choice.unit = NULL, TCEMU_INVALID, "needs a unit");
    REFUSES(SET("key_tile", "40"), TCEMU_INVALID, "multiple of 32");
    REFUSES(SET("warps", "3"), TCEMU_INVALID, "powers of two");
    REFUSES(SET("three_tf32", "true"), TCEMU_INVALID, "in f32");

    good.back_end = USUAL;
    REQUIRE_FAILS(try_choose("t4", &good, &chosen), TCEMU_UNSUPPORTED, "math back end");
    release(&good);
}
