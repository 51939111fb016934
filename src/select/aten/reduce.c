/* How PyTorch shapes a reduction's blocks: setReduceConfig in ATen's Reduce.cuh. */
#include "base/sizes.h"
#include "format/formats.h"
#include "ops/reduce/plan.h"
#include "select/op_choice.h"

#include <math.h>

enum {
    WARP = 32,
    BLOCK_THREADS = 512,
    SHORTEST_VECTORIZED = 128,
    FEWEST_PER_THREAD = 16,
    MOST_PER_THREAD = 256,
    LIST_CHUNK = 65536
};

static size_t power_of_two_within(size_t count, size_t limit)
{
    size_t power = 1;
    while (2 * power <= tcemu_smaller(count, limit))
        power *= 2;
    return power;
}

/* How many neighbouring results a thread loads at once. That changes no sum, but shrinks the block.
 */
static size_t results_per_thread(const tcemu_reduce_layout *layout, size_t address)
{
    size_t bits = 4 | address | layout->shape[layout->reduced_rank];
    for (int axis = 0; axis < layout->rank; axis++)
        bits |= axis == layout->reduced_rank ? 0 : (size_t)layout->x_strides[axis];
    return bits & -bits;
}

static size_t blocks_per_result(const tcemu_card_facts *card, size_t threads, size_t grid,
                                size_t per_thread)
{
    size_t capacity =
        (size_t)card->multiprocessors * ((size_t)card->threads_per_multiprocessor / threads);
    if (per_thread < MOST_PER_THREAD || grid > capacity)
        return 1;
    size_t to_fill_card = tcemu_smaller(tcemu_divide_up(capacity, grid),
                                        tcemu_divide_up(per_thread, FEWEST_PER_THREAD));
    return tcemu_larger(to_fill_card, tcemu_divide_up(per_thread, MOST_PER_THREAD));
}

/* `address` is in elements. */
static tcemu_reduce_plan plan_blocks(const tcemu_card_facts *card, const tcemu_reduce_args *args,
                                     const tcemu_reduce_layout *layout, size_t address)
{
    const int kept = layout->reduced_rank;
    const bool along_x = kept == layout->rank || layout->x_strides[0] < layout->x_strides[kept];
    const bool is_dense = layout->x_strides[along_x ? 0 : kept] == 1;
    const bool sums = args->statistic == TCEMU_SUM || args->statistic == TCEMU_MEAN;
    tcemu_reduce_plan plan = {.width = 1,
                              .height = 1,
                              .blocks = 1,
                              .accumulators = args->statistic >= TCEMU_VARIANCE ? 2 : 4};
    size_t x_extent = along_x ? layout->length : layout->results;
    size_t y_extent = along_x ? layout->results : layout->length;
    size_t results = 1;
    if (is_dense && along_x && kept == 1 && x_extent >= SHORTEST_VECTORIZED) {
        plan.vectorized = true;
        if (sums && tcemu_format_bytes(args->x.format) == 2)
            plan.accumulators = 8;
        plan.misalignment = (int)(address % (size_t)plan.accumulators);
        x_extent /= (size_t)plan.accumulators;
    } else if (is_dense && !along_x) {
        results = results_per_thread(layout, address);
        x_extent /= results;
    }
    const size_t most = BLOCK_THREADS / results;
    const size_t height = power_of_two_within(y_extent, most / power_of_two_within(x_extent, WARP));
    const size_t width = power_of_two_within(x_extent, most / height);
    plan.width = along_x ? (int)width : 1;

    const size_t per_thread = tcemu_divide_up(layout->length, (size_t)plan.width);
    if (per_thread < tcemu_smaller(height * FEWEST_PER_THREAD, MOST_PER_THREAD))
        return plan;
    const size_t grid = tcemu_divide_up(layout->results / results, along_x ? 1 : width);
    plan.height = (int)height;
    plan.blocks =
        (int)blocks_per_result(card, width * height, grid, tcemu_divide_up(per_thread, height));
    return plan;
}

/* PyTorch cuts a tensor that 32-bit offsets do not span into pieces, and adds up their results. */
static bool is_cut(const tcemu_reduce_args *args, const tcemu_reduce_layout *layout)
{
    double span = 0;
    for (int axis = 0; axis < layout->rank; axis++)
        span += (double)(layout->shape[axis] - 1) * fabs((double)layout->x_strides[axis]);
    double y_span = (double)(layout->results - 1) * (double)tcemu_format_bytes(args->y.format);
    return fmax(span * (double)tcemu_format_bytes(args->x.format), y_span) >= INT32_MAX ||
           layout->results * layout->length > INT32_MAX;
}

static tcemu_status choose_for_list(const tcemu_card *card, const tcemu_reduce_args *args,
                                    const tcemu_reduce_layout *layout, size_t address,
                                    tcemu_op_choice *choice, tcemu_error *error)
{
    if (args->statistic != TCEMU_NORM || layout->results > 1 || layout->rank > 1 ||
        (layout->rank && layout->x_strides[0] != 1) ||
        (args->order != 1 && args->order != 2 && args->order != INFINITY))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "in_list needs a norm of order 1, 2 or infinity of a whole dense tensor");
    const tcemu_reduce_plan plan = {.width = WARP,
                                    .height = BLOCK_THREADS / WARP,
                                    .blocks = 1,
                                    .accumulators = 4,
                                    .vectorized = address % 4 == 0 && layout->length % 4 == 0,
                                    .chunk = LIST_CHUNK};
    tcemu_op_choose(card, &tcemu_reduce_plans, &plan, TCEMU_CONFIRMED,
                    "LpNormFunctor, in PyTorch's ForeachReduceOp.cu", choice);
    return TCEMU_OK;
}

tcemu_status tcemu_reduce_choose(const tcemu_card *card, const tcemu_request *request,
                                 const tcemu_reduce_args *args, tcemu_op_choice *choice,
                                 tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts = NULL;
    tcemu_reduce_args own;
    tcemu_reduce_layout layout;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_reduce_read_args(args, &own, &layout, error));
    const size_t address = (uintptr_t)own.x.data / tcemu_format_bytes(own.x.format);
    if (own.in_list)
        return choose_for_list(card, &own, &layout, address, choice, error);
    const tcemu_reduce_plan plan = plan_blocks(facts, &own, &layout, address);
    tcemu_op_choose(card, &tcemu_reduce_plans, &plan, TCEMU_CONFIRMED,
                    "reduce_kernel, in PyTorch's Reduce.cuh", choice);
    if (is_cut(&own, &layout))
        tcemu_op_doubt(choice, TCEMU_ASSUMED, "PyTorch reduces a tensor of over 2 GiB in pieces");
    return TCEMU_OK;
}
