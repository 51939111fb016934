/* Checks the tensors in an operator's arguments, from a list that says what each is for. */
#ifndef TCEMU_OPS_OPERANDS_H
#define TCEMU_OPS_OPERANDS_H

#include "base/sized.h"
#include "ops/tensor.h"

/* Sets of formats. */
#define TCEMU_ONLY(format) (1U << (format))
#define TCEMU_FLOATS (TCEMU_ONLY(TCEMU_F32) | TCEMU_ONLY(TCEMU_F16) | TCEMU_ONLY(TCEMU_BF16))

enum {
    TCEMU_INPUT = 0,
    TCEMU_OUTPUT = 1,
    TCEMU_OPTIONAL = 2,
    TCEMU_IN_PLACE = 4 /* An output that may be one of the inputs, element for element. */
};

typedef struct tcemu_op_operand {
    const char *name;
    size_t offset; /* Of its tcemu_tensor in the arguments. */
    unsigned formats;
    int use;
} tcemu_op_operand;

#define TCEMU_OP_OPERAND(type, field, formats, use)                                                \
    {                                                                                              \
#field, offsetof(type, field), formats, use                                                \
    }

/* An operator's struct of arguments. */
typedef struct tcemu_op_signature {
    const char *type;
    size_t size;
    const tcemu_op_operand *operands;
    size_t count;
} tcemu_op_signature;

#define TCEMU_OP_SIGNATURE(type, operands)                                                         \
    {                                                                                              \
#type, sizeof(type), operands, TCEMU_COUNT(operands)                                       \
    }

/* Copies a caller's arguments to `own`, and checks each tensor's shape, strides and format. An
 * absent one is left with no format. No address is looked at, so choosing a plan needs only this.
 */
tcemu_status tcemu_op_read_args(const tcemu_op_signature *signature, const void *given, void *own,
                                tcemu_error *error);

/* Before running: refuses missing data, and an output that overlaps itself or another operand. */
tcemu_status tcemu_op_check_memory(const tcemu_op_signature *signature, const void *own,
                                   tcemu_error *error);

/* Refuses a tensor that is present and has another shape. */
tcemu_status tcemu_op_check_shape(const tcemu_tensor *tensor, int rank, const size_t *shape,
                                  tcemu_error *error);

#endif
