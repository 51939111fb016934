/* Small arithmetic on sizes and on ints. */
#ifndef TCEMU_BASE_SIZES_H
#define TCEMU_BASE_SIZES_H

#include <stddef.h>

static inline size_t tcemu_smaller(size_t left, size_t right)
{
    return left < right ? left : right;
}

static inline size_t tcemu_larger(size_t left, size_t right)
{
    return left > right ? left : right;
}

static inline size_t tcemu_divide_up(size_t count, size_t size)
{
    return count / size + (count % size != 0);
}

static inline size_t tcemu_round_up(size_t count, size_t multiple)
{
    return tcemu_divide_up(count, multiple) * multiple;
}

static inline int tcemu_min(int left, int right)
{
    return left < right ? left : right;
}

static inline int tcemu_max(int left, int right)
{
    return left > right ? left : right;
}

static inline int tcemu_clamp(int value, int low, int high)
{
    return tcemu_max(low, tcemu_min(value, high));
}

#endif
