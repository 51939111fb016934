#include "record/reduce.h"

#include "base/error.h"
#include "format/formats.h"
#include "record/emulate.h"
#include "record/tiles.h"

enum {
    MAX_TERMS = CARD_MAX_K + 1,
    SEARCH_LIMIT = 2000
};

/* Term i is product i, and term k is c. */
struct terms {
    int count;
    int index[MAX_TERMS];
};

struct reducer {
    struct card_kernel *kernel;
    const struct card_instruction *it;
    const tcemu_unit *unit;
    const struct card_tiles *original;
    struct card_tiles trial, best; /* 1 by 1 */
    struct card_tiles tile;        /* the trial in the corner of the instruction's own tile */
    int best_count;
    tcemu_status status;
    tcemu_error *error;
};

static const struct place corner = {0, 0, 0};

static void build_trial(struct reducer *r, const struct terms *terms)
{
    bool kept[MAX_TERMS] = {false};
    for (int i = 0; i < terms->count; i++)
        kept[terms->index[i]] = true;
    tiles_copy_result(r->it, r->original, corner, &r->trial, corner);
    for (int i = 0; i < r->it->k; i++) {
        if (!kept[i]) {
            tcemu_store_code(r->trial.a, i, r->it->a, 0);
            tcemu_store_code(r->trial.b, i, r->it->b, 0);
        }
    }
    if (!kept[r->it->k])
        tcemu_store_code(r->trial.c, 0, r->it->c, 0);
}

/* Whether these terms alone still mismatch, in which case they become the best so far. */
static bool mismatches(struct reducer *r, const struct terms *terms)
{
    build_trial(r, terms);
    tiles_copy_result(r->it, &r->trial, corner, &r->tile, corner);
    if (r->status == TCEMU_OK)
        r->status = card_run(r->kernel, &r->tile, r->error);
    if (r->status == TCEMU_OK)
        r->status = tiles_emulate(&r->trial, r->it, r->unit, r->trial.d, r->error);
    if (r->status != TCEMU_OK || !memcmp(r->tile.d, r->trial.d, tcemu_format_bytes(r->it->d)))
        return false;
    tiles_copy_result(r->it, &r->tile, corner, &r->best, corner);
    r->best_count = terms->count;
    return true;
}

static struct terms present_terms(const struct card_instruction *it, const struct card_tiles *dot)
{
    struct terms terms = {0};
    for (int i = 0; i < it->k; i++) {
        if (tcemu_load_code(dot->a, i, it->a) || tcemu_load_code(dot->b, i, it->b))
            terms.index[terms.count++] = i;
    }
    if (tcemu_load_code(dot->c, 0, it->c))
        terms.index[terms.count++] = it->k;
    return terms;
}

/* Removes one term at a time until none can go. */
static void remove_greedily(struct reducer *r, struct terms terms)
{
    for (int i = 0, failures = 0; failures < terms.count; i = (i + 1) % (terms.count + 1)) {
        if (i >= terms.count)
            continue;
        struct terms fewer = terms;
        fewer.index[i] = fewer.index[--fewer.count];
        failures++;
        if (mismatches(r, &fewer)) {
            terms = fewer;
            failures = 0;
            i--; /* another term has taken this place */
        }
    }
}

/* Steps to the next choice of picks->count numbers below `limit`, in lexical order. */
static bool next_choice(struct terms *picks, int limit)
{
    int i = picks->count - 1;
    while (i >= 0 && picks->index[i] == limit - picks->count + i)
        i--;
    if (i < 0)
        return false;
    for (int next = picks->index[i] + 1; i < picks->count; i++)
        picks->index[i] = next++;
    return true;
}

/* Greed can end in a dead end: tries every choice of fewer terms, the smallest first. */
static void search_smaller(struct reducer *r, const struct terms *all)
{
    int trials = 0;
    for (int size = 1; size < r->best_count; size++) {
        struct terms picks = {.count = size};
        struct terms chosen = {.count = size};
        for (int i = 0; i < size; i++)
            picks.index[i] = i;
        do {
            for (int i = 0; i < size; i++)
                chosen.index[i] = all->index[picks.index[i]];
            if (++trials > SEARCH_LIMIT || mismatches(r, &chosen))
                return;
        } while (next_choice(&picks, all->count));
    }
}

tcemu_status reduce_mismatch(struct card_kernel *kernel, const struct card_instruction *instruction,
                             const tcemu_unit *unit, const struct card_tiles *dot,
                             tcemu_error *error)
{
    const struct card_instruction *it = instruction;
    struct reducer r = {.kernel = kernel, .it = it, .unit = unit, .original = dot, .error = error};
    struct terms all = present_terms(it, dot);
    if (!tiles_allocate(&r.trial, it, 1, 1, 1) || !tiles_allocate(&r.best, it, 1, 1, 1) ||
        !tiles_allocate(&r.tile, it, 1, (size_t)it->m, (size_t)it->n)) {
        r.status = TCEMU_OUT_OF_MEMORY(error);
    } else if (mismatches(&r, &all)) {
        remove_greedily(&r, all);
        search_smaller(&r, &all);
        tiles_copy_result(it, &r.best, corner, dot, corner);
    }
    tiles_free(&r.trial);
    tiles_free(&r.best);
    tiles_free(&r.tile);
    return r.status;
}
