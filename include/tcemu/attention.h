/* Fused attention: softmax(scale * query . key + mask) . value, taken a block of keys at a time as
 * the kernels behind PyTorch's scaled_dot_product_attention take it.
 *
 * For each block, one product gives the scores, each row's peak rises, and exp2 gives the weights.
 * These are rounded to the operands' format, and their product with the values is added to the
 * rescaled output. The division by the row's sum comes last. */
#ifndef TCEMU_ATTENTION_H
#define TCEMU_ATTENTION_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

typedef enum tcemu_attention_back_end {
    TCEMU_ATTENTION_USUAL, /* The first in the card's order that accepts the call. */
    TCEMU_ATTENTION_CUDNN,
    TCEMU_ATTENTION_FLASH,
    TCEMU_ATTENTION_EFFICIENT,
    TCEMU_ATTENTION_MATH /* Separate products and a softmax, which this operator does not run. */
} tcemu_attention_back_end;

/* Set `size` to the struct's. The first four tensors have one format: f16, bf16 or f32. */
typedef struct tcemu_attention_args {
    size_t size;
    tcemu_tensor query; /* [batch, heads, queries, size] */
    tcemu_tensor key;   /* [batch, a divisor of heads, keys, size] */
    tcemu_tensor value; /* [batch, a divisor of heads, keys, value size] */
    tcemu_tensor out;   /* [batch, heads, queries, value size] */
    /* Optional. It is broadcast to [batch, heads, queries, keys]. */
    tcemu_tensor mask;
    /* Optional f32 result of [batch, heads, queries]: the logarithm of each row's sum. */
    tcemu_tensor log_sums;
    /* Optional result of [batch, heads, queries, keys], in the query's format: the weights as they
     * meet the values. Those of blocks that a causal kernel skips are not written. */
    tcemu_tensor weights;

    double scale; /* Usually 1 / sqrt(size). */
    /* Query i then sees the keys up to i + diagonal. */
    bool causal;
    int64_t diagonal;

    double dropout;        /* The chance that a weight is dropped. */
    uint64_t seed, offset; /* The card's generator's. */
    /* Optional u8 of [batch, heads, queries, keys], in place of the generator: 0 drops a weight. */
    tcemu_tensor kept;

    /* The rest only bears on the choice. */
    tcemu_attention_back_end back_end;
    bool trains, trains_mask; /* A gradient is wanted of query, key or value; or of the mask. */
    bool deterministic;       /* As after torch.use_deterministic_algorithms(True). */
    bool packed;              /* The call is one sequence of a nested tensor's. */
} tcemu_attention_args;

/* The back ends that PyTorch has for a card, in the order that it tries them. The list is constant,
 * and ends with TCEMU_ATTENTION_USUAL. */
TCEMU_API const tcemu_attention_back_end *tcemu_attention_back_ends(const tcemu_card *card);

/* Whether PyTorch would give the call to `args->back_end`. If not, the status is TCEMU_UNSUPPORTED
 * and the message lists what that back end needs. Tensors may have any format and rank here, and
 * only the inputs are looked at. */
TCEMU_API tcemu_status tcemu_attention_accepts(const tcemu_card *card,
                                               const tcemu_attention_args *args,
                                               tcemu_error *error);

TCEMU_API const tcemu_op_kind *tcemu_attention_kind(void);

/* A back end that is named gets a plan even for a call that it does not accept, marked assumed. */
TCEMU_API tcemu_status tcemu_attention_choose(const tcemu_card *card, const tcemu_request *request,
                                              const tcemu_attention_args *args,
                                              tcemu_op_choice *choice, tcemu_error *error);

TCEMU_API tcemu_status tcemu_attention(const tcemu_op_choice *choice,
                                       const tcemu_attention_args *args,
                                       const tcemu_context *context, tcemu_error *error);

TCEMU_END_DECLS
#endif
