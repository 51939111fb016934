/* What the analyses find, as text for people and as JSON for programs. The command line and Python
 * pass these reports on, and the analyses' pages under docs/ describe them. */
#ifndef TCEMU_REPORT_H
#define TCEMU_REPORT_H

#include <tcemu/card.h>
#include <tcemu/drift.h>
#include <tcemu/explain.h>
#include <tcemu/probe.h>
#include <tcemu/trace.h>

TCEMU_BEGIN_DECLS

/* Both forms are UTF-8, and neither depends on the locale. A function that fails gives NULL. */
typedef struct tcemu_report {
    /* Whole lines. Any character of a name that could steer a terminal has become '?'. */
    const char *text;
    /* One object. A number that JSON lacks is the string "inf", "-inf" or "nan". */
    const char *json;
    /* Nothing fits, no unit was recovered, or a card differs from its model. */
    bool mismatch;
} tcemu_report;

TCEMU_API void tcemu_report_free(const tcemu_report *report);

/* The unit and the plan, with their evidence. `unit_name` stands for a unit that is no
 * instruction's, and `plan_text` is the request's. Both may be NULL. */
TCEMU_API tcemu_status tcemu_report_choice(const tcemu_choice *choice, const char *unit_name,
                                           const char *plan_text, const tcemu_report **report,
                                           tcemu_error *error);

/* One way to get a product. Set `size` to the struct's. */
typedef struct tcemu_drift_run {
    size_t size;
    const char *label;
    /* As for tcemu_resolve. Without an `out_format`, the output is as for tcemu_drift_add, except
     * that the plan `cublas` gives f32 for inputs of 8 bits or less. */
    const tcemu_card *card;
    const tcemu_request *request;
    /* It is left out if the card lacks the instruction, or if the data does not fit a format that
     * nobody asked for. The comparison fails only if that leaves no run. */
    bool optional;
    /* In place of those that the runs share, if they are not 0 or NULL. */
    int threads;
    const char *kernel;
    const tcemu_matmul_args *operands;
    /* Or else a result from elsewhere: dense and row-major. These runs are listed last. */
    const tcemu_tensor *observed;
} tcemu_drift_run;

/* Set `size` to the struct's. */
typedef struct tcemu_drift_options {
    size_t size;
    size_t samples; /* As for tcemu_drift_create. 0 for TCEMU_DEFAULT_SAMPLES. */
    uint64_t seed;
    /* If there are any, the product of the first k columns of A and rows of B, for each k. */
    const size_t *sweep;
    size_t sweep_count;
} tcemu_drift_options;

/* The GPUs that are compared when a user names none, as optional runs. NULL past the last. */
TCEMU_API const char *tcemu_drift_usual_gpu(size_t index);

/* Measures each run against the exact result and the others. `runs` ends with NULL. `options` and
 * `context` may be NULL. */
TCEMU_API tcemu_status tcemu_report_drift(const tcemu_matmul_args *operands,
                                          const tcemu_drift_run *const *runs,
                                          const tcemu_drift_options *options,
                                          const tcemu_context *context, const tcemu_report **report,
                                          tcemu_error *error);

/* A sweep's report leads to that of its first k, and that to the next, until NULL. They are freed
 * with the sweep's. */
TCEMU_API const tcemu_report *tcemu_report_next(const tcemu_report *report);

/* tcemu_explain, for a dense and row-major result. The request names no unit: it makes the operands
 * ready, and its formats replace those of `options`. Both, and `context`, may be NULL. */
TCEMU_API tcemu_status tcemu_report_explain(const tcemu_matmul_args *operands,
                                            const tcemu_request *request,
                                            const tcemu_tensor *observed,
                                            const tcemu_explain_options *options,
                                            const tcemu_context *context,
                                            const tcemu_report **report, tcemu_error *error);

/* tcemu_exceptions_create, on a choice that has not been flattened. It computes `d` as
 * tcemu_choice_run does. A batch counts through all the leading axes, in faults too. */
TCEMU_API tcemu_status tcemu_report_exceptions(tcemu_choice *choice, void *d,
                                               const tcemu_fault *faults, size_t fault_count,
                                               const tcemu_context *context,
                                               const tcemu_report **report, tcemu_error *error);

/* Counts the outputs that faults have changed, and lists the first `limit`. Both results are dense
 * and row-major. */
TCEMU_API tcemu_status tcemu_report_changes(const void *golden, const void *faulty,
                                            tcemu_format format, size_t batch, size_t m, size_t n,
                                            size_t limit, const tcemu_report **report,
                                            tcemu_error *error);

/* A record that was picked out, or added up over several products. Set `size` to the struct's. */
typedef struct tcemu_exception_row {
    size_t size;
    const tcemu_exception_record *record;
    uint64_t total;
    /* The first place, as the text shows it. */
    size_t rank;
    const size_t *index;
    /* In a network, where it ran. Otherwise `operation` is NULL. The outermost module is "", and
     * NULL is outside any. */
    const char *module, *operation;
    bool backward;
} tcemu_exception_row;

/* One row as a sentence, and a list that ends with NULL as a table. */
TCEMU_API tcemu_status tcemu_report_exception_row(const tcemu_exception_row *row,
                                                  const tcemu_report **report, tcemu_error *error);
TCEMU_API tcemu_status tcemu_report_exception_rows(const tcemu_exception_row *const *rows,
                                                   const tcemu_report **report, tcemu_error *error);

/* The text is tcemu_trace_draw's, and the JSON has every step and term. */
TCEMU_API tcemu_status tcemu_report_trace(const tcemu_trace *trace, const tcemu_report **report,
                                          tcemu_error *error);

/* A probe's report, and what was probed. Set `size` to the struct's. Any name may be NULL. */
typedef struct tcemu_probed {
    size_t size;
    const tcemu_probe_report *found;
    const char *gpu, *instruction;
    bool changed; /* The unit was made from that instruction's, and is another. */
    /* If the answers were also compared with a model's: its name, and how many differ. */
    const char *model;
    uint64_t model_mismatches;
} tcemu_probed;

/* `probes` ends with NULL. One probe is shown with its proofs, and several side by side. With
 * `brief`, each gets one line. */
TCEMU_API tcemu_status tcemu_report_probes(const tcemu_probed *const *probes, bool brief,
                                           const tcemu_report **report, tcemu_error *error);

/* Probes these GPUs for the table of Li et al. (FTTN). `gpus` ends with NULL, and NULL itself
 * stands for their five. */
TCEMU_API tcemu_status tcemu_report_fttn(const char *const *gpus, const tcemu_report **report,
                                         tcemu_error *error);

/* `card` and `instruction` name the recordings, and may be NULL. */
TCEMU_API tcemu_status tcemu_report_fit(const tcemu_fit_report *found, const char *card,
                                        const char *instruction, const tcemu_report **report,
                                        tcemu_error *error);

TCEMU_END_DECLS
#endif
