/* The rules here fit the kernels, grids and shared memory that a profiler showed on an H200. */
#include "select/cudnn/batch_norm.h"

#include "base/sizes.h"
#include "ops/tensor.h"

#include <string.h>

enum {
    BLOCK = 512,
    BLOCKS_PER_MULTIPROCESSOR = 2,
    RESIDENT_BYTES = 112 * 1024
};

typedef struct problem {
    size_t channels, count, plane;
    bool is_half, backward;
} problem;

static tcemu_batch_plan by_planes(const problem *of)
{
    tcemu_batch_plan plan = {TCEMU_BATCH_CUDNN_PLANES, BLOCK, .vector = 1, .blocks = 1, .rounds = 1,
                             .round_rows = 1};
    plan.width = of->plane >= 4096 ? 512 : of->plane >= 1024 ? 128 : 32;
    bool in_pairs = of->is_half && of->plane % 2 == 0;
    /* Shared memory holds x, and for a gradient dy too. Pairs stay in f16, and fill registers. */
    size_t bytes = (size_t)(in_pairs ? 2 : 4) * (of->backward ? 2 : 1);
    size_t most = RESIDENT_BYTES / bytes + (in_pairs ? (of->backward ? 14U : 20U) * 2 * BLOCK : 0);
    if (of->count <= most) {
        plan.kernel = TCEMU_BATCH_CUDNN_RESIDENT;
        plan.width = BLOCK;
        plan.vector = in_pairs ? 2 : 1;
    }
    return plan;
}

/* All blocks must be on the card at once. As many channels as can be are taken side by side, and
 * for those, as few rows as will do are kept in shared memory. Too long a column takes turns. */
static tcemu_batch_plan by_columns(const problem *of, size_t most_blocks)
{
    int across = of->channels < 4 ? 4 : 16, vector = of->channels % 4 ? 1 : 4;
    size_t threads = (size_t)(BLOCK / across), rows = tcemu_divide_up(of->count, threads);
    size_t held = of->backward ? 3 : of->is_half ? 5 : 2, kept = of->backward ? 3 : 7;
    size_t blocks = tcemu_divide_up(rows, held + kept), rounds = 1;
    bool takes_turns = blocks > most_blocks;
    if (takes_turns) {
        blocks = most_blocks;
        rounds = tcemu_divide_up(rows - kept * blocks, held * blocks);
    } else {
        size_t side_by_side = tcemu_smaller(
            tcemu_divide_up(of->channels, (size_t)across * (size_t)vector), most_blocks / blocks);
        kept = tcemu_larger(tcemu_divide_up(rows, most_blocks / side_by_side), held) - held;
        blocks = tcemu_divide_up(rows, held + kept);
    }
    return (tcemu_batch_plan){TCEMU_BATCH_CUDNN_COLUMNS,
                              .threads = (int)threads,
                              .width = 32 / across,
                              .vector = vector,
                              .blocks = (int)blocks,
                              .rounds = (int)rounds,
                              .round_rows = (int)held,
                              .kept_rows = (int)kept,
                              .start_multiple = takes_turns ? (of->backward ? 1 : 32) : 0};
}

void tcemu_cudnn_batch_norm_choose(const tcemu_card *card, const tcemu_card_facts *facts,
                                   const tcemu_tensor *x, bool channels_last, tcemu_batch_pass pass,
                                   tcemu_op_choice *choice)
{
    static const char *const names[][3] = {
        [TCEMU_BATCH_CUDNN_PLANES] = {"cuDNN's bn_fw_inf_1C11_kernel_NCHW",
                                      "cuDNN's bn_fw_tr_1C11_kernel_NCHW",
                                      "cuDNN's bn_bw_1C11_kernel_new"},
        [TCEMU_BATCH_CUDNN_RESIDENT] = {NULL, "cuDNN's bn_fw_tr_1C11_singleread",
                                        "cuDNN's bn_bw_1C11_singleread"},
        [TCEMU_BATCH_CUDNN_COLUMNS] = {"cuDNN's bn_fw_inf_1C11_kernel_NHWC",
                                       "cuDNN's batchnorm_fwtr_nhwc_semiPersist",
                                       "cuDNN's batchnorm_bwtr_nhwc_semiPersist"}};
    size_t channels = x->shape[1], count = tcemu_tensor_count(x, x->rank) / channels;
    const problem of = {channels, count, count / x->shape[0], x->format == TCEMU_F16,
                        pass == TCEMU_BATCH_GRADIENT};
    tcemu_batch_plan plan = {
        TCEMU_BATCH_CUDNN_PLANES, BLOCK, .width = 1, .vector = 1, .blocks = 1, .rounds = 1,
        .round_rows = 1};
    if (pass == TCEMU_BATCH_INFERENCE) {
        if (channels_last && channels > 1 && of.plane > 1)
            plan.kernel = TCEMU_BATCH_CUDNN_COLUMNS;
    } else if (channels_last) {
        plan = by_columns(&of, (size_t)facts->multiprocessors * BLOCKS_PER_MULTIPROCESSOR);
    } else {
        plan = by_planes(&of);
    }
    bool is_aligned = pass == TCEMU_BATCH_INFERENCE || (uintptr_t)x->data % 16 == 0;
    tcemu_op_choose(card, of.backward ? &tcemu_batch_norm_backward_plans : &tcemu_batch_norm_plans,
                    &plan, facts->major == 9 && is_aligned ? TCEMU_CONFIRMED : TCEMU_LIKE_RECORDED,
                    names[plan.kernel][pass], choice);
    /* An H100 was seen to run the one kernel for inference on planes. */
    bool is_only_kernel = pass == TCEMU_BATCH_INFERENCE && !channels_last;
    if (!is_only_kernel && !strstr(facts->name, "H200"))
        tcemu_op_doubt(choice, TCEMU_INFERRED, "cuDNN's choice was recorded on an H200 alone");
}
