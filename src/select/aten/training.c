/* Which kernels PyTorch 2.11 runs for sums by index, GradScaler and the fused optimisers:
 * Embedding.cu, EmbeddingBackwardKernel.cu, EmbeddingBag.cu, Indexing.cu and AmpKernels.cu. */
#include "ops/training/training.h"
#include "base/sizes.h"
#include "format/formats.h"
#include "select/op_choice.h"

enum {
    WARP = 32,
    MOST_BLOCK_THREADS = 1024,
    MOST_UNSORTED_INDICES = 3072,
    ROWS_PER_THREAD = 10,
    SLOTS = 4,
    ALL_SLOTS = (1 << SLOTS) - 1,
    UNALIGNED_SLOT_BIT = 9 /* A thread's elements then lie a block of 512 threads apart. */
};

/* Atomics are used where a block for each row of the result would leave the card idle. */
static bool has_few_rows(const tcemu_card_facts *facts, const tcemu_index_sum_args *args)
{
    size_t rows = tcemu_smaller(args->terms, args->y.shape[0]);
    size_t width = tcemu_round_up(args->y.shape[1], WARP);
    size_t blocks =
        width ? tcemu_divide_up(rows * width, tcemu_smaller(width, MOST_BLOCK_THREADS)) : 0;
    return blocks < 4 * (size_t)facts->multiprocessors &&
           args->terms / ROWS_PER_THREAD + rows > 4 * blocks;
}

static const char *plan_embedding(const tcemu_card_facts *facts, const tcemu_index_sum_args *args,
                                  tcemu_index_sum_plan *plan)
{
    if (args->terms <= MOST_UNSORTED_INDICES && args->counting == TCEMU_IGNORE_COUNT) {
        plan->window = WARP;
        plan->rounding = TCEMU_ROUND_PARTS_AND_TOTALS;
        return "embedding_backward_feature_kernel";
    }
    plan->part_terms = ROWS_PER_THREAD;
    plan->atomic = !args->deterministic && has_few_rows(facts, args);
    return plan->atomic ? "compute_grad_weight_atomic_accumulate" : "compute_grad_weight";
}

static const char *plan_index_put(size_t slice, tcemu_index_sum_plan *plan)
{
    if (slice == 1) {
        plan->lanes = WARP;
        return "indexing_backward_kernel_stride_1";
    }
    if (slice <= WARP)
        return "indexing_backward_kernel_small_stride";
    plan->part_terms = 1;
    plan->rounding = TCEMU_ROUND_TOTALS;
    return "indexing_backward_kernel";
}

static const char *plan_index_sum(const tcemu_card_facts *facts, const tcemu_index_sum_args *args,
                                  tcemu_index_sum_plan *plan)
{
    switch (args->use) {
    case TCEMU_EMBEDDING_GRADIENT:
        return plan_embedding(facts, args, plan);
    case TCEMU_BAG:
        return "EmbeddingBag_updateOutputKernel_sum_mean";
    case TCEMU_BAG_GRADIENT:
        plan->part_terms = ROWS_PER_THREAD;
        return "compute_grad_weight_bags";
    case TCEMU_INDEX_PUT:
        return plan_index_put(args->slice, plan);
    case TCEMU_SCATTER:
        break;
    }
    if (args->deterministic && !args->multiplies)
        return plan_index_put(args->slice, plan);
    plan->part_terms = 1;
    plan->rounding = TCEMU_ROUND_PARTS_AND_TOTALS;
    plan->atomic = true;
    return "an atomic for each term";
}

tcemu_status tcemu_index_sum_choose(const tcemu_card *card, const tcemu_request *request,
                                    const tcemu_index_sum_args *given, tcemu_op_choice *choice,
                                    tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts;
    tcemu_index_sum_args args;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_index_sum_read(given, &args, error));
    tcemu_index_sum_plan plan = {.lanes = 1};
    const char *kernel = plan_index_sum(facts, &args, &plan);
    tcemu_op_choose(card, &tcemu_index_sum_plans, &plan, TCEMU_CONFIRMED, kernel, choice);
    choice->varies = plan.atomic;
    return TCEMU_OK;
}

tcemu_status tcemu_rescale_choose(const tcemu_card *card, const tcemu_request *request,
                                  const tcemu_rescale_args *given, tcemu_op_choice *choice,
                                  tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts;
    tcemu_rescale_args args;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_rescale_read(given, &args, error));
    const tcemu_rescale_plan plan = {args.found_non_finite.format != TCEMU_NO_FORMAT};
    tcemu_op_choose(card, &tcemu_rescale_plans, &plan, TCEMU_CONFIRMED,
                    plan.copies_for_one ? "GradScaler's check" : "a product in f32", choice);
    return TCEMU_OK;
}

/* Whether the kernel loads each thread's elements as one vector. */
static bool is_aligned(const tcemu_optimiser_step_args *args)
{
    const tcemu_tensor *vectors[] = {&args->parameter, &args->gradient, &args->average,
                                     &args->square_average, &args->largest_square};
    for (size_t i = 0; i < TCEMU_COUNT(vectors); i++) {
        const tcemu_tensor *x = vectors[i];
        if (x->format && (uintptr_t)x->data % (SLOTS * tcemu_format_bytes(x->format)))
            return false;
    }
    return args->parameter.shape[0] % SLOTS == 0;
}

/* The compiler made a copy of the loop for each setting of the flags, and fused them differently.
 * These are the exceptions in the machine code for sm_90. */
static tcemu_optimiser_plan plan_optimiser(const tcemu_optimiser_step_args *args)
{
    bool aligned = is_aligned(args), scales = args->gradient_scale.format != TCEMU_NO_FORMAT;
    tcemu_optimiser_plan plan = {.slot_bit = aligned ? 0 : UNALIGNED_SLOT_BIT};
    if (args->optimiser == TCEMU_ADAM && !args->largest_square.format && !scales)
        plan.unfused_decay = args->maximize ? ALL_SLOTS : 1;
    if (args->optimiser == TCEMU_SGD && aligned) {
        plan.unfused_update = scales && args->parameter.format == TCEMU_F32 ? ALL_SLOTS >> 1 : 0;
        plan.fuses_momentum = !scales && args->maximize && args->weight_decay == 0;
    }
    return plan;
}

tcemu_status tcemu_optimiser_step_choose(const tcemu_card *card, const tcemu_request *request,
                                         const tcemu_optimiser_step_args *given,
                                         tcemu_op_choice *choice, tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts;
    tcemu_optimiser_step_args args;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_optimiser_step_read(given, &args, error));
    const tcemu_optimiser_plan plan = plan_optimiser(&args);
    tcemu_op_choose(card, &tcemu_optimiser_step_plans, &plan, TCEMU_CONFIRMED,
                    args.optimiser == TCEMU_SGD ? "FusedSgdMathFunctor" : "FusedAdamMathFunctor",
                    choice);
    return TCEMU_OK;
}
