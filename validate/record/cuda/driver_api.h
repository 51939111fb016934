/* What the recorder uses of CUDA's driver API, declared here so that it builds without the CUDA
 * Toolkit. tests/record/driver_api.c compares all of it with the toolkit's cuda.h. */
#ifndef TCEMU_RECORD_DRIVER_API_H
#define TCEMU_RECORD_DRIVER_API_H

#include <stddef.h>

typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;

/* These are enumerations in cuda.h. */
typedef unsigned driver_result;
typedef unsigned driver_attribute;
typedef unsigned driver_jit_option;

/* X(the prefix in cuda.h, name, value). Here each is DRIVER_name. */
#define DRIVER_CONSTANTS(X)                                                                        \
    X(CUDA_, SUCCESS, 0)                                                                           \
    X(CUDA_, ERROR_OUT_OF_MEMORY, 2)                                                               \
    X(CU_, DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                          \
    X(CU_, DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                          \
    X(CU_, JIT_ERROR_LOG_BUFFER, 5)                                                                \
    X(CU_, JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                                                     \
    X(CU_, STREAM_NON_BLOCKING, 1)

#define DRIVER_CONSTANT(prefix, name, value) DRIVER_##name = (value),
enum {
    DRIVER_CONSTANTS(DRIVER_CONSTANT)
};

/* X(name, what its symbol adds to the name, parameters...). Each returns a driver_result, and
 * CUDA 11's driver has them all. */
#define DRIVER_CALLS(X)                                                                            \
    X(cuInit, "", unsigned flags)                                                                  \
    X(cuGetErrorString, "", driver_result, const char **text)                                      \
    X(cuDriverGetVersion, "", int *version)                                                        \
    X(cuDeviceGet, "", CUdevice *, int ordinal)                                                    \
    X(cuDeviceGetName, "", char *name, int size, CUdevice)                                         \
    X(cuDeviceGetAttribute, "", int *value, driver_attribute, CUdevice)                            \
    X(cuDevicePrimaryCtxRetain, "", CUcontext *, CUdevice)                                         \
    X(cuDevicePrimaryCtxRelease, "_v2", CUdevice)                                                  \
    X(cuCtxSetCurrent, "", CUcontext)                                                              \
    X(cuModuleLoadDataEx, "", CUmodule *, const void *ptx, unsigned count, driver_jit_option *,    \
      void **values)                                                                               \
    X(cuModuleGetFunction, "", CUfunction *, CUmodule, const char *name)                           \
    X(cuModuleUnload, "", CUmodule)                                                                \
    X(cuStreamCreate, "", CUstream *, unsigned flags)                                              \
    X(cuStreamSynchronize, "", CUstream)                                                           \
    X(cuStreamDestroy, "_v2", CUstream)                                                            \
    X(cuMemAlloc, "_v2", CUdeviceptr *, size_t bytes)                                              \
    X(cuMemFree, "_v2", CUdeviceptr)                                                               \
    X(cuMemAllocHost, "_v2", void **memory, size_t bytes)                                          \
    X(cuMemFreeHost, "", void *memory)                                                             \
    X(cuMemcpyHtoDAsync, "_v2", CUdeviceptr to, const void *from, size_t bytes, CUstream)          \
    X(cuMemcpyDtoHAsync, "_v2", void *to, CUdeviceptr from, size_t bytes, CUstream)                \
    X(cuLaunchKernel, "", CUfunction, unsigned grid_x, unsigned grid_y, unsigned grid_z,           \
      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream,       \
      void **arguments, void **extra)

#endif
