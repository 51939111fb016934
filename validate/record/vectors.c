#include "record/vectors.h"

#include "base/error.h"
#include "base/sizes.h"
#include "record/emulate.h"
#include "record/tiles.h"
#include "unit/unit.h"

#include <stdio.h>

enum {
    /* Each vector is one result of a case of its own, from the diagonal of a tile of this side.
     * Cases treat some of their first four rows and columns differently, and the compact recordings
     * begin with such tiles, so a card has computed a few of the vectors of their seed. */
    CASE_SIDE = 4,
    /* For a unit whose definition sets no number of products. */
    USUAL_K = 16,
    ALL_KINDS = (1 << CASE_KINDS) - 1,
    /* Integer cases of the other kinds only repeat these. */
    INTEGER_KINDS =
        1 << CASE_NORMAL | 1 << CASE_RANDOM_BITS | 1 << CASE_OVERFLOW | 1 << CASE_LARGE_SUMS
};

/* The instruction's, but a changed unit gets at least a whole step and whole blocks of scales. */
static int default_k(const tcemu_choice *choice)
{
    const tcemu_unit *unit = choice->unit;
    size_t k = tcemu_step_size(unit);
    if (!choice->instruction || strcmp(choice->model->vendor, "reference") == 0)
        k = k > 1 ? k : USUAL_K;
    else if (!choice->changed || k < (size_t)choice->instruction->k)
        k = (size_t)choice->instruction->k;
    return (int)(unit->scale_format ? tcemu_round_up(k, (size_t)unit->scale_block) : k);
}

static tcemu_status check_shape(const struct card_instruction *it, const tcemu_unit *unit,
                                tcemu_error *error)
{
    if (it->a == TCEMU_S32 || it->b == TCEMU_S32)
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED, "there are no cases for s32 inputs");
    if (it->k > CARD_MAX_K)
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                          "the unit takes %d products at once, and a vector holds at most %d: "
                          "ask for fewer",
                          it->k, CARD_MAX_K);
    int multiple = it->scale ? unit->scale_block : it->sparse_group;
    if (multiple && it->k % multiple)
        return TCEMU_FAIL(
            error, TCEMU_INVALID, "the number of products, %d, must be a multiple of %d, the %s",
            it->k, multiple, it->scale ? "products that share a scale" : "size of a sparse group");
    return TCEMU_OK;
}

tcemu_status vectors_start(struct vector_series *series, const tcemu_choice *choice, int k,
                           unsigned kinds, uint64_t seed, tcemu_error *error)
{
    *series = (struct vector_series){
        .choice = choice,
        .instruction = card_instruction_of(choice->unit, k ? k : default_k(choice)),
        .seed = seed};
    struct card_instruction *it = &series->instruction;
    if (choice->instruction)
        snprintf(it->name, sizeof it->name, "%s", choice->instruction->name);
    unsigned suitable = tcemu_is_integer(it->a) ? INTEGER_KINDS : ALL_KINDS;
    if (kinds & ~suitable)
        return TCEMU_FAIL(error, TCEMU_INVALID, "integers have only the kinds %s, %s, %s and %s",
                          case_kind_name(CASE_NORMAL), case_kind_name(CASE_RANDOM_BITS),
                          case_kind_name(CASE_OVERFLOW), case_kind_name(CASE_LARGE_SUMS));
    for (int kind = 0; kind < CASE_KINDS; kind++) {
        if ((kinds ? kinds : suitable) >> kind & 1)
            series->kinds[series->kind_count++] = (enum case_kind)kind;
    }
    return check_shape(it, choice->unit, error);
}

tcemu_status vectors_fill(const struct vector_series *series, uint64_t first,
                          const struct card_tiles *vectors, tcemu_error *error)
{
    const struct card_instruction *it = &series->instruction;
    struct card_tiles tile;
    if (!tiles_allocate(&tile, it, 1, CASE_SIDE, CASE_SIDE))
        return TCEMU_OUT_OF_MEMORY(error);
    for (size_t i = 0; i < vectors->count; i++) {
        uint64_t round = (first + i) / series->kind_count;
        size_t place = round % CASE_SIDE;
        cases_fill(&tile, it, series->seed, round * CASE_KINDS + vectors_kind(series, first + i));
        tiles_copy_result(it, &tile, (struct place){0, place, place}, vectors,
                          (struct place){.tile = i});
    }
    tiles_free(&tile);
    return tiles_emulate(vectors, it, series->choice->unit, vectors->d, error);
}
