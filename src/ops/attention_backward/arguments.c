#include "ops/attention_backward/arguments.h"

#include "base/error.h"

#include <string.h>

#define OPERAND(field, formats, use)                                                               \
    TCEMU_OP_OPERAND(tcemu_attention_backward_args, field, formats, use)

static const tcemu_op_operand operands[] = {
    OPERAND(query, TCEMU_FLOATS, TCEMU_INPUT),
    OPERAND(key, TCEMU_FLOATS, TCEMU_INPUT),
    OPERAND(value, TCEMU_FLOATS, TCEMU_INPUT),
    OPERAND(out, TCEMU_FLOATS, TCEMU_INPUT),
    OPERAND(log_sums, TCEMU_ONLY(TCEMU_F32), TCEMU_INPUT),
    OPERAND(mask, TCEMU_FLOATS, TCEMU_OPTIONAL),
    OPERAND(kept, TCEMU_ONLY(TCEMU_U8), TCEMU_OPTIONAL),
    OPERAND(grad_out, TCEMU_FLOATS, TCEMU_INPUT),
    OPERAND(row_dots, TCEMU_ONLY(TCEMU_F32), TCEMU_OPTIONAL),
    OPERAND(grad_query, TCEMU_FLOATS, TCEMU_OUTPUT),
    OPERAND(grad_key, TCEMU_FLOATS, TCEMU_OUTPUT),
    OPERAND(grad_value, TCEMU_FLOATS, TCEMU_OUTPUT),
    OPERAND(grad_mask, TCEMU_FLOATS, TCEMU_OUTPUT | TCEMU_OPTIONAL),
    OPERAND(weights, TCEMU_FLOATS, TCEMU_OUTPUT | TCEMU_OPTIONAL),
    OPERAND(grad_scores, TCEMU_FLOATS, TCEMU_OUTPUT | TCEMU_OPTIONAL),
};

const tcemu_op_signature tcemu_attention_backward_signature =
    TCEMU_OP_SIGNATURE(tcemu_attention_backward_args, operands);

static tcemu_status check_forward_pass(tcemu_attention_backward_args *args, tcemu_error *error)
{
    const tcemu_attention_args forward = {.size = sizeof forward,
                                          .query = args->query,
                                          .key = args->key,
                                          .value = args->value,
                                          .out = args->out,
                                          .mask = args->mask,
                                          .log_sums = args->log_sums,
                                          .diagonal = args->diagonal,
                                          .dropout = args->dropout,
                                          .kept = args->kept};
    tcemu_attention_args checked;
    TCEMU_TRY(tcemu_attention_read_args(&forward, &checked, error));
    args->mask = checked.mask;
    return TCEMU_OK;
}

/* It has the shape of `like`, but perhaps for its number of heads. */
static tcemu_status check_gradient(const tcemu_tensor *gradient, const tcemu_tensor *like,
                                   const tcemu_tensor *query, tcemu_error *error)
{
    size_t shape[TCEMU_ATTENTION_RANK];
    memcpy(shape, like->shape, sizeof shape);
    if (gradient->shape[TCEMU_HEAD_AXIS] == query->shape[TCEMU_HEAD_AXIS])
        shape[TCEMU_HEAD_AXIS] = query->shape[TCEMU_HEAD_AXIS];
    TCEMU_TRY(tcemu_op_check_shape(gradient, TCEMU_ATTENTION_RANK, shape, error));
    if (gradient->format && gradient->format != query->format)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s must have the format of %s", gradient->name,
                          query->name);
    return TCEMU_OK;
}

tcemu_status tcemu_attention_backward_read_args(const tcemu_attention_backward_args *given,
                                                tcemu_attention_backward_args *own,
                                                tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_read_args(&tcemu_attention_backward_signature, given, own, error));
    TCEMU_TRY(check_forward_pass(own, error));
    const tcemu_tensor *query = &own->query;
    TCEMU_TRY(tcemu_op_check_shape(&own->row_dots, TCEMU_LAST_AXIS, query->shape, error));
    TCEMU_TRY(check_gradient(&own->grad_out, &own->out, query, error));
    TCEMU_TRY(check_gradient(&own->grad_query, query, query, error));
    TCEMU_TRY(check_gradient(&own->grad_key, &own->key, query, error));
    tcemu_tensor scores = *query;
    scores.shape[TCEMU_LAST_AXIS] = own->key.shape[TCEMU_TOKEN_AXIS];
    const tcemu_tensor *by_score[] = {&own->grad_mask, &own->weights, &own->grad_scores};
    for (size_t i = 0; i < TCEMU_COUNT(by_score); i++)
        TCEMU_TRY(check_gradient(by_score[i], &scores, query, error));
    return check_gradient(&own->grad_value, &own->value, query, error);
}
