#include "cli/observed.h"

#include "format/formats.h"

/* Without --out, an untyped result is taken to have A's format, or else to be NumPy's bf16. */
static tcemu_status interpret(cli_call *call, io_tensor *tensor, tcemu_format a, tcemu_format out)
{
    tcemu_format expected = tcemu_is_integer(a) ? TCEMU_S32 : a;
    if (tensor->typing == IO_BITS && tensor->bytes == 2)
        expected = TCEMU_BF16;
    expected = out ? out : expected;
    if (!tensor->format && tensor->bytes <= 2 && tensor->bytes != tcemu_format_bytes(expected))
        return IO_FAIL(call->error,
                       "%s: holds %zu-bit elements that are not %s. Give their format with --out",
                       tensor->name, 8 * tensor->bytes, tcemu_format_names[expected]);
    return cli_interpret(call, tensor, (cli_reading){NULL, expected, "--out", "--out"});
}

tcemu_status cli_load_observed(cli_call *call, const char *path, const cli_operands *operands,
                               tcemu_format out, cli_observed *observed)
{
    io_tensor *tensor = NULL;
    TCEMU_TRY(cli_load_tensor(call, path, &tensor));
    TCEMU_TRY(interpret(call, tensor, operands->a->format, out));
    observed->tensor = cli_view(tensor, false);
    observed->from_text = tensor->typing == IO_NUMBERS && !tcemu_is_integer(tensor->format);
    /* Decimal text stands for the nearest value of the format that was printed. */
    if (!observed->from_text)
        return TCEMU_OK;
    io_tensor *rounded = NULL;
    observed->tensor.format = out ? out : TCEMU_F32;
    if (!out)
        cli_note(call, "%s is read as f32; --out chooses another format", tensor->name);
    TCEMU_TRY(cli_new_tensor(call, &rounded));
    TCEMU_TRY(io_tensor_create(rounded, observed->tensor.format, tensor->rank, tensor->shape,
                               call->error));
    observed->tensor.data = rounded->data;
    return tcemu_convert(tensor->data, tensor->format, rounded->data, rounded->format,
                         io_tensor_count(tensor), TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE, NULL,
                         call->error);
}
