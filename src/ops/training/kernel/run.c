#include "ops/training/kernel/kernel.h"

TCEMU_KERNEL_TABLE(table, tcemu_training_kernel, training_kernel);

tcemu_status tcemu_training_run(const tcemu_job *job, tcemu_training_kernels *kernels,
                                const tcemu_context *context, tcemu_error *error)
{
    tcemu_run run;
    TCEMU_TRY(tcemu_run_begin(&run, context, error));
    tcemu_isa isa;
    tcemu_status status = tcemu_isa_find(run.context.kernel, &isa, error);
    if (status == TCEMU_OK) {
        *kernels = (tcemu_training_kernels){table[isa], tcemu_floats_for(isa)};
        status = tcemu_run_job(&run, job, run.whole, NULL, error);
    }
    return tcemu_run_end(&run, status);
}
