#include "ops/norm/arguments.h"

#define IN(type, field) TCEMU_OP_OPERAND(type, field, TCEMU_FLOATS, TCEMU_INPUT)
#define OUT(type, field) TCEMU_OP_OPERAND(type, field, TCEMU_FLOATS, TCEMU_OUTPUT)
#define MAYBE_IN(type, field) TCEMU_OP_OPERAND(type, field, TCEMU_FLOATS, TCEMU_OPTIONAL)
#define MAYBE_OUT(type, field)                                                                     \
    TCEMU_OP_OPERAND(type, field, TCEMU_FLOATS, TCEMU_OPTIONAL | TCEMU_OUTPUT)

/* The first operand must have `rank` axes, unless that is 0. */
static tcemu_status read_args(const tcemu_op_signature *signature, int rank, const void *given,
                              bool to_run, void *args, tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_read_args(signature, given, args, error));
    const tcemu_tensor *first = (const void *)((const char *)args + signature->operands->offset);
    if (rank && first->rank != rank)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s has %d axes, and should have %d", first->name,
                          first->rank, rank);
    return to_run ? tcemu_op_check_memory(signature, args, error) : TCEMU_OK;
}

#define READ_ARGS(type, operands, rank)                                                            \
    read_args(&(const tcemu_op_signature)TCEMU_OP_SIGNATURE(type, operands), rank, given, to_run,  \
              args, error)

/* Each of a list of tensors, which ends with NULL. */
static tcemu_status check_shapes(const tcemu_tensor *const *tensors, int rank, const size_t *shape,
                                 tcemu_error *error)
{
    for (; *tensors; tensors++)
        TCEMU_TRY(tcemu_op_check_shape(*tensors, rank, shape, error));
    return TCEMU_OK;
}

#define CHECK_LIKE(model, ...)                                                                     \
    check_shapes((const tcemu_tensor *[]){__VA_ARGS__, NULL}, (model).rank, (model).shape, error)
#define CHECK_VECTORS(length, ...)                                                                 \
    check_shapes((const tcemu_tensor *[]){__VA_ARGS__, NULL}, 1, &(size_t){length}, error)

TCEMU_NORM_READER(layer_norm)
{
    typedef tcemu_layer_norm_args own;
    static const tcemu_op_operand operands[] = {IN(own, x),           MAYBE_IN(own, weight),
                                                MAYBE_IN(own, bias),  MAYBE_OUT(own, mean),
                                                MAYBE_OUT(own, rstd), OUT(own, y)};
    TCEMU_TRY(READ_ARGS(tcemu_layer_norm_args, operands, 2));
    if (args->rms && (args->bias.format || args->mean.format))
        return TCEMU_FAIL(error, TCEMU_INVALID, "RMS norm has no bias and no mean");
    TCEMU_TRY(CHECK_LIKE(args->x, &args->y));
    TCEMU_TRY(CHECK_VECTORS(args->x.shape[0], &args->mean, &args->rstd));
    return CHECK_VECTORS(args->x.shape[1], &args->weight, &args->bias);
}

TCEMU_NORM_READER(layer_norm_backward)
{
    typedef tcemu_layer_norm_backward_args own;
    static const tcemu_op_operand operands[] = {
        IN(own, x),    IN(own, dy),        MAYBE_IN(own, weight),   MAYBE_IN(own, mean),
        IN(own, rstd), MAYBE_OUT(own, dx), MAYBE_OUT(own, dweight), MAYBE_OUT(own, dbias)};
    TCEMU_TRY(READ_ARGS(tcemu_layer_norm_backward_args, operands, 2));
    TCEMU_TRY(CHECK_LIKE(args->x, &args->dy, &args->dx));
    TCEMU_TRY(CHECK_VECTORS(args->x.shape[0], &args->mean, &args->rstd));
    return CHECK_VECTORS(args->x.shape[1], &args->weight);
}

static tcemu_status check_groups(const tcemu_tensor *x, size_t groups, tcemu_error *error)
{
    if (!groups || !x->shape[1] || x->shape[1] % groups)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%zu channels do not make %zu equal groups",
                          x->shape[1], groups);
    return TCEMU_OK;
}

TCEMU_NORM_READER(group_norm)
{
    typedef tcemu_group_norm_args own;
    static const tcemu_op_operand operands[] = {IN(own, x),           MAYBE_IN(own, weight),
                                                MAYBE_IN(own, bias),  MAYBE_OUT(own, mean),
                                                MAYBE_OUT(own, rstd), OUT(own, y)};
    TCEMU_TRY(READ_ARGS(tcemu_group_norm_args, operands, 3));
    TCEMU_TRY(check_groups(&args->x, args->groups, error));
    TCEMU_TRY(CHECK_LIKE(args->x, &args->y));
    TCEMU_TRY(CHECK_VECTORS(args->x.shape[0] * args->groups, &args->mean, &args->rstd));
    return CHECK_VECTORS(args->x.shape[1], &args->weight, &args->bias);
}

TCEMU_NORM_READER(group_norm_backward)
{
    typedef tcemu_group_norm_backward_args own;
    static const tcemu_op_operand operands[] = {
        IN(own, x),    IN(own, dy),        MAYBE_IN(own, weight),   IN(own, mean),
        IN(own, rstd), MAYBE_OUT(own, dx), MAYBE_OUT(own, dweight), MAYBE_OUT(own, dbias)};
    TCEMU_TRY(READ_ARGS(tcemu_group_norm_backward_args, operands, 3));
    TCEMU_TRY(check_groups(&args->x, args->groups, error));
    TCEMU_TRY(CHECK_LIKE(args->x, &args->dy, &args->dx));
    TCEMU_TRY(CHECK_VECTORS(args->x.shape[0] * args->groups, &args->mean, &args->rstd));
    return CHECK_VECTORS(args->x.shape[1], &args->weight, &args->dweight, &args->dbias);
}

static tcemu_status check_channels(const tcemu_tensor *x, tcemu_error *error)
{
    if (x->rank < 2 || !tcemu_tensor_count(x, x->rank))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "%s has shape %s, and needs a batch and channels with elements in them",
                          x->name, tcemu_tensor_shape(x).text);
    return TCEMU_OK;
}

static tcemu_status check_pair(const tcemu_tensor *first, const tcemu_tensor *second, bool needed,
                               tcemu_error *error)
{
    if (!first->format != !second->format || (needed && !first->format))
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s is missing",
                          first->format ? second->name : first->name);
    return TCEMU_OK;
}

TCEMU_NORM_READER(batch_norm)
{
    typedef tcemu_batch_norm_args own;
    /* Outside training, the running statistics are only read. */
    int running = TCEMU_OPTIONAL |
                  (given && given->size >= sizeof *given && given->training ? TCEMU_OUTPUT : 0);
    const tcemu_op_operand operands[] = {IN(own, x),
                                         MAYBE_IN(own, weight),
                                         MAYBE_IN(own, bias),
                                         TCEMU_OP_OPERAND(own, running_mean, TCEMU_FLOATS, running),
                                         TCEMU_OP_OPERAND(own, running_var, TCEMU_FLOATS, running),
                                         MAYBE_OUT(own, mean),
                                         MAYBE_OUT(own, rstd),
                                         OUT(own, y)};
    TCEMU_TRY(READ_ARGS(tcemu_batch_norm_args, operands, 0));
    TCEMU_TRY(check_channels(&args->x, error));
    TCEMU_TRY(check_pair(&args->running_mean, &args->running_var, !args->training, error));
    TCEMU_TRY(CHECK_LIKE(args->x, &args->y));
    return CHECK_VECTORS(args->x.shape[1], &args->weight, &args->bias, &args->running_mean,
                         &args->running_var, &args->mean, &args->rstd);
}

TCEMU_NORM_READER(batch_norm_backward)
{
    typedef tcemu_batch_norm_backward_args own;
    static const tcemu_op_operand operands[] = {IN(own, x),
                                                IN(own, dy),
                                                MAYBE_IN(own, weight),
                                                MAYBE_IN(own, running_mean),
                                                MAYBE_IN(own, running_var),
                                                MAYBE_IN(own, mean),
                                                MAYBE_IN(own, rstd),
                                                MAYBE_OUT(own, dx),
                                                MAYBE_OUT(own, dweight),
                                                MAYBE_OUT(own, dbias)};
    TCEMU_TRY(READ_ARGS(tcemu_batch_norm_backward_args, operands, 0));
    TCEMU_TRY(check_channels(&args->x, error));
    TCEMU_TRY(check_pair(&args->running_mean, &args->running_var, !args->training, error));
    TCEMU_TRY(check_pair(&args->mean, &args->rstd, args->training, error));
    TCEMU_TRY(CHECK_LIKE(args->x, &args->dy, &args->dx));
    return CHECK_VECTORS(args->x.shape[1], &args->weight, &args->running_mean, &args->running_var,
                         &args->mean, &args->rstd, &args->dweight, &args->dbias);
}

TCEMU_NORM_READER(weight_norm)
{
    typedef tcemu_weight_norm_args own;
    static const tcemu_op_operand operands[] = {IN(own, v), IN(own, g), MAYBE_OUT(own, norms),
                                                OUT(own, w)};
    TCEMU_TRY(READ_ARGS(tcemu_weight_norm_args, operands, 2));
    TCEMU_TRY(CHECK_LIKE(args->v, &args->w));
    return CHECK_VECTORS(args->v.shape[0], &args->g, &args->norms);
}

TCEMU_NORM_READER(weight_norm_backward)
{
    typedef tcemu_weight_norm_backward_args own;
    static const tcemu_op_operand operands[] = {IN(own, v),     IN(own, dw),  IN(own, g),
                                                IN(own, norms), OUT(own, dg), OUT(own, dv)};
    TCEMU_TRY(READ_ARGS(tcemu_weight_norm_backward_args, operands, 2));
    TCEMU_TRY(CHECK_LIKE(args->v, &args->dw, &args->dv));
    return CHECK_VECTORS(args->v.shape[0], &args->g, &args->norms, &args->dg);
}
