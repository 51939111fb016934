/* Which steps of a trace are drawn bit by bit. */
#ifndef TCEMU_ANALYSIS_TRACE_CHOOSE_BLOCKS_H
#define TCEMU_ANALYSIS_TRACE_CHOOSE_BLOCKS_H

#include "analysis/trace/trace.h"

typedef struct tcemu_block_choice {
    bool *blocks; /* One for each. The caller frees it, after a failure too. */
    bool plan;    /* The steps outside the unit. */
} tcemu_block_choice;

/* `text` is tcemu_trace_draw's `blocks`. */
tcemu_status tcemu_choose_blocks(const tcemu_trace *trace, const char *text,
                                 tcemu_block_choice *choice, tcemu_error *error);

#endif
