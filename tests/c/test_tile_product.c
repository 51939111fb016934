/* The tile product, called as attention calls it. Each task takes some queries through blocks of
 * keys: it forms their scores, rescales its running output, and continues that by the scores times
 * the values. The reference does the same with a whole tcemu_gemm on the scalar engine each time.
 */
#include "ops/gemm/plan.h"
#include "support/problem.h"

enum {
    QUERIES = 19,
    QUERIES_A_TASK = 8,
    HEAD = 72,
    KEYS = 150,
    KEYS_A_BLOCK = 64
};

typedef struct attention {
    tcemu_matrix q, k, v; /* Queries x head, head x keys, and keys x head. */
    tcemu_output result;
    tcemu_tile_product scores, outputs;
} attention;

static size_t element_bytes(const tcemu_unit *unit)
{
    return tcemu_format_bytes(tcemu_carrier(unit));
}

/* Stands for the softmax's rescaling. A change of sign is exact in any format. */
static void negate(const tcemu_unit *unit, char *values, size_t rows, size_t stride)
{
    tcemu_format carrier = tcemu_carrier(unit);
    uint64_t sign = UINT64_C(1) << (8 * element_bytes(unit) - 1);
    for (size_t i = 0; i < rows * HEAD; i++) {
        ptrdiff_t at = (ptrdiff_t)(i / HEAD * stride + i % HEAD);
        tcemu_store_code(values, at, carrier, tcemu_load_code(values, at, carrier) ^ sign);
    }
}

static tcemu_matrix from(tcemu_matrix matrix, size_t row, size_t column)
{
    matrix.data = tcemu_element(&matrix, 0, row, column);
    return matrix;
}

static tcemu_status attend(void *context, size_t index, tcemu_thread *thread, tcemu_error *error)
{
    const attention *self = context;
    const tcemu_unit *unit = self->scores.unit;
    char *scores = thread->workspace;
    char *output = scores + tcemu_tile_bytes(&self->scores);
    char *workspace = output + tcemu_tile_bytes(&self->outputs);
    tcemu_worker of_scores = {&self->scores, workspace, .thread = thread};
    tcemu_worker of_output = {&self->outputs, workspace, .thread = thread};
    size_t first = index * QUERIES_A_TASK;
    size_t rows = tcemu_smaller(QUERIES_A_TASK, QUERIES - first);

    memset(output, 0, tcemu_tile_bytes(&self->outputs));
    for (size_t key = 0; key < KEYS; key += KEYS_A_BLOCK) {
        size_t keys = tcemu_smaller(KEYS_A_BLOCK, KEYS - key);
        const tcemu_chain_operands q_and_k = {.a = self->q, .b = self->k};
        const tcemu_chain_operands p_and_v = {
            .a = {scores, tcemu_carrier(unit), (ptrdiff_t)self->scores.tile_stride, 1, 0},
            .b = from(self->v, key, 0)};
        memset(scores, 0, tcemu_tile_bytes(&self->scores));
        negate(unit, output, rows, self->outputs.tile_stride);
        if (!tcemu_tile_chain(&of_scores, &q_and_k, &(tcemu_tile){0, first, key, rows, keys},
                              (tcemu_span){.count = HEAD}, scores, false) ||
            !tcemu_tile_chain(&of_output, &p_and_v, &(tcemu_tile){.rows = rows, .columns = HEAD},
                              (tcemu_span){.count = keys}, output, false))
            return TCEMU_FAIL(error, TCEMU_CANCELLED, "cancelled");
    }
    tcemu_tile_store(&self->outputs, &(tcemu_tile){0, first, 0, rows, HEAD}, output, &self->result,
                     TCEMU_OVERFLOW_IEEE);
    return TCEMU_OK;
}

static void run_in_tiles(attention self, const tcemu_unit *unit, const char *kernel)
{
    const tcemu_context context = {.size = sizeof context, .threads = 3, .kernel = kernel};
    tcemu_run run;
    tcemu_isa isa = TCEMU_SCALAR;
    REQUIRE_OK(tcemu_run_begin(&run, &context, &test_error));
    REQUIRE_OK(tcemu_isa_find(run.context.kernel, &isa, &test_error));
    self.scores = self.outputs = tcemu_tile_product_for(unit, tcemu_bare_plan.inputs, isa);
    tcemu_tile_product_size(&self.scores, QUERIES_A_TASK, KEYS_A_BLOCK, HEAD);
    tcemu_tile_product_size(&self.outputs, QUERIES_A_TASK, HEAD, KEYS_A_BLOCK);
    /* K's columns lie side by side all the same, which must do no harm. */
    self.scores.packs_many_columns = false;
    const tcemu_job job = {.task = attend,
                           .context = &self,
                           .task_count = tcemu_divide_up(QUERIES, QUERIES_A_TASK),
                           .workspace_bytes = tcemu_tile_bytes(&self.scores) +
                                              tcemu_tile_bytes(&self.outputs) +
                                              tcemu_larger(tcemu_workspace_bytes(&self.scores),
                                                           tcemu_workspace_bytes(&self.outputs)),
                           /* Overstated, so that threads start. */
                           .work = 100 * tcemu_chain_work(&self.scores, QUERIES, KEYS, HEAD),
                           .steps = 2.0 * QUERIES * KEYS * HEAD};
    int threads = 0;
    REQUIRE_OK(tcemu_run_end(&run, tcemu_run_job(&run, &job, run.whole, &threads, &test_error)));
    ck_assert_int_eq(threads, 3);
}

/* d = a b + d, for all the queries. */
static void continue_on_the_engine(const tcemu_unit *unit, tcemu_matrix a, tcemu_matrix b, size_t n,
                                   size_t k, tcemu_output d)
{
    tcemu_gemm_args args;
    tcemu_gemm_args_init(&args, sizeof args);
    args.m = QUERIES;
    args.n = n;
    args.k = k;
    args.a = a;
    args.b = b;
    args.c = tcemu_as_matrix(&d);
    args.d = d;
    args.kernel = "scalar";
    args.threads = 1;
    REQUIRE_OK(tcemu_gemm(unit, &args, &test_error));
}

static void run_as_whole_products(const attention *self, const tcemu_unit *unit)
{
    for (size_t key = 0; key < KEYS; key += KEYS_A_BLOCK) {
        size_t keys = tcemu_smaller(KEYS_A_BLOCK, KEYS - key);
        const tcemu_output scores = {test_allocate(QUERIES * keys, element_bytes(unit)),
                                     tcemu_carrier(unit), (ptrdiff_t)keys, 1, 0};
        negate(unit, self->result.data, QUERIES, HEAD);
        continue_on_the_engine(unit, self->q, from(self->k, 0, key), keys, HEAD, scores);
        continue_on_the_engine(unit, tcemu_as_matrix(&scores), from(self->v, key, 0), HEAD, keys,
                               self->result);
        free(scores.data);
    }
}

static const struct {
    const char *gpu;
    tcemu_format input, accumulator;
} units[] = {{"h100", TCEMU_BF16, TCEMU_F32},  {"h100", TCEMU_E4M3, TCEMU_F32},
             {"h100", TCEMU_F64, TCEMU_F64},   {"a100", TCEMU_TF32, TCEMU_F32},
             {"v100", TCEMU_F16, TCEMU_F16},   {"mi250x", TCEMU_F16, TCEMU_F32},
             {"mi300x", TCEMU_F16, TCEMU_F32}, {"fma", TCEMU_F32, TCEMU_F32},
             {"exact", TCEMU_F16, TCEMU_F32}};

TEST_ROWS(blocks_of_keys_give_the_engines_bits, TCEMU_COUNT(units))
{
    static const uint64_t kinds[] = {CASE_NORMAL, CASE_WIDE_RANGE, CASE_INF_AND_NAN};
    const tcemu_unit *unit =
        instruction_of(units[row].gpu, units[row].input, units[row].accumulator)->unit;
    size_t bytes = (size_t)QUERIES * HEAD * element_bytes(unit);
    for (size_t kind = 0; kind < TCEMU_COUNT(kinds); kind++) {
        problem p = problem_create(unit, QUERIES, KEYS, HEAD, kinds[kind]);
        void *wanted = test_allocate(bytes, 1);
        /* V is K transposed. */
        attention self = {.q = p.args.a,
                          .k = p.args.b,
                          .v = {p.b, p.args.b.format, 1, KEYS, 0},
                          .result = {wanted, tcemu_carrier(unit), HEAD, 1, 0}};
        run_as_whole_products(&self, unit);
        self.result.data = test_allocate(bytes, 1);
        const char *kernel = NULL;
        for (size_t i = 0; (kernel = tcemu_kernel_name(i)); i++) {
            memset(self.result.data, 0xA5, bytes);
            run_in_tiles(self, unit, kernel);
            REQUIRE(memcmp(self.result.data, wanted, bytes) == 0, "%s differs on %s data", kernel,
                    case_kind_name(kinds[kind]));
        }
        free(self.result.data);
        free(wanted);
        problem_free(&p);
    }
}
