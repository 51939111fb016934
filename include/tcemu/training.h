/* What training needs beside the gradients of layers: sums by index, the scaling of gradients, and
 * fused optimisers. Tensors are f16, bf16 or f32. */
#ifndef TCEMU_TRAINING_H
#define TCEMU_TRAINING_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

/* Which of PyTorch's operators a sum by index stands for. */
typedef enum tcemu_index_sum_use {
    TCEMU_SCATTER, /* index_add, scatter_add and the like. */
    TCEMU_INDEX_PUT,
    TCEMU_EMBEDDING_GRADIENT,
    TCEMU_BAG,
    TCEMU_BAG_GRADIENT
} tcemu_index_sum_use;

/* What is done with the number of terms that a row receives. */
typedef enum tcemu_counting {
    TCEMU_IGNORE_COUNT,
    TCEMU_WEIGH_BY_COUNT, /* Each term is multiplied by its reciprocal. */
    TCEMU_DIVIDE_BY_COUNT /* The sum is divided by it. */
} tcemu_counting;

/* For each term i: y[targets[i]] += x[sources[i]] / divisors[i] * weights[i]. */
typedef struct tcemu_index_sum_args {
    size_t size;
    tcemu_tensor x, y; /* Matrices of one format and width. */
    size_t terms;
    const int64_t *targets;         /* A term whose target is -1 is left out. */
    const int64_t *sources;         /* NULL for 0, 1, 2 and so on. */
    tcemu_tensor divisors, weights; /* Optional vectors. */
    tcemu_counting counting;
    bool multiplies; /* *= takes the place of +=. */

    tcemu_index_sum_use use;
    size_t slice;       /* For TCEMU_INDEX_PUT: the elements of the axes after the indexed ones. */
    bool deterministic; /* torch.use_deterministic_algorithms. */
    /* Optional. For a plan with atomics, receives whether another order of them might give other
     * bits on this data. */
    bool *order_matters;
} tcemu_index_sum_args;

TCEMU_API const tcemu_op_kind *tcemu_index_sum_kind(void);
TCEMU_API tcemu_status tcemu_index_sum_choose(const tcemu_card *card, const tcemu_request *request,
                                              const tcemu_index_sum_args *args,
                                              tcemu_op_choice *choice, tcemu_error *error);
TCEMU_API tcemu_status tcemu_index_sum(const tcemu_op_choice *choice,
                                       const tcemu_index_sum_args *args,
                                       const tcemu_context *context, tcemu_error *error);

/* y = x * mask * factor, on vectors: dropout's gradient, and what GradScaler does to gradients. */
typedef struct tcemu_rescale_args {
    size_t size;
    tcemu_tensor x, y; /* They may be the same. */
    tcemu_tensor mask; /* Optional, in u8. */
    double factor;
    /* Optional: one f32, which is set to 1 if x holds an infinity or a NaN, and else left alone. */
    tcemu_tensor found_non_finite;
} tcemu_rescale_args;

TCEMU_API const tcemu_op_kind *tcemu_rescale_kind(void);
TCEMU_API tcemu_status tcemu_rescale_choose(const tcemu_card *card, const tcemu_request *request,
                                            const tcemu_rescale_args *args, tcemu_op_choice *choice,
                                            tcemu_error *error);
TCEMU_API tcemu_status tcemu_rescale(const tcemu_op_choice *choice, const tcemu_rescale_args *args,
                                     const tcemu_context *context, tcemu_error *error);

typedef enum tcemu_optimiser {
    TCEMU_SGD,
    TCEMU_ADAM,
    TCEMU_ADAMW
} tcemu_optimiser;

/* One step of torch.optim's optimiser with fused=True, on vectors of one format and length, which
 * it updates in place. The scalars are named as there. */
typedef struct tcemu_optimiser_step_args {
    size_t size;
    tcemu_optimiser optimiser;
    tcemu_tensor parameter, gradient;
    tcemu_tensor average;        /* Of the gradients. SGD has it only with momentum. */
    tcemu_tensor square_average; /* Adam's. */
    tcemu_tensor largest_square; /* Optional: AMSGrad's. */
    tcemu_tensor gradient_scale; /* Optional: one f32, by which the gradient is first divided. */
    double lr, weight_decay;
    bool maximize;
    double momentum, dampening; /* SGD's. */
    bool nesterov, is_first_step;
    double beta1, beta2, eps, step; /* Adam's. The first step is 1. */
} tcemu_optimiser_step_args;

TCEMU_API const tcemu_op_kind *tcemu_optimiser_step_kind(void);
TCEMU_API tcemu_status tcemu_optimiser_step_choose(const tcemu_card *card,
                                                   const tcemu_request *request,
                                                   const tcemu_optimiser_step_args *args,
                                                   tcemu_op_choice *choice, tcemu_error *error);
TCEMU_API tcemu_status tcemu_optimiser_step(const tcemu_op_choice *choice,
                                            const tcemu_optimiser_step_args *args,
                                            const tcemu_context *context, tcemu_error *error);

TCEMU_END_DECLS
#endif
