/* Tests of the sum: its carries, and when and how it is rounded. */
#include "analysis/probe/directed_tests.h"
#include "format/value.h"

#include <math.h>

/* Asks for c = a and as many products a x b as keep the sum below 2^(bits + 2). They need `bits` +
 * 1 carry bits, unless the block is too short, and then there is no answer. */
static tcemu_answer ask_large_sum(tcemu_examination *exam, double a, double b, int bits)
{
    double limit = ldexp(1, bits + 1);
    double sum = exam->c_waits ? 0 : a;
    tcemu_query query;
    tcemu_query_start(&query, limit);
    tcemu_query_term(&query, TCEMU_SLOT_C, sum);
    for (int i = 0; i < exam->block && sum + a * b < 1.9 * limit; i++) {
        tcemu_query_product(&query, exam->slots[i], a, b);
        sum += a * b;
    }
    /* The margin lets a short result be told from a saturated one. */
    return sum > 1.05 * limit ? tcemu_ask(&exam->box, &query) : (tcemu_answer){0};
}

/* Terms below 2 give the count that Fasi et al. give. Products near 4 can go one bit further, and
 * that is reported only if it fails. */
void tcemu_test_carries(tcemu_examination *exam)
{
    const tcemu_signature *signature = &exam->box.signature;
    int fraction_bits = tcemu_min(tcemu_formats[signature->a].fraction_bits,
                                  tcemu_formats[signature->b].fraction_bits);
    double large = 2 - ldexp(1, -tcemu_min(fraction_bits, 3));
    tcemu_answer kept = {0};
    for (int bits = 0;; bits++) {
        tcemu_answer answer = ask_large_sum(exam, large, 1, bits);
        bool beyond = !answer.item;
        if (beyond && !exam->guess.normalize_products)
            answer = ask_large_sum(exam, large, large, bits);
        double limit = ldexp(1, bits + 1);
        if (answer.item && answer.d <= limit) {
            exam->guess.carry_bits = bits;
            exam->guess.carry_overflow = answer.d < 0 ? TCEMU_CARRY_WRAPS : TCEMU_CARRY_SATURATES;
            tcemu_conclude(exam, TCEMU_FOUND_CARRY_BITS, "%d", bits);
            tcemu_cite(exam, TCEMU_FOUND_CARRY_BITS, kept);
            tcemu_cite(exam, TCEMU_FOUND_CARRY_BITS, answer);
            return;
        }
        if (beyond)
            return;
        kept = answer;
        tcemu_conclude(exam, TCEMU_FOUND_CARRY_BITS, ">=%d", bits + 1);
        tcemu_cite(exam, TCEMU_FOUND_CARRY_BITS, kept);
    }
}

/* By how many bits a sum of equal products can outgrow its terms, with nothing cut on the way. */
static int growth_of(const tcemu_examination *exam)
{
    int growth = tcemu_bit_length((unsigned)tcemu_max(exam->block - exam->c_waits, 1)) - 1;
    int carries = exam->guess.carry_bits;
    return carries == TCEMU_UNLIMITED ? growth : tcemu_min(growth, carries);
}

/* sign (1 + tail), as the fewest equal products that keep the tail's `last` bit in the window. The
 * answer is what became of the tail. */
static tcemu_answer ask_long_sum(tcemu_examination *exam, int sign, double tail, int last)
{
    int growth = exam->bounded ? tcemu_max(last - exam->window, 0) : 0;
    if (growth > growth_of(exam))
        return (tcemu_answer){NULL, NAN};
    tcemu_query query;
    tcemu_query_start(&query, 1);
    for (int i = 0; i < 1 << growth; i++)
        tcemu_query_term(&query, exam->slots[i], ldexp(sign, -growth));
    tcemu_query_term(&query, exam->c_waits ? exam->slots[1 << growth] : TCEMU_SLOT_C, sign * tail);
    tcemu_answer answer = tcemu_ask(&exam->box, &query);
    answer.d = sign * answer.d - 1;
    return answer;
}

static tcemu_answer ask_rounded_sum(tcemu_examination *exam, int sign, int quarters)
{
    int last = exam->result_bits + 2;
    tcemu_answer answer = ask_long_sum(exam, sign, ldexp(quarters, -last), last);
    answer.d = ldexp(answer.d, exam->result_bits);
    return answer;
}

/* Sums that are longer than any of their terms show the result's width, and then its rounding. */
void tcemu_test_result(tcemu_examination *exam)
{
    int most = tcemu_formats[exam->box.signature.d].fraction_bits;
    tcemu_answer kept = {0};
    tcemu_answer lost = {0};
    int bits = 0;
    for (; bits < most; bits++) {
        double tail = ldexp(1, -bits - 1);
        tcemu_answer answer = ask_long_sum(exam, 1, tail, bits + 1);
        if (answer.d != tail) {
            lost = answer;
            break;
        }
        kept = answer;
    }
    bool known = lost.item || bits == most;
    exam->result_bits = known ? bits : TCEMU_UNKNOWN;
    if (!kept.item)
        return;
    tcemu_conclude(exam, TCEMU_FOUND_RESULT_BITS, "%s%d", known ? "" : ">=", bits);
    tcemu_cite(exam, TCEMU_FOUND_RESULT_BITS, kept);
    tcemu_cite(exam, TCEMU_FOUND_RESULT_BITS, lost);
    if (lost.item)
        exam->guess.result_bits = bits;
    int mode =
        known ? tcemu_find_rounding(exam, TCEMU_FOUND_ROUNDING, ask_rounded_sum) : TCEMU_UNKNOWN;
    if (mode != TCEMU_UNKNOWN && mode != TCEMU_STICKY)
        exam->guess.rounding = (tcemu_rounding)mode;
}

/* Small terms lift c over a power of two. Had the sum been normalised there, the last would be
 * lost. A sum that depends on the order of its terms was rounded on the way too. */
void tcemu_test_normalization(tcemu_examination *exam)
{
    if (exam->guess.carry_bits == 0)
        return;
    double last = ldexp(1, -exam->c_bits);
    tcemu_query query;
    tcemu_query_start(&query, 2 + 2 * last);
    tcemu_query_term(&query, TCEMU_SLOT_C, 2 - last);
    tcemu_query_term(&query, exam->slots[0], 2 * last);
    tcemu_query_term(&query, exam->block > 1 ? exam->slots[1] : 1, last);
    tcemu_answer answer = tcemu_ask(&exam->box, &query);
    if (!answer.item)
        return;
    const tcemu_note *order = &exam->notes[TCEMU_FOUND_ORDER_MATTERS];
    bool once = answer.d == query.result;
    if (exam->block > 1 && once && strcmp(order->value, "yes") == 0) {
        exam->notes[TCEMU_FOUND_NORMALIZATION] = *order;
        strcpy(exam->notes[TCEMU_FOUND_NORMALIZATION].value, "partial-sums");
        return;
    }
    tcemu_conclude(exam, TCEMU_FOUND_NORMALIZATION, "%s",
                   once && exam->block > 1 ? "final-sum" : "partial-sums");
    tcemu_cite(exam, TCEMU_FOUND_NORMALIZATION, answer);
}

/* Products that c = 1 just cuts off still count beside the next smaller c, which may then give the
 * larger result. */
void tcemu_test_monotonicity(tcemu_examination *exam)
{
    int bits = exam->bounded ? exam->window : exam->c_bits;
    tcemu_answer answers[2];
    for (int i = 0; i < 2; i++) {
        tcemu_query query;
        tcemu_query_start(&query, 1);
        tcemu_query_term(&query, TCEMU_SLOT_C, i ? 1 : 1 - ldexp(1, -exam->c_bits - 1));
        for (int j = 0; j < exam->block; j++)
            tcemu_query_term(&query, exam->slots[j], ldexp(1, -bits - 1));
        answers[i] = tcemu_ask(&exam->box, &query);
        if (!answers[i].item)
            return;
    }
    tcemu_conclude(exam, TCEMU_FOUND_NON_MONOTONIC, "%s",
                   answers[0].d > answers[1].d ? "yes" : "none seen");
    tcemu_cite(exam, TCEMU_FOUND_NON_MONOTONIC, answers[0]);
    tcemu_cite(exam, TCEMU_FOUND_NON_MONOTONIC, answers[1]);
}
