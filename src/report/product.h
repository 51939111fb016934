/* What drift and explain share: a product that is made ready, and a result of it from elsewhere. */
#ifndef TCEMU_REPORT_PRODUCT_H
#define TCEMU_REPORT_PRODUCT_H

#include <tcemu/card.h>

typedef struct tcemu_flat_product {
    tcemu_choice *choice; /* For the caller to free, after a failure too. */
    tcemu_gemm_args args; /* D has its format, and no data. */
} tcemu_flat_product;

tcemu_status tcemu_flat_product_make(const tcemu_card *card, const tcemu_request *request,
                                     const tcemu_matmul_args *operands,
                                     const tcemu_context *context, tcemu_flat_product *product,
                                     tcemu_error *error);

/* Checks that it is dense, and has the result's shape but for axes of length 1. */
tcemu_status tcemu_observed_matrix(const tcemu_flat_product *product, const tcemu_tensor *observed,
                                   tcemu_matrix *matrix, tcemu_error *error);

#endif
