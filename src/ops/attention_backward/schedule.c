#include "ops/attention_backward/schedule.h"

#include "base/sizes.h"

#include <stdlib.h>

tcemu_schedule tcemu_schedule_for(const tcemu_attention_backward_plan *plan,
                                  const tcemu_attention_backward_args *args)
{
    tcemu_schedule self = {.queries = args->query.shape[TCEMU_TOKEN_AXIS],
                           .keys = args->key.shape[TCEMU_TOKEN_AXIS],
                           .query_tile = (size_t)plan->query_tile,
                           .key_tile = (size_t)plan->key_tile,
                           .order = plan->query_order,
                           .by_split = plan->over_keys == TCEMU_TILES_BY_SPLIT};
    self.query_tiles = tcemu_divide_up(self.queries, self.query_tile);
    self.key_tiles = tcemu_divide_up(self.keys, self.key_tile);
    self.splits = plan->splits ? (size_t)plan->splits : tcemu_larger(self.key_tiles, 1);
    self.diagonal = args->causal ? args->diagonal : (int64_t)self.keys;
    return self;
}

size_t tcemu_schedule_turns(const tcemu_schedule *self, size_t key_tile)
{
    int64_t first_query = (int64_t)(key_tile * self->key_tile) - self->diagonal;
    if (first_query >= (int64_t)self->queries)
        return 0;
    return self->query_tiles - (first_query > 0 ? (size_t)first_query / self->query_tile : 0);
}

static size_t rotation(const tcemu_schedule *self, size_t key_tile)
{
    return self->order == TCEMU_QUERIES_ROTATED ? key_tile % self->splits : 0;
}

size_t tcemu_schedule_query_tile(const tcemu_schedule *self, size_t key_tile, size_t turn)
{
    if (self->order == TCEMU_QUERIES_DESCENDING)
        return self->query_tiles - 1 - turn;
    size_t turns = tcemu_larger(tcemu_schedule_turns(self, key_tile), 1);
    return self->query_tiles - turns + (turn + rotation(self, key_tile)) % turns;
}

static size_t turn_of(const tcemu_schedule *self, size_t key_tile, size_t query_tile)
{
    if (self->order == TCEMU_QUERIES_DESCENDING)
        return self->query_tiles - 1 - query_tile;
    size_t turns = tcemu_larger(tcemu_schedule_turns(self, key_tile), 1);
    size_t unrotated = query_tile - (self->query_tiles - turns);
    return (unrotated + turns - rotation(self, key_tile) % turns) % turns;
}

size_t tcemu_schedule_seen(const tcemu_schedule *self, size_t query_tile)
{
    size_t end = tcemu_smaller((query_tile + 1) * self->query_tile, self->queries);
    int64_t keys = (int64_t)end + self->diagonal;
    return keys > 0 ? tcemu_smaller(tcemu_divide_up((size_t)keys, self->key_tile), self->key_tiles)
                    : 0;
}

static int compare_visits(const void *left, const void *right)
{
    const tcemu_visit *a = left, *b = right;
    if (a->step != b->step)
        return a->step < b->step ? -1 : 1;
    return (a->key_tile > b->key_tile) - (a->key_tile < b->key_tile);
}

size_t tcemu_schedule_visits(const tcemu_schedule *self, size_t query_tile, tcemu_visit *visits)
{
    size_t seen = tcemu_schedule_seen(self, query_tile);
    for (size_t split = 0; split < tcemu_smaller(self->splits, seen); split++) {
        size_t start = 0;
        for (size_t tile = split; tile < seen; tile += self->splits) {
            size_t step = self->by_split ? split : start + turn_of(self, tile, query_tile);
            visits[tile] = (tcemu_visit){step, tile};
            start += tcemu_schedule_turns(self, tile);
        }
    }
    qsort(visits, seen, sizeof *visits, compare_visits);
    return seen;
}
