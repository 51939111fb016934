/* Each kernel's steps are those of its machine code for sm_90. */
#include "base/sizes.h"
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

/* What the exponential that makes a weight is given. */
INLINE floats exponent_of(const tcemu_backward_row *row, floats score, floats mask, ints hidden)
{
    if (row->formulas == TCEMU_DROP_AS_EFFICIENT)
        return hide(score * row->scale + mask, hidden) - row->log_sum;
    float log_sum = or_zero(row->log_sum);
    /* PyTorch never gives this one a mask. */
    if (row->formulas == TCEMU_DROP_AS_FLASH)
        return hide(score, hidden) * (float)((double)row->scale * LOG2_E) + mask * (float)LOG2_E -
               log_sum * (float)LOG2_E;
    floats scale = all_floats(row->scale);
    floats exponent = fma_floats(score, scale, all_floats(-log_sum));
    if (row->has_mask)
        exponent = fma_floats(score, scale, mask) - log_sum;
    return hide(exponent, hidden) * (float)LOG2_E;
}

INLINE terms as_cudnn(const tcemu_backward_row *row, floats weight, floats pull, floats kept)
{
    pull = flushed(fma_floats(kept, flushed(pull), all_floats(-or_zero(row->dot))));
    floats gradient = flushed(weight * pull) * row->boost;
    return (terms){weight * kept * row->boost, flushed(gradient * row->scale), gradient};
}

/* It leaves the scale and the boost until the end. */
INLINE terms as_flash(const tcemu_backward_row *row, floats weight, floats pull, floats kept)
{
    floats gradient = weight * choose_floats(kept != 0, pull - row->dot, all_floats(-row->dot));
    return (terms){choose_floats(kept != 0, weight, all_floats(0)), gradient,
                   gradient * row->boost};
}

/* Its weights pass through shared memory, and so are rounded before every use. */
INLINE terms as_efficient(const tcemu_backward_row *row, floats weight, floats pull, floats kept)
{
    weight = round_as_cuda(weight, row->format);
    pull = choose_floats(kept != 0, pull * row->boost, all_floats(0));
    floats gradient = (pull - row->dot) * weight;
    floats factor = round_as_cuda(kept * row->boost, row->format);
    return (terms){weight * factor, gradient * row->scale, gradient};
}

static void differentiate(const tcemu_backward_row *given)
{
    const tcemu_backward_row row = *given;
    const size_t vectors = tcemu_divide_up(row.count, LANES);
    floats *weights = (floats *)row.scores, *pulls = (floats *)row.pulls;
    ints keys = {0};
    for (int lane = 0; lane < LANES; lane++)
        keys[lane] = lane;
    for (size_t v = 0; v < vectors; v++, keys += LANES)
        weights[v] = exponent_of(&row, weights[v], load_floats(row.mask + v * LANES),
                                 keys >= (int32_t)row.seen);
    (row.formulas == TCEMU_DROP_AS_CUDNN   ? ISA(ex2_ftz_each)
     : row.formulas == TCEMU_DROP_AS_FLASH ? ISA(exp2f_each)
                                           : ISA(expf_each))(weights, vectors);
    for (size_t v = 0; v < vectors; v++) {
        floats kept = load_floats(row.kept + v * LANES);
        const terms found =
            row.formulas == TCEMU_DROP_AS_CUDNN   ? as_cudnn(&row, weights[v], pulls[v], kept)
            : row.formulas == TCEMU_DROP_AS_FLASH ? as_flash(&row, weights[v], pulls[v], kept)
                                                  : as_efficient(&row, weights[v], pulls[v], kept);
        weights[v] = found.weight;
        pulls[v] = found.pull;
        memcpy(row.grad_mask + v * LANES, &found.grad_mask, sizeof(floats));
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
