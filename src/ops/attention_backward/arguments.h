#ifndef TCEMU_OPS_ATTENTION_BACKWARD_ARGUMENTS_H
#define TCEMU_OPS_ATTENTION_BACKWARD_ARGUMENTS_H

#include "ops/attention/arguments.h"

#include <tcemu/attention_backward.h>

extern const tcemu_op_signature tcemu_attention_backward_signature;

/* Copies and checks a caller's arguments, without their memory, and broadcasts the mask. */
tcemu_status tcemu_attention_backward_read_args(const tcemu_attention_backward_args *given,
                                                tcemu_attention_backward_args *own,
                                                tcemu_error *error);

#endif
