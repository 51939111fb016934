#include "record/any_shape.h"

#include "base/error.h"
#include "base/sizes.h"
#include "format/formats.h"
#include "record/tiles.h"

enum {
    RESULTS_A_RUN = 1 << 18
};

static ptrdiff_t index_of(const struct card_tiles *tiles, struct place place)
{
    return (ptrdiff_t)((place.tile * tiles->m + place.row) * tiles->n + place.column);
}

/* Copies tiles `first` onward of `given` into the corners of `whole`, or their d back. */
static void copy_tiles(const struct card_instruction *it, const struct card_tiles *given,
                       size_t first, const struct card_tiles *whole, bool back)
{
    for (size_t i = 0; i < whole->count * given->m * given->n; i++) {
        struct place there = {i / given->n / given->m, i / given->n % given->m, i % given->n};
        struct place here = {first + there.tile, there.row, there.column};
        if (back)
            tcemu_store_code(given->d, index_of(given, here), it->d,
                             tcemu_load_code(whole->d, index_of(whole, there), it->d));
        else
            tiles_copy_result(it, given, here, whole, there);
    }
}

tcemu_status card_run_any_shape(struct card_kernel *kernel,
                                const struct card_instruction *instruction,
                                const struct card_tiles *tiles, tcemu_error *error)
{
    size_t m = tcemu_round_up(tiles->m, (size_t)instruction->m);
    size_t n = tcemu_round_up(tiles->n, (size_t)instruction->n);
    if (m == tiles->m && n == tiles->n)
        return card_run(kernel, tiles, error);
    size_t most = tcemu_smaller(tiles->count, RESULTS_A_RUN / m / n + 1);
    struct card_tiles whole;
    if (!tiles_allocate(&whole, instruction, most, m, n))
        return TCEMU_OUT_OF_MEMORY(error);
    tcemu_status status = TCEMU_OK;
    for (size_t first = 0; first < tiles->count && status == TCEMU_OK; first += most) {
        whole.count = tcemu_smaller(most, tiles->count - first);
        copy_tiles(instruction, tiles, first, &whole, false);
        status = card_run(kernel, &whole, error);
        copy_tiles(instruction, tiles, first, &whole, true);
    }
    tiles_free(&whole);
    return status;
}
