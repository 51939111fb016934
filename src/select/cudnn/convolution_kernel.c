#include "select/cudnn/convolution_kernel.h"

#include "ops/convolution/correlation.h"
#include "ops/tensor.h"
#include "select/op_choice.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_PAIRWISE = 16,
    RECORDED_ALIGNMENT = 32
};

/* A value may be `channels` or `positions`, for the call's own count. */
static tcemu_status set_words(const tcemu_cudnn_kernel *kernel, tcemu_cudnn_sums sums,
                              tcemu_op_plan *plan, tcemu_error *error)
{
    char name[TCEMU_VALUE_SIZE];
    char value[TCEMU_VALUE_SIZE];
    for (const char *word = kernel->words; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        size_t equals = strcspn(word, "=");
        snprintf(name, sizeof name, "%.*s", (int)equals, word);
        snprintf(value, sizeof value, "%.*s", (int)(length - equals - 1), word + equals + 1);
        if (strcmp(value, "channels") == 0)
            snprintf(value, sizeof value, "%zu", sums.channels);
        else if (strcmp(value, "positions") == 0)
            snprintf(value, sizeof value, "%zu", sums.taps);
        TCEMU_TRY(tcemu_op_plan_set(plan, name, value, error));
        word += length;
    }
    return TCEMU_OK;
}

/* All blocks run at once, with room for so many splits of each. Each level of adding the splits
 * takes as long as `saving` tiles of k. A kernel of its own adds any number in order. */
static size_t splits_of_one_wave(size_t tiles, size_t room, size_t saving)
{
    if (!saving)
        return room;
    size_t best = 1;
    size_t least = tiles;
    for (size_t count = 2, levels = 1; count <= tcemu_smaller(room, MOST_PAIRWISE); count++) {
        levels += count > (size_t)1 << levels;
        size_t time = tcemu_divide_up(tiles, count) + saving * levels;
        if (time < least) {
            least = time;
            best = count;
        }
    }
    return best;
}

/* After whole waves, there is a level for each `saving` and a half tiles, and at least one. */
static size_t splits_of_last_wave(size_t tiles, size_t room, size_t saving)
{
    size_t levels = tcemu_larger(tcemu_smaller(2 * tiles / (2 * saving + 1), MOST_PAIRWISE), 1);
    size_t most = tcemu_smaller(room, (size_t)1 << levels);
    return tcemu_divide_up(tiles, tcemu_divide_up(tiles, most));
}

static void split_last_wave(const tcemu_convolution_call *call, const tcemu_cudnn_kernel *kernel,
                            tcemu_convolution_plan *plan)
{
    const tcemu_cudnn_sums sums = tcemu_cudnn_sums_of(call);
    size_t k = tcemu_correlation_of(call, plan, 0).k;
    size_t tiles = tcemu_larger(tcemu_divide_up(k, (size_t)plan->sum.split_grain), 1);
    size_t blocks = tcemu_divide_up(sums.filters, (size_t)plan->sum.block_rows) *
                    tcemu_divide_up(sums.columns, (size_t)plan->sum.block_columns);
    size_t wave = (size_t)kernel->wave;
    size_t rest = blocks % wave;
    size_t saving = (size_t)kernel->saving;
    if (blocks > wave) {
        plan->sum.wave = kernel->wave;
        plan->sum.splits = rest ? (int)splits_of_last_wave(tiles, wave / rest, saving) : 1;
    } else if (blocks) {
        plan->sum.splits = (int)splits_of_one_wave(tiles, wave / blocks, saving);
    }
}

bool tcemu_convolution_can_run(const tcemu_convolution_call *call,
                               const tcemu_convolution_plan *plan, const tcemu_unit *unit)
{
    for (size_t phase = 0; phase < tcemu_phase_count(call); phase++) {
        const tcemu_correlation correlation = tcemu_correlation_of(call, plan, phase);
        const tcemu_plan sum = tcemu_correlation_plan(&correlation);
        const tcemu_gemm_args args = {.k = correlation.k, .alpha = 1};
        if (tcemu_plan_check(&sum, unit, &args, NULL) != TCEMU_OK)
            return false;
    }
    return true;
}

static void doubt_call(const tcemu_convolution_call *call, tcemu_op_choice *choice)
{
    const tcemu_convolution_args *args = &call->args;
    if (((uintptr_t)args->x.data | (uintptr_t)args->weight.data | (uintptr_t)args->y.data) %
        RECORDED_ALIGNMENT)
        tcemu_op_doubt(choice, TCEMU_INFERRED, "an operand is not aligned to 32 bytes");
    if (tcemu_larger(tcemu_tensor_count(&args->x, args->x.rank),
                     tcemu_tensor_count(&args->y, args->y.rank)) > INT32_MAX)
        tcemu_op_doubt(choice, TCEMU_ASSUMED, "PyTorch may cut up so large a batch");
    if (args->benchmark)
        tcemu_op_doubt(choice, TCEMU_ASSUMED, "cudnn.benchmark takes whichever kernel ran fastest");
    for (int i = 0; i < TCEMU_AXES; i++) {
        size_t reach = args->y.shape[2 + i] * (size_t)args->stride[i] +
                       (args->weight.shape[2 + i] - 1) * (size_t)args->dilation[i];
        if (reach < args->x.shape[2 + i] + 2 * (size_t)args->padding[i])
            tcemu_op_doubt(choice, TCEMU_ASSUMED,
                           "cuDNN takes no output padding of a whole stride");
    }
}

tcemu_status tcemu_cudnn_take_kernel(const tcemu_convolution_call *call,
                                     const tcemu_cudnn_kernel *kernel, tcemu_op_choice *choice,
                                     tcemu_error *error)
{
    const tcemu_op_plan chain = choice->plan;
    tcemu_convolution_plan plan;
    TCEMU_TRY(set_words(kernel, tcemu_cudnn_sums_of(call), &choice->plan, error));
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_convolution_plans, &plan, error));
    if (kernel->wave)
        split_last_wave(call, kernel, &plan);
    tcemu_op_plan_write(&tcemu_convolution_plans, &plan, &choice->plan);

    choice->evidence = kernel->is_recorded ? TCEMU_RECORDED : TCEMU_INFERRED;
    choice->varies = kernel->varies;
    if (kernel->surveyed_on)
        snprintf(choice->source, sizeof choice->source,
                 "cuDNN 9.19's kernel for this call on an %s", kernel->surveyed_on);
    else
        snprintf(choice->source, sizeof choice->source, "cuDNN 9.19's kernel for similar calls");
    if (plan.sum.wave || strcmp(kernel->knowledge, "likely") == 0)
        tcemu_op_doubt(choice, TCEMU_INFERRED, "a fitted rule splits its sums");
    if (strcmp(kernel->knowledge, "guessed") == 0) {
        char why[sizeof kernel->remark + 32];
        snprintf(why, sizeof why, "%s is not modelled", kernel->remark);
        tcemu_op_doubt(choice, TCEMU_ASSUMED, why);
    }
    /* A tree may give a kernel of another kind of call, whose plan does not suit this one. */
    if (!tcemu_convolution_can_run(call, &plan, choice->unit)) {
        choice->plan = chain;
        tcemu_op_doubt(choice, TCEMU_ASSUMED, "its plan does not suit this call");
    }
    doubt_call(call, choice);
    return TCEMU_OK;
}
