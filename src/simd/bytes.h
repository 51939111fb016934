/* Vectors seen as bytes, in the instruction sets that have more than one lane. */
#ifndef TCEMU_SIMD_BYTES_H
#define TCEMU_SIMD_BYTES_H

#include "simd/simd.h"

typedef uint8_t bytes __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef int8_t signed_bytes __attribute__((vector_size(VECTOR_BYTES), may_alias));

INLINE words all_bytes(int byte)
{
    return all_words((uint8_t)byte * 0x01010101U);
}

INLINE words add_bytes(words x, words y)
{
    return (words)((bytes)x + (bytes)y);
}

INLINE ints byte_at(words four, size_t index)
{
    return (ints)(four >> (8 * index) & UINT8_MAX);
}

#endif
