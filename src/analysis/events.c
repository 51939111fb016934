#include "analysis/events.h"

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
    tcemu_value largest = tcemu_decode(format, tcemu_largest_code(format));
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
