/* From the directed tests' guess to a unit that gives every answer of the box. A search corrects
 * the guess until it gives every answer so far, and then those to a fresh set of hard inputs. Each
 * rival, which is one parameter away and also fits, is then ruled out with an input of its own, or
 * is taken to be equivalent if none is found. */
#include "analysis/fit/hard_cases.h"
#include "analysis/fit/rivals.h"
#include "analysis/fit/search.h"
#include "analysis/fit/separate.h"
#include "analysis/probe/prober.h"

#include <math.h>

enum {
    FIRST_CASES = 400,
    CHECKING_CASES = 1200,
    LONGEST_ZEROS = 64,
    MOST_ROUNDS = 60
};

static tcemu_status ask_hard_cases(tcemu_prober *probe, int count)
{
    tcemu_probed_box *box = &probe->exam.box;
    size_t first = box->cases.count;
    for (int i = 0; i < count; i++) {
        tcemu_case *item =
            tcemu_hard_case(&probe->space.signature, &probe->exam.guess, &probe->random);
        TCEMU_TRY(tcemu_cases_add(&box->cases, item, box->error));
    }
    tcemu_ask_pending(box, first);
    return box->status;
}

/* Asks the box something that rules out the guess or this rival, unless the two seem alike. */
static tcemu_status challenge(tcemu_prober *probe, const tcemu_axis *axis, int index, bool *asked)
{
    tcemu_probed_box *box = &probe->exam.box;
    tcemu_unit rival;
    tcemu_case *item = NULL;
    if (!tcemu_space_move(&probe->space, &probe->exam.guess, axis, index, &rival))
        return TCEMU_OK;
    TCEMU_TRY(tcemu_separate(&probe->space.signature, &probe->exam.guess, &rival, &probe->random,
                             &item, box->error));
    if (item) {
        tcemu_ask_case(box, item);
        *asked = true;
    }
    return box->status;
}

/* Challenges the units that differ from the guess in one parameter and also fit every answer. */
static tcemu_status challenge_rivals(tcemu_prober *probe, const tcemu_axis *axis, bool *asked)
{
    int first = 0;
    int last = -1;
    while (!*asked && tcemu_next_open_run(&probe->space, &probe->exam.box.cases, &probe->exam.guess,
                                          axis, &first, &last)) {
        TCEMU_TRY(challenge(probe, axis, first, asked));
        if (last != first)
            TCEMU_TRY(challenge(probe, axis, last, asked));
    }
    return TCEMU_OK;
}

/* Challenges the rivals on every axis, until an answer contradicts the guess and clears `holds`. */
static tcemu_status challenge_all(tcemu_prober *probe, bool *holds)
{
    tcemu_cases *cases = &probe->exam.box.cases;
    for (int i = 0; i < probe->space.axis_count && *holds;) {
        bool asked = false;
        size_t before = cases->count;
        TCEMU_TRY(challenge_rivals(probe, &probe->space.axes[i], &asked));
        tcemu_cases fresh = {cases->items + before, cases->count - before, 0};
        *holds = !tcemu_cases_mismatches(&fresh, &probe->exam.guess);
        i += !asked;
    }
    return TCEMU_OK;
}

/* c and every product are -0, or the last product is as near to that as it can be. */
static tcemu_case *negative_zeros(const tcemu_signature *signature, size_t k, bool underflows)
{
    tcemu_case *item = tcemu_case_create(signature, k);
    if (!item)
        return NULL;
    item->c = tcemu_code_from_double(signature->c, -0.0);
    for (size_t i = 0; i < k; i++)
        tcemu_store_code(item->b, (ptrdiff_t)i, signature->b,
                         tcemu_code_from_double(signature->b, -1));
    if (underflows) {
        double a = ldexp(1, tcemu_min_exponent(signature->a));
        double b = ldexp(-1, tcemu_min_exponent(signature->b));
        ptrdiff_t last = (ptrdiff_t)k - 1;
        tcemu_store_code(item->a, last, signature->a, tcemu_code_from_double(signature->a, a));
        tcemu_store_code(item->b, last, signature->b, tcemu_code_from_double(signature->b, b));
    }
    return item;
}

/* A step that is cut short is filled with products of +0. They show in the sign of a zero result,
 * and in some units nowhere else. */
static tcemu_status ask_negative_zeros(tcemu_prober *probe)
{
    tcemu_probed_box *box = &probe->exam.box;
    const tcemu_signature *signature = &box->signature;
    size_t first = box->cases.count;
    for (size_t k = signature->min_k; k <= signature->k && k <= LONGEST_ZEROS; k++) {
        for (int underflows = 0; underflows < 2; underflows++)
            TCEMU_TRY(
                tcemu_cases_add(&box->cases, negative_zeros(signature, k, underflows), box->error));
    }
    tcemu_ask_pending(box, first);
    return box->status;
}

/* The directed tests describe every box as a fused unit with the wider of c's and d's formats.
 * Another summation or accumulator may be much closer, and the search is long in getting there. */
static void choose_kind(tcemu_prober *probe)
{
    static const tcemu_summation summations[] = {TCEMU_SUM_FMA, TCEMU_SUM_EXACT, TCEMU_SUM_PAIRWISE,
                                                 TCEMU_SUM_FUSED};
    tcemu_examination *exam = &probe->exam;
    const tcemu_format accumulators[] = {exam->guess.accumulator, exam->box.signature.c};
    bool fused = exam->bounded && strcmp(exam->notes[TCEMU_FOUND_ORDER_MATTERS].value, "no") == 0;
    const tcemu_unit found = exam->guess;
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < (accumulators[0] == accumulators[1] ? 1 : 2); i++) {
        for (size_t j = 0; j < TCEMU_COUNT(summations); j++) {
            tcemu_unit unit = found;
            unit.accumulator = accumulators[i];
            unit.summation = summations[j];
            if ((fused && unit.summation != TCEMU_SUM_FUSED) ||
                !tcemu_space_settle(&probe->space, &unit))
                continue;
            size_t mismatches = tcemu_cases_mismatches(&exam->box.cases, &unit);
            if (mismatches < fewest) {
                fewest = mismatches;
                exam->guess = unit;
            }
        }
    }
}

/* Tries one long block in place of a step of several. That changes two parameters at once, so
 * tcemu_simplify would not find it. */
static void merge_blocks(tcemu_prober *probe)
{
    tcemu_unit merged = probe->exam.guess;
    if (merged.blocks_per_step == 1)
        return;
    merged.block_size *= merged.blocks_per_step;
    merged.blocks_per_step = 1;
    if (tcemu_space_settle(&probe->space, &merged) &&
        tcemu_cases_admit(&probe->exam.box.cases, &merged))
        probe->exam.guess = merged;
}

tcemu_status tcemu_recover_unit(tcemu_prober *probe)
{
    tcemu_cases *cases = &probe->exam.box.cases;
    tcemu_unit *guess = &probe->exam.guess;
    if (!tcemu_space_settle(&probe->space, guess))
        *guess = probe->space.plain;
    TCEMU_TRY(ask_hard_cases(probe, FIRST_CASES));
    TCEMU_TRY(ask_negative_zeros(probe));
    choose_kind(probe);
    bool holds = false;
    size_t work = 0;
    for (int round = 0; round < MOST_ROUNDS && !holds; round++) {
        if (!tcemu_search(&probe->space, cases, guess, &work))
            break;
        merge_blocks(probe);
        tcemu_simplify(&probe->space, cases, guess);
        size_t before = cases->count;
        TCEMU_TRY(ask_hard_cases(probe, round ? FIRST_CASES : CHECKING_CASES));
        tcemu_cases fresh = {cases->items + before, cases->count - before, 0};
        holds = !tcemu_cases_mismatches(&fresh, guess);
        TCEMU_TRY(challenge_all(probe, &holds));
    }
    return TCEMU_OK;
}
