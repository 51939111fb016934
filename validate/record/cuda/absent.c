/* The card interface in a build without CUDA: no card ever opens. */
#include "base/error.h"
#include "record/card.h"

static tcemu_status refuse(tcemu_error *error)
{
    return TCEMU_FAIL(error, TCEMU_UNSUPPORTED,
                      "this tcemu was built without CUDA, so it cannot use a GPU: install the CUDA "
                      "Toolkit and build it again");
}

tcemu_status card_open(int ordinal, struct card **opened, tcemu_error *error)
{
    (void)ordinal;
    *opened = NULL;
    return refuse(error);
}

void card_close(struct card *card)
{
    (void)card;
}

const struct card_info *card_info(const struct card *card)
{
    (void)card;
    return NULL;
}

tcemu_status card_load(struct card *card, const struct card_instruction *instruction,
                       struct card_kernel **loaded, tcemu_error *error)
{
    (void)card;
    (void)instruction;
    *loaded = NULL;
    return refuse(error);
}

void card_unload(struct card_kernel *kernel)
{
    (void)kernel;
}

tcemu_status card_run(struct card_kernel *kernel, const struct card_tiles *tiles,
                      tcemu_error *error)
{
    (void)kernel;
    (void)tiles;
    return refuse(error);
}
