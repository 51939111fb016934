#ifndef TCEMU_OPS_ATTENTION_ARGUMENTS_H
#define TCEMU_OPS_ATTENTION_ARGUMENTS_H

#include "ops/operands.h"

#include <tcemu/attention.h>

/* The axes of every tensor. The last of a mask and of the weights is the keys. */
enum {
    TCEMU_BATCH_AXIS,
    TCEMU_HEAD_AXIS,
    TCEMU_TOKEN_AXIS,
    TCEMU_LAST_AXIS,
    TCEMU_ATTENTION_RANK
};

extern const tcemu_op_signature tcemu_attention_signature;

/* Copies and checks a caller's arguments, without their memory, and broadcasts the mask. */
tcemu_status tcemu_attention_read_args(const tcemu_attention_args *given, tcemu_attention_args *own,
                                       tcemu_error *error);

#endif
