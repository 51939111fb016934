/* The fused block, as in kernel/vector/fused32.h: a product times 2^(F-E) is exact in f32,
 * converting it to an integer is the unit's cut, and converting the sum back is its rounding.
 *
 * The range of bound.h leaves no limit to watch. E counts as at least TCEMU_LEAST_EXPONENT, where a
 * cut drops nothing, so that 2^(F-E) is an f32. A zero factor has the field 0, which puts its
 * product's exponent below that. */
#include "ops/gemm/filter/vector/undecided.h"

#include <fenv.h>

enum {
    MOST_BLOCK = 32,
    LOW_BITS = 16
};

_Static_assert(TCEMU_MOST_EXPONENT - F32_BIAS <= TCEMU_LEAST_EXPONENT, "zeros take no part");

/* The products of whole blocks, and of whole loads. */
typedef struct stretch {
    floats products[MOST_BLOCK];
    words largest[MOST_BLOCK / 4]; /* For each block, the largest sum of its factors' fields. */
} stretch;

INLINE void multiply(const uint32_t *const a[LANES], const uint32_t *const b[LANES], size_t at,
                     size_t length, size_t block_size, bool has_pairs, stretch *next)
{
    UNROLLED_FOR (size_t first = 0; first < length >> has_pairs; first += ACROSS) {
        words x[ACROSS];
        words y[ACROSS];
        load_across(a, at + first, x);
        load_across(b, at + first, y);
        UNROLLED_FOR (size_t i = 0; i < ACROSS; i++) {
            size_t l = (first + i) << has_pairs;
            words fields = (x[i] + y[i]) & TAG_BITS;
            if (has_pairs) {
                fields = (x[i] & PAIR_EXPONENTS) + (y[i] & PAIR_EXPONENTS);
                next->products[l] = first_of_pair(x[i]) * first_of_pair(y[i]);
                next->products[l + 1] = second_of_pair(x[i]) * second_of_pair(y[i]);
            } else {
                next->products[l] = untagged(x[i]) * untagged(y[i]);
            }
            if (l % block_size)
                fields = max_halves(fields, next->largest[l / block_size]);
            next->largest[l / block_size] = fields;
        }
    }
}

/* Up to 16 products fit in 32 bits, and up to 8 with c. For more, `high` adds up the parts without
 * their low bits, and that and the sum's low 32 bits give it exactly. */
INLINE floats add_block(floats c, const floats *products, size_t count, words fields,
                        int fraction_bits)
{
    const ints least = (ints)powers_of_two(all_ints(TCEMU_LEAST_EXPONENT));
    ints of_products = (ints)(fields - (F32_BIAS << F32_FRACTION_BITS));
    ints top = max_ints(max_ints(of_products, least), exponent_bits(c));
    words quantum = (words)top - ((uint32_t)fraction_bits << F32_FRACTION_BITS);
    floats scale = (floats)((2U * F32_BIAS << F32_FRACTION_BITS) - quantum);

    const size_t part = tcemu_smaller(count, 16);
    words sum = (words)truncate_to_ints(c * scale);
    ints high = (ints)sum >> LOW_BITS;
    UNROLLED_FOR (size_t first = 0; first < count; first += part) {
        ints parts[2] = {0};
        UNROLLED_FOR (size_t i = first; i < first + part; i++)
            parts[i % 2] += truncate_to_ints(products[i] * scale);
        sum += (words)(parts[0] + parts[1]);
        high += (parts[0] + parts[1]) >> LOW_BITS;
    }
    if (count <= 8)
        return to_floats((ints)sum) * (floats)quantum;
    floats low = to_floats((ints)(sum - ((words)high << LOW_BITS)));
    return fma_floats(to_floats(high), all_floats(1 << LOW_BITS), low) * (floats)quantum;
}

INLINE floats run_chains(const line_form *form, const uint32_t *const a[LANES],
                         const uint32_t *const b[LANES], floats c, size_t block_size,
                         bool has_pairs)
{
    const size_t length = tcemu_larger(block_size, (size_t)ACROSS << has_pairs);
    const int fraction_bits = form->unit->fraction_bits;
    for (size_t l = 0, depth = form->chunks * TCEMU_CHUNK; l < depth; l += length) {
        stretch next;
        multiply(a, b, l >> has_pairs, length, block_size, has_pairs, &next);
        UNROLLED_FOR (size_t block = 0; block < length / block_size; block++) {
            words fields = largest_field(next.largest[block], has_pairs);
            c = add_block(c, next.products + block * block_size, block_size, fields, fraction_bits);
        }
    }
    return c;
}

INLINE floats run_by_block_size(const line_form *form, const uint32_t *const a[LANES],
                                const uint32_t *const b[LANES], floats c, bool has_pairs)
{
    switch (form->unit->block_size) {
    case 4:
        return run_chains(form, a, b, c, 4, has_pairs);
    case 8:
        return run_chains(form, a, b, c, 8, has_pairs);
    case 16:
        return run_chains(form, a, b, c, 16, has_pairs);
    default:
        return run_chains(form, a, b, c, MOST_BLOCK, has_pairs);
    }
}

/* Not inlined, so that the compiler moves no arithmetic across the change of rounding mode. */
__attribute__((noinline)) static void run_vector(const line_form *form,
                                                 const uint32_t *const a[LANES],
                                                 const uint32_t *const b[LANES], floats *values)
{
    *values = form->has_pairs ? run_by_block_size(form, a, b, *values, true)
                              : run_by_block_size(form, a, b, *values, false);
}

void ISA(emulate_undecided)(const line_form *form, const line_set *a, const line_set *b,
                            const undecided_list *list)
{
    fesetround(FE_TOWARDZERO);
    for (size_t first = 0; first < list->count; first += LANES) {
        const uint32_t *a_lines[LANES];
        const uint32_t *b_lines[LANES];
        for (size_t i = 0; i < LANES; i++) {
            size_t index = tcemu_smaller(first + i, list->count - 1);
            a_lines[i] = a->lines + (list->places[index] >> 16) * form->line_stride;
            b_lines[i] = b->lines + (list->places[index] & 0xFFFF) * form->line_stride;
            list->values[first + i] = list->values[index];
        }
        run_vector(form, a_lines, b_lines, (floats *)(list->values + first));
    }
    fesetround(FE_TONEAREST);
}
