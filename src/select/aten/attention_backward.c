/* The backward kernel of each back end. The rules for flash are those of FlashAttention-2's
 * flash_bwd_launch_template.h, and for the efficient kernel those of PyTorch's cutlassB.h and
 * attention_backward.cu. cuDNN's were seen on the card. */
#include "ops/attention_backward/schedule.h"
#include "select/aten/attention.h"

enum {
    KIB = 1024,
    LOAD = 8, /* The 16-bit elements that a thread loads at once. */
    WARP_TILE = 32,
    /* The efficient kernel takes few keys unsplit once it has this many heads. */
    ENOUGH_HEADS = 256,
    /* And where its sums wait in memory, it has at most this many blocks. */
    MOST_SPLIT_HEADS = 200
};

typedef struct call {
    tcemu_attention_backward_args args;
    int capability, multiprocessors;
    size_t shared_memory;
    size_t heads; /* Through the batch. */
    size_t size;  /* The larger of a key's and a value's. */
} call;

typedef struct kernel {
    tcemu_attention_backward_plan plan;
    const char *instruction; /* As in tcemu_op_products. */
    tcemu_knowledge knowledge;
    const char *source;
    bool needs_row_dots;
} kernel;

static kernel cudnn(const call *self)
{
    const tcemu_attention_backward_plan plan = {.formulas = TCEMU_DROP_AS_CUDNN,
                                                .query_tile = 64,
                                                .key_tile = 128,
                                                .over_keys = TCEMU_TILES_ADDED,
                                                .dot_threads = TCEMU_MOST_DOT_THREADS,
                                                .dot_run = LOAD,
                                                .dot_pairs = true,
                                                .dot_far_first = true};
    bool is_known = self->capability / 10 == 9 && self->size <= 256;
    return (kernel){plan, NULL, is_known ? TCEMU_CONFIRMED : TCEMU_GUESSED,
                    "cuDNN's sdpa_sm90_flash_bprop", false};
}

static kernel flash(const call *self)
{
    size_t size = tcemu_round_up(self->size, self->size <= 128 ? 32 : 64);
    bool is_roomy = self->shared_memory >= (size_t)144 * KIB;
    tcemu_attention_backward_plan plan = {.formulas = TCEMU_DROP_AS_FLASH,
                                          .query_tile = size <= (is_roomy ? 64U : 32U) ? 128 : 64,
                                          .key_tile = size <= (is_roomy ? 128U : 96U) ? 128
                                                      : is_roomy || size <= 192       ? 64
                                                                                      : 32,
                                          .query_order = TCEMU_QUERIES_DESCENDING,
                                          .over_keys = TCEMU_TILES_ADDED,
                                          .dot_threads = size % 64 ? 4 : 8,
                                          .dot_run = LOAD,
                                          .dot_far_first = true};
    if (self->args.deterministic) {
        plan.splits = (int)tcemu_divide_up((size_t)self->multiprocessors, self->heads);
        plan.over_keys = TCEMU_TILES_BY_SPLIT;
    }
    bool exists = self->capability >= 80 && size <= 256 && !self->args.mask.format;
    return (kernel){plan, "mma.m16n8k16", exists ? TCEMU_CONFIRMED : TCEMU_GUESSED,
                    "FlashAttention-2's flash_bwd_dq_dk_dv_loop_seqk_parallel_kernel", false};
}

static int efficient_splits(const call *self, size_t key_tile, bool sums_wait_in_memory)
{
    size_t splits = tcemu_divide_up(self->args.key.shape[TCEMU_TOKEN_AXIS], key_tile);
    if (self->args.deterministic || (self->heads >= ENOUGH_HEADS && splits <= 2))
        return 1;
    splits =
        tcemu_smaller(splits, sums_wait_in_memory ? MOST_SPLIT_HEADS / self->heads : INT16_MAX);
    return (int)tcemu_larger(splits, 1);
}

/* PyTorch takes the largest tile whose shared memory the card has. */
static kernel efficient(const call *self)
{
    const tcemu_attention_backward_args *args = &self->args;
    bool in_f32 = args->query.format == TCEMU_F32, is_volta = self->capability < 75;
    bool is_new = self->capability >= 80, is_roomy = self->shared_memory >= (size_t)144 * KIB;
    bool has_96 = is_new && !is_roomy && self->size <= 96 && !args->dropout;
    bool may_be_tall =
        is_roomy || (!in_f32 && (is_volta || has_96 || (is_new && self->size > 128)));
    size_t query_tile = self->size > 64 && may_be_tall ? 128 : 64;
    bool in_registers = !in_f32 && self->size <= query_tile;
    size_t key_tile = in_registers && is_roomy && self->size > 64 ? 128 : 64;
    const tcemu_attention_backward_plan plan = {
        .formulas = TCEMU_DROP_AS_EFFICIENT,
        .query_tile = (int)query_tile,
        .key_tile = (int)key_tile,
        .splits = efficient_splits(self, key_tile, !in_f32 && !in_registers),
        .query_order = args->causal ? TCEMU_QUERIES_ASCENDING : TCEMU_QUERIES_ROTATED,
        .over_queries = in_f32 ? TCEMU_TILES_ADDED : TCEMU_TILES_CHAINED,
        .dot_threads = (int)(key_tile / WARP_TILE),
        .dot_run = args->value.shape[TCEMU_LAST_AXIS] % LOAD ? 1 : LOAD,
        .three_tf32 = in_f32 && is_new};
    /* Which tiles fit a smaller shared memory has not been worked out. */
    bool is_known = is_roomy || self->size <= 64;
    return (kernel){
        plan, is_volta ? "mma.m8n8k4" : "mma.m16n8k8", is_known ? TCEMU_CONFIRMED : TCEMU_GUESSED,
        "the memory-efficient kernel, fmha_cutlassB", in_f32 || (is_volta && !in_registers)};
}

/* Blocks add to a query's gradient as they come. Two sums from zero commute, but two links of a
 * chain do not. */
static bool order_varies(const tcemu_attention_backward_plan *plan,
                         const tcemu_attention_backward_args *args)
{
    const tcemu_schedule schedule = tcemu_schedule_for(plan, args);
    if (schedule.by_split || schedule.splits == 1 || !schedule.query_tiles)
        return false;
    size_t tiles = tcemu_schedule_seen(&schedule, schedule.query_tiles - 1);
    return tiles > (plan->over_keys == TCEMU_TILES_CHAINED ? 1U : 2U);
}

static tcemu_status read_call(const tcemu_card *card, const tcemu_attention_backward_args *args,
                              call *self, tcemu_error *error)
{
    TCEMU_TRY(tcemu_attention_backward_read_args(args, &self->args, error));
    if (self->args.back_end < TCEMU_ATTENTION_CUDNN ||
        self->args.back_end > TCEMU_ATTENTION_EFFICIENT)
        return TCEMU_FAIL(error, TCEMU_INVALID, "back_end must name cuDNN, flash or efficient");
    const tcemu_card_facts *facts = tcemu_card_properties(card, NULL);
    self->capability = tcemu_attention_capability(card);
    self->multiprocessors = facts ? facts->multiprocessors : 1;
    self->shared_memory = facts ? facts->shared_memory_per_block : SIZE_MAX;
    self->heads = tcemu_larger(tcemu_tensor_count(&self->args.query, TCEMU_TOKEN_AXIS), 1);
    self->size = tcemu_larger(self->args.key.shape[TCEMU_LAST_AXIS],
                              self->args.value.shape[TCEMU_LAST_AXIS]);
    return TCEMU_OK;
}

static void raise_doubts(const tcemu_attention_backward_args *args, const kernel *chosen,
                         tcemu_op_choice *choice)
{
    bool adds_heads = args->grad_key.shape[TCEMU_HEAD_AXIS] < args->query.shape[TCEMU_HEAD_AXIS] ||
                      args->grad_value.shape[TCEMU_HEAD_AXIS] < args->query.shape[TCEMU_HEAD_AXIS];
    if (adds_heads && args->back_end != TCEMU_ATTENTION_CUDNN)
        tcemu_op_doubt(choice, TCEMU_ASSUMED, "on the card, a reduction adds the shared heads");
    if (chosen->needs_row_dots && !args->row_dots.format)
        tcemu_op_doubt(choice, TCEMU_ASSUMED, "on the card, a reduction makes the row_dots");
    if (args->kept.format && args->dropout > 0)
        tcemu_op_doubt(choice, TCEMU_ASSUMED, "its dropout is not drawn by the card's generator");
    if (args->back_end != TCEMU_ATTENTION_EFFICIENT &&
        (args->query.format == TCEMU_F32 || args->grad_mask.format))
        tcemu_op_doubt(choice, TCEMU_ASSUMED, "PyTorch would not give it this call");
}

tcemu_status tcemu_attention_backward_choose(const tcemu_card *card, const tcemu_request *request,
                                             const tcemu_attention_backward_args *args,
                                             tcemu_op_choice *choice, tcemu_error *error)
{
    call self;
    if (!card || !choice)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the card or the choice is NULL");
    TCEMU_TRY(read_call(card, args, &self, error));
    kernel chosen = self.args.back_end == TCEMU_ATTENTION_CUDNN   ? cudnn(&self)
                    : self.args.back_end == TCEMU_ATTENTION_FLASH ? flash(&self)
                                                                  : efficient(&self);
    tcemu_attention_backward_plan *plan = &chosen.plan;
    tcemu_op_choose(card, &tcemu_attention_backward_plans, plan, chosen.knowledge, chosen.source,
                    choice);
    choice->varies = order_varies(plan, &self.args);
    raise_doubts(&self.args, &chosen, choice);

    if (plan->three_tf32 && tcemu_pins_arithmetic(request)) {
        plan->three_tf32 = false;
        tcemu_op_doubt(choice, TCEMU_ASSUMED, "the card's kernel multiplies in three tf32");
    }
    tcemu_op_products products = {self.args.query.format, .uses_tf32 = plan->three_tf32};
    bool needs_ampere =
        products.format == TCEMU_BF16 || self.args.back_end == TCEMU_ATTENTION_FLASH;
    bool exists = self.capability >= (needs_ampere ? 80 : 70);
    if (exists && (products.format != TCEMU_F32 || products.uses_tf32))
        products.instruction = chosen.instruction;
    tcemu_input_rules inputs;
    TCEMU_TRY(tcemu_op_choose_unit(card, request, &products, choice, &inputs, error));
    plan->input_rounding = inputs.rounding;
    plan->tf32_rounding = inputs.tf32_rounding;
    tcemu_op_plan_write(&tcemu_attention_backward_plans, plan, &choice->plan);
    return TCEMU_OK;
}
