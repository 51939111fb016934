/* Where each mode of interpolation reads along one axis, and with what weights. */
#ifndef TCEMU_OPS_RESAMPLE_FILTERS_H
#define TCEMU_OPS_RESAMPLE_FILTERS_H

#include "ops/resample/grid.h"

/* In the order in which the forward kernel adds them: nvcc rounds the second product of a sum, and
 * fuses the first. The gradient of a nearest mode has taps of its own, which are not transposed. */
void tcemu_interpolation_taps(const tcemu_interpolate_args *args, int axis, tcemu_taps *taps);

#endif
