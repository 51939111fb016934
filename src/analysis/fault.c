#include "analysis/fault.h"

#include "base/error.h"
#include "base/sized.h"

#include <stdlib.h>

enum {
    /* No product of two f64 values reaches past this, and neither do the engine's sums. */
    LARGEST_PRODUCT_EXPONENT = 2047
};

/* A multiplier's output. An integer has only a `significand`, in two's complement if signed. */
typedef struct product_layout {
    int significand_bits, exponent_bits, bias;
    bool is_signed;
} product_layout;

const char *tcemu_fault_target_name(tcemu_fault_target target)
{
    static const char *const names[] = {"a", "b", "product", "accumulator"};
    return (size_t)target < TCEMU_COUNT(names) ? names[target] : NULL;
}

static product_layout layout_of(const tcemu_unit *unit)
{
    const tcemu_format_info *a = &tcemu_formats[unit->widen_to ? unit->widen_to : unit->a_format];
    const tcemu_format_info *b = &tcemu_formats[unit->widen_to ? unit->widen_to : unit->b_format];
    if (unit->a_format == TCEMU_B1 && unit->b_format == TCEMU_B1)
        return (product_layout){.significand_bits = 1};
    if (tcemu_is_integer(unit->a_format))
        return (product_layout){tcemu_format_bits(unit->a_format) +
                                    tcemu_format_bits(unit->b_format),
                                .is_signed = a->sign_bits || b->sign_bits};
    int wider = a->exponent_bits > b->exponent_bits ? a->exponent_bits : b->exponent_bits;
    return (product_layout){a->fraction_bits + b->fraction_bits + 2, wider + 1, a->bias + b->bias,
                            true};
}

int tcemu_fault_width(const tcemu_unit *unit, tcemu_fault_target target)
{
    if (tcemu_unit_check(unit, NULL) != TCEMU_OK || !tcemu_fault_target_name(target))
        return 0;
    if (target == TCEMU_FAULT_ACCUMULATOR)
        return tcemu_format_bits(unit->accumulator);
    if (target != TCEMU_FAULT_PRODUCT)
        return tcemu_format_bits(target == TCEMU_FAULT_A ? unit->a_format : unit->b_format);
    product_layout layout = layout_of(unit);
    return layout.significand_bits + (layout.exponent_bits ? layout.exponent_bits + 1 : 0);
}

static tcemu_status check_fault(const tcemu_unit *unit, const tcemu_gemm_args *args,
                                const tcemu_fault *fault, tcemu_error *error)
{
    if (!tcemu_fault_target_name(fault->target) || (size_t)fault->effect > TCEMU_STUCK_AT_1)
        return TCEMU_FAIL(error, TCEMU_INVALID, "a fault has no valid target (%d) or effect (%d)",
                          (int)fault->target, (int)fault->effect);
    int width = tcemu_fault_width(unit, fault->target);
    if (fault->bit < 0 || fault->bit >= width)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "a fault is at bit %d, but in this unit '%s' has bits 0 to %d",
                          fault->bit, tcemu_fault_target_name(fault->target), width - 1);
    const struct {
        const char *name;
        size_t index, count;
    } axes[] = {{"batch", fault->batch, args->batch},
                {"row", fault->row, args->m},
                {"column", fault->column, args->n},
                {"k", fault->k, args->k}};
    for (size_t i = 0; i < TCEMU_COUNT(axes); i++) {
        if (axes[i].index != TCEMU_EVERY && axes[i].index >= axes[i].count)
            return TCEMU_FAIL(error, TCEMU_INVALID,
                              "a fault is at %s %zu, but in this product that must be below %zu",
                              axes[i].name, axes[i].index, axes[i].count);
    }
    return TCEMU_OK;
}

tcemu_status tcemu_faults_read(const tcemu_unit *unit, const tcemu_gemm_args *args,
                               const tcemu_fault *given, size_t count, tcemu_faults *faults,
                               tcemu_error *error)
{
    *faults = (tcemu_faults){0};
    if (!count)
        return TCEMU_OK;
    if (count > TCEMU_MAX_FAULTS)
        return TCEMU_FAIL(error, TCEMU_INVALID, "there are %zu faults, and the limit is %d", count,
                          TCEMU_MAX_FAULTS);
    faults->items = calloc(count, sizeof *faults->items);
    if (!faults->items)
        return TCEMU_OUT_OF_MEMORY(error);
    for (const char *next = (const char *)given; faults->count < count; next += given->size) {
        tcemu_fault *fault = &faults->items[faults->count++];
        TCEMU_TRY(tcemu_read_sized(fault, sizeof *fault, next, TCEMU_SIZE_THROUGH(tcemu_fault, k),
                                   "tcemu_fault", error));
        TCEMU_TRY(check_fault(unit, args, fault, error));
    }
    return TCEMU_OK;
}

/* The part of `count` indices from `start` on that a fault names. Empty if it is none. */
static size_t named_part(size_t named, size_t start, size_t count, size_t *first)
{
    *first = named == TCEMU_EVERY ? 0 : named - start;
    return named == TCEMU_EVERY ? count : *first < count;
}

void tcemu_faults_mark(tcemu_faults faults, const tcemu_tile *tile, tcemu_span span, bool *marks)
{
    for (size_t f = 0; f < faults.count && span.count; f++) {
        const tcemu_fault *fault = &faults.items[f];
        bool passed = fault->k < span.start || fault->k > tcemu_span_k(span, span.count - 1);
        if (!tcemu_fault_names(fault->batch, tile->batch) || (passed && fault->k != TCEMU_EVERY))
            continue;
        size_t row = 0;
        size_t column = 0;
        size_t rows = named_part(fault->row, tile->row, tile->rows, &row);
        size_t columns = named_part(fault->column, tile->column, tile->columns, &column);
        for (size_t i = row; columns && i < row + rows; i++)
            memset(marks + i * tile->columns + column, true, columns);
    }
}

static bool strike(tcemu_fault_effect effect, int bit, tcemu_uint128 *word)
{
    tcemu_uint128 mask = (tcemu_uint128)1 << bit;
    bool changes = effect == TCEMU_FLIP || (effect == TCEMU_STUCK_AT_0) == ((*word & mask) != 0);
    *word ^= changes ? mask : 0;
    return changes;
}

bool tcemu_fault_code(const tcemu_fault *fault, uint64_t *code)
{
    tcemu_uint128 word = *code;
    bool changed = strike(fault->effect, fault->bit, &word);
    *code = (uint64_t)word;
    return changed;
}

static bool strike_integer(const tcemu_fault *fault, product_layout layout, tcemu_value *product)
{
    tcemu_uint128 range = (tcemu_uint128)1 << layout.significand_bits;
    tcemu_uint128 word = (tcemu_uint128)tcemu_quantize_sticky(*product, 0) & (range - 1);
    bool changed = strike(fault->effect, fault->bit, &word);
    bool negative = layout.is_signed && word >= range / 2;
    *product = tcemu_value_from_integer((tcemu_int128)(negative ? word - range : word), 0);
    return changed;
}

bool tcemu_fault_product(const tcemu_fault *fault, const tcemu_unit *unit, tcemu_value *product)
{
    product_layout layout = layout_of(unit);
    if (!layout.exponent_bits)
        return strike_integer(fault, layout, product);
    int above = fault->bit - layout.significand_bits;
    if (above == layout.exponent_bits) {
        tcemu_uint128 sign = product->negative;
        bool changed = strike(fault->effect, 0, &sign);
        product->negative = sign != 0;
        return changed;
    }
    if (product->kind != TCEMU_FINITE)
        return false;
    if (above < 0)
        return strike(fault->effect, fault->bit, &product->significand);

    int biased = product->nominal_exponent + layout.bias;
    tcemu_uint128 field = (tcemu_uint128)biased;
    bool changed = strike(fault->effect, above, &field);
    product->exponent += (int)field - biased;
    product->nominal_exponent += (int)field - biased;
    if (product->significand && product->nominal_exponent > LARGEST_PRODUCT_EXPONENT)
        *product = (tcemu_value){.kind = TCEMU_INFINITE, .negative = product->negative};
    return changed;
}

bool tcemu_fault_accumulator(const tcemu_fault *fault, const tcemu_unit *unit, tcemu_value *sum)
{
    uint64_t code =
        sum->kind == TCEMU_NAN && unit->nan != TCEMU_NAN_PROPAGATE
            ? tcemu_unit_nan(unit)
            : tcemu_encode(*sum, unit->accumulator, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE);
    if (!tcemu_fault_code(fault, &code))
        return false;
    *sum = tcemu_decode(unit->accumulator, code);
    return true;
}
