#include "select/cublas/call.h"

#include "base/error.h"
#include "base/sized.h"
#include "ops/gemm/operands.h"

enum {
    SCALE_BLOCK = 128,
    WIDEST_LOAD = 16
};

tcemu_status tcemu_read_library_options(const tcemu_library_options *given,
                                        tcemu_library_options *own, tcemu_error *error)
{
    *own = (tcemu_library_options){0};
    if (given)
        TCEMU_TRY(tcemu_read_sized(own, sizeof *own, given,
                                   TCEMU_SIZE_THROUGH(tcemu_library_options, matrix_vector),
                                   "tcemu_library_options", error));
    own->size = sizeof *own;
    return TCEMU_OK;
}

typedef struct placement {
    bool transposed, dense;
    size_t alignment;   /* Its lowest set bit, in elements. */
    bool is_like_dense; /* Its strides allow the same kernels. */
} placement;

/* PyTorch passes rows or columns that are contiguous as they lie, and copies anything else. */
static placement place(const tcemu_matrix *matrix, size_t batch, size_t rows, size_t columns)
{
    ptrdiff_t down = matrix->row_stride;
    ptrdiff_t across = matrix->column_stride;
    bool by_rows = across == 1 && down >= (ptrdiff_t)columns;
    bool by_columns = down == 1 && across >= (ptrdiff_t)rows;
    if (!by_rows && !by_columns) {
        by_rows = (columns == 1 || across == 1) && (rows == 1 || down >= (ptrdiff_t)columns);
        by_columns = rows == 1 && across > 1;
    }
    if (!by_rows && !by_columns)
        return (placement){.dense = true, .is_like_dense = true};

    size_t length = by_rows ? columns : rows;
    size_t lines = by_rows ? rows : columns;
    size_t leading = lines == 1 ? length : (size_t)(by_rows ? down : across);
    size_t step = batch == 1 ? 0 : (size_t)matrix->batch_stride;
    bool dense = leading == length && (batch == 1 || step == rows * columns);
    /* Gaps matter if they spoil the alignment, or part a vector's elements. */
    size_t needed = length | WIDEST_LOAD / tcemu_format_bytes(matrix->format);
    bool is_like_dense = (leading | step) % (needed & -needed) == 0 &&
                         (length > 1 || leading == 1) && (leading | step) <= INT32_MAX;
    return (placement){!by_rows, dense, dense ? 0 : leading | step, dense || is_like_dense};
}

static bool is_one_value(const tcemu_matrix *scales, size_t rows, size_t columns)
{
    return !scales->data ||
           ((rows == 1 || !scales->row_stride) && (columns == 1 || !scales->column_stride));
}

static tcemu_call_scales scales_of(const tcemu_gemm_args *args)
{
    bool by_rows = args->scale_rows == 1 || args->m == 1;
    /* A single block is like a row, but tiles of B get their own kernel however short k is. */
    if (args->scale_depth && (args->scale_depth < args->k || args->scale_columns == SCALE_BLOCK)) {
        if (args->scale_depth != SCALE_BLOCK || !by_rows)
            return TCEMU_SCALES_OTHER;
        if (args->scale_columns == SCALE_BLOCK || is_one_value(&args->scale_b, 1, args->n))
            return TCEMU_SCALES_128X128;
        return args->scale_columns == 1 ? TCEMU_SCALES_1X128 : TCEMU_SCALES_OTHER;
    }
    if (is_one_value(&args->scale_a, args->m, 1) && is_one_value(&args->scale_b, 1, args->n))
        return TCEMU_SCALES_TENSOR;
    return by_rows && args->scale_columns == 1 ? TCEMU_SCALES_ROW : TCEMU_SCALES_OTHER;
}

static tcemu_call_kind kind_of(const tcemu_gemm_args *args, const tcemu_library_options *options,
                               tcemu_format format)
{
    tcemu_call_kind kind = {.format = format, .output = args->d.format};
    bool bias = args->bias.data;
    if (tcemu_is_fp8(format)) {
        kind.scales = scales_of(args);
        kind.format = format == TCEMU_E5M2 ? TCEMU_E4M3 : format;
        if (options->fast_accumulation)
            kind.mode = bias ? TCEMU_CALL_FAST_BIAS : TCEMU_CALL_FAST;
        else
            kind.mode = bias ? TCEMU_CALL_PROMOTED_BIAS : TCEMU_CALL_PROMOTED;
        return kind;
    }
    if (args->scale_a.data || args->scale_b.data)
        kind.scales = TCEMU_SCALES_OTHER;
    if (options->matrix_vector)
        kind.mode = TCEMU_CALL_MV;
    else if (tcemu_reads_c(args) || (bias && tcemu_bias_goes_as_c(args)))
        kind.mode = TCEMU_CALL_ADD;
    else
        kind.mode = bias ? TCEMU_CALL_BIAS : TCEMU_CALL_PLAIN;
    return kind;
}

static const char *unrecorded_setting(const tcemu_gemm_args *args,
                                      const tcemu_library_options *options)
{
    if (args->alpha != 1 || (tcemu_reads_c(args) && args->beta != 1))
        return "alpha or beta";
    if (tcemu_reads_c(args) + (args->bias.data != NULL) + options->matrix_vector > 1 ||
        (args->bias.data && args->batch > 1) ||
        (tcemu_reads_c(args) && tcemu_is_fp8(args->a.format)))
        return "addends";
    if (args->a.format != args->b.format || args->a.format == TCEMU_E5M2)
        return "formats";
    return options->alignment % WIDEST_LOAD ? "alignment" : NULL;
}

const char *tcemu_describe_call(const tcemu_gemm_args *args, const tcemu_library_options *options,
                                tcemu_format format, bool ignores_gaps, tcemu_call *call)
{
    tcemu_matrix output = tcemu_as_matrix(&args->d);
    /* For an output that lies by columns, the library sees the transposed product. */
    bool swapped = args->m > 1 && args->n > 1 && output.row_stride == 1 && output.column_stride > 1;
    size_t m = swapped ? args->n : args->m;
    size_t n = swapped ? args->m : args->n;
    const tcemu_matrix left = swapped ? tcemu_transposed(args->b) : args->a;
    const tcemu_matrix right = swapped ? tcemu_transposed(args->a) : args->b;
    output = swapped ? tcemu_transposed(output) : output;
    placement a = place(&left, args->batch, m, args->k);
    placement b = place(&right, args->batch, args->k, n);
    placement d = place(&output, args->batch, m, n);

    *call = (tcemu_call){kind_of(args, options, format), {m, n, args->k, args->batch}, {0}, 0};
    call->kind.layout = a.transposed * TCEMU_A_TRANSPOSED + b.transposed * TCEMU_B_TRANSPOSED;
    if (args->batch == 1)
        call->open_layout = (m == 1 && a.dense ? TCEMU_A_TRANSPOSED : 0) +
                            (n == 1 && b.dense ? TCEMU_B_TRANSPOSED : 0);
    size_t address = options->alignment / tcemu_format_bytes(format);
    call->alignments[a.transposed ? TCEMU_SIZE_M : TCEMU_SIZE_K] |= a.alignment | address;
    call->alignments[b.transposed ? TCEMU_SIZE_K : TCEMU_SIZE_N] |= b.alignment | address;
    call->alignments[TCEMU_SIZE_N] |= d.alignment;
    bool are_dense = ignores_gaps ? a.is_like_dense && b.is_like_dense : a.dense && b.dense;
    return are_dense && d.dense && !swapped ? unrecorded_setting(args, options) : "strides";
}

static tcemu_matrix fresh(tcemu_format format, size_t rows, size_t columns, bool by_columns)
{
    return (tcemu_matrix){"", format, by_columns ? 1 : (ptrdiff_t)columns,
                          by_columns ? (ptrdiff_t)rows : 1, (ptrdiff_t)(rows * columns)};
}

static void add_scales(tcemu_call_scales scales, tcemu_gemm_args *args)
{
    ptrdiff_t stride = scales != TCEMU_SCALES_TENSOR;
    args->scale_a = args->scale_b = (tcemu_matrix){"", TCEMU_F32, stride, stride, 0};
    args->scale_rows = 1;
    args->scale_columns = scales == TCEMU_SCALES_128X128 ? SCALE_BLOCK : 1;
    if (scales == TCEMU_SCALES_1X128 || scales == TCEMU_SCALES_128X128)
        args->scale_depth = SCALE_BLOCK;
}

tcemu_status tcemu_make_call(const tcemu_call_kind *kind, const uint32_t sizes[TCEMU_SIZES],
                             tcemu_gemm_args *args, tcemu_library_options *options,
                             tcemu_error *error)
{
    tcemu_call_mode mode = kind->mode;
    bool fp8 = tcemu_is_fp8(kind->format);
    tcemu_gemm_args_init(args, sizeof *args);
    size_t m = args->m = sizes[TCEMU_SIZE_M];
    size_t n = args->n = sizes[TCEMU_SIZE_N];
    size_t k = args->k = sizes[TCEMU_SIZE_K];
    args->batch = sizes[TCEMU_SIZE_BATCH];
    if (!m || !n || !k)
        return TCEMU_FAIL(error, TCEMU_INVALID, "a call needs all of m, n and k");
    if (fp8 != (mode >= TCEMU_CALL_FAST) || fp8 != (kind->scales != TCEMU_SCALES_NONE))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "calls in FP8, and no others, have scales and are fast or promoted");
    if (mode == TCEMU_CALL_MV && (n > 1 || args->batch > 1))
        return TCEMU_FAIL(error, TCEMU_INVALID, "a call of mv has n = 1, and no batch");

    tcemu_format stored = tcemu_stored_format(kind->format);
    args->a = fresh(stored, m, k, kind->layout & TCEMU_A_TRANSPOSED);
    args->b = fresh(stored, k, n, kind->layout & TCEMU_B_TRANSPOSED);
    args->d = (tcemu_output){NULL, kind->output, (ptrdiff_t)n, 1, (ptrdiff_t)(m * n)};
    if (mode == TCEMU_CALL_ADD)
        args->c = fresh(kind->output, m, n, false);
    if (mode == TCEMU_CALL_BIAS || mode == TCEMU_CALL_FAST_BIAS || mode == TCEMU_CALL_PROMOTED_BIAS)
        args->bias = (tcemu_matrix){"", kind->output, 0, 1, 0};
    if (fp8)
        add_scales(kind->scales, args);
    *options = (tcemu_library_options){.size = sizeof *options,
                                       .allow_tf32 = kind->format == TCEMU_TF32,
                                       .fast_accumulation =
                                           mode == TCEMU_CALL_FAST || mode == TCEMU_CALL_FAST_BIAS,
                                       .matrix_vector = mode == TCEMU_CALL_MV};
    return TCEMU_OK;
}
