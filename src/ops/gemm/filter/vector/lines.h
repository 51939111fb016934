/* The filter's copy of some rows of A or columns of B, each of which is a line along k.
 *
 * A line is a run of words, filled up with zeros. If the unit's inputs are both bf16, a word is a
 * pair of elements. Otherwise it is one element as an f32, whose unused low bits are its tag: the
 * field of the exponent that the unit gives it, or 0 for a zero. In a panel, LANES lines lie side
 * by side. */
#ifndef TCEMU_OPS_GEMM_FILTER_VECTOR_LINES_H
#define TCEMU_OPS_GEMM_FILTER_VECTOR_LINES_H

#include "ops/gemm/filter/bound.h"
#include "ops/gemm/kernel/vector/pack.h"

#define TAG_BITS 0x1FFFU
#define HIGH_HALF 0xFFFF0000U
#define PAIR_EXPONENTS 0x7F807F80U

enum {
    /* The words that load_across takes from each line. */
    ACROSS = 8,
    /* So many lines are packed at once, and so many rows and columns are summed at once. */
    STRIP = 48,
    STRIP_PANELS = STRIP / LANES,
    CHUNK_PAIRS = TCEMU_CHUNK / 2,
    /* Shorter runs give a closer bound, and cost little if the totals stay in registers. */
    TOTALS_FIT_REGISTERS = VECTOR_REGISTERS >= 32,
    RUN = TOTALS_FIT_REGISTERS ? TCEMU_CHUNK / 2 : TCEMU_CHUNK
};

/* What the fast sum multiplies. */
typedef enum factor_kind {
    FLOAT_FACTORS,
    BF16_FACTORS,   /* The words themselves, for a CPU that multiplies pairs of bf16. */
    INTEGER_FACTORS /* See integers.h. */
} factor_kind;

/* What the lines of A and of B have in common. */
typedef struct line_form {
    const tcemu_unit *unit;
    tcemu_bound bound;
    bool has_pairs;
    factor_kind factors;
    size_t chunks;           /* These make whole blocks. */
    size_t line_stride;      /* In words from line to line, and in vectors from panel to panel. */
    size_t factor_stride;    /* In vectors, for panels of factors. 0 if there are none. */
    size_t remainder_stride; /* The words of a list that there are for each line, or 0. */
} line_form;

typedef struct line_set {
    words *panels;        /* Of one strip: the last that was packed. */
    uint32_t *lines;      /* The same words line by line, or NULL if they are not wanted. */
    words *factors;       /* Panels of them. */
    uint32_t *remainders; /* A list for each strip. */
    floats *norms;        /* For the bound, a vector for each panel. */
    /* The least exponent of an element that is not zero, and the largest nominal one. */
    int least_exponent, most_exponent;
} line_set;

line_form ISA(line_form)(const tcemu_unit *unit, size_t depth);

/* Packs the span of `count` lines from `first` on, and lines of zeros up to a whole panel. */
void ISA(pack_lines)(const line_form *form, const pack_source *source, tcemu_span span,
                     size_t first, size_t count, line_set *set);

INLINE size_t words_in_use(const line_form *form)
{
    return form->chunks * TCEMU_CHUNK >> form->has_pairs;
}

INLINE const char *element_of_line(const pack_source *source, size_t line, size_t k)
{
    ptrdiff_t index = (ptrdiff_t)line * source->lane_stride + (ptrdiff_t)k * source->k_stride;
    return source->data + index * (ptrdiff_t)tcemu_format_bytes(source->reader.from);
}

INLINE void prefetch_bytes(const char *start, size_t count)
{
    for (size_t offset = 0; offset < count; offset += TCEMU_ALIGNMENT)
        __builtin_prefetch(start + offset, 0, 2);
    __builtin_prefetch(start + count - 1, 0, 2);
}

INLINE floats first_of_pair(words pair)
{
    return (floats)(pair << 16);
}

INLINE floats second_of_pair(words pair)
{
    return (floats)(pair & HIGH_HALF);
}

INLINE floats untagged(words tagged)
{
    return (floats)(tagged & ~TAG_BITS);
}

/* Moves a tag, or the larger field of a pair, to where an f32 has its exponent. */
INLINE words largest_field(words fields, bool has_pairs)
{
    if (has_pairs)
        return max_halves(fields, fields << 16) & HIGH_HALF;
    return fields << F32_FRACTION_BITS;
}

#endif
