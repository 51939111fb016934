#include "ops/gemm/filter/vector/fast_sum.h"

INLINE floats add_products(floats sums, words a, words b, bool are_pairs)
{
#if MAY_MULTIPLY_PAIRS
    if (are_pairs)
        return add_pair_products(sums, a, b);
#endif
    (void)are_pairs;
    return fma_floats((floats)a, (floats)b, sums);
}

INLINE void add_chunks(const line_form *form, const uint32_t *a, const words *b, size_t vectors,
                       bool are_pairs, fast_row *restrict rows)
{
    const size_t steps = TCEMU_CHUNK >> are_pairs;
    const size_t stride = form->panel_stride;
    for (size_t left = form->chunks; left; left--, a += steps * LANES, b += steps) {
        floats sums[SUM_ROWS][STRIP_VECTORS] = {0};
        UNROLLED_FOR (size_t step = 0; step < steps; step++) {
            words of_b[STRIP_VECTORS];
            UNROLLED_FOR (size_t v = 0; v < vectors; v++) {
                of_b[v] = b[v * stride + step];
                KEEP_IN_REGISTER(of_b[v]);
            }
            UNROLLED_FOR (size_t r = 0; r < SUM_ROWS; r++) {
                words of_a = all_words(a[step * LANES + r]);
                UNROLLED_FOR (size_t v = 0; v < vectors; v++) {
                    sums[r][v] = add_products(sums[r][v], of_a, of_b[v], are_pairs);
                    KEEP_IN_REGISTER(sums[r][v]);
                }
            }
        }
        UNROLLED_FOR (size_t r = 0; r < SUM_ROWS; r++) {
            UNROLLED_FOR (size_t v = 0; v < vectors; v++) {
                rows[r].totals[v] += sums[r][v];
                rows[r].sizes[v] += (floats)magnitude_bits(rows[r].totals[v]);
            }
        }
        /* The rows stay in memory, or the compiler would copy them to the stack and back. */
        __asm__("" ::: "memory");
    }
}

INLINE void add_strip(const line_form *form, const uint32_t *a, const words *b, size_t vectors,
                      bool are_pairs, fast_row *rows)
{
    if (vectors == 1)
        add_chunks(form, a, b, 1, are_pairs, rows);
    else if (vectors == 2)
        add_chunks(form, a, b, 2, are_pairs, rows);
    else
        add_chunks(form, a, b, STRIP_VECTORS, are_pairs, rows);
}

void ISA(add_fast_sums)(const line_form *form, const line_set *a, size_t row, const line_set *b,
                        size_t vectors, fast_row rows[SUM_ROWS])
{
    const uint32_t *of_a =
        (const uint32_t *)(a->panels + row / LANES * form->panel_stride) + row % LANES;
    if (MAY_MULTIPLY_PAIRS && form->panels_have_pairs)
        add_strip(form, of_a, b->panels, vectors, true, rows);
    else
        add_strip(form, of_a, b->panels, vectors, false, rows);
}
