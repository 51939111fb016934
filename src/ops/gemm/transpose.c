#include "ops/gemm/transpose.h"

#include "ops/gemm/plan.h"

enum {
    /* With fewer rows there is little to gain. */
    LEAST_ROWS = 128
};

/* Sparsity is A's alone, a NaN's payload may depend on its operand, and scales and waves apply in
 * order. */
static bool treats_a_and_b_alike(const tcemu_unit *unit, const tcemu_gemm_args *args)
{
    return !unit->sparsity && unit->nan != TCEMU_NAN_PROPAGATE && !unit->nan_tag &&
           !args->plan->wave && !args->scale_a.data && !args->scale_b.data;
}

static double lanes_used(size_t rows, size_t columns, size_t lanes)
{
    return (double)rows * (double)tcemu_round_up(columns, lanes);
}

bool tcemu_transpose_if_fuller(tcemu_unit *unit, tcemu_gemm_args *args, size_t lanes, double ratio)
{
    if (!treats_a_and_b_alike(unit, args) ||
        lanes_used(args->m, args->n, lanes) < ratio * lanes_used(args->n, args->m, lanes))
        return false;
    const tcemu_gemm_args given = *args;
    args->m = given.n;
    args->n = given.m;
    args->a = tcemu_transposed(given.b);
    args->b = tcemu_transposed(given.a);
    args->c = tcemu_transposed(given.c);
    args->bias = tcemu_transposed(given.bias);
    args->d.row_stride = given.d.column_stride;
    args->d.column_stride = given.d.row_stride;

    tcemu_format a_format = unit->a_format;
    unit->a_format = unit->b_format;
    unit->b_format = a_format;
    return true;
}

void tcemu_transpose_if_thin(tcemu_unit *unit, tcemu_gemm_args *args, size_t lanes)
{
    if (args->m >= LEAST_ROWS)
        tcemu_transpose_if_fuller(unit, args, lanes, 1.5);
}
