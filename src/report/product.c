#include "report/product.h"

#include "ops/tensor.h"

tcemu_status tcemu_flat_product_make(const tcemu_card *card, const tcemu_request *request,
                                     const tcemu_matmul_args *operands,
                                     const tcemu_context *context, tcemu_flat_product *product,
                                     tcemu_error *error)
{
    *product = (tcemu_flat_product){.args.size = sizeof product->args};
    TCEMU_TRY(tcemu_resolve(card, request, operands, &product->choice, error));
    return tcemu_choice_flatten(product->choice, NULL, context, &product->args, error);
}

/* Text files have no vectors, so axes of length 1 do not count. */
static bool same_shape(const tcemu_tensor *left, const tcemu_tensor *right)
{
    for (int i = 0, j = 0;; i++, j++) {
        while (i < left->rank && left->shape[i] == 1)
            i++;
        while (j < right->rank && right->shape[j] == 1)
            j++;
        if (i == left->rank || j == right->rank)
            return i == left->rank && j == right->rank;
        if (left->shape[i] != right->shape[j])
            return false;
    }
}

tcemu_status tcemu_observed_matrix(const tcemu_flat_product *product, const tcemu_tensor *observed,
                                   tcemu_matrix *matrix, tcemu_error *error)
{
    tcemu_tensor given = *observed;
    TCEMU_TRY(tcemu_tensor_read(&given, "the observed result", error));
    const tcemu_tensor *result = &product->choice->result;
    if (!same_shape(&given, result))
        return TCEMU_FAIL(error, TCEMU_INVALID, "the shapes do not fit: %s is %s, but A B is %s",
                          given.name, tcemu_tensor_shape(&given).text,
                          tcemu_tensor_shape(result).text);
    tcemu_tensor dense = given;
    TCEMU_TRY(tcemu_tensor_make_dense(&dense, error));
    for (int axis = 0; axis < given.rank && tcemu_tensor_count(&given, given.rank); axis++) {
        if (given.shape[axis] > 1 && given.strides[axis] != dense.strides[axis])
            return TCEMU_FAIL(error, TCEMU_INVALID, "%s must be dense and row-major", given.name);
    }
    const tcemu_gemm_args *args = &product->args;
    *matrix = (tcemu_matrix){given.data, given.format, (ptrdiff_t)args->n, 1,
                             (ptrdiff_t)(args->m * args->n)};
    return TCEMU_OK;
}
