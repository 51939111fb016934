/* What a choice does to its operands: quantising, rounding, cutting and flattening them. */
#include "base/run.h"
#include "base/sized.h"
#include "select/resolution.h"

#include <stdlib.h>

/* Gives a tensor row-major memory of the choice's own, unless the choice is only an outline. */
static tcemu_status allocate(tcemu_resolution *self, tcemu_tensor *tensor, tcemu_format format,
                             tcemu_error *error)
{
    tensor->format = format;
    tensor->data = NULL;
    TCEMU_TRY(tcemu_tensor_make_dense(tensor, error));
    if (self->is_outline)
        return TCEMU_OK;
    tensor->data =
        malloc(tcemu_tensor_count(tensor, tensor->rank) * tcemu_format_bytes(format) + 1);
    if (!tensor->data)
        return TCEMU_OUT_OF_MEMORY(error);
    self->copies[self->copy_count++] = tensor->data;
    return TCEMU_OK;
}

/* The elements in row-major order: where they lie, or in `*copy`, which the caller frees. */
static tcemu_status contiguous(const tcemu_tensor *tensor, const void **elements, void **copy,
                               tcemu_error *error)
{
    tcemu_tensor dense = *tensor;
    TCEMU_TRY(tcemu_tensor_make_dense(&dense, error));
    bool in_order = true;
    for (int axis = 0; axis < tensor->rank; axis++)
        in_order =
            in_order && (dense.shape[axis] == 1 || dense.strides[axis] == tensor->strides[axis]);
    *elements = tensor->data;
    if (in_order)
        return TCEMU_OK;
    *copy =
        malloc(tcemu_tensor_count(tensor, tensor->rank) * tcemu_format_bytes(tensor->format) + 1);
    if (!*copy)
        return TCEMU_OUT_OF_MEMORY(error);
    tcemu_tensor_gather(tensor, *copy);
    *elements = *copy;
    return TCEMU_OK;
}

/* Blocks lie along k, so B is quantised as its transpose. */
static tcemu_status quantize(tcemu_resolution *self, int operand, tcemu_error *error)
{
    const tcemu_block_format *format = self->block_formats[operand];
    tcemu_tensor *elements = tcemu_factor_of(self, operand);
    tcemu_tensor *scales = tcemu_scale_of(self, operand);
    if (elements->format == format->element)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "%s holds %s already: give its scales as `scale_%c`", elements->name,
                          tcemu_format_names[format->element], "ab"[operand]);
    *(operand ? &self->choice.args.scale_columns : &self->choice.args.scale_rows) = 1;
    if (operand)
        tcemu_tensor_transpose(elements);
    const tcemu_tensor values = *elements;
    size_t k = tcemu_tensor_length(&values, -1);
    *scales = values;
    scales->shape[values.rank - 1] = tcemu_divide_up(k, (size_t)format->block);
    TCEMU_TRY(allocate(self, elements, format->element, error));
    TCEMU_TRY(allocate(self, scales, format->scale, error));
    if (operand) {
        tcemu_tensor_transpose(elements);
        tcemu_tensor_transpose(scales);
    }
    if (self->is_outline)
        return TCEMU_OK;

    /* The caller has not yet said how many threads it allows. */
    static const tcemu_context one_thread = {.size = sizeof one_thread, .threads = 1};
    tcemu_blocks *blocks = &self->choice.blocks[operand];
    *blocks = (tcemu_blocks){.size = sizeof *blocks,
                             .format = format,
                             .rows = tcemu_tensor_count(&values, values.rank - 1),
                             .columns = k,
                             .elements = elements->data,
                             .scales = scales->data,
                             .tensor_scale = self->request.tensor_scale,
                             .context = &one_thread};
    const void *source = values.data;
    void *copy = NULL;
    if (values.rank == 2 && values.strides[1]) {
        blocks->row_stride = values.strides[0];
        blocks->column_stride = values.strides[1];
    } else {
        TCEMU_TRY(contiguous(&values, &source, &copy, error));
    }
    tcemu_status status =
        tcemu_quantize_blocks(source, values.format, self->request.scale_rule, blocks, error);
    free(copy);
    return status;
}

/* Checkpoints keep NVFP4's scales as e4m3. */
static bool are_nvfp4_scales(tcemu_resolution *self, int operand)
{
    const tcemu_block_format *nvfp4 = NULL;
    const tcemu_tensor *scales = tcemu_scale_of(self, operand);
    const tcemu_tensor *elements = tcemu_factor_of(self, operand);
    int k_axis = -1 - operand;
    return scales->format == TCEMU_E4M3 &&
           tcemu_block_format_find("nvfp4", &nvfp4, NULL) == TCEMU_OK &&
           (self->asked[operand] ? self->asked[operand] : elements->format) == nvfp4->element &&
           tcemu_tensor_length(scales, k_axis) ==
               tcemu_divide_up(tcemu_tensor_length(elements, k_axis), (size_t)nvfp4->block);
}

tcemu_status tcemu_quantize_operands(tcemu_resolution *self, tcemu_error *error)
{
    tcemu_matmul_args *args = &self->choice.args;
    /* PyTorch multiplies the two tensor scales in f32, and they then join alpha. */
    float factor = 1;
    for (int i = 0; i < 2; i++) {
        const tcemu_block_format *format = self->block_formats[i];
        tcemu_tensor *scales = tcemu_scale_of(self, i);
        if (are_nvfp4_scales(self, i))
            scales->format = TCEMU_UE4M3;
        if (!format)
            continue;
        if (!scales->format)
            TCEMU_TRY(quantize(self, i, error));
        if (scales->format == TCEMU_U8)
            scales->format = format->scale;
        if (self->choice.blocks[i].format)
            factor *= (float)self->choice.blocks[i].tensor_scale;
        if (args->scale_depth && args->scale_depth != (size_t)format->block)
            return TCEMU_FAIL(error, TCEMU_INVALID,
                              "%s has a scale for every %d along k, not every %zu", format->name,
                              format->block, args->scale_depth);
        args->scale_depth = (size_t)format->block;
    }
    args->alpha *= factor;
    return TCEMU_OK;
}

/* A library may multiply 16-bit tensors in f32, and its unit would then not round wider data. */
tcemu_status tcemu_round_operands(tcemu_resolution *self, tcemu_error *error)
{
    for (int i = 0; i < 2 && !self->is_outline; i++) {
        tcemu_tensor *operand = tcemu_factor_of(self, i);
        tcemu_format format = self->choice.multiplied[i];
        if (format == tcemu_input_of(&self->unit, i) || tcemu_format_holds(format, operand->format))
            continue;
        const tcemu_tensor values = *operand;
        const void *source = NULL;
        void *copy = NULL;
        TCEMU_TRY(allocate(self, operand, format, error));
        TCEMU_TRY(contiguous(&values, &source, &copy, error));
        tcemu_status status = tcemu_convert(
            source, values.format, operand->data, format, tcemu_tensor_count(&values, values.rank),
            self->plan.inputs.rounding, self->plan.inputs.overflow, NULL, error);
        free(copy);
        TCEMU_TRY(status);
    }
    return TCEMU_OK;
}

tcemu_status tcemu_limit_k(tcemu_resolution *self, tcemu_error *error)
{
    tcemu_matmul_args *args = &self->choice.args;
    size_t k = self->request.k_limit;
    if (k > tcemu_tensor_length(&args->a, -1))
        return TCEMU_FAIL(error, TCEMU_INVALID, "k is %zu, and cannot be limited to %zu",
                          tcemu_tensor_length(&args->a, -1), k);
    for (int i = 0; i < 2 && k; i++) {
        tcemu_tensor *scales = tcemu_scale_of(self, i);
        tcemu_factor_of(self, i)->shape[tcemu_factor_of(self, i)->rank - 1 - i] = k;
        if (scales->format && tcemu_tensor_length(scales, -1 - i) > 1)
            scales->shape[scales->rank - 1 - i] = tcemu_divide_up(k, args->scale_depth);
    }
    return TCEMU_OK;
}

/* Whether one stride steps through the whole batch, and which. */
static bool batch_stride(const tcemu_tensor *tensor, ptrdiff_t *stride)
{
    ptrdiff_t count = 1;
    *stride = 0;
    for (int axis = tensor->rank - 3; axis >= 0; axis--) {
        if (tensor->shape[axis] <= 1)
            continue;
        if (count == 1)
            *stride = tensor->strides[axis];
        if (tensor->strides[axis] != *stride * count)
            return false;
        count *= (ptrdiff_t)tensor->shape[axis];
    }
    return true;
}

static tcemu_gemm_args flat_args(tcemu_matmul_args *args)
{
    tcemu_gemm_args flat = tcemu_matmul_first(args);
    flat.batch = tcemu_tensor_count(&args->d, args->d.rank - 2);
    for (int i = 0; i < TCEMU_MATMUL_TENSORS; i++) {
        tcemu_tensor tensor = tcemu_matmul_in_batch(args, i);
        ptrdiff_t *stride = i < TCEMU_MATMUL_INPUTS ? &tcemu_gemm_input(&flat, i)->batch_stride
                                                    : &flat.d.batch_stride;
        if (!batch_stride(&tensor, stride))
            *stride =
                (ptrdiff_t)(tcemu_tensor_length(&tensor, -2) * tcemu_tensor_length(&tensor, -1));
    }
    return flat;
}

tcemu_gemm_args tcemu_flat_outline(tcemu_matmul_args *args)
{
    tcemu_gemm_args flat = flat_args(args);
    /* A library tells by its pointer that an operand is there, and reads nothing. */
    for (int i = 0; i < TCEMU_MATMUL_INPUTS; i++)
        tcemu_gemm_input(&flat, i)->data = tcemu_gemm_input(&flat, i)->format ? args : NULL;
    return flat;
}

tcemu_status tcemu_choice_flatten(tcemu_choice *choice, void *d, const tcemu_context *context,
                                  tcemu_gemm_args *args, tcemu_error *error)
{
    tcemu_resolution *self = (tcemu_resolution *)choice;
    tcemu_context running;
    if (!self || !self->has_operands || !args || args->size < sizeof args->size)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "flattening needs a choice for operands, and arguments with a size");
    TCEMU_TRY(tcemu_read_context(context, &running, error));
    for (int i = 0; i < TCEMU_MATMUL_TENSORS; i++) {
        const tcemu_tensor whole = tcemu_matmul_in_batch(&choice->args, i);
        tcemu_tensor copy = whole;
        if (batch_stride(&whole, &(ptrdiff_t){0}))
            continue;
        if (i == TCEMU_MATMUL_INPUTS)
            return TCEMU_FAIL(error, TCEMU_UNSUPPORTED, "no one stride steps through D's batch");
        TCEMU_TRY(allocate(self, &copy, whole.format, error));
        if (copy.data)
            tcemu_tensor_gather(&whole, copy.data);
        *tcemu_matmul_tensor(&choice->args, i) = copy;
    }
    tcemu_gemm_args flat = flat_args(&choice->args);
    flat.d.data = d;
    flat.plan = choice->plan;
    flat.threads = running.threads;
    flat.team = running.team;
    flat.kernel = running.kernel;
    flat.progress = running.progress;
    flat.progress_context = running.progress_context;
    tcemu_write_sized(args, &flat, sizeof flat);
    return TCEMU_OK;
}
