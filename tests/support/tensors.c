#include "support/tensors.h"

#include "base/random.h"
#include "base/sizes.h"
#include "format/formats.h"
#include "ops/floats.h"

#include <string.h>

arena *arena_seeded(uint64_t seed)
{
    static arena only;
    only.random = seed;
    only.used = 0;
    return &only;
}

size_t arena_size(arena *from, size_t most)
{
    return 1 + (size_t)(tcemu_random_bits(&from->random) % most);
}

void *arena_take(arena *from, size_t bytes)
{
    char *taken = from->bytes + from->used;
    from->used += tcemu_round_up(bytes, 64);
    REQUIRE(from->used <= ARENA_BYTES, "the arena is full");
    return taken;
}

tcemu_tensor arena_tensor(arena *from, tcemu_format format, int rank, const size_t *shape,
                          bool channels_last)
{
    tcemu_tensor tensor = {.format = format, .rank = rank};
    size_t count = 1;
    for (int place = rank - 1; place >= 0; place--) {
        int axis = !channels_last || !place ? place : place == rank - 1 ? 1 : place + 1;
        tensor.shape[axis] = shape[axis];
        tensor.strides[axis] = (ptrdiff_t)count;
        count *= shape[axis];
    }
    tensor.data = arena_take(from, count * tcemu_format_bytes(format));
    for (size_t i = 0; i < count; i++)
        tcemu_store_float(tensor.data, (ptrdiff_t)i, format,
                          (float)arena_size(from, 1 << 22) * 0x1p-20F + (rank == 1 ? 1.0F : -1.0F));
    return tensor;
}

tcemu_tensor arena_vector(arena *from, tcemu_format format, size_t length)
{
    return arena_tensor(from, format, 1, &length, false);
}

void require_kernels_alike(arena *from, tcemu_status (*work)(const void *, const tcemu_context *),
                           const void *call)
{
    static char before[ARENA_BYTES], first[ARENA_BYTES];
    memcpy(before, from->bytes, from->used);
    for (size_t k = 0; tcemu_kernel_name(k); k++) {
        const tcemu_context context = {
            .size = sizeof context, (int)k + 1, .kernel = tcemu_kernel_name(k)};
        memcpy(from->bytes, before, from->used);
        REQUIRE_OK(work(call, &context));
        if (k == 0)
            memcpy(first, from->bytes, from->used);
        REQUIRE(!memcmp(first, from->bytes, from->used), "%s differs", context.kernel);
    }
    REQUIRE(memcmp(first, before, from->used) != 0, "nothing was written");
}

const tcemu_card *h100(void)
{
    static tcemu_card *card;
    if (!card)
        REQUIRE_OK(tcemu_card_create("h100", &card, &test_error));
    return card;
}
