/* A convolution as plain matrix products, in pieces of a bounded size. */
#include "base/sized.h"
#include "ops/convolution/gather.h"

#include <stdlib.h>

enum {
    /* In a piece's B, unless one column has more. */
    PIECE_ELEMENTS = 1 << 22,
    TERMS_AT_ONCE = 64
};

/* A phase is cut into runs of groups, or where one group is too large, into runs of columns. */
typedef struct cuts {
    size_t groups, columns, across, count;
} cuts;

static cuts cut(const tcemu_correlation *self, size_t groups)
{
    size_t depth = tcemu_larger(tcemu_larger(self->k, self->filters), TERMS_AT_ONCE);
    size_t columns = tcemu_larger(PIECE_ELEMENTS / depth, 1);
    cuts made = {.groups = tcemu_larger(columns / tcemu_larger(self->columns, 1), 1),
                 .columns = columns,
                 .across = tcemu_divide_up(self->columns, columns)};
    made.count = tcemu_divide_up(groups, made.groups) * made.across;
    return made;
}

static void copy_matrix(tcemu_matrix from, size_t rows, size_t columns, void *to, size_t row_stride)
{
    for (size_t i = 0; i < rows; i++) {
        for (size_t j = 0; j < columns; j++)
            tcemu_store_code(to, (ptrdiff_t)(i * row_stride + j), from.format,
                             tcemu_load_code(tcemu_element(&from, 0, i, j), 0, from.format));
    }
}

/* `panel` has room for TERMS_AT_ONCE of either operand. */
static void fill_group(const tcemu_part *part, const tcemu_unfolded *piece, size_t index,
                       void *panel)
{
    const tcemu_correlation *self = part->correlation;
    size_t bytes = tcemu_format_bytes(self->format);
    for (size_t k = 0; k < piece->k; k += TERMS_AT_ONCE) {
        tcemu_point list[TERMS_AT_ONCE];
        tcemu_points terms = {.list = list};
        while (terms.elements < tcemu_smaller(TERMS_AT_ONCE, piece->k - k)) {
            const tcemu_point term = tcemu_term_point(self, k + terms.elements);
            tcemu_add_term(self, &terms, &term);
        }
        if (piece->a)
            copy_matrix(tcemu_gather_factors(part, &terms, panel), piece->m, terms.elements,
                        (char *)piece->a + (index * piece->m * piece->k + k) * bytes, piece->k);
        if (piece->b)
            copy_matrix(tcemu_gather_image(part, &terms, panel), terms.elements, piece->n,
                        (char *)piece->b + (index * piece->k + k) * piece->n * bytes, piece->n);
    }
}

static tcemu_status fill(const tcemu_convolution_call *call, const tcemu_correlation *self,
                         size_t index, tcemu_unfolded *piece, tcemu_error *error)
{
    size_t groups = (size_t)call->args.groups;
    const cuts made = cut(self, groups);
    size_t group = index / made.across * made.groups;
    size_t column = index % made.across * made.columns;
    piece->batch = tcemu_smaller(made.groups, groups - group);
    piece->m = self->filters;
    piece->n = tcemu_smaller(made.columns, self->columns - column);
    piece->k = self->k;
    if (piece->plan)
        *piece->plan = tcemu_correlation_plan(self);
    if (piece->bias && call->args.bias.format)
        copy_matrix(tcemu_group_bias(call, self, group), piece->batch * piece->m, 1, piece->bias,
                    1);
    if (!piece->a && !piece->b)
        return TCEMU_OK;

    size_t panel_bytes = TERMS_AT_ONCE * tcemu_larger(piece->m, piece->n) * sizeof(double);
    tcemu_point *list = malloc(piece->n * sizeof *list + panel_bytes);
    if (!list)
        return TCEMU_OUT_OF_MEMORY(error);
    tcemu_part part = {self, &tcemu_scalar_convolution_kernel, .rows = piece->m,
                       .columns.list = list};
    tcemu_add_columns(self, &part.columns, column, piece->n);
    for (size_t i = 0; i < piece->batch; i++) {
        part.group = group + i;
        fill_group(&part, piece, i, list + piece->n);
    }
    free(list);
    return TCEMU_OK;
}

tcemu_status tcemu_convolution_unfold(const tcemu_op_choice *choice,
                                      const tcemu_convolution_args *args, size_t index,
                                      tcemu_unfolded *piece, tcemu_error *error)
{
    tcemu_convolution_call call;
    tcemu_convolution_plan plan;
    tcemu_unfolded own = {0};
    TCEMU_TRY(tcemu_convolution_prepare(choice, args, &call, &plan, error));
    TCEMU_TRY(tcemu_read_sized(&own, sizeof own, piece, sizeof own, "tcemu_unfolded", error));
    own.pieces = own.batch = own.m = own.n = own.k = 0;
    for (size_t phase = 0; phase < tcemu_phase_count(&call); phase++) {
        const tcemu_correlation correlation = tcemu_correlation_of(&call, &plan, phase);
        size_t count = cut(&correlation, (size_t)call.args.groups).count;
        if (index >= own.pieces && index - own.pieces < count)
            TCEMU_TRY(fill(&call, &correlation, index - own.pieces, &own, error));
        own.pieces += count;
    }
    tcemu_write_sized(piece, &own, sizeof own);
    return TCEMU_OK;
}
