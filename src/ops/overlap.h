/* Whether an operator's output can be written while its inputs are read. The answer is exact, byte
 * by byte: blocks of one array, or its alternate rows or columns, do not overlap. */
#ifndef TCEMU_OPS_OVERLAP_H
#define TCEMU_OPS_OVERLAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <tcemu/format.h>

enum {
    TCEMU_MOST_LAYOUT_AXES = 64
};

/* Where the elements of a strided array lie. */
typedef struct tcemu_layout {
    const char *name; /* For messages. */
    const void *data;
    tcemu_format format;
    size_t axes;
    const size_t *sizes;
    const ptrdiff_t *strides; /* In elements. They may be zero or negative. */
    /* tcemu_layout_measure sets these: its first byte and the one after its last, or both 0 if it
     * is empty. */
    uintptr_t low, high;
} tcemu_layout;

/* Refuses NULL data, an unknown format and strides that leave the address space, unless the array
 * is empty. The two checks below take measured layouts. */
tcemu_status tcemu_layout_measure(tcemu_layout *layout, tcemu_error *error);

/* Refuses an output of which two elements are the same.
 *
 * In general this question and the next are as hard as a knapsack problem. Slices of an array, with
 * any steps, are soon decided. The search has a limit that grows with the output's size, and
 * strides that outlast it are refused as TCEMU_UNSUPPORTED. */
tcemu_status tcemu_check_distinct(const tcemu_layout *output, tcemu_error *error);

/* Refuses an output that shares a byte with an input. With `may_be_same`, the input may also be the
 * output itself, element for element. */
tcemu_status tcemu_check_apart(const tcemu_layout *output, const tcemu_layout *input,
                               bool may_be_same, tcemu_error *error);

#endif
