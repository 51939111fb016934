#include "cli/blocks.h"
#include "cli/output.h"

#include "format/formats.h"

enum {
    UNSET = -1
};

typedef struct convert_options {
    const char *to, *in;
    int rounding, overflow;
    bool transpose;
    cli_block_options blocks;
    cli_output_options output;
} convert_options;

static const convert_options defaults = {.rounding = UNSET, .overflow = UNSET};

static const cli_option table[] = {
    CLI_TEXT(convert_options, to, "to", "FORMAT",
             "A format from tcemu list --formats, or a block format such as mxfp8 or nvfp4. By "
             "default the format stays, and only the kind of file changes."),
    CLI_TEXT(convert_options, in, "in", "FORMAT",
             "What an untyped or integer file holds: a format, e2m1x2 for two FP4 elements in a "
             "byte, or integer."),
    CLI_CHOICE(convert_options, rounding, "rounding", tcemu_rounding_names, "MODE",
               "By default the first."),
    CLI_CHOICE(
        convert_options, overflow, "overflow", tcemu_overflow_names, "RULE",
        "What a value beyond the largest becomes. The first, which is the default, gives NaN "
        "in a format without infinity. The second is PTX's satfinite."),
    CLI_FLAG(convert_options, transpose, "transpose", "Exchange the last two axes first."),
    CLI_GROUP(convert_options, blocks, cli_block_table),
    CLI_GROUP(convert_options, output, cli_output_table),
    {0}};

static tcemu_status load(cli_call *call, const convert_options *options, io_tensor **tensor)
{
    TCEMU_TRY(cli_load_tensor(call, call->operands.items[0], tensor));
    tcemu_format own = (*tensor)->format;
    tcemu_format stated = TCEMU_NO_FORMAT;
    if (own && options->in &&
        (tcemu_format_parse(options->in, &stated, NULL) != TCEMU_OK || stated != own))
        return IO_FAIL(call->error,
                       "%s: holds %s, and --in is for untyped files. --to names the format to "
                       "convert to",
                       (*tensor)->name, (*tensor)->is_text ? "text" : tcemu_format_names[own]);
    TCEMU_TRY(cli_interpret(
        call, *tensor, (cli_reading){.stated = options->in, .option = "--in", .stating = "--in"}));
    return options->transpose ? io_tensor_transpose(*tensor, call->error) : TCEMU_OK;
}

/* A safetensors file takes the elements with their scales, and anything else their values. */
static tcemu_status to_blocks(cli_call *call, const convert_options *options,
                              const io_tensor *tensor, const tcemu_block_format *format,
                              io_save_options save)
{
    if (options->rounding != UNSET || options->overflow != UNSET)
        return IO_FAIL(call->error, "%s rounds to nearest even and saturates, with no choice",
                       format->name);
    cli_quantized result;
    TCEMU_TRY(cli_quantize(call, tensor, format, &options->blocks, &result));
    cli_report(call, "relative_error", io_json_number(result.relative_error));
    cli_report(call, "tensor_scale", io_json_number(result.tensor_scale));
    if (!options->output.bits &&
        !(options->output.path && io_names_safetensors(options->output.path)))
        return cli_write_output(call, &options->output, result.values, save);

    float second = (float)result.tensor_scale;
    io_tensor second_level = {.data = &second, .format = TCEMU_F32, .bytes = sizeof second};
    save.companions[0] = (struct io_companion){IO_SCALE_SUFFIX, result.scales};
    if (format->scale == TCEMU_UE4M3) {
        /* The same bits, under the type that checkpoints give them. */
        result.scales->format = TCEMU_E4M3;
        save.companions[1] = (struct io_companion){IO_TENSOR_SCALE_SUFFIX, &second_level};
    }
    return cli_write_output(call, &options->output, result.elements, save);
}

static tcemu_status to_format(cli_call *call, const convert_options *options,
                              const io_tensor *tensor, tcemu_format format, io_save_options save)
{
    if (options->blocks.rule || options->blocks.tensor_scale != 0)
        return IO_FAIL(call->error, "--scale-rule and --tensor-scale need a block format for --to");
    io_tensor *result = NULL;
    TCEMU_TRY(cli_new_tensor(call, &result));
    TCEMU_TRY(io_tensor_create(result, format, tensor->rank, tensor->shape, call->error));
    size_t count = io_tensor_count(tensor);
    if (format == tensor->format && options->overflow == UNSET)
        memcpy(result->data, tensor->data, count * tensor->bytes); /* Signalling NaNs too. */
    else
        TCEMU_TRY(
            tcemu_convert(tensor->data, tensor->format, result->data, format, count,
                          options->rounding == UNSET ? TCEMU_NEAREST_EVEN : options->rounding,
                          options->overflow == UNSET ? TCEMU_OVERFLOW_IEEE : options->overflow,
                          NULL, call->error));
    cli_losses losses = cli_compare_values(tensor, result, format);
    cli_note_losses(call, tensor->name, losses, count, format);
    cli_report(call, "rounded", json_integer((json_int_t)losses.rounded));
    cli_report(call, "overflowed", json_integer((json_int_t)losses.overflowed));
    cli_report(call, "underflowed", json_integer((json_int_t)losses.underflowed));
    return cli_write_output(call, &options->output, result, save);
}

static tcemu_status run_convert(cli_call *call, const void *given)
{
    convert_options options = *(const convert_options *)given;
    if (call->operands.count > 1 && options.output.path)
        return IO_FAIL(call->error, "give the output once: as OUT or with -o");
    if (call->operands.count > 1)
        options.output.path = call->operands.items[1];
    tcemu_format format = TCEMU_NO_FORMAT;
    const tcemu_block_format *block = NULL;
    if (options.to)
        TCEMU_TRY(cli_parse_format("--to", options.to, &format, &block, call->error));

    io_tensor *tensor = NULL;
    TCEMU_TRY(load(call, &options, &tensor));
    TCEMU_TRY(cli_check_output(call, &options.output, tensor));
    io_save_options save = {.name = IO_RESULT_NAME, .source = call->operands.items[0]};
    return block ? to_blocks(call, &options, tensor, block, save)
                 : to_format(call, &options, tensor, format ? format : tensor->format, save);
}

const cli_command cli_convert_command = {
    .name = "convert",
    .usage = "[--to FORMAT] [OPTION]... IN [OUT]",
    .summary = "Round an array to another format, or move it to another kind of file",
    .description =
        "Converts each element in one rounding, and says how many changed.\n"
        "A block format has its blocks along the last axis. A .safetensors file then gets the "
        "elements as NAME, the scales as NAME_scale and NVFP4's tensor scale as NAME_scale_2. Any "
        "other output gets the values that they stand for, in f32. NAME is d unless OUT gives one, "
        "and the file's other tensors are kept.",
    .examples = "tcemu convert a.npy a.safetensors --to e4m3 --overflow saturate\n"
                "tcemu convert weights.npy --in bf16 --hex\n"
                "tcemu convert model.safetensors:fc.weight q.safetensors:w --to nvfp4 --packed",
    .min_operands = 1,
    .max_operands = 2,
    .options = table,
    .options_size = sizeof(convert_options),
    .defaults = &defaults,
    .run = run_convert};
