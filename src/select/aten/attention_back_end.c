/* Which back end PyTorch 2.11 gives an attention call, with cuDNN 9.19. The rules are those of
 * sdp_utils.cpp. ROCm's two fused back ends are both AOTriton's kernels. */
#include "select/aten/attention.h"

#include <string.h>

#define ORDER(...) ((const tcemu_attention_back_end[]){__VA_ARGS__, TCEMU_ATTENTION_USUAL})
#define CUDNN TCEMU_ATTENTION_CUDNN
#define FLASH TCEMU_ATTENTION_FLASH
#define EFFICIENT TCEMU_ATTENTION_EFFICIENT
#define MATH TCEMU_ATTENTION_MATH

static const tcemu_attention_back_end *const before_ampere = ORDER(EFFICIENT, MATH);
static const tcemu_attention_back_end *const flash_first = ORDER(FLASH, EFFICIENT, MATH, CUDNN);
static const tcemu_attention_back_end *const cudnn_first = ORDER(CUDNN, FLASH, EFFICIENT, MATH);
static const tcemu_attention_back_end *const on_rocm = ORDER(FLASH, EFFICIENT, MATH);
static const tcemu_attention_back_end *const math_alone = ORDER(MATH);

/* A call, and what it has been found to lack. */
typedef struct inquiry {
    const tcemu_attention_args *args;
    int capability;
    bool is_rocm;
    int unmet;
    tcemu_error *error;
} inquiry;

int tcemu_attention_capability(const tcemu_card *card)
{
    const tcemu_card_facts *facts = tcemu_card_properties(card, NULL);
    return facts ? 10 * facts->major + facts->minor : 0;
}

static bool is_amd(const tcemu_card *card)
{
    return strcmp(tcemu_card_model(card)->vendor, "AMD") == 0;
}

/* A reference, which is no GPU, counts as an A100. */
const tcemu_attention_back_end *tcemu_attention_back_ends(const tcemu_card *card)
{
    if (!card)
        return math_alone;
    if (is_amd(card))
        return strcmp(tcemu_card_model(card)->targets[0], "gfx908") == 0 ? math_alone : on_rocm;
    int major = tcemu_attention_capability(card) / 10;
    return major == 7 ? before_ampere : major == 9 || major == 10 ? cudnn_first : flash_first;
}

static void need(inquiry *asked, bool is_met, const char *what)
{
    if (is_met)
        return;
    if (asked->unmet++)
        tcemu_error_append(asked->error, " and %s", what);
    else
        tcemu_error_set(asked->error, "needs %s", what);
}

static size_t head_size(const tcemu_tensor *tensor)
{
    return tensor->shape[TCEMU_LAST_AXIS];
}

static bool has_rows(const tcemu_tensor *tensor)
{
    return !tensor->format || (tensor->rank && tensor->strides[tensor->rank - 1] == 1);
}

static bool is_half(const tcemu_attention_args *args)
{
    return args->query.format == TCEMU_F16 || args->query.format == TCEMU_BF16;
}

/* Only the efficient kernel cannot share heads, and minds the strides of heads of one element. */
static void need_layout(inquiry *asked, bool is_efficient)
{
    const tcemu_attention_args *args = asked->args;
    const tcemu_tensor *shared[] = {&args->key, &args->value};
    size_t heads = args->query.shape[TCEMU_HEAD_AXIS];
    bool one_batch = true;
    bool served = true;
    bool rows = has_rows(&args->query);
    for (size_t i = 0; i < TCEMU_COUNT(shared); i++) {
        size_t own = shared[i]->shape[TCEMU_HEAD_AXIS];
        one_batch &= shared[i]->shape[TCEMU_BATCH_AXIS] == args->query.shape[TCEMU_BATCH_AXIS];
        served &= own == heads || (!is_efficient && own && heads % own == 0);
        rows &= has_rows(shared[i]);
    }
    rows |= !is_efficient && head_size(&args->query) == 1;
    need(asked, one_batch, "one batch size");
    need(asked, served, "a key and a value for each head");
    need(asked, rows && has_rows(&args->mask), "a last stride of 1");
}

static void need_for_flash(inquiry *asked)
{
    const tcemu_attention_args *args = asked->args;
    size_t size = head_size(&args->query);
    /* Their backward kernels need more shared memory than small cards have. */
    bool is_wide = size > 192 && (size <= 224 || args->dropout > 0);
    bool is_small = (asked->capability >= 86 && asked->capability < 90) || asked->capability >= 120;
    need(asked, is_half(args), "f16 or bf16");
    need(asked, !args->mask.format, "no mask");
    need(asked, size == head_size(&args->value) && size <= (asked->is_rocm ? 512 : 256),
         asked->is_rocm ? "one head size, of at most 512" : "one head size, of at most 256");
    need(asked, args->key.shape[TCEMU_HEAD_AXIS] == args->value.shape[TCEMU_HEAD_AXIS],
         "as many keys as values");
    size_t last_query = args->query.shape[TCEMU_TOKEN_AXIS] + (size_t)args->diagonal;
    need(asked, !args->causal || last_query == args->key.shape[TCEMU_TOKEN_AXIS],
         "a square causal mask");
    need(asked, !(is_small && is_wide && args->trains), "a smaller head to train");
}

static void need_for_efficient(inquiry *asked)
{
    const tcemu_attention_args *args = asked->args;
    tcemu_format format = args->query.format;
    bool is_old = asked->capability / 10 == 7;
    bool on_matrix_unit = is_half(args) || asked->capability >= 80 || asked->is_rocm;
    size_t step = on_matrix_unit ? 16 / tcemu_format_bytes(format) : 1;
    need(asked, format == TCEMU_F16 || format == TCEMU_F32 || (format == TCEMU_BF16 && !is_old),
         tcemu_phrase_of("a type other than %s", tcemu_format_describe(format)->name).text);
    need(asked, head_size(&args->query) % step == 0 && head_size(&args->value) % step == 0,
         tcemu_phrase_of("head sizes that are multiples of %zu", step).text);
    if (!asked->is_rocm)
        return;
    tcemu_format mask = args->mask.format;
    need(asked,
         head_size(&args->query) == head_size(&args->value) && head_size(&args->query) <= 512,
         "one head size, of at most 512");
    need(asked, !mask || mask == TCEMU_U8 || mask == format, "a mask of the query's type");
}

static void need_for_cudnn(inquiry *asked)
{
    const tcemu_attention_args *args = asked->args;
    size_t most = asked->capability / 10 == 9 ? 256 : 128;
    size_t sizes[] = {head_size(&args->query), head_size(&args->value)};
    need(asked, is_half(args), "f16 or bf16");
    need(asked, (sizes[0] | sizes[1]) % 8 == 0 && sizes[0] <= most && sizes[1] <= most,
         tcemu_phrase_of("head sizes that are multiples of 8, up to %zu", most).text);
    need(asked, args->key.shape[TCEMU_TOKEN_AXIS] > 1, "more than one key");
    need(asked, args->query.shape[TCEMU_TOKEN_AXIS] > 1 || args->dropout == 0,
         "more than one query for dropout");
    need(asked,
         !args->mask.format ||
             ((args->mask.rank == 2 || args->mask.rank == 4) && !args->trains_mask),
         "a constant mask of 2 or 4 dimensions");
    need(asked, !args->packed, "no nested tensor");
    need(asked, !args->deterministic, "leave not to be deterministic");
}

#define ANY_INPUT(field, use) TCEMU_OP_OPERAND(tcemu_attention_args, field, ~0U, use)

tcemu_status tcemu_attention_accepts(const tcemu_card *card, const tcemu_attention_args *args,
                                     tcemu_error *error)
{
    static const tcemu_op_operand inputs[] = {
        ANY_INPUT(query, TCEMU_INPUT), ANY_INPUT(key, TCEMU_INPUT), ANY_INPUT(value, TCEMU_INPUT),
        ANY_INPUT(mask, TCEMU_OPTIONAL)};
    static const tcemu_op_signature signature = TCEMU_OP_SIGNATURE(tcemu_attention_args, inputs);
    tcemu_attention_args own;
    if (!card)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the card is NULL");
    TCEMU_TRY(tcemu_op_read_args(&signature, args, &own, error));
    if (own.back_end < CUDNN || own.back_end > MATH)
        return TCEMU_FAIL(error, TCEMU_INVALID, "back_end is %d, which names none", own.back_end);

    const tcemu_attention_back_end *found = tcemu_attention_back_ends(card);
    while (*found && *found != own.back_end)
        found++;
    if (!*found)
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED, "needs another GPU");
    if (own.back_end == MATH)
        return TCEMU_OK;
    if (own.query.rank != TCEMU_ATTENTION_RANK || own.key.rank != TCEMU_ATTENTION_RANK ||
        own.value.rank != TCEMU_ATTENTION_RANK)
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED, "needs 4 dimensions");

    inquiry asked = {&own, tcemu_attention_capability(card), is_amd(card), 0, error};
    need_layout(&asked, own.back_end == EFFICIENT);
    if (own.back_end == CUDNN)
        need_for_cudnn(&asked);
    else if (own.back_end == FLASH)
        need_for_flash(&asked);
    else
        need_for_efficient(&asked);
    return asked.unmet ? TCEMU_UNSUPPORTED : TCEMU_OK;
}
