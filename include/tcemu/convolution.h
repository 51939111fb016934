/* Convolution and its gradients. operator.h says what the four parts are for. */
#ifndef TCEMU_CONVOLUTION_H
#define TCEMU_CONVOLUTION_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

#define TCEMU_CONVOLUTION_AXES 3

/* Which of the three tensors is computed from the other two. */
typedef enum tcemu_convolution_pass {
    TCEMU_CONVOLUTION_FORWARD, /* y */
    TCEMU_CONVOLUTION_DATA,    /* x: the input's gradient, or a transposed convolution */
    TCEMU_CONVOLUTION_WEIGHT   /* The weight's gradient. */
} tcemu_convolution_pass;

/* The tensors have one format, of f16, bf16, f32 and f64, any strides, and one to three axes after
 * their first two. Along each of those, tap t of y's position p meets x's position
 * p * stride + t * dilation - padding. */
typedef struct tcemu_convolution_args {
    size_t size;
    tcemu_convolution_pass computes;
    tcemu_tensor x;      /* images x channels x ... */
    tcemu_tensor weight; /* filters x channels / groups x taps ... */
    tcemu_tensor y;      /* images x filters x ... */
    tcemu_tensor bias;   /* Optional, for each channel of a result that is y or x. */
    int groups;
    int stride[TCEMU_CONVOLUTION_AXES];
    int padding[TCEMU_CONVOLUTION_AXES];
    int dilation[TCEMU_CONVOLUTION_AXES];

    /* The rest bears only on the choice. It describes PyTorch's call and its switches. */
    bool transposed;    /* The layer is a transposed convolution, whose input is y. */
    bool channels_last; /* The layout in which the library is given the tensors. */
    bool allow_tf32, deterministic, benchmark, library_disabled;
} tcemu_convolution_args;

TCEMU_API const tcemu_op_kind *tcemu_convolution_kind(void);

/* Takes any card. Only for an H100 and an H200 is cuDNN's choice of kernel known. */
TCEMU_API tcemu_status tcemu_convolution_choose(const tcemu_card *card,
                                                const tcemu_request *request,
                                                const tcemu_convolution_args *args,
                                                tcemu_op_choice *choice, tcemu_error *error);

TCEMU_API tcemu_status tcemu_convolution(const tcemu_op_choice *choice,
                                         const tcemu_convolution_args *args,
                                         const tcemu_context *context, tcemu_error *error);

/* A piece of a convolution as plain matrix products, which the analyses take. */
typedef struct tcemu_unfolded {
    size_t size;
    size_t pieces; /* How many the convolution has. */
    size_t batch, m, n, k;
    /* Row-major, in the tensors' format: batch x m x k, batch x k x n, and batch x m. */
    void *a, *b, *bias;
    tcemu_plan *plan;
} tcemu_unfolded;

/* Sets the counts in `piece`, and fills those of its arrays, and its plan, that are not NULL. The
 * products hold the zeros of the padding. Where the plan starts from C, the bias is that C. */
TCEMU_API tcemu_status tcemu_convolution_unfold(const tcemu_op_choice *choice,
                                                const tcemu_convolution_args *args, size_t index,
                                                tcemu_unfolded *piece, tcemu_error *error);

TCEMU_END_DECLS
#endif
