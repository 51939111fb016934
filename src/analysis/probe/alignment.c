/* Tests of how far below the largest term another still counts, and how it is cut there. */
#include "analysis/probe/directed_tests.h"

#include <math.h>
#include <stdlib.h>

enum {
    DEEPEST = 66 /* Beyond the widest fused unit and its sticky bit. */
};

/* How small a term can be and still count. */
typedef struct depth {
    int bits; /* The last that was kept: its binades below the largest term, or for a floor its
                 exponent. */
    tcemu_answer kept, lost; /* That one, and the next lower one if the formats reach so far. */
} depth;

/* Asks for 1 - 1 + 2^-n, for growing n, until the small term is lost. */
static depth measure_beside_cancelling(tcemu_examination *exam, int slot)
{
    depth found = {0};
    for (int bits = 0; bits <= DEEPEST; bits++) {
        double small = ldexp(1, -bits);
        tcemu_answer answer = tcemu_ask_cancelling(exam, 1, slot, small);
        if (answer.d != small) {
            found.lost = answer;
            break;
        }
        found = (depth){bits, answer, {0}};
    }
    return found;
}

/* Whether 2^exponent, of either sign, changes the result of a lone product of 1 and of `c`. */
static bool tips_over(tcemu_examination *exam, double c, int exponent, tcemu_answer *answer)
{
    tcemu_query query;
    double results[3];
    tcemu_answer answers[3];
    for (int i = 0; i < 3; i++) {
        tcemu_query_start(&query, 1);
        tcemu_query_term(&query, 0, 1);
        double sum = c + ldexp(i - 1, exponent);
        tcemu_query_term(&query, TCEMU_SLOT_C, sum);
        answers[i] = i != 1 && sum == c ? (tcemu_answer){0} : tcemu_ask(&exam->box, &query);
        results[i] = answers[i].d;
        if (!answers[i].item)
            return false;
    }
    *answer = answers[results[0] != results[1] ? 0 : 2];
    return results[0] != results[2];
}

/* With one product in a block, c must both cancel it and hold the small part. Past c's precision,
 * the small part shows only by tipping a rounding, and that proves no upper bound. */
static depth measure_with_one_product(tcemu_examination *exam)
{
    depth found = {0};
    int c_bits = tcemu_formats[exam->box.signature.c].fraction_bits;
    for (int bits = 1; bits <= c_bits + 1; bits++) {
        tcemu_query query;
        tcemu_query_start(&query, ldexp(1, -bits));
        tcemu_query_term(&query, 0, 1);
        tcemu_query_term(&query, TCEMU_SLOT_C, query.result - 1);
        tcemu_answer answer = tcemu_ask(&exam->box, &query);
        if (answer.d != query.result) {
            found.lost = answer;
            return found;
        }
        found = (depth){bits, answer, {0}};
    }
    double tie = ldexp(1, -exam->c_bits - 1);
    tcemu_answer answer = {0};
    for (int bits = c_bits + 2; bits <= DEEPEST && tips_over(exam, tie, -bits, &answer); bits++)
        found = (depth){bits, answer, {0}};
    return found;
}

static void conclude_window(tcemu_examination *exam, int bits, tcemu_answer kept, tcemu_answer lost)
{
    exam->guess.fraction_bits = tcemu_clamp(bits, 0, 64);
    tcemu_conclude(exam, TCEMU_FOUND_FRACTION_BITS, "%s%d", exam->bounded ? "" : ">=", bits);
    tcemu_cite(exam, TCEMU_FOUND_FRACTION_BITS, kept);
    tcemu_cite(exam, TCEMU_FOUND_FRACTION_BITS, lost);
}

void tcemu_conclude_extra_bits(tcemu_examination *exam)
{
    const tcemu_note *window = &exam->notes[TCEMU_FOUND_FRACTION_BITS];
    if (!window->value[0])
        return;
    int bound = (int)strspn(window->value, ">=");
    long bits = strtol(window->value + bound, NULL, 10) -
                tcemu_formats[exam->guess.accumulator].fraction_bits;
    if (bound && bits < 0)
        return;
    tcemu_conclude(exam, TCEMU_FOUND_EXTRA_BITS, "%.*s%ld", bound, window->value, bits);
    for (int i = 0; i < window->witness_count; i++)
        tcemu_cite(exam, TCEMU_FOUND_EXTRA_BITS, (tcemu_answer){window->witnesses[i], 0});
}

/* c is added after the products if it survives at a depth at which a product is cut. */
static void test_c_join(tcemu_examination *exam, depth of_c, depth of_product)
{
    exam->c_waits = !of_c.lost.item && of_product.lost.item && of_c.bits > of_product.bits;
    exam->guess.c_join = exam->c_waits ? TCEMU_C_AFTER_STEP : TCEMU_C_WITH_PRODUCTS;
    tcemu_decide(exam, TCEMU_FOUND_C_ALIGNED, of_c.lost.item,
                 of_c.lost.item ? of_c.lost : of_c.kept);
}

/* Where c waits, the products next to the first two may be another block's. This looks for one of
 * the same block, which they can cut, and leaves its position in `slot`. */
static depth measure_with_third_product(tcemu_examination *exam, int *slot)
{
    *slot = exam->slots[2];
    depth found = measure_beside_cancelling(exam, *slot);
    double smallest = ldexp(1, -found.bits);
    for (int i = 3; i < exam->block && !found.lost.item; i++) {
        tcemu_answer answer = tcemu_ask_cancelling(exam, 1, exam->slots[i], smallest);
        if (answer.item && answer.d != smallest) {
            *slot = exam->slots[i];
            found = measure_beside_cancelling(exam, *slot);
        }
    }
    return found;
}

/* If a block has two products and never cuts c, only the first product can cut the second. Beyond
 * the result's precision that would look like a rounding of their sum, so the test stops there. */
static depth measure_second_product(tcemu_examination *exam)
{
    depth found = {0};
    for (int bits = 0; bits <= exam->c_bits; bits++) {
        tcemu_query query;
        tcemu_query_start(&query, ldexp(1, -bits));
        tcemu_query_term(&query, exam->slots[0], 1);
        tcemu_query_term(&query, exam->slots[1], query.result);
        tcemu_query_term(&query, TCEMU_SLOT_C, -1);
        tcemu_answer answer = tcemu_ask(&exam->box, &query);
        if (answer.d != query.result) {
            found.lost = answer;
            break;
        }
        found = (depth){bits, answer, {0}};
    }
    return found;
}

void tcemu_test_window(tcemu_examination *exam)
{
    depth found;
    exam->small_slot = TCEMU_SLOT_C;
    if (exam->block < 2) {
        found = measure_with_one_product(exam);
    } else {
        tcemu_answer nothing = tcemu_ask_cancelling(exam, 1, TCEMU_SLOT_C, 0);
        exam->residue = fabs(nothing.d) < 1 ? nothing.d : 0;
        int slot = TCEMU_SLOT_C;
        depth of_c = measure_beside_cancelling(exam, TCEMU_SLOT_C);
        depth of_product = exam->block > 2 ? measure_with_third_product(exam, &slot) : of_c;
        if (exam->block == 2 && !of_c.lost.item)
            of_product = measure_second_product(exam);
        test_c_join(exam, of_c, of_product);
        bool by_product = of_product.lost.item || (exam->block > 2 && !of_c.lost.item);
        found = by_product ? of_product : of_c;
        exam->small_slot = by_product ? slot : TCEMU_SLOT_C;
    }
    exam->window = found.bits;
    exam->bounded = found.lost.item != NULL;
    if (found.kept.item)
        conclude_window(exam, found.bits, found.kept, found.lost);
}

/* 1 - 1 + some quarters of the window's last bit. */
static tcemu_answer ask_cut_term(tcemu_examination *exam, int sign, int quarters)
{
    double small = ldexp(sign * quarters, -exam->window - 2);
    tcemu_answer answer = tcemu_ask_cancelling(exam, 1, exam->small_slot, small);
    if (!answer.item && !exam->c_waits)
        answer = tcemu_ask_cancelling(exam, 1, TCEMU_SLOT_C, small);
    answer.d = ldexp(sign * answer.d, exam->window);
    return answer;
}

void tcemu_test_term_rounding(tcemu_examination *exam)
{
    if (!tcemu_can_cancel(exam))
        return;
    int mode = tcemu_find_rounding(exam, TCEMU_FOUND_TERM_ROUNDING, ask_cut_term);
    if (mode != TCEMU_UNKNOWN)
        exam->guess.term_rounding = mode;
    if (mode == TCEMU_STICKY) {
        /* The window's last bit is the sticky one, which F does not count. */
        const tcemu_note *note = &exam->notes[TCEMU_FOUND_FRACTION_BITS];
        conclude_window(exam, exam->window - 1, (tcemu_answer){note->witnesses[0], 0},
                        (tcemu_answer){note->witnesses[1], 0});
    }
}

static tcemu_answer ask_alone(tcemu_examination *exam, int slot, int exponent)
{
    tcemu_query query;
    tcemu_query_start(&query, 0);
    query.fixed = true;
    tcemu_query_term(&query, slot, ldexp(1, exponent));
    return tcemu_ask(&exam->box, &query);
}

/* A high floor cuts even a lone term that d could hold. Finds the last exponent that is kept. */
static depth find_lone_term_lost(tcemu_examination *exam, int lowest)
{
    depth found = {0};
    for (int exponent = 0; exponent >= lowest; exponent--) {
        tcemu_answer answer = ask_alone(exam, 0, exponent);
        if (!answer.item && !exam->c_waits &&
            (!exam->guess.flush_inputs || exponent >= tcemu_min_exponent(exam->box.signature.c)))
            answer = ask_alone(exam, TCEMU_SLOT_C, exponent);
        if (answer.d != ldexp(1, exponent)) {
            found.lost = answer;
            break;
        }
        found = (depth){exponent, answer, {0}};
    }
    return found;
}

/* head + sign (2 - 1 - 1) 2^exponent. The three cancel unless they are cut, however that is. */
static tcemu_answer ask_at_edge(tcemu_examination *exam, double head, int sign, int exponent)
{
    tcemu_query query;
    tcemu_query_start(&query, 0);
    query.fixed = true;
    tcemu_query_term(&query, exam->slots[0], head);
    for (int i = 1; i < 4; i++)
        tcemu_query_term(&query, exam->slots[i], ldexp(i == 1 ? 2 * sign : -sign, exponent));
    return tcemu_ask(&exam->box, &query);
}

/* A low floor shows only where it changes how the smallest result, or a tie just below it, rounds.
 */
static depth find_edge_tipped(tcemu_examination *exam, int head_exponent)
{
    double head = ldexp(1, head_exponent);
    double whole = ask_at_edge(exam, head, 0, 0).d;
    depth found = {0};
    for (int exponent = head_exponent - 1; exponent >= head_exponent - exam->window; exponent--) {
        tcemu_answer answer = ask_at_edge(exam, head, 1, exponent);
        if (answer.d == whole)
            answer = ask_at_edge(exam, head, -1, exponent);
        if (answer.d != whole) {
            found.lost = answer;
            break;
        }
        found = (depth){exponent, answer, {0}};
    }
    return found.kept.item ? found : (depth){0};
}

void tcemu_test_floor(tcemu_examination *exam)
{
    if (!exam->bounded)
        return;
    tcemu_format format = exam->box.signature.d;
    int bits = exam->result_bits == TCEMU_UNKNOWN ? exam->c_bits : exam->result_bits;
    int lowest = tcemu_min_exponent(format) - (exam->guess.flush_outputs ? 0 : bits);
    depth found = find_lone_term_lost(exam, lowest);
    for (int below = 0; below < 2 && !found.lost.item && exam->block >= 4; below++) {
        depth at_edge = find_edge_tipped(exam, lowest - below);
        found = at_edge.kept.item ? at_edge : found;
    }
    if (!found.kept.item)
        return;
    if (found.lost.item) {
        exam->guess.exponent_floor = found.bits + exam->window;
        tcemu_conclude(exam, TCEMU_FOUND_EXPONENT_FLOOR, "%d", exam->guess.exponent_floor);
    } else {
        tcemu_conclude(exam, TCEMU_FOUND_EXPONENT_FLOOR, "none seen");
    }
    tcemu_cite(exam, TCEMU_FOUND_EXPONENT_FLOOR, found.kept);
    tcemu_cite(exam, TCEMU_FOUND_EXPONENT_FLOOR, found.lost);
}
