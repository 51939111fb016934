/* Lays a trace out as text: some steps bit by bit, and the rest in a line each. */
#include "analysis/trace/bits.h"
#include "analysis/trace/choose_blocks.h"
#include "base/float_mode.h"
#include "base/text.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    CELL_SIZE = 160
};

/* One column's text in one line. */
typedef struct cell {
    char text[CELL_SIZE];
} cell;

/* One line of a step's drawing. */
typedef struct row {
    cell label, factors, value, remark;
    tcemu_bits_text bits;
} row;

typedef struct drawing {
    const tcemu_trace *trace;
    tcemu_text out;
    tcemu_block_choice choice;
    bool after_drawing; /* Whether the last step was drawn bit by bit, and wants a blank line. */
    int label_width, factors_width, value_width;
} drawing;

TCEMU_PRINTF(2) static void append(cell *to, const char *format, ...)
{
    size_t used = strlen(to->text);
    va_list arguments;
    va_start(arguments, format);
    tcemu_vformat(to->text + used, sizeof to->text - used, format, arguments);
    va_end(arguments);
}

static cell decimal(double number, int digits)
{
    cell text = {""};
    append(&text, "%.*g", digits, isnan(number) ? NAN : number);
    return text;
}

static int digits_of(const tcemu_traced_step *step)
{
    tcemu_format format = step->rounded.format;
    return format == TCEMU_F64 || format == TCEMU_S32 ? 17 : 9;
}

static cell value_text(const tcemu_traced_step *step, tcemu_value value)
{
    return decimal(tcemu_nearest_double(value), digits_of(step));
}

static const char *separator(const cell *list)
{
    return *list->text ? ", " : "";
}

/* What `before` had that `after` has not. */
static double loss(tcemu_value before, tcemu_value after)
{
    if (before.kind != TCEMU_FINITE || after.kind != TCEMU_FINITE)
        return 0;
    after.negative = !after.negative;
    return tcemu_nearest_double(tcemu_add(before, after, TCEMU_NEAREST_EVEN));
}

static void append_loss(cell *remark, double lost)
{
    if (lost != 0)
        append(remark, "%slost %.3g", separator(remark), lost);
}

static void append_events(cell *remark, tcemu_events events)
{
    for (int kind = TCEMU_EXCEPTION_FLUSHED; kind >= 0; kind--) {
        for (int flow = 0; flow < TCEMU_FLOWS; flow++) {
            bool is_value = kind < TCEMU_EXCEPTION_OVERFLOW;
            if (events & TCEMU_EVENT(kind, flow))
                append(remark, "%s%s%s%s", separator(remark),
                       tcemu_exception_name((tcemu_exception)kind), is_value ? " " : "",
                       is_value ? tcemu_flow_name((tcemu_flow)flow) : "");
        }
    }
}

static cell label_of(const tcemu_traced_term *term)
{
    static const char *const words[] = {
        [TCEMU_FROM_ZERO] = "zero", [TCEMU_FROM_C] = "C", [TCEMU_FROM_BIAS] = "bias"};
    cell label = {""};
    if (term->origin == TCEMU_FROM_PRODUCT)
        append(&label, "k %zu", term->k);
    else if (term->origin == TCEMU_FROM_STEP)
        append(&label, "s%zu", term->step);
    else
        append(&label, "%s", words[term->origin]);
    return label;
}

static void append_change(cell *remark, const char *name, double stored, double read)
{
    cell was = decimal(stored, 6);
    if (strcmp(was.text, decimal(read, 6).text) != 0)
        append(remark, "%s%s was %s", separator(remark), name, was.text);
}

static row row_of_term(const tcemu_traced_step *step, const tcemu_traced_term *term,
                       tcemu_columns columns)
{
    row line = {.label = label_of(term),
                .value = value_text(step, term->value),
                .bits = tcemu_draw_bits(columns, term->value, term->kept, INT_MIN)};
    append_loss(&line.remark, loss(term->value, term->kept));
    if (term->origin == TCEMU_FROM_PRODUCT) {
        append(&line.factors, "%s x %s", decimal(term->a, 6).text, decimal(term->b, 6).text);
        append_change(&line.remark, "a", term->stored_a, term->a);
        append_change(&line.remark, "b", term->stored_b, term->b);
    }
    if (term->factor != 1)
        append(&line.factors, "%sx %s", *line.factors.text ? " " : "",
               decimal(term->factor, 6).text);
    if (term->faulty)
        append(&line.remark, "%sfault", separator(&line.remark));
    return line;
}

static cell rounding_text(const tcemu_traced_step *step)
{
    const tcemu_rounded *rounded = &step->rounded;
    cell text = {""};
    append(&text, "%s", tcemu_format_names[rounded->format]);
    if (rounded->fraction_bits < tcemu_formats[rounded->format].fraction_bits)
        append(&text, " (%d bits)", rounded->fraction_bits);
    if (step->operation != TCEMU_STEP_FAULT && !tcemu_is_integer(rounded->format))
        append(&text, " %s", tcemu_rounding_names[rounded->rounding]);
    return text;
}

/* Row `index` of a step's drawing, which has the terms, then the carries, the sum and the result.
 * False for a row that is left out. */
static bool row_at(const drawing *self, size_t number, tcemu_columns columns, size_t index,
                   row *line)
{
    const tcemu_traced_step *step = &self->trace->steps[number];
    const tcemu_rounded *rounded = &step->rounded;
    *line = (row){0};
    if (index < step->term_count) {
        *line = row_of_term(step, &self->trace->terms[step->first_term + index], columns);
        return true;
    }
    if (index == step->term_count) {
        append(&line->label, "carries");
        line->bits = tcemu_draw_carries(columns, self->trace, step);
        return *line->bits.text;
    }
    if (index == step->term_count + 1) {
        append(&line->label, "sum");
        line->value = value_text(step, rounded->exact);
        line->bits = tcemu_draw_bits(columns, rounded->exact, rounded->exact, INT_MIN);
        return rounded->format && (step->term_count > 1 || step->operation == TCEMU_STEP_ALIGN);
    }
    append(&line->label, "s%zu", number);
    if (rounded->format)
        line->factors = rounding_text(step);
    line->value = value_text(step, rounded->result);
    line->bits =
        tcemu_draw_bits(columns, rounded->result, rounded->result, tcemu_result_last_bit(rounded));
    if (step->operation != TCEMU_STEP_FAULT)
        append_loss(&line->remark, loss(rounded->exact, rounded->result));
    else
        append(
            &line->remark, "bits 0x%" PRIX64 " differ",
            tcemu_encode(rounded->exact, rounded->format, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE) ^
                tcemu_encode(rounded->result, rounded->format, TCEMU_NEAREST_EVEN,
                             TCEMU_OVERFLOW_IEEE));
    append_events(&line->remark, step->events);
    return true;
}

static cell place_text(tcemu_block_place place)
{
    cell text = {""};
    append(&text, "block %zu, ", place.block);
    if (place.first_k == TCEMU_NOWHERE)
        append(&text, "padding");
    else if (place.first_k == place.last_k)
        append(&text, "k %zu", place.first_k);
    else
        append(&text, "k %zu to %zu", place.first_k, place.last_k);
    return text;
}

/* Such as "add s3 and s7". */
static cell action_text(const tcemu_trace *trace, const tcemu_traced_step *step)
{
    cell text = {""};
    append(&text, "%s", tcemu_operation_name(step->operation));
    for (size_t i = 0; i < step->term_count; i++) {
        const tcemu_traced_term *term = &trace->terms[step->first_term + i];
        append(&text, "%s %s", i ? " and" : "", label_of(term).text);
        if (term->factor != 1)
            append(&text, " x %s", decimal(term->factor, 6).text);
    }
    return text;
}

static void widen(int *width, const cell *text)
{
    int length = (int)strlen(text->text);
    *width = length > *width ? length : *width;
}

static void print_line(drawing *self, const char *text)
{
    size_t length = strlen(text);
    while (length && text[length - 1] == ' ')
        length--;
    tcemu_text_add(&self->out, "%.*s\n", (int)length, text);
}

static void draw_step(drawing *self, size_t number)
{
    const tcemu_traced_step *step = &self->trace->steps[number];
    tcemu_columns columns = tcemu_columns_of(self->trace, step);
    int widths[3] = {0};
    row line;
    for (size_t i = 0; i < step->term_count + 3; i++) {
        if (!row_at(self, number, columns, i, &line))
            continue;
        widen(&widths[0], &line.label);
        widen(&widths[1], &line.factors);
        widen(&widths[2], &line.value);
    }

    tcemu_text_add(&self->out, "%s", number ? "\n" : "");
    if (step->place.block == TCEMU_NOWHERE)
        tcemu_text_add(&self->out, "%s", action_text(self->trace, step).text);
    else
        tcemu_text_add(&self->out, "%s: %s", place_text(step->place).text,
                       tcemu_operation_name(step->operation));
    if (step->operation == TCEMU_STEP_ALIGN)
        tcemu_text_add(&self->out, " to 2^%d, keep %d bits below it\n", step->exponent,
                       step->exponent - step->last_bit);
    else
        tcemu_text_add(&self->out, ", in units of 2^%d\n", columns.point);
    for (size_t i = 0; i < step->term_count + 3; i++) {
        char text[sizeof line + 16];
        if (!row_at(self, number, columns, i, &line))
            continue;
        snprintf(text, sizeof text, "  %-*s  %-*s  %*s  %s %s", widths[0], line.label.text,
                 widths[1], line.factors.text, widths[2], line.value.text, line.bits.text,
                 line.remark.text);
        print_line(self, text);
    }
    self->after_drawing = true;
}

/* The steps from `first` up to `end`, which are a block or one action of the plan. */
static row summary_of(const tcemu_trace *trace, size_t first, size_t end)
{
    const tcemu_traced_step *last = &trace->steps[end - 1];
    row line = {.factors = last->place.block == TCEMU_NOWHERE ? action_text(trace, last)
                                                              : place_text(last->place),
                .value = value_text(last, last->rounded.result)};
    append(&line.label, "s%zu", end - 1);
    double lost = 0;
    tcemu_events events = 0;
    bool struck = false;
    for (const tcemu_traced_step *step = &trace->steps[first]; step <= last; step++) {
        for (size_t i = step->first_term; i < step->first_term + step->term_count; i++)
            lost += loss(trace->terms[i].value, trace->terms[i].kept);
        if (step->operation != TCEMU_STEP_FAULT)
            lost += loss(step->rounded.exact, step->rounded.result);
        events |= step->events;
        struck = struck || tcemu_step_has_fault(trace, step);
    }
    if (last->place.block == TCEMU_NOWHERE)
        append(&line.factors, " as %s", tcemu_format_names[last->rounded.format]);
    append(&line.remark, "%s", struck ? "fault" : "");
    append_loss(&line.remark, last->rounded.result.kind == TCEMU_FINITE ? lost : 0);
    append_events(&line.remark, events);
    return line;
}

static size_t end_of_group(const tcemu_trace *trace, size_t first)
{
    size_t block = trace->steps[first].place.block;
    size_t end = first + 1;
    while (block != TCEMU_NOWHERE && end < trace->step_count &&
           trace->steps[end].place.block == block)
        end++;
    return end;
}

/* A step that adds nothing and loses nothing is not worth a drawing. */
static bool is_plain(const tcemu_traced_step *step)
{
    bool in_unit = step->place.block != TCEMU_NOWHERE;
    return step->operation != TCEMU_STEP_ALIGN && step->operation != TCEMU_STEP_FAULT &&
           step->term_count <= 1 && !(in_unit && step->events) &&
           loss(step->rounded.exact, step->rounded.result) == 0;
}

static bool is_drawn(const drawing *self, const tcemu_traced_step *step)
{
    if (step->place.block != TCEMU_NOWHERE)
        return self->choice.blocks[step->place.block];
    return self->choice.plan && !is_plain(step);
}

static void print_summary(drawing *self, const row *line)
{
    char text[sizeof *line + 16];
    snprintf(text, sizeof text, "%s%-*s  %-*s  %*s  %s", self->after_drawing ? "\n" : "",
             self->label_width, line->label.text, self->factors_width, line->factors.text,
             self->value_width, line->value.text, line->remark.text);
    print_line(self, text);
    self->after_drawing = false;
}

static void print_plain_step(drawing *self, size_t number)
{
    const tcemu_traced_step *step = &self->trace->steps[number];
    row line = {.label = {"zero"}};
    if (step->term_count)
        line = row_of_term(step, &self->trace->terms[step->first_term],
                           tcemu_columns_of(self->trace, step));
    tcemu_text_add(&self->out, "%ss%zu = %s%s%s = %s%s%s\n", self->after_drawing ? "\n" : "",
                   number, line.label.text, *line.factors.text ? ": " : "", line.factors.text,
                   value_text(step, step->rounded.result).text, *line.remark.text ? "  " : "",
                   line.remark.text);
    self->after_drawing = false;
}

static void draw_all(drawing *self)
{
    const tcemu_trace *trace = self->trace;
    for (size_t first = 0, end = 0; first < trace->step_count; first = end) {
        end = end_of_group(trace, first);
        if (is_drawn(self, &trace->steps[first]))
            continue;
        row line = summary_of(trace, first, end);
        widen(&self->label_width, &line.label);
        widen(&self->factors_width, &line.factors);
        widen(&self->value_width, &line.value);
    }
    for (size_t first = 0, end = 0; first < trace->step_count; first = end) {
        end = end_of_group(trace, first);
        if (is_drawn(self, &trace->steps[first])) {
            for (size_t number = first; number < end; number++)
                (is_plain(&trace->steps[number]) ? print_plain_step : draw_step)(self, number);
        } else {
            row line = summary_of(trace, first, end);
            print_summary(self, &line);
        }
    }
    const tcemu_traced_step *store = &trace->steps[trace->step_count - 1];
    tcemu_format format = store->rounded.format;
    tcemu_text_add(&self->out, "\nD = %s (%s 0x%0*" PRIX64 ")\n",
                   value_text(store, store->rounded.result).text, tcemu_format_names[format],
                   2 * tcemu_formats[format].bytes, trace->result);
}

tcemu_status tcemu_trace_draw(const tcemu_trace *trace, const char *blocks, char **text,
                              tcemu_error *error)
{
    *text = NULL;
    drawing self = {.trace = trace};
    tcemu_status status = tcemu_choose_blocks(trace, blocks, &self.choice, error);
    if (status == TCEMU_OK) {
        /* printf rounds as the caller's mode says. */
        const tcemu_float_mode callers_mode = tcemu_use_default_float_mode();
        draw_all(&self);
        tcemu_use_float_mode(&callers_mode);
        status = tcemu_text_finish(&self.out, text, error);
    }
    free(self.choice.blocks);
    return status;
}

void tcemu_trace_text_free(char *text)
{
    free(text);
}
