/* The fused block, as in kernel/vector/fused32.h: a product times 2^(F-E) is exact in f32,
 * converting it to an integer is the unit's cut, and converting the sum back is its rounding.
 *
 * The range of bound.h leaves no limit to watch. E counts as at least TCEMU_LEAST_EXPONENT, where a
 * cut drops nothing, so that 2^(F-E) is an f32. A zero factor has the field 0, which puts its
 * product's exponent below that. */
#include "ops/gemm/filter/vector/undecided.h"

#include <fenv.h>

enum {
    LEAST_BLOCK = 4,
    MOST_BLOCK = 32,
    LOW_BITS = 16,
    /* So many products are made, and then summed. */
    SLICE = 4 * MOST_BLOCK,
    /* Each block waits for the one before, so the sums of two vectors of outputs take turns. */
    CHAINS = 2
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses): this declares its argument. */
#define FOR_EACH_CHAIN(i) UNROLLED_FOR (size_t i = 0; i < CHAINS; i++)

_Static_assert(TCEMU_MOST_EXPONENT - F32_BIAS <= TCEMU_LEAST_EXPONENT, "zeros take no part");

/* Each lane's row of A, column of B and output. */
typedef struct chain {
    words b_lanes;
    const words *b_panel;
    const uint32_t *a_lines[LANES];
    float *results[LANES];
} chain;

typedef struct slice {
    floats products[SLICE];
    ints tops[SLICE / LEAST_BLOCK]; /* For each block, the 2^E that its products would set. */
} slice;

/* Whole blocks, and whole loads. */
INLINE void multiply_stretch(const chain *in, size_t at, size_t length, size_t block_size,
                             bool has_pairs, floats *products, ints *tops)
{
    const ints least = (ints)powers_of_two(all_ints(TCEMU_LEAST_EXPONENT));
    words largest = {0};
    UNROLLED_FOR (size_t first = 0; first < length >> has_pairs; first += ACROSS) {
        words x[ACROSS];
        load_across(in->a_lines, at + first, x);
        UNROLLED_FOR (size_t i = 0; i < ACROSS; i++) {
            size_t l = (first + i) << has_pairs;
            words y = pick(in->b_panel[at + first + i], in->b_lanes);
            words fields = (x[i] + y) & TAG_BITS;
            if (has_pairs) {
                fields = (x[i] & PAIR_EXPONENTS) + (y & PAIR_EXPONENTS);
                products[l] = first_of_pair(x[i]) * first_of_pair(y);
                products[l + 1] = second_of_pair(x[i]) * second_of_pair(y);
            } else {
                products[l] = untagged(x[i]) * untagged(y);
            }
            if (l % block_size)
                fields = max_halves(fields, largest);
            largest = fields;
            if ((l + 1 + has_pairs) % block_size == 0) {
                words top = largest_field(largest, has_pairs) - (F32_BIAS << F32_FRACTION_BITS);
                tops[l / block_size] = max_ints((ints)top, least);
            }
        }
    }
}

INLINE void multiply(const chain *given, size_t start, size_t count, size_t block_size,
                     bool has_pairs, slice *out)
{
    const chain in = *given;
    const size_t length = tcemu_larger(block_size, (size_t)ACROSS << has_pairs);
    for (size_t l = 0; l < count; l += length)
        multiply_stretch(&in, (start + l) >> has_pairs, length, block_size, has_pairs,
                         out->products + l, out->tops + l / block_size);
}

/* Up to 16 products fit in 32 bits, and up to 8 with c. For more, `high` adds up the parts without
 * their low bits, and that and the sum's low 32 bits give it exactly. */
INLINE void add_block(floats c[CHAINS], const slice *const in[CHAINS], size_t block, size_t size,
                      uint32_t fraction_field)
{
    const size_t part = tcemu_smaller(size, 16);
    words quanta[CHAINS], sums[CHAINS];
    floats scales[CHAINS];
    ints high[CHAINS];
    FOR_EACH_CHAIN(i)
    {
        quanta[i] = (words)max_ints(in[i]->tops[block], exponent_bits(c[i])) - fraction_field;
        scales[i] = (floats)((2U * F32_BIAS << F32_FRACTION_BITS) - quanta[i]);
        sums[i] = (words)truncate_to_ints(c[i] * scales[i]);
        high[i] = (ints)sums[i] >> LOW_BITS;
    }
    UNROLLED_FOR (size_t first = 0; first < size; first += part) {
        ints parts[CHAINS] = {0};
        UNROLLED_FOR (size_t l = first; l < first + part; l++) {
            FOR_EACH_CHAIN(i)
            {
                parts[i] += truncate_to_ints(in[i]->products[block * size + l] * scales[i]);
                KEEP_IN_REGISTER(parts[i]);
            }
        }
        FOR_EACH_CHAIN(i)
        {
            sums[i] += (words)parts[i];
            high[i] += parts[i] >> LOW_BITS;
        }
    }
    FOR_EACH_CHAIN(i)
    {
        floats low = to_floats((ints)(sums[i] - ((words)high[i] << LOW_BITS)));
        if (size <= 8)
            c[i] = to_floats((ints)sums[i]) * (floats)quanta[i];
        else
            c[i] =
                fma_floats(to_floats(high[i]), all_floats(1 << LOW_BITS), low) * (floats)quanta[i];
    }
}

/* A chain that is not in use repeats the first one's sums. */
INLINE void run_slices(const line_form *form, const chain *chains, size_t in_use, size_t block_size,
                       floats values[CHAINS])
{
    const uint32_t fraction_field = (uint32_t)form->unit->fraction_bits << F32_FRACTION_BITS;
    slice slices[CHAINS];
    const slice *in[CHAINS];
    floats c[CHAINS];
    FOR_EACH_CHAIN(i)
    {
        in[i] = &slices[i < in_use ? i : 0];
        c[i] = values[i < in_use ? i : 0];
    }
    for (size_t start = 0, depth = form->chunks * TCEMU_CHUNK; start < depth; start += SLICE) {
        const size_t count = tcemu_smaller(SLICE, depth - start);
        for (size_t i = 0; i < in_use; i++) {
            if (form->has_pairs)
                multiply(&chains[i], start, count, block_size, true, &slices[i]);
            else
                multiply(&chains[i], start, count, block_size, false, &slices[i]);
        }
        for (size_t block = 0; block < count / block_size; block++)
            add_block(c, in, block, block_size, fraction_field);
    }
    FOR_EACH_CHAIN(i)
    values[i] = c[i];
}

/* Not inlined, so that the compiler moves no arithmetic across the change of rounding mode. */
__attribute__((noinline)) static void run_chains(const line_form *form, const chain *chains,
                                                 size_t in_use, floats values[CHAINS])
{
    switch (form->unit->block_size) {
    case LEAST_BLOCK:
        run_slices(form, chains, in_use, LEAST_BLOCK, values);
        break;
    case 8:
        run_slices(form, chains, in_use, 8, values);
        break;
    case 16:
        run_slices(form, chains, in_use, 16, values);
        break;
    default:
        run_slices(form, chains, in_use, MOST_BLOCK, values);
    }
}

/* With `count` places from a panel's list, of which further lanes repeat the last. */
static floats start_chain(const line_form *form, const line_set *a,
                          const undecided_outputs *outputs, size_t v, const uint16_t *places,
                          size_t count, chain *next)
{
    floats values = {0};
    for (size_t i = 0; i < LANES; i++) {
        size_t place = places[tcemu_smaller(i, count - 1)];
        size_t row = place / PLACES_A_VECTOR, lane = place % PLACES_A_VECTOR;
        next->a_lines[i] = a->lines + row * form->line_stride;
        next->b_lanes[i] = (uint32_t)lane;
        next->results[i] = outputs->values + row * outputs->value_stride + v * LANES + lane;
    }
    for (size_t i = 0; !outputs->from_zero && i < LANES; i++)
        values[i] = *next->results[i];
    return values;
}

static void finish_chains(const line_form *form, const chain *chains, size_t in_use,
                          floats values[CHAINS])
{
    run_chains(form, chains, in_use, values);
    for (size_t i = 0; i < in_use * LANES; i++)
        *chains[i / LANES].results[i % LANES] = values[i / LANES][i % LANES];
}

void ISA(emulate_undecided)(const line_form *form, const line_set *a, const line_set *b,
                            const undecided_outputs *outputs)
{
    chain chains[CHAINS];
    floats values[CHAINS];
    size_t in_use = 0;
    fesetround(FE_TOWARDZERO);
    for (size_t v = 0; v < outputs->panels; v++) {
        const size_t count =
            list_places(outputs->marks + v * outputs->mark_stride, outputs->rows, outputs->places);
        for (size_t first = 0; first < count; first += LANES) {
            chains[in_use].b_panel = b->panels + v * form->line_stride;
            values[in_use] = start_chain(form, a, outputs, v, outputs->places + first,
                                         count - first, &chains[in_use]);
            if (++in_use == CHAINS) {
                finish_chains(form, chains, in_use, values);
                in_use = 0;
            }
        }
    }
    if (in_use)
        finish_chains(form, chains, in_use, values);
    fesetround(FE_TONEAREST);
}
