/* What each action of a watched plan did to one output, exactly, and with what events. */
#ifndef TCEMU_ANALYSIS_ACTIONS_H
#define TCEMU_ANALYSIS_ACTIONS_H

#include "analysis/events.h"
#include "ops/gemm/watch.h"

/* One of a tile's values. */
static inline tcemu_value tcemu_tile_value(const tcemu_tile_product *product, const void *values,
                                           size_t row, size_t column)
{
    tcemu_format carrier = tcemu_carrier(product->unit);
    ptrdiff_t at = (ptrdiff_t)(row * product->tile_stride + column);
    return tcemu_decode(carrier, tcemu_load_code(values, at, carrier));
}

/* The values that a plan has last written, and the format that they were rounded to, which may be
 * narrower than the carrier that holds them. */
typedef struct tcemu_last_written {
    const void *values;
    tcemu_format format;
} tcemu_last_written;

tcemu_last_written tcemu_last_written_after(const tcemu_tile_work *work, tcemu_last_written latest,
                                            const tcemu_action *action);

/* The format of the values that an action reads, and that of its result. */
tcemu_format tcemu_action_source(const tcemu_tile_product *product, tcemu_last_written latest,
                                 const tcemu_action *action);
tcemu_format tcemu_action_target(const tcemu_tile_work *work, const tcemu_action *action);
tcemu_site tcemu_action_site(const tcemu_action *action);

/* What an action from TCEMU_ACTION_ROUND_D on did to one output: it rounded total + term * factor,
 * where `term` is `unscaled` times `early_factor`, rounded. */
typedef struct tcemu_outcome {
    tcemu_value total, unscaled, early_factor, term, factor;
    tcemu_rounded rounded;
    tcemu_events events;
} tcemu_outcome;

tcemu_outcome tcemu_action_outcome(const tcemu_tile_work *work, const tcemu_action *action,
                                   tcemu_format source, size_t row, size_t column);

#endif
