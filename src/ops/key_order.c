#include "ops/key_order.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

enum {
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS
};

static void sort_by_digit(const tcemu_keyed *items, size_t count, int shift, tcemu_keyed *sorted)
{
    size_t starts[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(items[i].key >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++)
        sorted[starts[(items[i].key >> shift) % DIGITS]++] = items[i];
}

tcemu_status tcemu_sort_by_key(tcemu_keyed *items, size_t count, tcemu_error *error)
{
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++)
        differing |= items[i].key ^ items[0].key;
    if (!differing)
        return TCEMU_OK;
    tcemu_keyed *sorted = calloc(count, sizeof *sorted);
    if (!sorted)
        return TCEMU_OUT_OF_MEMORY(error);
    for (int shift = 0; shift < 64 && differing >> shift; shift += DIGIT_BITS) {
        sort_by_digit(items, count, shift, sorted);
        memcpy(items, sorted, count * sizeof *items);
    }
    free(sorted);
    return TCEMU_OK;
}
