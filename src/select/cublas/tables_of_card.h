/* What a tcemu_library holds. */
#ifndef TCEMU_SELECT_CUBLAS_TABLES_OF_CARD_H
#define TCEMU_SELECT_CUBLAS_TABLES_OF_CARD_H

#include "select/cublas/table.h"

#include <tcemu/library.h>

struct tcemu_library {
    const tcemu_model *model;
    size_t multiprocessors; /* 0 if the model is no vendor's, and so has no library. */
    tcemu_plan_table *newest;
    tcemu_plan_table *borrowed;       /* Another card's. */
    tcemu_evidence borrowed_evidence; /* At most. */
};

#endif
