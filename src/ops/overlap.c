/* An element's address is the array's lowest plus a sum of strides times indices. So both questions
 * ask whether such a sum can reach a certain total, which a search answers. */
#include "ops/overlap.h"

#include "base/error.h"
#include "format/value.h"

enum {
    /* The steps that a search may take, and one more for each element of the output. */
    BASE_STEPS = 1 << 22
};

/* It adds `stride` to the sum any number of times from 0 to `most`. */
typedef struct term {
    uint64_t stride, most;
    /* Of the terms after this one: their largest sum, and what divides all their sums. */
    uint64_t rest_reach, rest_divisor;
    /* The counts that leave a multiple of rest_divisor are `period` apart. `common` divides both
     * the stride and rest_divisor, and `inverse` is that of stride / common, modulo the period. */
    uint64_t common, period, inverse;
} term;

/* No array spans more than PTRDIFF_MAX bytes, so the sums of two arrays' terms fit in 64 bits. */
typedef struct search {
    term terms[2 * TCEMU_MOST_LAYOUT_AXES]; /* Longest stride first. */
    size_t count;
    uint64_t steps_left;
} search;

static uint64_t magnitude(ptrdiff_t stride)
{
    return stride < 0 ? -(uint64_t)stride : (uint64_t)stride;
}

tcemu_status tcemu_layout_measure(tcemu_layout *layout, tcemu_error *error)
{
    layout->low = layout->high = 0;
    for (size_t axis = 0; axis < layout->axes; axis++) {
        if (!layout->sizes[axis])
            return TCEMU_OK;
    }
    if (layout->axes > TCEMU_MOST_LAYOUT_AXES)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s has %zu axes, and the limit is %d",
                          layout->name, layout->axes, TCEMU_MOST_LAYOUT_AXES);
    if (!layout->data)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s's data is NULL", layout->name);
    if (!tcemu_format_describe(layout->format))
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s has no valid format (%d)", layout->name,
                          (int)layout->format);
    size_t bytes = tcemu_format_bytes(layout->format);
    uintptr_t low = (uintptr_t)layout->data;
    uintptr_t high = low + bytes;
    bool too_far = false;
    for (size_t axis = 0; axis < layout->axes && !too_far; axis++) {
        ptrdiff_t stride = layout->strides[axis];
        uintptr_t reach = 0;
        if (layout->sizes[axis] == 1)
            continue;
        too_far = __builtin_mul_overflow(layout->sizes[axis] - 1, magnitude(stride), &reach) ||
                  __builtin_mul_overflow(reach, bytes, &reach) ||
                  (stride < 0 ? __builtin_sub_overflow(low, reach, &low)
                              : __builtin_add_overflow(high, reach, &high));
    }
    if (too_far || high - low > PTRDIFF_MAX)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "%s's shape and strides reach beyond the address space", layout->name);
    layout->low = low;
    layout->high = high;
    return TCEMU_OK;
}

static uint64_t greatest_divisor(uint64_t x, uint64_t y)
{
    while (y) {
        uint64_t rest = x % y;
        x = y;
        y = rest;
    }
    return x;
}

/* By Euclid's algorithm. The two have no common divisor, and are below 2^63. */
static uint64_t inverse_modulo(uint64_t number, uint64_t modulus)
{
    int64_t before = 0;
    int64_t factor = 1;
    for (uint64_t x = modulus, y = number % modulus; y > 1;) {
        int64_t next = before - (int64_t)(x / y) * factor;
        uint64_t rest = x % y;
        before = factor;
        factor = next;
        x = y;
        y = rest;
    }
    return (uint64_t)(factor < 0 ? factor + (int64_t)modulus : factor);
}

static void add_term(search *sum, uint64_t stride, uint64_t most)
{
    if (!stride || !most)
        return;
    size_t place = sum->count++;
    for (; place && sum->terms[place - 1].stride < stride; place--)
        sum->terms[place] = sum->terms[place - 1];
    sum->terms[place] = (term){.stride = stride, .most = most};
}

/* Where a term's stride is a multiple of a shorter one whose counts fill the gaps, as with the rows
 * and columns of a dense matrix, the two are one term. */
static void merge_terms(search *sum)
{
    for (size_t shorter = sum->count; shorter--;) {
        term *into = &sum->terms[shorter];
        for (size_t i = shorter; into->most && i--;) {
            term *longer = &sum->terms[i];
            if (longer->stride % into->stride || longer->stride / into->stride > into->most + 1)
                continue;
            into->most += longer->stride / into->stride * longer->most;
            longer->most = 0;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < sum->count; i++) {
        if (sum->terms[i].most)
            sum->terms[kept++] = sum->terms[i];
    }
    sum->count = kept;
}

static void prepare(search *sum)
{
    merge_terms(sum);
    uint64_t reach = 0;
    uint64_t divisor = 0;
    for (size_t i = sum->count; i--;) {
        term *own = &sum->terms[i];
        own->rest_reach = reach;
        own->rest_divisor = divisor;
        own->common = divisor = greatest_divisor(own->stride, divisor);
        own->period = own->rest_divisor ? own->rest_divisor / divisor : 1;
        own->inverse = inverse_modulo(own->stride / divisor, own->period);
        reach += own->stride * own->most;
    }
}

/* Whether the terms from `first` on can add up to `total`. It tries only those counts that leave
 * what the later terms can both reach and divide. Out of steps, it answers true. */
/* NOLINTNEXTLINE(misc-no-recursion): once for each term. */
static bool can_reach(search *sum, size_t first, uint64_t total)
{
    if (first == sum->count)
        return total == 0;
    const term *own = &sum->terms[first];
    if (total % own->common)
        return false;
    uint64_t least = total > own->rest_reach ? (total - own->rest_reach - 1) / own->stride + 1 : 0;
    uint64_t most = total / own->stride < own->most ? total / own->stride : own->most;
    if (least > most)
        return false;
    uint64_t fitting =
        (uint64_t)((tcemu_uint128)(total / own->common) * own->inverse % own->period);
    uint64_t count = least + (fitting + own->period - least % own->period) % own->period;
    for (; count <= most; count += own->period) {
        if (!sum->steps_left || !--sum->steps_left ||
            can_reach(sum, first + 1, total - count * own->stride))
            return true;
    }
    return false;
}

static uint64_t steps_allowed(const tcemu_layout *output)
{
    /* An output that passes has no more elements than bytes. */
    uint64_t elements = 1;
    for (size_t axis = 0; axis < output->axes; axis++) {
        if (__builtin_mul_overflow(elements, output->sizes[axis], &elements) ||
            elements > output->high - output->low)
            return BASE_STEPS;
    }
    return BASE_STEPS + elements;
}

/* Whether two elements are the same that differ along `axis`, and along none before it in the order
 * of falling strides. The difference of their indices is from 1 up on this axis, and of either sign
 * on the later ones; each is counted from its least. */
static bool repeats_along(const tcemu_layout *output, size_t axis, search *sum)
{
    uint64_t stride = magnitude(output->strides[axis]);
    uint64_t later_reach = 0;
    sum->count = 0;
    for (size_t other = 0; other < output->axes; other++) {
        uint64_t its = magnitude(output->strides[other]);
        if (its < stride || (its == stride && other > axis))
            later_reach += its * (output->sizes[other] - 1);
    }
    /* In any slice of a dense array, each axis steps over all that the later ones span. */
    if (later_reach < stride)
        return false;
    add_term(sum, stride, output->sizes[axis] - 2);
    for (size_t other = 0; other < output->axes; other++) {
        uint64_t its = magnitude(output->strides[other]);
        if (its < stride || (its == stride && other > axis))
            add_term(sum, its, 2 * (output->sizes[other] - 1));
    }
    prepare(sum);
    return can_reach(sum, 0, later_reach - stride);
}

tcemu_status tcemu_check_distinct(const tcemu_layout *output, tcemu_error *error)
{
    search sum;
    sum.steps_left = steps_allowed(output);
    for (size_t axis = 0; output->high && axis < output->axes; axis++) {
        if (output->sizes[axis] == 1 || !repeats_along(output, axis, &sum))
            continue;
        if (!sum.steps_left)
            return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                              "%s's strides are too irregular to tell whether its elements "
                              "overlap: use a dense array",
                              output->name);
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s's strides make its elements overlap",
                          output->name);
    }
    return TCEMU_OK;
}

static bool same_elements(const tcemu_layout *left, const tcemu_layout *right)
{
    bool same = left->data == right->data && left->axes == right->axes &&
                tcemu_format_bytes(left->format) == tcemu_format_bytes(right->format);
    for (size_t axis = 0; same && axis < left->axes; axis++)
        same = left->sizes[axis] == right->sizes[axis] &&
               (left->sizes[axis] == 1 || left->strides[axis] == right->strides[axis]);
    return same;
}

static void add_axes(search *sum, const tcemu_layout *layout)
{
    for (size_t axis = 0; axis < layout->axes; axis++)
        add_term(sum, magnitude(layout->strides[axis]) * tcemu_format_bytes(layout->format),
                 layout->sizes[axis] - 1);
}

/* Count a byte of the output up from its first, and one of the input down from its last. They are
 * the same if the two counts add up to the distance between those ends. The bytes within the two
 * elements make up a little of that, and the strides must give the rest. */
static bool share_a_byte(const tcemu_layout *output, const tcemu_layout *input, search *sum)
{
    uint64_t distance = input->high - 1 - output->low;
    size_t within = tcemu_format_bytes(output->format) + tcemu_format_bytes(input->format) - 2;
    sum->count = 0;
    add_axes(sum, output);
    add_axes(sum, input);
    prepare(sum);
    for (size_t bytes = 0; bytes <= within && bytes <= distance; bytes++) {
        if (can_reach(sum, 0, distance - bytes))
            return true;
    }
    return false;
}

tcemu_status tcemu_check_apart(const tcemu_layout *output, const tcemu_layout *input,
                               bool may_be_same, tcemu_error *error)
{
    if (input->high <= output->low || output->high <= input->low ||
        (may_be_same && same_elements(input, output)))
        return TCEMU_OK;
    search sum;
    sum.steps_left = steps_allowed(output);
    if (!share_a_byte(output, input, &sum))
        return TCEMU_OK;
    if (!sum.steps_left)
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                          "%s lies among the elements of %s, with strides too irregular to tell "
                          "whether they overlap: copy one of them",
                          output->name, input->name);
    return TCEMU_FAIL(error, TCEMU_INVALID, "%s overlaps %s%s", output->name, input->name,
                      may_be_same ? ", and is not the very same array" : "");
}
