#include "report/words.h"

tcemu_phrase tcemu_index_text(const size_t *index, size_t rank)
{
    tcemu_phrase shown = {"["};
    for (size_t i = 0; i < rank; i++)
        tcemu_phrase_add(&shown, "%s%zu", i ? ", " : "", index[i]);
    tcemu_phrase_add(&shown, "]");
    return shown;
}

tcemu_phrase tcemu_place_text(size_t batches, size_t batch, size_t row, size_t column)
{
    const size_t index[] = {batch, row, column};
    return batches > 1 ? tcemu_index_text(index, 3) : tcemu_index_text(index + 1, 2);
}
