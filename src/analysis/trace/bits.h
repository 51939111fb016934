/* One step of a trace as a sum in binary columns, such as `+ 1.0110|01~`. The bar follows the last
 * bit that is kept, and a tilde says that more bits were cut than are shown. */
#ifndef TCEMU_ANALYSIS_TRACE_BITS_H
#define TCEMU_ANALYSIS_TRACE_BITS_H

#include "analysis/trace/trace.h"

enum {
    TCEMU_MOST_KEPT_COLUMNS = 128,
    TCEMU_MOST_CUT_COLUMNS = 16,
    /* With a sign, a point, a bar, and a mark for more. */
    TCEMU_BITS_TEXT_SIZE = TCEMU_MOST_KEPT_COLUMNS + TCEMU_MOST_CUT_COLUMNS + 8
};

typedef struct tcemu_bits_text {
    char text[TCEMU_BITS_TEXT_SIZE];
} tcemu_bits_text;

/* The exponents of four columns: the first, the one just before the point, the one just before the
 * bar, and the last. */
typedef struct tcemu_columns {
    int top, point, bar, bottom;
} tcemu_columns;

tcemu_columns tcemu_columns_of(const tcemu_trace *trace, const tcemu_traced_step *step);

/* `kept` stands before the bar, down to `last_bit`, and the rest of `value` after it. */
tcemu_bits_text tcemu_draw_bits(tcemu_columns columns, tcemu_value value, tcemu_value kept,
                                int last_bit);

/* The carry into each column. Empty if there is none. */
tcemu_bits_text tcemu_draw_carries(tcemu_columns columns, const tcemu_trace *trace,
                                   const tcemu_traced_step *step);

/* The exponent of the last bit of a step's result. */
int tcemu_result_last_bit(const tcemu_rounded *rounded);

#endif
