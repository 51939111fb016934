#include "record/live_probe.h"

#include "base/error.h"
#include "record/any_shape.h"
#include "record/emulate.h"

struct black_box {
    const struct card_instruction *instruction;
    struct card_kernel *kernel;
    const tcemu_unit *unit;
    uint64_t mismatches;
};

static tcemu_status run_dots(void *context, const tcemu_tiles *given, tcemu_error *error)
{
    struct black_box *box = context;
    const struct card_tiles dots = {.count = given->count,
                                    .m = 1,
                                    .n = 1,
                                    .a = (void *)given->a,
                                    .b = (void *)given->b,
                                    .c = (void *)given->c,
                                    .d = given->d,
                                    .scale_a = (void *)given->scale_a,
                                    .scale_b = (void *)given->scale_b};
    TCEMU_TRY(card_run_any_shape(box->kernel, box->instruction, &dots, error));
    uint64_t mismatches = 0;
    if (box->unit)
        TCEMU_TRY(tiles_count_mismatches(&dots, box->instruction, box->unit, &mismatches, error));
    box->mismatches += mismatches;
    return TCEMU_OK;
}

tcemu_status card_probe(struct card *card, const struct card_instruction *instruction,
                        const tcemu_unit *unit, const tcemu_probe_report **report,
                        uint64_t *mismatches, tcemu_error *error)
{
    const struct card_instruction *it = instruction;
    struct black_box box = {.instruction = it, .unit = unit};
    tcemu_signature signature = {.size = sizeof signature,
                                 .a = it->a,
                                 .b = it->b,
                                 .c = it->c,
                                 .d = it->d,
                                 .scale = it->scale,
                                 .scale_block =
                                     it->scale_blocks ? (size_t)(it->k / it->scale_blocks) : 0,
                                 .k = (size_t)it->k,
                                 .sparse_group = (size_t)it->sparse_group};
    TCEMU_TRY(card_load(card, it, &box.kernel, error));
    tcemu_status status = tcemu_probe(&signature, run_dots, &box, report, error);
    card_unload(box.kernel);
    *mismatches = box.mismatches;
    return status;
}
