/* cuDNN 9.19's kernels for attention. Their order is read from the source and the machine code that
 * cuDNN compiles at run time. The rules that choose among them are fitted to the answers of its
 * heuristics, for cards of 108 to 132 multiprocessors. */
#include "select/aten/attention.h"

#include "base/sizes.h"

enum {
    WIDE_KEY_TILE = 128,
    HEADS_IN_A_TILE = 16,
    MOST_SPLITS = 64
};

static const tcemu_attention_plan common = {.query_tile = 64,
                                            .key_tile = 64,
                                            .scaling = TCEMU_SCALE_FUSED,
                                            .fast_math = true,
                                            .warps = 1,
                                            .log_sum = TCEMU_LOG_SUM_FUSED,
                                            .splits = 1,
                                            .join = TCEMU_JOIN_ONLINE,
                                            .join_threads = 1,
                                            .dropout = TCEMU_DROP_AS_CUDNN};

/* As many as leave each a whole block on average, and the card less than two tiles for each of its
 * multiprocessors. */
static int key_splits(size_t tiles, size_t keys, size_t multiprocessors)
{
    size_t splits = 1;
    if (keys <= (size_t)4 * WIDE_KEY_TILE || 2 * tiles > multiprocessors)
        return 1;
    while (splits < MOST_SPLITS && tiles * splits < multiprocessors &&
           tcemu_divide_up(keys, 2 * splits) >= WIDE_KEY_TILE)
        splits *= 2;
    return (int)splits;
}

static tcemu_attention_kernel_choice decode(const tcemu_card_facts *facts,
                                            const tcemu_attention_args *args)
{
    tcemu_attention_kernel_choice kernel = {common, "mma.m16n8k16", TCEMU_CONFIRMED, false,
                                            "cuDNN's sm80_flash_fprop, 4x1x1"};
    size_t multiprocessors = (size_t)facts->multiprocessors;
    size_t batch = args->query.shape[TCEMU_BATCH_AXIS];
    size_t heads = args->query.shape[TCEMU_HEAD_AXIS];
    size_t keys = args->key.shape[TCEMU_TOKEN_AXIS];
    if (keys <= 32)
        kernel.plan.key_tile = 32;
    if (args->causal || keys <= (batch * heads <= multiprocessors ? 256U : 128U))
        return kernel;
    size_t shared =
        tcemu_larger(args->key.shape[TCEMU_HEAD_AXIS], args->value.shape[TCEMU_HEAD_AXIS]);
    size_t tiles = batch * shared * tcemu_divide_up(heads / shared, HEADS_IN_A_TILE);
    kernel.plan.query_tile = HEADS_IN_A_TILE;
    kernel.plan.key_tile = WIDE_KEY_TILE;
    kernel.plan.warps = 4;
    kernel.plan.first_warp = 2; /* The order in which they most often arrive. */
    kernel.plan.output_sums = TCEMU_OUTPUT_BY_WARP;
    kernel.plan.splits = key_splits(tiles, keys, multiprocessors);
    kernel.varies = true;
    kernel.source = "cuDNN's sm80_flash_fprop, 1x4x1, whose four warps add their sums by atomics";
    return kernel;
}

tcemu_attention_kernel_choice tcemu_cudnn_attention(const tcemu_card_facts *facts,
                                                    const tcemu_attention_args *args)
{
    tcemu_attention_kernel_choice kernel = {common, "mma.m16n8k16", TCEMU_FROM_SOURCE, false,
                                            "cuDNN's sm80_flash_fprop, 4x1x1"};
    if (args->query.shape[TCEMU_TOKEN_AXIS] == 1) {
        kernel = decode(facts, args);
    } else if (facts->major == 8) {
        kernel.plan.query_tile = args->query.shape[TCEMU_LAST_AXIS] == 64 ? 128 : 64;
    } else {
        kernel = (tcemu_attention_kernel_choice){common, NULL, TCEMU_CONFIRMED, false,
                                                 "cuDNN's sm90_flash_fprop"};
        kernel.plan.query_tile = 128;
        kernel.plan.key_tile = WIDE_KEY_TILE;
        kernel.plan.scaling = TCEMU_SCALE_FOLDED;
        kernel.plan.log_sum = TCEMU_LOG_PEAK_FUSED;
    }
    /* Blackwell's kernels are others, and are not modelled. */
    if (facts->major > 9)
        kernel.knowledge = TCEMU_GUESSED;
    return kernel;
}
