/* Following an output means running its latest chain again on the scalar engine, with an observer.
 * The observer injects the output's faults, and finds its events. */
#ifndef TCEMU_ANALYSIS_FOLLOW_H
#define TCEMU_ANALYSIS_FOLLOW_H

#include "analysis/actions.h"
#include "analysis/fault.h"

/* A block's number within its output's sum, and the products in it. */
typedef struct tcemu_block_place {
    size_t block, first_k, last_k;
} tcemu_block_place;

#define TCEMU_NO_BLOCK ((tcemu_block_place){TCEMU_NOWHERE, TCEMU_NOWHERE, TCEMU_NOWHERE})

/* One thread's, for one tile. */
typedef struct tcemu_follower {
    tcemu_worker worker;
    tcemu_faults faults;
    const tcemu_observer *next; /* A second observer, such as the trace's, or NULL. */

    /* The latest chain, and the blocks of the tile that ran before it. */
    tcemu_span span;
    size_t blocks_before;

    /* The output that is, or was last, followed. */
    struct tcemu_followed {
        tcemu_events earlier, events;  /* Of its chains before this one, and of this one. */
        tcemu_events unclaimed;        /* Those that `next` has not yet taken, by clearing them. */
        size_t block_of[TCEMU_EVENTS]; /* Where in the chain each event first came. */
        size_t blocks_done;
        size_t panel_start; /* The products of the chain before the engine's present call. */
        size_t nan_read_at; /* The first block to read a NaN, or TCEMU_NOWHERE. */
        size_t fault_count;
        bool changed; /* By any fault. */

        /* The block under way. */
        tcemu_events read; /* The kinds of value that it has read. */
        bool in_block;
        bool has_terms;      /* Other than zeros. */
        bool terms_vanished; /* All were subnormal, and were cut to nothing. */
        bool product_exists; /* A sparse unit has stored the present product's A. */
        bool product_changed, result_changed; /* By a fault. */
        tcemu_value result_before_faults;
    } output;
    /* The output's faults. One in the accumulator is due once the block has passed its k. */
    const tcemu_fault *striking[TCEMU_MAX_FAULTS];
    bool due[TCEMU_MAX_FAULTS];
} tcemu_follower;

/* For a follower and the workspace that lies after it. */
size_t tcemu_follower_bytes(const tcemu_tile_product *product);

void tcemu_follower_begin_tile(tcemu_follower *follower, const tcemu_tile_work *work,
                               tcemu_faults faults);
void tcemu_follower_begin_chain(tcemu_follower *follower, tcemu_span span);

/* Follows one output through the chain that has just run, and replaces its value if a fault changes
 * anything. `earlier` are its events in the sum so far. False if the work is to stop. */
bool tcemu_follow(tcemu_follower *follower, const tcemu_tile_work *work, const tcemu_action *chain,
                  size_t row, size_t column, tcemu_events earlier);

/* The engine counts k from the start of its call. This is the same k in the whole product, or
 * TCEMU_NOWHERE for a zero that only fills up a step. */
size_t tcemu_follower_k(const tcemu_follower *follower, size_t k);

/* How many blocks the latest chain has, and where one of them stands. */
size_t tcemu_follower_blocks(const tcemu_follower *follower);
tcemu_block_place tcemu_follower_place(const tcemu_follower *follower, size_t block);

#endif
