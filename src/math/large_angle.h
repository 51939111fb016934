#ifndef TCEMU_MATH_LARGE_ANGLE_H
#define TCEMU_MATH_LARGE_ANGLE_H

#include <stdint.h>

/* What is left of a finite angle of at least 2 after the nearest count of right angles, as CUDA
 * finds it. Only the count's last two bits are right. */
float tcemu_reduce_large_angle(float angle, int32_t *right_angles);

#endif
