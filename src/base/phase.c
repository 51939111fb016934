#include "base/phase.h"

#include "base/error.h"

#include <math.h>

bool tcemu_phase_report(void *phase, double fraction_done)
{
    const tcemu_phase *part = phase;
    return !part->progress ||
           part->progress(part->context,
                          fmin(part->start + part->length * fmin(fraction_done, 1), 1));
}

tcemu_status tcemu_phase_finish(tcemu_phase phase, tcemu_error *error)
{
    return tcemu_phase_report(&phase, 1) ? TCEMU_OK
                                         : TCEMU_FAIL(error, TCEMU_CANCELLED, "cancelled");
}
