/* A libcuda.so.1 whose one card is a model, for testing the recorder without a GPU.
 *
 * MOCK_SM is its compute capability, or 0 for a driver without a card. It computes as the model
 * MOCK_MODEL does, with the parameter MOCK_KEY, if any, set to MOCK_VALUE. It fails to compile the
 * instructions that the model lacks. MOCK_NAME, if it is set, is the card's name. */
#include "format/formats.h"
#include "record/cuda/pack.h"
#include "record/emulate.h"
#include "record/tiles.h"

#include <stdio.h>
#include <stdlib.h>
#include <tcemu/model.h>

#define CALL __attribute__((visibility("default"))) int
#define DOES_NOTHING(name)                                                                         \
    CALL name(void)                                                                                \
    {                                                                                              \
        return 0;                                                                                  \
    }

enum {
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_PTX = 218,
    LAUNCH_FAILED = 719,
    CAPABILITY_MAJOR = 75
};

struct module {
    struct card_instruction it;
    tcemu_unit *unit;
};

static int mock_sm(void)
{
    const char *text = getenv("MOCK_SM");
    return text ? (int)strtol(text, NULL, 10) : 0;
}

DOES_NOTHING(cuDevicePrimaryCtxRetain)
DOES_NOTHING(cuDevicePrimaryCtxRelease_v2)
DOES_NOTHING(cuCtxSetCurrent)
DOES_NOTHING(cuStreamCreate)
DOES_NOTHING(cuStreamSynchronize)
DOES_NOTHING(cuStreamDestroy_v2)

CALL cuInit(void)
{
    return mock_sm() ? 0 : NO_DEVICE;
}

CALL cuGetErrorString(int result, const char **text)
{
    *text = result == NO_DEVICE ? "no CUDA-capable device is detected" : "mock failure";
    return 0;
}

CALL cuDriverGetVersion(int *version)
{
    *version = 12040;
    return 0;
}

CALL cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return ordinal ? INVALID_DEVICE : 0;
}

CALL cuDeviceGetName(char *name, int size)
{
    const char *given = getenv("MOCK_NAME");
    snprintf(name, (size_t)size, "%s", given ? given : "Mock GPU");
    return 0;
}

CALL cuDeviceGetAttribute(int *value, int attribute)
{
    *value = attribute == CAPABILITY_MAJOR ? mock_sm() / 10 : mock_sm() % 10;
    return 0;
}

static bool describe(struct module *module, const char *name)
{
    size_t count = 0;
    struct card_instruction *list = card_instructions_of(mock_sm(), &count);
    for (size_t i = 0; list && i < count; i++) {
        if (strcmp(list[i].name, name) == 0)
            module->it = list[i];
    }
    free(list);
    const tcemu_model *model = NULL;
    const tcemu_instruction *entry = NULL;
    const char *key = getenv("MOCK_KEY");
    return !tcemu_model_find(getenv("MOCK_MODEL"), &model, NULL) &&
           !tcemu_instruction_find(model, name, 0, 0, 0, &entry, NULL) &&
           !tcemu_unit_create(entry->unit, &module->unit, NULL) &&
           !(key && tcemu_unit_set(module->unit, key, getenv("MOCK_VALUE"), NULL));
}

CALL cuModuleUnload(struct module *module)
{
    tcemu_unit_free(module->unit);
    free(module);
    return 0;
}

/* A kernel's PTX names its instruction in a comment. */
CALL cuModuleLoadDataEx(struct module **loaded, const char *ptx)
{
    char name[80];
    struct module *module = calloc(1, sizeof *module);
    if (!module)
        return INVALID_PTX;
    if (sscanf(strstr(ptx, "// "), "// %79s", name) != 1 || !describe(module, name)) {
        cuModuleUnload(module);
        return INVALID_PTX;
    }
    *loaded = module;
    return 0;
}

CALL cuModuleGetFunction(struct module **function, struct module *module)
{
    *function = module;
    return 0;
}

CALL cuMemAlloc_v2(void **memory, size_t bytes)
{
    *memory = malloc(bytes);
    return !*memory;
}

CALL cuMemFree_v2(void *memory)
{
    free(memory);
    return 0;
}

CALL cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
    return 0;
}

CALL cuMemAllocHost_v2(void **, size_t) __attribute__((alias("cuMemAlloc_v2")));
CALL cuMemFreeHost(void *) __attribute__((alias("cuMemFree_v2")));
CALL cuMemcpyDtoHAsync_v2(void *, const void *, size_t)
    __attribute__((alias("cuMemcpyHtoDAsync_v2")));

static uint64_t element(const struct card_instruction *it, const unsigned char *record,
                        tcemu_format format, int index)
{
    int bits = card_register_bits(it, format);
    if (bits > 8)
        return tcemu_load_code(record, index, format);
    unsigned code = record[index * bits / 8] >> (index * bits % 8) & ((1U << bits) - 1);
    return bits == 8 && format == TCEMU_E2M1 ? code >> 2 : code;
}

/* Where along k the metadata puts a row's stored element. */
static int position(const struct card_instruction *it, const unsigned char *metadata, int stored)
{
    int group = it->sparse_group;
    if (!group)
        return stored;
    int number = stored / (group / 2);
    int within = stored % (group / 2);
    int nibble = metadata[number / 2] >> (number % 2 * 4) & 15;
    if (group == 2)
        return 2 * number + (nibble == 0xE);
    int width = group / 4;
    return group * number + (nibble >> (within / width * 2) & 3) * width + within % width;
}

static void unpack(const struct card_instruction *it, const unsigned char *a,
                   const unsigned char *b, const struct card_tiles *tiles)
{
    struct record_layout a_record = pack_layout_a(it);
    struct record_layout b_record = pack_layout_b(it);
    ptrdiff_t n = (ptrdiff_t)tiles->n;
    ptrdiff_t blocks = it->scale_blocks;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)(tiles->count * tiles->m);
         row++, a += a_record.bytes) {
        const unsigned char *extras = a + a_record.element_bytes;
        for (int i = 0; i < (it->sparse_group ? it->k / 2 : it->k); i++)
            tcemu_store_code(tiles->a, row * it->k + position(it, extras + RECORD_METADATA, i),
                             it->a, element(it, a, it->a, i));
        for (int i = 0; i < blocks; i++)
            tcemu_store_code(tiles->scale_a, row * blocks + i, it->scale,
                             extras[RECORD_SCALES + i]);
    }
    for (ptrdiff_t j = 0; j < (ptrdiff_t)tiles->count * n; j++, b += b_record.bytes) {
        for (int i = 0; i < it->k; i++)
            tcemu_store_code(tiles->b, (j / n * it->k + i) * n + j % n, it->b,
                             element(it, b, it->b, i));
        for (int i = 0; i < blocks; i++)
            tcemu_store_code(tiles->scale_b, (j / n * blocks + i) * n + j % n, it->scale,
                             b[b_record.element_bytes + RECORD_SCALES + i]);
    }
}

CALL cuLaunchKernel(const struct module *module, unsigned x, unsigned y, unsigned z,
                    unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared,
                    void *stream, void **arguments)
{
    const struct card_instruction *it = &module->it;
    size_t m = *(unsigned *)arguments[4];
    size_t n = *(unsigned *)arguments[5];
    struct card_tiles tiles;
    (void)stream;
    if ((size_t)y * (size_t)it->n != n || z * threads_y * threads_z != 1 || threads % 32 ||
        shared || !tiles_allocate(&tiles, it, (size_t)x * (size_t)it->m / m, m, n))
        return LAUNCH_FAILED;
    unpack(it, *(unsigned char **)arguments[0], *(unsigned char **)arguments[1], &tiles);
    memcpy(tiles.c, *(void **)arguments[2], tiles.count * m * n * tcemu_format_bytes(it->c));
    tcemu_status status = tiles_emulate(&tiles, it, module->unit, *(void **)arguments[3], NULL);
    tiles_free(&tiles);
    return status ? LAUNCH_FAILED : 0;
}
