#include "ops/batch_norm/channel.h"

tcemu_channel tcemu_channel_of(const tcemu_tensor *x, const tcemu_batch_plan *plan)
{
    size_t count = tcemu_tensor_count(x, x->rank) / x->shape[1];
    return (tcemu_channel){plan, NULL, count, count / x->shape[0], x->format};
}

size_t tcemu_channel_line_length(const tcemu_channel *channel)
{
    const tcemu_batch_plan *plan = channel->plan;
    size_t sums = (size_t)plan->threads * (size_t)plan->blocks * (size_t)plan->vector;
    return tcemu_larger(channel->count, plan->kernel == TCEMU_BATCH_COLUMNS ? sums : 0);
}

tcemu_tensor tcemu_channels_first(const tcemu_tensor *tensor)
{
    tcemu_tensor view = *tensor;
    if (!tensor->format)
        return view;
    view.rank = 2;
    view.shape[0] = tensor->shape[1];
    view.strides[0] = tensor->strides[1];
    view.shape[1] = tensor->shape[0];
    view.strides[1] = tensor->strides[0];
    for (int axis = 2; axis < tensor->rank; axis++) {
        size_t length = tensor->shape[axis];
        int last = view.rank - 1;
        if (length == 1)
            continue;
        if (view.shape[last] != 1 &&
            view.strides[last] != (ptrdiff_t)length * tensor->strides[axis])
            view.shape[last = view.rank++] = 1;
        view.shape[last] *= length;
        view.strides[last] = tensor->strides[axis];
    }
    return view;
}

static size_t lines_in_channel(const tcemu_tensor *view)
{
    return tcemu_tensor_count(view, view->rank - 1) / view->shape[0];
}

float *tcemu_channel_load(const tcemu_lines *lines, const tcemu_tensor *view, size_t index,
                          float *values)
{
    size_t count = lines_in_channel(view), length = tcemu_tensor_length(view, -1);
    for (size_t i = 0; i < count; i++)
        tcemu_line_load(lines, view, index * count + i, values + i * length);
    return values;
}

void tcemu_channel_store(const tcemu_lines *lines, const float *values, const tcemu_tensor *view,
                         size_t index)
{
    size_t count = lines_in_channel(view), length = tcemu_tensor_length(view, -1);
    for (size_t i = 0; i < count; i++)
        tcemu_line_store(lines, values + i * length, view, index * count + i);
}
