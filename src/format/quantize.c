/* Cuts a matrix into tasks for the quantisers' kernels. A task takes a region of whole blocks, and
 * goes through it twice, a piece at a time: for the largest magnitudes, and then for the elements.
 * What depends on the whole matrix's largest magnitude waits for a job that finds it. */
#include "base/error.h"
#include "base/run.h"
#include "format/blocks.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>

enum {
    /* Keeps the rows out of each other's cache sets. */
    WIDENED_STRIDE = TCEMU_PIECE_COLUMNS + TCEMU_BLOCK_GRAIN,
    MOST_SCALES = TCEMU_PIECE_ROWS * TCEMU_PIECE_COLUMNS / TCEMU_BLOCK_GRAIN,
    /* Below this, the reciprocal of a tensor scale times a block's would overflow f32. */
    MIN_TENSOR_EXPONENT = -120,
    /* A pass over an element, in a job's measure. */
    WORK_A_PASS = 2
};

/* The first three are laid out as the kernel takes them. */
typedef struct workspace {
    uint32_t largest[MOST_SCALES], codes[MOST_SCALES], factors[MOST_SCALES];
    float widened[TCEMU_PIECE_ROWS * WIDENED_STRIDE];
} workspace;

typedef struct quantizer {
    const tcemu_quantize_kernel *kernel;
    tcemu_block_grid grid;
    tcemu_piece values; /* All of them. */
    tcemu_scale_rules rules;
    size_t region_rows, region_columns;
    bool finite_only;              /* What the whole matrix's largest magnitude is taken over. */
    atomic_uint_least32_t largest; /* Its bits. */
} quantizer;

typedef struct region {
    size_t row, column, rows, columns;
} region;

static bool is_one_block(const quantizer *self)
{
    return self->grid.down == 1 && self->grid.across == 1;
}

/* Cuts `whole` into parts of at most `rows` x `columns`. */
static size_t part_count(region whole, size_t rows, size_t columns)
{
    return tcemu_divide_up(whole.rows, rows) * tcemu_divide_up(whole.columns, columns);
}

static region part_at(region whole, size_t rows, size_t columns, size_t index)
{
    size_t across = tcemu_divide_up(whole.columns, columns);
    size_t row = index / across * rows;
    size_t column = index % across * columns;
    return (region){whole.row + row, whole.column + column, tcemu_smaller(rows, whole.rows - row),
                    tcemu_smaller(columns, whole.columns - column)};
}

static region whole_matrix(const quantizer *self)
{
    return (region){0, 0, self->values.rows, self->values.columns};
}

/* In the form that the kernel takes: where it lies if it can, and otherwise as a copy. */
static tcemu_piece read_piece(const quantizer *self, region part, workspace *memory)
{
    tcemu_piece piece = self->values;
    piece.data = tcemu_piece_at(&self->values, part.row, part.column);
    piece.rows = part.rows;
    piece.columns = part.columns;
    if (tcemu_is_vector_format(piece.format) && piece.column_stride == 1 &&
        piece.columns % TCEMU_BLOCK_GRAIN == 0)
        return piece;
    self->kernel->widen(&piece, memory->widened, WIDENED_STRIDE);
    return (tcemu_piece){memory->widened, TCEMU_F32, part.rows, part.columns, WIDENED_STRIDE, 1};
}

/* Gives each of a block's rows the largest magnitude of them all. */
static void share_among_rows(uint32_t *largest)
{
    uint32_t most = 0;
    for (size_t row = 0; row < TCEMU_PIECE_ROWS; row++)
        most = largest[row] > most ? largest[row] : most;
    for (size_t row = 0; row < TCEMU_PIECE_ROWS; row++)
        largest[row] = most;
}

static tcemu_status raise_matrix_largest(void *context, size_t index, tcemu_thread *thread,
                                         tcemu_error *error)
{
    (void)error;
    quantizer *self = context;
    workspace *memory = thread->workspace;
    const tcemu_piece piece = read_piece(
        self, part_at(whole_matrix(self), TCEMU_PIECE_ROWS, TCEMU_PIECE_COLUMNS, index), memory);
    memset(memory->largest, 0, TCEMU_PIECE_ROWS * sizeof *memory->largest);
    self->kernel->raise_largest(&piece, TCEMU_PIECE_COLUMNS, self->finite_only, memory->largest);
    share_among_rows(memory->largest);
    uint_least32_t known = self->largest;
    while (known < *memory->largest &&
           !atomic_compare_exchange_weak(&self->largest, &known, *memory->largest))
        continue;
    return TCEMU_OK;
}

static void store_scales(const quantizer *self, region area, size_t across, const uint32_t *codes)
{
    const tcemu_block_grid *grid = &self->grid;
    size_t down = grid->rows == 1 ? area.rows : 1;
    size_t first = area.row / grid->rows * grid->across + area.column / grid->columns;
    for (size_t row = 0; row < down; row++, first += grid->across) {
        if (self->rules.scale == TCEMU_F32) {
            for (size_t i = 0; i < across; i++)
                tcemu_store_code(grid->blocks.scales, (ptrdiff_t)(first + i), TCEMU_F32,
                                 codes[i * TCEMU_PIECE_ROWS + row]);
            continue;
        }
        uint8_t *bytes = (uint8_t *)grid->blocks.scales + first;
        for (size_t i = 0; i < across; i++)
            bytes[i] = (uint8_t)codes[i * TCEMU_PIECE_ROWS + row];
    }
}

static tcemu_status quantize_region(void *context, size_t index, tcemu_thread *thread,
                                    tcemu_error *error)
{
    (void)error;
    const quantizer *self = context;
    workspace *memory = thread->workspace;
    const region area = part_at(whole_matrix(self), self->region_rows, self->region_columns, index);
    const size_t pieces = part_count(area, TCEMU_PIECE_ROWS, TCEMU_PIECE_COLUMNS);
    const size_t block = self->grid.columns;
    const size_t across = tcemu_divide_up(area.columns, block);
    const bool has_largest = is_one_block(self);

    tcemu_piece piece = {0};
    memset(memory->largest, 0, across * TCEMU_PIECE_ROWS * sizeof *memory->largest);
    if (has_largest)
        *memory->largest = self->largest;
    for (size_t i = 0; !has_largest && i < pieces; i++) {
        piece = read_piece(self, part_at(area, TCEMU_PIECE_ROWS, TCEMU_PIECE_COLUMNS, i), memory);
        self->kernel->raise_largest(&piece, block, false, memory->largest);
    }
    for (size_t i = 0; self->grid.rows > 1 && i < across; i++)
        share_among_rows(memory->largest + i * TCEMU_PIECE_ROWS);
    self->kernel->find_scales(&self->rules, memory->largest, across * TCEMU_PIECE_ROWS,
                              memory->codes, memory->factors);
    if (!has_largest || index == 0)
        store_scales(self, area, across, memory->codes);

    const size_t stride = self->values.columns;
    for (size_t i = 0; i < pieces; i++) {
        const region part = part_at(area, TCEMU_PIECE_ROWS, TCEMU_PIECE_COLUMNS, i);
        if (has_largest || pieces > 1)
            piece = read_piece(self, part, memory);
        self->kernel->encode(
            &piece, block, memory->factors, &self->rules,
            (uint8_t *)self->grid.blocks.elements + part.row * stride + part.column, stride);
    }
    return TCEMU_OK;
}

static tcemu_job job_of(quantizer *self, tcemu_task task, size_t rows, size_t columns, int passes)
{
    double count = (double)self->values.rows * (double)self->values.columns;
    return (tcemu_job){.task = task,
                       .context = self,
                       .task_count = part_count(whole_matrix(self), rows, columns),
                       .workspace_bytes = sizeof(workspace),
                       .work = count * passes * WORK_A_PASS};
}

static tcemu_status find_largest(const tcemu_run *run, quantizer *self, bool finite_only,
                                 tcemu_error *error)
{
    const tcemu_job job =
        job_of(self, raise_matrix_largest, TCEMU_PIECE_ROWS, TCEMU_PIECE_COLUMNS, 1);
    self->finite_only = finite_only;
    self->largest = 0;
    return tcemu_run_job(run, &job, tcemu_phase_start(run->whole), NULL, error);
}

/* The largest finite value is to become the largest element under the largest block scale. */
static tcemu_status choose_tensor_scale(const tcemu_run *run, quantizer *self, tcemu_error *error)
{
    self->rules.tensor_scale = 1;
    if (self->rules.scale != TCEMU_UE4M3)
        return TCEMU_OK;
    TCEMU_TRY(find_largest(run, self, true, error));
    float largest = (float)tcemu_code_to_double(TCEMU_F32, self->largest);
    float top =
        (float)(tcemu_largest_value(TCEMU_UE4M3) * tcemu_largest_value(self->rules.element));
    if (largest > 0)
        self->rules.tensor_scale = fmaxf(largest / top, ldexpf(1, MIN_TENSOR_EXPONENT));
    return TCEMU_OK;
}

static tcemu_status check_rules(const quantizer *self, tcemu_error *error)
{
    const tcemu_blocks *blocks = &self->grid.blocks;
    const char *name = blocks->format->name ? blocks->format->name : "the block format";
    const tcemu_scale_rules *rules = &self->rules;
    if ((unsigned)rules->rule > TCEMU_SCALE_DIVIDE)
        return TCEMU_FAIL(error, TCEMU_INVALID, "unknown scale rule %d", (int)rules->rule);
    if (rules->scale == TCEMU_UE4M3 && rules->rule != TCEMU_SCALE_DEFAULT)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s has no choice of scale rule", name);
    if (rules->rule != TCEMU_SCALE_DEFAULT &&
        (rules->scale == TCEMU_F32) != (rules->rule > TCEMU_SCALE_RCEIL))
        return TCEMU_FAIL(error, TCEMU_INVALID, "scale rule %d is not for %s scales",
                          (int)rules->rule, tcemu_format_names[rules->scale]);
    if (!(blocks->least_magnitude >= 0 && blocks->least_magnitude <= (rules->scale == TCEMU_F32)))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "least_magnitude is from 0 to 1, and only for f32 scales");
    if (!isfinite(rules->tensor_scale) || rules->tensor_scale < ldexpf(1, MIN_TENSOR_EXPONENT))
        return TCEMU_FAIL(error, TCEMU_INVALID, "a tensor scale is a finite f32 of 2^%d or more",
                          MIN_TENSOR_EXPONENT);
    if (rules->scale != TCEMU_UE4M3 && blocks->tensor_scale != 0 && blocks->tensor_scale != 1)
        return TCEMU_FAIL(error, TCEMU_INVALID, "%s has no tensor scale", name);
    return TCEMU_OK;
}

static void set_least_magnitude(tcemu_scale_rules *rules, double least)
{
    rules->least_magnitude = (float)least;
    rules->largest_factor = (float)fmin(tcemu_largest_value(rules->element) / least, FLT_MAX);
    rules->factor_of_zeros = least > 0 ? rules->largest_factor : 1;
}

static tcemu_status quantize(const tcemu_run *run, quantizer *self, double *tensor_scale,
                             tcemu_error *error)
{
    const tcemu_block_grid *grid = &self->grid;
    TCEMU_TRY(tcemu_quantize_kernel_find(run->context.kernel, &self->kernel, error));
    self->rules.tensor_scale = (float)grid->blocks.tensor_scale;
    if (grid->blocks.tensor_scale == 0)
        TCEMU_TRY(choose_tensor_scale(run, self, error));
    TCEMU_TRY(check_rules(self, error));
    set_least_magnitude(&self->rules, fabs(grid->blocks.least_magnitude));
    *tensor_scale = self->rules.tensor_scale;
    if (!grid->down)
        return TCEMU_OK;

    self->region_rows = TCEMU_PIECE_ROWS;
    self->region_columns = TCEMU_PIECE_COLUMNS;
    if (is_one_block(self)) {
        TCEMU_TRY(find_largest(run, self, false, error));
    } else {
        self->region_rows = grid->rows > 1 ? grid->rows : TCEMU_PIECE_ROWS;
        self->region_columns = tcemu_larger(TCEMU_PIECE_COLUMNS / grid->columns, 1) * grid->columns;
    }
    const tcemu_job job = job_of(self, quantize_region, self->region_rows, self->region_columns, 2);
    return tcemu_run_job(run, &job, run->whole, NULL, error);
}

tcemu_status tcemu_quantize_blocks(const void *values, tcemu_format format, tcemu_scale_rule rule,
                                   tcemu_blocks *blocks, tcemu_error *error)
{
    quantizer self = {0};
    const tcemu_blocks *ours = &self.grid.blocks;
    TCEMU_TRY(tcemu_read_blocks(blocks, values, format, true, &self.grid, error));
    self.values = (tcemu_piece){values,        format,           ours->rows,
                                ours->columns, ours->row_stride, ours->column_stride};
    self.rules = (tcemu_scale_rules){
        .element = ours->format->element, .scale = ours->format->scale, .rule = rule};
    tcemu_run run;
    TCEMU_TRY(tcemu_run_begin(&run, ours->context, error));
    return tcemu_run_end(&run, quantize(&run, &self, &blocks->tensor_scale, error));
}
