/* The card's own bytes are checked by replaying validate/recordings/pytorch. */
#include "base/random.h"
#include "ops/floats.h"
#include "ops/tensor.h"
#include "support/harness.h"

#include <math.h>

typedef struct shape {
    tcemu_attention_back_end back_end;
    tcemu_format format;
    size_t heads, shared_heads, queries, keys, size, value_size;
    bool causal, masked, deterministic;
    double dropout;
} shape;

enum {
    CUDNN = TCEMU_ATTENTION_CUDNN,
    FLASH = TCEMU_ATTENTION_FLASH,
    EFFICIENT = TCEMU_ATTENTION_EFFICIENT
};

#define SHAPE(kernel, ...)                                                                         \
    {                                                                                              \
        .back_end = (tcemu_attention_back_end)(kernel), __VA_ARGS__                                \
    }

static const shape shapes[] = {
    SHAPE(CUDNN, TCEMU_BF16, 2, 1, 19, 21, 8, 16, .causal = true),
    SHAPE(CUDNN, TCEMU_F16, 1, 1, 5, 35, 8, 8, .masked = true, .dropout = 0.25),
    SHAPE(FLASH, TCEMU_F16, 2, 2, 21, 19, 8, 8, .causal = true, .dropout = 0.5),
    SHAPE(FLASH, TCEMU_BF16, 1, 1, 9, 33, 8, 8, .deterministic = true),
    SHAPE(EFFICIENT, TCEMU_F32, 1, 1, 17, 18, 4, 12, .masked = true),
    SHAPE(EFFICIENT, TCEMU_F16, 1, 1, 18, 25, 8, 8, .causal = true, .dropout = 0.1),
};

typedef struct problem {
    tcemu_attention_backward_args args;
    tcemu_op_choice choice;
    tcemu_card *card;
    char *memory;
    size_t used, first_result;
} problem;

enum {
    MEMORY = 1 << 20
};

static tcemu_tensor take(problem *self, tcemu_format format, size_t heads, size_t tokens,
                         size_t size)
{
    tcemu_tensor tensor = {self->memory + self->used, format, size ? 4 : 3,
                           .shape = {1, heads, tokens, size}};
    size_t count = tcemu_tensor_count(&tensor, tensor.rank);
    uint64_t state = self->used;
    for (size_t i = 0; i < count; i++)
        tcemu_store_float(tensor.data, (ptrdiff_t)i, format,
                          (float)(tcemu_random_bits(&state) % 4096) / 2048 - 1);
    self->used += count * sizeof(float);
    return tensor;
}

static void run_forward(const problem *self)
{
    const tcemu_attention_backward_args *given = &self->args;
    const tcemu_attention_args args = {sizeof args,
                                       .query = given->query,
                                       .key = given->key,
                                       .value = given->value,
                                       .out = given->out,
                                       .mask = given->mask,
                                       .log_sums = given->log_sums,
                                       .scale = given->scale,
                                       .causal = given->causal,
                                       .dropout = given->dropout,
                                       .seed = given->seed,
                                       .back_end = given->back_end};
    tcemu_op_choice choice;
    REQUIRE_OK(tcemu_attention_choose(self->card, NULL, &args, &choice, &test_error));
    REQUIRE_OK(tcemu_attention(&choice, &args, NULL, &test_error));
}

static problem pose(const char *gpu, shape s)
{
    problem self = {.memory = test_allocate(MEMORY, 1)};
    tcemu_attention_backward_args *args = &self.args;
    *args = (tcemu_attention_backward_args){sizeof *args,
                                            .scale = 0.375,
                                            .causal = s.causal,
                                            .dropout = s.dropout,
                                            .seed = 7,
                                            .back_end = s.back_end,
                                            .deterministic = s.deterministic};
    args->query = take(&self, s.format, s.heads, s.queries, s.size);
    args->key = take(&self, s.format, s.shared_heads, s.keys, s.size);
    args->value = take(&self, s.format, s.shared_heads, s.keys, s.value_size);
    args->out = take(&self, s.format, s.heads, s.queries, s.value_size);
    args->grad_out = take(&self, s.format, s.heads, s.queries, s.value_size);
    args->log_sums = take(&self, TCEMU_F32, s.heads, s.queries, 0);
    if (s.masked)
        args->mask = take(&self, s.format, 1, s.queries, s.keys);
    self.first_result = self.used;
    args->grad_query = take(&self, s.format, s.heads, s.queries, s.size);
    args->grad_key = take(&self, s.format, s.shared_heads, s.keys, s.size);
    args->grad_value = take(&self, s.format, s.shared_heads, s.keys, s.value_size);
    REQUIRE_OK(tcemu_card_create(gpu, &self.card, &test_error));
    REQUIRE_OK(tcemu_attention_backward_choose(self.card, NULL, args, &self.choice, &test_error));
    return self;
}

static void dispose(problem *self)
{
    tcemu_card_free(self->card);
    free(self->memory);
}

static void set(problem *self, const char *name, const char *value)
{
    REQUIRE_OK(tcemu_op_plan_set(&self->choice.plan, name, value, &test_error));
}

static tcemu_status run(const problem *self, const char *kernel, int threads)
{
    const tcemu_context context = {sizeof context, .kernel = kernel, .threads = threads};
    return tcemu_attention_backward(&self->choice, &self->args, &context, &test_error);
}

/* Small tiles, so that small tensors have several. */
TEST_ROWS(every_kernel_gives_the_scalar_definitions_bytes, TCEMU_COUNT(shapes))
{
    problem self = pose("hopper", shapes[row]);
    run_forward(&self);
    set(&self, "query_tile", "8");
    set(&self, "key_tile", "7");
    set(&self, "splits", "2");
    self.args.grad_scores =
        take(&self, shapes[row].format, shapes[row].heads, shapes[row].queries, shapes[row].keys);
    char *results = self.memory + self.first_result;
    size_t bytes = self.used - self.first_result;
    char *wanted = test_allocate(bytes, 1);
    memset(results, 0x55, bytes);
    REQUIRE_OK(run(&self, "scalar", 1));
    memcpy(wanted, results, bytes);
    /* One thread takes whole heads, and several share each. */
    for (size_t i = 0; tcemu_kernel_name(i / 2); i++) {
        const char *kernel = tcemu_kernel_name(i / 2);
        memset(results, 0x55, bytes);
        REQUIRE_OK(run(&self, kernel, i % 2 ? 3 : 1));
        REQUIRE(memcmp(results, wanted, bytes) == 0, "%s differs", kernel);
    }
    free(wanted);
    dispose(&self);
}

/* With all scores 0 and a log sum of 0, each weight that the mask leaves is 1. */
TEST_ROWS(a_values_gradient_counts_the_queries_that_see_it, 3)
{
    static const int diagonals[] = {0, 9, -9};
    problem self = pose("hopper", (shape)SHAPE(CUDNN + row, TCEMU_F16, 2, 1, 30, 40, 8, 8, true));
    tcemu_attention_backward_args *args = &self.args;
    args->diagonal = diagonals[row];
    set(&self, "query_tile", "8");
    set(&self, "key_tile", "16");
    memset(self.memory, 0, self.first_result);
    for (int i = 0; i < 2 * 30 * 8; i++)
        tcemu_store_float(args->grad_out.data, i, TCEMU_F16, 1);
    REQUIRE_OK(run(&self, NULL, 1));
    for (int i = 0; i < 40 * 8; i++) {
        int key = i / 8;
        float queries = fminf(fmaxf((float)(30 - key + diagonals[row]), 0), 30);
        REQUIRE(tcemu_load_float(args->grad_value.data, i, TCEMU_F16) == 2 * queries, "at %d", i);
    }
    dispose(&self);
}

TEST(the_order_varies_only_where_it_can_matter)
{
    static const struct {
        shape shape;
        bool varies;
    } cases[] = {
        {SHAPE(CUDNN, TCEMU_F16, 1, 1, 2, 256, 8, 8), false},
        {SHAPE(CUDNN, TCEMU_F16, 1, 1, 2, 257, 8, 8), true},
        {SHAPE(CUDNN, TCEMU_F16, 1, 1, 2, 257, 8, 8, .causal = true), false},
        {SHAPE(FLASH, TCEMU_F16, 1, 1, 2, 257, 8, 8), true},
        {SHAPE(FLASH, TCEMU_F16, 1, 1, 2, 257, 8, 8, .deterministic = true), false},
        {SHAPE(EFFICIENT, TCEMU_F16, 1, 1, 2, 64, 8, 8), false},
        {SHAPE(EFFICIENT, TCEMU_F16, 1, 1, 2, 65, 8, 8), true},
        {SHAPE(EFFICIENT, TCEMU_F16, 1, 1, 2, 65, 8, 8, .deterministic = true), false},
    };
    for (size_t i = 0; i < TCEMU_COUNT(cases); i++) {
        problem self = pose("hopper", cases[i].shape);
        REQUIRE(self.choice.varies == cases[i].varies, "case %zu", i);
        dispose(&self);
    }
}

TEST(what_the_card_leaves_to_a_reduction_is_assumed_without_it)
{
    problem self = pose("h100", shapes[4]);
    REQUIRE(self.choice.evidence == TCEMU_ASSUMED && strstr(self.choice.source, "row_dots"), "%s",
            self.choice.source);
    self.args.row_dots = self.args.log_sums;
    REQUIRE_OK(
        tcemu_attention_backward_choose(self.card, NULL, &self.args, &self.choice, &test_error));
    REQUIRE(self.choice.evidence == TCEMU_RECORDED, "%s", self.choice.source);
    dispose(&self);
}

TEST_ROWS(other_cards_run_their_own_units, 4)
{
    static const char *const gpus[] = {"v100", "t4", "a100", "mi300x"};
    for (size_t i = 4; i < 6; i++) {
        problem self = pose(gpus[row], shapes[i]);
        REQUIRE(self.choice.evidence < TCEMU_RECORDED, "%s", self.choice.source);
        REQUIRE_OK(run(&self, NULL, 1));
        dispose(&self);
    }
}

TEST(bad_arguments_are_refused)
{
    const problem good = pose("hopper", shapes[0]);
    problem self = good;
    self.args.grad_key.shape[2]++;
    REQUIRE_FAILS(run(&self, NULL, 1), TCEMU_INVALID, "grad_key");
    self = good;
    self.args.grad_out.format = TCEMU_F16;
    REQUIRE_FAILS(run(&self, NULL, 1), TCEMU_INVALID, "grad_out must have the format of query");
    self = good;
    self.args.log_sums = (tcemu_tensor){0};
    REQUIRE_FAILS(run(&self, NULL, 1), TCEMU_INVALID, "log_sums");
    self = good;
    self.args.grad_query.data = self.args.query.data;
    REQUIRE_FAILS(run(&self, NULL, 1), TCEMU_INVALID, "grad_query");
    self = good;
    set(&self, "dot_threads", "3");
    REQUIRE_FAILS(run(&self, NULL, 1), TCEMU_INVALID, "power of two");
    self = good;
    set(&self, "three_tf32", "true");
    REQUIRE_FAILS(run(&self, NULL, 1), TCEMU_INVALID, "f32");
    self.args.back_end = TCEMU_ATTENTION_MATH;
    REQUIRE_FAILS(
        tcemu_attention_backward_choose(self.card, NULL, &self.args, &self.choice, &test_error),
        TCEMU_INVALID, "back_end");
    dispose(&self);
}
