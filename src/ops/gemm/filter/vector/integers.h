/* The factors of bound.h's sum of integers. Most CPUs multiply 16-bit integers twice as fast as
 * floats, and their sum is exact, which halves the bound too.
 *
 * A bf16 has 8 bits, so all but one or two elements in a hundred are multiples of their chunk's g,
 * and have no l. A panel of factors holds for each chunk its pairs of h / g, and then its g, the
 * grain. A strip of lines also has a list of its remainders: the pairs that have an l. */
#ifndef TCEMU_OPS_GEMM_FILTER_VECTOR_INTEGERS_H
#define TCEMU_OPS_GEMM_FILTER_VECTOR_INTEGERS_H

#include "ops/gemm/filter/vector/lines.h"

enum {
    INTEGER_CHUNK = CHUNK_PAIRS + 1 /* In vectors. */
};

typedef struct remainder_pair {
    uint32_t halves;      /* Each is l / g times 2^16. */
    uint16_t place, line; /* The first counts pairs along the line. */
} remainder_pair;

/* In order of k. There is room for every pair, but memory that is not used is not touched. */
typedef struct __attribute__((may_alias)) remainder_list {
    size_t count;
    remainder_pair pairs[];
} remainder_list;

/* That of the strip that begins at `line`. */
INLINE remainder_list *remainders_at(const line_form *form, const line_set *set, size_t line)
{
    return (remainder_list *)(set->remainders + line * form->remainder_stride);
}

/* A chunk's sum of products must fit 32 bits, so N / g stays below the square root of 2^31. And
 * each element must fit 16, which `top`, the largest 2^exponent, sees to. */
INLINE floats grain_of_chunk(floats squares, ints top)
{
    words of_squares = (words)((squares + TCEMU_LEAST_SQUARED_SIZE) * 0.501F);
    ints of_root = (ints)((of_squares + (F32_BIAS << F32_FRACTION_BITS)) >> 1 & F32_EXPONENT);
    return (floats)(max_ints(of_root, top) - (14 << F32_FRACTION_BITS));
}

/* Completes a strip's panels of factors, which hold their grains. */
void ISA(make_integers)(const line_form *form, const words *pairs, size_t panels, words *factors,
                        remainder_list *list);

/* Adds the products of one strip's l with the h of another's panels. `sums` has a row for each of
 * the first strip's lines. */
void ISA(add_remainders)(const line_form *form, const remainder_list *list, const words *own,
                         const words *others, size_t panels, floats (*sums)[STRIP_PANELS]);

#endif
