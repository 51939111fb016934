/* Tests of single terms: subnormals, and what becomes of a product. */
#include "analysis/probe/directed_tests.h"

#include <math.h>

/* Half the smallest normal number in one factor, and enough in the other for a normal result. */
static tcemu_answer ask_subnormal_factor(tcemu_probed_box *box, bool in_a, bool *kept)
{
    const tcemu_signature *signature = &box->signature;
    int small = tcemu_min_exponent(in_a ? signature->a : signature->b) - 1;
    int large = tcemu_min(-small, tcemu_max_exponent(in_a ? signature->b : signature->a));
    tcemu_case *item = tcemu_case_create(signature, 1);
    if (item) {
        tcemu_store_code(item->a, 0, signature->a,
                         tcemu_code_from_double(signature->a, ldexp(1, in_a ? small : large)));
        tcemu_store_code(item->b, 0, signature->b,
                         tcemu_code_from_double(signature->b, ldexp(1, in_a ? large : small)));
    }
    tcemu_answer answer = tcemu_ask_case(box, item);
    *kept = answer.d == ldexp(1, small + large);
    return answer;
}

/* A subnormal c or product, alone in the sum. */
static void test_subnormal_term(tcemu_examination *exam, tcemu_feature feature, int slot,
                                tcemu_format format)
{
    double value = ldexp(1, tcemu_min_exponent(format) - 1);
    if (tcemu_code_to_double(exam->box.signature.d,
                             tcemu_code_from_double(exam->box.signature.d, value)) != value)
        return;
    tcemu_query query;
    tcemu_query_start(&query, 0);
    query.fixed = true;
    tcemu_query_term(&query, slot, value);
    tcemu_answer answer = tcemu_ask(&exam->box, &query);
    tcemu_decide(exam, feature, answer.d == value, answer);
}

void tcemu_test_subnormals(tcemu_examination *exam)
{
    tcemu_probed_box *box = &exam->box;
    bool a_kept = false;
    bool b_kept = false;
    tcemu_answer in_a = ask_subnormal_factor(box, true, &a_kept);
    tcemu_answer in_b = ask_subnormal_factor(box, false, &b_kept);
    tcemu_decide(exam, TCEMU_FOUND_SUBNORMAL_INPUTS, a_kept && b_kept, in_a);
    tcemu_cite(exam, TCEMU_FOUND_SUBNORMAL_INPUTS, in_b);

    test_subnormal_term(exam, TCEMU_FOUND_SUBNORMAL_C, TCEMU_SLOT_C, box->signature.c);
    tcemu_note *outputs = &exam->notes[TCEMU_FOUND_SUBNORMAL_OUTPUTS];
    test_subnormal_term(exam, TCEMU_FOUND_SUBNORMAL_OUTPUTS, 0, box->signature.d);
    /* Where no product is that small, a subnormal result can only come from c. */
    if (!outputs->value[0])
        test_subnormal_term(exam, TCEMU_FOUND_SUBNORMAL_OUTPUTS, TCEMU_SLOT_C, box->signature.d);

    box->subnormal_factors = a_kept && b_kept;
    exam->guess.flush_inputs = !box->subnormal_factors;
    exam->guess.flush_outputs = strcmp(outputs->value, "no") == 0;
}

/* (1 + 2^-i)(1 + 2^-j), less its leading bits in c if d is too short to show it whole. */
static void test_exact_products(tcemu_examination *exam)
{
    const tcemu_signature *signature = &exam->box.signature;
    int a_bits = tcemu_formats[signature->a].fraction_bits;
    int b_bits = tcemu_formats[signature->b].fraction_bits;
    double head = 1 + ldexp(1, -a_bits) + ldexp(1, -b_bits);
    double tail = ldexp(1, -a_bits - b_bits);
    bool whole = a_bits + b_bits < exam->c_bits;
    tcemu_query query;
    tcemu_query_start(&query, whole ? head + tail : tail);
    tcemu_query_product(&query, 0, 1 + ldexp(1, -a_bits), 1 + ldexp(1, -b_bits));
    if (!whole)
        tcemu_query_term(&query, TCEMU_SLOT_C, -head);
    tcemu_answer answer = tcemu_ask(&exam->box, &query);
    tcemu_decide(exam, TCEMU_FOUND_EXACT_PRODUCTS, fabs(answer.d - query.result) < tail / 2,
                 answer);
    if (whole && answer.d == query.result) {
        tcemu_conclude(exam, TCEMU_FOUND_PRODUCT_ROUNDING, "none");
        tcemu_cite(exam, TCEMU_FOUND_PRODUCT_ROUNDING, answer);
    }
}

/* (1 + 2^-i)(1 + q 2^-j), whose last part is q quarters of d's last place. */
static tcemu_answer ask_lone_product(tcemu_examination *exam, int sign, int quarters)
{
    int bits = tcemu_formats[exam->box.signature.d].fraction_bits;
    int i = (bits + 2) / 2;
    double a = 1 + ldexp(1, -i);
    double b = 1 + ldexp(quarters, i - bits - 2);
    tcemu_query query;
    tcemu_query_start(&query, 1);
    tcemu_query_product(&query, 0, sign * a, b);
    tcemu_answer answer = tcemu_ask(&exam->box, &query);
    answer.d = ldexp(sign * answer.d - (a + b - 1), bits);
    return answer;
}

/* 1.5 x 1.5 has passed 2. If that moves the window, the window's last bit is lost beside it. */
static void test_normalized_products(tcemu_examination *exam)
{
    if (!tcemu_can_cancel(exam))
        return;
    double small = ldexp(1, -exam->window);
    tcemu_answer answer = tcemu_ask_cancelling(exam, 1.5, exam->small_slot, small);
    exam->guess.normalize_products = answer.item && answer.d != small;
    tcemu_decide(exam, TCEMU_FOUND_NORMALIZED_PRODUCTS, answer.d != small, answer);
}

void tcemu_test_products(tcemu_examination *exam)
{
    test_exact_products(exam);
    if (!exam->notes[TCEMU_FOUND_PRODUCT_ROUNDING].value[0])
        tcemu_find_rounding(exam, TCEMU_FOUND_PRODUCT_ROUNDING, ask_lone_product);
    test_normalized_products(exam);
}
