#include "cli/blocks.h"

#include "format/formats.h"
#include "ops/tensor.h"

#include <math.h>
#include <string.h>

const cli_option cli_block_table[] = {
    CLI_TEXT(cli_block_options, rule, "scale-rule", "RULE",
             "How an MX block's scale is chosen: floor (OCP's, the default), ceil, even or rceil "
             "(NVIDIA's)."),
    CLI_REAL(cli_block_options, tensor_scale, "tensor-scale", "X",
             "NVFP4's factor for a whole tensor, or 1 for none. By default, its largest magnitude "
             "over 448 * 6."),
    {0}};

tcemu_status cli_parse_format(const char *option, const char *name, tcemu_format *element,
                              const tcemu_block_format **block, tcemu_error *error)
{
    *block = NULL;
    if (tcemu_block_format_find(name, block, NULL) == TCEMU_OK) {
        *element = (*block)->element;
        return TCEMU_OK;
    }
    tcemu_status status = tcemu_format_parse(name, element, error);
    for (size_t i = 0; status != TCEMU_OK && tcemu_block_format_at(i); i++)
        tcemu_error_append(error, ", %s", tcemu_block_format_at(i)->name);
    return io_at(status, error, "%s", option);
}

static tcemu_status create_like(cli_call *call, const io_tensor *tensor, tcemu_format format,
                                size_t columns, io_tensor **made)
{
    io_tensor shape = *tensor;
    shape.shape[shape.rank - 1] = columns;
    TCEMU_TRY(cli_new_tensor(call, made));
    TCEMU_TRY(io_tensor_create(*made, format, shape.rank, shape.shape, call->error));
    memcpy((*made)->name, tensor->name, sizeof tensor->name);
    return TCEMU_OK;
}

tcemu_tensor cli_view(const io_tensor *tensor, bool transposed)
{
    tcemu_tensor view = {
        .data = tensor->data, .format = tensor->format, .rank = tensor->rank, .name = tensor->name};
    memcpy(view.shape, tensor->shape, sizeof tensor->shape);
    tcemu_tensor_make_dense(&view, NULL);
    if (transposed && view.rank > 1)
        tcemu_tensor_transpose(&view);
    return view;
}

tcemu_status cli_parse_scale_rule(cli_call *call, const cli_block_options *options,
                                  tcemu_scale_rule *rule)
{
    *rule = TCEMU_SCALE_DEFAULT;
    return options->rule ? io_at(tcemu_scale_rule_parse(options->rule, rule, call->error),
                                 call->error, "--scale-rule")
                         : TCEMU_OK;
}

tcemu_status cli_note_quantized(cli_call *call, const tcemu_tensor *tensor,
                                const tcemu_blocks *blocks, cli_quantized *result)
{
    TCEMU_TRY(cli_new_tensor(call, &result->values));
    TCEMU_TRY(
        io_tensor_create(result->values, TCEMU_F32, tensor->rank, tensor->shape, call->error));
    TCEMU_TRY(tcemu_dequantize_blocks(blocks, result->values->data, TCEMU_F32, call->error));
    double signal = 0;
    double noise = 0;
    size_t lost = 0;
    for (size_t i = 0; i < blocks->rows * blocks->columns; i++) {
        const char *element = tcemu_tensor_slice(tensor, tensor->rank, i);
        double before =
            tcemu_code_to_double(tensor->format, tcemu_load_code(element, 0, tensor->format));
        double after = ((const float *)result->values->data)[i];
        bool finite = isfinite(before) && isfinite(after);
        signal += finite ? before * before : 0;
        noise += finite ? (after - before) * (after - before) : 0;
        lost += !finite;
    }
    result->relative_error = signal > 0 ? sqrt(noise / signal) : 0;
    cli_note(call, "%s: quantised to %s, with a relative error of %.3g", tensor->name,
             blocks->format->name, result->relative_error);
    if (lost)
        cli_note(call,
                 "%s: that leaves out %zu values that are not finite, or share a scale with one",
                 tensor->name, lost);
    return TCEMU_OK;
}

tcemu_status cli_quantize(cli_call *call, const io_tensor *tensor, const tcemu_block_format *format,
                          const cli_block_options *options, cli_quantized *result)
{
    tcemu_scale_rule rule = TCEMU_SCALE_DEFAULT;
    TCEMU_TRY(cli_parse_scale_rule(call, options, &rule));
    if (tensor->rank == 0)
        return IO_FAIL(call->error, "%s: holds a single number, which makes no block",
                       tensor->name);
    size_t columns = tensor->shape[tensor->rank - 1];
    size_t block = (size_t)format->block;
    TCEMU_TRY(create_like(call, tensor, format->element, columns, &result->elements));
    TCEMU_TRY(
        create_like(call, tensor, format->scale, (columns + block - 1) / block, &result->scales));

    tcemu_blocks blocks = {.size = sizeof blocks,
                           .format = format,
                           .rows = columns ? io_tensor_count(tensor) / columns : 0,
                           .columns = columns,
                           .elements = result->elements->data,
                           .scales = result->scales->data,
                           .tensor_scale = options->tensor_scale};
    TCEMU_TRY(tcemu_quantize_blocks(tensor->data, tensor->format, rule, &blocks, call->error));
    result->tensor_scale = blocks.tensor_scale;
    const tcemu_tensor view = cli_view(tensor, false);
    return cli_note_quantized(call, &view, &blocks, result);
}
