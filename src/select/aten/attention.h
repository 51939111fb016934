/* What the files that choose attention's kernels share. */
#ifndef TCEMU_SELECT_ATEN_ATTENTION_H
#define TCEMU_SELECT_ATEN_ATTENTION_H

#include "ops/attention/arguments.h"
#include "ops/attention/plan.h"
#include "select/op_choice.h"

/* The kernel that a back end runs for a call. */
typedef struct tcemu_attention_kernel_choice {
    tcemu_attention_plan plan;
    const char *instruction; /* As in tcemu_op_products. */
    tcemu_knowledge knowledge;
    bool varies;
    const char *source;
} tcemu_attention_kernel_choice;

/* The compute capability as one number, such as 90, or 0 if the card is not NVIDIA's. */
int tcemu_attention_capability(const tcemu_card *card);

/* Whether a request, which may be NULL, names a unit, an instruction or a format. */
bool tcemu_pins_arithmetic(const tcemu_request *request);

/* cudnn/attention.c. The arguments have been read. */
tcemu_attention_kernel_choice tcemu_cudnn_attention(const tcemu_card_facts *facts,
                                                    const tcemu_attention_args *args);

#endif
