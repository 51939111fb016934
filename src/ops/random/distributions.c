/* tcemu_random: fills a vector from a distribution. */
#include "ops/random/stream.h"

static const tcemu_op_operand operands[] = {
    TCEMU_OP_OPERAND(tcemu_random_args, y, TCEMU_RANDOM_FORMATS, TCEMU_OUTPUT | TCEMU_IN_PLACE),
    TCEMU_OP_OPERAND(tcemu_random_args, probabilities,
                     TCEMU_ONLY(TCEMU_F32) | TCEMU_ONLY(TCEMU_F64), TCEMU_OPTIONAL),
};
static const tcemu_op_signature signature = TCEMU_OP_SIGNATURE(tcemu_random_args, operands);

/* What the parameters fail to be, or NULL. */
static const char *unmet_need(const tcemu_random_args *args)
{
    double first = args->parameters[0], second = args->parameters[1];
    switch (args->distribution) {
    case TCEMU_UNIFORM:
        return first <= second ? NULL : "a least value that is not above its bound";
    case TCEMU_NORMAL:
        return second >= 0 ? NULL : "a standard deviation that is not negative";
    case TCEMU_LOG_NORMAL:
    case TCEMU_CAUCHY:
        return second > 0 ? NULL : "a positive scale";
    case TCEMU_EXPONENTIAL:
        return first > 0 ? NULL : "a positive rate";
    case TCEMU_GEOMETRIC:
        return first > 0 && first < 1 ? NULL : "a probability between 0 and 1";
    case TCEMU_BERNOULLI:
        return first >= 0 && first <= 1 ? NULL : "a probability from 0 to 1";
    }
    return "to be a tcemu_distribution";
}

tcemu_status tcemu_random_read(const tcemu_random_args *given, tcemu_random_args *args,
                               tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_read_args(&signature, given, args, error));
    TCEMU_TRY(tcemu_op_check_shape(&args->y, 1, args->y.shape, error));
    TCEMU_TRY(tcemu_op_check_shape(&args->probabilities, 1, args->y.shape, error));
    const char *need = unmet_need(args);
    if (need)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the distribution needs %s", need);
    tcemu_format given_as = args->probabilities.format;
    if (given_as && args->distribution != TCEMU_BERNOULLI)
        return TCEMU_FAIL(error, TCEMU_INVALID, "only Bernoulli's distribution has probabilities");
    if (given_as && (given_as == TCEMU_F64) != (args->y.format == TCEMU_F64))
        return TCEMU_FAIL(error, TCEMU_INVALID, "probabilities must be f64 if and only if y is");
    return TCEMU_OK;
}

/* Its bounds and their difference are rounded to y's format, and the bound above, which rounding
 * can reach, is exchanged for the least value. */
static void draw_uniform(const tcemu_stream *stream, const tcemu_draws *draws, float *values)
{
    const tcemu_random_args *args = stream->args;
    tcemu_format format = args->y.format;
    float least = tcemu_round_float((float)args->parameters[0], format);
    float bound = tcemu_round_float((float)args->parameters[1], format);
    const float parameters[2] = {least, tcemu_round_float(bound - least, format)};
    stream->kernel->transform(TCEMU_UNIFORM, parameters, draws, values);
    float rounded[LONGEST_RUN];
    stream->floats->store(values, draws->count, rounded, format, 1);
    stream->floats->load(rounded, format, 1, draws->count, values);
    for (size_t i = 0; i < draws->count; i++)
        values[i] = values[i] == bound ? least : values[i];
}

static void draw_f32(const tcemu_stream *stream, const tcemu_draws *draws)
{
    const tcemu_random_args *args = stream->args;
    float values[LONGEST_RUN];
    const float parameters[2] = {(float)args->parameters[0], (float)args->parameters[1]};
    if (args->distribution == TCEMU_UNIFORM)
        draw_uniform(stream, draws, values);
    else
        stream->kernel->transform(args->distribution, parameters, draws, values);
    stream->floats->store(values, draws->count, tcemu_vector_element(&args->y, draws->first),
                          args->y.format, args->y.strides[0]);
}

static void draw_f64(const tcemu_stream *stream, const tcemu_draws *draws)
{
    const tcemu_random_args *args = stream->args;
    const uint32_t *const *words = draws->words;
    for (size_t i = 0; i < draws->count; i++) {
        philox_block block = {{words[0][i], words[1][i], words[2][i], words[3][i]}};
        double value =
            tcemu_random_f64(args->distribution, args->parameters, block, draws->component);
        memcpy(tcemu_vector_element(&args->y, draws->first + i), &value, sizeof value);
    }
}

/* This kernel draws an f32 whatever the format, and counts a tie as a success. */
static void draw_by_probabilities(const tcemu_stream *stream, const tcemu_draws *draws)
{
    const tcemu_random_args *args = stream->args;
    const tcemu_tensor *given = &args->probabilities;
    const uint32_t *words = draws->words[draws->component];
    if (given->format == TCEMU_F64) {
        for (size_t i = 0; i < draws->count; i++) {
            double value;
            memcpy(&value, tcemu_vector_element(given, draws->first + i), sizeof value);
            value = philox_uniform(words[i]) <= value;
            memcpy(tcemu_vector_element(&args->y, draws->first + i), &value, sizeof value);
        }
        return;
    }
    float values[LONGEST_RUN];
    stream->floats->load(tcemu_vector_element(given, draws->first), TCEMU_F32, given->strides[0],
                         draws->count, values);
    for (size_t i = 0; i < draws->count; i++)
        values[i] = philox_uniform(words[i]) <= values[i] ? 1 : 0;
    stream->floats->store(values, draws->count, tcemu_vector_element(&args->y, draws->first),
                          args->y.format, args->y.strides[0]);
}

tcemu_status tcemu_random(const tcemu_op_choice *choice, const tcemu_random_args *given,
                          const tcemu_context *context, tcemu_error *error)
{
    tcemu_random_args args;
    TCEMU_TRY(tcemu_random_read(given, &args, error));
    TCEMU_TRY(tcemu_op_check_memory(&signature, &args, error));
    tcemu_stream stream = {.count = args.y.shape[0], .args = &args, .use = draw_by_probabilities};
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_random_plans, &stream.plan, error));
    if (!args.probabilities.format) {
        int words = args.y.format == TCEMU_F64 ? 2 : 1;
        if (stream.plan.vector != 1 || stream.plan.words != words)
            return TCEMU_FAIL(error, TCEMU_INVALID, "this call needs vector=1 and words=%d", words);
        stream.use = words == 2 ? draw_f64 : draw_f32;
    }
    return tcemu_stream_run(&stream, args.generator, context, error);
}
