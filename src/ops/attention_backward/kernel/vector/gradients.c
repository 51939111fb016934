/* Each kernel's steps are those of its machine code for sm_90. */
#include "math/vector/functions.h"
#include "ops/attention_backward/kernel/kernel.h"

#include <math.h>

#if VECTOR_BYTES > 4
#include "ops/floats/vector/floats.h"
#else
#include "ops/floats.h"
#define round_as_cuda(values, format) all_floats(tcemu_round_float((values)[0], format))
#endif

#define LOG2_E 1.4426950408889634

/* Some keys' values, on their way from products to operands. */
typedef struct terms {
    floats weight, pull, grad_mask;
} terms;

typedef struct inputs {
    floats score, pull, mask, kept;
    ints hidden;
} inputs;

INLINE floats flushed(floats x)
{
    return (floats)choose(exponent_bits(x) == 0, (words)x & F32_SIGN, (words)x);
}

INLINE floats hide(floats x, ints hidden)
{
    return choose_floats(hidden, all_floats(-INFINITY), x);
}

/* A row that is masked whole has minus infinity for its log sum. */
INLINE float or_zero(float x)
{
    return x == -INFINITY ? 0 : x;
}

INLINE terms as_cudnn(const tcemu_backward_row *row, inputs in)
{
    float log_sum = or_zero(row->log_sum);
    floats scale = all_floats(row->scale);
    floats exponent = fma_floats(in.score, scale, all_floats(-log_sum));
    if (row->has_mask)
        exponent = fma_floats(in.score, scale, in.mask) - log_sum;
    floats weight = ISA(ex2_ftz)(hide(exponent, in.hidden) * (float)LOG2_E);
    floats pull = flushed(fma_floats(in.kept, flushed(in.pull), all_floats(-or_zero(row->dot))));
    floats gradient = flushed(weight * pull) * row->boost;
    return (terms){weight * in.kept * row->boost, flushed(gradient * scale), gradient};
}

/* It leaves the scale and the boost until the end. PyTorch never gives it a mask. */
INLINE terms as_flash(const tcemu_backward_row *row, inputs in)
{
    float log_sum = or_zero(row->log_sum) * (float)LOG2_E;
    floats scaled = hide(in.score, in.hidden) * (float)((double)row->scale * LOG2_E);
    floats weight = ISA(exp2f)(scaled + in.mask * (float)LOG2_E - log_sum);
    ints kept = in.kept != 0;
    floats gradient = weight * choose_floats(kept, in.pull - row->dot, all_floats(-row->dot));
    return (terms){choose_floats(kept, weight, all_floats(0)), gradient, gradient * row->boost};
}

/* Its weights pass through shared memory, and so are rounded before every use. */
INLINE terms as_efficient(const tcemu_backward_row *row, inputs in)
{
    floats exponent = hide(in.score * row->scale + in.mask, in.hidden) - row->log_sum;
    floats weight = round_as_cuda(ISA(expf)(exponent), row->format);
    floats pull = choose_floats(in.kept != 0, in.pull * row->boost, all_floats(0));
    floats gradient = (pull - row->dot) * weight;
    floats factor = round_as_cuda(in.kept * row->boost, row->format);
    return (terms){weight * factor, gradient * row->scale, gradient};
}

static void differentiate(const tcemu_backward_row *row)
{
    ints lanes = {0};
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = lane;
    for (size_t i = 0; i < row->count; i += LANES) {
        const inputs in = {load_floats(row->scores + i), load_floats(row->pulls + i),
                           load_floats(row->mask + i), load_floats(row->kept + i),
                           lanes + (int32_t)i >= (int32_t)row->seen};
        terms found;
        if (row->formulas == TCEMU_DROP_AS_CUDNN)
            found = as_cudnn(row, in);
        else
            found =
                row->formulas == TCEMU_DROP_AS_FLASH ? as_flash(row, in) : as_efficient(row, in);
        found.weight = round_as_cuda(found.weight, row->format);
        found.pull = round_as_cuda(found.pull, row->format);
        memcpy(row->scores + i, &found.weight, sizeof(floats));
        memcpy(row->pulls + i, &found.pull, sizeof(floats));
        memcpy(row->grad_mask + i, &found.grad_mask, sizeof(floats));
    }
}

static void add(float *totals, const float *addends, size_t count, bool flush)
{
    for (size_t i = 0; i < count; i += LANES) {
        floats total = load_floats(totals + i), addend = load_floats(addends + i);
        if (flush)
            total = flushed(total + flushed(addend));
        else
            total += addend;
        memcpy(totals + i, &total, sizeof total);
    }
}

static void finish(float *values, size_t count, float factor, tcemu_format format)
{
    for (size_t i = 0; i < count; i += LANES) {
        floats rounded = round_as_cuda(load_floats(values + i) * factor, format);
        memcpy(values + i, &rounded, sizeof rounded);
    }
}

const tcemu_attention_backward_kernel ISA(attention_backward_kernel) = {differentiate, add, finish};
