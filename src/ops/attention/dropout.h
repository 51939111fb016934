/* Which weights a kernel's dropout keeps. A backward pass asks again, and gets the same answers. */
#ifndef TCEMU_OPS_ATTENTION_DROPOUT_H
#define TCEMU_OPS_ATTENTION_DROPOUT_H

#include <stdint.h>
#include <tcemu/tensor.h>

typedef enum tcemu_dropout_rule {
    TCEMU_DROP_AS_FLASH,
    TCEMU_DROP_AS_EFFICIENT,
    TCEMU_DROP_AS_CUDNN
} tcemu_dropout_rule;

extern const char *const tcemu_dropout_rule_names[];

typedef struct tcemu_attention_dropout {
    tcemu_dropout_rule rule;
    double chance; /* That a weight is dropped. */
    uint64_t seed, offset;
    size_t queries, keys;
    const tcemu_tensor *kept; /* Bytes of [batch, heads, queries, keys] that overrule, or NULL. */
} tcemu_attention_dropout;

/* Writes 1 for each of `count` keys whose weight is kept, else 0. `head` counts through batches. */
void tcemu_attention_keep(const tcemu_attention_dropout *dropout, size_t head, size_t query,
                          size_t first_key, size_t count, uint8_t *kept);

/* 1 / (1 - chance), as the kernel rounds it. */
float tcemu_attention_boost(const tcemu_attention_dropout *dropout);

#endif
