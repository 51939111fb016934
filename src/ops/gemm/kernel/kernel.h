/* What the GEMM driver asks of a kernel: chains of a unit over a tile of outputs, and moving tiles
 * in and out. All of it runs in the default floating-point environment. */
#ifndef TCEMU_OPS_GEMM_KERNEL_KERNEL_H
#define TCEMU_OPS_GEMM_KERNEL_KERNEL_H

#include "base/sizes.h"
#include "unit/engine.h"

#include <tcemu/gemm.h>

typedef struct tcemu_kernel tcemu_kernel;
typedef struct tcemu_path tcemu_path;

/* How A and B are rounded to the unit's formats. Data bound for tf32 is rounded to f32 first, and
 * toward zero then means that the low bits are ignored, as the instruction ignores them. */
typedef struct tcemu_input_rules {
    tcemu_rounding rounding, tf32_rounding;
    tcemu_overflow overflow;
} tcemu_input_rules;

/* One GEMM, as all of its threads see it. The scales are read only by a block-scaled unit. */
typedef struct tcemu_product {
    const tcemu_unit *unit;
    const tcemu_gemm_args *args;
    tcemu_input_rules inputs;
    const tcemu_kernel *kernel;     /* Moves the tiles. */
    const tcemu_path *path;         /* Runs the chains. */
    size_t tile_rows, tile_columns; /* At most. */
    size_t tile_stride;             /* Elements from one row of a tile's values to the next. */
} tcemu_product;

/* The outputs that one thread computes at a time. Their values are held row by row, `tile_stride`
 * apart, in the unit's carrier format. Kernels may write to the rest of a row. */
typedef struct tcemu_tile {
    size_t batch, row, column, rows, columns;
} tcemu_tile;

/* `count` products from `start` on: runs of `run` consecutive k that begin `period` apart, or with
 * a run of 0, all consecutive. A block-scaled unit's span is consecutive, and starts with a scale.
 */
typedef struct tcemu_span {
    size_t start, count, run, period;
} tcemu_span;

typedef struct tcemu_worker {
    const tcemu_product *product;
    void *workspace; /* The path's. */
    uint64_t narrow_tiles, wide_tiles, scalar_tiles;
    /* Told of the products done since the last call. Returns false to stop. */
    bool (*advance)(struct tcemu_worker *worker, uint64_t products);
    const tcemu_observer *observer; /* For the scalar path, or NULL. */
    struct tcemu_watch *watch;      /* See gemm/watch.h. NULL unless the plan is watched. */
} tcemu_worker;

/* One way to run the chains of some units. */
struct tcemu_path {
    bool (*accepts)(const tcemu_unit *unit);
    size_t (*workspace_bytes)(const tcemu_product *product);
    bool (*chain)(tcemu_worker *worker, const tcemu_tile *tile, tcemu_span span, void *values,
                  bool from_c);
    const void *details; /* The path's own. */
};

struct tcemu_kernel {
    const char *name;
    size_t lanes;                   /* A tile's stride is a multiple of this. */
    const tcemu_path *const *paths; /* Ends with NULL. */
    /* Rows of f32 values. Each returns false, having done nothing, if it has no quick way. */
    bool (*load_row)(const void *source, tcemu_format from, ptrdiff_t stride, size_t count,
                     tcemu_format round_to, float *values);
    bool (*round_row)(float *values, size_t count, tcemu_format format);
    bool (*store_row)(const float *values, size_t count, void *destination, tcemu_format format,
                      ptrdiff_t stride);
};

extern const tcemu_kernel tcemu_scalar_kernel, tcemu_avx2_kernel, tcemu_avx512_kernel,
    tcemu_neon_kernel;
extern const tcemu_path tcemu_scalar_path, tcemu_sparse_path, tcemu_narrowing_path;

/* For a NULL name, $TCEMU_KERNEL or else the fastest that this CPU runs. */
tcemu_status tcemu_kernel_find(const char *name, const tcemu_kernel **kernel, tcemu_error *error);

/* The kernel's first path that accepts the unit, or else the scalar one. */
const tcemu_path *tcemu_kernel_path(const tcemu_kernel *kernel, const tcemu_unit *unit);

/* f64 and s32 accumulators are held as they are, and the others as f32. */
static inline tcemu_format tcemu_carrier(const tcemu_unit *unit)
{
    bool own = unit->accumulator == TCEMU_F64 || unit->accumulator == TCEMU_S32;
    return own ? unit->accumulator : TCEMU_F32;
}

static inline size_t tcemu_span_k(tcemu_span span, size_t index)
{
    return span.start + (span.run ? index / span.run * span.period + index % span.run : index);
}

static inline tcemu_matrix tcemu_as_matrix(const tcemu_output *d)
{
    return (tcemu_matrix){d->data, d->format, d->row_stride, d->column_stride, d->batch_stride};
}

static inline const void *tcemu_element(const tcemu_matrix *matrix, size_t batch, size_t row,
                                        size_t column)
{
    ptrdiff_t index = (ptrdiff_t)batch * matrix->batch_stride +
                      (ptrdiff_t)row * matrix->row_stride +
                      (ptrdiff_t)column * matrix->column_stride;
    return (const char *)matrix->data + index * (ptrdiff_t)tcemu_format_bytes(matrix->format);
}

/* One stored element of A or B as a code of the unit's format. */
uint64_t tcemu_input_code(const tcemu_input_rules *rules, uint64_t code, tcemu_format from,
                          tcemu_format to);

/* The code of the block scale over element `k` of a row of A or a column of B. */
uint8_t tcemu_scale_code(const tcemu_product *product, bool of_a, size_t batch, size_t index,
                         size_t k);

/* Continues each value of the tile as the c of the span's products, which begin a new step and are
 * filled up with zeros to a whole one. `from_c` says that the values are C itself, and so in the
 * unit's c_format. False if the worker was told to stop. */
static inline bool tcemu_chain(tcemu_worker *worker, const tcemu_tile *tile, tcemu_span span,
                               void *values, bool from_c)
{
    return worker->product->path->chain(worker, tile, span, values, from_c);
}

/* Reads a tile of an m x n matrix, rounded to nearest even to a format that the carrier holds. */
void tcemu_tile_load(const tcemu_product *product, const tcemu_tile *tile,
                     const tcemu_matrix *matrix, tcemu_format round_to, void *values);

/* Rounds a tile's values, to nearest even, to a format that the carrier holds. */
void tcemu_tile_round(const tcemu_product *product, const tcemu_tile *tile, tcemu_format format,
                      void *values);

/* Writes a tile of D, rounded to nearest even. */
void tcemu_tile_store(const tcemu_product *product, const tcemu_tile *tile, const void *values,
                      tcemu_overflow overflow);

#endif
