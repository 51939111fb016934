/* Which kernels PyTorch runs for scans and sorts: ATen's ScanUtils.cuh, cub.cuh and Sort.cu. */
#include "base/sizes.h"
#include "format/formats.h"
#include "ops/reduce/scan.h"
#include "ops/reduce/sort.h"
#include "ops/tensor.h"
#include "select/op_choice.h"

enum {
    REPEATABLE_TILES =
        3, /* A fourth tile has three totals before it, and so two ways to add them. */
    LONGEST_LOOK_BACK = 1 << 30
};

static int log2_up(size_t count)
{
    int power = 0;
    while ((size_t)1 << power < count)
        power++;
    return power;
}

/* A block of 512 threads takes about the proportions of the tensor. PyTorch works that out in
 * unsigned numbers, so very many short rows get the widest block and not the narrowest. */
static int threads_for_rows(size_t rows, size_t length)
{
    const int twice = 9 + log2_up(length) - log2_up(rows);
    return 1 << (twice < 0 ? 9 : tcemu_clamp(twice / 2, 4, 9));
}

tcemu_status tcemu_scan_choose(const tcemu_card *card, const tcemu_request *request,
                               const tcemu_scan_args *args, tcemu_op_choice *choice,
                               tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts = NULL;
    tcemu_scan_args own;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_scan_read_args(args, &own, error));
    const size_t length = own.x.shape[own.axis];
    const size_t count = tcemu_tensor_count(&own.x, own.x.rank);
    const int bytes = (int)tcemu_format_bytes(own.x.format);
    tcemu_scan_plan plan = {TCEMU_SCAN_IN_ORDER, 1, 1, 1, false};
    const char *kernel = "tensor_kernel_scan_outer_dim, in PyTorch's ScanUtils.cuh";
    if (count == length && own.deterministic && !own.multiplies) {
        plan = (tcemu_scan_plan){TCEMU_SCAN_TWO_PASSES, bytes == 8 ? 256 : 512, 16,
                                 facts->multiprocessors, bytes < 8};
        kernel = "inclusive_deterministic_scan, in PyTorch's cub.cuh";
    } else if (count == length) {
        /* CUB does not know PyTorch's operators, so every card gets its untuned tile. */
        plan = (tcemu_scan_plan){TCEMU_SCAN_LOOK_BACK, 128, 60 / bytes, 1, false};
        kernel = "DeviceScan, in CUB 3.0";
    } else if (count && own.axis == own.x.rank - 1) {
        plan = (tcemu_scan_plan){TCEMU_SCAN_SKLANSKY, threads_for_rows(count / length, length), 2,
                                 1, false};
        kernel = "tensor_kernel_scan_innermost_dim, in PyTorch's ScanUtils.cuh";
    }
    tcemu_op_choose(card, &tcemu_scan_plans, &plan, TCEMU_CONFIRMED, kernel, choice);
    choice->varies = plan.method == TCEMU_SCAN_LOOK_BACK &&
                     length > (size_t)REPEATABLE_TILES * (size_t)(plan.threads * plan.items);
    if (plan.method == TCEMU_SCAN_LOOK_BACK && length > LONGEST_LOOK_BACK)
        tcemu_op_doubt(choice, TCEMU_ASSUMED, "PyTorch scans so long a row in pieces");
    return TCEMU_OK;
}

tcemu_status tcemu_sort_choose(const tcemu_card *card, const tcemu_request *request,
                               const tcemu_sort_args *args, tcemu_op_choice *choice,
                               tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts = NULL;
    tcemu_sort_args own;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_sort_read_args(args, &own, error));
    /* The source also has a merge sort for up to 128 elements, which this release does not build.
     */
    const bool in_network = own.kept > 1 && own.kept <= TCEMU_BITONIC_LENGTH && !own.stable;
    const tcemu_sort_plan plan = {in_network ? TCEMU_SORT_BITONIC : TCEMU_SORT_RADIX};
    tcemu_op_choose(card, &tcemu_sort_plans, &plan, TCEMU_CONFIRMED,
                    in_network ? "bitonicSortKVInPlace, in PyTorch's Sort.cu"
                               : "CUB's radix sorts, by PyTorch's Sort.cu",
                    choice);
    return TCEMU_OK;
}
