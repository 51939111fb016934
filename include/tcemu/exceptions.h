/* Counts the exceptional values of a product, and finds the first of each kind.
 * docs/guides/exceptions.md is the manual. The rules for counting are these:
 *
 * - An output counts once for each site, kind and flow, however many of its blocks have the event.
 * - What has appeared at a site does not also count as propagating through the rest of that site.
 * - A chain of blocks that reads a NaN counts only as propagating it, whatever else happens in it.
 * - In the sum, a subnormal is the accumulator's. Subnormal factors, and a unit's flush of them,
 *   count at A and B.
 * - A value overflows whether it then becomes infinite or NaN, saturates or wraps. So does a sum
 *   that outgrows a unit's `carry_bits`.
 */
#ifndef TCEMU_EXCEPTIONS_H
#define TCEMU_EXCEPTIONS_H

#include <tcemu/fault.h>

TCEMU_BEGIN_DECLS

/* In place of a block or a k, where there is none. */
#define TCEMU_NOWHERE SIZE_MAX

typedef enum tcemu_site {
    /* The input casts: from an operand as it is stored to what is computed with. */
    TCEMU_SITE_A,
    TCEMU_SITE_B,
    TCEMU_SITE_C,
    TCEMU_SITE_BIAS,
    TCEMU_SITE_SCALE_A,
    TCEMU_SITE_SCALE_B,
    TCEMU_SITE_SUM,      /* Inside the matrix unit. */
    TCEMU_SITE_EPILOGUE, /* The plan's own arithmetic: promotion, reduction, scales and bias. */
    TCEMU_SITE_OUTPUT    /* The cast to D's format. */
} tcemu_site;

/* The last three are things that happen to a value, and so only ever appear. */
typedef enum tcemu_exception {
    TCEMU_EXCEPTION_NAN,
    TCEMU_EXCEPTION_INFINITY,
    TCEMU_EXCEPTION_SUBNORMAL,
    TCEMU_EXCEPTION_OVERFLOW,
    TCEMU_EXCEPTION_UNDERFLOW,
    TCEMU_EXCEPTION_FLUSHED
} tcemu_exception;

typedef enum tcemu_flow {
    TCEMU_APPEARED,
    TCEMU_PROPAGATED,
    TCEMU_DISAPPEARED
} tcemu_flow;

/* A set of events has this bit for each. */
#define TCEMU_EVENT(kind, flow) (UINT32_C(1) << (3 * (kind) + (flow)))

/* Each is NULL past the last, so counting up from 0 lists them all. */
TCEMU_API const char *tcemu_site_name(tcemu_site site);
TCEMU_API const char *tcemu_exception_name(tcemu_exception kind);
TCEMU_API const char *tcemu_flow_name(tcemu_flow flow);

/* "input cast", "sum", "epilogue" or "output cast". */
TCEMU_API const char *tcemu_site_stage(tcemu_site site);

typedef struct tcemu_exception_record {
    tcemu_site site;
    tcemu_exception kind;
    tcemu_flow flow;
    /* The operand's elements, or the outputs, that had this event. */
    uint64_t count;
    /* The first of them, row by row. */
    size_t batch, row, column;
    /* In the sum, that output's first block with the event. Blocks count from 0, as they run. */
    size_t block, first_k, last_k;
} tcemu_exception_record;

typedef struct tcemu_exceptions tcemu_exceptions;

/* Runs tcemu_gemm, with any faults, and keeps what it finds. Neither D nor the findings depend on
 * the kernel or the threads. */
TCEMU_API tcemu_status tcemu_exceptions_create(const tcemu_unit *unit, const tcemu_gemm_args *args,
                                               const tcemu_fault *faults, size_t fault_count,
                                               tcemu_exceptions **exceptions, tcemu_error *error);
TCEMU_API void tcemu_exceptions_free(tcemu_exceptions *exceptions);

/* NULL past the last. They are in order of site, then of place. */
TCEMU_API const tcemu_exception_record *tcemu_exceptions_at(const tcemu_exceptions *exceptions,
                                                            size_t index);

/* How many elements or outputs a site has. One that is broadcast counts once. */
TCEMU_API uint64_t tcemu_exceptions_total(const tcemu_exceptions *exceptions, tcemu_site site);

TCEMU_END_DECLS
#endif
