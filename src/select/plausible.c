#include "select/plausible.h"

#include "base/random.h"
#include "base/sizes.h"
#include "select/cublas/search.h"

#include <stdlib.h>

/* The limits are drawn from the H100's table, and widened for what older cards were seen to do. */
enum {
    TILE = 128,        /* The side of a usual block of outputs. */
    WAVES = 4,         /* Splits multiply the blocks up to so many for each multiprocessor. */
    MOST_SPLITS = 128, /* And for a serial reduction: */
    MOST_SERIAL_SPLITS = 32,
    THIN = 16,   /* So few rows or columns may go to a matrix-vector kernel, */
    SMALL = 32,  /* and a size this small to any kernel without a matrix unit. */
    SLICE = 32,  /* The consecutive k that a warp of a sliced kernel takes. */
    LARGE = 512, /* A k that has several counts of splits. */
    LOAD_BYTES = 16
};

/* What the rules go by. */
typedef struct traits {
    size_t k, thinner, room; /* `room` is the splits that would fill the card. */
    bool is_amd, is_batch, is_aligned, is_scaled, has_addend;
    bool is_half;          /* f16 or bf16 inputs. */
    bool has_short_result; /* An f16 or bf16 result. */
    bool has_matrix_unit;  /* So a kernel without one has other arithmetic. */
} traits;

/* The sizes along which an operand or the result is contiguous allow the widest loads. */
static bool is_aligned(const tcemu_call *call)
{
    size_t bits = call->sizes[TCEMU_SIZE_N];
    if (call->kind.layout & TCEMU_A_TRANSPOSED)
        bits |= call->sizes[TCEMU_SIZE_M];
    if (call->kind.layout != TCEMU_A_TRANSPOSED)
        bits |= call->sizes[TCEMU_SIZE_K];
    for (int axis = 0; axis < TCEMU_SIZES; axis++)
        bits |= call->alignments[axis];
    return bits * tcemu_format_bytes(call->kind.format) % LOAD_BYTES == 0;
}

static traits traits_of(const tcemu_open_call *open)
{
    const tcemu_call_kind *kind = &open->call->kind;
    const size_t *sizes = open->call->sizes;
    size_t room = WAVES * open->library->multiprocessors / sizes[TCEMU_SIZE_BATCH] /
                  tcemu_divide_up(sizes[TCEMU_SIZE_M], TILE) /
                  tcemu_divide_up(sizes[TCEMU_SIZE_N], TILE);
    return (traits){.k = sizes[TCEMU_SIZE_K],
                    .thinner = tcemu_smaller(sizes[TCEMU_SIZE_M], sizes[TCEMU_SIZE_N]),
                    .room = room,
                    .is_amd = strcmp(open->library->model->vendor, "AMD") == 0,
                    .is_batch = sizes[TCEMU_SIZE_BATCH] > 1,
                    .is_aligned = is_aligned(open->call),
                    .is_scaled = kind->scales || tcemu_format_bytes(kind->format) < 2,
                    .has_addend = kind->mode == TCEMU_CALL_BIAS || kind->mode == TCEMU_CALL_ADD,
                    .is_half = tcemu_is_16_bits(kind->format),
                    .has_short_result = tcemu_is_16_bits(kind->output),
                    .has_matrix_unit =
                        tcemu_is_16_bits(kind->format) || kind->format == TCEMU_TF32};
}

static bool is_same(const tcemu_recipe *left, const tcemu_recipe *right)
{
    const char *names[] = {left->instruction ? left->instruction : "",
                           right->instruction ? right->instruction : ""};
    return left->ffma == right->ffma && strcmp(names[0], names[1]) == 0 &&
           memcmp(&left->plan, &right->plan, sizeof left->plan) == 0;
}

static void add(tcemu_plausibles *list, tcemu_plausible next)
{
    for (size_t i = 0; i < list->count; i++) {
        if (is_same(&list->items[i].recipe, &next.recipe))
            return;
    }
    if (list->count < TCEMU_MOST_PLAUSIBLE)
        list->items[list->count++] = next;
}

static tcemu_plausible one_chain(const char *reason)
{
    return (tcemu_plausible){{tcemu_chain_plan, .evidence = TCEMU_ASSUMED}, reason, false};
}

/* The card has it, and it is not the one that its GEMMs use anyway. */
static bool is_another_instruction(const tcemu_open_call *open, const char *name)
{
    const tcemu_model *model = open->library->model;
    tcemu_format in = open->call->kind.format;
    const tcemu_instruction *usual = NULL;
    const tcemu_instruction *named = NULL;
    return tcemu_instruction_find(model, NULL, in, in, TCEMU_F32, &usual, NULL) == TCEMU_OK &&
           tcemu_instruction_find(model, name, in, in, TCEMU_F32, &named, NULL) == TCEMU_OK &&
           named != usual;
}

static void add_unsplit(const tcemu_open_call *open, const traits *call, tcemu_plausibles *list)
{
    add(list, one_chain("one chain, as in most kernels that do not split k"));
    if (call->is_scaled)
        return;
    tcemu_plausible next = one_chain(
        call->is_amd ? "the waves of a workgroup take turns along k (Tensile's LocalSplitU)"
                     : "the warps of a block take turns along k, as in cuBLAS's kernels "
                       "named sliced1x2 and sliced1x4");
    tcemu_plan *plan = &next.recipe.plan;
    plan->lane_run = call->has_matrix_unit ? SLICE : SLICE / 4;
    for (plan->lanes = 2; plan->lanes <= 4; plan->lanes *= 2) {
        if (call->k > (size_t)(plan->lane_run * plan->lanes / 2))
            add(list, next);
    }
    if (call->is_amd)
        return;

    next = one_chain("the result is rounded before the bias or C joins, as in some H100 kernels");
    plan->c_join = plan->bias_join = TCEMU_ADD_ROUNDED;
    next.is_far = true;
    if (call->has_addend && call->has_short_result)
        add(list, next);

    next = one_chain("the k that fill no tile come first, as in cuBLAS's kernels from CUTLASS");
    plan->leftover_first = true;
    /* The tile matters only if the instruction's steps then start elsewhere. */
    if (call->has_matrix_unit && call->k % 16) {
        for (plan->tile = 32; plan->tile <= 128 && call->k > (size_t)plan->tile; plan->tile *= 2)
            add(list, next);
    }

    next.reason = "a kernel written for Turing, with its shorter instruction, as on an H100";
    next.recipe.instruction = "mma.m16n8k8";
    plan->tile = 32;
    if (call->is_half && !call->is_aligned && !open->keeps_instruction &&
        is_another_instruction(open, next.recipe.instruction))
        add(list, next);
}

/* Every count up to 8, then every half octave, and `most` itself. */
static void add_counts(size_t k, size_t most, tcemu_plausible next, tcemu_plausibles *list)
{
    tcemu_plan *plan = &next.recipe.plan;
    size_t grains = tcemu_divide_up(k, (size_t)plan->split_grain);
    for (size_t count = 2; count <= most && count <= grains;) {
        /* Counts that make the same cuts are one plan. */
        plan->splits = (int)(plan->splits_interleave
                                 ? count
                                 : tcemu_divide_up(grains, tcemu_divide_up(grains, count)));
        add(list, next);
        size_t step = count < 8 ? 1 : count % 3 ? count / 2 : count / 3;
        count = count < most ? tcemu_smaller(count + step, most) : most + 1;
    }
}

static void add_splits(const tcemu_open_call *open, const traits *call, tcemu_plausibles *list)
{
    bool is_fast = call->is_scaled || (call->is_half && call->is_aligned);
    /* An H100's cuBLAS never split a batch of matrices. */
    if ((call->is_half && open->options->no_split_k) || (call->is_batch && !call->is_amd))
        return;
    size_t least_depth = is_fast ? 128 : 32;
    size_t most = tcemu_smaller(tcemu_smaller(call->room, call->k / least_depth), MOST_SPLITS);
    tcemu_plausible parallel = one_chain(
        call->is_amd ? "k is split, with partial sums in the accumulator's format (Tensile's "
                       "GlobalSplitU)"
                     : "k is split, with partial sums in the accumulator's format (cuBLASLt's "
                       "reduction scheme COMPUTE_TYPE, as on an H100)");
    parallel.recipe.plan.split_grain = call->is_scaled ? 128 : is_fast ? 64 : 32;
    add_counts(call->k, most, parallel, list);
    if (call->is_scaled)
        return;

    tcemu_plausible next = parallel;
    tcemu_plan *plan = &next.recipe.plan;
    if (call->is_amd || !call->has_matrix_unit) {
        next.reason = call->is_amd ? "the splits take turns along k (Tensile's GlobalSplitU, with "
                                     "its summation assigned round-robin)"
                                   : "the splits take turns along k, as in an H100's f32 kernels";
        plan->splits_interleave = true;
        plan->split_grain = call->has_matrix_unit ? 64 : 8;
        /* Both also split a large product, to even out its last wave. */
        add_counts(call->k, tcemu_larger(most, tcemu_smaller(call->k / 256, 8)), next, list);
    }
    /* Tensile keeps partial sums in the compute type. */
    if (call->is_amd || (call->is_half && open->options->full_precision_reduction))
        return;

    next = parallel;
    next.is_far = call->has_short_result;
    next.reason = "k is split, with partial sums in the result's format (cuBLASLt's reduction "
                  "scheme OUTPUT_TYPE, as on an H100)";
    plan->partials_as_output = true;
    plan->c_join = plan->bias_join = TCEMU_ADD_ROUNDED;
    if (call->has_short_result)
        add_counts(call->k, most, next, list);

    /* It needs no workspace, so large products get it too. */
    next.recipe = parallel.recipe;
    next.reason = "k is split, and each split is added to the stored result (cuBLASLt's reduction "
                  "scheme INPLACE, as in triton issues 2377 and 1481)";
    plan->reduction = TCEMU_REDUCE_SERIAL;
    size_t of_small = tcemu_smaller(tcemu_smaller(most, call->k / 128), MOST_SERIAL_SPLITS);
    size_t of_large = is_fast ? tcemu_smaller(call->k / 512, 4) : tcemu_smaller(call->k / 128, 8);
    add_counts(call->k, tcemu_larger(of_small, of_large), next, list);
}

static void add_scalar_kernels(const tcemu_open_call *open, const traits *call,
                               tcemu_plausibles *list)
{
    /* An H100's commonest, whose sizes stand for rocBLAS's too. */
    static const char *const vector_kernels[] = {
        "lanes=32,lane_reduction=butterfly",
        "lanes=32,lane_run=4,lane_reduction=butterfly",
        "lanes=32,lane_run=even,lane_run_limit=64,lane_reduction=butterfly",
        "lanes=16,lane_run=even,lane_run_limit=64,lane_reduction=butterfly",
        "lanes=8,lane_run=even,lane_run_limit=64,lane_reduction=butterfly",
        "lanes=4,lane_run=even,lane_run_limit=64,lane_reduction=butterfly",
        "lanes=2,lane_run=even,lane_run_limit=64,lane_reduction=butterfly",
        "promotion=16,lanes=16",
        "promotion=128,lanes=4,lane_run=even"};
    if (call->is_scaled || open->keeps_instruction)
        return;
    tcemu_plausible next = one_chain("a kernel without the matrix unit, as an H100 takes for some "
                                     "small or unaligned products");
    next.recipe.ffma = true;
    /* Such a kernel does not round f32 to tf32. */
    next.is_far = open->call->kind.format == TCEMU_TF32 && call->thinner == 1;
    if (call->has_matrix_unit &&
        (!call->is_aligned || tcemu_smaller(call->thinner, call->k) <= SMALL))
        add(list, next);

    next.reason = call->is_amd ? "a matrix-vector kernel without the matrix unit, whose threads "
                                 "share each sum (rocblas_use_gemv_in_gemm)"
                               : "a matrix-vector kernel without the matrix unit, whose threads "
                                 "share each sum, as an H100's gemvx and gemmSN";
    if (call->thinner > (call->is_amd ? 1 : THIN) || call->k < 3)
        return;
    for (size_t i = 0; i < TCEMU_COUNT(vector_kernels); i++) {
        next.recipe.plan = tcemu_chain_plan;
        if (tcemu_plan_apply(&next.recipe.plan, vector_kernels[i], NULL) == TCEMU_OK)
            add(list, next);
    }
}

void tcemu_add_usual_plans(const tcemu_open_call *open, tcemu_plausibles *list)
{
    const traits call = traits_of(open);
    add_unsplit(open, &call, list);
    add_scalar_kernels(open, &call, list);
    add_splits(open, &call, list);
}

/* A quarter and a half more or less, in steps that keep the size's alignment. 0 if there is none.
 */
static size_t nearby_size(size_t size, int quarters)
{
    size_t grain = size < THIN ? 1 : 8;
    size_t step = tcemu_round_up(tcemu_divide_up(size * (size_t)abs(quarters), 4), grain);
    return quarters > 0 ? size + step : size > step ? size - step : 0;
}

void tcemu_add_nearby_plans(const tcemu_open_call *open, tcemu_plausibles *list)
{
    static const int quarters[] = {-1, 1, -2, 2};
    const tcemu_library *library = open->library;
    const tcemu_recipe own = list->items[0].recipe;
    for (size_t i = 0; i < TCEMU_SIZE_BATCH * TCEMU_COUNT(quarters); i++) {
        tcemu_call call = *open->call;
        size_t *size = &call.sizes[i % TCEMU_SIZE_BATCH];
        bool was_one = *size == 1;
        *size = nearby_size(*size, quarters[i / TCEMU_SIZE_BATCH]);
        tcemu_neighbour nearest;
        if (*size <= 1 || was_one ||
            !(tcemu_nearest_call(library->newest, &call, &nearest) ||
              tcemu_nearest_call(library->borrowed, &call, &nearest)))
            continue;
        const tcemu_recipe *found = nearest.recipe;
        bool rounds =
            found->plan.partials_as_output || found->plan.reduction == TCEMU_REDUCE_SERIAL;
        if (!open->keeps_instruction || found->ffma == own.ffma)
            add(list, (tcemu_plausible){*found, "the plan of a call of nearby size",
                                        rounds && tcemu_is_16_bits(call.kind.output)});
    }
    tcemu_plausible next = {own, "the inferred kernel, with one split more or fewer", false};
    for (int change = -1; own.plan.splits > 1 && change <= 1; change += 2) {
        next.recipe.plan.splits = tcemu_min(own.plan.splits + change, TCEMU_MAX_SPLITS);
        add(list, next);
    }
}

uint64_t tcemu_variant_bits(const tcemu_model *model, size_t variant, const size_t *sizes,
                            size_t count)
{
    uint64_t state = variant;
    for (const char *letter = model->name; *letter; letter++)
        state = tcemu_random_bits(&state) + (unsigned char)*letter;
    for (size_t i = 0; i < count; i++)
        state = tcemu_random_bits(&state) + sizes[i];
    return tcemu_random_bits(&state);
}

/* Variant 1 wants a far plan, or else one that keeps the unit. Variant 2 wants any other plan that
 * is near. The rest have no preference. */
static int appeal(const tcemu_plausibles *list, size_t index, size_t variant)
{
    const tcemu_plausible *each = &list->items[index];
    if (variant > 2 || index == 0)
        return 0;
    if (variant == 2)
        return each->is_far ? -1 : 1;
    return each->is_far ? 3 : each->recipe.ffma == list->items[0].recipe.ffma ? 2 : 1;
}

/* Scattered k take several times as long to emulate, and drift no more than splits do. So the usual
 * two variants avoid them in a large layer, which has enough other plans to choose among. */
static int rank(const tcemu_call *call, const tcemu_plausibles *list, size_t index, size_t variant)
{
    const tcemu_plan *plan = &list->items[index].recipe.plan;
    bool is_large = call->sizes[TCEMU_SIZE_K] >= LARGE && call->sizes[TCEMU_SIZE_N] >= TILE;
    bool is_slow = variant <= 2 && is_large && (plan->lanes > 1 || plan->splits_interleave);
    return (2 * appeal(list, index, variant)) - is_slow;
}

const tcemu_plausible *tcemu_plan_of_variant(const tcemu_open_call *open,
                                             const tcemu_plausibles *list, size_t variant)
{
    size_t sizes[TCEMU_SIZES + 2] = {open->library->multiprocessors};
    memcpy(sizes + 2, open->call->sizes, sizeof open->call->sizes);
    size_t best = 0;
    uint64_t best_bits = 0;
    for (size_t i = 0; i < list->count; i++) {
        sizes[1] = i;
        uint64_t bits =
            tcemu_variant_bits(open->library->model, variant, sizes, TCEMU_COUNT(sizes));
        int gain = rank(open->call, list, i, variant) - rank(open->call, list, best, variant);
        if (gain > 0 || (gain == 0 && bits >= best_bits)) {
            best = i;
            best_bits = bits;
        }
    }
    return &list->items[best];
}
