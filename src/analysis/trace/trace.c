/* The public calls: cut one output out of a product, record it, and hand out its steps. */
#include "analysis/trace/trace.h"

#include "analysis/sample.h"
#include "base/error.h"
#include "base/sized.h"

#include <stdio.h>
#include <stdlib.h>

const char *tcemu_operation_name(tcemu_operation operation)
{
    static const char *const names[] = {"align",    "sum", "fault", "load",
                                        "multiply", "add", "round", "store"};
    return names[operation];
}

static tcemu_status check_product(const tcemu_unit *unit, const size_t place[3],
                                  tcemu_gemm_args *args, tcemu_error *error)
{
    TCEMU_TRY(tcemu_unit_check(unit, error));
    if (place[0] >= args->batch || place[1] >= args->m || place[2] >= args->n)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "there is no output at batch %zu, row %zu, column %zu: the result is %zu "
                          "x %zu x %zu",
                          place[0], place[1], place[2], args->batch, args->m, args->n);
    if (args->k > TCEMU_MAX_TRACE_K)
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED, "k is %zu, and a trace's limit is %d", args->k,
                          TCEMU_MAX_TRACE_K);
    if (!args->k)
        return TCEMU_FAIL(error, TCEMU_INVALID, "k is 0, so there is no sum to trace");
    TCEMU_TRY(tcemu_keep_operands(args, error));
    if (!args->d.format)
        args->d.format = tcemu_unit_format(unit, TCEMU_OPERAND_D);
    if (unit->scale_format && !args->scale_depth)
        args->scale_depth = (size_t)unit->scale_block;
    return TCEMU_OK;
}

/* Keeps the faults that strike the traced output, and moves them to its place in a product of one.
 */
static void keep_striking_faults(tcemu_faults *faults, const size_t place[3])
{
    size_t kept = 0;
    for (size_t i = 0; i < faults->count; i++) {
        tcemu_fault fault = faults->items[i];
        if (!tcemu_fault_strikes(&fault, place[0], place[1], place[2]))
            continue;
        fault.batch = fault.row = fault.column = 0;
        faults->items[kept++] = fault;
    }
    faults->count = kept;
}

static tcemu_status record(const tcemu_unit *unit, const tcemu_gemm_args *args, size_t place[3],
                           tcemu_faults faults, tcemu_trace *trace, tcemu_error *error)
{
    const tcemu_grid grid = {{1, &place[0]}, {1, &place[1]}, {1, &place[2]}};
    tcemu_sample one;
    uint64_t d = 0;
    tcemu_status status = tcemu_sample_take(args, &grid, &one, error);
    if (status == TCEMU_OK) {
        one.args.d = tcemu_packed_output(&one.args, &d, args->d.format);
        one.args.threads = 1;
        status = tcemu_trace_record(unit, &one.args, faults, trace, error);
    }
    if (status == TCEMU_OK)
        trace->result = tcemu_load_code(&d, 0, args->d.format);
    else if (status == TCEMU_INVALID && unit->sparsity && place[1])
        tcemu_error_append(error, " (with the traced row, %zu, as row 0)", place[1]);
    tcemu_sample_free(&one);
    return status;
}

static tcemu_status make_trace(const tcemu_unit *unit, tcemu_gemm_args *args, size_t place[3],
                               const tcemu_fault *faults, size_t fault_count, tcemu_trace **trace,
                               tcemu_error *error)
{
    tcemu_faults list;
    TCEMU_TRY(check_product(unit, place, args, error));
    tcemu_trace *made = calloc(1, sizeof *made);
    if (!made)
        return TCEMU_OUT_OF_MEMORY(error);
    tcemu_status status = tcemu_faults_read(unit, args, faults, fault_count, &list, error);
    if (status == TCEMU_OK) {
        keep_striking_faults(&list, place);
        status = record(unit, args, place, list, made, error);
    }
    free(list.items);
    if (status == TCEMU_OK)
        *trace = made;
    else
        tcemu_trace_free(made);
    return status;
}

tcemu_status tcemu_trace_create(const tcemu_unit *unit, const tcemu_gemm_args *args, size_t batch,
                                size_t row, size_t column, const tcemu_fault *faults,
                                size_t fault_count, tcemu_trace **trace, tcemu_error *error)
{
    size_t place[] = {batch, row, column};
    tcemu_run run;
    tcemu_gemm_args own;
    *trace = NULL;
    TCEMU_TRY(tcemu_gemm_begin(&run, args, &own, error));
    return tcemu_run_end(&run, make_trace(unit, &own, place, faults, fault_count, trace, error));
}

void tcemu_trace_free(tcemu_trace *trace)
{
    if (!trace)
        return;
    free(trace->steps);
    free(trace->terms);
    free(trace);
}

uint64_t tcemu_trace_result(const tcemu_trace *trace)
{
    return trace->result;
}

bool tcemu_step_has_fault(const tcemu_trace *trace, const tcemu_traced_step *step)
{
    bool struck = step->operation == TCEMU_STEP_FAULT;
    for (size_t i = 0; i < step->term_count; i++)
        struck = struck || trace->terms[step->first_term + i].faulty;
    return struck;
}

size_t tcemu_trace_blocks(const tcemu_trace *trace)
{
    return trace->blocks;
}

static tcemu_number number_of(tcemu_value value)
{
    tcemu_number number = {.nearest = tcemu_nearest_double(value)};
    const char *sign = value.negative && value.kind != TCEMU_NAN ? "-" : "";
    if (value.kind != TCEMU_FINITE || !value.significand) {
        const char *word = value.kind == TCEMU_NAN ? "nan" : value.kind ? "inf" : "0x0p+0";
        snprintf(number.exact, sizeof number.exact, "%s%s", sign, word);
        return number;
    }
    char digits[34] = "";
    size_t length = 0;
    /* The leading one falls off the top, and leaves the fraction. */
    tcemu_uint128 fraction = value.significand << (128 - tcemu_bit_length(value.significand)) << 1;
    for (; fraction; fraction <<= 4)
        digits[length++] = "0123456789abcdef"[fraction >> 124];
    snprintf(number.exact, sizeof number.exact, "%s0x1%s%.32sp%+d", sign, length ? "." : "", digits,
             tcemu_leading_exponent(value) % 1000000);
    return number;
}

bool tcemu_trace_step_at(const tcemu_trace *trace, size_t index, tcemu_trace_step *step)
{
    if (index >= trace->step_count)
        return false;
    const tcemu_traced_step *kept = &trace->steps[index];
    const tcemu_trace_step full = {.operation = tcemu_operation_name(kept->operation),
                                   .site = kept->site,
                                   .block = kept->place.block,
                                   .first_k = kept->place.first_k,
                                   .last_k = kept->place.last_k,
                                   .term_count = kept->term_count,
                                   .exponent = kept->exponent,
                                   .last_bit = kept->last_bit,
                                   .sum = number_of(kept->rounded.exact),
                                   .result = number_of(kept->rounded.result),
                                   .format = kept->rounded.format,
                                   .fraction_bits = kept->rounded.fraction_bits,
                                   .rounding = kept->rounded.rounding,
                                   .events = kept->events};
    tcemu_write_sized(step, &full, sizeof full);
    return true;
}

bool tcemu_trace_term_at(const tcemu_trace *trace, size_t step, size_t index,
                         tcemu_trace_term *term)
{
    static const char *const origins[] = {"zero", "step", "product", "c", "bias"};
    if (step >= trace->step_count || index >= trace->steps[step].term_count)
        return false;
    const tcemu_traced_term *kept = &trace->terms[trace->steps[step].first_term + index];
    const tcemu_trace_term full = {.origin = origins[kept->origin],
                                   .k = kept->k,
                                   .step = kept->step,
                                   .a = number_of(tcemu_value_of_double(kept->a)),
                                   .b = number_of(tcemu_value_of_double(kept->b)),
                                   .stored_a = number_of(tcemu_value_of_double(kept->stored_a)),
                                   .stored_b = number_of(tcemu_value_of_double(kept->stored_b)),
                                   .factor = number_of(tcemu_value_of_double(kept->factor)),
                                   .value = number_of(kept->value),
                                   .kept = number_of(kept->kept),
                                   .faulty = kept->faulty};
    tcemu_write_sized(term, &full, sizeof full);
    return true;
}
