#include "analysis/fit/signature.h"

#include "base/error.h"
#include "base/sized.h"
#include "unit/sparse.h"

static tcemu_status check_format(const char *operand, tcemu_format format, tcemu_error *error)
{
    if (!tcemu_format_describe(format))
        return TCEMU_FAIL(error, TCEMU_INVALID, "the signature's %s has no known format", operand);
    if (tcemu_is_integer(format))
        return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                          "%s is %s: only floating-point units can be probed or fitted", operand,
                          tcemu_format_names[format]);
    return TCEMU_OK;
}

tcemu_status tcemu_signature_read(const tcemu_signature *theirs, tcemu_signature *ours,
                                  tcemu_error *error)
{
    *ours = (tcemu_signature){0};
    TCEMU_TRY(tcemu_read_sized(ours, sizeof *ours, theirs,
                               TCEMU_SIZE_THROUGH(tcemu_signature, sparse_group), "tcemu_signature",
                               error));
    TCEMU_TRY(check_format("a", ours->a, error));
    TCEMU_TRY(check_format("b", ours->b, error));
    TCEMU_TRY(check_format("c", ours->c, error));
    TCEMU_TRY(check_format("d", ours->d, error));
    if (ours->scale)
        TCEMU_TRY(check_format("scale", ours->scale, error));
    if (ours->k < 1 || ours->k > TCEMU_MAX_SIGNATURE_K)
        return TCEMU_FAIL(error, TCEMU_INVALID, "k is %zu: it must be from 1 to %d", ours->k,
                          TCEMU_MAX_SIGNATURE_K);
    if (ours->min_k > ours->k)
        return TCEMU_FAIL(error, TCEMU_INVALID, "min_k is %zu, above k, which is %zu", ours->min_k,
                          ours->k);
    if (ours->scale_block > TCEMU_MAX_BLOCK_SIZE)
        return TCEMU_FAIL(error, TCEMU_INVALID, "scale_block is %zu: the limit is %d",
                          ours->scale_block, TCEMU_MAX_BLOCK_SIZE);
    if (!ours->min_k)
        ours->min_k = ours->k;
    size_t group = ours->sparse_group;
    if (group && ((group != 2 && group != 4 && group != 8) || ours->k % group))
        return TCEMU_FAIL(error, TCEMU_INVALID,
                          "sparse_group is %zu: it must be 0, or else 2, 4 or 8 and divide k",
                          group);
    return TCEMU_OK;
}

tcemu_signature tcemu_signature_of(const tcemu_unit *unit, size_t min_k, size_t k)
{
    return (tcemu_signature){.size = sizeof(tcemu_signature),
                             .a = unit->a_format,
                             .b = unit->b_format,
                             .c = tcemu_unit_format(unit, TCEMU_OPERAND_C),
                             .d = tcemu_unit_format(unit, TCEMU_OPERAND_D),
                             .scale = unit->scale_format,
                             .scale_block = (size_t)unit->scale_block,
                             .k = k,
                             .min_k = min_k,
                             .sparse_group =
                                 unit->sparsity ? tcemu_sparse_group(unit->sparsity) : 0};
}

tcemu_signature tcemu_signature_stored(const tcemu_signature *signature)
{
    tcemu_signature stored = *signature;
    if (stored.sparse_group) {
        stored.k /= 2;
        stored.min_k = (stored.min_k + 1) / 2;
        stored.sparse_group = 0;
    }
    return stored;
}

size_t tcemu_signature_blocks(const tcemu_signature *signature, size_t k)
{
    return signature->scale ? (k + signature->scale_block - 1) / signature->scale_block : 0;
}
