/* NEON on AArch64. Included by simd.h. isa_avx2.h gives the contracts. */
#include <arm_neon.h>

#define ISA(name) tcemu_neon_##name
#define VECTOR_REGISTER "w"
#define VECTOR_REGISTERS 32

INLINE floats all_floats(float value)
{
    return (floats)vdupq_n_f32(value);
}
INLINE doubles all_doubles(double value)
{
    return (doubles)vdupq_n_f64(value);
}
INLINE bool any(ints mask)
{
    return vmaxvq_u32((uint32x4_t)mask) != 0;
}
INLINE uint32_t lane_bits(ints mask)
{
    return vaddvq_u32((uint32x4_t)(mask & (ints){1, 2, 4, 8}));
}
INLINE ints max_ints(ints x, ints y)
{
    return (ints)vmaxq_s32((int32x4_t)x, (int32x4_t)y);
}
INLINE ints min_ints(ints x, ints y)
{
    return (ints)vminq_s32((int32x4_t)x, (int32x4_t)y);
}
INLINE words max_words(words x, words y)
{
    return (words)vmaxq_u32((uint32x4_t)x, (uint32x4_t)y);
}
INLINE words min_words(words x, words y)
{
    return (words)vminq_u32((uint32x4_t)x, (uint32x4_t)y);
}

INLINE ints shift_down(ints x, ints places)
{
    return (ints)vshlq_s32((int32x4_t)x, vnegq_s32(vminq_s32((int32x4_t)places, vdupq_n_s32(31))));
}
INLINE words max_bytes(words x, words y)
{
    return (words)vmaxq_u8((uint8x16_t)x, (uint8x16_t)y);
}
INLINE words subtract_bytes(words x, words y)
{
    return (words)vqsubq_u8((uint8x16_t)x, (uint8x16_t)y);
}
INLINE words max_halves(words x, words y)
{
    return (words)vmaxq_u16((uint16x8_t)x, (uint16x8_t)y);
}
INLINE words min_halves(words x, words y)
{
    return (words)vminq_u16((uint16x8_t)x, (uint16x8_t)y);
}
INLINE words min_bytes(words x, words y)
{
    return (words)vminq_u8((uint8x16_t)x, (uint8x16_t)y);
}
INLINE words count_lesser_bytes(words counts, words x, words y)
{
    return (words)vsubq_u8((uint8x16_t)counts, vcltq_s8((int8x16_t)x, (int8x16_t)y));
}
INLINE words look_up_bytes(const uint8_t table[16], words indices)
{
    return (words)vqtbl1q_u8(vld1q_u8(table), (uint8x16_t)indices);
}
INLINE words clamp_to_bytes(const ints four[4])
{
    int16x8_t low = vqmovn_high_s32(vqmovn_s32((int32x4_t)four[0]), (int32x4_t)four[1]);
    int16x8_t high = vqmovn_high_s32(vqmovn_s32((int32x4_t)four[2]), (int32x4_t)four[3]);
    return (words)vqmovn_high_s16(vqmovn_s16(low), high);
}
INLINE words dot_byte_pairs(words x, words y)
{
    return (words)vpaddq_s16(vmull_s8(vget_low_s8((int8x16_t)x), vget_low_s8((int8x16_t)y)),
                             vmull_high_s8((int8x16_t)x, (int8x16_t)y));
}
INLINE ints dot_half_pairs(words x, words y)
{
    return (ints)vpaddq_s32(vmull_s16(vget_low_s16((int16x8_t)x), vget_low_s16((int16x8_t)y)),
                            vmull_high_s16((int16x8_t)x, (int16x8_t)y));
}
INLINE bool adds_half_pairs(void)
{
    return false;
}
INLINE ints add_half_pairs(ints sums, words x, words y)
{
    return sums + dot_half_pairs(x, y);
}
INLINE doubles max_doubles(doubles x, doubles y)
{
    return (doubles)vmaxq_f64((float64x2_t)x, (float64x2_t)y);
}
INLINE doubles min_doubles(doubles x, doubles y)
{
    return (doubles)vminq_f64((float64x2_t)x, (float64x2_t)y);
}
INLINE floats fma_floats(floats x, floats y, floats z)
{
    return (floats)vfmaq_f32((float32x4_t)z, (float32x4_t)x, (float32x4_t)y);
}
INLINE doubles fma_doubles(doubles x, doubles y, doubles z)
{
    return (doubles)vfmaq_f64((float64x2_t)z, (float64x2_t)x, (float64x2_t)y);
}
INLINE floats sqrt_floats(floats x)
{
    return (floats)vsqrtq_f32((float32x4_t)x);
}
INLINE floats gather_floats(const float *values, ints indices)
{
    return (floats){values[indices[0]], values[indices[1]], values[indices[2]], values[indices[3]]};
}
INLINE ints truncate_to_ints(floats x)
{
    return (ints)vcvtq_s32_f32((float32x4_t)x);
}
INLINE floats nearest_floats(floats x)
{
    return (floats)vrndnq_f32((float32x4_t)x);
}
INLINE floats truncate_floats(floats x)
{
    return (floats)vrndq_f32((float32x4_t)x);
}
INLINE floats floor_floats(floats x)
{
    return (floats)vrndmq_f32((float32x4_t)x);
}
INLINE floats ceil_floats(floats x)
{
    return (floats)vrndpq_f32((float32x4_t)x);
}
INLINE doubles nearest_doubles(doubles x)
{
    return (doubles)vrndnq_f64((float64x2_t)x);
}
INLINE doubles truncate_doubles(doubles x)
{
    return (doubles)vrndq_f64((float64x2_t)x);
}
INLINE doubles floor_doubles(doubles x)
{
    return (doubles)vrndmq_f64((float64x2_t)x);
}

INLINE words load_bytes(const void *source)
{
    uint32_t four;
    memcpy(&four, source, sizeof four);
    return (words)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(four))));
}

INLINE words load_halves(const void *source)
{
    return (words)vmovl_u16((uint16x4_t)vld1_u8(source));
}
INLINE floats load_f16(const void *source)
{
    return (floats)vcvt_f32_f16((float16x4_t)vld1_u8(source));
}
INLINE doubles load_widened(const float *source)
{
    return (doubles)vcvt_f64_f32(vld1_f32(source));
}
INLINE words look_up(const uint32_t *table, int count, ints indices)
{
    (void)count;
    return (words){table[indices[0]], table[indices[1]], table[indices[2]], table[indices[3]]};
}
INLINE void store_halves(void *destination, words halves)
{
    vst1_u8(destination, (uint8x8_t)vmovn_u32((uint32x4_t)halves));
}
INLINE void store_f16(void *destination, floats values)
{
    vst1_u8(destination, (uint8x8_t)vcvt_f16_f32((float32x4_t)values));
}
INLINE void store_narrowed(float *destination, doubles values)
{
    vst1_f32(destination, vcvt_f32_f64((float64x2_t)values));
}

INLINE void transpose(floats rows[LANES])
{
    float32x4x2_t even = vzipq_f32((float32x4_t)rows[0], (float32x4_t)rows[2]);
    float32x4x2_t odd = vzipq_f32((float32x4_t)rows[1], (float32x4_t)rows[3]);
    rows[0] = (floats)vzip1q_f32(even.val[0], odd.val[0]);
    rows[1] = (floats)vzip2q_f32(even.val[0], odd.val[0]);
    rows[2] = (floats)vzip1q_f32(even.val[1], odd.val[1]);
    rows[3] = (floats)vzip2q_f32(even.val[1], odd.val[1]);
}

INLINE words pick(words values, words lanes)
{
    return (words)vqtbl1q_u8((uint8x16_t)values, (uint8x16_t)(lanes * 0x04040404U + 0x03020100U));
}

INLINE void load_across(const uint32_t *const rows[LANES], size_t at, words across[8])
{
    UNROLLED_FOR (size_t half = 0; half < 8; half += LANES) {
        UNROLLED_FOR (size_t i = 0; i < LANES; i++)
            across[half + i] = (words)vld1q_u32(rows[i] + at + half);
        transpose((floats *)&across[half]);
    }
}
