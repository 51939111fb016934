#include "analysis/events.h"

#include "analysis/sample.h"
#include "base/error.h"

static const char *name_at(const char *const *names, size_t count, size_t index)
{
    return index < count ? names[index] : NULL;
}

const char *tcemu_site_name(tcemu_site site)
{
    static const char *const names[] = {"a",       "b",   "c",        "bias",  "scale_a",
                                        "scale_b", "sum", "epilogue", "output"};
    return name_at(names, TCEMU_COUNT(names), site);
}

const char *tcemu_site_stage(tcemu_site site)
{
    if ((size_t)site < TCEMU_SITE_SUM)
        return "input cast";
    return site == TCEMU_SITE_OUTPUT ? "output cast" : tcemu_site_name(site);
}

const char *tcemu_exception_name(tcemu_exception kind)
{
    static const char *const names[] = {"nan",      "infinity",  "subnormal",
                                        "overflow", "underflow", "flushed"};
    return name_at(names, TCEMU_COUNT(names), kind);
}

const char *tcemu_flow_name(tcemu_flow flow)
{
    static const char *const names[] = {"appeared", "propagated", "disappeared"};
    return name_at(names, TCEMU_COUNT(names), flow);
}

/* Wrapped or saturated. A result within range is the value rounded. */
static bool integer_overflows(const tcemu_rounded *rounded)
{
    tcemu_value exact = rounded->exact;
    if (tcemu_leading_exponent(exact) > tcemu_formats[rounded->format].fraction_bits)
        return true;
    tcemu_uint128 magnitude = tcemu_quantize(exact, 0, rounded->rounding);
    return magnitude != rounded->result.significand ||
           (magnitude && exact.negative != rounded->result.negative);
}

/* As in IEEE 754: rounded as if exponents had no limit, the value would pass the largest. */
static bool float_overflows(const tcemu_rounded *rounded)
{
    tcemu_format format = rounded->format;
    if (rounded->exact.negative && !tcemu_formats[format].sign_bits)
        return false;
    if (rounded->result.kind != TCEMU_FINITE)
        return true;
    int top = tcemu_max_exponent(format);
    bool always_leaves_range =
        tcemu_formats[format].specials != TCEMU_SPECIALS_NONE &&
        (rounded->overflow == TCEMU_OVERFLOW_INFINITY ||
         (rounded->overflow == TCEMU_OVERFLOW_IEEE && rounded->rounding <= TCEMU_NEAREST_AWAY));
    if (always_leaves_range || tcemu_leading_exponent(rounded->exact) < top)
        return false;
    if (tcemu_leading_exponent(rounded->exact) > top)
        return true;
    int last_bit = top - rounded->fraction_bits;
    tcemu_value largest =
        tcemu_decode(format, tcemu_largest_magnitude(format) << tcemu_formats[format].ignored_bits);
    return tcemu_quantize(rounded->exact, last_bit, rounded->rounding) >
           tcemu_quantize(largest, last_bit, TCEMU_TOWARD_ZERO);
}

tcemu_events tcemu_rounding_events(const tcemu_rounded *rounded)
{
    tcemu_format format = rounded->format;
    if (rounded->exact.kind != TCEMU_FINITE || tcemu_is_zero(rounded->exact))
        return 0;
    if (tcemu_is_integer(format))
        return integer_overflows(rounded) ? TCEMU_KIND(OVERFLOW) : 0;
    if (!tcemu_is_zero(rounded->result))
        return float_overflows(rounded) ? TCEMU_KIND(OVERFLOW) : 0;
    uint64_t gradual = tcemu_encode_short(rounded->exact, format, rounded->fraction_bits,
                                          rounded->rounding, rounded->overflow);
    return rounded->flushes && !tcemu_is_zero(tcemu_decode(format, gradual))
               ? TCEMU_KIND(FLUSHED)
               : TCEMU_KIND(UNDERFLOW);
}

tcemu_events tcemu_cast_events(const tcemu_rounded *rounded, tcemu_format from)
{
    return tcemu_rounding_events(rounded) |
           tcemu_flows(tcemu_kind_of(rounded->exact, from),
                       tcemu_kind_of(rounded->result, rounded->format));
}

tcemu_value tcemu_value_of_double(double number)
{
    return tcemu_decode(TCEMU_F64, tcemu_load_code(&number, 0, TCEMU_F64));
}

tcemu_format tcemu_action_target(const tcemu_tile_work *work, const tcemu_action *action)
{
    if (action->kind == TCEMU_ACTION_STORE)
        return work->args->d.format;
    if (action->kind == TCEMU_ACTION_CHAIN)
        return work->product->unit->accumulator;
    return action->format ? action->format : tcemu_carrier(work->product->unit);
}

tcemu_latest tcemu_latest_after(const tcemu_tile_work *work, tcemu_latest latest,
                                const tcemu_action *action)
{
    if (action->kind == TCEMU_ACTION_COPY && action->terms == latest.values)
        return (tcemu_latest){action->values, latest.format};
    return (tcemu_latest){action->values, tcemu_action_target(work, action)};
}

static bool is_arithmetic(const tcemu_action *action)
{
    return action->kind == TCEMU_ACTION_MULTIPLY || action->kind == TCEMU_ACTION_ADD;
}

tcemu_format tcemu_action_source(const tcemu_tile_product *product, tcemu_latest latest,
                                 const tcemu_action *action)
{
    bool as_written = latest.values == action->values && !is_arithmetic(action);
    return as_written ? latest.format : tcemu_carrier(product->unit);
}

tcemu_site tcemu_action_site(const tcemu_action *action)
{
    if (action->kind == TCEMU_ACTION_CHAIN || action->kind == TCEMU_ACTION_ROUND_D)
        return TCEMU_SITE_SUM;
    return action->kind == TCEMU_ACTION_STORE ? TCEMU_SITE_OUTPUT : TCEMU_SITE_EPILOGUE;
}

static tcemu_outcome cast_outcome(const tcemu_tile_work *work, const tcemu_action *action,
                                  tcemu_format source, size_t row, size_t column)
{
    const tcemu_tile_product *product = work->product;
    tcemu_value value = tcemu_tile_value(product, action->values, row, column);
    tcemu_outcome outcome = {
        .rounded = tcemu_rounded_as_ieee(value, value, tcemu_action_target(work, action))};
    if (action->kind == TCEMU_ACTION_STORE) {
        const tcemu_tile *tile = work->tile;
        const tcemu_matrix d = tcemu_as_matrix(&work->args->d);
        outcome.rounded.overflow = work->args->plan->output_overflow;
        outcome.rounded.result = tcemu_decode(
            d.format, tcemu_matrix_code(&d, tile->batch, tile->row + row, tile->column + column));
    } else {
        outcome.rounded.exact = tcemu_tile_value(product, work->watch->before, row, column);
    }
    outcome.term = outcome.rounded.exact;
    outcome.early_factor = outcome.factor = (tcemu_value){.significand = 1};
    outcome.events = tcemu_cast_events(&outcome.rounded, source);
    return outcome;
}

tcemu_outcome tcemu_action_outcome(const tcemu_tile_work *work, const tcemu_action *action,
                                   tcemu_format source, size_t row, size_t column)
{
    if (!is_arithmetic(action))
        return cast_outcome(work, action, source, row, column);
    const tcemu_tile_product *product = work->product;
    tcemu_format carrier = tcemu_carrier(product->unit);
    tcemu_factor_parts parts = tcemu_tile_factor_parts(work, action->factor, row, column);
    tcemu_value before = tcemu_tile_value(product, work->watch->before, row, column);
    bool adds = action->kind == TCEMU_ACTION_ADD;
    tcemu_outcome outcome = {
        .total = adds ? before : (tcemu_value){0},
        .unscaled = adds ? tcemu_tile_value(product, action->terms, row, column) : before,
        .early_factor = tcemu_value_of_double(parts.early),
        .factor = tcemu_value_of_double(parts.last)};
    outcome.term = outcome.unscaled;
    if (parts.early != 1)
        outcome.term = tcemu_decode(
            carrier, tcemu_encode(tcemu_multiply(outcome.unscaled, outcome.early_factor), carrier,
                                  TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE));
    tcemu_value exact = tcemu_multiply(outcome.term, outcome.factor);
    if (adds)
        exact = tcemu_add(outcome.total, exact, TCEMU_NEAREST_EVEN);
    tcemu_value result = tcemu_tile_value(product, action->values, row, column);
    outcome.rounded = tcemu_rounded_as_ieee(exact, result, carrier);

    /* The factors are rounded on their way, so they too can overflow or vanish. */
    const double factors[] = {action->factor.constant, parts.row_scale, parts.column_scale};
    tcemu_events read =
        tcemu_kind_of(outcome.total, carrier) | tcemu_kind_of(outcome.unscaled, carrier);
    bool has_zero = tcemu_is_zero(outcome.unscaled);
    for (size_t i = 0; i < TCEMU_COUNT(factors); i++) {
        read |= tcemu_kind_of(tcemu_value_of_double(factors[i]), TCEMU_NO_FORMAT);
        has_zero = has_zero || factors[i] == 0;
    }
    outcome.events =
        tcemu_rounding_events(&outcome.rounded) | tcemu_flows(read, tcemu_kind_of(result, carrier));
    if (!(read & ~TCEMU_KIND(SUBNORMAL)) && result.kind != TCEMU_FINITE)
        outcome.events |= TCEMU_KIND(OVERFLOW);
    if (!has_zero && tcemu_is_zero(outcome.total) && tcemu_is_zero(result))
        outcome.events |= TCEMU_KIND(UNDERFLOW);
    return outcome;
}
