/* How PyTorch 2.11 launches its random kernels: DistributionTemplates.h, Dropout.cu, Randperm.cu
 * and MultinomialKernel.cu. Older releases gave dropout a vector of at most 4. */
#include "ops/random/random.h"
#include "base/sizes.h"
#include "format/formats.h"
#include "select/op_choice.h"

#include <limits.h>
#include <math.h>

enum {
    WARP = 32,
    BLOCK_THREADS = 256,
    WIDEST_LOAD = 16, /* In bytes. */
    LEAST_WIDE_RANGE = 1 << 28
};

static tcemu_status resident_threads(const tcemu_card *card, const tcemu_op_choice *choice,
                                     int *threads, tcemu_error *error)
{
    const tcemu_card_facts *facts;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    int blocks = facts->multiprocessors * (facts->threads_per_multiprocessor / BLOCK_THREADS);
    *threads = blocks * BLOCK_THREADS;
    return TCEMU_OK;
}

/* A launch counts its elements, and one past the offset of the last in bytes, in an int. */
static int launch_limit(size_t element_bytes)
{
    return (int)((INT_MAX - 1) / element_bytes + 1);
}

tcemu_status tcemu_random_choose(const tcemu_card *card, const tcemu_request *request,
                                 const tcemu_random_args *given, tcemu_op_choice *choice,
                                 tcemu_error *error)
{
    (void)request;
    tcemu_random_args args;
    tcemu_stream_plan plan = {.vector = 1, .words = 1};
    TCEMU_TRY(resident_threads(card, choice, &plan.threads, error));
    TCEMU_TRY(tcemu_random_read(given, &args, error));
    if (args.probabilities.format) {
        plan = (tcemu_stream_plan){.threads = INT_MAX, .vector = 4, .words = 1, .advance = 12};
        tcemu_op_choose(card, &tcemu_random_plans, &plan, TCEMU_CONFIRMED,
                        "bernoulli_tensor_cuda_kernel", choice);
        return TCEMU_OK;
    }
    bool is_f64 = args.y.format == TCEMU_F64;
    plan.words += is_f64;
    plan.launch_limit = launch_limit(tcemu_format_bytes(args.y.format));
    tcemu_op_choose(card, &tcemu_random_plans, &plan, TCEMU_CONFIRMED,
                    "distribution_elementwise_grid_stride_kernel", choice);
    if (is_f64 && (args.distribution == TCEMU_LOG_NORMAL || args.distribution == TCEMU_CAUCHY ||
                   args.distribution == TCEMU_GEOMETRIC))
        tcemu_op_doubt(choice, TCEMU_ASSUMED, "exp, tan and log1p in f64 are the C library's");
    return TCEMU_OK;
}

tcemu_status tcemu_random_integers_choose(const tcemu_card *card, const tcemu_request *request,
                                          const tcemu_random_integers_args *given,
                                          tcemu_op_choice *choice, tcemu_error *error)
{
    (void)request;
    tcemu_random_integers_args args;
    tcemu_stream_plan plan = {.vector = 1};
    TCEMU_TRY(resident_threads(card, choice, &plan.threads, error));
    TCEMU_TRY(tcemu_random_integers_read(given, &args, error));
    bool is_wide = args.is_unbounded ? args.element_bytes == 8
                                     : args.range == 0 || args.range >= LEAST_WIDE_RANGE;
    plan.words = 1 + is_wide;
    plan.launch_limit = launch_limit((size_t)args.element_bytes);
    tcemu_op_choose(card, &tcemu_random_integers_plans, &plan, TCEMU_CONFIRMED,
                    "distribution_elementwise_grid_stride_kernel", choice);
    return TCEMU_OK;
}

tcemu_status tcemu_permutation_choose(const tcemu_card *card, const tcemu_request *request,
                                      const tcemu_permutation_args *given, tcemu_op_choice *choice,
                                      tcemu_error *error)
{
    (void)request;
    tcemu_permutation_args args;
    tcemu_permutation_plan plan;
    TCEMU_TRY(resident_threads(card, choice, &plan.threads, error));
    TCEMU_TRY(tcemu_permutation_read(given, &args, error));
    /* So many bits that in nine calls of ten no two keys are equal. */
    double n = fmax((double)args.length, 1);
    plan.key_bits = (int)fmin(64, ceil(log2(n - (6 * n * n + 1) / (12 * log(0.9)))));
    plan.launch_limit = launch_limit(plan.key_bits <= 32 ? sizeof(int32_t) : sizeof(int64_t));
    tcemu_op_choose(card, &tcemu_permutation_plans, &plan, TCEMU_CONFIRMED,
                    "a radix sort, and randperm_handle_duplicate_keys_kernel", choice);
    return TCEMU_OK;
}

tcemu_status tcemu_dropout_choose(const tcemu_card *card, const tcemu_request *request,
                                  const tcemu_dropout_args *given, tcemu_op_choice *choice,
                                  tcemu_error *error)
{
    (void)request;
    tcemu_dropout_args args;
    tcemu_stream_plan plan = {.words = 1};
    TCEMU_TRY(resident_threads(card, choice, &plan.threads, error));
    TCEMU_TRY(tcemu_dropout_read(given, &args, error));
    size_t bytes = tcemu_format_bytes(args.x.format);
    size_t vector = args.has_gaps || args.x.strides[0] != 1 ? 1 : WIDEST_LOAD / bytes;
    while (vector > 1 && ((uintptr_t)args.x.data % (vector * bytes) || args.x.shape[0] % vector))
        vector /= 2;
    plan.vector = (int)vector;
    tcemu_op_choose(card, &tcemu_dropout_plans, &plan, TCEMU_CONFIRMED,
                    vector > 1 ? "fused_dropout_kernel_vec" : "fused_dropout_kernel", choice);
    return TCEMU_OK;
}

tcemu_status tcemu_multinomial_choose(const tcemu_card *card, const tcemu_request *request,
                                      const tcemu_multinomial_args *given, tcemu_op_choice *choice,
                                      tcemu_error *error)
{
    (void)request;
    const tcemu_card_facts *facts;
    tcemu_multinomial_args args;
    TCEMU_TRY(tcemu_op_card_facts(card, choice, &facts, error));
    TCEMU_TRY(tcemu_multinomial_read(given, &args, error));
    size_t warps = tcemu_smaller(tcemu_divide_up(args.weights.shape[1], WARP), WARP);
    const tcemu_multinomial_plan plan = {
        .sum_threads = WARP * (int)warps, .sample_threads = 128, .row_blocks = 65535};
    tcemu_op_choose(card, &tcemu_multinomial_plans, &plan, TCEMU_CONFIRMED,
                    args.running_sums.format ? "sampleMultinomialWithReplacement" : "renormRowsL1",
                    choice);
    return TCEMU_OK;
}
