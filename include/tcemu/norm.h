/* Normalisation layers and their gradients, in f32, f16 and bf16. operator.h says what the four
 * parts of each are for. Tensors may have any strides. One that is marked optional may be left
 * zeroed. */
#ifndef TCEMU_NORM_H
#define TCEMU_NORM_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

typedef struct tcemu_layer_norm_args {
    size_t size;
    tcemu_tensor x;            /* [rows, length] */
    tcemu_tensor weight, bias; /* [length], optional. */
    tcemu_tensor mean, rstd;   /* [rows] in f32, optional results. rstd is 1 / sqrt(var + eps). */
    tcemu_tensor y;
    double eps;
    bool rms; /* RMS norm, which takes the mean as zero. */
} tcemu_layer_norm_args;

typedef struct tcemu_layer_norm_backward_args {
    size_t size;
    tcemu_tensor dy, x;      /* [rows, length] */
    tcemu_tensor weight;     /* [length], optional. */
    tcemu_tensor mean, rstd; /* The forward call's. RMS norm has no mean. */
    /* Optional results. Where the plan has several row_blocks, dweight and dbias are
     * [row_blocks, length], and the caller sums them along the first axis. */
    tcemu_tensor dweight, dbias, dx;
} tcemu_layer_norm_backward_args;

typedef struct tcemu_group_norm_args {
    size_t size;
    tcemu_tensor x;            /* [batch, channels, length] */
    tcemu_tensor weight, bias; /* [channels], optional. */
    tcemu_tensor mean, rstd;   /* [batch * groups], optional results. */
    tcemu_tensor y;
    size_t groups;
    double eps;
} tcemu_group_norm_args;

typedef struct tcemu_group_norm_backward_args {
    size_t size;
    tcemu_tensor dy, x;              /* [batch, channels, length] */
    tcemu_tensor weight;             /* [channels], optional. */
    tcemu_tensor mean, rstd;         /* The forward call's. */
    tcemu_tensor dweight, dbias, dx; /* Optional results. */
    size_t groups;
} tcemu_group_norm_backward_args;

/* Instance norm is this with a batch of one. The strides of x bear on the choice. */
typedef struct tcemu_batch_norm_args {
    size_t size;
    tcemu_tensor x;            /* [batch, channels, ...] */
    tcemu_tensor weight, bias; /* [channels], optional. */
    /* [channels]. Training updates them in place, and may do without both. */
    tcemu_tensor running_mean, running_var;
    /* [channels] in f32, optional results. For the plan whose kernel is "given", the caller first
     * fills them with x's mean and biased variance. */
    tcemu_tensor mean, rstd;
    tcemu_tensor y;
    double momentum, eps;
    bool training;
    bool cudnn_enabled;
    bool channels_last; /* The layout that PyTorch would suggest for x, which cuDNN is told. */
} tcemu_batch_norm_args;

typedef struct tcemu_batch_norm_backward_args {
    size_t size;
    tcemu_tensor dy, x;
    tcemu_tensor weight;                    /* Optional. */
    tcemu_tensor running_mean, running_var; /* Needed only outside training. */
    tcemu_tensor mean, rstd;                /* The forward call's. Needed only in training. */
    tcemu_tensor dweight, dbias, dx;        /* Optional results. */
    double eps;
    bool training;
    bool cudnn; /* It ran the forward call, and that was in training. */
    bool channels_last;
} tcemu_batch_norm_backward_args;

/* w = g * v / |v|, for each row of v. */
typedef struct tcemu_weight_norm_args {
    size_t size;
    tcemu_tensor v;     /* [rows, length] */
    tcemu_tensor g;     /* [rows] */
    tcemu_tensor norms; /* [rows] in f32, an optional result. */
    tcemu_tensor w;
    bool last_axis; /* The rows are those of the last axis of PyTorch's tensor, not its first. */
} tcemu_weight_norm_args;

typedef struct tcemu_weight_norm_backward_args {
    size_t size;
    tcemu_tensor dw, v, g, norms;
    tcemu_tensor dg, dv;
    bool last_axis;
} tcemu_weight_norm_backward_args;

TCEMU_API const tcemu_op_kind *tcemu_layer_norm_kind(void);
TCEMU_API tcemu_status tcemu_layer_norm_choose(const tcemu_card *card, const tcemu_request *request,
                                               const tcemu_layer_norm_args *args,
                                               tcemu_op_choice *choice, tcemu_error *error);
TCEMU_API tcemu_status tcemu_layer_norm(const tcemu_op_choice *choice,
                                        const tcemu_layer_norm_args *args,
                                        const tcemu_context *context, tcemu_error *error);

TCEMU_API const tcemu_op_kind *tcemu_layer_norm_backward_kind(void);
TCEMU_API tcemu_status tcemu_layer_norm_backward_choose(const tcemu_card *card,
                                                        const tcemu_request *request,
                                                        const tcemu_layer_norm_backward_args *args,
                                                        tcemu_op_choice *choice,
                                                        tcemu_error *error);
TCEMU_API tcemu_status tcemu_layer_norm_backward(const tcemu_op_choice *choice,
                                                 const tcemu_layer_norm_backward_args *args,
                                                 const tcemu_context *context, tcemu_error *error);

TCEMU_API const tcemu_op_kind *tcemu_group_norm_kind(void);
TCEMU_API tcemu_status tcemu_group_norm_choose(const tcemu_card *card, const tcemu_request *request,
                                               const tcemu_group_norm_args *args,
                                               tcemu_op_choice *choice, tcemu_error *error);
TCEMU_API tcemu_status tcemu_group_norm(const tcemu_op_choice *choice,
                                        const tcemu_group_norm_args *args,
                                        const tcemu_context *context, tcemu_error *error);

TCEMU_API const tcemu_op_kind *tcemu_group_norm_backward_kind(void);
TCEMU_API tcemu_status tcemu_group_norm_backward_choose(const tcemu_card *card,
                                                        const tcemu_request *request,
                                                        const tcemu_group_norm_backward_args *args,
                                                        tcemu_op_choice *choice,
                                                        tcemu_error *error);
TCEMU_API tcemu_status tcemu_group_norm_backward(const tcemu_op_choice *choice,
                                                 const tcemu_group_norm_backward_args *args,
                                                 const tcemu_context *context, tcemu_error *error);

TCEMU_API const tcemu_op_kind *tcemu_batch_norm_kind(void);
TCEMU_API tcemu_status tcemu_batch_norm_choose(const tcemu_card *card, const tcemu_request *request,
                                               const tcemu_batch_norm_args *args,
                                               tcemu_op_choice *choice, tcemu_error *error);
TCEMU_API tcemu_status tcemu_batch_norm(const tcemu_op_choice *choice,
                                        const tcemu_batch_norm_args *args,
                                        const tcemu_context *context, tcemu_error *error);

TCEMU_API const tcemu_op_kind *tcemu_batch_norm_backward_kind(void);
TCEMU_API tcemu_status tcemu_batch_norm_backward_choose(const tcemu_card *card,
                                                        const tcemu_request *request,
                                                        const tcemu_batch_norm_backward_args *args,
                                                        tcemu_op_choice *choice,
                                                        tcemu_error *error);
TCEMU_API tcemu_status tcemu_batch_norm_backward(const tcemu_op_choice *choice,
                                                 const tcemu_batch_norm_backward_args *args,
                                                 const tcemu_context *context, tcemu_error *error);

TCEMU_API const tcemu_op_kind *tcemu_weight_norm_kind(void);
TCEMU_API tcemu_status tcemu_weight_norm_choose(const tcemu_card *card,
                                                const tcemu_request *request,
                                                const tcemu_weight_norm_args *args,
                                                tcemu_op_choice *choice, tcemu_error *error);
TCEMU_API tcemu_status tcemu_weight_norm(const tcemu_op_choice *choice,
                                         const tcemu_weight_norm_args *args,
                                         const tcemu_context *context, tcemu_error *error);

TCEMU_API const tcemu_op_kind *tcemu_weight_norm_backward_kind(void);
TCEMU_API tcemu_status tcemu_weight_norm_backward_choose(
    const tcemu_card *card, const tcemu_request *request,
    const tcemu_weight_norm_backward_args *args, tcemu_op_choice *choice, tcemu_error *error);
TCEMU_API tcemu_status tcemu_weight_norm_backward(const tcemu_op_choice *choice,
                                                  const tcemu_weight_norm_backward_args *args,
                                                  const tcemu_context *context, tcemu_error *error);

TCEMU_END_DECLS
#endif
