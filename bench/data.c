#include "base/random.h"
#include "bench.h"
#include "format/formats.h"

#include <math.h>

enum {
    /* Larger operands repeat after this many elements. A prime, so that rows still differ. */
    PERIOD = 1048583
};

static double uniform(uint64_t *random)
{
    return ((double)(tcemu_random_bits(random) >> 11) + 0.5) * 0x1p-53;
}

static double normal(uint64_t *random)
{
    return sqrt(-2 * log(uniform(random))) * cos(2 * M_PI * uniform(random));
}

/* A has each value twice along k, and B has it and then its negative. */
static double cancelling(bool is_a, size_t row, size_t column)
{
    size_t k = is_a ? column : row;
    uint64_t random = ((uint64_t)(is_a ? row : column) << 32) + k / 2 * 2 + is_a;
    return normal(&random) * (!is_a && k % 2 ? -1 : 1);
}

static double draw(data_kind kind, bool is_a, size_t row, size_t column, uint64_t *random)
{
    double value = normal(random);
    switch (kind) {
    case DATA_HEAVY_TAILS:
        return value * exp(normal(random)) * (is_a ? 1 + 200 * (column % 97 == 0) : 0.02);
    case DATA_RELU:
        return is_a ? fmax(value, 0) : value;
    case DATA_ATTENTION:
        return is_a ? (column <= row) * exp(6 * value - 20) : value;
    case DATA_TINY:
        return value * (is_a ? 1e-30 : 0.02);
    case DATA_SUBNORMAL_RESULTS:
        return value * 1e-20;
    case DATA_ONE_NAN:
        return row == 5 && column == 7 ? NAN : value;
    case DATA_ONE_OUTLIER:
        return row == 5 && column == 7 ? 1e30 : value;
    case DATA_LARGEST_TERMS:
        return 1.99;
    case DATA_CANCELLING:
        return cancelling(is_a, row, column);
    case DATA_PARTLY_CANCELLING:
        return (is_a ? row : column) % 2 ? cancelling(is_a, row, column) : value;
    default:
        return value;
    }
}

void bench_fill(void *codes, tcemu_format format, size_t rows, size_t columns, data_kind kind,
                bool is_a)
{
    uint64_t random = is_a;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)(rows * columns); i++) {
        uint64_t code = 0;
        if (i >= PERIOD && kind == DATA_NORMAL)
            code = tcemu_load_code(codes, i - PERIOD, format);
        else if (kind == DATA_RANDOM_BITS)
            code = tcemu_random_bits(&random);
        else
            code = tcemu_code_from_double(
                format, draw(kind, is_a, (size_t)i / columns, (size_t)i % columns, &random));
        tcemu_store_code(codes, i, format, code);
    }
}
