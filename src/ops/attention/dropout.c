/* FlashAttention's dropout.h, PyTorch's kernel_forward.h, and the source that cuDNN compiles. */
#include "ops/attention/dropout.h"

#include "ops/random/philox.h"
#include "ops/tensor.h"

#include <math.h>

enum {
    WARP = 32,
    SHORT_ROUNDS = 7,
    TILE = 16, /* The side of a tile of mma's results, in which a thread has eight values. */
    FLASH_KEYS = 32
};

const char *const tcemu_dropout_rule_names[] = {"flash", "efficient", "cudnn", NULL};

/* The thread of a warp that holds an element of mma's results, and which of its values that is. */
static size_t thread_of(size_t row, size_t column)
{
    return row % 8 * 4 + column % 8 / 2;
}

static size_t value_of(size_t row, size_t column)
{
    return column / 8 * 4 + row % TILE / 8 * 2 + column % 2;
}

/* A thread draws a byte for each of its values in two tiles side by side. */
static void keep_as_flash(const tcemu_attention_dropout *dropout, size_t head, size_t query,
                          size_t first_key, size_t count, uint8_t *kept)
{
    uint32_t most = (uint32_t)floor((1 - (float)dropout->chance) * 255.0);
    philox_block drawn[4];
    for (size_t i = 0, key = first_key; i < count; i++, key++) {
        for (size_t j = 0; j < 4 && (i == 0 || key % FLASH_KEYS == 0); j++)
            drawn[j] = philox_with_rounds(SHORT_ROUNDS, dropout->seed,
                                          (uint64_t)(key / FLASH_KEYS) << 32 | query / TILE,
                                          dropout->offset + head * WARP + thread_of(query, 2 * j));
        size_t byte = value_of(query, key % FLASH_KEYS);
        kept[i] = (drawn[key % 8 / 2].word[byte / 4] >> byte % 4 * 8 & 0xFF) <= most;
    }
}

/* One stream runs through all the weights. The kernel counts its heads' places in 32 bits. */
static void keep_as_efficient(const tcemu_attention_dropout *dropout, size_t head, size_t query,
                              size_t first_key, size_t count, uint8_t *kept)
{
    uint64_t place = dropout->offset + (uint32_t)(head * dropout->queries * dropout->keys) +
                     (uint32_t)(query * dropout->keys + first_key);
    philox_block drawn = {{0}};
    for (size_t i = 0; i < count; i++, place++) {
        if (i == 0 || place % PHILOX_WORDS == 0)
            drawn = philox(dropout->seed, 0, place / PHILOX_WORDS);
        kept[i] = philox_uniform(drawn.word[place % PHILOX_WORDS]) > (float)dropout->chance;
    }
}

/* A thread draws 16 bits for each of its values in a tile whose rows are keys. */
static void keep_as_cudnn(const tcemu_attention_dropout *dropout, size_t head, size_t query,
                          size_t first_key, size_t count, uint8_t *kept)
{
    uint32_t most = (uint32_t)floor((1 - (float)dropout->chance) * 65536.0);
    size_t tiles_of_queries = (dropout->queries + TILE - 1) / TILE;
    philox_block drawn[8];
    for (size_t i = 0, key = first_key; i < count; i++, key++) {
        for (size_t j = 0; j < 8 && (i == 0 || key % TILE == 0); j++)
            drawn[j] = philox_with_rounds(
                SHORT_ROUNDS, dropout->seed, key / TILE * tiles_of_queries + query / TILE,
                (dropout->offset + head * WARP + thread_of(j, query)) / 4);
        size_t half = value_of(key, query % TILE);
        kept[i] = (drawn[key % 8].word[half / 2] >> half % 2 * 16 & 0xFFFF) <= most;
    }
}

void tcemu_attention_keep(const tcemu_attention_dropout *dropout, size_t head, size_t query,
                          size_t first_key, size_t count, uint8_t *kept)
{
    if (dropout->kept) {
        const char *row = tcemu_tensor_slice(dropout->kept, 3, head * dropout->queries + query);
        for (size_t i = 0; i < count; i++)
            kept[i] = row[(ptrdiff_t)(first_key + i) * dropout->kept->strides[3]] != 0;
    } else if (dropout->rule == TCEMU_DROP_AS_FLASH) {
        keep_as_flash(dropout, head, query, first_key, count, kept);
    } else if (dropout->rule == TCEMU_DROP_AS_EFFICIENT) {
        keep_as_efficient(dropout, head, query, first_key, count, kept);
    } else {
        keep_as_cudnn(dropout, head, query, first_key, count, kept);
    }
}

float tcemu_attention_boost(const tcemu_attention_dropout *dropout)
{
    float chance = (float)dropout->chance;
    /* On the card, dropping every weight gives NaNs. A caller's own choice of them gives zeros. */
    if (chance >= 1 && dropout->kept)
        return 0;
    return dropout->rule == TCEMU_DROP_AS_EFFICIENT ? (float)(1 / (1.0 - chance))
                                                    : 1 / (1 - chance);
}
