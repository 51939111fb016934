#include "ops/pointwise/walk.h"

#include "base/sizes.h"

#include <stdlib.h>
#include <string.h>

void tcemu_walk_order(const tcemu_tensor *result, int order[TCEMU_MAX_RANK])
{
    for (int axis = 0; axis < result->rank; axis++) {
        int at = axis;
        for (; at && llabs(result->strides[order[at - 1]]) > llabs(result->strides[axis]); at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
}

void tcemu_walk_begin(const tcemu_tensor *tensor, const int *order, tcemu_walk *walk)
{
    *walk = (tcemu_walk){tensor->data, tensor->format, 1, {1}, {1}};
    for (int i = 0; i < tensor->rank; i++) {
        size_t length = tensor->shape[order[i]];
        ptrdiff_t stride = tensor->strides[order[i]];
        int last = walk->axes - 1;
        if (length == 1)
            continue;
        if (stride == walk->strides[last] * (ptrdiff_t)walk->lengths[last]) {
            walk->lengths[last] *= length;
            continue;
        }
        last = walk->lengths[last] == 1 ? last : walk->axes++;
        walk->lengths[last] = length;
        walk->strides[last] = stride;
    }
}

char *tcemu_walk_address(const tcemu_walk *walk, size_t place)
{
    ptrdiff_t offset = 0;
    for (int axis = 0; axis < walk->axes - 1; axis++) {
        offset += (ptrdiff_t)(place % walk->lengths[axis]) * walk->strides[axis];
        place /= walk->lengths[axis];
    }
    offset += (ptrdiff_t)place * walk->strides[walk->axes - 1];
    return walk->data + offset * (walk->format == TCEMU_F32 ? 4 : 2);
}

size_t tcemu_walk_rest_of_row(const tcemu_walk *walk, size_t place, size_t most)
{
    return walk->axes == 1 ? most
                           : tcemu_smaller(most, walk->lengths[0] - place % walk->lengths[0]);
}

void tcemu_walk_load(const tcemu_walk *walk, const tcemu_floats_kernel *kernel, size_t place,
                     size_t count, float *values)
{
    for (size_t done = 0, part; done < count; done += part) {
        const char *row = tcemu_walk_address(walk, place + done);
        part = tcemu_walk_rest_of_row(walk, place + done, count - done);
        if (walk->strides[0]) {
            kernel->load(row, walk->format, walk->strides[0], part, values + done);
            continue;
        }
        float repeated = tcemu_load_float(row, 0, walk->format);
        for (size_t i = 0; i < part; i++)
            values[done + i] = repeated;
    }
}

void tcemu_walk_store(const tcemu_walk *walk, const tcemu_floats_kernel *kernel, size_t place,
                      size_t count, const float *values)
{
    for (size_t done = 0, part; done < count; done += part) {
        part = tcemu_walk_rest_of_row(walk, place + done, count - done);
        kernel->store(values + done, part, tcemu_walk_address(walk, place + done), walk->format,
                      walk->strides[0]);
    }
}

void tcemu_walk_look_up(const tcemu_walk *input, const uint16_t *table, size_t place, size_t count,
                        const tcemu_walk *result)
{
    const ptrdiff_t from_step = input->strides[0] * (ptrdiff_t)sizeof *table;
    const ptrdiff_t to_step = result->strides[0] * (ptrdiff_t)sizeof *table;
    for (size_t end = place + count, part; place < end; place += part) {
        const char *from = tcemu_walk_address(input, place);
        char *to = tcemu_walk_address(result, place);
        part = tcemu_walk_rest_of_row(result, place,
                                      tcemu_walk_rest_of_row(input, place, end - place));
#pragma GCC unroll 8
        for (ptrdiff_t i = 0; i < (ptrdiff_t)part; i++) {
            uint16_t code;
            memcpy(&code, from + i * from_step, sizeof code);
            memcpy(to + i * to_step, &table[code], sizeof code);
        }
    }
}

void tcemu_walk_look_up_floats(const tcemu_walk *input, const float *table, size_t place,
                               size_t count, float *values)
{
    const ptrdiff_t step = input->strides[0] * (ptrdiff_t)sizeof(uint16_t);
    for (size_t end = place + count, part; place < end; place += part, values += part) {
        const char *from = tcemu_walk_address(input, place);
        part = tcemu_walk_rest_of_row(input, place, end - place);
#pragma GCC unroll 8
        for (ptrdiff_t i = 0; i < (ptrdiff_t)part; i++) {
            uint16_t code;
            memcpy(&code, from + i * step, sizeof code);
            values[i] = table[code];
        }
    }
}
