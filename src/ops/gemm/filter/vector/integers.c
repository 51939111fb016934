#include "ops/gemm/filter/vector/integers.h"

#include "ops/gemm/filter/vector/marks.h"

enum {
    CHUNKS_AT_ONCE = 2,
    VECTORS_AT_ONCE = CHUNKS_AT_ONCE * CHUNK_PAIRS * STRIP_PANELS
};

/* An element times 2^16 / g is a word, whose low half, taken as signed, is its l. */
INLINE void split_chunk(const words *pairs, words *factors, words *lows)
{
    const floats scale =
        (floats)(((2U * F32_BIAS + 16) << F32_FRACTION_BITS) - factors[CHUNK_PAIRS]);
    UNROLLED_FOR (size_t i = 0; i < CHUNK_PAIRS; i++) {
        words first = (words)truncate_to_ints(first_of_pair(pairs[i]) * scale);
        words second = (words)truncate_to_ints(second_of_pair(pairs[i]) * scale);
        factors[i] = (first + 0x8000) >> 16 | ((second + 0x8000) & HIGH_HALF);
        lows[i * STRIP_PANELS] = (first & ~HIGH_HALF) | second << 16;
    }
}

void ISA(make_integers)(const line_form *form, const words *pairs, size_t panels, words *factors,
                        remainder_list *list)
{
    remainder_pair *next = list->pairs;
    words lows[VECTORS_AT_ONCE] = {0};
    lane_marks marks[VECTORS_AT_ONCE];
    uint16_t places[VECTORS_AT_ONCE * LANES + PLACES_AT_ONCE];
    for (size_t first = 0; first < form->chunks; first += CHUNKS_AT_ONCE) {
        const size_t chunks = tcemu_smaller(CHUNKS_AT_ONCE, form->chunks - first);
        for (size_t v = 0; v < panels; v++) {
            for (size_t i = 0; i < chunks; i++) {
                const size_t at = i * CHUNK_PAIRS * STRIP_PANELS + v;
                split_chunk(pairs + v * form->line_stride + (first + i) * CHUNK_PAIRS,
                            factors + v * form->factor_stride + (first + i) * INTEGER_CHUNK,
                            lows + at);
            }
        }
        UNROLLED_FOR (size_t i = 0; i < VECTORS_AT_ONCE; i++) {
            marks[i] = (lane_marks)(lane_bits(lows[i] == 0) ^ ((1U << LANES) - 1));
            KEEP_STORES_APART();
        }
        const size_t count = list_places(marks, chunks * CHUNK_PAIRS * STRIP_PANELS, places);
        for (size_t i = 0; i < count; i++) {
            const uint32_t vector = places[i] / PLACES_A_VECTOR, lane = places[i] % PLACES_A_VECTOR;
            *next++ = (remainder_pair){lows[vector][lane],
                                       (uint16_t)(first * CHUNK_PAIRS + vector / STRIP_PANELS),
                                       (uint16_t)(vector % STRIP_PANELS * LANES + lane)};
        }
    }
    list->count = (size_t)(next - list->pairs);
}

INLINE void add_list(size_t stride, const remainder_list *list, const words *own,
                     const words *others, size_t panels, floats (*sums)[STRIP_PANELS])
{
    for (const remainder_pair *next = list->pairs, *end = next + list->count; next < end; next++) {
        const size_t chunk = next->place / CHUNK_PAIRS, line = next->line;
        const size_t grain_at = chunk * INTEGER_CHUNK + CHUNK_PAIRS;
        const words halves = all_words(next->halves);
        const float *own_grains = (const float *)(own + line / LANES * stride + grain_at);
        const floats grain = all_floats(own_grains[line % LANES]) * 0x1p-16F;
        const words *pairs = others + next->place + chunk, *grains = others + grain_at;
        floats *row = sums[line];
        /* Or gcc works each address out from the start. */
        __asm__("" : "+r"(pairs), "+r"(grains), "+r"(row));
        UNROLLED_FOR (size_t v = 0; v < STRIP_PANELS; v++) {
            if (v >= panels)
                break;
            floats products = to_floats(dot_half_pairs(halves, pairs[v * stride]));
            row[v] = fma_floats(products * (floats)grains[v * stride], grain, row[v]);
        }
    }
}

void ISA(add_remainders)(const line_form *form, const remainder_list *list, const words *own,
                         const words *others, size_t panels, floats (*sums)[STRIP_PANELS])
{
    if (panels == STRIP_PANELS)
        add_list(form->factor_stride, list, own, others, STRIP_PANELS, sums);
    else
        add_list(form->factor_stride, list, own, others, panels, sums);
}
