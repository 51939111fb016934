#include "ops/convolution/kernel/vector/kernel.c" // NOLINT(bugprone-suspicious-include)

TCEMU_KERNEL_TABLE(kernels, tcemu_convolution_kernel, convolution_kernel);

const tcemu_convolution_kernel *tcemu_convolution_kernel_for(tcemu_isa isa)
{
    return kernels[isa];
}
