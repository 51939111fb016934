#include "ops/convolution/warps.h"

#include "ops/floats.h"

#include <string.h>

enum {
    DEPTH = 16 * TCEMU_WARP
};

typedef struct summer {
    const tcemu_part *part;
    tcemu_isa isa;
    tcemu_points terms;
    float *factors, *image, *panel;
    float *sums; /* Of one warp: its lanes, for each result. */
} summer;

static bool is_cudas_fma(const tcemu_unit *unit, tcemu_format operands)
{
    return unit->summation == TCEMU_SUM_FMA && unit->accumulator == TCEMU_F32 &&
           tcemu_format_holds(unit->a_format, operands) &&
           tcemu_format_holds(unit->b_format, operands) && !unit->d_format && !unit->widen_to &&
           unit->c_join == TCEMU_C_WITH_PRODUCTS && unit->rounding == TCEMU_NEAREST_EVEN &&
           tcemu_result_bits(unit) == tcemu_formats[TCEMU_F32].fraction_bits &&
           unit->overflow == TCEMU_OVERFLOW_IEEE && !unit->flush_inputs && !unit->flush_outputs &&
           !unit->unsigned_zero && unit->nan == TCEMU_NAN_ALL_ONES;
}

bool tcemu_suits_warps(const tcemu_correlation *self, const tcemu_unit *unit)
{
    const tcemu_convolution_plan *plan = self->plan;
    const tcemu_plan *sum = &plan->sum;
    return self->sums_windows && self->format != TCEMU_F64 && is_cudas_fma(unit, self->format) &&
           (self->chunk & (self->chunk - 1)) == 0 &&
           (size_t)sum->lanes == TCEMU_WARP * self->chunk && sum->lane_run == 1 &&
           sum->lane_reduction == TCEMU_REDUCE_BUTTERFLY && sum->splits == 1 && !sum->split_chunk &&
           !sum->promotion && !plan->load && plan->row_grain == 1 && !plan->taps_reversed;
}

size_t tcemu_warps_bytes(size_t rows, size_t columns, size_t warps)
{
    size_t floats = 2 * (rows + columns) * DEPTH + warps * rows * columns * TCEMU_WARP;
    return DEPTH * sizeof(tcemu_point) + floats * sizeof(float);
}

static void add_terms(summer *self)
{
    const tcemu_part *part = self->part;
    const tcemu_floats_kernel *floats = tcemu_floats_for(self->isa);
    size_t count = self->terms.elements;
    size_t columns = part->columns.elements;
    tcemu_matrix gathered = tcemu_gather_factors(part, &self->terms, self->panel);
    for (size_t i = 0; i < part->rows; i++)
        floats->load(tcemu_element(&gathered, 0, i, 0), gathered.format, gathered.column_stride,
                     count, self->factors + i * count);
    gathered = tcemu_gather_image(part, &self->terms, self->panel);
    for (size_t j = 0; j < columns; j++) {
        floats->load(tcemu_element(&gathered, 0, 0, j), gathered.format, gathered.row_stride, count,
                     self->image);
        for (size_t i = 0; i < part->rows; i++)
            part->kernel->add_rounds(self->factors + i * count, self->image, count / TCEMU_WARP,
                                     self->sums + (i * columns + j) * TCEMU_WARP);
    }
    self->terms.length = self->terms.elements = 0;
}

/* Lists as much of a run as fits, and returns how much that is. */
static size_t take_run(summer *self, tcemu_point run, size_t count)
{
    run.count = tcemu_smaller(count, DEPTH - self->terms.elements);
    self->terms.list[self->terms.length++] = run;
    self->terms.elements += run.count;
    if (self->terms.elements == DEPTH)
        add_terms(self);
    return run.count;
}

static void take_zeros(summer *self, size_t count)
{
    while (count)
        count -= take_run(self, (tcemu_point){.is_zero = true}, count);
}

static void take_image(summer *self, size_t image)
{
    const tcemu_correlation *correlation = self->part->correlation;
    size_t row = correlation->axes[TCEMU_AXES - 1].windows;
    size_t windows = correlation->axes[0].windows * correlation->axes[1].windows * row;
    for (size_t i = 0; i < windows;)
        i += take_run(self, tcemu_window_point(correlation, image, i), row - i % row);
    take_zeros(self, correlation->chunk_terms / correlation->chunk - windows);
}

static void butterfly(float *terms, size_t count, size_t stride)
{
    for (size_t half = TCEMU_WARP / 2; half; half /= 2) {
        for (size_t i = half; i < tcemu_smaller(count, 2 * half); i++)
            terms[(i - half) * stride] += terms[i * stride];
    }
}

bool tcemu_sum_by_warps(const tcemu_part *part, tcemu_isa isa, void *memory, void *results,
                        tcemu_thread *thread)
{
    const tcemu_correlation *correlation = part->correlation;
    size_t warps = correlation->chunk;
    size_t count = part->rows * part->columns.elements;
    summer self = {part, isa, {.list = memory}, .factors = (void *)((tcemu_point *)memory + DEPTH)};
    self.image = self.factors + part->rows * DEPTH;
    self.panel = self.image + DEPTH;
    float *sums = self.panel + (part->rows + part->columns.elements) * DEPTH;
    memset(sums, 0, warps * count * TCEMU_WARP * sizeof *sums);
    for (size_t warp = 0; warp < warps; warp++) {
        self.sums = sums + warp * count * TCEMU_WARP;
        for (size_t image = warp; image < correlation->images; image += warps) {
            take_image(&self, image);
            if (!tcemu_thread_poll(thread, (double)count * (double)correlation->chunk_terms))
                return false;
        }
        take_zeros(&self, (0 - self.terms.elements) % TCEMU_WARP);
        if (self.terms.elements)
            add_terms(&self);
    }
    for (size_t i = 0; i < warps * count; i++)
        butterfly(sums + i * TCEMU_WARP, TCEMU_WARP, 1);
    for (size_t i = 0; i < count; i++) {
        butterfly(sums + i * TCEMU_WARP, warps, count * TCEMU_WARP);
        sums[i] = sums[i * TCEMU_WARP];
    }
    tcemu_floats_for(isa)->store(sums, count, results, correlation->format, 1);
    return true;
}
