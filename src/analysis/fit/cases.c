#include "analysis/fit/cases.h"

#include "base/error.h"
#include "unit/engine.h"

#include <stdlib.h>

tcemu_case *tcemu_case_create(const tcemu_signature *signature, size_t k)
{
    if (k < signature->min_k)
        k = signature->min_k;
    size_t a_bytes = k * tcemu_format_bytes(signature->a);
    size_t b_bytes = k * tcemu_format_bytes(signature->b);
    size_t blocks = tcemu_signature_blocks(signature, k);
    tcemu_case *item = calloc(1, sizeof *item + a_bytes + b_bytes + 2 * blocks);
    if (!item)
        return NULL;
    char *bytes = (char *)(item + 1);
    item->k = k;
    item->a = bytes;
    item->b = bytes + a_bytes;
    if (blocks) {
        item->scale_a = bytes + a_bytes + b_bytes;
        item->scale_b = bytes + a_bytes + b_bytes + blocks;
        memset(item->scale_a, (int)tcemu_code_from_double(signature->scale, 1), 2 * blocks);
    }
    return item;
}

tcemu_case *tcemu_case_spread(const tcemu_signature *signature, tcemu_case *stored, uint64_t halves)
{
    size_t half = signature->sparse_group / 2;
    if (!half || !stored)
        return stored;
    tcemu_case *item = tcemu_case_create(signature, (stored->k + half - 1) / half * 2 * half);
    for (size_t i = 0; item && i < stored->k; i++) {
        size_t group = i / half;
        ptrdiff_t place = (ptrdiff_t)((2 * group + (halves >> group % 64 & 1)) * half + i % half);
        tcemu_store_code(item->a, place, signature->a,
                         tcemu_load_code(stored->a, (ptrdiff_t)i, signature->a));
        tcemu_store_code(item->b, place, signature->b,
                         tcemu_load_code(stored->b, (ptrdiff_t)i, signature->b));
    }
    if (item)
        item->c = stored->c;
    free(stored);
    return item;
}

uint64_t tcemu_case_run(const tcemu_unit *unit, const tcemu_case *item)
{
    tcemu_dot_operands operands = {.k = item->k,
                                   .a = item->a,
                                   .b = item->b,
                                   .scale_a = item->scale_a,
                                   .scale_b = item->scale_b};
    uint64_t sum =
        tcemu_engine_run(unit, &operands, item->c, tcemu_unit_format(unit, TCEMU_OPERAND_C));
    return tcemu_recode(sum, unit->accumulator, tcemu_unit_format(unit, TCEMU_OPERAND_D),
                        TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
}

void tcemu_tiles_run(const tcemu_unit *unit, const tcemu_tiles *dots)
{
    size_t block = (size_t)unit->scale_block;
    size_t blocks = block ? (dots->k + block - 1) / block : 0;
    for (size_t i = 0; i < dots->count; i++) {
        tcemu_case item = {
            .k = dots->k,
            .c = tcemu_load_code(dots->c, (ptrdiff_t)i, tcemu_unit_format(unit, TCEMU_OPERAND_C)),
            .a = (char *)dots->a + i * dots->k * tcemu_format_bytes(unit->a_format),
            .b = (char *)dots->b + i * dots->k * tcemu_format_bytes(unit->b_format),
            .scale_a = blocks ? (char *)dots->scale_a + i * blocks : NULL,
            .scale_b = blocks ? (char *)dots->scale_b + i * blocks : NULL};
        tcemu_store_code(dots->d, (ptrdiff_t)i, tcemu_unit_format(unit, TCEMU_OPERAND_D),
                         tcemu_case_run(unit, &item));
    }
}

tcemu_status tcemu_cases_add(tcemu_cases *cases, tcemu_case *item, tcemu_error *error)
{
    if (!item)
        return TCEMU_OUT_OF_MEMORY(error);
    if (cases->count == cases->capacity) {
        size_t capacity = 2 * cases->capacity + 64;
        tcemu_case **items =
            (tcemu_case **)realloc((void *)cases->items, capacity * sizeof(tcemu_case *));
        if (!items) {
            free(item);
            return TCEMU_OUT_OF_MEMORY(error);
        }
        cases->items = items;
        cases->capacity = capacity;
    }
    cases->items[cases->count++] = item;
    return TCEMU_OK;
}

static void copy_codes(void *to, const void *from, size_t first, size_t stride, size_t count,
                       tcemu_format format)
{
    for (size_t i = 0; i < count; i++)
        tcemu_store_code(to, (ptrdiff_t)i, format,
                         tcemu_load_code(from, (ptrdiff_t)(first + i * stride), format));
}

static tcemu_case *case_of_result(const tcemu_signature *signature, const tcemu_tiles *tiles,
                                  size_t result)
{
    tcemu_case *item = tcemu_case_create(signature, tiles->k);
    if (!item)
        return NULL;
    size_t n = tiles->n;
    size_t row = result / n;
    size_t column = result % n;
    size_t tile = row / tiles->m;
    size_t blocks = tcemu_signature_blocks(signature, tiles->k);
    copy_codes(item->a, tiles->a, row * tiles->k, 1, tiles->k, signature->a);
    copy_codes(item->b, tiles->b, tile * tiles->k * n + column, n, tiles->k, signature->b);
    copy_codes(item->scale_a, tiles->scale_a, row * blocks, 1, blocks, signature->scale);
    copy_codes(item->scale_b, tiles->scale_b, tile * blocks * n + column, n, blocks,
               signature->scale);
    item->c = tcemu_load_code(tiles->c, (ptrdiff_t)result, signature->c);
    item->d = tcemu_load_code(tiles->d, (ptrdiff_t)result, signature->d);
    return item;
}

tcemu_status tcemu_cases_add_tiles(tcemu_cases *cases, const tcemu_signature *signature,
                                   const tcemu_tiles *tiles, tcemu_error *error)
{
    size_t results = 0;
    if (__builtin_mul_overflow(tiles->count, tiles->m, &results) ||
        __builtin_mul_overflow(results, tiles->n, &results))
        return TCEMU_FAIL(error, TCEMU_INVALID, "count x m x n overflows");
    if (!results)
        return TCEMU_OK;
    if (tiles->k < 1 || tiles->k > signature->k)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the tiles' k is %zu: it must be from 1 to %zu",
                          tiles->k, signature->k);
    if (!tiles->a || !tiles->b || !tiles->c || !tiles->d)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the tiles' a, b, c or d is NULL");
    if (signature->scale && (!tiles->scale_a || !tiles->scale_b))
        return TCEMU_FAIL(error, TCEMU_INVALID, "a block-scaled unit needs scale_a and scale_b");
    for (size_t result = 0; result < results; result++)
        TCEMU_TRY(tcemu_cases_add(cases, case_of_result(signature, tiles, result), error));
    return TCEMU_OK;
}

void tcemu_cases_free(tcemu_cases *cases)
{
    for (size_t i = 0; i < cases->count; i++)
        free(cases->items[i]);
    free((void *)cases->items);
    *cases = (tcemu_cases){0};
}

tcemu_status tcemu_cases_gather(const tcemu_signature *signature, tcemu_case *const *items,
                                size_t count, tcemu_tiles *tiles, tcemu_error *error)
{
    size_t k = count ? items[0]->k : signature->k;
    size_t a_bytes = k * tcemu_format_bytes(signature->a);
    size_t b_bytes = k * tcemu_format_bytes(signature->b);
    size_t blocks = tcemu_signature_blocks(signature, k);
    /* Each array starts on a multiple of 8 bytes, for boxes that cast the pointers. */
    size_t room = (count + 8) / 8 * 8;
    char *d = calloc(room, 2 * sizeof(uint64_t) + a_bytes + b_bytes + 2 * blocks);
    if (!d)
        return TCEMU_OUT_OF_MEMORY(error);
    char *c = d + room * sizeof(uint64_t);
    char *a = c + room * sizeof(uint64_t);
    char *b = a + room * a_bytes;
    char *scale_a = b + room * b_bytes;
    char *scale_b = scale_a + room * blocks;
    for (size_t i = 0; i < count; i++) {
        memcpy(a + i * a_bytes, items[i]->a, a_bytes);
        memcpy(b + i * b_bytes, items[i]->b, b_bytes);
        copy_codes(scale_a + i * blocks, items[i]->scale_a, 0, 1, blocks, signature->scale);
        copy_codes(scale_b + i * blocks, items[i]->scale_b, 0, 1, blocks, signature->scale);
        tcemu_store_code(c, (ptrdiff_t)i, signature->c, items[i]->c);
        tcemu_store_code(d, (ptrdiff_t)i, signature->d, items[i]->d);
    }
    *tiles = (tcemu_tiles){.count = count, .m = 1, .n = 1, .k = k, .a = a, .b = b, .c = c, .d = d};
    if (blocks) {
        tiles->scale_a = scale_a;
        tiles->scale_b = scale_b;
    }
    return TCEMU_OK;
}

size_t tcemu_cases_mismatches(const tcemu_cases *cases, const tcemu_unit *unit)
{
    size_t mismatches = 0;
    for (size_t i = 0; i < cases->count; i++)
        mismatches += tcemu_case_run(unit, cases->items[i]) != cases->items[i]->d;
    return mismatches;
}

bool tcemu_cases_admit(tcemu_cases *cases, const tcemu_unit *unit)
{
    for (size_t i = 0; i < cases->count; i++) {
        tcemu_case *item = cases->items[i];
        if (tcemu_case_run(unit, item) != item->d) {
            memmove((void *)(cases->items + 1), (void *)cases->items, i * sizeof(tcemu_case *));
            cases->items[0] = item;
            return false;
        }
    }
    return true;
}
