/* A product with faults. The vector kernel runs all of it, and the engine then runs again each
 * chain that a fault strikes. */
#include "analysis/follow.h"
#include "base/error.h"
#include "ops/gemm/arguments.h"

#include <stdlib.h>

typedef struct injector {
    tcemu_watcher watcher;
    tcemu_faults faults;
} injector;

/* The follower, and a mark for each output. */
static size_t memory_bytes(const tcemu_tile_product *product)
{
    return tcemu_follower_bytes(product) + product->tile_rows * product->tile_columns;
}

static bool see(const tcemu_tile_work *work, const tcemu_action *action)
{
    const tcemu_watch *watch = work->watch;
    tcemu_faults faults = ((const injector *)watch->watcher)->faults;
    tcemu_follower *follower = watch->memory;
    if (action->kind == TCEMU_ACTION_BEGIN)
        tcemu_follower_begin_tile(follower, work, faults);
    if (action->kind != TCEMU_ACTION_CHAIN)
        return true;

    size_t columns = work->tile->columns;
    size_t outputs = work->tile->rows * columns;
    bool *marks = (bool *)watch->memory + tcemu_follower_bytes(work->product);
    memset(marks, false, outputs);
    tcemu_faults_mark(faults, work->tile, action->span, marks);
    tcemu_follower_begin_chain(follower, action->span);
    for (size_t i = 0; i < outputs; i++) {
        if (marks[i] && !tcemu_follow(follower, work, action, i / columns, i % columns, 0))
            return false;
    }
    return true;
}

static tcemu_status inject(const tcemu_unit *unit, tcemu_gemm_args *args, const tcemu_fault *faults,
                           size_t fault_count, tcemu_error *error)
{
    TCEMU_TRY(tcemu_check_gemm_args(unit, args, error));
    injector self = {.watcher = {memory_bytes, see}};
    tcemu_status status = tcemu_faults_read(unit, args, faults, fault_count, &self.faults, error);
    if (status == TCEMU_OK)
        status = tcemu_gemm_watched(unit, args, &self.watcher, error);
    free(self.faults.items);
    return status;
}

tcemu_status tcemu_gemm_inject(const tcemu_unit *unit, const tcemu_gemm_args *args,
                               const tcemu_fault *faults, size_t fault_count, tcemu_error *error)
{
    tcemu_run run;
    tcemu_gemm_args own;
    TCEMU_TRY(tcemu_gemm_begin(&run, args, &own, error));
    return tcemu_run_end(&run, inject(unit, &own, faults, fault_count, error));
}
