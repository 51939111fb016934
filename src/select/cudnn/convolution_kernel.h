/* Turns one of the table's kernels into a call's plan and its evidence.
 *
 * The kernels' orders were found by trial against a card. sm90_xmma takes the channels in chunks of
 * its tile's k, and with segment_k_on splits the last wave of blocks evenly. sm80_xmma and cutlass
 * take the same chunks, with interleaved splits. wo_smem goes tap by tap, and most kernels without
 * a matrix unit go channel by channel. Some 1 x 1 layers go to cuBLAS's kernels. */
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
