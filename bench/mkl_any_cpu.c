/* PyTorch's f32 products run on MKL, which keeps its fastest code for Intel's CPUs. Preloaded, this
 * answers MKL's question about the maker, so that the baseline is at its best on AMD's too. */
__attribute__((visibility("default"))) int mkl_serv_intel_cpu_true(void);

int mkl_serv_intel_cpu_true(void)
{
    return 1;
}
