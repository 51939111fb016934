/* The formats of IEEE 754, the PTX ISA, OCP's FP8 and MX specifications, and AMD's FNUZ pair. */
#include "format/formats.h"

#include "base/error.h"
#include "base/fields.h"

/* clang-format off */
/*     name       bytes sign exponent fraction ignored bias specials */
#define EACH_FORMAT(X)                                                                             \
    X("none",     0,    0,   0,       0,       0,      0,    NONE)                                 \
    X("f64",      8,    1,   11,      52,      0,      1023, IEEE)                                 \
    X("f32",      4,    1,   8,       23,      0,      127,  IEEE)                                 \
    X("tf32",     4,    1,   8,       10,      13,     127,  IEEE)                                 \
    X("bf16",     2,    1,   8,       7,       0,      127,  IEEE)                                 \
    X("f16",      2,    1,   5,       10,      0,      15,   IEEE)                                 \
    X("e4m3",     1,    1,   4,       3,       0,      7,    NAN_ALL_ONES)                         \
    X("e5m2",     1,    1,   5,       2,       0,      15,   IEEE)                                 \
    X("e4m3fnuz", 1,    1,   4,       3,       0,      8,    NAN_NEGATIVE_ZERO)                    \
    X("e5m2fnuz", 1,    1,   5,       2,       0,      16,   NAN_NEGATIVE_ZERO)                    \
    X("e2m3",     1,    1,   2,       3,       0,      1,    NONE)                                 \
    X("e3m2",     1,    1,   3,       2,       0,      3,    NONE)                                 \
    X("e2m1",     1,    1,   2,       1,       0,      1,    NONE)                                 \
    X("ue8m0",    1,    0,   8,       0,       0,      127,  NAN_ALL_ONES)                         \
    X("ue4m3",    1,    0,   4,       3,       0,      7,    NAN_ALL_ONES)                         \
    X("s32",      4,    1,   0,       31,      0,      0,    NONE)                                 \
    X("s8",       1,    1,   0,       7,       0,      0,    NONE)                                 \
    X("u8",       1,    0,   0,       8,       0,      0,    NONE)                                 \
    X("s4",       1,    1,   0,       3,       0,      0,    NONE)                                 \
    X("u4",       1,    0,   0,       4,       0,      0,    NONE)                                 \
    X("b1",       1,    0,   0,       1,       0,      0,    NONE)
/* clang-format on */

#define AS_INFO(name, bytes, sign, exponent, fraction, ignored, bias, specials)                    \
    {name, bytes, sign, exponent, fraction, ignored, bias, TCEMU_SPECIALS_##specials},
#define AS_NAME(name, ...) name,

const tcemu_format_info tcemu_formats[] = {EACH_FORMAT(AS_INFO)};
const char *const tcemu_format_names[] = {EACH_FORMAT(AS_NAME) NULL};
_Static_assert(TCEMU_COUNT(tcemu_formats) == TCEMU_B1 + 1, "one row for each format, in order");

const char *const tcemu_rounding_names[] = {"nearest-even", "nearest-away", "toward-zero",
                                            "up",           "down",         NULL};
const char *const tcemu_overflow_names[] = {"ieee", "saturate", "infinity", NULL};

const tcemu_format_info *tcemu_format_describe(tcemu_format format)
{
    bool known = format != TCEMU_NO_FORMAT && (size_t)format < TCEMU_COUNT(tcemu_formats);
    return known ? &tcemu_formats[format] : NULL;
}

bool tcemu_format_holds(tcemu_format wide, tcemu_format narrow)
{
    const tcemu_format_info *outer = &tcemu_formats[wide];
    const tcemu_format_info *inner = &tcemu_formats[narrow];
    return wide == narrow || (outer->specials == TCEMU_SPECIALS_IEEE && !tcemu_is_integer(narrow) &&
                              outer->fraction_bits >= inner->fraction_bits &&
                              tcemu_max_exponent(wide) >= tcemu_max_exponent(narrow) &&
                              tcemu_tiny_exponent(wide) <= tcemu_tiny_exponent(narrow));
}

tcemu_status tcemu_format_parse(const char *name, tcemu_format *format, tcemu_error *error)
{
    /* What NumPy, PyTorch, OCP and AMD call them. */
    static const char *const aliases[] = {"float64", "fp64",     "float32", "fp32",
                                          "xf32",    "bfloat16", "float16", "fp16",
                                          "half",    "e4m3fn",   "e8m0",    NULL};
    static const tcemu_format aliased[] = {TCEMU_F64,  TCEMU_F64,  TCEMU_F32,  TCEMU_F32,
                                           TCEMU_TF32, TCEMU_BF16, TCEMU_F16,  TCEMU_F16,
                                           TCEMU_F16,  TCEMU_E4M3, TCEMU_UE8M0};
    int index = 0;
    if (tcemu_choose("format", aliases, name, &index, NULL) == TCEMU_OK) {
        *format = aliased[index];
        return TCEMU_OK;
    }
    TCEMU_TRY(tcemu_choose("format", tcemu_format_names + 1, name, &index, error));
    *format = (tcemu_format)(index + 1);
    return TCEMU_OK;
}

tcemu_status tcemu_rounding_parse(const char *name, tcemu_rounding *rounding, tcemu_error *error)
{
    int index = 0;
    TCEMU_TRY(tcemu_choose("rounding", tcemu_rounding_names, name, &index, error));
    *rounding = (tcemu_rounding)index;
    return TCEMU_OK;
}

tcemu_status tcemu_overflow_parse(const char *name, tcemu_overflow *overflow, tcemu_error *error)
{
    int index = 0;
    TCEMU_TRY(tcemu_choose("overflow", tcemu_overflow_names, name, &index, error));
    *overflow = (tcemu_overflow)index;
    return TCEMU_OK;
}
