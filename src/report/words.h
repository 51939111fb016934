/* Names, numbers and places as reports show them. */
#ifndef TCEMU_REPORT_WORDS_H
#define TCEMU_REPORT_WORDS_H

#include "base/characters.h"
#include "format/number_text.h"

/* "[1, 2]", from `rank` indices. */
tcemu_phrase tcemu_index_text(const size_t *index, size_t rank);

/* "[row, column]", with the batch before them if the product has several. */
tcemu_phrase tcemu_place_text(size_t batches, size_t batch, size_t row, size_t column);

#endif
