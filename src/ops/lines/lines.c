#include "ops/lines/lines.h"

#include "base/run.h"

#include <stdlib.h>

TCEMU_KERNEL_TABLE(kernels, tcemu_lines_kernel, lines_kernel);

enum {
    TASK_ELEMENTS = 1 << 15,
    /* An element takes about as long as this many products. */
    ELEMENT_WORK = 40,
    ROUNDED_AT_ONCE = 256
};

typedef struct running {
    const tcemu_lines_job *job;
    void *call;
    tcemu_isa isa;
    size_t items_per_task;
} running;

static tcemu_status run_task(void *context, size_t index, tcemu_thread *thread, tcemu_error *error)
{
    (void)error;
    const running *state = context;
    const tcemu_lines_job *job = state->job;
    const tcemu_lines lines = {kernels[state->isa], tcemu_floats_for(state->isa), thread->workspace,
                               tcemu_lines_pitch(job->length)};
    size_t first = index * state->items_per_task;
    job->compute(state->call, &lines, first,
                 tcemu_smaller(first + state->items_per_task, job->items));
    return TCEMU_OK;
}

/* A tensor that repeats its data can be far larger than memory. */
static bool fits_memory(size_t lines, size_t length)
{
    return length < SIZE_MAX / 4 / sizeof(float) / (lines + 1);
}

static tcemu_status run_job(const tcemu_run *run, running *state, tcemu_phase phase,
                            tcemu_error *error)
{
    const tcemu_lines_job *job = state->job;
    if (!job->items)
        return TCEMU_OK;
    if (!fits_memory(job->lines, job->length))
        return TCEMU_OUT_OF_MEMORY(error);
    state->items_per_task = tcemu_divide_up(TASK_ELEMENTS, job->item_elements + 1);
    const tcemu_job tasks = {
        .task = run_task,
        .context = state,
        .task_count = tcemu_divide_up(job->items, state->items_per_task),
        .workspace_bytes = job->lines * tcemu_lines_pitch(job->length) * sizeof(float),
        .work = (double)job->items * (double)job->item_elements * ELEMENT_WORK};
    return tcemu_run_job(run, &tasks, phase, NULL, error);
}

tcemu_status tcemu_lines_run(const tcemu_lines_job *jobs, size_t count, void *call,
                             const tcemu_context *context, tcemu_error *error)
{
    tcemu_run run;
    TCEMU_TRY(tcemu_run_begin(&run, context, error));
    running state = {.call = call};
    tcemu_status status = tcemu_isa_find(run.context.kernel, &state.isa, error);
    for (size_t i = 0; i < count && status == TCEMU_OK; i++) {
        state.job = &jobs[i];
        status = run_job(&run, &state, tcemu_phase_part(run.whole, i, count), error);
    }
    return tcemu_run_end(&run, status);
}

float *tcemu_lines_allocate(size_t lines, size_t length)
{
    if (!fits_memory(lines, length))
        return NULL;
    return calloc(lines * tcemu_lines_pitch(length) + 1, sizeof(float));
}

float *tcemu_line_load(const tcemu_lines *lines, const tcemu_tensor *tensor, size_t line,
                       float *values)
{
    if (!tensor->format)
        return NULL;
    int last = tensor->rank - 1;
    if (tensor->shape[last])
        lines->floats->load(tcemu_tensor_slice(tensor, last, line), tensor->format,
                            tensor->strides[last], tensor->shape[last], values);
    return values;
}

void tcemu_line_store(const tcemu_lines *lines, const float *values, const tcemu_tensor *tensor,
                      size_t line)
{
    int last = tensor->rank - 1;
    if (tensor->format && tensor->shape[last])
        lines->floats->store(values, tensor->shape[last], tcemu_tensor_slice(tensor, last, line),
                             tensor->format, tensor->strides[last]);
}

void tcemu_line_round(const tcemu_lines *lines, float *values, size_t count, tcemu_format format)
{
    uint16_t narrow[ROUNDED_AT_ONCE];
    for (size_t i = 0; i < count && format != TCEMU_F32; i += ROUNDED_AT_ONCE) {
        size_t part = tcemu_smaller(count - i, ROUNDED_AT_ONCE);
        lines->floats->store(values + i, part, narrow, format, 1);
        lines->floats->load(narrow, format, 1, part, values + i);
    }
}

float tcemu_element_load(const tcemu_tensor *vector, size_t index, float if_absent)
{
    if (!vector->format)
        return if_absent;
    return tcemu_load_float(vector->data, (ptrdiff_t)index * vector->strides[0], vector->format);
}

void tcemu_element_store(const tcemu_tensor *vector, size_t index, float value)
{
    if (vector->format)
        tcemu_store_float(vector->data, (ptrdiff_t)index * vector->strides[0], vector->format,
                          value);
}
