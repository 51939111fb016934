#include "ops/operands.h"

#include "format/formats.h"

static tcemu_tensor *tensor_in(const void *args, const tcemu_op_operand *operand)
{
    return (tcemu_tensor *)((const char *)args + operand->offset);
}

static tcemu_status read_operand(const tcemu_op_operand *operand, tcemu_tensor *tensor,
                                 tcemu_error *error)
{
    TCEMU_TRY(tcemu_tensor_read(tensor, operand->name, error));
    if (!tensor->format && !(operand->use & TCEMU_OPTIONAL))
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s is missing", tensor->name);
    if (!tensor->format || operand->formats & TCEMU_ONLY(tensor->format))
        return TCEMU_OK;
    tcemu_error_set(error, "%s is %s, and this operator takes only", tensor->name,
                    tcemu_formats[tensor->format].name);
    int listed = 0;
    for (tcemu_format format = TCEMU_F64; tcemu_format_describe(format); format++) {
        if (operand->formats & TCEMU_ONLY(format))
            tcemu_error_append(error, "%s %s", listed++ ? "," : "", tcemu_formats[format].name);
    }
    return TCEMU_UNSUPPORTED;
}

tcemu_status tcemu_op_read_args(const tcemu_op_signature *signature, const void *given, void *own,
                                tcemu_error *error)
{
    memset(own, 0, signature->size);
    TCEMU_TRY(
        tcemu_read_sized(own, signature->size, given, signature->size, signature->type, error));
    for (size_t i = 0; i < signature->count; i++) {
        const tcemu_op_operand *operand = &signature->operands[i];
        TCEMU_TRY(read_operand(operand, tensor_in(own, operand), error));
    }
    return TCEMU_OK;
}

static tcemu_status check_output(const tcemu_op_signature *signature, const void *own,
                                 const tcemu_op_operand *written, const tcemu_layout *output,
                                 tcemu_error *error)
{
    TCEMU_TRY(tcemu_check_distinct(output, error));
    for (size_t i = 0; i < signature->count; i++) {
        const tcemu_op_operand *operand = &signature->operands[i];
        tcemu_layout other = tcemu_tensor_layout(tensor_in(own, operand));
        if (operand == written || !other.format)
            continue;
        bool may_be_same = written->use & TCEMU_IN_PLACE && !(operand->use & TCEMU_OUTPUT);
        TCEMU_TRY(tcemu_layout_measure(&other, error));
        TCEMU_TRY(tcemu_check_apart(output, &other, may_be_same, error));
    }
    return TCEMU_OK;
}

tcemu_status tcemu_op_check_memory(const tcemu_op_signature *signature, const void *own,
                                   tcemu_error *error)
{
    for (size_t i = 0; i < signature->count; i++) {
        const tcemu_op_operand *operand = &signature->operands[i];
        tcemu_layout layout = tcemu_tensor_layout(tensor_in(own, operand));
        if (!layout.format)
            continue;
        TCEMU_TRY(tcemu_layout_measure(&layout, error));
        if (operand->use & TCEMU_OUTPUT)
            TCEMU_TRY(check_output(signature, own, operand, &layout, error));
    }
    return TCEMU_OK;
}

tcemu_status tcemu_op_check_shape(const tcemu_tensor *tensor, int rank, const size_t *shape,
                                  tcemu_error *error)
{
    tcemu_tensor wanted = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        wanted.shape[axis] = shape[axis];
    if (!tensor->format || tcemu_tensor_same_shape(tensor, &wanted))
        return TCEMU_OK;
    return TCEMU_FAIL(error, TCEMU_INVALID, "%s has shape %s, and should have %s", tensor->name,
                      tcemu_tensor_shape(tensor).text, tcemu_tensor_shape(&wanted).text);
}
