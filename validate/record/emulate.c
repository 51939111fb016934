#include "record/emulate.h"

#include "base/sizes.h"
#include "base/text.h"
#include "unit/sparse.h"

#include <stdlib.h>
#include <tcemu/gemm.h>

struct card_instruction card_instruction_of(const tcemu_unit *unit, int k)
{
    struct card_instruction it = {.k = k,
                                  .a = unit->a_format,
                                  .b = unit->b_format,
                                  .c = tcemu_unit_format(unit, TCEMU_OPERAND_C),
                                  .d = tcemu_unit_format(unit, TCEMU_OPERAND_D),
                                  .scale = unit->scale_format};
    if (unit->scale_format)
        it.scale_blocks = (int)tcemu_divide_up((size_t)k, (size_t)unit->scale_block);
    if (unit->sparsity)
        it.sparse_group = (int)tcemu_sparse_group(unit->sparsity);
    return it;
}

static tcemu_matrix dense(const void *data, tcemu_format format, size_t rows, size_t columns)
{
    return (tcemu_matrix){data, format, (ptrdiff_t)columns, 1, (ptrdiff_t)(rows * columns)};
}

tcemu_status tiles_emulate(const struct card_tiles *tiles,
                           const struct card_instruction *instruction, const tcemu_unit *unit,
                           void *d, tcemu_error *error)
{
    tcemu_gemm_args args;
    tcemu_gemm_args_init(&args, sizeof args);
    args.batch = tiles->count;
    args.m = tiles->m;
    args.n = tiles->n;
    args.k = (size_t)instruction->k;
    args.a = dense(tiles->a, instruction->a, args.m, args.k);
    args.b = dense(tiles->b, instruction->b, args.k, args.n);
    args.c = dense(tiles->c, instruction->c, args.m, args.n);
    args.d = (tcemu_output){d, instruction->d, args.c.row_stride, 1, args.c.batch_stride};
    if (instruction->scale) {
        size_t blocks = (size_t)instruction->scale_blocks;
        args.scale_a = dense(tiles->scale_a, instruction->scale, args.m, blocks);
        args.scale_b = dense(tiles->scale_b, instruction->scale, blocks, args.n);
        args.scale_depth = args.k / blocks;
    }
    args.threads = 1;
    return tcemu_gemm(unit, &args, error);
}

tcemu_status tiles_count_mismatches(const struct card_tiles *tiles,
                                    const struct card_instruction *instruction,
                                    const tcemu_unit *unit, uint64_t *mismatches,
                                    tcemu_error *error)
{
    size_t results = tiles->count * tiles->m * tiles->n;
    void *expected = malloc(results * tcemu_format_bytes(instruction->d));
    if (!expected)
        return TCEMU_OUT_OF_MEMORY(error);
    tcemu_status status = tiles_emulate(tiles, instruction, unit, expected, error);
    *mismatches = 0;
    for (ptrdiff_t i = 0; status == TCEMU_OK && i < (ptrdiff_t)results; i++)
        *mismatches += tcemu_load_code(tiles->d, i, instruction->d) !=
                       tcemu_load_code(expected, i, instruction->d);
    free(expected);
    return status;
}

const tcemu_model *card_model(const struct card_info *info)
{
    const tcemu_model *model = NULL;
    tcemu_phrase target = tcemu_phrase_of("sm_%d", info->sm);
    return tcemu_model_find(target.text, &model, NULL) == TCEMU_OK ? model : NULL;
}

const tcemu_instruction *model_entry(const tcemu_model *model, const char *name)
{
    const tcemu_instruction *entry = NULL;
    for (size_t i = 0; model && (entry = tcemu_model_instruction(model, i)); i++) {
        if (strcmp(entry->name, name) == 0)
            break;
    }
    return entry;
}
