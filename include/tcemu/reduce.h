/* Reductions, scans and sorting, as PyTorch's CUDA kernels compute them. operator.h describes each
 * operator's four parts. */
#ifndef TCEMU_REDUCE_H
#define TCEMU_REDUCE_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

typedef enum tcemu_statistic {
    TCEMU_SUM,
    TCEMU_NAN_SUM, /* A NaN counts as zero. */
    TCEMU_MEAN,
    TCEMU_PRODUCT,
    TCEMU_LARGEST, /* These two give an element's own bits, and prefer a NaN. */
    TCEMU_SMALLEST,
    TCEMU_NORM,
    TCEMU_VARIANCE,
    TCEMU_DEVIATION
} tcemu_statistic;

typedef struct tcemu_reduce_args {
    size_t size;
    /* f64, f32, f16 or bf16, with at least one element. */
    tcemu_tensor x;
    /* It has x's shape, with a length of 1 on the axes to reduce. It has x's format, or f32 for a
     * 16-bit x, except with TCEMU_LARGEST and TCEMU_SMALLEST. */
    tcemu_tensor y;
    tcemu_tensor mean; /* Optional, with a variance or a deviation. It is like y. */
    tcemu_statistic statistic;
    bool in_list;      /* Choose as for torch._foreach_norm, which has a kernel of its own. */
    double order;      /* Of a norm. In f64 it is 0, 1, 2 or an infinity. */
    double correction; /* A variance divides by the count less this. */
} tcemu_reduce_args;

TCEMU_API const tcemu_op_kind *tcemu_reduce_kind(void);
TCEMU_API tcemu_status tcemu_reduce_choose(const tcemu_card *card, const tcemu_request *request,
                                           const tcemu_reduce_args *args, tcemu_op_choice *choice,
                                           tcemu_error *error);
TCEMU_API tcemu_status tcemu_reduce(const tcemu_op_choice *choice, const tcemu_reduce_args *args,
                                    const tcemu_context *context, tcemu_error *error);

/* Running sums or products along one axis. Every step rounds to the tensors' format. */
typedef struct tcemu_scan_args {
    size_t size;
    tcemu_tensor x, y; /* Of one shape and format: f64, f32, f16 or bf16. */
    int axis;          /* From 0. */
    bool multiplies;
    bool deterministic; /* Choose as under torch.use_deterministic_algorithms. */
} tcemu_scan_args;

TCEMU_API const tcemu_op_kind *tcemu_scan_kind(void);
TCEMU_API tcemu_status tcemu_scan_choose(const tcemu_card *card, const tcemu_request *request,
                                         const tcemu_scan_args *args, tcemu_op_choice *choice,
                                         tcemu_error *error);
TCEMU_API tcemu_status tcemu_scan(const tcemu_op_choice *choice, const tcemu_scan_args *args,
                                  const tcemu_context *context, tcemu_error *error);

/* Which elements of each row come first, and in what order: sort, argsort and topk. */
typedef struct tcemu_sort_args {
    size_t size;
    tcemu_tensor x;          /* Rows along its last axis: f64, f32, f16 or bf16. */
    const int64_t *integers; /* Without x: `rows` rows of `length` integers, one after another. */
    size_t rows, length;
    int64_t *indices; /* Receives `kept` positions for each row. */
    size_t kept;
    bool descending;
    bool selects;  /* As topk does. Otherwise `kept` is the length of a row. */
    bool unsorted; /* With `selects`: the positions stay in the order of the selection. */
    bool stable;   /* Choose a plan that keeps equal elements in their order. */
} tcemu_sort_args;

TCEMU_API const tcemu_op_kind *tcemu_sort_kind(void);
TCEMU_API tcemu_status tcemu_sort_choose(const tcemu_card *card, const tcemu_request *request,
                                         const tcemu_sort_args *args, tcemu_op_choice *choice,
                                         tcemu_error *error);
TCEMU_API tcemu_status tcemu_sort(const tcemu_op_choice *choice, const tcemu_sort_args *args,
                                  const tcemu_context *context, tcemu_error *error);

TCEMU_END_DECLS
#endif
