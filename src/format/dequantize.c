/* From elements and scales back to values. */
#include "base/error.h"
#include "base/run.h"
#include "format/blocks.h"

enum {
    ELEMENTS_A_TASK = 1 << 14,
    /* In a job's measure. */
    WORK_AN_ELEMENT = 8
};

typedef struct dequantizer {
    const tcemu_quantize_kernel *kernel;
    tcemu_block_grid grid;
    tcemu_decoder decoder;
    char *values;
    size_t rows_a_task;
} dequantizer;

static tcemu_status dequantize_rows(void *context, size_t index, tcemu_thread *thread,
                                    tcemu_error *error)
{
    (void)thread;
    (void)error;
    const dequantizer *self = context;
    const tcemu_block_grid *grid = &self->grid;
    const tcemu_blocks *blocks = &grid->blocks;
    size_t end = tcemu_smaller((index + 1) * self->rows_a_task, blocks->rows);
    for (size_t row = index * self->rows_a_task; row < end; row++) {
        size_t at = row * blocks->columns;
        size_t block = row / grid->rows * grid->across;
        self->kernel->decode(
            &self->decoder, (const uint8_t *)blocks->elements + at, blocks->columns, grid->columns,
            (const char *)blocks->scales + block * tcemu_format_bytes(self->decoder.scale),
            self->values + at * tcemu_format_bytes(self->decoder.to));
    }
    return TCEMU_OK;
}

static tcemu_status dequantize(const tcemu_run *run, dequantizer *self, tcemu_error *error)
{
    const tcemu_blocks *blocks = &self->grid.blocks;
    tcemu_decoder *decoder = &self->decoder;
    TCEMU_TRY(tcemu_quantize_kernel_find(run->context.kernel, &self->kernel, error));
    decoder->element = blocks->format->element;
    decoder->scale = blocks->format->scale;
    decoder->tensor_scale = (float)blocks->tensor_scale;
    if (decoder->tensor_scale == 0)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the tensor scale is 0: give 1 for none");
    if (!self->grid.down)
        return TCEMU_OK;
    for (uint64_t code = 0; decoder->scale != TCEMU_F32 && code <= UINT8_MAX; code++)
        decoder->scales[code] = (float)tcemu_code_to_double(decoder->scale, code);
    self->rows_a_task = tcemu_divide_up(ELEMENTS_A_TASK, blocks->columns);
    const tcemu_job job = {.task = dequantize_rows,
                           .context = self,
                           .task_count = tcemu_divide_up(blocks->rows, self->rows_a_task),
                           .work = (double)(blocks->rows * blocks->columns) * WORK_AN_ELEMENT};
    return tcemu_run_job(run, &job, run->whole, NULL, error);
}

tcemu_status tcemu_dequantize_blocks(const tcemu_blocks *blocks, void *values, tcemu_format format,
                                     tcemu_error *error)
{
    dequantizer self = {.decoder.to = format, .values = values};
    TCEMU_TRY(tcemu_read_blocks(blocks, values, format, false, &self.grid, error));
    tcemu_run run;
    TCEMU_TRY(tcemu_run_begin(&run, self.grid.blocks.context, error));
    return tcemu_run_end(&run, dequantize(&run, &self, error));
}
