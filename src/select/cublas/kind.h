/* The kinds and sizes of calls, and their spelling in a plan table. */
#ifndef TCEMU_SELECT_CUBLAS_KIND_H
#define TCEMU_SELECT_CUBLAS_KIND_H

#include "base/text.h"

#include <tcemu/format.h>

typedef enum tcemu_call_mode {
    TCEMU_CALL_PLAIN,
    TCEMU_CALL_BIAS,
    TCEMU_CALL_ADD,
    TCEMU_CALL_MV,
    TCEMU_CALL_FAST,
    TCEMU_CALL_FAST_BIAS,
    TCEMU_CALL_PROMOTED,
    TCEMU_CALL_PROMOTED_BIAS
} tcemu_call_mode;

typedef enum tcemu_call_scales {
    TCEMU_SCALES_NONE,
    TCEMU_SCALES_TENSOR,
    TCEMU_SCALES_ROW,
    TCEMU_SCALES_1X128,
    TCEMU_SCALES_128X128,
    TCEMU_SCALES_OTHER
} tcemu_call_scales;

enum {
    TCEMU_B_TRANSPOSED = 1,
    TCEMU_A_TRANSPOSED = 2
};

/* A call less its sizes. */
typedef struct tcemu_call_kind {
    tcemu_format format, output;
    tcemu_call_mode mode;
    int layout;
    tcemu_call_scales scales;
} tcemu_call_kind;

enum {
    TCEMU_SIZE_M,
    TCEMU_SIZE_N,
    TCEMU_SIZE_K,
    TCEMU_SIZE_BATCH,
    TCEMU_SIZES
};

typedef struct tcemu_call {
    tcemu_call_kind kind;
    size_t sizes[TCEMU_SIZES];
    /* The lowest set bit is the elements to which the operands' addresses and strides are aligned,
     * for those that are contiguous along this size. */
    size_t alignments[TCEMU_SIZES];
    int open_layout; /* The bits of the layout that make no difference to this call. */
} tcemu_call;

static inline tcemu_format tcemu_stored_format(tcemu_format multiplied)
{
    return multiplied == TCEMU_TF32 ? TCEMU_F32 : multiplied;
}

static inline bool tcemu_is_fp8(tcemu_format format)
{
    return format == TCEMU_E4M3 || format == TCEMU_E5M2 || format == TCEMU_E4M3FNUZ ||
           format == TCEMU_E5M2FNUZ;
}

/* format/mode/layout, and for FP8, /scales/output. It cuts `text` into words. */
tcemu_status tcemu_read_kind(char *text, tcemu_call_kind *kind, tcemu_error *error);
tcemu_phrase tcemu_kind_text(const tcemu_call_kind *kind);

/* m x n x k, and x batch unless that is 1. A * is read as 0. It cuts `text` into words. */
tcemu_status tcemu_read_sizes(char *text, uint32_t sizes[TCEMU_SIZES], tcemu_error *error);

/* A number from `least` to 2^31 - 1. */
tcemu_status tcemu_read_count(const char *word, uint32_t least, uint32_t *number,
                              tcemu_error *error);

/* A number in base 26, whose last letter alone is small. Returns its end, or NULL if it has none.
 */
const char *tcemu_read_plan_number(const char *text, size_t *number);

/* Cuts the next word from `rest`. It is empty if there is none. */
char *tcemu_next_word(char **rest, const char *separators);

#endif
