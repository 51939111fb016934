#include "cli/output.h"

#include "format/formats.h"
#include "format/number_text.h"
#include "io/text.h"

/* A JSON value takes a hundred bytes while the report is built. */
enum {
    MAX_JSON_VALUES = 1 << 20
};

const cli_option cli_output_table[] = {
    CLI_TEXT(cli_output_options, path, "output", "FILE",
             "Write the result to a .npy, .safetensors[:NAME], .csv, .tsv or .txt file, and not to "
             "standard output.",
             .letter = 'o'),
    CLI_FLAG(cli_output_options, hex, "hex", "Write text as hex floats."),
    CLI_FLAG(cli_output_options, bits, "bits", "Print bit patterns, not values."),
    CLI_FLAG(cli_output_options, packed, "packed",
             "Write FP4 and FP6 to safetensors as F4 and F6, not one to a byte."),
    {0}};

tcemu_status cli_check_output(cli_call *call, const cli_output_options *options,
                              const io_tensor *shape)
{
    if (options->bits && (options->path || options->hex))
        return IO_FAIL(call->error, "--bits does not go with %s", options->hex ? "--hex" : "-o");
    if (options->packed && !(options->path && io_names_safetensors(options->path)))
        return IO_FAIL(call->error, "--packed: only a .safetensors file holds packed elements");
    if (options->path)
        return io_check_savable(options->path, shape->rank, call->error);
    if (call->json && io_tensor_count(shape) > MAX_JSON_VALUES)
        return IO_FAIL(call->error, "the result has shape %s, and --json holds %d values: give -o",
                       io_shape(shape).text, MAX_JSON_VALUES);
    return TCEMU_OK;
}

static void print_bits(const io_tensor *tensor)
{
    size_t count = io_tensor_count(tensor);
    for (size_t i = 0; i < count; i++)
        printf("%s%s", tcemu_code_text(tensor->format, io_tensor_word(tensor, i)).text,
               io_text_after(tensor, i, " "));
}

static void show_companion(cli_call *call, const cli_output_options *options, const char *name,
                           struct io_companion companion)
{
    tcemu_phrase key = tcemu_phrase_of("%s%s", name, companion.suffix);
    if (call->json) {
        cli_report(call, key.text, cli_tensor_json(companion.tensor, !options->path));
    } else if (options->bits) {
        printf("\n%s:\n", key.text);
        print_bits(companion.tensor);
    }
}

tcemu_status cli_write_output(cli_call *call, const cli_output_options *options,
                              const io_tensor *tensor, io_save_options save)
{
    save.hex = options->hex;
    save.packed = options->packed;
    if (options->path)
        TCEMU_TRY(io_save(options->path, tensor, &save, call->error));
    if (call->json) {
        cli_report(call, "output", io_json_text(options->path));
        cli_report(call, save.name, cli_tensor_json(tensor, !options->path));
    } else if (options->path) {
        cli_print(stdout, "%s: %s %s\n", tcemu_shown(options->path).text,
                  tcemu_format_names[tensor->format], io_shape(tensor).text);
    } else if (options->bits) {
        print_bits(tensor);
    } else {
        io_text_write(stdout, tensor, ' ', options->hex);
    }
    for (size_t i = 0; i < TCEMU_COUNT(save.companions) && save.companions[i].tensor; i++)
        show_companion(call, options, save.name, save.companions[i]);
    return TCEMU_OK;
}
