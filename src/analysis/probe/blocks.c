/* Tests of which terms are added together, and in what order. */
#include "analysis/probe/directed_tests.h"

#include <math.h>

static int measure_c_bits(tcemu_probed_box *box)
{
    int bits = tcemu_min(tcemu_formats[box->signature.c].fraction_bits,
                         tcemu_formats[box->signature.d].fraction_bits);
    for (; bits > 0; bits--) {
        tcemu_query query;
        tcemu_query_start(&query, 2 - ldexp(1, -bits));
        tcemu_query_term(&query, TCEMU_SLOT_C, query.result);
        if (tcemu_ask(box, &query).d == query.result)
            break;
    }
    return bits;
}

/* The first product lifts c over a power of two, where its last bit has no room, and the one at
 * `slot` takes that back. c returns whole only if nothing is rounded in between. */
static bool shares_rounding(tcemu_examination *exam, int slot, tcemu_answer *answer)
{
    double last = ldexp(1, -exam->c_bits);
    tcemu_query query;
    tcemu_query_start(&query, 2 - last);
    tcemu_query_term(&query, TCEMU_SLOT_C, 2 - last);
    tcemu_query_term(&query, 0, 2 * last);
    tcemu_query_term(&query, slot, -2 * last);
    *answer = tcemu_ask(&exam->box, &query);
    return answer->d == query.result;
}

/* An accumulator that is wider than c or d hides its roundings from that test. Then the first
 * product cancels c, and a far smaller one at `slot` is lost only if it is in the same block. */
static bool shares_alignment(tcemu_examination *exam, int slot, tcemu_answer *answer)
{
    for (int bits = 66; bits > exam->c_bits; bits--) {
        tcemu_query query;
        tcemu_query_start(&query, ldexp(1, -bits));
        tcemu_query_term(&query, TCEMU_SLOT_C, 1);
        tcemu_query_term(&query, 0, -1);
        tcemu_query_term(&query, slot, query.result);
        *answer = tcemu_ask(&exam->box, &query);
        if (answer->item)
            return answer->d != query.result;
    }
    return false;
}

typedef bool (*block_test)(tcemu_examination *exam, int slot, tcemu_answer *answer);

static void conclude_block(tcemu_examination *exam, tcemu_answer inside, tcemu_answer outside)
{
    int run = 1;
    while (run < exam->block && exam->slots[run] == run)
        run++;
    exam->guess.block_size = exam->block;
    exam->guess.interleave = run < exam->block ? run : 0;
    exam->guess.blocks_per_step =
        run < exam->block ? exam->slots[run] / run : tcemu_max(exam->span / exam->block, 1);
    exam->guess.blocks_per_step = tcemu_clamp(exam->guess.blocks_per_step, 1, 16);
    tcemu_conclude(exam, TCEMU_FOUND_BLOCK_SIZE, "%s%d", outside.item ? "" : ">=", exam->block);
    tcemu_cite(exam, TCEMU_FOUND_BLOCK_SIZE, inside);
    tcemu_cite(exam, TCEMU_FOUND_BLOCK_SIZE, outside);
}

/* After a first run of products, the block may go on with runs that are evenly spaced. */
static void find_later_runs(tcemu_examination *exam, block_test shares, tcemu_answer *inside)
{
    int run = exam->block;
    tcemu_answer answer = {0};
    int stride = 2 * run;
    while (stride <= 16 * run && !shares(exam, stride, &answer))
        stride += run;
    for (int start = stride; stride <= 16 * run && exam->block + run <= TCEMU_MAX_BLOCK_SIZE &&
                             shares(exam, start + run - 1, &answer);
         start += stride) {
        for (int i = 0; i < run; i++)
            exam->slots[exam->block++] = start + i;
        *inside = answer;
    }
}

void tcemu_test_block(tcemu_examination *exam)
{
    exam->c_bits = measure_c_bits(&exam->box);
    tcemu_answer inside = {0};
    tcemu_answer answer = {0};
    bool mixed = exam->box.signature.c != exam->box.signature.d;
    block_test shares =
        mixed && shares_alignment(exam, 1, &answer) ? shares_alignment : shares_rounding;
    for (exam->block = 1; shares(exam, exam->block, &answer); exam->block++) {
        if (exam->block == TCEMU_MAX_BLOCK_SIZE) {
            answer.item = NULL;
            break;
        }
        exam->slots[exam->block] = exam->block;
        inside = answer;
    }
    if (answer.item)
        find_later_runs(exam, shares, &inside);
    exam->span = exam->slots[exam->block - 1] + 1;
    if (inside.item || answer.item)
        conclude_block(exam, inside, answer);
}

/* Where c is added after a step, tcemu_test_block has found that whole step. A block within it is
 * the products that are cut along with the first two. */
void tcemu_test_inner_block(tcemu_examination *exam)
{
    if (!exam->bounded || exam->small_slot == TCEMU_SLOT_C)
        return;
    double small = ldexp(1, -exam->window - 1);
    int slots[TCEMU_MAX_BLOCK_SIZE] = {exam->slots[0], exam->slots[1]};
    int count = 2;
    tcemu_answer inside = {0};
    tcemu_answer outside = {0};
    for (int i = 2; i < exam->block; i++) {
        tcemu_answer answer = tcemu_ask_cancelling(exam, 1, exam->slots[i], small);
        if (answer.d != small) {
            slots[count++] = exam->slots[i];
            inside = answer;
        } else if (!outside.item) {
            outside = answer;
        }
    }
    if (!outside.item)
        return;
    memcpy(exam->slots, slots, sizeof slots);
    exam->block = count;
    if (!exam->c_waits)
        exam->span = slots[count - 1] + 1;
    conclude_block(exam, inside, outside);
}

/* 1 - 1 + small, in the three slots that the digits of `choice` pick. */
static tcemu_answer ask_arranged(tcemu_examination *exam, const int *slots, int count, int choice,
                                 double small)
{
    int first = choice % count;
    int second = choice / count % count;
    int third = choice / count / count;
    if (first == second || first == third || second == third)
        return (tcemu_answer){0};
    tcemu_query query;
    tcemu_query_start(&query, small);
    tcemu_query_term(&query, slots[first], small);
    tcemu_query_term(&query, slots[second], -1);
    tcemu_query_term(&query, slots[third], 1);
    return tcemu_ask(&exam->box, &query);
}

typedef struct arrangements {
    tcemu_answer first, last;
    tcemu_answer other; /* One whose result is not the first's. */
    tcemu_answer whole; /* One whose result is the small term. */
} arrangements;

/* Puts 1, -1 and the small term in every order over c and up to three of the block's products. */
static arrangements rearrange(tcemu_examination *exam, double small)
{
    int slots[4] = {TCEMU_SLOT_C, exam->slots[0], exam->slots[1], exam->slots[exam->block - 1]};
    int count = exam->block > 2 ? 4 : 3;
    arrangements seen = {0};
    for (int choice = 0; choice < count * count * count; choice++) {
        tcemu_answer answer = ask_arranged(exam, slots, count, choice, small);
        if (!answer.item)
            continue;
        seen.first = seen.first.item ? seen.first : answer;
        seen.last = answer;
        seen.other = answer.d != seen.first.d ? answer : seen.other;
        seen.whole = answer.d == small ? answer : seen.whole;
    }
    return seen;
}

void tcemu_test_order(tcemu_examination *exam)
{
    if (exam->block < 2)
        return;
    arrangements below = rearrange(exam, ldexp(1, -exam->window - 1));
    if (!below.first.item)
        below = rearrange(exam, ldexp(1, -exam->window));
    bool aligned = exam->bounded && !below.whole.item;
    tcemu_decide(exam, TCEMU_FOUND_ALIGNED_TO_LARGEST, aligned,
                 aligned ? below.first : below.whole);
    if (aligned)
        tcemu_cite(exam, TCEMU_FOUND_ALIGNED_TO_LARGEST, below.last);

    arrangements seen = below;
    for (int extra = 1; extra <= 3 && !seen.other.item; extra++)
        seen = rearrange(exam, ldexp(extra % 2 ? -1 : 1, -exam->c_bits - extra));
    seen = seen.other.item ? seen : below;
    tcemu_decide(exam, TCEMU_FOUND_ORDER_MATTERS, seen.other.item, seen.first);
    tcemu_cite(exam, TCEMU_FOUND_ORDER_MATTERS, seen.other.item ? seen.other : seen.last);
}
