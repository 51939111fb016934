/* Times tcemu against OpenBLAS's f32 GEMM in the same run. docs/results/performance.md gives the
 * method. */
#ifndef TCEMU_BENCH_BENCH_H
#define TCEMU_BENCH_BENCH_H

#include <tcemu/tcemu.h>

typedef enum data_kind {
    DATA_NORMAL,
    DATA_HEAVY_TAILS,
    DATA_RELU,
    DATA_ATTENTION,
    DATA_TINY,
    DATA_SUBNORMAL_RESULTS,
    DATA_ONE_NAN,
    DATA_ONE_OUTLIER,
    DATA_RANDOM_BITS,
    DATA_LARGEST_TERMS,
    DATA_CANCELLING,
    DATA_PARTLY_CANCELLING
} data_kind;

typedef struct bench_case {
    const char *group, *label;
    const char *gpu;
    /* If not NULL, the time is also given over that of the case with this label. */
    const char *against;
    tcemu_format input;
    data_kind data;
    tcemu_format accumulator, stored; /* By default f32, and `input`. */
    const char *instruction;
    const char *unit_setting[2], *plan_setting[2];
    size_t batch, m, n, k; /* By default one product, of the size asked for. */
    tcemu_format result;   /* By default the unit's own. */
    bool b_transposed;
    bool against_f32_result; /* With which every sum is emulated. */
    bool at_twice_the_size_too;
} bench_case;

/* Ends with a NULL label. */
extern const bench_case bench_cases[];

/* Fills an operand of `rows` x `columns` elements. */
void bench_fill(void *codes, tcemu_format format, size_t rows, size_t columns, data_kind kind,
                bool is_a);

typedef struct bench_product {
    tcemu_unit *unit;
    tcemu_plan *plan;
    tcemu_gemm_args args;
    void *a, *b, *d;
    float scale;
} bench_product;

/* These end the program on any failure. */
void bench_set_up(bench_product *product, const bench_case *wanted, size_t size);
void bench_release(bench_product *product);

typedef struct bench_times {
    double tcemu, blas; /* The shortest of each, in seconds. */
} bench_times;

bench_times bench_time(bench_product *product, int threads, int rounds);

/* How far the process's resident memory rises during the product, in MiB. */
double bench_extra_memory(const bench_case *wanted, int threads);

#endif
