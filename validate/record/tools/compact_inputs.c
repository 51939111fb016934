/* compact_inputs SM FOLDER [PATTERN [CASES]]: writes the inputs of a compact set of recordings, for
 * `tcemu record` to run on a card of that compute capability.
 *
 * Each modelled instruction gets a few small tiles of every kind. Each change of one parameter that
 * these would miss then gets a tile that shows it, if one of CASES more has any. The changes that
 * none shows are printed.
 *
 * After adding an entry or a parameter, remake validate/recordings/h100-compact on a Hopper card:
 *
 *     cmake --build build --target compact_inputs
 *     mkdir inputs && build/compact_inputs 90 inputs
 *     build/compact_inputs 90 inputs mma.m16n8k32.f16.e5m2.e5m2.f16 56000
 *     (cd inputs && tcemu record -o ../recorded *.safetensors)
 *
 * That one instruction needs a search of 20 times as many cases. */
#include "record/as_recording.h"
#include "record/corner_cases.h"
#include "record/emulate.h"
#include "record/neighbours.h"
#include "record/tiles.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>

enum {
    MOST_TILES = 256,
    SEARCH_SIDE = 8,
    DEFAULT_CASES = 200 * CASE_KINDS,
    SEED = 1
};

struct selection {
    const struct card_instruction *it;
    const tcemu_unit *unit;
    /* In both, d is the model's. */
    struct card_tiles chosen, searched;
};

static void must(tcemu_status status, const tcemu_error *error)
{
    if (status == TCEMU_OK)
        return;
    fprintf(stderr, "compact_inputs: %s\n", error->message);
    exit(2);
}

static void draw(const struct selection *s, struct card_tiles *tiles, size_t room, size_t count,
                 size_t side, uint64_t first)
{
    tcemu_error error = {"out of memory"};
    must(tiles_allocate(tiles, s->it, room, side, side) ? TCEMU_OK : TCEMU_NO_MEMORY, &error);
    tiles->count = count;
    cases_fill(tiles, s->it, SEED, first);
    must(tiles_emulate(tiles, s->it, s->unit, tiles->d, &error), &error);
}

static bool find_difference(const struct selection *s, const struct card_tiles *tiles,
                            const tcemu_unit *other, struct place *place)
{
    uint64_t d[SEARCH_SIDE * SEARCH_SIDE];
    for (size_t index = 0; index < tiles->count; index++) {
        struct card_tiles tile = tiles_at(tiles, s->it, index);
        *place = (struct place){.tile = index};
        if (tiles_emulate(&tile, s->it, other, d, NULL) != TCEMU_OK) /* too dense for it */
            return true;
        for (size_t i = 0; i < tile.m * tile.n; i++) {
            *place = (struct place){index, i / tile.n, i % tile.n};
            if (tcemu_load_code(d, (ptrdiff_t)i, s->it->d) !=
                tcemu_load_code(tile.d, (ptrdiff_t)i, s->it->d))
                return true;
        }
    }
    return false;
}

/* Adds the part of a searched tile that holds `place`. */
static void choose(struct selection *s, struct place place)
{
    size_t side = s->chosen.m;
    for (size_t i = 0; i < side * side; i++) {
        struct place to = {s->chosen.count, i / side, i % side};
        struct place from = {place.tile, place.row / side * side + to.row,
                             place.column / side * side + to.column};
        tiles_copy_result(s->it, &s->searched, from, &s->chosen, to);
    }
    s->chosen.count++;
}

static bool cover(const struct neighbour *neighbour, void *context)
{
    struct selection *s = context;
    struct place place;
    if (find_difference(s, &s->chosen, neighbour->unit, &place))
        return true;
    if (s->chosen.count < MOST_TILES && find_difference(s, &s->searched, neighbour->unit, &place)) {
        choose(s, place);
        return true;
    }
    printf("%s %s=%s\n", s->it->name, neighbour->parameter, neighbour->value);
    return false;
}

static void write_inputs(struct selection *s, const char *folder, size_t cases)
{
    /* Integers have few corners, and long rows. */
    bool integer = tcemu_is_integer(s->it->a);
    size_t base = (size_t)(integer ? 1 : 2) * CASE_KINDS;
    draw(s, &s->chosen, MOST_TILES, base, integer ? 2 : 4, 0);
    cases = integer ? cases / 100 + 1 : cases;
    draw(s, &s->searched, cases, cases, SEARCH_SIDE, base);
    tcemu_error error;
    must(neighbours_visit(s->unit, cover, s, &error), &error);

    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.safetensors", folder, s->it->name);
    memset(s->chosen.d, 0,
           s->chosen.count * s->chosen.m * s->chosen.n * tcemu_format_bytes(s->it->d));
    must(tiles_save(
             path, &s->chosen, s->it,
             json_pack("{ss ss}", "instruction", s->it->name, "source", "inputs only: d is zero"),
             &error),
         &error);
    tiles_free(&s->chosen);
    tiles_free(&s->searched);
}

int main(int argc, char **argv)
{
    long cases = argc > 4 ? strtol(argv[4], NULL, 10) : DEFAULT_CASES;
    tcemu_error error = {"usage: compact_inputs SM FOLDER [PATTERN [CASES]]"};
    must(argc >= 3 && argc <= 5 && cases > 0 ? TCEMU_OK : TCEMU_INVALID, &error);
    int sm = (int)strtol(argv[1], NULL, 10);
    char target[16];
    const tcemu_model *model = NULL;
    snprintf(target, sizeof target, "sm_%d", sm);
    must(tcemu_model_find(target, &model, &error), &error);
    size_t count = 0;
    struct card_instruction *list = card_instructions_of(sm, &count);
    for (size_t i = 0; list && i < count; i++) {
        const tcemu_instruction *entry = model_entry(model, list[i].name);
        if (entry && (argc < 4 || fnmatch(argv[3], entry->name, 0) == 0))
            write_inputs(&(struct selection){.it = &list[i], .unit = entry->unit}, argv[2],
                         (size_t)cases);
    }
    free(list);
    return 0;
}
