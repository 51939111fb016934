#include "ops/resample/filters.h"

#include <math.h>

typedef struct filter {
    const tcemu_interpolate_args *args;
    size_t inputs, outputs;
    float step; /* Inputs for each output. */
    tcemu_taps *taps;
} filter;

/* Rounds toward zero, into 0 to `last`. */
static size_t clamped(float index, size_t last)
{
    return index > 0 ? tcemu_smaller((size_t)fminf(index, 0x1p31F), last) : 0;
}

static void add_nearest(const filter *of, size_t position)
{
    float centre = of->args->mode == TCEMU_INTERPOLATE_NEAREST_EXACT ? 0.5F : 0;
    tcemu_add_tap(of->taps, position,
                  clamped(((float)position + centre) * of->step, of->inputs - 1), 1);
}

static void add_nearest_gradients(const filter *of, double scale)
{
    float spread = scale > 0 ? (float)scale : (float)of->outputs / (float)of->inputs;
    float centre = of->args->mode == TCEMU_INTERPOLATE_NEAREST_EXACT ? 0.5F : 0;
    for (size_t input = 0; input < of->inputs; input++) {
        size_t first = clamped(ceilf(fmaf((float)input, spread, -centre)), of->outputs);
        size_t end = clamped(ceilf(fmaf((float)(input + 1), spread, -centre)), of->outputs);
        for (size_t output = first; output < end; output++)
            tcemu_add_tap(of->taps, input, output, 1);
    }
}

static float source_of(const filter *of, size_t position)
{
    return of->args->align_corners ? of->step * (float)position
                                   : fmaf(of->step, (float)position + 0.5F, -0.5F);
}

static void add_linear(const filter *of, size_t position)
{
    float source = fmaxf(source_of(of, position), 0), share = source - truncf(source);
    size_t left = clamped(source, of->inputs - 1);
    tcemu_add_tap(of->taps, position, tcemu_smaller(left + 1, of->inputs - 1), share);
    tcemu_add_tap(of->taps, position, left, 1 - share);
}

/* Keys's cubic with a = -0.75, within a distance of 1 and from 1 to 2. */
static float near_cubic(float distance)
{
    return fmaf(fmaf(1.25F, distance, -2.25F) * distance, distance, 1);
}

static float far_cubic(float distance)
{
    return fmaf(fmaf(fmaf(-0.75F, distance, 3.75F), distance, -6), distance, 3);
}

static void add_cubic(const filter *of, size_t position)
{
    float source = source_of(of, position), left = floorf(source), share = source - left;
    const float offsets[] = {0, -1, 1, 2};
    const float weights[] = {near_cubic(share), far_cubic(share + 1), near_cubic(1 - share),
                             far_cubic(1 - share + 1)};
    for (size_t i = 0; i < TCEMU_COUNT(offsets); i++)
        tcemu_add_tap(of->taps, position, clamped(left + offsets[i], of->inputs - 1), weights[i]);
}

/* A triangle, or Keys's cubic with a = -0.5. */
static float smoothing_weight(bool cubic, float distance)
{
    if (distance < 1)
        return cubic ? fmaf(fmaf(1.5F, distance, -2.5F) * distance, distance, 1) : 1 - distance;
    return cubic && distance < 2 ? fmaf(fmaf(distance - 5, distance, 8), distance, -4) * -0.5F : 0;
}

/* The filter is as wide as the step. Its weights are kept in x's format, and sum to about 1. */
static void add_antialiased(const filter *of, size_t position)
{
    bool cubic = of->args->mode == TCEMU_INTERPOLATE_CUBIC;
    tcemu_format format = of->args->x.format;
    float width = fmaxf(of->step, 1), support = cubic ? 2 * width : width;
    float centre = (float)position + 0.5F;
    size_t first = clamped(fmaf(of->step, centre, -support) + 0.5F, of->inputs);
    size_t end = clamped(fmaf(of->step, centre, support) + 0.5F, of->inputs);
    float offset = fmaf(-of->step, centre, (float)first), narrowing = (float)(1.0 / width),
          total = 0;
    for (int pass = 0; pass < 2; pass++) {
        float divisor = total == 0 ? 1 : tcemu_round_float(total, format);
        for (size_t i = first; i < end; i++) {
            float distance = fabsf(((float)(i - first) + offset + 0.5F) * narrowing);
            float weight = smoothing_weight(cubic, distance);
            total += weight;
            if (pass)
                tcemu_add_tap(
                    of->taps, position, i,
                    tcemu_round_float(tcemu_round_float(weight, format) / divisor, format));
        }
    }
}

void tcemu_interpolation_taps(const tcemu_interpolate_args *args, int axis, tcemu_taps *taps)
{
    filter of = {args, args->x.shape[2 + axis], args->y.shape[2 + axis], 0, taps};
    double scale = args->scales[axis];
    bool nearest = args->mode < TCEMU_INTERPOLATE_LINEAR;
    if (nearest && args->backward) {
        add_nearest_gradients(&of, scale);
        return;
    }
    if (nearest || !args->align_corners)
        of.step = scale > 0 ? (float)(1 / scale) : (float)of.inputs / (float)of.outputs;
    else if (of.outputs > 1)
        of.step = (float)(of.inputs - 1) / (float)(of.outputs - 1);
    for (size_t position = 0; position < of.outputs; position++) {
        if (nearest)
            add_nearest(&of, position);
        else if (args->antialias)
            add_antialiased(&of, position);
        else if (args->mode == TCEMU_INTERPOLATE_LINEAR)
            add_linear(&of, position);
        else
            add_cubic(&of, position);
    }
}
