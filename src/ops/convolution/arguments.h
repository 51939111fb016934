/* Checks a convolution's arguments. */
#ifndef TCEMU_OPS_CONVOLUTION_ARGUMENTS_H
#define TCEMU_OPS_CONVOLUTION_ARGUMENTS_H

#include "ops/convolution/plan.h"

#include <tcemu/convolution.h>

enum {
    TCEMU_AXES = TCEMU_CONVOLUTION_AXES
};

/* Checked arguments. Axes of length 1 are put in front of the caller's, to make three. */
typedef struct tcemu_convolution_call {
    tcemu_convolution_args args;
    int axes; /* The caller's. */
} tcemu_convolution_call;

/* Looks at no address. */
tcemu_status tcemu_convolution_read(const tcemu_convolution_args *given,
                                    tcemu_convolution_call *call, tcemu_error *error);

/* The same before running, when the memory, the unit and the plan are checked too. */
tcemu_status tcemu_convolution_prepare(const tcemu_op_choice *choice,
                                       const tcemu_convolution_args *given,
                                       tcemu_convolution_call *call, tcemu_convolution_plan *plan,
                                       tcemu_error *error);

#endif
