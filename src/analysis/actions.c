#include "analysis/actions.h"

#include "analysis/sample.h"
#include "base/error.h"

tcemu_format tcemu_action_target(const tcemu_tile_work *work, const tcemu_action *action)
{
    if (action->kind == TCEMU_ACTION_STORE)
        return work->args->d.format;
    if (action->kind == TCEMU_ACTION_CHAIN)
        return work->product->unit->accumulator;
    return action->format ? action->format : tcemu_carrier(work->product->unit);
}

tcemu_last_written tcemu_last_written_after(const tcemu_tile_work *work, tcemu_last_written latest,
                                            const tcemu_action *action)
{
    if (action->kind == TCEMU_ACTION_COPY && action->terms == latest.values)
        return (tcemu_last_written){action->values, latest.format};
    return (tcemu_last_written){action->values, tcemu_action_target(work, action)};
}

static bool is_arithmetic(const tcemu_action *action)
{
    return action->kind == TCEMU_ACTION_MULTIPLY || action->kind == TCEMU_ACTION_ADD;
}

tcemu_format tcemu_action_source(const tcemu_tile_product *product, tcemu_last_written latest,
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
