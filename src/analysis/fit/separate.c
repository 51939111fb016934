#include "analysis/fit/separate.h"

#include "analysis/fit/hard_cases.h"
#include "base/error.h"

#include <stdlib.h>

enum {
    SEPARATION_TRIES = 1200
};

static bool disagree(const tcemu_unit *first, const tcemu_unit *second, const tcemu_case *item)
{
    return tcemu_case_run(first, item) != tcemu_case_run(second, item);
}

static void drop_needless_terms(const tcemu_unit *first, const tcemu_unit *second, tcemu_case *item)
{
    for (ptrdiff_t slot = 0; slot < (ptrdiff_t)item->k; slot++) {
        uint64_t a = tcemu_load_code(item->a, slot, first->a_format);
        uint64_t b = tcemu_load_code(item->b, slot, first->b_format);
        tcemu_store_code(item->a, slot, first->a_format, 0);
        tcemu_store_code(item->b, slot, first->b_format, 0);
        if ((a || b) && !disagree(first, second, item)) {
            tcemu_store_code(item->a, slot, first->a_format, a);
            tcemu_store_code(item->b, slot, first->b_format, b);
        }
    }
    uint64_t c = item->c;
    item->c = 0;
    if (!disagree(first, second, item))
        item->c = c;
}

tcemu_status tcemu_separate(const tcemu_signature *signature, const tcemu_unit *first,
                            const tcemu_unit *second, uint64_t *random, tcemu_case **found,
                            tcemu_error *error)
{
    *found = NULL;
    /* Only the higher of two floors cuts anything, and few inputs reach it. */
    bool floors = first->exponent_floor != second->exponent_floor;
    const tcemu_unit *higher = first->exponent_floor > second->exponent_floor ? first : second;
    for (int attempt = 0; attempt < SEPARATION_TRIES * (floors ? 3 : 1); attempt++) {
        tcemu_case *item = floors && attempt % 4
                               ? tcemu_tiny_case(signature, higher, random)
                               : tcemu_hard_case(signature, attempt % 2 ? first : second, random);
        if (!item)
            return TCEMU_OUT_OF_MEMORY(error);
        if (disagree(first, second, item)) {
            drop_needless_terms(first, second, item);
            item->d = tcemu_case_run(first, item);
            *found = item;
            break;
        }
        free(item);
    }
    return TCEMU_OK;
}
