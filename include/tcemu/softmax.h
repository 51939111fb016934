/* Softmax and the losses, as PyTorch's CUDA kernels compute them, in f32, f16 and bf16. Given a
 * `gradient`, which is that of its result, each runs backward. operator.h describes each operator's
 * four parts. */
#ifndef TCEMU_SOFTMAX_H
#define TCEMU_SOFTMAX_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

/* All its tensors have one shape. Backward, x is the result of the forward pass, and y receives the
 * gradient of that pass's input. */
typedef struct tcemu_softmax_args {
    size_t size;
    tcemu_tensor x, y;     /* Of one format, or f16 for the forward input and f32 for the rest. */
    tcemu_tensor gradient; /* In x's format. */
    int axis;              /* From 0. */
    bool logarithm;
} tcemu_softmax_args;

TCEMU_API const tcemu_op_kind *tcemu_softmax_kind(void);
TCEMU_API tcemu_status tcemu_softmax_choose(const tcemu_card *card, const tcemu_request *request,
                                            const tcemu_softmax_args *args, tcemu_op_choice *choice,
                                            tcemu_error *error);
TCEMU_API tcemu_status tcemu_softmax(const tcemu_op_choice *choice, const tcemu_softmax_args *args,
                                     const tcemu_context *context, tcemu_error *error);

/* The numbers are PyTorch's. */
typedef enum tcemu_loss_reduction {
    TCEMU_EACH_LOSS,
    TCEMU_MEAN_LOSS,
    TCEMU_TOTAL_LOSS
} tcemu_loss_reduction;

/* The negative log likelihood. All its tensors have one format. */
typedef struct tcemu_nll_loss_args {
    size_t size;
    /* [classes], [samples, classes] or [samples, classes, height, width]. Backward, it gives only
     * the shape. */
    tcemu_tensor x;
    const int64_t *targets; /* In row-major order, for x's shape without the classes. */
    tcemu_tensor weights;   /* Optional: [classes]. */
    /* The losses, in the targets' shape, or one of rank 0. Backward it has x's shape and must hold
     * zeros, as only the targets' elements are written. */
    tcemu_tensor y;
    tcemu_tensor total_weight; /* Of rank 0. It is written forward, and read backward. */
    tcemu_tensor gradient;
    tcemu_loss_reduction reduction;
    int64_t ignored; /* The target that counts for nothing. */
} tcemu_nll_loss_args;

TCEMU_API const tcemu_op_kind *tcemu_nll_loss_kind(void);
TCEMU_API tcemu_status tcemu_nll_loss_choose(const tcemu_card *card, const tcemu_request *request,
                                             const tcemu_nll_loss_args *args,
                                             tcemu_op_choice *choice, tcemu_error *error);
TCEMU_API tcemu_status tcemu_nll_loss(const tcemu_op_choice *choice,
                                      const tcemu_nll_loss_args *args, const tcemu_context *context,
                                      tcemu_error *error);

typedef enum tcemu_loss_function {
    TCEMU_SQUARED_ERROR,
    TCEMU_SMOOTH_L1,
    TCEMU_HUBER,
    TCEMU_BINARY_CROSS_ENTROPY
} tcemu_loss_function;

/* A loss for each element, which tcemu_reduce can then add up. All its tensors have one shape and
 * one format. */
typedef struct tcemu_loss_args {
    size_t size;
    tcemu_tensor x, target, y;
    tcemu_tensor weights; /* Optional. */
    tcemu_tensor gradient;
    tcemu_loss_function function;
    double threshold;               /* Smooth L1's beta, or Huber's delta. */
    tcemu_loss_reduction reduction; /* Backward, a mean divides by the count. */
} tcemu_loss_args;

TCEMU_API const tcemu_op_kind *tcemu_loss_kind(void);
TCEMU_API tcemu_status tcemu_loss_choose(const tcemu_card *card, const tcemu_request *request,
                                         const tcemu_loss_args *args, tcemu_op_choice *choice,
                                         tcemu_error *error);
TCEMU_API tcemu_status tcemu_loss(const tcemu_op_choice *choice, const tcemu_loss_args *args,
                                  const tcemu_context *context, tcemu_error *error);

TCEMU_END_DECLS
#endif
