#include "ops/floats/vector/floats.h"

#include "base/sizes.h"

enum {
    /* Callers stop to compute between runs, and the CPU's own prefetching stops with them. */
    PREFETCHED_BYTES = 2048
};

static ptrdiff_t width_of(tcemu_format format)
{
    return format == TCEMU_F32 ? 4 : 2;
}

/* Steps are in bytes. The widths are constants, so that each copy is one move. */
static void copy_elements(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step,
                          ptrdiff_t count, tcemu_format format)
{
    for (ptrdiff_t i = 0; i < count; i++) {
        if (format == TCEMU_F32)
            memcpy(to + i * to_step, from + i * from_step, 4);
        else
            memcpy(to + i * to_step, from + i * from_step, 2);
    }
}

static void load(const void *source, tcemu_format format, ptrdiff_t stride, size_t count,
                 float *values)
{
    const ptrdiff_t width = width_of(format);
    size_t done = 0;
    for (; stride == 1 && count >= LANES && done < count; done += LANES) {
        done = tcemu_smaller(done, count - LANES); /* The last vector overlaps the one before. */
        const char *next = (const char *)source + done * width;
        __builtin_prefetch(next + PREFETCHED_BYTES);
        floats loaded = load_as_floats(next, format);
        memcpy(values + done, &loaded, sizeof loaded);
    }
    for (; done < count; done += LANES) {
        size_t part = tcemu_smaller(LANES, count - done);
        floats gathered = {0};
        copy_elements((char *)&gathered, width,
                      (const char *)source + (ptrdiff_t)done * stride * width, stride * width,
                      (ptrdiff_t)part, format);
        gathered = load_as_floats(&gathered, format);
        memcpy(values + done, &gathered, part * sizeof *values);
    }
}

static void store(const float *values, size_t count, void *destination, tcemu_format format,
                  ptrdiff_t stride)
{
    const ptrdiff_t width = width_of(format);
    size_t done = 0;
    for (; stride == 1 && count >= LANES && done < count; done += LANES) {
        done = tcemu_smaller(done, count - LANES);
        char *next = (char *)destination + done * width;
        __builtin_prefetch(next + PREFETCHED_BYTES, 1);
        store_as_cuda(next, load_floats(values + done), format);
    }
    for (; done < count; done += LANES) {
        size_t part = tcemu_smaller(LANES, count - done);
        floats codes = {0};
        memcpy(&codes, values + done, part * sizeof *values);
        store_as_cuda(&codes, codes, format);
        copy_elements((char *)destination + (ptrdiff_t)done * stride * width, stride * width,
                      (const char *)&codes, width, (ptrdiff_t)part, format);
    }
}

const tcemu_floats_kernel ISA(floats_kernel) = {load, store};
