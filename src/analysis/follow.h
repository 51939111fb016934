/* Runs one output's chain again in the observed engine: injects its faults, and finds its events.
 */
#ifndef TCEMU_ANALYSIS_FOLLOW_H
#define TCEMU_ANALYSIS_FOLLOW_H

#include "analysis/events.h"
#include "analysis/fault.h"

typedef struct tcemu_block_place {
    size_t block, first_k, last_k;
} tcemu_block_place;

#define TCEMU_NO_BLOCK ((tcemu_block_place){TCEMU_NOWHERE, TCEMU_NOWHERE, TCEMU_NOWHERE})

/* One thread's, for one tile. */
typedef struct tcemu_follower {
    tcemu_worker worker;
    tcemu_faults faults;
    const tcemu_observer *next; /* Is shown everything after the follower. May be NULL. */

    /* The latest chain, and the blocks of the tile that ran before it. */
    tcemu_span span;
    size_t blocks_before;

    /* The output that is, or was last, followed. */
    struct tcemu_followed {
        tcemu_events earlier, events;
        tcemu_events unclaimed;        /* For `next` to take and clear. */
        size_t block_of[TCEMU_EVENTS]; /* Within the chain. */
        size_t blocks_done, panel_start, nan_read_at;
        size_t fault_count;
        bool changed; /* By any fault. */

        /* The block under way. */
        tcemu_events read;
        bool in_block, has_terms, terms_vanished;
        bool product_exists, product_changed;
        tcemu_value unstruck; /* Its result before any fault. */
        bool result_changed;
    } output;
    /* The output's faults, and which of those in the accumulator the block has met. */
    const tcemu_fault *striking[TCEMU_MAX_FAULTS];
    bool due[TCEMU_MAX_FAULTS];
} tcemu_follower;

/* With its workspace after it. */
size_t tcemu_follower_bytes(const tcemu_tile_product *product);

void tcemu_follower_begin_tile(tcemu_follower *follower, const tcemu_tile_work *work,
                               tcemu_faults faults);
void tcemu_follower_begin_chain(tcemu_follower *follower, tcemu_span span);

/* Follows one output through the chain that has just run, and replaces its value if a fault changes
 * anything. `earlier` are its events in the sum so far. False if the work is to stop. */
bool tcemu_follow(tcemu_follower *follower, const tcemu_tile_work *work, const tcemu_action *chain,
                  size_t row, size_t column, tcemu_events earlier);

/* The product's k for one that the engine shows, or TCEMU_NOWHERE if that only fills up a step. */
size_t tcemu_follower_k(const tcemu_follower *follower, size_t k);

/* Of the latest chain. */
size_t tcemu_follower_blocks(const tcemu_follower *follower);
tcemu_block_place tcemu_follower_place(const tcemu_follower *follower, size_t block);

#endif
