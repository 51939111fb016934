/* The driver: makes a job of a product, with a task for each tile. */
#include "base/error.h"
#include "base/sized.h"
#include "ops/gemm/arguments.h"
#include "ops/gemm/filter/filter.h"
#include "ops/gemm/tiling.h"
#include "ops/gemm/transpose.h"
#include "ops/gemm/watch.h"
#include "ops/gemm/waves.h"

#include <stdatomic.h>

/* What the tasks share. A thread's workspace holds the plan's tiles of values, then the tile
 * product's workspace, and then for a watcher one more tile and its own memory. */
typedef struct driver {
    const tcemu_gemm_args *args;
    tcemu_tile_product product;
    tcemu_watcher *watcher;
    size_t product_offset, watch_offset;
    atomic_uint_least64_t narrow_tiles, wide_tiles, scalar_tiles, decided_sums;
} driver;

static tcemu_status run_tile(void *context, size_t index, tcemu_thread *thread, tcemu_error *error)
{
    driver *self = context;
    char *memory = thread->workspace;
    const tcemu_tile tile = tcemu_tile_at(&self->product, self->args, index);
    tcemu_worker worker = {&self->product, memory + self->product_offset, .thread = thread};
    tcemu_watch watch = {self->watcher, .before = memory + self->watch_offset};
    if (self->watcher)
        watch.memory = memory + self->watch_offset + tcemu_tile_bytes(&self->product);
    const tcemu_plan plan = tcemu_plan_of_output(self->args, tile.batch, tile.row, tile.column);
    tcemu_gemm_args args = *self->args;
    args.plan = &plan;
    if (!tcemu_plan_run(&args, &worker, &tile, memory, self->watcher ? &watch : NULL))
        return TCEMU_FAIL(error, TCEMU_CANCELLED, "cancelled");
    if (self->args->report) {
        self->narrow_tiles += worker.counts.in_32_bits;
        self->wide_tiles += worker.counts.in_64_bits;
        self->scalar_tiles += worker.counts.scalar;
        self->decided_sums += worker.counts.decided;
    }
    return TCEMU_OK;
}

static tcemu_status run_tiles(const tcemu_run *run, driver *self, int *threads_used,
                              tcemu_error *error)
{
    const tcemu_gemm_args *args = self->args;
    tcemu_tile_product *product = &self->product;
    double batch = (double)args->batch;
    tcemu_job job = {.task = run_tile,
                     .context = self,
                     .work = batch * tcemu_chain_work(product, args->m, args->n, args->k),
                     .steps = batch * (double)args->m * (double)args->n * (double)args->k};
    size_t buffers = tcemu_plan_buffers(args->plan, product->unit, args);
    tcemu_choose_tiles(product, args, buffers, tcemu_useful_threads(run, job.work));
    job.task_count = tcemu_tile_count(product, args);

    self->product_offset = buffers * tcemu_tile_bytes(product);
    job.workspace_bytes = self->watch_offset =
        self->product_offset + tcemu_workspace_bytes(product);
    if (self->watcher)
        job.workspace_bytes += tcemu_tile_bytes(product) + self->watcher->memory_bytes(product);
    return tcemu_run_job(run, &job, run->whole, threads_used, error);
}

static tcemu_status check_and_run(const tcemu_run *run, const tcemu_unit *given_unit,
                                  tcemu_gemm_args *args, tcemu_watcher *watcher, tcemu_error *error)
{
    tcemu_isa isa = TCEMU_SCALAR;
    TCEMU_TRY(tcemu_check_gemm_args(given_unit, args, error));
    TCEMU_TRY(tcemu_isa_find(run->context.kernel, &isa, error));
    tcemu_gemm_report report = {.kernel = tcemu_isa_name(isa)};

    /* With no products, C's NaNs pass through, and only the scalar kernel keeps their payloads. */
    if (args->k == 0)
        isa = TCEMU_SCALAR;
    tcemu_unit unit = *given_unit;
    if (isa != TCEMU_SCALAR && !watcher)
        tcemu_transpose_if_thin(&unit, args, tcemu_tile_lanes(isa));
    driver self = {.args = args,
                   .product = tcemu_tile_product_for(&unit, args->plan->inputs, isa),
                   .watcher = watcher};
    /* A watcher is shown every sum as the unit leaves it. */
    if (!watcher)
        tcemu_tile_product_filter(&self.product, args->d.format);
    if (args->batch && args->m && args->n)
        TCEMU_TRY(run_tiles(run, &self, &report.threads, error));

    report.narrow_tiles = self.narrow_tiles;
    report.wide_tiles = self.wide_tiles;
    report.scalar_tiles = self.scalar_tiles;
    report.decided_sums = self.decided_sums;
    if (args->report)
        tcemu_write_sized(args->report, &report, sizeof report);
    return TCEMU_OK;
}

tcemu_status tcemu_gemm_watched(const tcemu_unit *unit, const tcemu_gemm_args *args,
                                tcemu_watcher *watcher, tcemu_error *error)
{
    tcemu_run run;
    tcemu_gemm_args own;
    TCEMU_TRY(tcemu_gemm_begin(&run, args, &own, error));
    return tcemu_run_end(&run, check_and_run(&run, unit, &own, watcher, error));
}

tcemu_status tcemu_gemm(const tcemu_unit *unit, const tcemu_gemm_args *args, tcemu_error *error)
{
    return tcemu_gemm_watched(unit, args, NULL, error);
}
