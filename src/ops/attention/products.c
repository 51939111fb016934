#include "ops/attention/products.h"

#include "base/error.h"

#include <math.h>

enum {
    STEP = 8,    /* The k of a tf32 instruction. */
    K_TILE = 32, /* The k of one turn of CUTLASS's main loop. */
    TERMS = 3,
    TF32_DROPPED_BITS = 13
};

tcemu_status tcemu_attention_check_unit(const tcemu_unit *unit, tcemu_error *error)
{
    if (!unit)
        return TCEMU_FAIL(error, TCEMU_INVALID, "attention needs a unit, and the choice has none");
    TCEMU_TRY(tcemu_unit_check(unit, error));
    if (unit->scale_format || unit->sparsity || unit->accumulator == TCEMU_S32)
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                          "attention cannot run on a block-scaled, sparse or integer unit");
    return TCEMU_OK;
}

void tcemu_attention_product_size(tcemu_attention_product *product, size_t rows, size_t columns,
                                  size_t depth)
{
    tcemu_tile_product_size(&product->tiles, rows, columns,
                            product->three_tf32 ? (size_t)TERMS * K_TILE : depth);
}

size_t tcemu_attention_tile_bytes(const tcemu_attention_product *product)
{
    return tcemu_round_up(product->tiles.tile_rows * product->tiles.tile_stride * sizeof(float),
                          TCEMU_ALIGNMENT);
}

/* The tile product's, a tile of doubles, a tile of partial sums, and the terms of A and of B. */
size_t tcemu_attention_workspace_bytes(const tcemu_attention_product *product)
{
    const tcemu_tile_product *tiles = &product->tiles;
    size_t terms = product->three_tf32 ? tiles->tile_rows + tiles->tile_columns : 0;
    return tcemu_workspace_bytes(tiles) + 3 * tcemu_attention_tile_bytes(product) +
           terms * TERMS * K_TILE * sizeof(float);
}

static void chain(const tcemu_attention_product *product, char *workspace,
                  const tcemu_chain_operands *operands, const tcemu_tile *tile, size_t depth,
                  float *values)
{
    const tcemu_tile_product *tiles = &product->tiles;
    const tcemu_unit *unit = tiles->unit;
    tcemu_worker worker = {.product = tiles, .workspace = workspace};
    const tcemu_span span = {.count = depth};
    if (unit->accumulator == TCEMU_F64) {
        double *wide = (double *)(workspace + tcemu_workspace_bytes(tiles));
        size_t count = tile->rows * tiles->tile_stride;
        for (size_t i = 0; i < count; i++)
            wide[i] = values[i];
        tcemu_tile_chain(&worker, operands, tile, span, wide, false);
        for (size_t i = 0; i < count; i++)
            values[i] = (float)wide[i];
        return;
    }
    tcemu_tile_round(tiles, tile, unit->accumulator, values);
    tcemu_tile_chain(&worker, operands, tile, span, values, false);
    if (unit->d_format)
        tcemu_tile_round(tiles, tile, unit->d_format, values);
}

static float cut_to_tf32(float value, bool to_nearest)
{
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    bits += to_nearest && isfinite(value) ? 1U << (TF32_DROPPED_BITS - 1) : 0;
    bits &= ~0U << TF32_DROPPED_BITS;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

/* Writes one step's three terms, each with k running slowest. `small_term` is 0 or 1, and the
 * other two are the big part. Past `count` there are zeros. */
static void split_step(const float *first, ptrdiff_t line_stride, ptrdiff_t k_stride, size_t lines,
                       size_t count, size_t small_term, float *terms)
{
    size_t term = STEP * lines;
    float *small = terms + small_term * term;
    float *big = terms + (1 - small_term) * term;
    memset(terms, 0, count < STEP ? 2 * term * sizeof(float) : 0);
    for (size_t k = 0; k < count; k++) {
        for (size_t line = 0; line < lines; line++) {
            float value = first[(ptrdiff_t)line * line_stride + (ptrdiff_t)k * k_stride];
            float high = cut_to_tf32(value, false);
            big[k * lines + line] = high;
            small[k * lines + line] = cut_to_tf32(value - high, true);
        }
    }
    memcpy(terms + 2 * term, big, term * sizeof(float));
}

/* How many k a step has, and which is its first. The leftover's tile is filled up with zeros. */
static size_t step_range(const tcemu_attention_product *product, size_t depth, size_t step,
                         size_t *first)
{
    size_t leftover = product->leftover_first ? depth % K_TILE : 0;
    size_t position = step * STEP;
    size_t end = leftover && position < K_TILE ? leftover : depth;
    *first = leftover && position >= K_TILE ? position - (K_TILE - leftover) : position;
    return *first < end ? tcemu_smaller(STEP, end - *first) : 0;
}

/* CUTLASS adds the steps up from zero, and adds that sum to the values after the first step of each
 * tile of k, and at the end. */
static void chain_three_tf32(const tcemu_attention_product *product, char *workspace,
                             const tcemu_matrix *a, const tcemu_matrix *b, const tcemu_tile *tile,
                             size_t depth, float *values)
{
    size_t tile_bytes = tcemu_attention_tile_bytes(product);
    float *sums = (float *)(workspace + tcemu_workspace_bytes(&product->tiles) + 2 * tile_bytes);
    float *a_terms = sums + tile_bytes / sizeof(float);
    float *b_terms = a_terms + tile->rows * TERMS * K_TILE;
    const tcemu_chain_operands terms = {.a = {a_terms, TCEMU_TF32, 1, (ptrdiff_t)tile->rows, 0},
                                        .b = {b_terms, TCEMU_TF32, (ptrdiff_t)tile->columns, 1, 0}};
    size_t steps = tcemu_round_up(depth, K_TILE) / STEP;
    size_t count = tile->rows * product->tiles.tile_stride;
    size_t pending = 0; /* The k of the terms that are waiting. */
    for (size_t step = 0; step < steps; step++) {
        size_t first = 0;
        size_t ks = step_range(product, depth, step, &first);
        if (ks) {
            split_step(tcemu_element(a, 0, 0, first), a->row_stride, a->column_stride, tile->rows,
                       ks, product->small_of_b_first, a_terms + pending * tile->rows);
            split_step(tcemu_element(b, 0, first, 0), b->column_stride, b->row_stride,
                       tile->columns, ks, !product->small_of_b_first,
                       b_terms + pending * tile->columns);
            pending += (size_t)TERMS * STEP;
        }
        if (!pending || (step % (K_TILE / STEP) && step + 1 < steps))
            continue;
        memset(sums, 0, count * sizeof(float));
        chain(product, workspace, &terms, tile, pending, sums);
        for (size_t i = 0; i < count; i++)
            values[i] += sums[i];
        pending = 0;
    }
}

void tcemu_attention_chain(const tcemu_attention_product *product, void *workspace,
                           const tcemu_matrix *a, const tcemu_matrix *b, size_t rows,
                           size_t columns, size_t depth, float *values)
{
    const tcemu_tile tile = {.rows = rows, .columns = columns};
    if (product->three_tf32)
        chain_three_tf32(product, workspace, a, b, &tile, depth, values);
    else
        chain(product, workspace, &(tcemu_chain_operands){.a = *a, .b = *b}, &tile, depth, values);
}
