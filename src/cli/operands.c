#include "cli/operands.h"

#include "cli/options.h"
#include "format/formats.h"
#include "io/interpret.h"
#include "ops/tensor.h"

#include <stdlib.h>

const cli_option cli_problem_table[] = {
    CLI_FLAG(cli_problem_options, transpose_a, "transpose-a", "A is stored as [k, m]."),
    CLI_FLAG(cli_problem_options, transpose_b, "transpose-b",
             "B is stored as [n, k], as a checkpoint's weights are."),
    CLI_TEXT(cli_problem_options, stored, "stored", "A[,B[,C]]",
             "What untyped or integer files hold, if not the bits of the --in format: a format, "
             "e2m1x2 for two FP4 elements in a byte, or integer. A single name is for A and B, and "
             "an empty one changes nothing."),
    CLI_TEXT(cli_problem_options, alpha, "alpha", "X[,X]",
             "The factor of A B: a number or a file of one, or the f32 product of several."),
    CLI_TEXT(cli_problem_options, beta, "beta", "X", "The factor of C."),
    CLI_TEXT(cli_problem_options, bias, "bias", "FILE", "A value to add to each column."),
    CLI_TEXT(
        cli_problem_options, scale_a, "scale-a", "FILE|X",
        "Factors of A: one number, one for each row, or one for each block, laid out as A is."),
    CLI_TEXT(cli_problem_options, scale_b, "scale-b", "FILE|X",
             "Factors of B: one number, one for each column, or one for each block."),
    CLI_TEXT(cli_problem_options, scale_block, "scale-block", "M,N,K",
             "The rows, columns and depth under one scale, where the shapes do not tell."),
    CLI_GROUP(cli_problem_options, blocks, cli_block_table),
    {0}};

static tcemu_status stored_as(cli_call *call, const char *given, const char *stored[3])
{
    cli_list parts = {0};
    if (given)
        TCEMU_TRY(cli_split(call, given, &parts));
    if (parts.count > 3)
        return IO_FAIL(call->error, "--stored takes up to three formats, not '%s'", given);
    for (size_t i = 0; i < 3; i++) {
        size_t part = parts.count == 1 && i == 1 ? 0 : i;
        stored[i] = part < parts.count && *parts.items[part] ? parts.items[part] : NULL;
    }
    return TCEMU_OK;
}

/* Untyped addends are taken to be of the accumulator's format, the result's or A's. */
static tcemu_format addend_format(const io_tensor *addend, tcemu_format accumulator,
                                  tcemu_format out, tcemu_format a)
{
    const tcemu_format candidates[] = {accumulator, out, tcemu_is_integer(a) ? TCEMU_S32 : a,
                                       TCEMU_F32};
    for (size_t i = 0; i < TCEMU_COUNT(candidates); i++)
        if (candidates[i] && tcemu_format_bytes(candidates[i]) == addend->bytes)
            return candidates[i];
    return TCEMU_NO_FORMAT;
}

static tcemu_status load_arrays(cli_call *call, const cli_problem_options *options,
                                const cli_request *made, io_tensor *tensors[4])
{
    const char *stored[3];
    TCEMU_TRY(stored_as(call, options->stored, stored));
    const char **names = call->operands.items;
    const char *paths[] = {names[0], names[1], call->operands.count > 2 ? names[2] : NULL,
                           options->bias};
    for (size_t i = 0; i < TCEMU_COUNT(paths); i++) {
        TCEMU_TRY(paths[i] ? cli_load_tensor(call, paths[i], &tensors[i])
                           : cli_new_tensor(call, &tensors[i]));
        cli_reading reading = {stored[2], TCEMU_NO_FORMAT, "--acc", "--stored"};
        if (i < 2)
            reading = (cli_reading){stored[i], made->formats[i], "--in", "--stored"};
        else
            reading.expected = addend_format(tensors[i], made->request.acc_format, options->out,
                                             tensors[0]->format);
        TCEMU_TRY(cli_interpret(call, tensors[i], reading));
    }
    return TCEMU_OK;
}

/* A number, or else the name of a file. */
static tcemu_status load_factor(cli_call *call, const char *option, const char *given,
                                io_tensor **factor)
{
    char *end = NULL;
    double value = strtod(given, &end);
    if (*end || !*given)
        return cli_load_tensor(call, given, factor);
    TCEMU_TRY(cli_new_tensor(call, factor));
    TCEMU_TRY(io_tensor_create(*factor, TCEMU_F64, 0, NULL, call->error));
    snprintf((*factor)->name, sizeof(*factor)->name, "%s", option);
    *(double *)(*factor)->data = value;
    return TCEMU_OK;
}

static tcemu_status load_alpha(cli_call *call, const char *given, double *alpha)
{
    cli_list factors;
    TCEMU_TRY(cli_split(call, given, &factors));
    for (size_t i = 0; i < factors.count; i++) {
        io_tensor *factor = NULL;
        TCEMU_TRY(
            io_at(load_factor(call, "--alpha", factors.items[i], &factor), call->error, "--alpha"));
        if (io_tensor_count(factor) != 1 || !factor->format)
            return IO_FAIL(call->error, "--alpha: %s does not hold one float", factor->name);
        double value = io_tensor_value(factor, 0);
        *alpha = i ? (float)*alpha * (float)value : value;
    }
    return TCEMU_OK;
}

/* Text has no vectors: numpy.savetxt writes one as a column, and people type one as a row. */
static void make_vector_if(tcemu_tensor *view, const io_tensor *tensor, size_t length)
{
    if (tensor->is_text && io_tensor_count(tensor) == length &&
        (view->shape[0] == 1 || view->shape[1] == 1))
        *view = (tcemu_tensor){.data = view->data,
                               .format = view->format,
                               .rank = length != 1,
                               .shape = {length},
                               .name = view->name};
}

/* The length of the result that belongs to an operand: m for A, and n for B. */
static size_t outer_length(const tcemu_tensor *operand, bool is_b)
{
    return operand->rank < 2 ? 1 : tcemu_tensor_length(operand, is_b - 2);
}

static tcemu_status load_scale(cli_call *call, const char *given, bool of_b, bool transposed,
                               tcemu_matmul_args *args)
{
    io_tensor *scale = NULL;
    if (!given)
        return TCEMU_OK;
    TCEMU_TRY(load_factor(call, of_b ? "--scale-b" : "--scale-a", given, &scale));
    if (!scale->format && scale->bytes != 1)
        return IO_FAIL(call->error, "%s: holds integers or untyped bits, but scales are floats",
                       scale->name);
    scale->format = scale->format ? scale->format : TCEMU_U8;
    tcemu_tensor *view = of_b ? &args->scale_b : &args->scale_a;
    *view = cli_view(scale, transposed);
    size_t outer = outer_length(of_b ? &args->b : &args->a, of_b);
    if (args->a.rank && outer != tcemu_tensor_length(&args->a, -1))
        make_vector_if(view, scale, outer);
    return TCEMU_OK;
}

static tcemu_status parse_scale_block(cli_call *call, const char *text, tcemu_matmul_args *args)
{
    size_t *const blocks[] = {&args->scale_rows, &args->scale_columns, &args->scale_depth};
    cli_list parts;
    TCEMU_TRY(cli_split(call, text, &parts));
    if (parts.count != TCEMU_COUNT(blocks))
        return IO_FAIL(call->error, "--scale-block takes ROWS,COLUMNS,DEPTH, not '%s'", text);
    for (size_t i = 0; i < parts.count; i++) {
        int64_t size = 0;
        TCEMU_TRY(
            cli_parse_integer("--scale-block", parts.items[i], 1, INT32_MAX, &size, call->error));
        *blocks[i] = (size_t)size;
    }
    return TCEMU_OK;
}

/* The commonest slip of all deserves its hint. */
static tcemu_status check_transpose(cli_call *call, const cli_operands *operands, bool transposed)
{
    const tcemu_tensor *a = &operands->args.a;
    const tcemu_tensor *b = &operands->args.b;
    size_t k = a->rank ? tcemu_tensor_length(a, -1) : 0;
    if (!a->rank || b->rank < 2 || k == tcemu_tensor_length(b, -2) ||
        k != tcemu_tensor_length(b, -1))
        return TCEMU_OK;
    return IO_FAIL(
        call->error,
        "the shapes do not fit: A (%s) is %s and B (%s) is %s. They would fit with%s --transpose-b",
        a->name, io_shape(operands->a).text, b->name, io_shape(operands->b).text,
        transposed ? "out" : "");
}

tcemu_status cli_load_operands(cli_call *call, const cli_problem_options *options,
                               const cli_request *made, cli_operands *operands)
{
    tcemu_matmul_args *args = &operands->args;
    tcemu_matmul_args_init(args, sizeof *args);
    if (options->alpha)
        TCEMU_TRY(load_alpha(call, options->alpha, &args->alpha));
    if (options->beta && call->operands.count < 3)
        return IO_FAIL(call->error, "--beta is the factor of C, and no C is given");
    if (options->beta)
        TCEMU_TRY(cli_parse_real("--beta", options->beta, &args->beta, call->error));
    if (options->scale_block)
        TCEMU_TRY(parse_scale_block(call, options->scale_block, args));

    io_tensor *tensors[4];
    TCEMU_TRY(load_arrays(call, options, made, tensors));
    operands->a = tensors[0];
    operands->b = tensors[1];
    operands->c = tensors[2];
    args->a = cli_view(tensors[0], options->transpose_a);
    args->b = cli_view(tensors[1], options->transpose_b);
    args->c = cli_view(tensors[2], false);
    args->bias = cli_view(tensors[3], false);
    size_t m = outer_length(&args->a, false);
    size_t n = outer_length(&args->b, true);
    make_vector_if(&args->bias, tensors[3], n);
    if (args->a.rank == 1 || args->b.rank == 1)
        make_vector_if(&args->c, tensors[2], m * n);
    TCEMU_TRY(check_transpose(call, operands, options->transpose_b));
    TCEMU_TRY(load_scale(call, options->scale_a, false, options->transpose_a, args));
    return load_scale(call, options->scale_b, true, options->transpose_b, args);
}

tcemu_status cli_complete_request(cli_call *call, const cli_problem_options *options,
                                  const cli_operands *operands, tcemu_request *request)
{
    const io_tensor *data[] = {operands->a, operands->b};
    for (int i = 0; i < 2; i++)
        if (data[i]->typing == IO_NUMBERS)
            request->plain_numbers[i] = data[i]->is_text ? TCEMU_F16 : TCEMU_F64;
    request->out_format = options->out;
    request->tensor_scale = options->blocks.tensor_scale;
    return cli_parse_scale_rule(call, &options->blocks, &request->scale_rule);
}

tcemu_status cli_note_formats(cli_call *call, const cli_operands *operands,
                              const tcemu_choice *choice)
{
    const io_tensor *data[] = {operands->a, operands->b};
    for (int i = 0; i < 2; i++) {
        tcemu_tensor along_k = i ? operands->args.b : operands->args.a;
        if (i && along_k.rank > 1)
            tcemu_tensor_transpose(&along_k);
        cli_quantized quantized;
        if (!choice->blocks[i].format)
            continue;
        TCEMU_TRY(cli_note_quantized(call, &along_k, &choice->blocks[i], &quantized));
        io_tensor_free(quantized.values);
    }
    for (int i = 0; i < 2; i++)
        if (choice->defaulted[i])
            cli_note(call, "%s is multiplied as %s; --in chooses another format",
                     data[i]->typing == IO_TYPED ? tcemu_format_names[data[i]->format]
                                                 : "untyped data",
                     tcemu_format_names[choice->multiplied[i]]);
    return TCEMU_OK;
}
