#include "ops/convolution/plan.h"

#include "ops/gemm/plan_fields.h"

#include <tcemu/convolution.h>

const tcemu_convolution_plan tcemu_plain_convolution = {.sum = {.start = TCEMU_START_FROM_ZERO,
                                                                .tile = 32,
                                                                .splits = 1,
                                                                .lanes = 1,
                                                                .lane_run = 1,
                                                                .block_rows = 128,
                                                                .block_columns = 128},
                                                        .row_grain = 1,
                                                        .tap_grain = 1};

static const char *const directions[] = {"forward", "reversed", NULL};
static const char *const paddings[] = {"multiplied", "skipped", NULL};
static const char *const biases[] = {"after-rounding", "first", "last", NULL};

#define OWN_COUNT(field, word, help)                                                               \
    TCEMU_INTEGER_FIELD(tcemu_convolution_plan, field, 1, 1 << 16, word, 0, help)
#define OWN_CHOICE(name, field, choices, help)                                                     \
    {                                                                                              \
        {name, help, choices, 0, 0, NULL}, offsetof(tcemu_convolution_plan, field), 0, choices     \
    }

static const tcemu_field fields[] = {
    OWN_COUNT(chunk, "all", "the channels that meet every tap before the next channels do"),
    OWN_COUNT(row_grain, NULL, "each row of taps is filled up with zeros to a multiple of this"),
    OWN_COUNT(tap_grain, NULL, "all the taps are filled up with zeros to a multiple of this"),
    OWN_CHOICE("taps", taps_reversed, directions, "the order of the taps"),
    OWN_COUNT(load, "none", "the consecutive terms that each of four threads loads for two steps"),
    OWN_CHOICE("padding", skips_padding, paddings, "whether the zeros around x are multiplied"),
    OWN_CHOICE("bias", bias, biases, "where the bias joins the sum"),
    TCEMU_INPUT_FIELDS,
    TCEMU_ORDER_FIELDS,
    TCEMU_WAVE_FIELDS};

TCEMU_OP_KIND(convolution, fields, tcemu_plain_convolution);
