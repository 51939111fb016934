/* The optimisers follow fused_adam_utils.cuh and FusedSgdKernel.cu. Which products are fused is
 * read from the machine code of PyTorch 2.11. */
#include "math/vector/steps.h"
#include "ops/training/kernel/kernel.h"

INLINE void store(float *destination, floats values)
{
    memcpy(destination, &values, sizeof values);
}

static void add(float *sums, const float *terms, float weight, size_t count)
{
    for (size_t at = 0; at < count; at += LANES)
        store(sums + at, add_multiple(load_floats(terms + at), weight, load_floats(sums + at)));
}

static void multiply(float *values, const float *factors, float factor, size_t count)
{
    for (size_t at = 0; at < count; at += LANES) {
        floats x = load_floats(values + at);
        if (factors)
            x *= load_floats(factors + at);
        store(values + at, x * factor);
    }
}

/* The product is rounded first in the slots that have their bit in `unfused`. */
INLINE floats add_by_slot(floats x, float factor, floats sum, ints slots, int unfused)
{
    ints is_unfused = (shift_down(all_ints(unfused), slots) & 1) != 0;
    return choose_floats(is_unfused, sum + x * factor, add_multiple(x, factor, sum));
}

INLINE floats sgd_direction(const tcemu_step_scalars *scalars, floats gradient, float *stored)
{
    const tcemu_optimiser_step_args *args = scalars->args;
    if (!args->average.format)
        return gradient;
    float momentum = (float)args->momentum, share = 1 - (float)args->dampening;
    floats average = load_floats(stored);
    if (args->is_first_step)
        average = gradient;
    else if (scalars->plan.fuses_momentum)
        average = add_multiple(average, momentum, gradient * share);
    else
        average = add_multiple(gradient, share, average * momentum);
    store(stored, average);
    return args->nesterov ? add_multiple(average, momentum, gradient) : average;
}

INLINE floats move_average(float *stored, floats value, float beta)
{
    floats average = add_multiple(load_floats(stored), beta, add_multiple(value, -beta, value));
    store(stored, average);
    return average;
}

INLINE floats adam_change(const tcemu_step_scalars *scalars, floats gradient, tcemu_step_rows *rows,
                          size_t at)
{
    const tcemu_optimiser_step_args *args = scalars->args;
    floats average = move_average(rows->average + at, gradient, (float)args->beta1);
    floats square =
        move_average(rows->square_average + at, gradient * gradient, (float)args->beta2);
    if (args->largest_square.format) {
        floats largest = load_floats(rows->largest_square + at);
        square = choose_floats(largest < square, square, largest);
        store(rows->largest_square + at, square);
    }
    return scalars->step_size * average /
           (sqrt_floats(square) / scalars->root_correction + (float)args->eps);
}

static void step(const tcemu_step_scalars *scalars, size_t first, size_t count,
                 tcemu_step_rows *rows)
{
    const tcemu_optimiser_step_args *args = scalars->args;
    const tcemu_optimiser_plan *plan = &scalars->plan;
    const float lr = (float)args->lr, decay = (float)args->weight_decay;
    words lanes = {0};
    for (uint32_t lane = 0; lane < LANES; lane++)
        lanes[lane] = lane;
    for (size_t at = 0; at < count; at += LANES) {
        ints slots = (ints)((lanes + (uint32_t)(first + at)) >> plan->slot_bit & 3);
        floats parameter = load_floats(rows->parameter + at);
        floats gradient = load_floats(rows->gradient + at);
        if (args->gradient_scale.format) {
            gradient /= scalars->gradient_scale;
            store(rows->gradient + at, gradient);
        }
        if (args->maximize)
            gradient = -gradient;
        if (decay != 0 && args->optimiser == TCEMU_ADAMW)
            parameter = add_multiple(parameter, -(lr * decay), parameter);
        else if (decay != 0)
            gradient = add_by_slot(parameter, decay, gradient, slots, plan->unfused_decay);
        if (args->optimiser == TCEMU_SGD) {
            floats direction = sgd_direction(scalars, gradient, rows->average + at);
            parameter = add_by_slot(direction, -lr, parameter, slots, plan->unfused_update);
        } else {
            parameter -= adam_change(scalars, gradient, rows, at);
        }
        store(rows->parameter + at, parameter);
    }
}

const tcemu_training_kernel ISA(training_kernel) = {add, multiply, step};
