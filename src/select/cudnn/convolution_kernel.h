/* Turns one of the table's kernels into a call's plan and its evidence. */
#ifndef TCEMU_SELECT_CUDNN_CONVOLUTION_KERNEL_H
#define TCEMU_SELECT_CUDNN_CONVOLUTION_KERNEL_H

#include "select/cudnn/convolution_table.h"

/* The choice has its unit, and a plan of one chain. */
tcemu_status tcemu_cudnn_take_kernel(const tcemu_convolution_call *call,
                                     const tcemu_cudnn_kernel *kernel, tcemu_op_choice *choice,
                                     tcemu_error *error);

bool tcemu_convolution_can_run(const tcemu_convolution_call *call,
                               const tcemu_convolution_plan *plan, const tcemu_unit *unit);

#endif
