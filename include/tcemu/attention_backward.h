/* The gradients of fused attention, in the order of the kernels behind PyTorch's
 * scaled_dot_product_attention.
 *
 * A tile of keys meets each tile of queries that sees it. The kernel makes the weights again from
 * the log sums, and the scores' gradients from them and each row's sum of out * grad_out. It rounds
 * both to the tensors' format, and multiplies them by grad_out, the queries and the keys. */
#ifndef TCEMU_ATTENTION_BACKWARD_H
#define TCEMU_ATTENTION_BACKWARD_H

#include <tcemu/attention.h>

TCEMU_BEGIN_DECLS

/* Set `size` to the struct's. A field that tcemu_attention_args has too is as the forward pass was
 * given it, or left it. Every gradient has the query's format. */
typedef struct tcemu_attention_backward_args {
    size_t size;
    tcemu_tensor query, key, value, out, log_sums;
    tcemu_tensor mask, kept; /* Optional. */
    tcemu_tensor grad_out;
    /* Optional f32 of [batch, heads, queries]: each row's sum of out * grad_out. The efficient back
     * end leaves those to a reduction if the format is f32, and on Volta for heads above 128. */
    tcemu_tensor row_dots;

    tcemu_tensor grad_query;
    /* With as many heads as the key or the value, the query's heads that share one are added in
     * order, as by cuDNN. With as many as the query, that sum is left to the caller. */
    tcemu_tensor grad_key, grad_value;
    /* Optional, each of [batch, heads, queries, keys]. The last two are the operands that the
     * kernel makes for its products: the weights that meet grad_out, and the gradient of query .
     * key. */
    tcemu_tensor grad_mask, weights, grad_scores;

    double scale;
    bool causal;
    int64_t diagonal;
    double dropout;
    uint64_t seed, offset;

    /* The rest only bears on the choice. */
    tcemu_attention_back_end back_end; /* cuDNN, flash or efficient. */
    bool deterministic;
} tcemu_attention_backward_args;

TCEMU_API const tcemu_op_kind *tcemu_attention_backward_kind(void);

TCEMU_API tcemu_status tcemu_attention_backward_choose(const tcemu_card *card,
                                                       const tcemu_request *request,
                                                       const tcemu_attention_backward_args *args,
                                                       tcemu_op_choice *choice, tcemu_error *error);

TCEMU_API tcemu_status tcemu_attention_backward(const tcemu_op_choice *choice,
                                                const tcemu_attention_backward_args *args,
                                                const tcemu_context *context, tcemu_error *error);

TCEMU_END_DECLS
#endif
