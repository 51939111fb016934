/* A call's plan: that of the nearest recorded call, and the rules that hold on every card. */
#include "base/error.h"
#include "base/sized.h"
#include "select/cublas/call.h"
#include "select/plausible.h"
#include "tables.h"

#include <math.h>
#include <stdio.h>

enum {
    FP8_PROMOTION = 128
};

/* What a library runs where it uses no matrix unit. */
static const tcemu_instruction nvidia_ffma = ENTRY(
    "ffma", 1, 1, 1, UNIT(FORMATS(f32, f32, f32), IEEE_UNIT(FMA, 1), .nan = TCEMU_NAN_ALL_ONES),
    TCEMU_LITERATURE, "PTX's fma.rn.f32");

/* How each architecture's libraries turn f32 into tf32, where that is not to nearest even. CUTLASS
 * adds half a unit and truncates below sm_90 (numeric_conversion.h), and there PTX has cvt.rna.tf32
 * but no cvt.rn.tf32. From sm_90 on, it uses the latter. hipBLASLt leaves the job to the
 * instruction, and the pull request proposes to round first. */
static const struct tf32_habit {
    const char *model;
    tcemu_rounding rounding;
    const char *source;
} tf32_habits[] = {
    {"ampere", TCEMU_NEAREST_AWAY, "tf32 ties go away from zero (pytorch issues 53635, 153698)"},
    {"ada", TCEMU_NEAREST_AWAY, "tf32 ties go away from zero, as in CUTLASS below sm_90"},
    {"cdna3", TCEMU_TOWARD_ZERO, "hipBLASLt truncates to tf32 (rocm-libraries pull request 9176)"}};

/* Plain calls whose results users of a card without a table have published. */
static const struct published_call {
    const char *model;
    size_t multiprocessors;
    tcemu_format format;
    int layout;
    size_t sizes[TCEMU_SIZES];
    const char *plan, *source;
} published_calls[] = {
    {"volta",
     80,
     TCEMU_F16,
     0,
     {512, 512, 512, 1},
     "splits=2,reduction=serial",
     "it gives the values that a V100 printed in triton issue 2377"},
    {"ampere",
     108,
     TCEMU_F16,
     0,
     {512, 4096, 4096, 1},
     "splits=3,split_grain=64,reduction=serial",
     "it differs from one chain in as many outputs as an A100 did in triton issue 1481"}};

/* One call, and the choice as it takes shape. */
typedef struct request {
    const tcemu_library *library;
    tcemu_gemm_args args;
    tcemu_library_options options;
    tcemu_call call;
    bool is_like_recorded; /* It differs from the recorder's calls in its sizes alone. */
    tcemu_recipe recipe;
    tcemu_library_choice choice;
} request;

static void note(request *self, const char *before, const char *words)
{
    size_t used = strlen(self->choice.source);
    snprintf(self->choice.source + used, sizeof self->choice.source - used, "%s%s", before, words);
}

static void doubt(request *self, tcemu_evidence at_most, const char *before, const char *words)
{
    if (self->choice.evidence > at_most) {
        self->choice.evidence = at_most;
        note(self, before, words);
    }
}

static tcemu_format multiplied_format(const request *self, tcemu_format stored)
{
    const tcemu_instruction *instruction = NULL;
    bool as_tf32 = stored == TCEMU_F32 && self->options.allow_tf32 &&
                   tcemu_instruction_find(self->library->model, NULL, TCEMU_TF32, TCEMU_TF32,
                                          TCEMU_NO_FORMAT, &instruction, NULL) == TCEMU_OK;
    return as_tf32 ? TCEMU_TF32 : stored;
}

static bool accumulates_in_f16(const request *self)
{
    return self->options.f16_accumulation && self->args.a.format == TCEMU_F16;
}

static void take_neighbour(request *self, const tcemu_neighbour *nearest)
{
    const size_t *sizes = nearest->sizes;
    self->recipe = *nearest->recipe;
    self->choice.evidence = nearest->distance ? TCEMU_INFERRED : TCEMU_RECORDED;
    const tcemu_phrase call =
        tcemu_phrase_of("%s m = %zu, n = %zu, k = %zu, batch = %zu",
                        nearest->distance ? "as a call with" : "this call,", sizes[TCEMU_SIZE_M],
                        sizes[TCEMU_SIZE_N], sizes[TCEMU_SIZE_K], sizes[TCEMU_SIZE_BATCH]);
    size_t used = strlen(self->choice.source);
    snprintf(self->choice.source + used, sizeof self->choice.source - used, "%.40s, %.60s: %.100s",
             nearest->table->device, nearest->table->library,
             nearest->tree ? nearest->tree : call.text);
    doubt(self, self->recipe.evidence, "; ",
          self->recipe.evidence == TCEMU_ASSUMED ? "its kernel's order is not modelled"
                                                 : "its kernel was replayed only in other calls");
}

/* Kernels without a matrix unit differ in a single product only by the sign of a zero. Rotary
 * embeddings make such products. */
static bool all_kernels_agree(const request *self)
{
    const tcemu_call_kind *kind = &self->call.kind;
    return self->options.unsigned_operands && self->args.k == 1 && self->args.alpha == 1 &&
           kind->format == TCEMU_F32 && kind->output == TCEMU_F32 &&
           kind->mode == TCEMU_CALL_PLAIN && kind->scales == TCEMU_SCALES_NONE;
}

static bool take_published_call(request *self)
{
    const tcemu_call_kind *kind = &self->call.kind;
    for (size_t i = 0; i < TCEMU_COUNT(published_calls); i++) {
        const struct published_call *known = &published_calls[i];
        if (strcmp(known->model, self->library->model->name) != 0 ||
            known->multiprocessors != self->library->multiprocessors ||
            kind->format != known->format || kind->output != known->format ||
            kind->mode != TCEMU_CALL_PLAIN || kind->layout != known->layout ||
            memcmp(self->call.sizes, known->sizes, sizeof known->sizes) != 0)
            continue;
        self->recipe = (tcemu_recipe){.plan = tcemu_chain_plan, .evidence = TCEMU_LITERATURE};
        self->choice.evidence = TCEMU_LITERATURE;
        note(self, known->source, "");
        return tcemu_plan_apply(&self->recipe.plan, known->plan, NULL) == TCEMU_OK;
    }
    return false;
}

static void look_up(request *self)
{
    const tcemu_gemm_args *args = &self->args;
    const tcemu_plan_table *tables = self->library->newest;
    /* Only Hopper has been asked whether gaps between rows and matrices change its choice. Those
     * that keep the alignment changed the order in none of 3,879 random calls on an H200. */
    bool ignores_gaps = strcmp(self->library->model->name, "hopper") == 0;
    const char *difference = tcemu_describe_call(
        args, &self->options, multiplied_format(self, args->a.format), ignores_gaps, &self->call);
    self->is_like_recorded = !difference;
    if (tables && all_kernels_agree(self)) {
        self->recipe = (tcemu_recipe){tcemu_chain_plan, .ffma = true, .evidence = TCEMU_RECORDED};
        self->choice.evidence = TCEMU_RECORDED;
        note(self, "one product in f32, on which all of cuBLAS's kernels agree", "");
        return;
    }
    tcemu_neighbour nearest;
    bool searchable = args->batch && args->m && args->n && args->k && !accumulates_in_f16(self);
    if (searchable && tcemu_nearest_call(tables, &self->call, &nearest)) {
        take_neighbour(self, &nearest);
        if (difference)
            doubt(self, TCEMU_INFERRED, ", but for its ", difference);
        return;
    }
    if (searchable && tcemu_nearest_call(self->library->borrowed, &self->call, &nearest)) {
        note(self, "another card's choice. ", "");
        take_neighbour(self, &nearest);
        doubt(self, self->library->borrowed_evidence, "", "");
        return;
    }
    if (searchable && !difference && take_published_call(self))
        return;
    self->recipe = (tcemu_recipe){.plan = tcemu_chain_plan, .evidence = TCEMU_ASSUMED};
    self->choice.evidence = TCEMU_ASSUMED;
    note(self, "one chain: ",
         tables ? "no recorded call is like this one" : "no library is recorded for this GPU");
}

/* A kernel that was replayed against its card has shown its own rounding. */
static void apply_tf32_habit(request *self)
{
    tcemu_rounding *rounding = &self->recipe.plan.inputs.tf32_rounding;
    if (self->call.kind.format != TCEMU_TF32 || self->recipe.evidence != TCEMU_ASSUMED ||
        *rounding != tcemu_chain_plan.inputs.tf32_rounding)
        return;
    const tcemu_model *model = self->library->model;
    for (size_t i = 0; i < TCEMU_COUNT(tf32_habits); i++) {
        if (strcmp(tf32_habits[i].model, model->like ? model->like : model->name) == 0) {
            *rounding = tf32_habits[i].rounding;
            note(self, "; ", tf32_habits[i].source);
        }
    }
}

static void apply_addend_rules(request *self)
{
    tcemu_plan *plan = &self->recipe.plan;
    /* Only for beta = 1 does a kernel store its result and add it to C in memory. */
    if (self->args.beta != 1 && plan->c_join == TCEMU_ADD_ROUNDED)
        plan->c_join = TCEMU_ADD_SUM_FUSED;
    if (tcemu_bias_goes_as_c(&self->args))
        plan->bias_join = plan->c_join;
    int exponent = 0;
    if (plan->lanes > 1 && plan->promotion && fabs(frexp(self->args.alpha, &exponent)) != 0.5)
        doubt(self, TCEMU_ASSUMED, "; ", "where its kernel applies alpha is not modelled");
}

/* The library weighs a split against its cost when it launches the kernel. These limits, by the
 * steps along k, are fitted to an H100's launches. Past eight splits of a single wave, a second
 * kernel adds them. The order in which the blocks of a large result are walked is not modelled. */
static void apply_stream_k_rules(request *self)
{
    tcemu_plan *plan = &self->recipe.plan;
    const tcemu_gemm_args *args = &self->args;
    if (!plan->wave || plan->splits > 1 || !plan->split_grain)
        return;
    size_t steps = tcemu_divide_up(args->k, (size_t)plan->split_grain);
    size_t blocks = args->batch * tcemu_divide_up(args->m, (size_t)plan->block_rows) *
                    tcemu_divide_up(args->n, (size_t)plan->block_columns);
    size_t fewest_steps = blocks < (size_t)plan->wave ? 44 : 23;
    if (steps >= 96)
        plan->splits = (int)tcemu_smaller(steps / 6, 32);
    else if (steps >= fewest_steps)
        plan->splits = steps >= 60 ? 8 : steps >= 44 ? 4 : 2;
    if (plan->splits > 8 && (size_t)plan->wave / blocks > 8)
        plan->reduction = TCEMU_REDUCE_IN_ORDER;
}

static void apply_fp8_rules(request *self)
{
    tcemu_plan *plan = &self->recipe.plan;
    tcemu_call_scales scales = self->call.kind.scales;
    /* PyTorch takes the 1x128 scales of a single row for 128x128 ones. */
    if (scales == TCEMU_SCALES_ROW)
        plan->scale_order = TCEMU_SCALE_B_FIRST;
    else if (scales == TCEMU_SCALES_1X128 && self->args.m > 1)
        plan->scale_order = TCEMU_SCALE_A_FIRST;
    /* A block's scales are applied in the loop, even if it is the only block. */
    if (scales == TCEMU_SCALES_128X128)
        plan->bias_join = TCEMU_ADD_ADDEND_FUSED;
}

static void apply_reduction_switches(request *self)
{
    tcemu_plan *plan = &self->recipe.plan;
    if (!tcemu_is_16_bits(self->args.a.format) ||
        !(self->options.full_precision_reduction || self->options.no_split_k))
        return;
    doubt(self, TCEMU_INFERRED, ", but for its ", "reduction switch");
    bool rounds = plan->partials_as_output || plan->reduction == TCEMU_REDUCE_SERIAL;
    if (plan->splits == 1 || !(rounds || self->options.no_split_k))
        return;
    doubt(self, TCEMU_ASSUMED, "; ", "the switch rules its kernel out");
    self->recipe.kernel = NULL;
    plan->partials_as_output = false;
    plan->reduction = TCEMU_REDUCE_IN_ORDER;
    plan->splits = self->options.no_split_k ? 1 : plan->splits;
}

static tcemu_status find_fma(const request *self, tcemu_format format,
                             const tcemu_instruction **instruction, tcemu_error *error)
{
    if (format == TCEMU_F32 && strcmp(self->library->model->vendor, "NVIDIA") == 0) {
        *instruction = &nvidia_ffma;
        return TCEMU_OK;
    }
    const tcemu_model *reference = NULL;
    TCEMU_TRY(tcemu_model_find("fma", &reference, error));
    return tcemu_instruction_find(reference, NULL, format, format, format, instruction, error);
}

/* The first that fits has the scales' format, if the card applies such scales itself. */
static const tcemu_instruction *find_block_scaled(const request *self)
{
    const tcemu_gemm_args *args = &self->args;
    const tcemu_instruction *found = NULL;
    for (size_t i = 0; (found = tcemu_model_instruction(self->library->model, i)); i++) {
        const tcemu_unit *unit = found->unit;
        if (args->scale_a.data && unit->scale_format && unit->a_format == args->a.format &&
            unit->b_format == args->b.format &&
            (unit->scale_format == args->scale_a.format ||
             (unit->scale_format == TCEMU_UE4M3 && args->scale_a.format == TCEMU_E4M3)) &&
            (!args->scale_depth || args->scale_depth == (size_t)unit->scale_block))
            break;
    }
    return found;
}

static tcemu_status find_instruction(request *self, tcemu_error *error)
{
    const tcemu_instruction **found = &self->choice.instruction;
    if ((*found = find_block_scaled(self)))
        return TCEMU_OK;
    tcemu_format a = multiplied_format(self, self->args.a.format);
    tcemu_format b = multiplied_format(self, self->args.b.format);
    if (self->recipe.ffma)
        return find_fma(self, a == TCEMU_F64 ? TCEMU_F64 : TCEMU_F32, found, error);
    const char *name = self->recipe.instruction;
    const tcemu_model *model = self->library->model;
    if (accumulates_in_f16(self) &&
        tcemu_instruction_find(model, name, a, b, TCEMU_F16, found, NULL) == TCEMU_OK)
        return TCEMU_OK;
    tcemu_format sum = a == TCEMU_F64 ? TCEMU_F64 : TCEMU_NO_FORMAT;
    tcemu_status status = tcemu_instruction_find(model, name, a, b, sum, found, error);
    if (status != TCEMU_OK && a == b && (a == TCEMU_F64 || a == TCEMU_F32 || a == TCEMU_BF16))
        return find_fma(self, sum ? sum : TCEMU_F32, found, error);
    return status;
}

/* An accumulator shorter than its format is promoted, unless the caller asked for speed. */
static void apply_unit_rules(request *self)
{
    const tcemu_instruction *instruction = self->choice.instruction;
    tcemu_plan *plan = &self->recipe.plan;
    if (instruction->unit->result_bits != TCEMU_FULL_WIDTH && !self->options.fast_accumulation)
        plan->promotion = FP8_PROMOTION;
    if (tcemu_is_fp8(self->args.d.format))
        plan->output_overflow = TCEMU_OVERFLOW_SATURATE;
}

static tcemu_status read_request(request *self, const tcemu_gemm_args *args,
                                 const tcemu_library_options *options, tcemu_error *error)
{
    tcemu_gemm_args_init(&self->args, sizeof self->args);
    TCEMU_TRY(tcemu_read_sized(&self->args, sizeof self->args, args,
                               TCEMU_SIZE_THROUGH(tcemu_gemm_args, report), "tcemu_gemm_args",
                               error));
    TCEMU_TRY(tcemu_read_library_options(options, &self->options, error));
    if (!tcemu_format_describe(self->args.a.format) ||
        !tcemu_format_describe(self->args.b.format) || !tcemu_format_describe(self->args.d.format))
        return TCEMU_FAIL(error, TCEMU_INVALID, "A, B and D each need a valid format");
    return TCEMU_OK;
}

/* PyTorch's build for ROCm passes none of these on: see ATen's CUDABlas.cpp. */
static void drop_cublas_switches(tcemu_library_options *options)
{
    options->f16_accumulation = false;
    options->fast_accumulation = false;
    options->full_precision_reduction = false;
    options->no_split_k = false;
}

static void apply_call_rules(request *self)
{
    apply_tf32_habit(self);
    apply_stream_k_rules(self);
    if (tcemu_is_fp8(self->args.a.format))
        apply_fp8_rules(self);
    else
        apply_addend_rules(self);
    apply_reduction_switches(self);
}

/* `found` is the recipe before the call's rules changed it. Integer sums are exact in any order. */
static tcemu_status grant_wish(request *self, const tcemu_recipe *found, tcemu_plan_wish *wish,
                               tcemu_error *error)
{
    const tcemu_gemm_args *args = &self->args;
    const tcemu_open_call open = {self->library, &self->call, &self->options,
                                  wish->keeps_instruction || accumulates_in_f16(self)};
    bool is_asked = wish->variant || wish->plausible;
    bool is_inferred = self->choice.evidence == TCEMU_INFERRED;
    tcemu_plausibles list;
    list.items[0] = (tcemu_plausible){*found, "", false};
    list.count = 1;
    if (self->choice.evidence != TCEMU_RECORDED && self->library->multiprocessors && args->batch &&
        args->m && args->n && args->k && !tcemu_is_integer(args->a.format)) {
        if (is_inferred && is_asked)
            tcemu_add_nearby_plans(&open, &list);
        if (!is_inferred || !self->is_like_recorded)
            tcemu_add_usual_plans(&open, &list);
        wish->is_open = is_inferred || list.count > 1;
    }
    wish->count = is_asked ? list.count : 0;
    if (wish->plausible > list.count)
        return TCEMU_FAIL(error, TCEMU_INVALID, "`plausible` is %zu, but the last such plan is %zu",
                          wish->plausible, list.count);
    if (!is_asked || !wish->is_open)
        return TCEMU_OK;
    const tcemu_plausible *taken = wish->plausible
                                       ? &list.items[wish->plausible - 1]
                                       : tcemu_plan_of_variant(&open, &list, wish->variant);
    if (!wish->plausible)
        self->choice.evidence = TCEMU_ASSUMED;
    wish->took_another = taken != list.items;
    if (wish->took_another) {
        self->recipe = taken->recipe;
        self->choice = (tcemu_library_choice){.evidence = TCEMU_ASSUMED};
        note(self, "plausible: ", taken->reason);
        apply_call_rules(self);
    }
    return TCEMU_OK;
}

tcemu_status tcemu_library_choose(const tcemu_library *library, const tcemu_gemm_args *args,
                                  const tcemu_library_options *options, tcemu_plan_wish *wish,
                                  tcemu_plan *plan, tcemu_library_choice *choice,
                                  tcemu_error *error)
{
    if (!library || !plan || !choice)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the library, plan or choice is NULL");
    if (choice->size < TCEMU_SIZE_THROUGH(tcemu_library_choice, source))
        return TCEMU_FAIL(error, TCEMU_INVALID, "set tcemu_library_choice's size to its sizeof");
    request self = {.library = library};
    TCEMU_TRY(read_request(&self, args, options, error));
    if (strcmp(library->model->vendor, "AMD") == 0)
        drop_cublas_switches(&self.options);
    look_up(&self);
    const tcemu_recipe found = self.recipe;
    apply_call_rules(&self);
    if (wish)
        TCEMU_TRY(grant_wish(&self, &found, wish, error));
    TCEMU_TRY(find_instruction(&self, error));
    apply_unit_rules(&self);
    *plan = self.recipe.plan;
    self.choice.kernel = self.recipe.kernel;
    tcemu_write_sized(choice, &self.choice, sizeof self.choice);
    return TCEMU_OK;
}

tcemu_status tcemu_library_plan(const tcemu_library *library, const tcemu_gemm_args *args,
                                const tcemu_library_options *options, tcemu_plan *plan,
                                tcemu_library_choice *choice, tcemu_error *error)
{
    return tcemu_library_choose(library, args, options, NULL, plan, choice, error);
}
