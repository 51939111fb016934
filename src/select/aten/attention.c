/* The kernel of each of PyTorch 2.11's back ends for attention. The sources say what is computed,
 * and the wheel's machine code for sm_90 which steps are fused. */
#include "select/aten/attention.h"

#include "base/sizes.h"

#include <math.h>
#include <string.h>

enum {
    SPLIT_QUERY_TILE = 64,
    COMBINING_THREADS = 128,
    VECTOR_BYTES = 16
};

/* A card that is not NVIDIA's takes the tiles of an A100, and splits nothing. */
static const tcemu_card_facts no_facts = {.major = 8};

/* num_splits_heuristic of flash_api.cpp: the fewest splits that fill the card nearly as well as
 * any. A count that leaves the blocks of a split as they were is passed over. */
static size_t flash_splits(size_t tiles, size_t slots, size_t blocks)
{
    if ((float)tiles >= 0.8F * (float)slots)
        return 1;
    size_t most = tcemu_smaller(TCEMU_MOST_KEY_SPLITS, tcemu_smaller(slots, blocks));
    float use[TCEMU_MOST_KEY_SPLITS + 1] = {0};
    float best = 0;
    for (size_t splits = 1; splits <= most; splits++) {
        float waves = (float)(tiles * splits) / (float)slots;
        if (splits == 1 || tcemu_divide_up(blocks, splits) != tcemu_divide_up(blocks, splits - 1))
            use[splits] = waves / ceilf(waves);
        best = fmaxf(best, use[splits]);
    }
    for (size_t splits = 1; splits <= most; splits++) {
        if (use[splits] >= 0.85 * best)
            return splits;
    }
    return 1;
}

/* flash_fwd_launch_template.h. `size` is the head size that the kernel is compiled for. */
static void flash_tiles(const tcemu_card_facts *facts, const tcemu_attention_args *args,
                        size_t size, tcemu_attention_plan *plan)
{
    bool drops = args->dropout > 0;
    bool is_small = facts->major == 8 && facts->minor > 0;
    bool is_square = is_small && args->causal && (size == 96 || (size == 128 && !drops));
    bool fits_one_large = facts->shared_memory_per_block >= 2 * size * (128 + 2 * 64) &&
                          facts->shared_memory_per_multiprocessor < 4 * size * (64 + 2 * 64);
    plan->query_tile =
        is_square || (size == 192 && drops) || (size == 256 && !fits_one_large) ? 64 : 128;
    if (size == 32 || (size == 64 && !drops))
        plan->key_tile = 128;
    else
        plan->key_tile = size == 128 && (drops || (is_small && !is_square)) ? 32 : 64;
}

static tcemu_attention_kernel_choice flash(const tcemu_card_facts *facts,
                                           const tcemu_attention_args *args)
{
    tcemu_attention_plan plan = {.descending = true,
                                 .raw_peak = true,
                                 .warps = 1,
                                 .weight_sums = TCEMU_SUM_RUNNING,
                                 .far_threads_first = true,
                                 .log_sum = TCEMU_LOG_FROM_RAW_PEAK,
                                 .splits = 1,
                                 .join_threads = 1,
                                 .dropout = TCEMU_DROP_AS_FLASH};
    const size_t *shape = args->query.shape;
    size_t size = tcemu_round_up(shape[TCEMU_LAST_AXIS], shape[TCEMU_LAST_AXIS] <= 128 ? 32 : 64);
    flash_tiles(facts, args, size, &plan);

    /* With one query, the heads that share their keys are taken as the queries of one head. */
    size_t heads = (shape[TCEMU_TOKEN_AXIS] == 1 ? args->key.shape : shape)[TCEMU_HEAD_AXIS];
    size_t rows = shape[TCEMU_TOKEN_AXIS] * shape[TCEMU_HEAD_AXIS] / tcemu_larger(heads, 1);
    size_t tiles = shape[TCEMU_BATCH_AXIS] * heads * tcemu_divide_up(rows, SPLIT_QUERY_TILE);
    size_t key_tile = size <= 64 ? 256 : size <= 128 ? 128 : 64;
    size_t splits = flash_splits(tiles, 2 * (size_t)facts->multiprocessors,
                                 tcemu_divide_up(args->key.shape[TCEMU_TOKEN_AXIS], key_tile));
    if (splits == 1 || args->dropout > 0 || args->packed)
        return (tcemu_attention_kernel_choice){plan, "mma.m16n8k16", TCEMU_CONFIRMED, false,
                                               "FlashAttention-2's flash_fwd_kernel"};
    int rows_combined = size % 128 == 0 ? 4 : size % 64 == 0 ? 8 : 16;
    plan.query_tile = SPLIT_QUERY_TILE;
    plan.key_tile = (int)key_tile;
    plan.splits = (int)splits;
    plan.join_threads = COMBINING_THREADS / rows_combined;
    return (tcemu_attention_kernel_choice){plan, "mma.m16n8k16", TCEMU_CONFIRMED, false,
                                           "FlashAttention-2's flash_fwd_splitkv_kernel"};
}

/* mem_eff_attention/kernel_forward.h, and the list of its instances in kernels/cutlassF.h. */
static tcemu_attention_kernel_choice efficient(int capability, const tcemu_attention_args *args)
{
    size_t size =
        tcemu_larger(args->query.shape[TCEMU_LAST_AXIS], args->value.shape[TCEMU_LAST_AXIS]);
    bool in_f32 = args->query.format == TCEMU_F32;
    bool is_old = capability / 10 == 7;
    bool is_volta = is_old && capability < 75;
    int key_tile = size <= 64 ? 64 : 128;
    const tcemu_attention_plan plan = {.query_tile = size <= (is_old ? 64U : 128U) ? 64 : 32,
                                       .key_tile = key_tile,
                                       .stops_at_diagonal = true,
                                       .three_tf32 = in_f32 && capability >= 80,
                                       .scaling = TCEMU_SCALE_SEPARATE,
                                       .warps = key_tile / 32,
                                       .layout = is_old && in_f32 ? TCEMU_LAYOUT_SCALAR
                                                 : is_volta       ? TCEMU_LAYOUT_VOLTA
                                                                  : TCEMU_LAYOUT_MMA,
                                       .weight_sums = TCEMU_SUM_BY_WARP,
                                       .output_sums =
                                           size <= 128 ? TCEMU_OUTPUT_CHAINED : TCEMU_OUTPUT_ADDED,
                                       .log_sum = TCEMU_LOG_FULL_PRECISION,
                                       .splits = 1,
                                       .join_threads = 1,
                                       .dropout = TCEMU_DROP_AS_EFFICIENT};
    return (tcemu_attention_kernel_choice){plan, is_volta ? "mma.m8n8k4" : "mma.m16n8k8",
                                           TCEMU_CONFIRMED, false,
                                           "the memory-efficient kernel, fmha_cutlassF"};
}

static tcemu_status settle_back_end(const tcemu_card *card, tcemu_attention_args *args,
                                    tcemu_error *error)
{
    bool is_named = args->back_end != TCEMU_ATTENTION_USUAL;
    for (const tcemu_attention_back_end *next = tcemu_attention_back_ends(card); !is_named;
         next++) {
        args->back_end = *next;
        is_named = tcemu_attention_accepts(card, args, NULL) == TCEMU_OK;
    }
    if (args->back_end < TCEMU_ATTENTION_CUDNN || args->back_end > TCEMU_ATTENTION_MATH)
        return TCEMU_FAIL(error, TCEMU_INVALID, "back_end is %d, which names none", args->back_end);
    if (args->back_end == TCEMU_ATTENTION_MATH)
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                          "this call takes the math back end, which is no fused kernel");
    return TCEMU_OK;
}

static bool is_aligned(const tcemu_tensor *tensor, bool by_rows)
{
    bool aligned = (uintptr_t)tensor->data % VECTOR_BYTES == 0;
    for (int axis = 0; by_rows && axis < TCEMU_LAST_AXIS; axis++) {
        size_t stride = (size_t)tensor->strides[axis] * tcemu_format_bytes(tensor->format);
        aligned &= tensor->shape[axis] == 1 || stride % VECTOR_BYTES == 0;
    }
    return aligned;
}

/* What PyTorch lets through, and a kernel then misreads or fails on. */
static const char *what_goes_wrong(const tcemu_attention_args *args)
{
    const tcemu_tensor *mask = &args->mask;
    if (!is_aligned(&args->query, true) || !is_aligned(&args->key, true) ||
        !is_aligned(&args->value, true))
        return "the card's kernel may fail on rows that are not aligned to 16 bytes";
    if (!mask->format && !(args->scale > 0) && args->back_end != TCEMU_ATTENTION_EFFICIENT)
        return "unless the scale is positive, the card's kernel gives weight to its padding";
    if (!mask->format)
        return NULL;
    if (mask->format != args->query.format)
        return "the card's kernel cannot read a mask in another format than the query's";
    size_t columns = mask->rank ? mask->shape[mask->rank - 1] : 1;
    if (!is_aligned(mask, false) || columns != args->key.shape[TCEMU_TOKEN_AXIS])
        return "the card's kernel may fail on a mask that is not aligned, or has one column";
    return NULL;
}

/* A kernel that is not modelled has its own blocks of keys, and may split them among idle blocks of
 * threads. Each moves the running peak against which the weights are rounded. */
static void vary_kernel(const tcemu_card *card, const tcemu_request *request,
                        const tcemu_attention_args *args, tcemu_attention_plan *plan,
                        tcemu_op_choice *choice)
{
    const size_t *shape = args->query.shape;
    size_t keys = args->key.shape[TCEMU_TOKEN_AXIS];
    uint64_t bits = tcemu_op_open(card, request, shape, TCEMU_LAST_AXIS + 1, choice);
    if (!bits || args->dropout > 0)
        return;
    plan->key_tile = 32 << tcemu_take_digit(&bits, 3);
    plan->warps = tcemu_min(plan->warps, plan->key_tile / 32);
    plan->first_warp %= plan->warps;
    if (shape[TCEMU_TOKEN_AXIS] == 1 && !args->packed && plan->output_sums != TCEMU_OUTPUT_ADDED)
        plan->splits = (int)tcemu_smaller((size_t)1 << tcemu_take_digit(&bits, 4),
                                          tcemu_larger(keys / (size_t)plan->key_tile, 1));
}

bool tcemu_pins_arithmetic(const tcemu_request *request)
{
    return request && (request->unit || request->instruction || request->acc_format ||
                       request->in_format[0] || request->in_format[1]);
}

tcemu_status tcemu_attention_choose(const tcemu_card *card, const tcemu_request *request,
                                    const tcemu_attention_args *args, tcemu_op_choice *choice,
                                    tcemu_error *error)
{
    tcemu_attention_args own;
    if (!card || !choice)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the card or the choice is NULL");
    TCEMU_TRY(tcemu_attention_read_args(args, &own, error));
    /* The rules look at the mask as it was given. */
    own.mask = args->mask;
    TCEMU_TRY(settle_back_end(card, &own, error));

    int capability = tcemu_attention_capability(card);
    const tcemu_card_facts *facts = capability ? tcemu_card_properties(card, NULL) : &no_facts;
    tcemu_attention_kernel_choice kernel =
        own.back_end == TCEMU_ATTENTION_CUDNN   ? tcemu_cudnn_attention(facts, &own)
        : own.back_end == TCEMU_ATTENTION_FLASH ? flash(facts, &own)
                                                : efficient(capability, &own);
    bool is_accepted = tcemu_attention_accepts(card, &own, NULL) == TCEMU_OK;
    tcemu_op_choose(card, &tcemu_attention_plans, &kernel.plan, kernel.knowledge, kernel.source,
                    choice);
    choice->varies = kernel.varies;
    if (!is_accepted)
        tcemu_op_doubt(choice, TCEMU_ASSUMED, "PyTorch would not give it this call");
    const char *fault = what_goes_wrong(&own);
    if (fault)
        tcemu_op_doubt(choice, TCEMU_ASSUMED, fault);
    if (own.kept.format && own.dropout > 0)
        tcemu_op_doubt(choice, TCEMU_ASSUMED, "its dropout is not drawn by the card's generator");

    if (kernel.knowledge == TCEMU_GUESSED || strcmp(tcemu_card_model(card)->vendor, "AMD") == 0)
        vary_kernel(card, request, &own, &kernel.plan, choice);

    if (kernel.plan.three_tf32 && tcemu_pins_arithmetic(request)) {
        kernel.plan.three_tf32 = false;
        tcemu_op_doubt(choice, TCEMU_ASSUMED, "the card's kernel multiplies in three tf32");
    }
    tcemu_op_products products = {own.query.format, .uses_tf32 = kernel.plan.three_tf32};
    if (capability && is_accepted && (products.format != TCEMU_F32 || products.uses_tf32))
        products.instruction = kernel.instruction;
    tcemu_input_rules inputs;
    TCEMU_TRY(tcemu_op_choose_unit(card, request, &products, choice, &inputs, error));
    kernel.plan.input_rounding = inputs.rounding;
    kernel.plan.tf32_rounding = inputs.tf32_rounding;
    tcemu_op_plan_write(&tcemu_attention_plans, &kernel.plan, &choice->plan);
    return TCEMU_OK;
}
