#include "base/sizes.h"
#include "ops/training/kernel/kernel.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>

enum {
    TASK_LENGTH = 16 * ROW_LENGTH,
    WORK_PER_ELEMENT = 20
};

static const tcemu_op_operand operands[] = {
    TCEMU_OP_OPERAND(tcemu_rescale_args, x, TCEMU_FLOATS, TCEMU_INPUT),
    TCEMU_OP_OPERAND(tcemu_rescale_args, y, TCEMU_FLOATS, TCEMU_OUTPUT | TCEMU_IN_PLACE),
    TCEMU_OP_OPERAND(tcemu_rescale_args, mask, TCEMU_ONLY(TCEMU_U8), TCEMU_OPTIONAL),
    TCEMU_OP_OPERAND(tcemu_rescale_args, found_non_finite, TCEMU_ONLY(TCEMU_F32),
                     TCEMU_OUTPUT | TCEMU_OPTIONAL),
};
static const tcemu_op_signature signature = TCEMU_OP_SIGNATURE(tcemu_rescale_args, operands);

typedef struct rescaling {
    tcemu_rescale_args args;
    tcemu_rescale_plan plan;
    tcemu_training_kernels kernels;
    atomic_bool found;
} rescaling;

tcemu_status tcemu_rescale_read(const tcemu_rescale_args *given, tcemu_rescale_args *args,
                                tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_read_args(&signature, given, args, error));
    TCEMU_TRY(tcemu_op_check_shape(&args->x, 1, args->x.shape, error));
    TCEMU_TRY(tcemu_op_check_shape(&args->y, 1, args->x.shape, error));
    TCEMU_TRY(tcemu_op_check_shape(&args->mask, 1, args->x.shape, error));
    TCEMU_TRY(tcemu_op_check_shape(&args->found_non_finite, 0, NULL, error));
    if (args->y.format != args->x.format)
        return TCEMU_FAIL(error, TCEMU_INVALID, "x and y must have one format");
    return TCEMU_OK;
}

static bool has_non_finite(const float *values, size_t count)
{
    int found = 0;
    for (size_t i = 0; i < count; i++)
        found |= !(fabsf(values[i]) <= FLT_MAX);
    return found;
}

static void load_mask(const tcemu_tensor *mask, size_t first, size_t count, float *values)
{
    const unsigned char *bytes = (unsigned char *)tcemu_tensor_slice(mask, 1, first);
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
        values[i] = bytes[i * mask->strides[0]];
}

static tcemu_status rescale_part(void *context, size_t index, tcemu_thread *thread,
                                 tcemu_error *error)
{
    (void)thread, (void)error;
    rescaling *self = context;
    const tcemu_rescale_args *args = &self->args;
    const tcemu_tensor *x = &args->x, *y = &args->y;
    float factor = (float)args->factor, values[ROW_LENGTH] = {0}, mask[ROW_LENGTH] = {0};
    bool copies =
        self->plan.copies_for_one && factor == 1 && x->format == TCEMU_F32 && !args->mask.format;

    size_t end = tcemu_smaller((index + 1) * TASK_LENGTH, x->shape[0]);
    for (size_t first = index * TASK_LENGTH; first < end; first += ROW_LENGTH) {
        size_t count = tcemu_smaller(ROW_LENGTH, end - first);
        self->kernels.floats->load(tcemu_tensor_slice(x, 1, first), x->format, x->strides[0], count,
                                   values);
        if (args->found_non_finite.format && has_non_finite(values, count))
            self->found = true;
        if (copies) {
            for (size_t i = 0; i < count; i++)
                memcpy(tcemu_tensor_slice(y, 1, first + i), &values[i], sizeof values[i]);
            continue;
        }
        if (args->mask.format)
            load_mask(&args->mask, first, count, mask);
        self->kernels.rows->multiply(values, args->mask.format ? mask : NULL, factor, count);
        self->kernels.floats->store(values, count, tcemu_tensor_slice(y, 1, first), y->format,
                                    y->strides[0]);
    }
    return TCEMU_OK;
}

tcemu_status tcemu_rescale(const tcemu_op_choice *choice, const tcemu_rescale_args *given,
                           const tcemu_context *context, tcemu_error *error)
{
    rescaling self = {.found = false};
    TCEMU_TRY(tcemu_rescale_read(given, &self.args, error));
    TCEMU_TRY(tcemu_op_check_memory(&signature, &self.args, error));
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_rescale_plans, &self.plan, error));
    size_t count = self.args.x.shape[0];
    const tcemu_job job = {.task = rescale_part,
                           .context = &self,
                           .task_count = tcemu_divide_up(count, TASK_LENGTH),
                           .work = (double)count * WORK_PER_ELEMENT};
    TCEMU_TRY(tcemu_training_run(&job, &self.kernels, context, error));
    if (self.found)
        tcemu_store_float(self.args.found_non_finite.data, 0, TCEMU_F32, 1);
    return TCEMU_OK;
}
