/* The filter's copy of some rows of A or columns of B, each of which is a line along k.
 *
 * A line is a run of words, filled up with zeros. If the unit's inputs are both bf16, a word is a
 * pair of elements. Otherwise it is one element as an f32, whose unused low bits are its tag: the
 * field of the exponent that the unit gives it, or 0 for a zero.
 *
 * The fast sum reads the same elements from panels, in which LANES lines lie side by side. */
#ifndef TCEMU_OPS_GEMM_FILTER_VECTOR_LINES_H
#define TCEMU_OPS_GEMM_FILTER_VECTOR_LINES_H

#include "ops/gemm/filter/bound.h"
#include "ops/gemm/kernel/vector/pack.h"

#define TAG_BITS 0x1FFFU
#define HIGH_HALF 0xFFFF0000U
#define PAIR_EXPONENTS 0x7F807F80U

enum {
    /* The words that load_across takes from each line. */
    ACROSS = 8
};

/* What the lines of A and of B have in common. */
typedef struct line_form {
    const tcemu_unit *unit;
    tcemu_bound bound;
    bool has_pairs;
    bool panels_have_pairs; /* If not, they hold f32 values. */
    size_t chunks;          /* These make whole blocks. */
    size_t line_stride;     /* In words. */
    size_t panel_stride;    /* In vectors. */
} line_form;

typedef struct line_set {
    uint32_t *lines;
    words *panels;
    floats *norms; /* For the bound, a vector for each panel. */
    /* The least exponent of an element that is not zero, and the largest nominal one. */
    int least_exponent, most_exponent;
} line_set;

line_form ISA(line_form)(const tcemu_unit *unit, size_t depth);

/* Packs the span of `count` lines from `first` on, and lines of zeros up to a whole panel. */
void ISA(pack_lines)(const line_form *form, const pack_source *source, tcemu_span span,
                     size_t first, size_t count, line_set *set);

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
