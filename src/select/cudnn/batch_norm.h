/* Which of cuDNN 9.19's kernels runs a batch norm, and how it is launched. */
#ifndef TCEMU_SELECT_CUDNN_BATCH_NORM_H
#define TCEMU_SELECT_CUDNN_BATCH_NORM_H

#include "ops/batch_norm/plan.h"
#include "select/op_choice.h"

typedef enum tcemu_batch_pass {
    TCEMU_BATCH_INFERENCE,
    TCEMU_BATCH_TRAINING,
    TCEMU_BATCH_GRADIENT
} tcemu_batch_pass;

/* x is dense, in the layout that `channels_last` names. */
void tcemu_cudnn_batch_norm_choose(const tcemu_card *card, const tcemu_card_facts *facts,
                                   const tcemu_tensor *x, bool channels_last, tcemu_batch_pass pass,
                                   tcemu_op_choice *choice);

#endif
