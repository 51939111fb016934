#include "ops/tensor.h"

#include "format/formats.h"

tcemu_status tcemu_tensor_make_dense(tcemu_tensor *tensor, tcemu_error *error)
{
    ptrdiff_t count = 1;
    ptrdiff_t bytes = 0;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        tensor->strides[axis] = count;
        if (__builtin_mul_overflow(count, tensor->shape[axis] ? tensor->shape[axis] : 1, &count) ||
            __builtin_mul_overflow(count, sizeof(double), &bytes))
            return TCEMU_FAIL(error, TCEMU_INVALID, "%s has shape %s, which is too large",
                              tensor->name, tcemu_tensor_shape(tensor).text);
    }
    return TCEMU_OK;
}

tcemu_status tcemu_tensor_read(tcemu_tensor *tensor, const char *name, tcemu_error *error)
{
    tensor->name = tensor->name ? tensor->name : name;
    if (!tensor->format && !tensor->data) {
        *tensor = (tcemu_tensor){.name = tensor->name};
        return TCEMU_OK;
    }
    if (!tcemu_format_describe(tensor->format))
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s has no valid format (%d)", tensor->name,
                          (int)tensor->format);
    if (tensor->rank < 0 || tensor->rank > TCEMU_MAX_RANK)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s has %d dimensions, and the limit is %d",
                          tensor->name, tensor->rank, TCEMU_MAX_RANK);
    tcemu_tensor dense = *tensor;
    TCEMU_TRY(tcemu_tensor_make_dense(&dense, error));
    bool any_given = false;
    int left_out = -1;
    for (int axis = 0; axis < tensor->rank; axis++) {
        any_given = any_given || tensor->strides[axis];
        left_out = !tensor->strides[axis] && tensor->shape[axis] > 1 ? axis : left_out;
    }
    if (!tensor->zero_strides_repeat && any_given && left_out >= 0)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "%s has no stride for axis %d: give it, or set zero_strides_repeat",
                          tensor->name, left_out);
    if (!tensor->zero_strides_repeat && !any_given)
        *tensor = dense;
    tensor->zero_strides_repeat = true;
    return TCEMU_OK;
}

size_t tcemu_tensor_count(const tcemu_tensor *tensor, int axes)
{
    size_t count = 1;
    for (int axis = 0; axis < axes; axis++)
        count *= tensor->shape[axis];
    return count;
}

char *tcemu_tensor_slice(const tcemu_tensor *tensor, int axes, size_t index)
{
    ptrdiff_t offset = 0;
    for (int axis = axes - 1; axis >= 0 && index; axis--) {
        offset += (ptrdiff_t)(index % tensor->shape[axis]) * tensor->strides[axis];
        index /= tensor->shape[axis];
    }
    char *data = tensor->data;
    return data ? data + offset * (ptrdiff_t)tcemu_format_bytes(tensor->format) : NULL;
}

void tcemu_tensor_add_axis(tcemu_tensor *tensor, int axis)
{
    for (int later = tensor->rank++; later > axis; later--) {
        tensor->shape[later] = tensor->shape[later - 1];
        tensor->strides[later] = tensor->strides[later - 1];
    }
    tensor->shape[axis] = 1;
    tensor->strides[axis] = 0;
}

void tcemu_tensor_transpose(tcemu_tensor *tensor)
{
    size_t *shape = tensor->shape + tensor->rank - 2;
    ptrdiff_t *strides = tensor->strides + tensor->rank - 2;
    size_t rows = shape[0];
    ptrdiff_t row_stride = strides[0];
    shape[0] = shape[1];
    strides[0] = strides[1];
    shape[1] = rows;
    strides[1] = row_stride;
}

bool tcemu_tensor_broadcast(tcemu_tensor *tensor, int rank, const size_t *shape)
{
    bool fits = tensor->rank <= rank;
    for (int back = 1; fits && back <= tensor->rank; back++) {
        size_t length = tensor->shape[tensor->rank - back];
        fits = length == 1 || length == shape[rank - back];
    }
    while (fits && tensor->rank < rank)
        tcemu_tensor_add_axis(tensor, 0);
    for (int axis = 0; fits && axis < rank; axis++) {
        tensor->strides[axis] = tensor->shape[axis] == shape[axis] ? tensor->strides[axis] : 0;
        tensor->shape[axis] = shape[axis];
    }
    return fits;
}

void tcemu_tensor_gather(const tcemu_tensor *tensor, void *destination)
{
    int outer = tensor->rank ? tensor->rank - 1 : 0;
    ptrdiff_t length = tensor->rank ? (ptrdiff_t)tensor->shape[outer] : 1;
    ptrdiff_t stride = tensor->strides[outer];
    size_t rows = length ? tcemu_tensor_count(tensor, outer) : 0;
    for (size_t row = 0; row < rows; row++) {
        const char *source = tcemu_tensor_slice(tensor, outer, row);
        for (ptrdiff_t i = 0; i < length; i++)
            tcemu_store_code(destination, (ptrdiff_t)row * length + i, tensor->format,
                             tcemu_load_code(source, i * stride, tensor->format));
    }
}

tcemu_layout tcemu_tensor_layout(const tcemu_tensor *tensor)
{
    return (tcemu_layout){.name = tensor->name,
                          .data = tensor->data,
                          .format = tensor->format,
                          .axes = (size_t)tensor->rank,
                          .sizes = tensor->shape,
                          .strides = tensor->strides};
}

bool tcemu_tensor_same_shape(const tcemu_tensor *left, const tcemu_tensor *right)
{
    return left->rank == right->rank &&
           memcmp(left->shape, right->shape, (size_t)left->rank * sizeof *left->shape) == 0;
}

tcemu_phrase tcemu_tensor_shape(const tcemu_tensor *tensor)
{
    tcemu_phrase shape = {"["};
    for (int axis = 0; axis < tensor->rank; axis++)
        tcemu_phrase_add(&shape, "%s%zu", axis ? ", " : "", tensor->shape[axis]);
    tcemu_phrase_add(&shape, "]");
    return shape;
}
