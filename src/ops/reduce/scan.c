#include "ops/reduce/scan.h"

#include "base/sizes.h"
#include "format/formats.h"
#include "ops/floats.h"
#include "ops/operands.h"
#include "ops/reduce/rows.h"

enum {
    WARP = 32,
    WORK_PER_ELEMENT = 300
};

#define INTEGER(field, maximum, help)                                                              \
    TCEMU_INTEGER_FIELD(tcemu_scan_plan, field, 1, maximum, NULL, 0, help)

static const char *const methods[] = {"in-order", "sklansky", "look-back", "two-passes", NULL};
static const tcemu_field fields[] = {
    TCEMU_CHOICE_FIELD(tcemu_scan_plan, method, methods, "the order within and between tiles"),
    INTEGER(threads, TCEMU_MOST_SCAN_THREADS, "threads that share a tile"),
    INTEGER(items, TCEMU_MOST_SCAN_ITEMS, "elements of a tile for each thread"),
    INTEGER(blocks, TCEMU_MOST_SCAN_THREADS, "with two passes, the most blocks that share a row"),
    TCEMU_CHOICE_FIELD(tcemu_scan_plan, items_in_pairs, tcemu_boolean_names,
                       "a thread totals its items in a tree, and not in order"),
};
static const tcemu_scan_plan defaults = {.threads = WARP, .items = 1, .blocks = 1};
TCEMU_OP_KIND(scan, fields, defaults);

#define FORMATS (TCEMU_FLOATS | TCEMU_ONLY(TCEMU_F64))
static const tcemu_op_operand operands[] = {
    TCEMU_OP_OPERAND(tcemu_scan_args, x, FORMATS, TCEMU_INPUT),
    TCEMU_OP_OPERAND(tcemu_scan_args, y, FORMATS, TCEMU_OUTPUT | TCEMU_IN_PLACE),
};
static const tcemu_op_signature signature = TCEMU_OP_SIGNATURE(tcemu_scan_args, operands);

tcemu_status tcemu_scan_read_args(const tcemu_scan_args *given, tcemu_scan_args *args,
                                  tcemu_error *error)
{
    TCEMU_TRY(tcemu_op_read_args(&signature, given, args, error));
    TCEMU_TRY(tcemu_check_axis(&args->x, args->axis, error));
    return tcemu_check_like(&args->y, &args->x, args->x.format, error);
}

typedef struct scan_call {
    tcemu_scan_args args; /* With the axis last. */
    tcemu_scan_plan plan;
} scan_call;

static void run_row(const void *context, size_t index, void *workspace)
{
    const scan_call *call = context;
    const tcemu_format format = call->args.x.format;
    const int last = call->args.x.rank - 1;
    const ptrdiff_t length = (ptrdiff_t)call->args.x.shape[last];
    const ptrdiff_t x_stride = call->args.x.strides[last];
    const ptrdiff_t y_stride = call->args.y.strides[last];
    const char *x = tcemu_tensor_slice(&call->args.x, last, index);
    char *y = tcemu_tensor_slice(&call->args.y, last, index);
    double *values = workspace;
    const tcemu_scan_row row = {&call->plan,    format, call->args.multiplies,
                                (size_t)length, values, values + length};
    const uint64_t first_code = tcemu_load_code(x, 0, format);
    for (ptrdiff_t i = 0; i < length; i++) {
        if (format == TCEMU_F64)
            memcpy(&values[i], x + i * x_stride * (ptrdiff_t)sizeof *values, sizeof *values);
        else
            values[i] = tcemu_load_float(x, i * x_stride, format);
    }
    tcemu_scan_values(&row);
    for (ptrdiff_t i = 0; i < length; i++) {
        if (format == TCEMU_F64)
            memcpy(y + i * y_stride * (ptrdiff_t)sizeof *values, &values[i], sizeof *values);
        else
            tcemu_store_float(y, i * y_stride, format, (float)values[i]);
    }
    /* This method only copies the first element, so a NaN there keeps its bits. */
    if (call->plan.method == TCEMU_SCAN_LOOK_BACK)
        tcemu_store_code(y, 0, format, first_code);
}

tcemu_status tcemu_scan(const tcemu_op_choice *choice, const tcemu_scan_args *args,
                        const tcemu_context *context, tcemu_error *error)
{
    scan_call call;
    TCEMU_TRY(tcemu_op_plan_read(choice, &tcemu_scan_plans, &call.plan, error));
    if (call.plan.method >= TCEMU_SCAN_LOOK_BACK && call.plan.threads % WARP)
        return TCEMU_FAIL(error, TCEMU_INVALID, "threads is %d, and %s needs whole warps of %d",
                          call.plan.threads, methods[call.plan.method], WARP);
    TCEMU_TRY(tcemu_scan_read_args(args, &call.args, error));
    TCEMU_TRY(tcemu_op_check_memory(&signature, &call.args, error));
    tcemu_move_axis_last(&call.args.x, call.args.axis);
    tcemu_move_axis_last(&call.args.y, call.args.axis);
    const size_t length = tcemu_tensor_length(&call.args.x, -1);
    const tcemu_row_job job = {.run = run_row,
                               .context = &call,
                               .rows = tcemu_tensor_count(&call.args.x, call.args.x.rank - 1),
                               .length = length,
                               .workspace_bytes =
                                   (length + tcemu_divide_up(length, WARP)) * sizeof(double),
                               .work_per_element = WORK_PER_ELEMENT};
    tcemu_run run;
    TCEMU_TRY(tcemu_run_begin(&run, context, error));
    return tcemu_run_end(&run, tcemu_run_rows(&run, &job, error));
}
