/* The special-function unit interpolates: the top bits of its argument pick a row of coefficients,
 * and the 17 bits u below them give C0 2^a + C1 u + C2 Q(u) 2^c + bias, where Q is a truncated
 * square. The structure is Oberman and Siu's (ARITH 2005). */
#ifndef TCEMU_MATH_SFU_TABLES_H
#define TCEMU_MATH_SFU_TABLES_H

#include <stdint.h>

/* Each function has C0 for every row, and then C1 and C2 in one word. These two are magnitudes,
 * since the function fixes their signs. */
#define SFU_C2_BITS 12
extern const uint32_t tcemu_rcp_coefficients[2][128];
extern const uint32_t tcemu_rsqrt_coefficients[2][128];
extern const uint32_t tcemu_sqrt_coefficients[2][128];
extern const uint32_t tcemu_ex2_coefficients[2][64];
extern const uint32_t tcemu_lg2_coefficients[2][64];
extern const uint32_t tcemu_sin_coefficients[2][64];

/* Its C1 and C2 are too wide to share a word. */
extern const uint32_t tcemu_tanh_coefficients[3][51];

#endif
