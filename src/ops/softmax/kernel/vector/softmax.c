#include "base/sizes.h"
#include "math/vector/functions.h"
#include "ops/softmax/kernel/kernel.h"

#include <math.h>

/* The threads take `count` terms in turn, one each. */
static void add_singly(float *restrict sums, size_t threads, const float *restrict terms,
                       size_t count)
{
    for (size_t first = 0; first < count; first += threads) {
        const size_t active = tcemu_smaller(threads, count - first);
        for (size_t thread = 0; thread < active; thread++)
            sums[thread] += terms[first + thread];
    }
}

/* The same with whole vectors, each of which its thread adds in order. */
static void add_vectors(float *restrict sums, size_t threads, const float *restrict terms,
                        size_t vectors, size_t vector)
{
    for (size_t first = 0; first < vectors; first += threads) {
        const size_t active = tcemu_smaller(threads, vectors - first);
        for (size_t i = 0; i < vector; i++) {
            for (size_t thread = 0; thread < active; thread++)
                sums[thread] += terms[(first + thread) * vector + i];
        }
    }
}

static float sum_terms(const tcemu_softmax_row *row)
{
    const size_t threads = (size_t)row->plan->threads;
    const size_t vector = (size_t)row->plan->vector;
    memset(row->sums, 0, threads * sizeof *row->sums);
    const size_t head = row->shift ? tcemu_smaller(threads - row->shift, row->length) : 0;
    add_singly(row->sums + row->shift, head, row->terms, head);

    const size_t rest = row->length - head;
    const size_t unit = row->plan->aligns ? threads * vector : vector;
    const size_t in_vectors = vector > 1 ? rest - rest % unit : 0;
    add_vectors(row->sums, threads, row->terms + head, in_vectors / vector, vector);
    add_singly(row->sums, threads, row->terms + head + in_vectors, rest - in_vectors);
    return tcemu_block_sum(row->sums, threads, row->plan->tree);
}

/* Any NaN makes the whole row NaN through the sum, so it need not win here. */
static float largest(float *x, size_t length)
{
    for (size_t i = length; i % LANES; i++)
        x[i] = x[0];
    floats most = all_floats(-INFINITY);
    for (size_t i = 0; i < length; i += LANES)
        most = choose_floats(load_floats(x + i) > most, load_floats(x + i), most);
    float result = most[0];
    for (int lane = 1; lane < LANES; lane++)
        result = most[lane] > result ? most[lane] : result;
    return result;
}

static void forward(const tcemu_softmax_row *row)
{
    floats *x = (floats *)row->x;
    floats *terms = (floats *)row->terms;
    const size_t vectors = tcemu_divide_up(row->length, LANES);
    const float most = largest(row->x, row->length);
    for (size_t i = 0; i < vectors; i++)
        terms[i] = x[i] -= most;
    ISA(expf_each)(terms, vectors);
    const floats sum = all_floats(sum_terms(row));
    if (row->logarithm) {
        const floats log_sum = ISA(logf)(sum);
        for (size_t i = 0; i < vectors; i++)
            x[i] -= log_sum;
    } else {
        for (size_t i = 0; i < vectors; i++)
            x[i] = terms[i] / sum;
    }
}

static void backward(const tcemu_softmax_row *row)
{
    floats *x = (floats *)row->x;
    const floats *terms = (const floats *)row->terms;
    for (size_t i = row->length; i % LANES; i++)
        row->x[i] = row->terms[i] = 0;
    const floats sum = all_floats(sum_terms(row));
    const size_t vectors = tcemu_divide_up(row->length, LANES);
    if (row->logarithm)
        ISA(expf_each)(x, vectors);
    for (size_t i = 0; i < vectors; i++)
        x[i] = fma_floats(-x[i], sum, terms[i]);
}

static void multiply(float *terms, const float *x, size_t length)
{
    for (size_t i = 0; i < length; i++)
        terms[i] *= x[i];
}

const tcemu_softmax_kernel ISA(softmax_kernel) = {forward, backward, multiply};
