/* A product as PyTorch hands it to cuBLAS. */
#ifndef TCEMU_SELECT_CUBLAS_CALL_H
#define TCEMU_SELECT_CUBLAS_CALL_H

#include "select/cublas/search.h"

#include <tcemu/library.h>

/* Copies a caller's options, or for NULL, PyTorch's defaults. */
tcemu_status tcemu_read_library_options(const tcemu_library_options *given,
                                        tcemu_library_options *own, tcemu_error *error);

/* `format` is the one in which A is multiplied. Returns NULL if the recorder could have made the
 * same call, and otherwise says what differs. */
const char *tcemu_describe_call(const tcemu_gemm_args *args, const tcemu_library_options *options,
                                tcemu_format format, bool ignores_gaps, tcemu_call *call);

/* The other way round: the arguments, without data, of a call on fresh tensors. */
tcemu_status tcemu_make_call(const tcemu_call_kind *kind, const uint32_t sizes[TCEMU_SIZES],
                             tcemu_gemm_args *args, tcemu_library_options *options,
                             tcemu_error *error);

/* Where cuBLAS has no bias for it, PyTorch passes the bias as C. */
static inline bool tcemu_bias_goes_as_c(const tcemu_gemm_args *args)
{
    return args->batch > 1 || args->n == 1 || args->k == 1;
}

#endif
