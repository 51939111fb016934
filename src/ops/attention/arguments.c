#include "ops/attention/arguments.h"

#include "base/error.h"

#define OPERAND(field, formats, use) TCEMU_OP_OPERAND(tcemu_attention_args, field, formats, use)

static const tcemu_op_operand operands[] = {
    OPERAND(query, TCEMU_FLOATS, TCEMU_INPUT),
    OPERAND(key, TCEMU_FLOATS, TCEMU_INPUT),
    OPERAND(value, TCEMU_FLOATS, TCEMU_INPUT),
    OPERAND(out, TCEMU_FLOATS, TCEMU_OUTPUT),
    OPERAND(mask, TCEMU_FLOATS, TCEMU_OPTIONAL),
    OPERAND(log_sums, TCEMU_ONLY(TCEMU_F32), TCEMU_OUTPUT | TCEMU_OPTIONAL),
    OPERAND(weights, TCEMU_FLOATS, TCEMU_OUTPUT | TCEMU_OPTIONAL),
    OPERAND(kept, TCEMU_ONLY(TCEMU_U8), TCEMU_OPTIONAL),
};

const tcemu_op_signature tcemu_attention_signature =
    TCEMU_OP_SIGNATURE(tcemu_attention_args, operands);

static tcemu_status check_like_query(const tcemu_tensor *query, const tcemu_tensor *tensor,
                                     tcemu_error *error)
{
    if (tensor->format && tensor->rank != TCEMU_ATTENTION_RANK)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s has shape %s, and needs four dimensions",
                          tensor->name, tcemu_tensor_shape(tensor).text);
    if (tensor->format && tensor->format != query->format)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s must have the format of %s", tensor->name,
                          query->name);
    return TCEMU_OK;
}

static bool serves(const tcemu_tensor *query, const tcemu_tensor *shared)
{
    size_t heads = shared->shape[TCEMU_HEAD_AXIS];
    return shared->shape[TCEMU_BATCH_AXIS] == query->shape[TCEMU_BATCH_AXIS] && heads &&
           query->shape[TCEMU_HEAD_AXIS] % heads == 0;
}

static tcemu_status check_shapes(tcemu_attention_args *args, tcemu_error *error)
{
    const tcemu_tensor *query = &args->query, *key = &args->key, *value = &args->value;
    if (!serves(query, key) || !serves(query, value) ||
        query->shape[TCEMU_LAST_AXIS] != key->shape[TCEMU_LAST_AXIS] ||
        key->shape[TCEMU_TOKEN_AXIS] != value->shape[TCEMU_TOKEN_AXIS])
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "the shapes of query, key and value do not fit: %s, %s and %s",
                          tcemu_tensor_shape(query).text, tcemu_tensor_shape(key).text,
                          tcemu_tensor_shape(value).text);
    size_t shape[] = {query->shape[0], query->shape[1], query->shape[2], value->shape[3]};
    TCEMU_TRY(tcemu_op_check_shape(&args->out, TCEMU_ATTENTION_RANK, shape, error));
    TCEMU_TRY(tcemu_op_check_shape(&args->log_sums, TCEMU_LAST_AXIS, shape, error));
    shape[TCEMU_LAST_AXIS] = key->shape[TCEMU_TOKEN_AXIS];
    TCEMU_TRY(tcemu_op_check_shape(&args->weights, TCEMU_ATTENTION_RANK, shape, error));
    TCEMU_TRY(tcemu_op_check_shape(&args->kept, TCEMU_ATTENTION_RANK, shape, error));
    if (args->mask.format && !tcemu_tensor_broadcast(&args->mask, TCEMU_ATTENTION_RANK, shape))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "%s has shape %s, which does not broadcast to [%zu, %zu, %zu, %zu]",
                          args->mask.name, tcemu_tensor_shape(&args->mask).text, shape[0], shape[1],
                          shape[2], shape[3]);
    return TCEMU_OK;
}

tcemu_status tcemu_attention_read_args(const tcemu_attention_args *given, tcemu_attention_args *own,
                                       tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_read_args(&tcemu_attention_signature, given, own, error));
    const tcemu_tensor *alike[] = {&own->query, &own->key, &own->value, &own->out, &own->weights};
    for (size_t i = 0; i < TCEMU_COUNT(alike); i++)
        TCEMU_TRY(check_like_query(&own->query, alike[i], error));
    if (!(own->dropout >= 0 && own->dropout <= 1))
        return TCEMU_FAIL(error, TCEMU_INVALID, "dropout must be from 0 to 1, not %g",
                          own->dropout);
    if (own->diagonal < -INT32_MAX || own->diagonal > INT32_MAX)
        return TCEMU_FAIL(error, TCEMU_INVALID, "diagonal must fit 32 bits");
    return check_shapes(own, error);
}
