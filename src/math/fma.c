#include "base/error.h"
#include "base/float_mode.h"
#include "format/value.h"
#include "math/list.h"

#include <math.h>
#include <string.h>
#include <tcemu/math.h>

static void fma_natively(const char *a, const char *b, const char *c, void *result, size_t count)
{
    tcemu_float_mode callers = tcemu_use_default_float_mode();
    for (size_t i = 0; i < count; i++) {
        float x[3];
        memcpy(&x[0], a + i * sizeof *x, sizeof *x);
        memcpy(&x[1], b + i * sizeof *x, sizeof *x);
        memcpy(&x[2], c + i * sizeof *x, sizeof *x);
        float sum = fmaf(x[0], x[1], x[2]);
        uint32_t code = TCEMU_CARD_NAN;
        if (!isnan(sum))
            memcpy(&code, &sum, sizeof code);
        tcemu_store_code(result, (ptrdiff_t)i, TCEMU_F32, code);
    }
    tcemu_use_float_mode(&callers);
}

tcemu_status tcemu_fma(const void *a, const void *b, const void *c, void *result,
                       tcemu_format format, size_t count, tcemu_rounding rounding,
                       tcemu_error *error)
{
    if (format != TCEMU_F64 && format != TCEMU_F32 && format != TCEMU_F16 && format != TCEMU_BF16)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the format must be f64, f32, f16 or bf16");
    if ((unsigned)rounding > TCEMU_DOWN)
        return TCEMU_FAIL(error, TCEMU_INVALID, "unknown rounding %d", (int)rounding);
    if (count && (!a || !b || !c || !result))
        return TCEMU_FAIL(error, TCEMU_INVALID, "an argument or the result is NULL");

    if (format == TCEMU_F32 && rounding == TCEMU_NEAREST_EVEN) {
        fma_natively(a, b, c, result, count);
        return TCEMU_OK;
    }
    uint64_t card_nan = format == TCEMU_F32 ? TCEMU_CARD_NAN : 0x7FFF;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {
        tcemu_value product = tcemu_multiply(tcemu_decode(format, tcemu_load_code(a, i, format)),
                                             tcemu_decode(format, tcemu_load_code(b, i, format)));
        tcemu_value sum =
            tcemu_add(product, tcemu_decode(format, tcemu_load_code(c, i, format)), rounding);
        uint64_t code = sum.kind == TCEMU_NAN && format != TCEMU_F64
                            ? card_nan
                            : tcemu_encode(sum, format, rounding, TCEMU_OVERFLOW_IEEE);
        tcemu_store_code(result, i, format, code);
    }
    return TCEMU_OK;
}
