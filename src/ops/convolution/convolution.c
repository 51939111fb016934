/* The driver: makes a job of a convolution, with a task for each tile of each group and phase. */
#include "ops/convolution/implicit_product.h"
#include "ops/convolution/warps.h"
#include "ops/gemm/filter/filter.h"
#include "ops/gemm/tiling.h"
#include "ops/gemm/transpose.h"
#include "ops/gemm/waves.h"

enum {
    /* Of each operand. Only panels that hold whole sums are deep enough for this to matter. */
    PANEL_ELEMENTS = 1 << 20,
    /* With longer sums, such panels have so few rows that packing takes what the filter saves. */
    MOST_FILTERED_DEPTH = PANEL_ELEMENTS / 256,
    LEAST_FILTERED_SIDE = 16
};

typedef struct driver {
    tcemu_convolution_call call;
    tcemu_convolution_plan plan;
    tcemu_unit unit;
    tcemu_implicit_product product;
    tcemu_gemm_args outline; /* The largest phase's shape, with a batch of all phases' groups. */
} driver;

static tcemu_status run_tile(void *context, size_t index, tcemu_thread *thread, tcemu_error *error)
{
    const driver *self = context;
    const tcemu_convolution_args *args = &self->call.args;
    tcemu_tile tile = tcemu_tile_at(&self->product.panels, &self->outline, index);
    if (self->product.transposed)
        tile = (tcemu_tile){tile.batch, tile.column, tile.row, tile.columns, tile.rows};
    const tcemu_correlation correlation =
        tcemu_correlation_of(&self->call, &self->plan, tile.batch / (size_t)args->groups);
    if (tile.column >= correlation.columns)
        return TCEMU_OK;
    tile.batch %= (size_t)args->groups;
    tile.columns = tcemu_smaller(tile.columns, correlation.columns - tile.column);

    const tcemu_plan sum = tcemu_correlation_plan(&correlation);
    const tcemu_gemm_args shape = {
        .batch = 1, .m = correlation.filters, .n = correlation.columns, .plan = &sum};
    const tcemu_plan plan = tcemu_plan_of_output(&shape, 0, tile.row, tile.column);
    const tcemu_matrix bias = tcemu_group_bias(&self->call, &correlation, tile.batch);
    if (!tcemu_implicit_run(&self->product, &correlation, &plan, bias, &tile, thread))
        return TCEMU_FAIL(error, TCEMU_CANCELLED, "cancelled");
    return TCEMU_OK;
}

/* Checks the plan for each phase, and finds the longest sum and the most buffers. */
static tcemu_status survey_phases(driver *self, tcemu_error *error)
{
    self->product.buffers = 2;
    for (size_t phase = 0; phase < tcemu_phase_count(&self->call); phase++) {
        const tcemu_correlation correlation = tcemu_correlation_of(&self->call, &self->plan, phase);
        const tcemu_plan plan = tcemu_correlation_plan(&correlation);
        const tcemu_gemm_args args = {
            .k = correlation.k, .bias = tcemu_group_bias(&self->call, &correlation, 0), .alpha = 1};
        TCEMU_TRY(tcemu_plan_check(&plan, &self->unit, &args, error));
        self->product.buffers =
            tcemu_larger(self->product.buffers, tcemu_plan_buffers(&plan, &self->unit, &args));
        self->outline.k = tcemu_larger(self->outline.k, correlation.k);
    }
    return TCEMU_OK;
}

static bool is_one_chain(const tcemu_plan *sum)
{
    return sum->splits == 1 && !sum->split_chunk && sum->lanes == 1 && !sum->promotion &&
           !sum->leftover_first;
}

/* A few channels, filled up to a step with zeros, add as they would in a shorter step. */
static void shorten_steps(driver *self)
{
    tcemu_convolution_plan *plan = &self->plan;
    tcemu_unit *unit = &self->unit;
    const tcemu_correlation first = tcemu_correlation_of(&self->call, plan, 0);
    if (!is_one_chain(&plan->sum) || plan->load || first.sums_windows ||
        unit->summation != TCEMU_SUM_FUSED || unit->blocks_per_step != 1 || unit->group_size > 1 ||
        !unit->block_size || !plan->chunk || plan->chunk % unit->block_size)
        return;
    while (unit->block_size % 8 == 0 && first.channels <= (size_t)unit->block_size / 2)
        plan->chunk = unit->block_size /= 2;
}

static bool suits_filter(const driver *self, tcemu_isa isa, bool has_zeros)
{
    const tcemu_convolution_plan *plan = &self->plan;
    if (!is_one_chain(&plan->sum) || plan->sum.wave)
        return false;
    tcemu_tile_product trial = tcemu_tile_product_for(&self->unit, plan->sum.inputs, isa);
    tcemu_tile_product_filter(&trial, self->call.args.x.format);
    /* The filter gains less as sums grow longer, and soon less than skipping zeros does. */
    size_t most = tcemu_smaller(trial.filtered_depth / (has_zeros ? 2 : 1), MOST_FILTERED_DEPTH);
    return self->outline.k && self->outline.k <= most &&
           tcemu_smaller(self->outline.m, self->outline.n) >= LEAST_FILTERED_SIDE;
}

/* Chooses between the filter and the plain chain, and which operand is A. The plain chain skips A's
 * zeros, so an image that has many goes there. */
static void choose_product(driver *self, const tcemu_correlation *first, tcemu_isa isa)
{
    tcemu_implicit_product *product = &self->product;
    tcemu_gemm_args *outline = &self->outline;
    size_t lanes = tcemu_tile_lanes(isa);
    bool filters = false;
    if (isa != TCEMU_SCALAR && tcemu_suits_warps(first, &self->unit)) {
        product->warps = first->chunk;
    } else if (isa != TCEMU_SCALAR) {
        bool has_zeros =
            self->unit.summation == TCEMU_SUM_FUSED && tcemu_image_has_many_zeros(first);
        filters = suits_filter(self, isa, has_zeros);
        product->transposed = tcemu_transpose_if_fuller(&self->unit, outline, lanes,
                                                        has_zeros && !filters ? 0.9 : 1.2);
    }
    product->element_bytes = tcemu_format_bytes(first->format);
    product->isa = isa;
    product->panels = tcemu_tile_product_for(&self->unit, self->plan.sum.inputs, isa);
    if (filters)
        tcemu_tile_product_filter(&product->panels, first->format);
}

static void choose_tiles(driver *self, int threads)
{
    tcemu_tile_product *panels = &self->product.panels;
    size_t depth = panels->filtered_depth
                       ? tcemu_round_up(self->outline.k, tcemu_step_size(&self->unit))
                       : tcemu_panel_depth(&self->unit, self->outline.k);
    tcemu_choose_tiles(panels, &self->outline, self->product.buffers, threads);
    size_t most = tcemu_larger(PANEL_ELEMENTS / depth, 1);
    size_t rows = tcemu_smaller(panels->tile_rows, most);
    size_t columns = tcemu_smaller(panels->tile_columns, most);
    if (self->plan.sum.wave) {
        rows = tcemu_side_within(rows, self->plan.sum.block_rows);
        columns = tcemu_side_within(columns, self->plan.sum.block_columns);
    }
    tcemu_tile_product_size(panels, rows, columns, depth);
    panels->packs_many_columns = true;
}

static tcemu_status check_and_run(const tcemu_run *run, const tcemu_op_choice *choice,
                                  const tcemu_convolution_args *args, tcemu_error *error)
{
    driver self = {0};
    tcemu_isa isa = TCEMU_SCALAR;
    TCEMU_TRY(tcemu_convolution_prepare(choice, args, &self.call, &self.plan, error));
    TCEMU_TRY(tcemu_isa_find(run->context.kernel, &isa, error));
    self.unit = *choice->unit;
    if (isa != TCEMU_SCALAR)
        shorten_steps(&self);
    const tcemu_correlation first = tcemu_correlation_of(&self.call, &self.plan, 0);
    if (!first.columns)
        return TCEMU_OK;
    TCEMU_TRY(survey_phases(&self, error));

    tcemu_gemm_args *outline = &self.outline;
    outline->batch = tcemu_phase_count(&self.call) * (size_t)self.call.args.groups;
    outline->plan = &self.plan.sum;
    outline->m = first.filters;
    outline->n = first.columns;
    choose_product(&self, &first, isa);

    tcemu_job job = {.task = run_tile,
                     .context = &self,
                     .work =
                         (double)outline->batch * tcemu_chain_work(&self.product.panels, outline->m,
                                                                   outline->n, outline->k)};
    choose_tiles(&self, tcemu_useful_threads(run, job.work));
    job.task_count = tcemu_tile_count(&self.product.panels, outline);
    job.workspace_bytes = tcemu_implicit_bytes(&self.product);
    return tcemu_run_job(run, &job, run->whole, NULL, error);
}

tcemu_status tcemu_convolution(const tcemu_op_choice *choice, const tcemu_convolution_args *args,
                               const tcemu_context *context, tcemu_error *error)
{
    tcemu_run run;
    TCEMU_TRY(tcemu_run_begin(&run, context, error));
    return tcemu_run_end(&run, check_and_run(&run, choice, args, error));
}
