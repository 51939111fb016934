/* How a kernel finds a and b in memory. Each row of a and each column of b is one record: its
 * elements packed as registers hold them, then its sparsity metadata and its scales, if any. */
#ifndef TCEMU_RECORD_PACK_H
#define TCEMU_RECORD_PACK_H

#include "record/card.h"

/* Offsets from the end of a record's elements. */
enum {
    RECORD_METADATA = 0,
    RECORD_SCALES = 8,
    RECORD_EXTRAS = 16
};

struct record_layout {
    int element_bytes;
    int bytes;
};

struct record_layout pack_layout_a(const struct card_instruction *instruction);
struct record_layout pack_layout_b(const struct card_instruction *instruction);

/* Returns false if a is too dense for a sparse instruction. */
bool pack_a(const struct card_instruction *instruction, const struct card_tiles *tiles,
            unsigned char *records);
void pack_b(const struct card_instruction *instruction, const struct card_tiles *tiles,
            unsigned char *records);

#endif
