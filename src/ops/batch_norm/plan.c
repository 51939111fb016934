#include "ops/batch_norm/plan.h"

#include "ops/norm/block.h"

#define COUNT(field, least, most, help)                                                            \
    TCEMU_INTEGER_FIELD(tcemu_batch_plan, field, least, most, NULL, 0, help)
#define SWITCH(field, help) TCEMU_CHOICE_FIELD(tcemu_batch_plan, field, tcemu_boolean_names, help)

static const char *const kernels[] = {"planes",         "columns",       "given", "cudnn_planes",
                                      "cudnn_resident", "cudnn_columns", NULL};

static const tcemu_field fields[] = {
    TCEMU_CHOICE_FIELD(tcemu_batch_plan, kernel, kernels, "whose formulas and order to follow"),
    COUNT(threads, 1, TCEMU_BLOCK_THREADS,
          "threads of a block that share a channel, a power of two"),
    COUNT(width, 1, TCEMU_BLOCK_THREADS,
          "how many of those share a plane, or for cudnn_columns a warp, a power of two"),
    COUNT(vector, 1, 16,
          "what a thread has several of: sums for columns, neighbouring elements for "
          "cudnn_resident, channels for cudnn_columns"),
    COUNT(blocks, 1, TCEMU_BLOCK_THREADS, "blocks that share a column"),
    COUNT(rounds, 1, 1 << 30, "cudnn_columns: how often the blocks take turns"),
    COUNT(round_rows, 1, 64, "cudnn_columns: a thread's elements in each turn"),
    COUNT(kept_rows, 0, 1024, "cudnn_columns: a thread's elements after the last turn"),
    COUNT(start_multiple, 0, TCEMU_BLOCK_THREADS,
          "cudnn_columns: the first turn is the short one, by a multiple of this. With 0 the last "
          "is"),
    SWITCH(one_kernel, "gradients by planes: the formulas of the kernel that also gives dx")};

static const tcemu_batch_plan defaults = {TCEMU_BATCH_PLANES, .threads = 512, .width = 512,
                                          .vector = 1,        .blocks = 1,    .rounds = 1,
                                          .round_rows = 1};
TCEMU_OP_KIND(batch_norm, fields, defaults);
TCEMU_OP_KIND(batch_norm_backward, fields, defaults);

static tcemu_status check_cudnn_columns(const tcemu_batch_plan *plan, size_t count,
                                        tcemu_error *error)
{
    uint64_t row = (uint64_t)plan->blocks * (uint64_t)plan->threads;
    uint64_t turn = row * (uint64_t)plan->round_rows, rounds = (uint64_t)plan->rounds;
    if (plan->threads < plan->width * plan->width)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the plan's threads are fewer than width squared");
    if (rounds * turn + row * (uint64_t)plan->kept_rows < count || (rounds - 1) * turn > count)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "the plan's rounds and rows do not fit a channel of %zu elements", count);
    return TCEMU_OK;
}

tcemu_status tcemu_batch_plan_read(const tcemu_op_choice *choice, const tcemu_op_kind *kind,
                                   size_t count, tcemu_batch_plan *plan, tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_plan_read(choice, kind, plan, error));
    TCEMU_TRY(tcemu_check_power_of_two("threads", plan->threads, error));
    TCEMU_TRY(tcemu_check_power_of_two("width", plan->width, error));
    if (plan->kernel == TCEMU_BATCH_CUDNN_COLUMNS)
        return check_cudnn_columns(plan, count, error);
    bool in_warps = plan->kernel != TCEMU_BATCH_COLUMNS && plan->kernel != TCEMU_BATCH_GIVEN;
    if (in_warps && plan->threads < tcemu_max(plan->width, TCEMU_WARP_THREADS))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "the plan has fewer threads than its width, or a warp");
    return TCEMU_OK;
}
