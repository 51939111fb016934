/* Finding an output's events takes the slow scalar engine. The screen proves of most outputs that a
 * chain gave them none, so that only the others are run again. */
#ifndef TCEMU_ANALYSIS_EXCEPTIONS_SCREEN_H
#define TCEMU_ANALYSIS_EXCEPTIONS_SCREEN_H

#include "ops/gemm/watch.h"

typedef enum tcemu_verdict {
    TCEMU_NO_EVENT,
    TCEMU_READS_NAN,         /* And so has no other event. */
    TCEMU_BRIEFLY_SUBNORMAL, /* A block gives a subnormal, and a later one a normal number. */
    TCEMU_MAY_BE_TINY,       /* Nothing was too large, but something may have been too small. */
    TCEMU_MAY_BE_ANYTHING
} tcemu_verdict;

size_t tcemu_screen_bytes(const tcemu_tile_product *product);

/* For a chain that has just run, writes a tcemu_verdict for each output, `columns` to a row. False
 * if the work is to stop. */
bool tcemu_screen(const tcemu_tile_work *work, const tcemu_action *chain, void *memory,
                  uint8_t *verdicts);

/* One of a tile's values, exactly. */
static inline double tcemu_tile_number(const void *values, tcemu_format carrier, size_t at)
{
    if (carrier == TCEMU_F32)
        return ((const float *)values)[at];
    return carrier == TCEMU_F64 ? ((const double *)values)[at] : ((const int32_t *)values)[at];
}

#endif
