/* tcemu_matmul: any batch, as calls of tcemu_gemm, whose batch has one stride. */
#include "base/run.h"
#include "ops/gemm/shapes.h"
#include "ops/overlap.h"

/* The product's tensors, on one batch. Each call takes the last batch axis whole. */
typedef struct batch {
    tcemu_tensor tensors[TCEMU_MATMUL_TENSORS];
    int axes;
} batch;

static bool continues(const batch *self, int outer, int inner)
{
    bool continued = true;
    for (int i = 0; i < TCEMU_MATMUL_TENSORS; i++) {
        const tcemu_tensor *each = &self->tensors[i];
        continued = continued &&
                    each->strides[outer] == each->strides[inner] * (ptrdiff_t)each->shape[inner];
    }
    return continued;
}

static void copy_axis(batch *self, int from, int to, size_t factor)
{
    for (int i = 0; i < TCEMU_MATMUL_TENSORS; i++) {
        self->tensors[i].shape[to] = self->tensors[i].shape[from] * factor;
        self->tensors[i].strides[to] = self->tensors[i].strides[from];
    }
}

/* Leaves as few batch axes as may be, with the longest last, so that the calls are few. */
static void merge_axes(batch *self, int rank)
{
    const size_t *shape = self->tensors[0].shape;
    for (int axis = 0; axis < rank - 2; axis++) {
        if (shape[axis] == 1)
            continue;
        if (self->axes && continues(self, self->axes - 1, axis))
            copy_axis(self, axis, self->axes - 1, shape[self->axes - 1]);
        else
            copy_axis(self, axis, self->axes++, 1);
    }
    int last = self->axes - 1;
    int spare = self->axes;
    for (int axis = 0; axis < last; axis++) {
        if (shape[axis] > shape[last]) {
            copy_axis(self, axis, spare, 1);
            copy_axis(self, last, axis, 1);
            copy_axis(self, spare, last, 1);
        }
    }
}

static void point_at_call(const batch *self, size_t index, tcemu_gemm_args *call)
{
    int last = self->axes - 1;
    call->batch = self->tensors[0].shape[last];
    for (int i = 0; i < TCEMU_MATMUL_INPUTS; i++) {
        tcemu_gemm_input(call, i)->data = tcemu_tensor_slice(&self->tensors[i], last, index);
        tcemu_gemm_input(call, i)->batch_stride = self->tensors[i].strides[last];
    }
    const tcemu_tensor *d = &self->tensors[TCEMU_MATMUL_INPUTS];
    call->d.data = tcemu_tensor_slice(d, last, index);
    call->d.batch_stride = d->strides[last];
}

/* Each call checks only its own part of the batch. */
static tcemu_status check_memory(tcemu_matmul_args *product, tcemu_error *error)
{
    tcemu_layout d = tcemu_tensor_layout(&product->d);
    TCEMU_TRY(tcemu_layout_measure(&d, error));
    TCEMU_TRY(tcemu_check_distinct(&d, error));
    for (int i = 0; i < TCEMU_MATMUL_INPUTS; i++) {
        const tcemu_tensor tensor = tcemu_matmul_in_batch(product, i);
        tcemu_layout input = tcemu_tensor_layout(&tensor);
        if (!tensor.format)
            continue;
        TCEMU_TRY(tcemu_layout_measure(&input, error));
        bool is_c = tcemu_matmul_tensor(product, i) == &product->c;
        TCEMU_TRY(tcemu_check_apart(&d, &input, is_c, error));
    }
    return TCEMU_OK;
}

static tcemu_status run_calls(const tcemu_run *run, const tcemu_unit *unit, const tcemu_plan *plan,
                              tcemu_matmul_args *product, tcemu_error *error)
{
    batch self = {0};
    tcemu_gemm_args call = tcemu_matmul_first(product);
    for (int i = 0; i < TCEMU_MATMUL_TENSORS; i++)
        self.tensors[i] = tcemu_matmul_in_batch(product, i);
    if (tcemu_tensor_count(&product->d, product->d.rank))
        merge_axes(&self, product->d.rank);
    else
        call.batch = 0;

    tcemu_phase phase;
    call.plan = plan;
    call.threads = run->context.threads;
    call.kernel = run->context.kernel;
    call.team = run->context.team;
    call.progress = run->context.progress ? tcemu_phase_report : NULL;
    call.progress_context = &phase;
    size_t calls = tcemu_tensor_count(&self.tensors[0], self.axes - 1);
    for (size_t index = 0; index < calls; index++) {
        phase = tcemu_phase_part(run->whole, index, calls);
        if (self.axes)
            point_at_call(&self, index, &call);
        TCEMU_TRY(tcemu_gemm(unit, &call, error));
        if (index + 1 < calls)
            TCEMU_TRY(tcemu_phase_finish(phase, error));
    }
    return TCEMU_OK;
}

tcemu_status tcemu_matmul(const tcemu_unit *unit, const tcemu_plan *plan,
                          const tcemu_matmul_args *args, const tcemu_context *context,
                          tcemu_error *error)
{
    tcemu_matmul_args product;
    tcemu_run run;
    TCEMU_TRY(tcemu_unit_check(unit, error));
    TCEMU_TRY(tcemu_matmul_read(args, &product, NULL, error));
    TCEMU_TRY(tcemu_matmul_fit_scales(&product, unit, error));
    if (tcemu_tensor_count(&product.d, product.d.rank))
        TCEMU_TRY(check_memory(&product, error));
    TCEMU_TRY(tcemu_run_begin(&run, context, error));
    return tcemu_run_end(&run, run_calls(&run, unit, plan, &product, error));
}
