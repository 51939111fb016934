/* AVX-512 F, BW and DQ. Included by simd.h. isa_avx2.h gives the contracts. */
#include <immintrin.h>

#define ISA(name) tcemu_avx512_##name
#define VECTOR_REGISTER "v"
#define VECTOR_REGISTERS 32

INLINE floats all_floats(float value)
{
    return (floats)_mm512_set1_ps(value);
}
INLINE doubles all_doubles(double value)
{
    return (doubles)_mm512_set1_pd(value);
}
INLINE bool any(ints mask)
{
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask) != 0;
}
INLINE uint32_t lane_bits(ints mask)
{
    return _mm512_movepi32_mask((__m512i)mask);
}
INLINE ints max_ints(ints x, ints y)
{
    return (ints)_mm512_max_epi32((__m512i)x, (__m512i)y);
}
INLINE ints min_ints(ints x, ints y)
{
    return (ints)_mm512_min_epi32((__m512i)x, (__m512i)y);
}
INLINE words max_words(words x, words y)
{
    return (words)_mm512_max_epu32((__m512i)x, (__m512i)y);
}
INLINE words min_words(words x, words y)
{
    return (words)_mm512_min_epu32((__m512i)x, (__m512i)y);
}

INLINE ints shift_down(ints x, ints places)
{
    return (ints)_mm512_srav_epi32((__m512i)x, (__m512i)places);
}
INLINE words max_bytes(words x, words y)
{
    return (words)_mm512_max_epu8((__m512i)x, (__m512i)y);
}
INLINE words subtract_bytes(words x, words y)
{
    return (words)_mm512_subs_epu8((__m512i)x, (__m512i)y);
}
INLINE words max_halves(words x, words y)
{
    return (words)_mm512_max_epu16((__m512i)x, (__m512i)y);
}
INLINE words min_halves(words x, words y)
{
    return (words)_mm512_min_epu16((__m512i)x, (__m512i)y);
}
INLINE words min_bytes(words x, words y)
{
    return (words)_mm512_min_epu8((__m512i)x, (__m512i)y);
}
INLINE words count_lesser_bytes(words counts, words x, words y)
{
    return (words)_mm512_mask_sub_epi8((__m512i)counts,
                                       _mm512_cmpgt_epi8_mask((__m512i)y, (__m512i)x),
                                       (__m512i)counts, _mm512_set1_epi8(-1));
}
INLINE words look_up_bytes(const uint8_t table[16], words indices)
{
    __m512i repeated = _mm512_broadcast_i32x4(_mm_loadu_si128((const void *)table));
    return (words)_mm512_shuffle_epi8(repeated, (__m512i)indices);
}
INLINE words clamp_to_bytes(const ints four[4])
{
    const ints order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    __m512i mixed = _mm512_packs_epi16(_mm512_packs_epi32((__m512i)four[0], (__m512i)four[1]),
                                       _mm512_packs_epi32((__m512i)four[2], (__m512i)four[3]));
    return (words)_mm512_permutexvar_epi32((__m512i)order, mixed);
}
INLINE words dot_byte_pairs(words x, words y)
{
    return (words)_mm512_maddubs_epi16((__m512i)x, (__m512i)y);
}
INLINE ints dot_half_pairs(words x, words y)
{
    return (ints)_mm512_madd_epi16((__m512i)x, (__m512i)y);
}
INLINE doubles max_doubles(doubles x, doubles y)
{
    return (doubles)_mm512_max_pd((__m512d)x, (__m512d)y);
}
INLINE doubles min_doubles(doubles x, doubles y)
{
    return (doubles)_mm512_min_pd((__m512d)x, (__m512d)y);
}
INLINE floats fma_floats(floats x, floats y, floats z)
{
    return (floats)_mm512_fmadd_ps((__m512)x, (__m512)y, (__m512)z);
}
INLINE doubles fma_doubles(doubles x, doubles y, doubles z)
{
    return (doubles)_mm512_fmadd_pd((__m512d)x, (__m512d)y, (__m512d)z);
}
INLINE floats sqrt_floats(floats x)
{
    return (floats)_mm512_sqrt_ps((__m512)x);
}
INLINE floats gather_floats(const float *values, ints indices)
{
    return (floats)_mm512_i32gather_ps((__m512i)indices, values, 4);
}
INLINE ints truncate_to_ints(floats x)
{
    return (ints)_mm512_cvttps_epi32((__m512)x);
}
INLINE floats nearest_floats(floats x)
{
    return (floats)_mm512_roundscale_ps((__m512)x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
INLINE floats truncate_floats(floats x)
{
    return (floats)_mm512_roundscale_ps((__m512)x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}
INLINE floats floor_floats(floats x)
{
    return (floats)_mm512_roundscale_ps((__m512)x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}
INLINE floats ceil_floats(floats x)
{
    return (floats)_mm512_roundscale_ps((__m512)x, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC);
}
INLINE doubles nearest_doubles(doubles x)
{
    return (doubles)_mm512_roundscale_pd((__m512d)x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
INLINE doubles truncate_doubles(doubles x)
{
    return (doubles)_mm512_roundscale_pd((__m512d)x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}
INLINE doubles floor_doubles(doubles x)
{
    return (doubles)_mm512_floor_pd((__m512d)x);
}
INLINE words load_bytes(const void *source)
{
    return (words)_mm512_cvtepu8_epi32(_mm_loadu_si128(source));
}
INLINE words load_halves(const void *source)
{
    return (words)_mm512_cvtepu16_epi32(_mm256_loadu_si256(source));
}
INLINE floats load_f16(const void *source)
{
    return (floats)_mm512_cvtph_ps(_mm256_loadu_si256(source));
}
INLINE doubles load_widened(const float *source)
{
    return (doubles)_mm512_cvtps_pd(_mm256_loadu_ps(source));
}

/* Permutations of 32 words each are several times quicker than a gather. */
INLINE words look_up(const uint32_t *table, int count, ints indices)
{
    __m512i found = _mm512_setzero_si512();
    UNROLLED_FOR (int first = 0; first < count; first += 32) {
        __m512i part =
            _mm512_permutex2var_epi32(_mm512_loadu_si512(table + first), (__m512i)indices,
                                      _mm512_loadu_si512(table + first + 16));
        found = _mm512_mask_mov_epi32(
            found, _mm512_cmpge_epi32_mask((__m512i)indices, _mm512_set1_epi32(first)), part);
    }
    return (words)found;
}
INLINE void store_halves(void *destination, words halves)
{
    _mm256_storeu_si256(destination, _mm512_cvtepi32_epi16((__m512i)halves));
}
INLINE void store_f16(void *destination, floats values)
{
    _mm256_storeu_si256(destination, _mm512_cvtps_ph((__m512)values, _MM_FROUND_TO_NEAREST_INT));
}
INLINE void store_narrowed(float *destination, doubles values)
{
    _mm256_storeu_ps(destination, _mm512_cvtpd_ps((__m512d)values));
}

INLINE words pick(words values, words lanes)
{
    return (words)_mm512_permutexvar_epi32((__m512i)lanes, (__m512i)values);
}

/* Row i shares a vector with row i + 4, and then each quarter is transposed by itself. */
INLINE void load_across(const uint32_t *const rows[LANES], size_t at, words across[8])
{
    __m512i quarters[2][4];
    UNROLLED_FOR (int group = 0; group < 2; group++) {
        __m512i joined[4];
        UNROLLED_FOR (int i = 0; i < 4; i++)
            joined[i] = _mm512_inserti64x4(
                _mm512_castsi256_si512(
                    _mm256_loadu_si256((const void *)(rows[8 * group + i] + at))),
                _mm256_loadu_si256((const void *)(rows[8 * group + i + 4] + at)), 1);
        __m512i low[2] = {_mm512_unpacklo_epi32(joined[0], joined[1]),
                          _mm512_unpacklo_epi32(joined[2], joined[3])};
        __m512i high[2] = {_mm512_unpackhi_epi32(joined[0], joined[1]),
                           _mm512_unpackhi_epi32(joined[2], joined[3])};
        quarters[group][0] = _mm512_unpacklo_epi64(low[0], low[1]);
        quarters[group][1] = _mm512_unpackhi_epi64(low[0], low[1]);
        quarters[group][2] = _mm512_unpacklo_epi64(high[0], high[1]);
        quarters[group][3] = _mm512_unpackhi_epi64(high[0], high[1]);
    }
    UNROLLED_FOR (int i = 0; i < 4; i++) {
        across[i] = (words)_mm512_shuffle_i32x4(quarters[0][i], quarters[1][i], 0x88);
        across[i + 4] = (words)_mm512_shuffle_i32x4(quarters[0][i], quarters[1][i], 0xDD);
    }
}

/* Whether add_pair_products runs on this CPU, and is quicker than two fused multiply-adds, which on
 * Intel's it is not. */
#define MAY_MULTIPLY_PAIRS 1
INLINE bool multiplies_pairs(void)
{
    return __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
}

/* Each word of x and y is two bf16 values. Adds their two products to `sums`, one after the other
 * and to nearest even, with subnormal operands and results flushed. In assembly, so that the
 * compiler is not told that every CPU with AVX-512 has the instruction. */
INLINE floats add_pair_products(floats sums, words x, words y)
{
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(x), "v"(y));
    return sums;
}

INLINE bool adds_half_pairs(void)
{
    return __builtin_cpu_supports("avx512vnni");
}
INLINE ints add_half_pairs(ints sums, words x, words y)
{
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(x), "v"(y));
    return sums;
}

/* Interleaving the upper half of the rows with the lower rotates an element's index by one bit, so
 * four rounds exchange row and column. */
INLINE void transpose(floats rows[LANES])
{
    const ints low = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    UNROLLED_FOR (int round = 0; round < 4; round++) {
        floats next[LANES];
        UNROLLED_FOR (int i = 0; i < LANES; i++)
            next[i] = (floats)_mm512_permutex2var_ps(
                (__m512)rows[i / 2], (__m512i)(low + i % 2 * 8), (__m512)rows[i / 2 + 8]);
        UNROLLED_FOR (int i = 0; i < LANES; i++)
            rows[i] = next[i];
    }
}
