#include "ops/gemm/filter/vector/fast_sum.h"

#include "ops/gemm/filter/vector/integers.h"

enum {
    /* The outputs whose sums are in registers at once. */
    SUM_ROWS = 4,
    MOST_PANELS = 3
};

/* NOLINTBEGIN(bugprone-macro-parentheses): this declares its first two arguments. */
#define FOR_EACH_SUM(r, v, panels)                                                                 \
    UNROLLED_FOR (size_t r = 0; r < SUM_ROWS; r++)                                                 \
        UNROLLED_FOR (size_t v = 0; v < (panels); v++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Also keeps the steps in the order in which they are written, which spreads them over the CPU. */
#define KEEP_IN_ORDER(vector) __asm__ volatile("" : "+" VECTOR_REGISTER(vector))

/* Where those outputs and their next chunk's factors are. */
typedef struct sum_places {
    const float *a[SUM_ROWS];
    const words *b[MOST_PANELS];
    floats (*totals)[STRIP_PANELS], (*sizes)[STRIP_PANELS];
} sum_places;

INLINE floats add_products(floats sums, floats a, words b, bool is_first, factor_kind kind)
{
    if (kind == INTEGER_FACTORS)
        return (floats)(is_first ? dot_half_pairs((words)a, b)
                                 : add_half_pairs((ints)sums, (words)a, b));
#if MAY_MULTIPLY_PAIRS
    if (kind == BF16_FACTORS)
        return add_pair_products(is_first ? (floats){0} : sums, (words)a, b);
#endif
    if (is_first)
        return a * (floats)b;
    return fma_floats(a, (floats)b, sums);
}

/* Pairs of bf16 are read from A's lines, and other factors from its panels. */
INLINE floats factor_of_a(const sum_places *at, size_t r, size_t step, factor_kind kind)
{
    return all_floats(kind == BF16_FACTORS ? at->a[r][step] : at->a[0][step * LANES + r]);
}

INLINE void end_run(const sum_places *at, size_t panels, factor_kind kind,
                    floats sums[SUM_ROWS][MOST_PANELS], floats totals[SUM_ROWS][MOST_PANELS])
{
    floats a_grains[SUM_ROWS], b_grains[MOST_PANELS];
    if (kind == INTEGER_FACTORS) {
        FOR_EACH_SUM(r, v, panels)
        {
            sums[r][v] = to_floats((ints)sums[r][v]);
            KEEP_IN_ORDER(sums[r][v]);
            a_grains[r] = factor_of_a(at, r, CHUNK_PAIRS, kind);
            b_grains[v] = (floats)at->b[v][CHUNK_PAIRS];
        }
    }
    FOR_EACH_SUM(r, v, panels)
    {
        floats *total = TOTALS_FIT_REGISTERS ? &totals[r][v] : &at->totals[r][v];
        if (kind == INTEGER_FACTORS)
            *total = fma_floats(sums[r][v], a_grains[r] * b_grains[v], *total);
        else
            *total += sums[r][v];
        if (TOTALS_FIT_REGISTERS)
            KEEP_IN_ORDER(*total);
    }
}

INLINE void add_chunk(const sum_places *at, size_t panels, factor_kind kind,
                      floats totals[SUM_ROWS][MOST_PANELS])
{
    const size_t steps = kind == FLOAT_FACTORS ? TCEMU_CHUNK : CHUNK_PAIRS;
    const size_t run = kind == INTEGER_FACTORS ? steps : steps * RUN / TCEMU_CHUNK;
    floats sums[SUM_ROWS][MOST_PANELS] = {0};
    UNROLLED_FOR (size_t step = 0; step < steps; step++) {
        words b[MOST_PANELS];
        UNROLLED_FOR (size_t v = 0; v < panels; v++) {
            b[v] = at->b[v][step];
            KEEP_IN_ORDER(b[v]);
        }
        FOR_EACH_SUM(r, v, panels)
        {
            sums[r][v] = add_products(sums[r][v], factor_of_a(at, r, step, kind), b[v],
                                      step % run == 0, kind);
            KEEP_IN_ORDER(sums[r][v]);
        }
        if (step % run == run - 1)
            end_run(at, panels, kind, sums, totals);
        /* The totals that the chunk before has left, a few in each step. */
        FOR_EACH_SUM(r, v, panels)
        {
            floats total = TOTALS_FIT_REGISTERS ? totals[r][v] : at->totals[r][v];
            if ((r * panels + v) * (run - 1) / (SUM_ROWS * panels) == step)
                at->sizes[r][v] += (floats)magnitude_bits(total);
        }
        /* Stops the compiler from loading early, for which it would run out of registers. */
        __asm__ volatile("" ::: "memory");
    }
}

INLINE void add_chunks(sum_places at, size_t chunks, size_t panels, factor_kind kind)
{
    const size_t vectors = kind == FLOAT_FACTORS  ? TCEMU_CHUNK
                           : kind == BF16_FACTORS ? CHUNK_PAIRS
                                                  : INTEGER_CHUNK;
    floats totals[SUM_ROWS][MOST_PANELS];
    FOR_EACH_SUM(r, v, panels)
    {
        totals[r][v] = at.totals[r][v];
        at.sizes[r][v] = (floats){0};
    }
    for (; chunks; chunks--) {
        add_chunk(&at, panels, kind, totals);
        UNROLLED_FOR (size_t r = 0; r < SUM_ROWS; r++)
            at.a[r] += kind == BF16_FACTORS ? vectors : vectors * LANES;
        UNROLLED_FOR (size_t v = 0; v < panels; v++) {
            at.b[v] += vectors;
            /* And from keeping a register for each step's offset. */
            __asm__("" : "+r"(at.b[v]));
        }
    }
    if (TOTALS_FIT_REGISTERS) {
        FOR_EACH_SUM(r, v, panels)
        at.totals[r][v] = totals[r][v];
    }
}

INLINE void add_square(const line_form *form, const line_set *a, size_t first, size_t rows,
                       const line_set *b, size_t panels, factor_kind kind, fast_sums *sums)
{
    /* Without an instruction that also adds, a product of integers needs a register of its own. */
    const size_t at_once = kind == INTEGER_FACTORS && !TOTALS_FIT_REGISTERS ? 2 : MOST_PANELS;
    for (size_t done = 0; done < panels; done += at_once) {
        for (size_t row = 0; row < rows; row += SUM_ROWS) {
            const size_t line = first + row;
            sum_places at = {.totals = (void *)&sums->totals[row][done],
                             .sizes = (void *)&sums->sizes[row][done]};
            const float *factors = (const float *)(a->factors + line / LANES * form->factor_stride);
            UNROLLED_FOR (size_t r = 0; r < SUM_ROWS; r++)
                at.a[r] = kind == BF16_FACTORS
                              ? (const float *)a->lines + (line + r) * form->line_stride
                              : factors + row % LANES;
            UNROLLED_FOR (size_t v = 0; v < at_once; v++)
                at.b[v] = kind == BF16_FACTORS ? b->panels + (done + v) * form->line_stride
                                               : b->factors + (done + v) * form->factor_stride;
            if (panels - done >= at_once)
                add_chunks(at, form->chunks, at_once, kind);
            else if (panels - done == 1 || at_once == 2)
                add_chunks(at, form->chunks, 1, kind);
            else
                add_chunks(at, form->chunks, 2, kind);
        }
    }
}

/* B's are summed along A's panels, and so must be transposed. The sizes lend their memory. */
static void add_all_remainders(const line_form *form, const line_set *a, size_t first,
                               size_t a_panels, const line_set *b, size_t b_panels, fast_sums *sums)
{
    const words *of_a = a->factors + first / LANES * form->factor_stride;
    floats(*columns)[STRIP_PANELS] = sums->sizes;
    memset(columns, 0, b_panels * LANES * sizeof *columns);
    ISA(add_remainders)(form, remainders_at(form, b, 0), b->factors, of_a, a_panels, columns);
    for (size_t w = 0; w < b_panels; w++) {
        for (size_t v = 0; v < a_panels; v++) {
            floats square[LANES];
            UNROLLED_FOR (size_t i = 0; i < LANES; i++)
                square[i] = columns[w * LANES + i][v];
            transpose(square);
            UNROLLED_FOR (size_t i = 0; i < LANES; i++)
                sums->totals[v * LANES + i][w] = square[i];
        }
    }
    ISA(add_remainders)
    (form, remainders_at(form, a, first), of_a, b->factors, b_panels, sums->totals);
}

void ISA(find_fast_sums)(const line_form *form, const line_set *a, size_t first, size_t rows,
                         const line_set *b, size_t panels, const float *c, size_t c_stride,
                         fast_sums *sums)
{
    const size_t a_panels = tcemu_divide_up(rows, LANES);
    if (form->factors == INTEGER_FACTORS)
        add_all_remainders(form, a, first, a_panels, b, panels, sums);
    else
        memset(sums->totals, 0, a_panels * LANES * sizeof *sums->totals);
    for (size_t i = 0; c && i < rows; i++) {
        for (size_t v = 0; v < panels; v++)
            sums->totals[i][v] += ((const floats *)(c + i * c_stride))[v];
    }
    if (form->factors == INTEGER_FACTORS)
        add_square(form, a, first, rows, b, panels, INTEGER_FACTORS, sums);
    else if (MAY_MULTIPLY_PAIRS && form->factors == BF16_FACTORS)
        add_square(form, a, first, rows, b, panels, BF16_FACTORS, sums);
    else
        add_square(form, a, first, rows, b, panels, FLOAT_FACTORS, sums);
}
