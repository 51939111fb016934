/* Reads and checks a caller's arguments, for choosing a plan and for running one. */
#ifndef TCEMU_OPS_NORM_ARGUMENTS_H
#define TCEMU_OPS_NORM_ARGUMENTS_H

#include "ops/operands.h"

#include <tcemu/norm.h>

/* Declares tcemu_NAME_read, which checks the memory too if the operator is `to_run`. */
#define TCEMU_NORM_READER(name)                                                                    \
    tcemu_status tcemu_##name##_read(const tcemu_##name##_args *given, bool to_run,                \
                                     tcemu_##name##_args *args, tcemu_error *error)

TCEMU_NORM_READER(layer_norm);
TCEMU_NORM_READER(layer_norm_backward); /* Leaves the shapes of dweight and dbias to the plan. */
TCEMU_NORM_READER(group_norm);
TCEMU_NORM_READER(group_norm_backward);
TCEMU_NORM_READER(batch_norm);
TCEMU_NORM_READER(batch_norm_backward);
TCEMU_NORM_READER(weight_norm);
TCEMU_NORM_READER(weight_norm_backward);

#endif
