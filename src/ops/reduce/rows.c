#include "ops/reduce/rows.h"

#include "base/error.h"
#include "base/sizes.h"
#include "format/formats.h"
#include "ops/operands.h"

enum {
    ELEMENTS_PER_TASK = 16384
};

tcemu_status tcemu_check_axis(const tcemu_tensor *tensor, int axis, tcemu_error *error)
{
    if (axis < 0 || axis >= tensor->rank)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s has %d dimensions, so no axis %d", tensor->name,
                          tensor->rank, axis);
    return TCEMU_OK;
}

tcemu_status tcemu_check_like(const tcemu_tensor *tensor, const tcemu_tensor *shaped,
                              tcemu_format format, tcemu_error *error)
{
    if (tensor->format && tensor->format != format)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s is %s, and should be %s", tensor->name,
                          tcemu_formats[tensor->format].name, tcemu_formats[format].name);
    return tcemu_op_check_shape(tensor, shaped->rank, shaped->shape, error);
}

void tcemu_move_axis_last(tcemu_tensor *tensor, int axis)
{
    const size_t length = tensor->shape[axis];
    const ptrdiff_t stride = tensor->strides[axis];
    for (; axis < tensor->rank - 1; axis++) {
        tensor->shape[axis] = tensor->shape[axis + 1];
        tensor->strides[axis] = tensor->strides[axis + 1];
    }
    tensor->shape[axis] = length;
    tensor->strides[axis] = stride;
}

static size_t rows_per_task(const tcemu_row_job *rows)
{
    return tcemu_divide_up(ELEMENTS_PER_TASK, rows->length);
}

static tcemu_status run_task(void *context, size_t index, tcemu_thread *thread, tcemu_error *error)
{
    (void)error;
    const tcemu_row_job *rows = context;
    const size_t end = tcemu_smaller((index + 1) * rows_per_task(rows), rows->rows);
    for (size_t row = index * rows_per_task(rows); row < end; row++)
        rows->run(rows->context, row, thread->workspace);
    return TCEMU_OK;
}

tcemu_status tcemu_run_rows(const tcemu_run *run, const tcemu_row_job *rows, tcemu_error *error)
{
    if (!rows->rows || !rows->length)
        return TCEMU_OK;
    tcemu_row_job own = *rows;
    const tcemu_job job = {.task = run_task,
                           .context = &own,
                           .task_count = tcemu_divide_up(rows->rows, rows_per_task(rows)),
                           .workspace_bytes = rows->workspace_bytes,
                           .work =
                               (double)rows->rows * (double)rows->length * rows->work_per_element};
    return tcemu_run_job(run, &job, run->whole, NULL, error);
}
