#include "cli/arrays.h"

#include "format/formats.h"
#include "format/number_text.h"
#include "io/interpret.h"
#include "io/operand.h"

#include <math.h>
#include <strings.h>

static void release_tensor(void *tensor)
{
    io_tensor_free(tensor);
}

tcemu_status cli_new_tensor(cli_call *call, io_tensor **tensor)
{
    *tensor = cli_allocate(call, 1, sizeof **tensor);
    return *tensor ? cli_own(call, *tensor, release_tensor) : TCEMU_NO_MEMORY;
}

tcemu_status cli_load_tensor(cli_call *call, const char *operand, io_tensor **tensor)
{
    TCEMU_TRY(cli_new_tensor(call, tensor));
    TCEMU_TRY(io_load(operand, *tensor, call->error));
    size_t headings = (*tensor)->headings;
    if (headings)
        cli_note(call, "%s: skipped %zu heading line%s", operand, headings,
                 headings == 1 ? "" : "s");
    if ((*tensor)->may_hold_labels)
        cli_note(call, "%s: its count from 0 is read as data, not as pandas's labels", operand);
    return TCEMU_OK;
}

static bool is_integers(const char *stated)
{
    return strcasecmp(stated, "integer") == 0;
}

static bool is_pairs(const char *stated)
{
    return strcasecmp(stated, "e2m1x2") == 0;
}

/* Leaves `format` alone for the two names that are no format's. */
static tcemu_status parse_stated(cli_call *call, cli_reading reading, tcemu_format *format)
{
    if (!reading.stated || is_integers(reading.stated) || is_pairs(reading.stated) ||
        tcemu_format_parse(reading.stated, format, call->error) == TCEMU_OK)
        return TCEMU_OK;
    tcemu_error_append(call->error, ". It also takes e2m1x2 and integer");
    return io_at(TCEMU_INVALID, call->error, "%s", reading.stating);
}

static tcemu_status ambiguous(cli_call *call, const io_tensor *tensor, cli_reading reading)
{
    static const char *const examples[] = {[1] = "e4m3", [2] = "bf16", [4] = "f32", [8] = "f64"};
    const char *option = reading.expected ? reading.stating : reading.option;
    size_t bits = 8 * tensor->bytes;
    if (tensor->typing == IO_BITS)
        return IO_FAIL(call->error,
                       "%s: holds %zu-bit elements of no type, as NumPy saves ml_dtypes arrays. "
                       "Give their format with %s, as in %s %s",
                       tensor->name, bits, option, option, examples[tensor->bytes]);
    return IO_FAIL(call->error,
                   "%s: holds %sint%zu, which may be values or a view of another format's bits. "
                   "Give that format with %s, as in %s %s, or else %s integer",
                   tensor->name, tensor->typing == IO_SIGNED ? "" : "u", bits, option, option,
                   examples[tensor->bytes], reading.stating);
}

static bool has_high_nibble(const io_tensor *bytes)
{
    size_t count = io_tensor_count(bytes);
    for (size_t i = 0; i < count; i++)
        if (io_tensor_word(bytes, i) >> 4)
            return true;
    return false;
}

tcemu_status cli_interpret(cli_call *call, io_tensor *tensor, cli_reading reading)
{
    tcemu_format stated = TCEMU_NO_FORMAT;
    TCEMU_TRY(parse_stated(call, reading, &stated));
    if (!tensor->data || tensor->format)
        return TCEMU_OK;
    if (stated)
        return io_tensor_as_bits(tensor, stated, call->error);
    if (reading.stated)
        return (is_pairs(reading.stated) ? io_tensor_as_pairs : io_tensor_as_values)(tensor,
                                                                                     call->error);

    bool fits = reading.expected && tcemu_format_bytes(reading.expected) == tensor->bytes;
    if (fits && reading.expected == TCEMU_E2M1 && has_high_nibble(tensor)) {
        cli_note(call, "%s: each byte is read as two e2m1 elements", tensor->name);
        return io_tensor_as_pairs(tensor, call->error);
    }
    /* NumPy has types for these, so untyped words are something else, such as bf16. */
    bool has_type = reading.expected == TCEMU_F16 || reading.expected == TCEMU_S8 ||
                    reading.expected == TCEMU_U8;
    if (tensor->typing == IO_BITS)
        return fits && !has_type ? io_tensor_as_bits(tensor, reading.expected, call->error)
                                 : ambiguous(call, tensor, reading);

    /* People view floats as 8-bit, 16-bit or unsigned integers. Other integers are values. */
    bool is_signed = tensor->typing == IO_SIGNED;
    bool may_be_view = tensor->bytes <= 2 || !is_signed;
    if (fits && may_be_view && !tcemu_is_integer(reading.expected)) {
        cli_note(call, "%s: its %sint%zu elements are read as the bits of %s", tensor->name,
                 is_signed ? "" : "u", 8 * tensor->bytes, tcemu_format_names[reading.expected]);
        return io_tensor_as_bits(tensor, reading.expected, call->error);
    }
    bool wants_integers = reading.expected && tcemu_is_integer(reading.expected);
    bool doubtful = tensor->bytes == 2 || (may_be_view && !is_signed && !reading.expected);
    if (doubtful && !wants_integers)
        return ambiguous(call, tensor, reading);
    TCEMU_TRY(io_tensor_as_values(tensor, call->error));
    if (tensor->format == TCEMU_S32)
        tensor->typing = IO_NUMBERS; /* No instruction multiplies s32. */
    return TCEMU_OK;
}

cli_losses cli_compare_values(const io_tensor *tensor, const io_tensor *rounded,
                              tcemu_format format)
{
    cli_losses losses = {0};
    double largest = tcemu_largest_value(format);
    size_t count = io_tensor_count(tensor);
    for (size_t i = 0; i < count; i++) {
        double before = io_tensor_value(tensor, i);
        double after = tcemu_code_to_double(
            format, rounded ? io_tensor_word(rounded, i) : tcemu_code_from_double(format, before));
        if (before == after || (isnan(before) && isnan(after)))
            continue;
        losses.rounded++;
        losses.overflowed += fabs(before) > largest + (tcemu_is_integer(format) && before < 0);
        losses.underflowed += after == 0;
    }
    return losses;
}

cli_losses cli_count_losses(const io_tensor *tensor, tcemu_format format)
{
    bool holds = !tensor->data || tcemu_format_holds(format, tensor->format);
    return holds ? (cli_losses){0} : cli_compare_values(tensor, NULL, format);
}

void cli_note_losses(cli_call *call, const char *name, cli_losses losses, size_t count,
                     tcemu_format format)
{
    tcemu_phrase details = {""};
    if (losses.overflowed)
        tcemu_phrase_add(&details, ", %zu from beyond its range", losses.overflowed);
    if (losses.underflowed)
        tcemu_phrase_add(&details, ", %zu too small for it", losses.underflowed);
    if (losses.rounded)
        cli_note(call, "%s: %zu of %zu values rounded to %s%s", name, losses.rounded, count,
                 tcemu_format_names[format], details.text);
}

/* NOLINTNEXTLINE(misc-no-recursion): one level for each axis. */
static json_t *nested(const io_tensor *tensor, int axis, size_t *index, bool bits)
{
    if (axis == tensor->rank) {
        size_t i = (*index)++;
        return bits ? json_string(tcemu_code_text(tensor->format, io_tensor_word(tensor, i)).text)
                    : io_json_number(io_tensor_value(tensor, i));
    }
    json_t *list = json_array();
    size_t length = io_tensor_count(tensor) ? tensor->shape[axis] : 0;
    for (size_t i = 0; i < length; i++)
        json_array_append_new(list, nested(tensor, axis + 1, index, bits));
    return list;
}

json_t *cli_tensor_json(const io_tensor *tensor, bool values)
{
    json_t *shape = json_array();
    for (int axis = 0; axis < tensor->rank; axis++)
        json_array_append_new(shape, json_integer((json_int_t)tensor->shape[axis]));
    return json_pack("{ss so so* so*}", "format", tcemu_format_names[tensor->format], "shape",
                     shape, "values", values ? nested(tensor, 0, &(size_t){0}, false) : NULL,
                     "bits", values ? nested(tensor, 0, &(size_t){0}, true) : NULL);
}
