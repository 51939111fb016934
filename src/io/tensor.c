#include "io/tensor.h"

#include "base/error.h"
#include "format/formats.h"

#include <stdio.h>
#include <stdlib.h>

tcemu_status io_tensor_check_size(const io_tensor *tensor, tcemu_error *error)
{
    /* Zeros are left out, so that no product of some of the lengths overflows either. */
    ptrdiff_t bits = 64;
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->shape[axis] && __builtin_mul_overflow(bits, tensor->shape[axis], &bits))
            return TCEMU_FAIL(error, TCEMU_INVALID, "the shape %s is too large: its size overflows",
                              io_shape(tensor).text);
    return TCEMU_OK;
}

static size_t product(const io_tensor *tensor, int first_axis, int end_axis)
{
    size_t count = 1;
    for (int axis = first_axis; axis < end_axis; axis++)
        count *= tensor->shape[axis];
    return count;
}

size_t io_tensor_count(const io_tensor *tensor)
{
    return product(tensor, 0, tensor->rank);
}

tcemu_status io_tensor_allocate(io_tensor *tensor, tcemu_error *error)
{
    tensor->data = NULL;
    TCEMU_TRY(io_tensor_check_size(tensor, error));
    size_t size = io_tensor_count(tensor) * tensor->bytes;
    tensor->data = calloc(size ? size : 1, 1);
    if (!tensor->data)
        return TCEMU_FAIL(error, TCEMU_NO_MEMORY,
                          "out of memory: an array of shape %s takes %zu bytes",
                          io_shape(tensor).text, size);
    return TCEMU_OK;
}

tcemu_status io_tensor_create(io_tensor *tensor, tcemu_format format, int rank, const size_t *shape,
                              tcemu_error *error)
{
    *tensor = (io_tensor){.format = format, .bytes = tcemu_format_bytes(format), .rank = rank};
    for (int axis = 0; axis < rank; axis++)
        tensor->shape[axis] = shape[axis];
    return io_tensor_allocate(tensor, error);
}

void io_tensor_free(io_tensor *tensor)
{
    free(tensor->data);
    tensor->data = NULL;
}

void io_tensor_replace(io_tensor *tensor, io_tensor *replacement)
{
    free(tensor->data);
    *tensor = *replacement;
    replacement->data = NULL;
}

static tcemu_format format_of_size(size_t bytes)
{
    static const tcemu_format formats[] = {
        [1] = TCEMU_U8, [2] = TCEMU_F16, [4] = TCEMU_F32, [8] = TCEMU_F64};
    return formats[bytes];
}

uint64_t io_tensor_word(const io_tensor *tensor, size_t index)
{
    return tcemu_load_code(tensor->data, (ptrdiff_t)index, format_of_size(tensor->bytes));
}

static void store_word(io_tensor *tensor, size_t index, uint64_t word)
{
    tcemu_store_code(tensor->data, (ptrdiff_t)index, format_of_size(tensor->bytes), word);
}

tcemu_status io_tensor_resize(io_tensor *tensor, int axis, size_t length, uint64_t fill,
                              tcemu_error *error)
{
    if (length == tensor->shape[axis])
        return TCEMU_OK;
    io_tensor resized = *tensor;
    resized.shape[axis] = length;
    TCEMU_TRY(io_tensor_allocate(&resized, error));
    size_t old_run = product(tensor, axis, tensor->rank);
    size_t new_run = product(&resized, axis, tensor->rank);
    size_t runs = new_run ? product(tensor, 0, axis) : 0;
    for (size_t run = 0; run < runs; run++)
        for (size_t i = 0; i < new_run; i++)
            store_word(&resized, (run * new_run) + i,
                       i < old_run ? io_tensor_word(tensor, (run * old_run) + i) : fill);
    io_tensor_replace(tensor, &resized);
    return TCEMU_OK;
}

/* Replaces `tensor` with `result`, whose axes step through the old elements by `strides`. */
static tcemu_status gather(io_tensor *tensor, io_tensor *result, const size_t *strides,
                           tcemu_error *error)
{
    TCEMU_TRY(io_tensor_allocate(result, error));
    size_t position[IO_MAX_RANK] = {0};
    size_t source = 0;
    size_t count = io_tensor_count(result);
    for (size_t i = 0; i < count; i++) {
        store_word(result, i, io_tensor_word(tensor, source));
        for (int axis = result->rank - 1; axis >= 0; axis--) {
            source += strides[axis];
            if (++position[axis] < result->shape[axis])
                break;
            source -= position[axis] * strides[axis];
            position[axis] = 0;
        }
    }
    io_tensor_replace(tensor, result);
    return TCEMU_OK;
}

tcemu_status io_tensor_permute(io_tensor *tensor, const int *order, tcemu_error *error)
{
    io_tensor result = *tensor;
    size_t strides[IO_MAX_RANK] = {0};
    for (int axis = 0; axis < tensor->rank; axis++) {
        result.shape[axis] = tensor->shape[order[axis]];
        strides[axis] = product(tensor, order[axis] + 1, tensor->rank);
    }
    return gather(tensor, &result, strides, error);
}

tcemu_status io_tensor_transpose(io_tensor *tensor, tcemu_error *error)
{
    int rank = tensor->rank;
    if (rank < 2)
        return TCEMU_OK;
    int order[IO_MAX_RANK];
    for (int axis = 0; axis < rank - 2; axis++)
        order[axis] = axis;
    order[rank - 2] = rank - 1;
    order[rank - 1] = rank - 2;
    return io_tensor_permute(tensor, order, error);
}

static tcemu_output dense_layout(const io_tensor *tensor)
{
    int rank = tensor->rank;
    ptrdiff_t columns = rank > 0 ? (ptrdiff_t)tensor->shape[rank - 1] : 1;
    ptrdiff_t rows = rank > 1 ? (ptrdiff_t)tensor->shape[rank - 2] : 1;
    return (tcemu_output){tensor->data, tensor->format, columns, 1, rows * columns};
}

tcemu_matrix io_tensor_matrix(const io_tensor *tensor)
{
    tcemu_output dense = dense_layout(tensor);
    bool one_row = tensor->rank < 2 || tensor->shape[tensor->rank - 2] == 1;
    return (tcemu_matrix){.data = dense.data,
                          .format = dense.format,
                          .row_stride = one_row ? 0 : dense.row_stride,
                          .column_stride = dense.row_stride != 1,
                          .batch_stride =
                              product(tensor, 0, tensor->rank - 2) == 1 ? 0 : dense.batch_stride};
}

tcemu_output io_tensor_output(io_tensor *tensor)
{
    return dense_layout(tensor);
}

io_shape_text io_shape(const io_tensor *tensor)
{
    io_shape_text shape = {"["};
    size_t used = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        used += (size_t)snprintf(shape.text + used, sizeof shape.text - used, "%s%zu",
                                 axis ? ", " : "", tensor->shape[axis]);
    shape.text[used] = ']';
    return shape;
}
