#include "base/phase.h"

#include <math.h>

bool tcemu_phase_report(void *phase, double fraction_done)
{
    const tcemu_phase *part = phase;
    return !part->progress ||
           part->progress(part->context, fmin(part->start + part->length * fraction_done, 1));
}
