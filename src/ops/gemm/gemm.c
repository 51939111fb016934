/* The driver: hands tiles to threads, and reports progress. */
#include "base/error.h"
#include "base/float_mode.h"
#include "base/sized.h"
#include "base/threads.h"
#include "ops/gemm/arguments.h"
#include "ops/gemm/plan.h"
#include "ops/gemm/tiling.h"
#include "ops/gemm/transpose.h"
#include "ops/gemm/watch.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    ALIGNMENT = 64,
    /* Products between two calls of the progress function. */
    VECTOR_REPORT_INTERVAL = 1 << 25,
    SCALAR_REPORT_INTERVAL = 1 << 17
};

typedef struct job {
    tcemu_unit unit;
    tcemu_product product;
    tcemu_watcher *watcher;
    tcemu_float_mode callers_mode;
    char *callers_block;
    size_t buffer_bytes, workspace_offset, watch_offset, bytes_a_thread;
    atomic_size_t next_tile;
    atomic_uint_least64_t products_done, narrow_tiles, wide_tiles, scalar_tiles;
    atomic_bool cancelled;
} job;

typedef struct member {
    tcemu_worker worker; /* First, so that a worker's address is its member's. */
    job *shared;
    bool is_caller;
    uint64_t unreported;
} member;

static void report_progress(void *context)
{
    job *shared = context;
    const tcemu_gemm_args *args = shared->product.args;
    if (!args->progress || shared->cancelled)
        return;
    double total = (double)args->batch * (double)args->m * (double)args->n * (double)args->k;
    double fraction = fmin((double)shared->products_done / total, 1);
    tcemu_use_float_mode(&shared->callers_mode);
    if (!args->progress(args->progress_context, fraction))
        shared->cancelled = true;
    tcemu_use_default_float_mode();
}

static bool advance(tcemu_worker *worker, uint64_t products)
{
    member *self = (member *)worker;
    bool scalar = worker->product->path == &tcemu_scalar_path;
    self->unreported += products;
    if (self->unreported >= (scalar ? SCALAR_REPORT_INTERVAL : VECTOR_REPORT_INTERVAL)) {
        self->shared->products_done += self->unreported;
        self->unreported = 0;
        if (self->is_caller)
            report_progress(self->shared);
    }
    return !self->shared->cancelled;
}

static bool poll_progress(tcemu_worker *worker)
{
    member *self = (member *)worker;
    if (self->is_caller)
        report_progress(self->shared);
    return !self->shared->cancelled;
}

static void take_tiles(job *shared, char *block, bool is_caller)
{
    /* Aligned by hand: glibc's aligned_alloc does not reuse large blocks from call to call. */
    char *memory = block + (-(uintptr_t)block % ALIGNMENT);
    member self = {.worker = {.product = &shared->product,
                              .workspace = memory + shared->workspace_offset,
                              .advance = advance},
                   .shared = shared,
                   .is_caller = is_caller};
    tcemu_watch watch;
    if (shared->watcher) {
        char *before = memory + shared->watch_offset;
        watch =
            (tcemu_watch){shared->watcher, before + shared->buffer_bytes, before, poll_progress};
        self.worker.watch = &watch;
    }
    size_t count = tcemu_tile_count(&shared->product);
    tcemu_use_default_float_mode();
    for (size_t next; (next = atomic_fetch_add(&shared->next_tile, 1)) < count;) {
        tcemu_tile tile = tcemu_tile_at(&shared->product, next);
        if (!tcemu_plan_run(&self.worker, &tile, memory, shared->buffer_bytes))
            break;
    }
    shared->narrow_tiles += self.worker.narrow_tiles;
    shared->wide_tiles += self.worker.wide_tiles;
    shared->scalar_tiles += self.worker.scalar_tiles;
}

/* Each thread allocates its own memory, which malloc then keeps for the next call; one block for
 * all would be mapped afresh each time. A thread that gets none leaves its share to the others. */
static void work(void *context, int index)
{
    job *shared = context;
    if (index == 0) {
        take_tiles(shared, shared->callers_block, true);
        return;
    }
    char *block = malloc(shared->bytes_a_thread + ALIGNMENT);
    if (block)
        take_tiles(shared, block, false);
    free(block);
}

static tcemu_status run(job *shared, int thread_limit, int *threads_run, tcemu_error *error)
{
    tcemu_product *product = &shared->product;
    size_t buffers = tcemu_plan_buffers(product->args->plan, product->unit, product->args);
    int threads = tcemu_choose_tiles(product, buffers, thread_limit);
    shared->buffer_bytes = tcemu_round_up(tcemu_tile_bytes(product), ALIGNMENT);
    shared->workspace_offset = buffers * shared->buffer_bytes;
    shared->bytes_a_thread = shared->workspace_offset +
                             tcemu_round_up(product->path->workspace_bytes(product), ALIGNMENT);
    shared->watch_offset = shared->bytes_a_thread;
    if (shared->watcher)
        shared->bytes_a_thread += shared->buffer_bytes +
                                  tcemu_round_up(shared->watcher->memory_bytes(product), ALIGNMENT);

    shared->callers_block = malloc(shared->bytes_a_thread + ALIGNMENT);
    if (!shared->callers_block)
        return TCEMU_OUT_OF_MEMORY(error);
    *threads_run = tcemu_run_threads(threads, work, report_progress, shared);
    free(shared->callers_block);
    return shared->cancelled ? TCEMU_FAIL(error, TCEMU_CANCELLED, "cancelled") : TCEMU_OK;
}

static tcemu_status check_and_run(job *shared, const tcemu_unit *unit, const tcemu_gemm_args *given,
                                  tcemu_gemm_args *args, tcemu_error *error)
{
    const tcemu_kernel *kernel = NULL;
    int thread_limit = 0;
    TCEMU_TRY(tcemu_read_gemm_args(unit, given, args, error));
    TCEMU_TRY(tcemu_kernel_find(args->kernel, &kernel, error));
    TCEMU_TRY(tcemu_thread_limit(args->threads, &thread_limit, error));

    tcemu_gemm_report report = {.kernel = kernel->name};
    /* With no products, C's NaNs pass through, and only the scalar kernel keeps their payloads. */
    if (args->k == 0)
        kernel = &tcemu_scalar_kernel;
    shared->unit = *unit;
    if (kernel != &tcemu_scalar_kernel && !shared->watcher)
        tcemu_transpose_if_thin(&shared->unit, args, kernel->lanes);
    shared->product = (tcemu_product){.unit = &shared->unit,
                                      .args = args,
                                      .inputs = args->plan->inputs,
                                      .kernel = kernel,
                                      .path = tcemu_kernel_path(kernel, &shared->unit)};
    if (args->batch && args->m && args->n)
        TCEMU_TRY(run(shared, thread_limit, &report.threads, error));

    report.narrow_tiles = shared->narrow_tiles;
    report.wide_tiles = shared->wide_tiles;
    report.scalar_tiles = shared->scalar_tiles;
    if (args->report)
        tcemu_write_sized(args->report, &report, sizeof report);
    return TCEMU_OK;
}

tcemu_status tcemu_gemm_watched(const tcemu_unit *unit, const tcemu_gemm_args *args,
                                tcemu_watcher *watcher, tcemu_error *error)
{
    job shared = {.watcher = watcher};
    tcemu_gemm_args checked;
    shared.callers_mode = tcemu_use_default_float_mode();
    tcemu_status status = check_and_run(&shared, unit, args, &checked, error);
    tcemu_use_float_mode(&shared.callers_mode);
    return status;
}

tcemu_status tcemu_gemm(const tcemu_unit *unit, const tcemu_gemm_args *args, tcemu_error *error)
{
    return tcemu_gemm_watched(unit, args, NULL, error);
}
