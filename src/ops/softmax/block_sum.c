#include "ops/softmax/block_sum.h"

#include "base/sizes.h"

enum {
    WARP = 32
};

const char *const tcemu_block_tree_names[] = {"halves", "halves-by-warp", "in-order-by-warp", NULL};

tcemu_status tcemu_check_block(int threads, tcemu_error *error)
{
    if (threads & (threads - 1))
        return TCEMU_FAIL(error, TCEMU_INVALID, "threads is %d, and must be a power of two",
                          threads);
    return TCEMU_OK;
}

static float add_halves(float *values, size_t count)
{
    for (size_t half = count / 2; half; half /= 2) {
        for (size_t i = 0; i < half; i++)
            values[i] += values[i + half];
    }
    return values[0];
}

static float add_in_order(const float *values, size_t count)
{
    float sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

float tcemu_block_sum(float *values, size_t threads, tcemu_block_tree tree)
{
    if (tree == TCEMU_HALVES)
        return add_halves(values, threads);
    const size_t width = tcemu_smaller(threads, WARP);
    const size_t warps = threads / width;
    for (size_t warp = 0; warp < warps; warp++) {
        float *lanes = values + warp * width;
        values[warp] =
            tree == TCEMU_HALVES_BY_WARP ? add_halves(lanes, width) : add_in_order(lanes, width);
    }
    return tree == TCEMU_HALVES_BY_WARP ? add_halves(values, warps) : add_in_order(values, warps);
}
