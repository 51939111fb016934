/* Memory for a batch of tiles, and moving results between batches. */
#ifndef TCEMU_RECORD_TILES_H
#define TCEMU_RECORD_TILES_H

#include "record/card.h"

/* Allocates every array of `count` tiles of m by n, zeroed. Returns false if memory runs out. */
bool tiles_allocate(struct card_tiles *tiles, const struct card_instruction *instruction,
                    size_t count, size_t m, size_t n);
void tiles_free(struct card_tiles *tiles);

/* Tile number `index` alone, sharing the arrays. */
struct card_tiles tiles_at(const struct card_tiles *tiles,
                           const struct card_instruction *instruction, size_t index);

/* One result's place in a batch. */
struct place {
    size_t tile, row, column;
};

/* Copies one result with its row of a, its column of b, its c and its scales. */
void tiles_copy_result(const struct card_instruction *instruction, const struct card_tiles *from,
                       struct place source, const struct card_tiles *to, struct place destination);

#endif
