#include "ops/gemm/shapes.h"

#include "base/sized.h"
#include "base/sizes.h"
#include "unit/unit.h"

static const char *const names[TCEMU_MATMUL_TENSORS] = {"a",       "b",       "c", "bias",
                                                        "scale_a", "scale_b", "d"};
static const tcemu_matmul_args defaults = {.size = sizeof defaults, .alpha = 1, .beta = 1};

void tcemu_matmul_args_init(tcemu_matmul_args *args, size_t size)
{
    args->size = size;
    tcemu_write_sized(args, &defaults, sizeof defaults);
}

tcemu_tensor *tcemu_matmul_tensor(tcemu_matmul_args *args, int index)
{
    tcemu_tensor *all[] = {&args->a,       &args->b,       &args->c, &args->bias,
                           &args->scale_a, &args->scale_b, &args->d};
    return all[index];
}

tcemu_matrix *tcemu_gemm_input(tcemu_gemm_args *args, int index)
{
    tcemu_matrix *all[] = {&args->a,    &args->b,       &args->c,
                           &args->bias, &args->scale_a, &args->scale_b};
    return all[index];
}

static tcemu_status misfit(const tcemu_tensor *left, const tcemu_tensor *right, const char *cause,
                           tcemu_error *error)
{
    return TCEMU_FAIL(error, TCEMU_INVALID,
                      "the shapes do not fit: %s has shape %s and %s has shape %s, and %s",
                      left->name, tcemu_tensor_shape(left).text, right->name,
                      tcemu_tensor_shape(right).text, cause);
}

static size_t batch_length(const tcemu_tensor *operand, int back)
{
    return back <= operand->rank ? operand->shape[operand->rank - back] : 1;
}

static tcemu_status find_result_shape(const tcemu_tensor *a, const tcemu_tensor *b,
                                      tcemu_tensor *result, tcemu_error *error)
{
    if (!a->rank || !b->rank)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s needs at least one dimension",
                          a->rank ? b->name : a->name);
    if (tcemu_tensor_length(a, -1) != tcemu_tensor_length(b, b->rank > 1 ? -2 : -1))
        return misfit(a, b, "their k differ", error);
    for (int back = a->rank > b->rank ? a->rank : b->rank; back > 2; back--) {
        size_t of_a = batch_length(a, back);
        size_t of_b = batch_length(b, back);
        if (of_a != of_b && of_a != 1 && of_b != 1)
            return misfit(a, b, "their batches do not broadcast", error);
        result->shape[result->rank++] = of_a == 1 ? of_b : of_a;
    }
    if (a->rank > 1)
        result->shape[result->rank++] = tcemu_tensor_length(a, -2);
    if (b->rank > 1)
        result->shape[result->rank++] = tcemu_tensor_length(b, -1);
    return tcemu_tensor_make_dense(result, error);
}

/* Gives something shaped as the result the axes that vector operands took from it. */
static tcemu_status as_matrices(tcemu_tensor *tensor, const tcemu_matmul_args *args,
                                const tcemu_tensor *result, tcemu_error *error)
{
    tcemu_tensor repeated = *tensor;
    if (!tcemu_tensor_broadcast(&repeated, result->rank, result->shape))
        return TCEMU_FAIL(
            error, TCEMU_INVALID,
            "the shapes do not fit: %s has shape %s, which does not broadcast to the result's, %s",
            tensor->name, tcemu_tensor_shape(tensor).text, tcemu_tensor_shape(result).text);
    bool has_rows = args->a.rank > 1;
    bool has_columns = args->b.rank > 1;
    while (tensor->rank < has_rows + has_columns)
        tcemu_tensor_add_axis(tensor, 0);
    if (!has_columns)
        tcemu_tensor_add_axis(tensor, tensor->rank);
    if (!has_rows)
        tcemu_tensor_add_axis(tensor, tensor->rank - 1);
    return TCEMU_OK;
}

/* A vector of scales runs along `vector_axis`. */
static tcemu_status as_scale_matrices(tcemu_tensor *scale, int vector_axis, const tcemu_tensor *d,
                                      tcemu_error *error)
{
    if (!scale->format)
        return TCEMU_OK;
    while (scale->rank < 2)
        tcemu_tensor_add_axis(scale, scale->rank ? !vector_axis : 0);
    tcemu_tensor batch = *scale;
    batch.rank -= 2;
    return tcemu_tensor_broadcast(&batch, d->rank - 2, d->shape)
               ? TCEMU_OK
               : misfit(scale, d, "the first's batch does not broadcast to the second's", error);
}

/* Finds how many of `length` elements share each scale along an axis, unless `block` says so. */
static tcemu_status fit_axis(const tcemu_tensor *scale, int axis, const char *along, size_t length,
                             size_t *block, tcemu_error *error)
{
    size_t count = scale->format ? tcemu_tensor_length(scale, axis) : 1;
    if (count == 1 || !length)
        return TCEMU_OK;
    if (!*block && count && count <= length) {
        size_t power = 1;
        while (power < tcemu_divide_up(length, count))
            power *= 2;
        bool power_fits = tcemu_divide_up(length, power) == count;
        *block = power_fits ? power : length % count ? 0 : length / count;
    }
    if (*block && (length - 1) / *block + 1 == count)
        return TCEMU_OK;
    tcemu_error_set(error, "%s along %s: %zu scales do not cover %zu elements", scale->name, along,
                    count, length);
    if (*block)
        tcemu_error_append(error, " in blocks of %zu", *block);
    tcemu_error_append(error, ". Scales are laid out as their operand is, and `scale_block` says "
                              "how many elements share one");
    return TCEMU_INVALID;
}

static tcemu_status read_scales(tcemu_matmul_args *args, tcemu_error *error)
{
    tcemu_tensor *scales[] = {&args->scale_a, &args->scale_b};
    size_t *outer_blocks[] = {&args->scale_rows, &args->scale_columns};
    size_t k = tcemu_tensor_length(&args->a, -1);
    for (int i = 0; i < 2; i++) {
        TCEMU_TRY(as_scale_matrices(scales[i], i, &args->d, error));
        TCEMU_TRY(fit_axis(scales[i], i - 2, i ? "n" : "m", tcemu_tensor_length(&args->d, i - 2),
                           outer_blocks[i], error));
        TCEMU_TRY(fit_axis(scales[i], -1 - i, "k", k, &args->scale_depth, error));
    }
    return TCEMU_OK;
}

tcemu_status tcemu_matmul_read(const tcemu_matmul_args *given, tcemu_matmul_args *args,
                               tcemu_tensor *result, tcemu_error *error)
{
    *args = defaults;
    TCEMU_TRY(tcemu_read_sized(args, sizeof *args, given,
                               TCEMU_SIZE_THROUGH(tcemu_matmul_args, scale_depth),
                               "tcemu_matmul_args", error));
    for (int i = 0; i < TCEMU_MATMUL_TENSORS; i++)
        TCEMU_TRY(tcemu_tensor_read(tcemu_matmul_tensor(args, i), names[i], error));
    tcemu_tensor product = {.name = "the result", .zero_strides_repeat = true};
    TCEMU_TRY(find_result_shape(&args->a, &args->b, &product, error));
    if (!args->d.format)
        args->d = product;
    if (args->d.rank != product.rank ||
        memcmp(args->d.shape, product.shape, (size_t)product.rank * sizeof(size_t)) != 0)
        return misfit(&args->d, &product, "they must be the same", error);
    if (result)
        *result = args->d;

    if (args->c.format)
        TCEMU_TRY(as_matrices(&args->c, args, &product, error));
    if (args->bias.format)
        TCEMU_TRY(as_matrices(&args->bias, args, &product, error));
    TCEMU_TRY(as_matrices(&args->d, args, &product, error));
    if (args->a.rank == 1)
        tcemu_tensor_add_axis(&args->a, 0);
    if (args->b.rank == 1)
        tcemu_tensor_add_axis(&args->b, 1);
    return read_scales(args, error);
}

tcemu_status tcemu_matmul_fit_scales(tcemu_matmul_args *args, const tcemu_unit *unit,
                                     tcemu_error *error)
{
    tcemu_format format = unit ? unit->scale_format : TCEMU_NO_FORMAT;
    if (format && tcemu_tensor_length(&args->a, -1) &&
        (!args->scale_a.format || !args->scale_b.format))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "the instruction is block-scaled: give `scale_a` and `scale_b`");
    if (format && args->scale_depth && args->scale_depth != (size_t)unit->scale_block)
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "the instruction takes a scale for every %d along k, not every %zu",
                          unit->scale_block, args->scale_depth);
    if (format)
        args->scale_depth = (size_t)unit->scale_block;

    tcemu_tensor *scales[] = {&args->scale_a, &args->scale_b};
    for (int i = 0; i < 2; i++) {
        /* Checkpoints keep NVFP4's scales as e4m3. */
        if (format && (scales[i]->format == TCEMU_U8 ||
                       (scales[i]->format == TCEMU_E4M3 && format == TCEMU_UE4M3)))
            scales[i]->format = format;
        if (scales[i]->format == TCEMU_U8)
            return TCEMU_FAIL(error, TCEMU_INVALID,
                              "%s holds bytes. Scales are floats, or bytes for a block-scaled "
                              "`instruction` or a block format, such as `in_format` mxfp8",
                              scales[i]->name);
    }
    return TCEMU_OK;
}

tcemu_tensor tcemu_matmul_in_batch(tcemu_matmul_args *args, int index)
{
    tcemu_tensor tensor = *tcemu_matmul_tensor(args, index);
    if (!tensor.format && index < TCEMU_MATMUL_INPUTS)
        tensor = (tcemu_tensor){.rank = 2, .shape = {1, 1}};
    size_t shape[TCEMU_MAX_RANK];
    int rank = args->d.rank;
    memcpy(shape, args->d.shape, sizeof shape);
    shape[rank - 2] = tcemu_tensor_length(&tensor, -2);
    shape[rank - 1] = tcemu_tensor_length(&tensor, -1);
    tcemu_tensor_broadcast(&tensor, rank, shape);
    return tensor;
}

/* An addend or a scale repeats along an axis of length 1. A and B keep such a stride, since a
 * library tells their layout from it. */
static tcemu_matrix first_matrix(const tcemu_tensor *tensor, bool repeats)
{
    if (tensor->rank < 2)
        return (tcemu_matrix){0};
    const size_t *shape = tensor->shape + tensor->rank - 2;
    const ptrdiff_t *strides = tensor->strides + tensor->rank - 2;
    return (tcemu_matrix){.data = tensor->data,
                          .format = tensor->format,
                          .row_stride = repeats && shape[0] == 1 ? 0 : strides[0],
                          .column_stride = repeats && shape[1] == 1 ? 0 : strides[1]};
}

tcemu_gemm_args tcemu_matmul_first(tcemu_matmul_args *args)
{
    tcemu_matrix d = first_matrix(&args->d, false);
    tcemu_gemm_args first = {.size = sizeof first,
                             .batch = 1,
                             .m = tcemu_tensor_length(&args->d, -2),
                             .n = tcemu_tensor_length(&args->d, -1),
                             .k = tcemu_tensor_length(&args->a, -1),
                             .d = {args->d.data, d.format, d.row_stride, d.column_stride, 0},
                             .alpha = args->alpha,
                             .beta = args->beta,
                             .scale_rows = tcemu_larger(args->scale_rows, 1),
                             .scale_columns = tcemu_larger(args->scale_columns, 1),
                             .scale_depth = args->scale_depth};
    for (int i = 0; i < TCEMU_MATMUL_INPUTS; i++)
        *tcemu_gemm_input(&first, i) = first_matrix(tcemu_matmul_tensor(args, i), i > 1);
    return first;
}
