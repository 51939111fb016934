#include "ops/reduce/sort.h"

#include "format/formats.h"
#include "ops/operands.h"
#include "ops/reduce/rows.h"

#define TOP_BIT (UINT64_C(1) << 63)

enum {
    WORK_PER_ELEMENT = 1000
};

static const char *const methods[] = {"radix", "bitonic", NULL};
static const tcemu_field fields[] = {
    TCEMU_CHOICE_FIELD(tcemu_sort_plan, method, methods, "where equal elements and NaNs go"),
};
static const tcemu_sort_plan defaults = {TCEMU_SORT_RADIX};
TCEMU_OP_KIND(sort, fields, defaults);

static const tcemu_op_operand operands[] = {
    TCEMU_OP_OPERAND(tcemu_sort_args, x, TCEMU_FLOATS | TCEMU_ONLY(TCEMU_F64), TCEMU_OPTIONAL),
};
static const tcemu_op_signature signature = TCEMU_OP_SIGNATURE(tcemu_sort_args, operands);

tcemu_status tcemu_sort_read_args(const tcemu_sort_args *given, tcemu_sort_args *args,
                                  tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_read_args(&signature, given, args, error));
    if (args->x.format) {
        TCEMU_TRY(tcemu_check_axis(&args->x, 0, error));
        args->rows = tcemu_tensor_count(&args->x, args->x.rank - 1);
        args->length = tcemu_tensor_length(&args->x, -1);
    }
    if (args->length > INT32_MAX)
        return TCEMU_FAIL(error, TCEMU_INVALID, "a row of %zu elements is too long to sort",
                          args->length);
    if (args->selects ? args->kept > args->length : args->kept != args->length)
        return TCEMU_FAIL(error, TCEMU_INVALID, "kept is %zu, and a row has %zu elements",
                          args->kept, args->length);
    return TCEMU_OK;
}

typedef struct sort_call {
    tcemu_sort_args args;
    tcemu_sort_plan plan;
    int spare_bits;    /* Below an element that is moved to the top of 64 bits. */
    uint64_t infinity; /* Its code, so moved. */
} sort_call;

/* The smaller key comes first, in either direction. */
typedef struct item {
    uint64_t key;
    int64_t index; /* Negative for the padding of a network. */
} item;

static uint64_t key_of(const sort_call *call, const char *row, int64_t index, bool selecting)
{
    const tcemu_tensor *x = &call->args.x;
    uint64_t key = 0;
    if (x->format) {
        key = tcemu_load_code(row, index * x->strides[x->rank - 1], x->format) << call->spare_bits;
        const uint64_t magnitude = key & ~TOP_BIT;
        if (magnitude > call->infinity && (selecting || call->plan.method != TCEMU_SORT_RADIX))
            key = ~TOP_BIT;
        /* Only a selection puts -0 below +0. */
        if (!magnitude && !selecting)
            key = 0;
        key = key & TOP_BIT ? ~key : key | TOP_BIT;
    } else {
        key = (uint64_t)((const int64_t *)row)[index] ^ TOP_BIT;
    }
    return (call->args.descending ? ~key : key) >> call->spare_bits;
}

/* The key that would be number `rank` in order, found a byte at a time. */
static uint64_t key_at_rank(const item *items, size_t length, size_t rank, int bits)
{
    uint64_t found = 0;
    for (int shift = bits - 8; shift >= 0; shift -= 8) {
        size_t counts[256] = {0};
        for (size_t i = 0; i < length; i++)
            counts[items[i].key >> shift & 255] += items[i].key >> shift >> 8 == found;
        size_t digit = 0;
        while (rank >= counts[digit])
            rank -= counts[digit++];
        found = found << 8 | digit;
    }
    return found;
}

/* Those before the last one's key, as they stand, and then the first of those that have it. */
static void select_first(const sort_call *call, const item *items, item *chosen)
{
    const size_t length = call->args.length;
    const size_t count = call->args.kept;
    const uint64_t last = key_at_rank(items, length, count - 1, 64 - call->spare_bits);
    size_t taken = 0;
    for (size_t i = 0; i < length; i++) {
        if (items[i].key < last)
            chosen[taken++] = items[i];
    }
    for (size_t i = 0; taken < count; i++) {
        if (items[i].key == last)
            chosen[taken++] = items[i];
    }
}

/* `spare` has room for half of the items. */
static void sort_stably(item *items, size_t count, item *spare) // NOLINT(misc-no-recursion)
{
    if (count < 2)
        return;
    const size_t half = count / 2;
    sort_stably(items, half, spare);
    sort_stably(items + half, count - half, spare);
    memcpy(spare, items, half * sizeof *items);
    for (size_t left = 0, right = half, next = 0; left < half; next++)
        items[next] =
            right < count && items[right].key < spare[left].key ? items[right++] : spare[left++];
}

/* bitonicSort in ATen's SortUtils.cuh. Where a pair should rise, it exchanges equal keys. */
static void sort_in_network(item *items, size_t count)
{
    for (size_t i = count; i < TCEMU_BITONIC_LENGTH; i++)
        items[i] = (item){.index = -1};
    for (size_t size = 2; size <= TCEMU_BITONIC_LENGTH; size *= 2) {
        for (size_t stride = size / 2; stride; stride /= 2) {
            for (size_t i = 0; i < TCEMU_BITONIC_LENGTH; i++) {
                if (i & stride)
                    continue;
                const item low = items[i];
                const item high = items[i + stride];
                const bool rises = high.index < 0 || (low.index >= 0 && low.key < high.key);
                if (rises == ((i & size) != 0)) {
                    items[i] = high;
                    items[i + stride] = low;
                }
            }
        }
    }
}

static void run_row(const void *context, size_t index, void *workspace)
{
    const sort_call *call = context;
    const tcemu_sort_args *args = &call->args;
    const char *row = args->x.format ? tcemu_tensor_slice(&args->x, args->x.rank - 1, index)
                                     : (const char *)(args->integers + index * args->length);
    item *items = workspace;
    item *spare = items + args->length;
    for (int64_t i = 0; i < (int64_t)args->length; i++)
        items[i] = (item){key_of(call, row, i, args->selects), i};
    if (args->selects) {
        select_first(call, items, spare);
        for (size_t i = 0; i < args->kept; i++)
            items[i] = (item){key_of(call, row, spare[i].index, false), spare[i].index};
    }
    if (!args->selects || !args->unsorted) {
        if (call->plan.method == TCEMU_SORT_BITONIC)
            sort_in_network(items, args->kept);
        else
            sort_stably(items, args->kept, spare);
    }
    for (size_t i = 0; i < args->kept; i++)
        args->indices[index * args->kept + i] = items[i].index;
}

tcemu_status tcemu_sort(const tcemu_op_choice *choice, const tcemu_sort_args *args,
                        const tcemu_context *context, tcemu_error *error)
{
    sort_call call = {0};
    const tcemu_sort_args *own = &call.args;
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_sort_plans, &call.plan, error));
    TCEMU_TRY(tcemu_sort_read_args(args, &call.args, error));
    TCEMU_TRY(tcemu_op_check_memory(&signature, own, error));
    if (call.plan.method == TCEMU_SORT_BITONIC && own->kept > TCEMU_BITONIC_LENGTH)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the bitonic network sorts up to %d, not %zu",
                          TCEMU_BITONIC_LENGTH, own->kept);
    const size_t rows = own->kept ? own->rows : 0;
    if (rows && (!own->indices || (!own->x.format && !own->integers)))
        return TCEMU_FAIL(error, TCEMU_INVALID, "a sort needs indices, and x or integers");
    if (own->x.format) {
        const tcemu_format_info *format = &tcemu_formats[own->x.format];
        call.spare_bits = 64 - 8 * (int)tcemu_format_bytes(own->x.format);
        call.infinity = ~TOP_BIT & ~UINT64_C(0) << (63 - format->exponent_bits);
    }
    const tcemu_row_job job = {.run = run_row,
                               .context = &call,
                               .rows = rows,
                               .length = own->length,
                               .workspace_bytes =
                                   (own->length + own->kept + TCEMU_BITONIC_LENGTH) * sizeof(item),
                               .work_per_element = WORK_PER_ELEMENT};
    tcemu_run run;
    TCEMU_TRY(tcemu_run_begin(&run, context, error));
    return tcemu_run_end(&run, tcemu_run_rows(&run, &job, error));
}
