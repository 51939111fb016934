/* Putting questions to a black box, and keeping its answers. */
#ifndef TCEMU_ANALYSIS_PROBE_QUERIES_H
#define TCEMU_ANALYSIS_PROBE_QUERIES_H

#include "analysis/fit/space.h"

#include <tcemu/probe.h>

enum {
    TCEMU_SLOT_C = -1
};

/* The box, and every case that it has answered. After a failure, which stays in `status`, every
 * answer is missing, so that a test need not check each one. */
typedef struct tcemu_probed_box {
    tcemu_signature signature;
    tcemu_black_box compute;
    void *context;
    tcemu_cases cases;
    bool subnormal_factors; /* Whether a query may use them where nothing else will do. */
    tcemu_status status;
    tcemu_error *error;
} tcemu_probed_box;

/* A sum to put to the box, in plain numbers. A term's slot is TCEMU_SLOT_C or its product's
 * position along k. Of a sparse unit's positions, only the stored ones count. */
typedef struct tcemu_query {
    struct {
        int slot;
        double a, b;
    } terms[TCEMU_MAX_BLOCK_SIZE + 1];
    int count;
    /* The whole query is multiplied by the power of two nearest to 1 that makes its terms, and this
     * result unless it is 0, normal numbers of their formats. */
    double result;
    bool fixed; /* No such scaling, and c may be subnormal. */
} tcemu_query;

typedef struct tcemu_answer {
    const tcemu_case *item; /* NULL if the formats cannot hold the query. */
    double d;               /* With the query's scaling undone. NaN if there is no answer. */
} tcemu_answer;

/* Starts a query with no terms. `result` is about what is expected of it. */
void tcemu_query_start(tcemu_query *query, double result);

/* Each adds a term. A product keeps the significands of `a` and `b`, but its exponent is shared
 * between them as the formats need. */
void tcemu_query_product(tcemu_query *query, int slot, double a, double b);
void tcemu_query_term(tcemu_query *query, int slot, double value);

/* Encodes the query in the box's formats, and has the box compute it. */
tcemu_answer tcemu_ask(tcemu_probed_box *box, const tcemu_query *query);

/* Takes a case, which is NULL if memory ran out, and asks for its result. */
tcemu_answer tcemu_ask_case(tcemu_probed_box *box, tcemu_case *item);

/* Asks for the results of the box's cases from `first` on, in one call for each k. */
void tcemu_ask_pending(tcemu_probed_box *box, size_t first);

#endif
