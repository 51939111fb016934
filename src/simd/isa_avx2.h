/* AVX2, with FMA and F16C. Included by simd.h. The other two sets follow this one's contracts. */
#include <immintrin.h>

#define ISA(name) tcemu_avx2_##name
#define VECTOR_REGISTER "x"
#define VECTOR_REGISTERS 16

INLINE floats all_floats(float value)
{
    return (floats)_mm256_set1_ps(value);
}
INLINE doubles all_doubles(double value)
{
    return (doubles)_mm256_set1_pd(value);
}
INLINE bool any(ints mask)
{
    return !_mm256_testz_si256((__m256i)mask, (__m256i)mask);
}
/* Bit i is set if lane i of the mask is. */
INLINE uint32_t lane_bits(ints mask)
{
    return (uint32_t)_mm256_movemask_ps((__m256)mask);
}

INLINE ints max_ints(ints x, ints y)
{
    return (ints)_mm256_max_epi32((__m256i)x, (__m256i)y);
}
INLINE ints min_ints(ints x, ints y)
{
    return (ints)_mm256_min_epi32((__m256i)x, (__m256i)y);
}
INLINE words max_words(words x, words y)
{
    return (words)_mm256_max_epu32((__m256i)x, (__m256i)y);
}
INLINE words min_words(words x, words y)
{
    return (words)_mm256_min_epu32((__m256i)x, (__m256i)y);
}

/* Rounds down. `places` is not negative, and may be 32 or more. */
INLINE ints shift_down(ints x, ints places)
{
    return (ints)_mm256_srav_epi32((__m256i)x, (__m256i)places);
}

/* On each unsigned byte. The difference stops at 0. */
INLINE words max_bytes(words x, words y)
{
    return (words)_mm256_max_epu8((__m256i)x, (__m256i)y);
}
INLINE words subtract_bytes(words x, words y)
{
    return (words)_mm256_subs_epu8((__m256i)x, (__m256i)y);
}

/* On each unsigned half of a word. */
INLINE words max_halves(words x, words y)
{
    return (words)_mm256_max_epu16((__m256i)x, (__m256i)y);
}
INLINE words min_halves(words x, words y)
{
    return (words)_mm256_min_epu16((__m256i)x, (__m256i)y);
}
INLINE words min_bytes(words x, words y)
{
    return (words)_mm256_min_epu8((__m256i)x, (__m256i)y);
}

/* Adds 1 to each byte of `counts` where x's is below y's, both being signed. */
INLINE words count_lesser_bytes(words counts, words x, words y)
{
    return (words)_mm256_sub_epi8((__m256i)counts, _mm256_cmpgt_epi8((__m256i)y, (__m256i)x));
}

/* For each byte, which is below 16. */
INLINE words look_up_bytes(const uint8_t table[16], words indices)
{
    __m256i repeated = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table));
    return (words)_mm256_shuffle_epi8(repeated, (__m256i)indices);
}

/* The lanes of four vectors, in order, each clamped to a signed byte. */
INLINE words clamp_to_bytes(const ints four[4])
{
    __m256i mixed = _mm256_packs_epi16(_mm256_packs_epi32((__m256i)four[0], (__m256i)four[1]),
                                       _mm256_packs_epi32((__m256i)four[2], (__m256i)four[3]));
    return (words)_mm256_permutevar8x32_epi32(mixed, (__m256i)(ints){0, 4, 1, 5, 2, 6, 3, 7});
}

/* The signed products of two neighbours, summed in a lane twice as wide. No byte of x is negative.
 */
INLINE words dot_byte_pairs(words x, words y)
{
    return (words)_mm256_maddubs_epi16((__m256i)x, (__m256i)y);
}
INLINE ints dot_half_pairs(words x, words y)
{
    return (ints)_mm256_madd_epi16((__m256i)x, (__m256i)y);
}

/* sums + dot_half_pairs(x, y). It may be called only if adds_half_pairs(), which says that it runs
 * on this CPU and is quicker than two fused multiply-adds. */
INLINE bool adds_half_pairs(void)
{
    return true;
}
INLINE ints add_half_pairs(ints sums, words x, words y)
{
    return sums + dot_half_pairs(x, y);
}

/* Any value if there is a NaN. */
INLINE doubles max_doubles(doubles x, doubles y)
{
    return (doubles)_mm256_max_pd((__m256d)x, (__m256d)y);
}
INLINE doubles min_doubles(doubles x, doubles y)
{
    return (doubles)_mm256_min_pd((__m256d)x, (__m256d)y);
}

/* x y + z, rounded once. */
INLINE floats fma_floats(floats x, floats y, floats z)
{
    return (floats)_mm256_fmadd_ps((__m256)x, (__m256)y, (__m256)z);
}
INLINE doubles fma_doubles(doubles x, doubles y, doubles z)
{
    return (doubles)_mm256_fmadd_pd((__m256d)x, (__m256d)y, (__m256d)z);
}

INLINE floats sqrt_floats(floats x)
{
    return (floats)_mm256_sqrt_ps((__m256)x);
}
INLINE floats gather_floats(const float *values, ints indices)
{
    return (floats)_mm256_i32gather_ps(values, (__m256i)indices, 4);
}

/* Any value if it is out of range. */
INLINE ints truncate_to_ints(floats x)
{
    return (ints)_mm256_cvttps_epi32((__m256)x);
}

/* To integral values, whatever the rounding mode. */
INLINE floats nearest_floats(floats x)
{
    return (floats)_mm256_round_ps((__m256)x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
INLINE floats truncate_floats(floats x)
{
    return (floats)_mm256_round_ps((__m256)x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}
INLINE floats floor_floats(floats x)
{
    return (floats)_mm256_floor_ps((__m256)x);
}
INLINE floats ceil_floats(floats x)
{
    return (floats)_mm256_ceil_ps((__m256)x);
}
INLINE doubles nearest_doubles(doubles x)
{
    return (doubles)_mm256_round_pd((__m256d)x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
INLINE doubles truncate_doubles(doubles x)
{
    return (doubles)_mm256_round_pd((__m256d)x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}
INLINE doubles floor_doubles(doubles x)
{
    return (doubles)_mm256_floor_pd((__m256d)x);
}

/* Loads and stores need no alignment. */
INLINE words load_bytes(const void *source)
{
    return (words)_mm256_cvtepu8_epi32(_mm_loadl_epi64(source));
}
INLINE words load_halves(const void *source)
{
    return (words)_mm256_cvtepu16_epi32(_mm_loadu_si128(source));
}
INLINE floats load_f16(const void *source)
{
    return (floats)_mm256_cvtph_ps(_mm_loadu_si128(source));
}
INLINE doubles load_widened(const float *source)
{
    return (doubles)_mm256_cvtps_pd(_mm_loadu_ps(source));
}

/* In a table of 64 or 128 words. */
INLINE words look_up(const uint32_t *table, int count, ints indices)
{
    (void)count;
    return (words)_mm256_i32gather_epi32((const int *)table, (__m256i)indices, 4);
}

INLINE void store_halves(void *destination, words halves)
{
    __m256i bits = (__m256i)halves;
    _mm_storeu_si128(destination, _mm_packus_epi32(_mm256_castsi256_si128(bits),
                                                   _mm256_extracti128_si256(bits, 1)));
}

/* These two round to nearest even in the default environment. */
INLINE void store_f16(void *destination, floats values)
{
    _mm_storeu_si128(destination, _mm256_cvtps_ph((__m256)values, _MM_FROUND_TO_NEAREST_INT));
}
INLINE void store_narrowed(float *destination, doubles values)
{
    _mm_storeu_ps(destination, _mm256_cvtpd_ps((__m256d)values));
}

/* Lane i gets the lane of `values` that lanes[i] names. */
INLINE words pick(words values, words lanes)
{
    return (words)_mm256_permutevar8x32_epi32((__m256i)values, (__m256i)lanes);
}

/* Lane i of across[j] gets word `at` + j of rows[i]. */
INLINE void load_across(const uint32_t *const rows[LANES], size_t at, words across[8])
{
    UNROLLED_FOR (size_t half = 0; half < 8; half += 4) {
        __m256i joined[4];
        UNROLLED_FOR (int i = 0; i < 4; i++)
            joined[i] = _mm256_loadu2_m128i((const void *)(rows[i + 4] + at + half),
                                            (const void *)(rows[i] + at + half));
        __m256i low[2] = {_mm256_unpacklo_epi32(joined[0], joined[1]),
                          _mm256_unpacklo_epi32(joined[2], joined[3])};
        __m256i high[2] = {_mm256_unpackhi_epi32(joined[0], joined[1]),
                           _mm256_unpackhi_epi32(joined[2], joined[3])};
        across[half] = (words)_mm256_unpacklo_epi64(low[0], low[1]);
        across[half + 1] = (words)_mm256_unpackhi_epi64(low[0], low[1]);
        across[half + 2] = (words)_mm256_unpacklo_epi64(high[0], high[1]);
        across[half + 3] = (words)_mm256_unpackhi_epi64(high[0], high[1]);
    }
}

INLINE void transpose(floats rows[LANES])
{
    __m256 pairs[LANES];
    __m256 quads[LANES];
    UNROLLED_FOR (int i = 0; i < LANES; i += 2) {
        pairs[i] = _mm256_unpacklo_ps((__m256)rows[i], (__m256)rows[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_ps((__m256)rows[i], (__m256)rows[i + 1]);
    }
    UNROLLED_FOR (int i = 0; i < LANES; i += 4) {
        quads[i] = _mm256_shuffle_ps(pairs[i], pairs[i + 2], 0x44);
        quads[i + 1] = _mm256_shuffle_ps(pairs[i], pairs[i + 2], 0xEE);
        quads[i + 2] = _mm256_shuffle_ps(pairs[i + 1], pairs[i + 3], 0x44);
        quads[i + 3] = _mm256_shuffle_ps(pairs[i + 1], pairs[i + 3], 0xEE);
    }
    UNROLLED_FOR (int i = 0; i < 4; i++) {
        rows[i] = (floats)_mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
        rows[i + 4] = (floats)_mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
    }
}
