/* Many guesses have the same chains, and differ only in what they then do with the chains' sums.
 * They are sorted into such families, and a family's chains are run just once for the first spot
 * check, which is the only one that most guesses reach. */
#include "analysis/explain/screen.h"

#include "base/error.h"
#include "ops/gemm/kernel/kernel.h"

#include <stdlib.h>

enum {
    REMEMBERED_CHAINS = 512,
    /* For a tcemu_job. One output takes as long as a whole vector of them, and is packed alone. */
    WORK_A_PRODUCT = 256
};

typedef struct member {
    tcemu_plan chains; /* The guess's plan, without what comes after the chains. */
    tcemu_guess *guess;
} member;

typedef struct screening {
    const tcemu_spot_checks *checks;
    size_t first;
    tcemu_comparison_rule rule;
    member *members;
    size_t *starts; /* Of each family, and of what would follow the last. */
} screening;

typedef struct chain_result {
    tcemu_span span;
    uint64_t from_c, before, after;
} chain_result;

/* Runs plans on one output. If a plan's nth chain is the same as the last plan's nth, and starts
 * from the same value, its result is taken from `results`. */
typedef struct replayer {
    tcemu_worker worker; /* First, so that a worker's address is its replayer's. */
    tcemu_tile_product product;
    const tcemu_path *path; /* The real one, while the product has replaying_path. */
    size_t turn;            /* The chains that the present plan has run. */
    size_t remembered;
    chain_result results[REMEMBERED_CHAINS];
} replayer;

static bool replay_chain(tcemu_worker *worker, const tcemu_chain_operands *operands,
                         const tcemu_tile *tile, tcemu_span span, void *values, bool from_c)
{
    replayer *self = (replayer *)worker;
    tcemu_format carrier = tcemu_carrier(self->product.unit);
    chain_result now = {span, from_c, tcemu_load_code(values, 0, carrier), 0};
    size_t turn = self->turn++;
    if (turn < self->remembered &&
        memcmp(&self->results[turn], &now, offsetof(chain_result, after)) == 0) {
        tcemu_store_code(values, 0, carrier, self->results[turn].after);
        return true;
    }
    const tcemu_path *own = self->product.path;
    self->product.path = self->path;
    tcemu_tile_chain(worker, operands, tile, span, values, from_c);
    self->product.path = own;
    now.after = tcemu_load_code(values, 0, carrier);
    if (turn < REMEMBERED_CHAINS) {
        self->results[turn] = now;
        self->remembered = tcemu_larger(self->remembered, turn + 1);
    }
    return true;
}

static const tcemu_path replaying_path = {.chain = replay_chain};

/* Computes the one output of `args` by this plan, which it leaves in `args`. */
static tcemu_status replay_plan(replayer *self, tcemu_gemm_args *args, const tcemu_plan *plan,
                                tcemu_error *error)
{
    tcemu_tile_product *product = &self->product;
    args->plan = plan;
    TCEMU_TRY(tcemu_plan_check(plan, product->unit, args, error));
    product->inputs = plan->inputs;
    product->path = self->path;
    size_t buffers = tcemu_tile_bytes(product) * tcemu_plan_buffers(plan, product->unit, args);
    char *block = malloc(TCEMU_ALIGNMENT + buffers + tcemu_workspace_bytes(product));
    if (!block)
        return TCEMU_OUT_OF_MEMORY(error);
    char *memory = tcemu_align(block);
    self->worker = (tcemu_worker){.product = product, .workspace = memory + buffers};
    self->turn = 0;
    product->path = &replaying_path;
    tcemu_plan_run(args, &self->worker, &(tcemu_tile){.rows = 1, .columns = 1}, memory, NULL);
    free(block);
    return TCEMU_OK;
}

static tcemu_status screen_members(const screening *work, const member *members, size_t count,
                                   tcemu_error *error)
{
    const tcemu_unit *unit = &members->guess->class->unit;
    tcemu_gemm_args given = work->checks->items[work->first].args;
    const tcemu_matrix observed = tcemu_as_matrix(&given.d);
    uint64_t code = 0;
    given.d = tcemu_packed_output(&given, &code, work->rule.format);
    given.plan = &tcemu_chain_plan;
    const tcemu_matrix computed = tcemu_as_matrix(&given.d);
    tcemu_gemm_args args;
    tcemu_isa isa = TCEMU_SCALAR;
    TCEMU_TRY(tcemu_read_gemm_args(unit, &given, &args, error));
    TCEMU_TRY(tcemu_isa_find(args.kernel, &isa, error));

    replayer self = {.product = tcemu_tile_product_for(unit, args.plan->inputs, isa)};
    tcemu_tile_product_size(&self.product, 1, 1, args.k);
    self.path = self.product.path;
    for (size_t i = 0; i < count; i++) {
        tcemu_guess *guess = members[i].guess;
        size_t others = 0;
        tcemu_status status = replay_plan(&self, &args, &guess->plan, error);
        if (status == TCEMU_OK &&
            tcemu_same_bits(&computed, &observed, work->rule.any_nan, 0, 0, 0)) {
            status = tcemu_run_spot_checks(work->checks, work->first + 1, unit, &guess->plan,
                                           work->rule, &others, error);
            guess->checks_passed = tcemu_larger(guess->checks_passed, others + 1);
        }
        TCEMU_TRY(tcemu_unless_refused(status));
    }
    return TCEMU_OK;
}

static tcemu_status screen_family(void *context, size_t index, tcemu_thread *thread,
                                  tcemu_error *error)
{
    (void)thread;
    const screening *work = context;
    size_t start = work->starts[index];
    return tcemu_unless_refused(
        screen_members(work, work->members + start, work->starts[index + 1] - start, error));
}

static member member_of(tcemu_guess *guess)
{
    tcemu_plan chains = guess->plan;
    chains.partials_as_output = false;
    chains.reduction = chains.lane_reduction = TCEMU_REDUCE_IN_ORDER;
    chains.scale_order = TCEMU_SCALE_BY_PRODUCT;
    chains.c_join = chains.bias_join = TCEMU_ADD_SUM_FUSED;
    return (member){chains, guess};
}

static int by_family(const void *left, const void *right)
{
    const member *x = left;
    const member *y = right;
    int order = tcemu_compare_plans(&x->chains, &y->chains);
    return order ? order
                 : (x->guess->class > y->guess->class) - (x->guess->class < y->guess->class);
}

static size_t form_families(const tcemu_guesses *guesses, screening *work)
{
    for (size_t i = 0; i < guesses->count; i++)
        work->members[i] = member_of(&guesses->items[i]);
    qsort(work->members, guesses->count, sizeof(member), by_family);
    size_t families = 0;
    for (size_t i = 0; i < guesses->count; i++) {
        if (!i || by_family(&work->members[i - 1], &work->members[i]))
            work->starts[families++] = i;
    }
    work->starts[families] = guesses->count;
    return families;
}

tcemu_status tcemu_screen_guesses(const tcemu_run *run, const tcemu_guesses *guesses,
                                  const tcemu_spot_checks *checks, size_t first,
                                  tcemu_comparison_rule rule, tcemu_phase phase, tcemu_error *error)
{
    if (first >= checks->count)
        return TCEMU_OK;
    const tcemu_gemm_args *args = &checks->items[first].args;
    screening work = {checks, first, rule, calloc(guesses->count + 1, sizeof(member)),
                      calloc(guesses->count + 1, sizeof(size_t))};
    tcemu_status status = work.members && work.starts ? TCEMU_OK : TCEMU_OUT_OF_MEMORY(error);
    if (status == TCEMU_OK) {
        size_t families = form_families(guesses, &work);
        const tcemu_job job = {screen_family, &work, families,
                               .work = (double)families * (double)args->k * WORK_A_PRODUCT};
        status = tcemu_run_job(run, &job, phase, NULL, error);
    }
    free(work.members);
    free(work.starts);
    return status == TCEMU_OK ? tcemu_phase_finish(phase, error) : status;
}
