/* Lets an analysis watch a GEMM. It is shown each action of the plan on each tile, and so need not
 * know the plans itself. */
#ifndef TCEMU_OPS_GEMM_WATCH_H
#define TCEMU_OPS_GEMM_WATCH_H

#include "ops/gemm/epilogue.h"

typedef enum tcemu_action_kind {
    TCEMU_ACTION_BEGIN,    /* A new tile. There are no values yet. */
    TCEMU_ACTION_CLEAR,    /* values = 0 */
    TCEMU_ACTION_COPY,     /* values = terms */
    TCEMU_ACTION_LOAD,     /* values = matrix, rounded to `format` */
    TCEMU_ACTION_CHAIN,    /* tcemu_tile_chain on `span`. The watcher may replace the values. */
    TCEMU_ACTION_ROUND_D,  /* The instruction's own rounding of its D, to `format`. */
    TCEMU_ACTION_ROUND,    /* values are rounded to `format` */
    TCEMU_ACTION_MULTIPLY, /* values *= factor */
    TCEMU_ACTION_ADD,      /* values += terms * factor */
    TCEMU_ACTION_STORE     /* The values have gone to D, and the tile is done. */
} tcemu_action_kind;

typedef struct tcemu_action {
    tcemu_action_kind kind;
    void *values;
    const void *terms;
    tcemu_factor factor;
    tcemu_format format;
    const tcemu_matrix *matrix;
    tcemu_span span;
    bool from_c;
} tcemu_action;

/* One for all threads. Its owner makes it the first member of a struct of its own. */
typedef struct tcemu_watcher {
    /* What each thread needs for itself. It is not cleared. */
    size_t (*memory_bytes)(const tcemu_tile_product *product);
    /* Called after each action. After a chain, false stops the work. */
    bool (*see)(const tcemu_tile_work *work, const tcemu_action *action);
} tcemu_watcher;

/* One thread's. */
struct tcemu_watch {
    tcemu_watcher *watcher;
    void *memory;
    void *before; /* The values as they were before the action, if it reads them. */
};

static inline void tcemu_watch_before(const tcemu_tile_work *work, const void *values)
{
    if (work->watch)
        memcpy(work->watch->before, values, tcemu_tile_bytes(work->product));
}

static inline bool tcemu_watch_after(const tcemu_tile_work *work, tcemu_action action)
{
    return !work->watch || work->watch->watcher->see(work, &action);
}

/* tcemu_gemm, with a watcher or NULL. */
tcemu_status tcemu_gemm_watched(const tcemu_unit *unit, const tcemu_gemm_args *args,
                                tcemu_watcher *watcher, tcemu_error *error);

#endif
