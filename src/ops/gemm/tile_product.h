/* The tile product: continues a tile of accumulators by a chain of a unit. GEMM is built on it, and
 * so can any operator be that multiplies matrices, from within its own tasks.
 *
 *     Once:          tcemu_tile_product_for, then tcemu_tile_product_size.
 *     Each thread:   a tcemu_worker with tcemu_workspace_bytes, and tcemu_tile_bytes for each tile.
 *     Each chain:    tcemu_tile_chain.
 *
 * Nothing here allocates, starts a thread or checks an argument. The unit has passed
 * tcemu_unit_check, a sparse unit's A has its pattern, all memory is aligned to TCEMU_ALIGNMENT,
 * and the floating-point mode is the default, as it is within a run. */
#ifndef TCEMU_OPS_GEMM_TILE_PRODUCT_H
#define TCEMU_OPS_GEMM_TILE_PRODUCT_H

#include "base/run.h"
#include "base/sizes.h"
#include "ops/gemm/operands.h"
#include "simd/isa.h"

enum {
    /* Where at least so much of A is zero, most of NVIDIA's units take less time. */
    TCEMU_PERCENT_WORTH_SKIPPING = 25
};

typedef struct tcemu_gemm_kernel tcemu_gemm_kernel;
typedef struct tcemu_path tcemu_path;

/* How chains of one unit are run, on tiles up to one size. Threads share it. */
typedef struct tcemu_tile_product {
    const tcemu_unit *unit;
    tcemu_input_rules inputs;
    const tcemu_gemm_kernel *kernel; /* Loads, rounds and stores the tiles. */
    const tcemu_path *path;          /* Runs the chains. */
    size_t tile_rows, tile_columns;  /* At most. */
    size_t depth;                    /* The products in a chain, at most. */
    size_t tile_stride;              /* Elements from one row of a tile's values to the next. */
    /* Whether the workspace has room to pack many columns of B at once, which is quicker if B's
     * column stride is 1. It starts as true, and any B may be given either way. */
    bool packs_many_columns;
    /* See filter/filter.h: what results are rounded to, and the longest chain to filter, or 0. */
    tcemu_format filtered_output;
    size_t filtered_depth;
} tcemu_tile_product;

/* Which outputs of the operands' product a tile holds. Its values lie row by row, `tile_stride`
 * apart, in the unit's carrier format. Kernels may write to the rest of a row. */
typedef struct tcemu_tile {
    size_t batch, row, column, rows, columns;
} tcemu_tile;

/* `count` products from `start` on: runs of `run` consecutive k that begin `period` apart, or with
 * a run of 0, all consecutive. A block-scaled or sparse unit's span is consecutive, and starts
 * where a scale or a pattern does. */
typedef struct tcemu_span {
    size_t start, count, run, period;
} tcemu_span;

/* How often each kind of path has taken one row of a tile through some of its products. */
typedef struct tcemu_path_counts {
    uint64_t in_32_bits, in_64_bits, scalar;
    uint64_t decided; /* Single chains that the filter had no need to emulate. */
} tcemu_path_counts;

/* One thread's means to run a tile product. Only the first two fields must be set. */
typedef struct tcemu_worker {
    const tcemu_tile_product *product;
    void *workspace; /* Holds nothing between chains, so several products may share it. */
    /* Is told of each product as a step of its job, and may stop a chain. */
    tcemu_thread *thread;
    bool is_rerun; /* These products have been counted as steps already. */
    tcemu_path_counts counts;
    const tcemu_observer *observer; /* For the scalar path. */
} tcemu_worker;

/* The columns that a set's kernel computes at once: a tile with fewer takes as long. */
size_t tcemu_tile_lanes(tcemu_isa isa);

/* Chooses the kernel and the path. The unit must outlive the result. */
tcemu_tile_product tcemu_tile_product_for(const tcemu_unit *unit, tcemu_input_rules inputs,
                                          tcemu_isa isa);

/* Sets the largest tile and the longest chain. */
void tcemu_tile_product_size(tcemu_tile_product *product, size_t rows, size_t columns,
                             size_t depth);

/* Whether the chains run on the scalar engine, some hundred times more slowly. */
bool tcemu_is_scalar(const tcemu_tile_product *product);

/* The work of so many outputs and products, for a tcemu_job. */
double tcemu_chain_work(const tcemu_tile_product *product, size_t rows, size_t columns,
                        size_t depth);

/* A multiple of TCEMU_ALIGNMENT, as a tile's bytes are. */
size_t tcemu_workspace_bytes(const tcemu_tile_product *product);

/* f64 and s32 accumulators are held as they are, and the others as f32. */
static inline tcemu_format tcemu_carrier(const tcemu_unit *unit)
{
    bool own = unit->accumulator == TCEMU_F64 || unit->accumulator == TCEMU_S32;
    return own ? unit->accumulator : TCEMU_F32;
}

static inline size_t tcemu_tile_bytes(const tcemu_tile_product *product)
{
    size_t row_bytes = product->tile_stride * tcemu_format_bytes(tcemu_carrier(product->unit));
    return tcemu_round_up(product->tile_rows * row_bytes, TCEMU_ALIGNMENT);
}

static inline size_t tcemu_span_k(tcemu_span span, size_t index)
{
    return span.start + (span.run ? index / span.run * span.period + index % span.run : index);
}

/* Continues each value of the tile as the c of the span's products, which begin a new step and are
 * filled up with zeros to a whole one. The values must be numbers of the accumulator's format or,
 * with `from_c`, of the unit's C. They are left in the accumulator's: a caller rounds them if the
 * unit has a d_format. False if the job is stopping. */
bool tcemu_tile_chain(tcemu_worker *worker, const tcemu_chain_operands *operands,
                      const tcemu_tile *tile, tcemu_span span, void *values, bool from_c);

/* Reads a tile of a matrix, rounded to nearest even to a format that the carrier holds. */
void tcemu_tile_load(const tcemu_tile_product *product, const tcemu_tile *tile,
                     const tcemu_matrix *matrix, tcemu_format round_to, void *values);

/* Rounds a tile's values, to nearest even, to a format that the carrier holds. */
void tcemu_tile_round(const tcemu_tile_product *product, const tcemu_tile *tile,
                      tcemu_format format, void *values);

/* Writes a tile of D, rounded to nearest even, and no other byte: what lies between D's elements
 * may be an input, or another thread's. */
void tcemu_tile_store(const tcemu_tile_product *product, const tcemu_tile *tile, const void *values,
                      const tcemu_output *d, tcemu_overflow overflow);

#endif
