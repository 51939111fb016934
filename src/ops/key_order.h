/* A stable sort by integer keys, which is the order that CUB's radix sort gives. */
#ifndef TCEMU_OPS_KEY_ORDER_H
#define TCEMU_OPS_KEY_ORDER_H

#include <stddef.h>
#include <stdint.h>
#include <tcemu/status.h>

typedef struct tcemu_keyed {
    uint64_t key;
    size_t position;
} tcemu_keyed;

tcemu_status tcemu_sort_by_key(tcemu_keyed *items, size_t count, tcemu_error *error);

#endif
