#include "analysis/probe/queries.h"

#include "base/error.h"

#include <math.h>
#include <stdlib.h>

static const tcemu_answer no_answer = {NULL, NAN};

void tcemu_query_start(tcemu_query *query, double result)
{
    query->count = 0;
    query->result = result;
    query->fixed = false;
}

void tcemu_query_product(tcemu_query *query, int slot, double a, double b)
{
    query->terms[query->count].slot = slot;
    query->terms[query->count].a = a;
    query->terms[query->count++].b = b;
}

void tcemu_query_term(tcemu_query *query, int slot, double value)
{
    if (value != 0)
        tcemu_query_product(query, slot, value, 1);
}

/* Stores a value's significand with another exponent, if the format holds that exactly. */
static bool encode(double value, int exponent, tcemu_format format, uint64_t *code)
{
    double wanted = ldexp(value, exponent - ilogb(value));
    *code = tcemu_code_from_double(format, wanted);
    return wanted != 0 && isfinite(wanted) && tcemu_code_to_double(format, *code) == wanted;
}

static bool store_factors(const tcemu_signature *signature, tcemu_case *item, int slot, double a,
                          double b, int exponent)
{
    int low =
        tcemu_max(tcemu_min_exponent(signature->b), exponent - tcemu_max_exponent(signature->a));
    int high =
        tcemu_min(tcemu_max_exponent(signature->b), exponent - tcemu_min_exponent(signature->a));
    /* b is as near to 1 as it can be. Below the normal products, it is no larger than it must. */
    bool normal = low <= high;
    int share = normal ? tcemu_clamp(0, low, high) : tcemu_min_exponent(signature->b);
    for (; share >= (normal ? low : tcemu_tiny_exponent(signature->b)); share--) {
        uint64_t a_code = 0;
        uint64_t b_code = 0;
        if (encode(a, exponent - share, signature->a, &a_code) &&
            encode(b, share, signature->b, &b_code)) {
            tcemu_store_code(item->a, slot, signature->a, a_code);
            tcemu_store_code(item->b, slot, signature->b, b_code);
            return true;
        }
    }
    return false;
}

typedef struct range {
    int low, high;
} range;

static void limit_shifts(range *shifts, int exponent, int least, int most)
{
    shifts->low = tcemu_max(shifts->low, least - exponent);
    shifts->high = tcemu_min(shifts->high, most - exponent);
}

/* The powers of two by which the query can be scaled, so that the formats hold it. */
static range possible_shifts(const tcemu_signature *signature, const tcemu_query *query,
                             bool subnormal_factors)
{
    int (*least)(tcemu_format) = subnormal_factors ? tcemu_tiny_exponent : tcemu_min_exponent;
    range shifts = query->fixed ? (range){0, 0} : (range){-4096, 4096};
    for (int i = 0; i < query->count; i++) {
        int exponent = ilogb(query->terms[i].a) + ilogb(query->terms[i].b);
        if (query->terms[i].slot != TCEMU_SLOT_C)
            limit_shifts(&shifts, exponent, least(signature->a) + least(signature->b),
                         tcemu_max_exponent(signature->a) + tcemu_max_exponent(signature->b));
        else if (!query->fixed)
            limit_shifts(&shifts, exponent, tcemu_min_exponent(signature->c),
                         tcemu_max_exponent(signature->c));
    }
    if (query->result != 0 && !query->fixed)
        limit_shifts(&shifts, ilogb(query->result), tcemu_min_exponent(signature->d),
                     tcemu_max_exponent(signature->d) - 1);
    return shifts;
}

static bool store_term(const tcemu_signature *signature, tcemu_case *item, int slot, double a,
                       double b, int shift)
{
    int exponent = ilogb(a) + ilogb(b) + shift;
    if (slot == TCEMU_SLOT_C)
        return encode(a, exponent, signature->c, &item->c);
    return store_factors(signature, item, slot, a, b, exponent) ||
           store_factors(signature, item, slot, b, a, exponent);
}

tcemu_answer tcemu_ask(tcemu_probed_box *box, const tcemu_query *query)
{
    const tcemu_signature stored = tcemu_signature_stored(&box->signature);
    const tcemu_signature *signature = &stored;
    range shifts = possible_shifts(signature, query, false);
    int shift = tcemu_clamp(0, shifts.low, shifts.high);
    if (shifts.low > shifts.high && box->subnormal_factors) {
        shifts = possible_shifts(signature, query, true);
        shift = shifts.high;
    }
    int k = 1;
    for (int i = 0; i < query->count; i++)
        k = tcemu_max(k, query->terms[i].slot + 1);
    if (shifts.low > shifts.high || k > (int)signature->k)
        return no_answer;

    tcemu_case *item = tcemu_case_create(signature, (size_t)k);
    for (int i = 0; item && i < query->count; i++) {
        if (!store_term(signature, item, query->terms[i].slot, query->terms[i].a, query->terms[i].b,
                        shift)) {
            free(item);
            return no_answer;
        }
    }
    tcemu_answer answer = tcemu_ask_case(box, tcemu_case_spread(&box->signature, item, 0));
    answer.d = ldexp(answer.d, -shift);
    return answer;
}

tcemu_answer tcemu_ask_case(tcemu_probed_box *box, tcemu_case *item)
{
    if (box->status != TCEMU_OK) {
        free(item);
        return no_answer;
    }
    size_t index = box->cases.count;
    box->status = tcemu_cases_add(&box->cases, item, box->error);
    tcemu_ask_pending(box, index);
    if (box->status != TCEMU_OK)
        return no_answer;
    const tcemu_case *asked = box->cases.items[index];
    return (tcemu_answer){asked, tcemu_code_to_double(box->signature.d, asked->d)};
}

static tcemu_status ask_batch(tcemu_probed_box *box, tcemu_case **items, size_t count)
{
    tcemu_tiles dots;
    TCEMU_TRY(tcemu_cases_gather(&box->signature, items, count, &dots, box->error));
    /* The box must not see a candidate's prediction. */
    memset(dots.d, 0, count * tcemu_format_bytes(box->signature.d));
    tcemu_error_set(box->error, "the black box failed");
    tcemu_status status = box->compute(box->context, &dots, box->error);
    for (size_t i = 0; i < count; i++)
        items[i]->d = tcemu_load_code(dots.d, (ptrdiff_t)i, box->signature.d);
    free(dots.d);
    return status;
}

void tcemu_ask_pending(tcemu_probed_box *box, size_t first)
{
    tcemu_case **items = box->cases.items;
    while (first < box->cases.count && box->status == TCEMU_OK) {
        size_t end = first + 1;
        for (size_t i = end; i < box->cases.count; i++) {
            tcemu_case *item = items[i];
            if (item->k == items[first]->k) {
                items[i] = items[end];
                items[end++] = item;
            }
        }
        box->status = ask_batch(box, items + first, end - first);
        first = end;
    }
}
