/* Which tiles of one head meet, and when. On the card a block of threads holds a tile of keys while
 * it takes the tiles of queries, and adds to their gradients as it goes. */
#ifndef TCEMU_OPS_ATTENTION_BACKWARD_SCHEDULE_H
#define TCEMU_OPS_ATTENTION_BACKWARD_SCHEDULE_H

#include "ops/attention_backward/arguments.h"
#include "ops/attention_backward/plan.h"

typedef struct tcemu_schedule {
    size_t queries, keys;
    size_t query_tile, key_tile, query_tiles, key_tiles, splits;
    tcemu_query_order order;
    bool by_split;
    int64_t diagonal; /* Without a causal mask, one that hides nothing. */
} tcemu_schedule;

/* A tile of keys, and the step at which it reaches a tile of queries. */
typedef struct tcemu_visit {
    size_t step, key_tile;
} tcemu_visit;

tcemu_schedule tcemu_schedule_for(const tcemu_attention_backward_plan *plan,
                                  const tcemu_attention_backward_args *args);

/* How many tiles of queries a tile of keys takes, and which at each of its turns. */
size_t tcemu_schedule_turns(const tcemu_schedule *self, size_t key_tile);
size_t tcemu_schedule_query_tile(const tcemu_schedule *self, size_t key_tile, size_t turn);

/* How many tiles of keys a tile of queries sees. They are the first ones. */
size_t tcemu_schedule_seen(const tcemu_schedule *self, size_t query_tile);

/* Lists those in the order in which they would come if all splits kept in step, and returns their
 * number. If each split has its own total, they are listed by split, which is then the `step`. */
size_t tcemu_schedule_visits(const tcemu_schedule *self, size_t query_tile, tcemu_visit *visits);

#endif
