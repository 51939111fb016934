#include "analysis/trace/bits.h"

#include <limits.h>

enum {
    /* Where an exact sum cancels, its drawing shows no more than this before the bar. */
    MOST_EXACT_COLUMNS = 64
};

static bool has_bits(tcemu_value value)
{
    return value.kind == TCEMU_FINITE && value.significand;
}

static int bit_at(tcemu_value value, int exponent)
{
    int shift = exponent - value.exponent;
    return has_bits(value) && shift >= 0 && shift < 128 && (value.significand >> shift & 1);
}

static int top_of(tcemu_value value)
{
    return has_bits(value) ? tcemu_leading_exponent(value) : INT_MIN;
}

static int bottom_of(tcemu_value value)
{
    if (!has_bits(value))
        return INT_MAX;
    return value.exponent + tcemu_bit_length(value.significand & -value.significand) - 1;
}

int tcemu_result_last_bit(const tcemu_rounded *rounded)
{
    if (!rounded->format)
        return INT_MIN;
    if (tcemu_is_integer(rounded->format))
        return 0;
    int top = has_bits(rounded->result) ? top_of(rounded->result) : top_of(rounded->exact);
    return tcemu_max(top, tcemu_min_exponent(rounded->format)) - rounded->fraction_bits;
}

tcemu_columns tcemu_columns_of(const tcemu_trace *trace, const tcemu_traced_step *step)
{
    const tcemu_rounded *rounded = &step->rounded;
    int top = INT_MIN;
    int bottom = INT_MAX;
    for (size_t i = step->first_term; i < step->first_term + step->term_count; i++) {
        top =
            tcemu_max(top, tcemu_max(top_of(trace->terms[i].value), top_of(trace->terms[i].kept)));
        bottom = tcemu_min(bottom, bottom_of(trace->terms[i].value));
    }
    tcemu_columns columns = {.point = step->exponent, .bar = step->last_bit};
    if (step->operation != TCEMU_STEP_ALIGN) {
        bool integer = rounded->format && tcemu_is_integer(rounded->format);
        columns.point = integer || top == INT_MIN ? 0 : top;
        columns.bar = rounded->format ? tcemu_result_last_bit(rounded) : bottom;
        if (top == INT_MIN || rounded->exact.kind != TCEMU_FINITE || tcemu_is_zero(rounded->exact))
            columns.bar = tcemu_max(bottom, columns.point - tcemu_max(rounded->fraction_bits, 23));
        columns.bar =
            tcemu_max(tcemu_min(columns.bar, columns.point), columns.point - MOST_EXACT_COLUMNS);
    }
    top = tcemu_max(tcemu_max(top, columns.point),
                    tcemu_max(top_of(rounded->exact), top_of(rounded->result)));
    columns.top = tcemu_min(top, columns.bar + TCEMU_MOST_KEPT_COLUMNS - 1);
    columns.bottom =
        tcemu_max(tcemu_min(bottom, columns.bar), columns.bar - TCEMU_MOST_CUT_COLUMNS);
    return columns;
}

/* Where a column stands in the text: after the sign, and after the point and the bar if below. */
static int offset_of(tcemu_columns columns, int exponent)
{
    return 2 + columns.top - exponent + (exponent < columns.point) + (exponent < columns.bar);
}

static tcemu_bits_text blank_row(tcemu_columns columns)
{
    tcemu_bits_text row = {""};
    memset(row.text, ' ', (size_t)offset_of(columns, columns.bottom - 1) + 1);
    return row;
}

tcemu_bits_text tcemu_draw_bits(tcemu_columns columns, tcemu_value value, tcemu_value kept,
                                int last_bit)
{
    tcemu_bits_text row = blank_row(columns);
    row.text[offset_of(columns, columns.bar - 1) - 1] = '|';
    if (value.kind != TCEMU_FINITE) {
        row.text[0] = (char)(value.kind == TCEMU_NAN ? ' ' : "+-"[value.negative]);
        memcpy(row.text + 2, value.kind == TCEMU_NAN ? "nan" : "inf", 3);
        return row;
    }
    row.text[0] = "+-"[has_bits(kept) ? kept.negative : value.negative];
    int top = tcemu_min(tcemu_max(top_of(kept), columns.point), columns.top);
    for (int exponent = top; exponent >= tcemu_max(columns.bar, last_bit); exponent--)
        row.text[offset_of(columns, exponent)] = "01"[bit_at(kept, exponent)];
    if (columns.bar < columns.point)
        row.text[offset_of(columns, columns.point) + 1] = '.';
    int bottom = bottom_of(value);
    for (int exponent = columns.bar - 1; exponent >= tcemu_max(bottom, columns.bottom); exponent--)
        row.text[offset_of(columns, exponent)] = "01"[bit_at(value, exponent)];
    if (bottom < columns.bottom)
        row.text[offset_of(columns, columns.bottom - 1)] = '~';
    return row;
}

/* The terms are added as magnitudes, those whose sign is not the sum's being taken away. */
tcemu_bits_text tcemu_draw_carries(tcemu_columns columns, const tcemu_trace *trace,
                                   const tcemu_traced_step *step)
{
    const tcemu_traced_term *terms = &trace->terms[step->first_term];
    tcemu_bits_text row = blank_row(columns);
    int bottom = INT_MAX;
    for (size_t i = 0; i < step->term_count; i++)
        bottom = tcemu_min(bottom, bottom_of(terms[i].kept));
    bool any = false;
    long carry = 0;
    for (int exponent = bottom; exponent <= columns.top; exponent++) {
        if (carry && exponent >= columns.bottom) {
            row.text[offset_of(columns, exponent)] =
                (char)(carry < 0 ? '-' : "0123456789*"[carry > 9 ? 10 : carry]);
            any = true;
        }
        for (size_t i = 0; i < step->term_count; i++) {
            bool against = terms[i].kept.negative != step->rounded.exact.negative;
            carry += against ? -bit_at(terms[i].kept, exponent) : bit_at(terms[i].kept, exponent);
        }
        carry = (carry - (carry & 1)) / 2;
    }
    return any && step->rounded.exact.kind == TCEMU_FINITE ? row : (tcemu_bits_text){""};
}
