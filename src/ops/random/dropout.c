#include "ops/random/stream.h"

static const tcemu_op_operand operands[] = {
    TCEMU_OP_OPERAND(tcemu_dropout_args, x, TCEMU_RANDOM_FORMATS, TCEMU_INPUT),
    TCEMU_OP_OPERAND(tcemu_dropout_args, y, TCEMU_RANDOM_FORMATS, TCEMU_OUTPUT | TCEMU_IN_PLACE),
    TCEMU_OP_OPERAND(tcemu_dropout_args, mask, TCEMU_ONLY(TCEMU_U8), TCEMU_OUTPUT),
};
static const tcemu_op_signature signature = TCEMU_OP_SIGNATURE(tcemu_dropout_args, operands);

tcemu_status tcemu_dropout_read(const tcemu_dropout_args *given, tcemu_dropout_args *args,
                                tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_read_args(&signature, given, args, error));
    TCEMU_TRY(tcemu_op_check_shape(&args->x, 1, args->x.shape, error));
    TCEMU_TRY(tcemu_op_check_shape(&args->y, 1, args->x.shape, error));
    TCEMU_TRY(tcemu_op_check_shape(&args->mask, 1, args->x.shape, error));
    if (args->y.format != args->x.format)
        return TCEMU_FAIL(error, TCEMU_INVALID, "x and y must have one format");
    if (!(args->keep > 0 && args->keep <= 1))
        return TCEMU_FAIL(error, TCEMU_INVALID, "keep must be above 0 and at most 1, not %g",
                          args->keep);
    return TCEMU_OK;
}

static void drop_f32(const tcemu_stream *stream, const tcemu_draws *draws)
{
    const tcemu_dropout_args *args = stream->args;
    float values[LONGEST_RUN] = {0};
    uint32_t kept[LONGEST_RUN];
    stream->floats->load(tcemu_vector_element(&args->x, draws->first), args->x.format,
                         args->x.strides[0], draws->count, values);
    stream->kernel->drop(draws, (float)args->keep, values, kept);
    stream->floats->store(values, draws->count, tcemu_vector_element(&args->y, draws->first),
                          args->y.format, args->y.strides[0]);
    char *mask = tcemu_vector_element(&args->mask, draws->first);
    const ptrdiff_t count = (ptrdiff_t)draws->count, stride = args->mask.strides[0];
    for (ptrdiff_t i = 0; i < count; i++)
        mask[i * stride] = (char)kept[i];
}

static void drop_f64(const tcemu_stream *stream, const tcemu_draws *draws)
{
    const tcemu_dropout_args *args = stream->args;
    for (size_t i = 0; i < draws->count; i++) {
        bool kept = philox_uniform(draws->words[draws->component][i]) < args->keep;
        double value;
        memcpy(&value, tcemu_vector_element(&args->x, draws->first + i), sizeof value);
        value = value * kept * (1 / args->keep);
        memcpy(tcemu_vector_element(&args->y, draws->first + i), &value, sizeof value);
        *tcemu_vector_element(&args->mask, draws->first + i) = (char)kept;
    }
}

tcemu_status tcemu_dropout(const tcemu_op_choice *choice, const tcemu_dropout_args *given,
                           const tcemu_context *context, tcemu_error *error)
{
    tcemu_dropout_args args;
    TCEMU_TRY(tcemu_dropout_read(given, &args, error));
    TCEMU_TRY(tcemu_op_check_memory(&signature, &args, error));
    tcemu_stream stream = {.count = args.x.shape[0],
                           .use = args.x.format == TCEMU_F64 ? drop_f64 : drop_f32,
                           .args = &args};
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_dropout_plans, &stream.plan, error));
    return tcemu_stream_run(&stream, args.generator, context, error);
}
