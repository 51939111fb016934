/* The card interface on CUDA's driver API. The driver is loaded when a card is opened, so that the
 * program starts on machines without one, and it compiles each kernel's PTX for its own card. */
#include "base/error.h"
#include "format/formats.h"
#include "record/card.h"
#include "record/cuda/driver_api.h"
#include "record/cuda/pack.h"
#include "record/cuda/ptx.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define DECLARE(name, suffix, ...) driver_result (*(name))(__VA_ARGS__);
#define SYMBOL(name, suffix, ...) {#name suffix, offsetof(struct card, name)},

struct card {
    DRIVER_CALLS(DECLARE)
    CUdevice device;
    CUcontext context;
    struct card_instruction *instructions;
    struct card_info info;
};

struct card_kernel {
    struct card *card;
    struct card_instruction instruction;
    CUmodule module;
    CUfunction function;
    CUstream stream;
    /* a, b, c and d, one after another, in pinned host memory and on the device */
    unsigned char *host;
    CUdeviceptr device;
    size_t capacity;
};

#define FAIL(error, ...) (tcemu_error_set(error, __VA_ARGS__), false)

static bool check(const struct card *card, driver_result result, const char *what,
                  tcemu_error *error)
{
    if (result == DRIVER_SUCCESS)
        return true;
    const char *text = NULL;
    card->cuGetErrorString(result, &text);
    return FAIL(error, "%s: %s (CUDA error %d)", what, text ? text : "failed", (int)result);
}

#define CALL(name, ...) check(card, card->name(__VA_ARGS__), #name, error)

/* The library stays loaded: the driver's threads outlive its contexts. */
static bool load_driver(struct card *card, tcemu_error *error)
{
    static const struct {
        const char *name;
        size_t offset;
    } symbols[] = {DRIVER_CALLS(SYMBOL)};
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return FAIL(error, "no NVIDIA driver found (%s)", dlerror());
    for (size_t i = 0; i < TCEMU_COUNT(symbols); i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address)
            return FAIL(error, "the NVIDIA driver is too old: it lacks %s", symbols[i].name);
        memcpy((char *)card + symbols[i].offset, (void *)&address, sizeof address);
    }
    return true;
}

/* Only the management library knows the driver's own version. */
static void read_driver_version(char *version, unsigned size)
{
    int (*start)(void) = NULL;
    int (*get)(char *, unsigned) = NULL;
    int (*stop)(void) = NULL;
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    snprintf(version, size, "unknown");
    if (!library)
        return;
    *(void **)&start = dlsym(library, "nvmlInit_v2");
    *(void **)&get = dlsym(library, "nvmlSystemGetDriverVersion");
    *(void **)&stop = dlsym(library, "nvmlShutdown");
    if (start && get && stop && start() == 0) {
        get(version, size);
        stop();
    }
}

static bool identify(struct card *card, int ordinal, tcemu_error *error)
{
    struct card_info *info = &card->info;
    int major = 0;
    int minor = 0;
    int release = 0;
    if (!check(card, card->cuInit(0), "no NVIDIA GPU found", error) ||
        !check(card, card->cuDeviceGet(&card->device, ordinal), "no such GPU", error) ||
        !CALL(cuDeviceGetName, info->device, sizeof info->device, card->device) ||
        !CALL(cuDeviceGetAttribute, &major, DRIVER_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
              card->device) ||
        !CALL(cuDeviceGetAttribute, &minor, DRIVER_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
              card->device) ||
        !CALL(cuDriverGetVersion, &release))
        return false;
    info->sm = major * 10 + minor;
    snprintf(info->toolkit, sizeof info->toolkit, "%d.%d", release / 1000, release % 1000 / 10);
    read_driver_version(info->driver, sizeof info->driver);
    info->instructions = card->instructions =
        card_instructions_of(info->sm, &info->instruction_count);
    if (!card->instructions)
        return FAIL(error, "out of memory");
    if (info->instruction_count == 0)
        return FAIL(error, "%s (sm_%d) has no tensor cores", info->device, info->sm);
    return true;
}

tcemu_status card_open(int ordinal, struct card **opened, tcemu_error *error)
{
    struct card *card = *opened = calloc(1, sizeof *card);
    if (!card)
        return TCEMU_OUT_OF_MEMORY(error);
    if (load_driver(card, error) && identify(card, ordinal, error) &&
        CALL(cuDevicePrimaryCtxRetain, &card->context, card->device))
        return TCEMU_OK;
    card_close(card);
    *opened = NULL;
    return TCEMU_UNSUPPORTED;
}

void card_close(struct card *card)
{
    if (!card)
        return;
    if (card->context)
        card->cuDevicePrimaryCtxRelease(card->device);
    free(card->instructions);
    free(card);
}

const struct card_info *card_info(const struct card *card)
{
    return &card->info;
}

static bool compile(struct card_kernel *kernel, tcemu_error *error)
{
    struct card *card = kernel->card;
    char *ptx = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&ptx, &size);
    if (!out)
        return FAIL(error, "out of memory");
    ptx_write_header(out, card->info.sm, kernel->instruction.ptx_version);
    ptx_write_kernel(out, "tiles", &kernel->instruction);
    char log[256] = "";
    driver_jit_option options[] = {DRIVER_JIT_ERROR_LOG_BUFFER,
                                   DRIVER_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log}; // NOLINT(performance-no-int-to-ptr): CUDA's way
    driver_result result = fclose(out) != 0
                               ? DRIVER_ERROR_OUT_OF_MEMORY
                               : card->cuModuleLoadDataEx(&kernel->module, ptx, 2, options, values);
    free(ptx);
    char what[400];
    snprintf(what, sizeof what, "the CUDA %s driver cannot compile it%s%.*s", card->info.toolkit,
             *log ? ": " : "", (int)strcspn(log, "\n"), log);
    return check(card, result, what, error);
}

tcemu_status card_load(struct card *card, const struct card_instruction *instruction,
                       struct card_kernel **loaded, tcemu_error *error)
{
    struct card_kernel *kernel = *loaded = calloc(1, sizeof *kernel);
    if (!kernel)
        return TCEMU_OUT_OF_MEMORY(error);
    kernel->card = card;
    kernel->instruction = *instruction;
    if (CALL(cuCtxSetCurrent, card->context) && compile(kernel, error) &&
        CALL(cuModuleGetFunction, &kernel->function, kernel->module, "tiles") &&
        CALL(cuStreamCreate, &kernel->stream, DRIVER_STREAM_NON_BLOCKING))
        return TCEMU_OK;
    card_unload(kernel);
    *loaded = NULL;
    return TCEMU_UNSUPPORTED;
}

static void free_buffers(struct card_kernel *kernel)
{
    if (kernel->host)
        kernel->card->cuMemFreeHost(kernel->host);
    if (kernel->device)
        kernel->card->cuMemFree(kernel->device);
    kernel->host = NULL;
    kernel->device = 0;
    kernel->capacity = 0;
}

void card_unload(struct card_kernel *kernel)
{
    if (!kernel)
        return;
    struct card *card = kernel->card;
    card->cuCtxSetCurrent(card->context);
    free_buffers(kernel);
    if (kernel->stream)
        card->cuStreamDestroy(kernel->stream);
    if (kernel->module)
        card->cuModuleUnload(kernel->module);
    free(kernel);
}

static bool reserve(struct card_kernel *kernel, size_t bytes, tcemu_error *error)
{
    struct card *card = kernel->card;
    if (bytes <= kernel->capacity)
        return true;
    free_buffers(kernel);
    if (!CALL(cuMemAllocHost, (void **)&kernel->host, bytes) ||
        !CALL(cuMemAlloc, &kernel->device, bytes))
        return false;
    kernel->capacity = bytes;
    return true;
}

static size_t aligned(size_t bytes)
{
    return (bytes + 255) / 256 * 256;
}

static bool check_shape(const struct card_instruction *it, const struct card_tiles *tiles,
                        tcemu_error *error)
{
    if (!tiles->count || !tiles->m || !tiles->n || tiles->m % (size_t)it->m ||
        tiles->n % (size_t)it->n)
        return FAIL(error, "%s takes whole tiles of %d by %d", it->name, it->m, it->n);
    /* The kernels index in 32 bits, and a grid is at most 65535 blocks high. */
    if (tiles->n > UINT16_MAX || tiles->count > INT32_MAX / tiles->m / tiles->n)
        return FAIL(error, "too many results for one launch");
    return true;
}

tcemu_status card_run(struct card_kernel *kernel, const struct card_tiles *tiles,
                      tcemu_error *error)
{
    struct card *card = kernel->card;
    const struct card_instruction *it = &kernel->instruction;
    if (!check_shape(it, tiles, error))
        return TCEMU_INVALID;
    size_t rows = tiles->count * tiles->m;
    size_t c_bytes = rows * tiles->n * tcemu_format_bytes(it->c);
    size_t d_bytes = rows * tiles->n * tcemu_format_bytes(it->d);
    size_t b_at = aligned(rows * (size_t)pack_layout_a(it).bytes);
    size_t c_at = b_at + aligned(tiles->count * tiles->n * (size_t)pack_layout_b(it).bytes);
    size_t d_at = c_at + aligned(c_bytes);
    if (!CALL(cuCtxSetCurrent, card->context) || !reserve(kernel, d_at + d_bytes, error))
        return TCEMU_NO_MEMORY;
    if (!pack_a(it, tiles, kernel->host))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "%s needs %d zeros among every %d elements of a row of a", it->name,
                          it->sparse_group / 2, it->sparse_group);
    pack_b(it, tiles, kernel->host + b_at);
    memcpy(kernel->host + c_at, tiles->c, c_bytes);

    CUdeviceptr a = kernel->device;
    CUdeviceptr b = a + b_at;
    CUdeviceptr c = a + c_at;
    CUdeviceptr d = a + d_at;
    unsigned m = (unsigned)tiles->m;
    unsigned n = (unsigned)tiles->n;
    void *arguments[] = {&a, &b, &c, &d, &m, &n};
    if (!CALL(cuMemcpyHtoDAsync, a, kernel->host, d_at, kernel->stream) ||
        !CALL(cuLaunchKernel, kernel->function, (unsigned)rows / (unsigned)it->m,
              n / (unsigned)it->n, 1, (unsigned)ptx_block_threads(it), 1, 1, 0, kernel->stream,
              arguments, NULL) ||
        !CALL(cuMemcpyDtoHAsync, kernel->host + d_at, d, d_bytes, kernel->stream) ||
        !CALL(cuStreamSynchronize, kernel->stream))
        return TCEMU_IO_ERROR;
    memcpy(tiles->d, kernel->host + d_at, d_bytes);
    return TCEMU_OK;
}
