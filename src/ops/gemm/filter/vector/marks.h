/* A few marked lanes among many vectors, as bits and then as a list. */
#ifndef TCEMU_OPS_GEMM_FILTER_VECTOR_MARKS_H
#define TCEMU_OPS_GEMM_FILTER_VECTOR_MARKS_H

#include "simd/simd.h"

/* One vector's, as lane_bits gives them. */
#if VECTOR_BYTES > 32
typedef uint16_t lane_marks;
#else
typedef uint8_t lane_marks;
#endif

enum {
    /* A place is its vector's number times this, plus its lane. */
    PLACES_A_VECTOR = 8 * sizeof(lane_marks),
    MARKS_AT_ONCE = sizeof(uint64_t) / sizeof(lane_marks),
    PLACES_AT_ONCE = 4
};

/* Or gcc gathers several small values into a vector before it stores them, which is slower. */
#define KEEP_STORES_APART() __asm__ volatile("" ::: "memory")

/* Returns how many places are marked. `vectors` is a multiple of MARKS_AT_ONCE, and the list needs
 * room for PLACES_AT_ONCE more. */
INLINE size_t list_places(const lane_marks *marks, size_t vectors, uint16_t *places)
{
    size_t count = 0;
    for (size_t first = 0; first < vectors; first += MARKS_AT_ONCE) {
        uint64_t bits;
        memcpy(&bits, marks + first, sizeof bits);
        /* A few at a time, whether or not there are so many, since a branch would be a guess. */
        uint16_t *next = places + count;
        count += (size_t)__builtin_popcountll(bits);
        do {
            UNROLLED_FOR (int i = 0; i < PLACES_AT_ONCE; i++) {
                *next++ = (uint16_t)(first * PLACES_A_VECTOR +
                                     (size_t)__builtin_ctzll(bits | UINT64_C(1) << 63));
                bits &= bits - 1;
                KEEP_STORES_APART();
            }
        } while (bits);
    }
    return count;
}

#endif
