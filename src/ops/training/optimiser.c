#include "base/sizes.h"
#include "math/functions.h"
#include "ops/training/kernel/kernel.h"

#include <math.h>

enum {
    TASK_LENGTH = 16 * ROW_LENGTH,
    WORK_PER_ELEMENT = 60
};

#define OPERAND(field, formats, use)                                                               \
    TCEMU_OP_OPERAND(tcemu_optimiser_step_args, field, formats, use)

static const tcemu_op_operand operands[] = {
    OPERAND(parameter, TCEMU_FLOATS, TCEMU_OUTPUT),
    OPERAND(gradient, TCEMU_FLOATS, TCEMU_OUTPUT),
    OPERAND(average, TCEMU_FLOATS, TCEMU_OUTPUT | TCEMU_OPTIONAL),
    OPERAND(square_average, TCEMU_FLOATS, TCEMU_OUTPUT | TCEMU_OPTIONAL),
    OPERAND(largest_square, TCEMU_FLOATS, TCEMU_OUTPUT | TCEMU_OPTIONAL),
    OPERAND(gradient_scale, TCEMU_ONLY(TCEMU_F32), TCEMU_OPTIONAL),
};
static const tcemu_op_signature signature = TCEMU_OP_SIGNATURE(tcemu_optimiser_step_args, operands);

typedef struct stepping {
    tcemu_optimiser_step_args args;
    tcemu_optimiser_plan plan;
    tcemu_training_kernels kernels;
} stepping;

tcemu_status tcemu_optimiser_step_read(const tcemu_optimiser_step_args *given,
                                       tcemu_optimiser_step_args *args, tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_read_args(&signature, given, args, error));
    const tcemu_tensor *vectors[] = {&args->parameter, &args->gradient, &args->average,
                                     &args->square_average, &args->largest_square};
    for (size_t i = 0; i < TCEMU_COUNT(vectors); i++) {
        TCEMU_TRY(tcemu_op_check_shape(vectors[i], 1, args->parameter.shape, error));
        if (vectors[i]->format && vectors[i]->format != args->parameter.format)
            return TCEMU_FAIL(error, TCEMU_INVALID, "%s must have the parameter's format",
                              vectors[i]->name);
    }
    TCEMU_TRY(tcemu_op_check_shape(&args->gradient_scale, 0, NULL, error));
    if ((unsigned)args->optimiser > TCEMU_ADAMW)
        return TCEMU_FAIL(error, TCEMU_INVALID, "there is no optimiser %d", (int)args->optimiser);
    if (args->optimiser != TCEMU_SGD && !(args->average.format && args->square_average.format))
        return TCEMU_FAIL(error, TCEMU_INVALID, "Adam needs average and square_average");
    if (args->optimiser == TCEMU_SGD && (args->momentum != 0) != (args->average.format != 0))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "SGD has an average if and only if it has momentum");
    return TCEMU_OK;
}

static tcemu_step_scalars scalars_of(const stepping *self)
{
    const tcemu_optimiser_step_args *args = &self->args;
    tcemu_step_scalars scalars = {.args = args, .plan = self->plan};
    if (args->gradient_scale.format)
        scalars.gradient_scale = tcemu_load_float(args->gradient_scale.data, 0, TCEMU_F32);
    float step = (float)args->step;
    scalars.step_size = (float)args->lr / (1 - tcemu_powf((float)args->beta1, step));
    scalars.root_correction = sqrtf(1 - tcemu_powf((float)args->beta2, step));
    return scalars;
}

static tcemu_status step_part(void *context, size_t index, tcemu_thread *thread, tcemu_error *error)
{
    (void)thread, (void)error;
    const stepping *self = context;
    const tcemu_optimiser_step_args *args = &self->args;
    const tcemu_step_scalars scalars = scalars_of(self);
    tcemu_step_rows rows = {0};
    const struct {
        const tcemu_tensor *tensor;
        float *row;
        bool changes;
    } held[] = {{&args->parameter, rows.parameter, true},
                {&args->gradient, rows.gradient, args->gradient_scale.format != TCEMU_NO_FORMAT},
                {&args->average, rows.average, true},
                {&args->square_average, rows.square_average, true},
                {&args->largest_square, rows.largest_square, true}};

    size_t end = tcemu_smaller((index + 1) * TASK_LENGTH, args->parameter.shape[0]);
    for (size_t first = index * TASK_LENGTH; first < end; first += ROW_LENGTH) {
        size_t count = tcemu_smaller(ROW_LENGTH, end - first);
        for (size_t i = 0; i < TCEMU_COUNT(held); i++) {
            const tcemu_tensor *x = held[i].tensor;
            if (x->format)
                self->kernels.floats->load(tcemu_tensor_slice(x, 1, first), x->format,
                                           x->strides[0], count, held[i].row);
        }
        self->kernels.rows->step(&scalars, first, count, &rows);
        for (size_t i = 0; i < TCEMU_COUNT(held); i++) {
            const tcemu_tensor *x = held[i].tensor;
            if (x->format && held[i].changes)
                self->kernels.floats->store(held[i].row, count, tcemu_tensor_slice(x, 1, first),
                                            x->format, x->strides[0]);
        }
    }
    return TCEMU_OK;
}

tcemu_status tcemu_optimiser_step(const tcemu_op_choice *choice,
                                  const tcemu_optimiser_step_args *given,
                                  const tcemu_context *context, tcemu_error *error)
{
    stepping self;
    TCEMU_TRY(tcemu_optimiser_step_read(given, &self.args, error));
    TCEMU_TRY(tcemu_op_check_memory(&signature, &self.args, error));
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_optimiser_step_plans, &self.plan, error));
    size_t count = self.args.parameter.shape[0];
    const tcemu_job job = {.task = step_part,
                           .context = &self,
                           .task_count = tcemu_divide_up(count, TASK_LENGTH),
                           .work = (double)count * WORK_PER_ELEMENT};
    return tcemu_training_run(&job, &self.kernels, context, error);
}
