#include "bench.h"
#include "format/formats.h"

#include <cblas.h>
#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static tcemu_error error;

static void require(tcemu_status status)
{
    if (status != TCEMU_OK) {
        fprintf(stderr, "tcemu_bench: %s\n", error.message);
        exit(2);
    }
}

static void *allocate(size_t bytes)
{
    void *memory = malloc(bytes ? bytes : 1);
    if (!memory) {
        perror("tcemu_bench");
        exit(2);
    }
    return memset(memory, 1, bytes);
}

static tcemu_unit *unit_for(const bench_case *wanted)
{
    const tcemu_model *model = NULL;
    const tcemu_instruction *instruction = NULL;
    tcemu_unit *unit = NULL;
    require(tcemu_model_find(wanted->gpu, &model, &error));
    require(tcemu_instruction_find(model, wanted->instruction, wanted->input, wanted->input,
                                   wanted->accumulator, &instruction, &error));
    require(tcemu_unit_create(instruction->unit, &unit, &error));
    if (wanted->unit_setting[0])
        require(tcemu_unit_set(unit, wanted->unit_setting[0], wanted->unit_setting[1], &error));
    return unit;
}

void bench_set_up(bench_product *product, const bench_case *wanted, size_t size)
{
    tcemu_gemm_args *args = &product->args;
    product->unit = unit_for(wanted);
    require(tcemu_plan_create(NULL, &product->plan, &error));
    if (wanted->plan_setting[0])
        require(tcemu_plan_set(product->plan, wanted->plan_setting[0], wanted->plan_setting[1],
                               &error));

    tcemu_gemm_args_init(args, sizeof *args);
    args->plan = product->plan;
    args->batch = wanted->batch ? wanted->batch : 1;
    args->m = wanted->m ? wanted->m : size;
    args->n = wanted->n ? wanted->n : size;
    args->k = wanted->k ? wanted->k : size;
    ptrdiff_t m = (ptrdiff_t)args->m;
    ptrdiff_t n = (ptrdiff_t)args->n;
    ptrdiff_t k = (ptrdiff_t)args->k;

    tcemu_format stored = wanted->stored ? wanted->stored : wanted->input;
    tcemu_format result =
        wanted->result ? wanted->result : tcemu_unit_format(product->unit, TCEMU_OPERAND_D);
    product->a = allocate(args->batch * args->m * args->k * tcemu_format_bytes(stored));
    product->b = allocate(args->batch * args->k * args->n * tcemu_format_bytes(stored));
    product->d = allocate(args->batch * args->m * args->n * tcemu_format_bytes(result));
    bench_fill(product->a, stored, args->batch * args->m, args->k, wanted->data, true);
    bench_fill(product->b, stored, args->batch * args->k, args->n, wanted->data, false);
    args->a = (tcemu_matrix){product->a, stored, k, 1, m * k};
    args->b = wanted->b_transposed ? (tcemu_matrix){product->b, stored, 1, k, k * n}
                                   : (tcemu_matrix){product->b, stored, n, 1, k * n};
    args->d = (tcemu_output){product->d, result, n, 1, m * n};
    product->scale = 0.5F;
    if (tcemu_unit_format(product->unit, TCEMU_OPERAND_SCALE))
        args->scale_a = args->scale_b = (tcemu_matrix){&product->scale, TCEMU_F32, 0, 0, 0};
}

void bench_release(bench_product *product)
{
    tcemu_unit_free(product->unit);
    tcemu_plan_free(product->plan);
    free(product->a);
    free(product->b);
    free(product->d);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double time_blas(const tcemu_gemm_args *args, const float *a, const float *b, float *d)
{
    bool transposed = args->b.row_stride == 1 && args->n > 1;
    int m = (int)args->m;
    int n = (int)args->n;
    int k = (int)args->k;
    double start = now();
    for (ptrdiff_t i = 0; i < (ptrdiff_t)args->batch; i++)
        cblas_sgemm(CblasRowMajor, CblasNoTrans, transposed ? CblasTrans : CblasNoTrans, m, n, k, 1,
                    a + i * args->a.batch_stride, k, b + i * args->b.batch_stride,
                    transposed ? k : n, 0, d + i * args->d.batch_stride, n);
    return now() - start;
}

bench_times bench_time(bench_product *product, int threads, int rounds)
{
    /* OpenBLAS's idle threads spin for about a tenth of a second. */
    const struct timespec until_blas_sleeps = {.tv_nsec = 150000000};
    const int repeats = 3;
    tcemu_gemm_args *args = &product->args;
    float *a = allocate(args->batch * args->m * args->k * sizeof *a);
    float *b = allocate(args->batch * args->k * args->n * sizeof *b);
    float *d = allocate(args->batch * args->m * args->n * sizeof *d);
    bench_fill(a, TCEMU_F32, args->batch * args->m, args->k, DATA_NORMAL, true);
    bench_fill(b, TCEMU_F32, args->batch * args->k, args->n, DATA_NORMAL, false);
    openblas_set_num_threads(threads);
    args->threads = threads;

    bench_times best = {INFINITY, INFINITY};
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < repeats; i++)
            best.blas = fmin(best.blas, time_blas(args, a, b, d));
        nanosleep(&until_blas_sleeps, NULL);
        double round_start = now();
        for (int i = 0; i < repeats && now() - round_start < 0.5; i++) {
            double start = now();
            require(tcemu_gemm(product->unit, args, &error));
            best.tcemu = fmin(best.tcemu, now() - start);
        }
    }
    free(a);
    free(b);
    free(d);
    return best;
}

static double resident_mib(void)
{
    char line[256];
    double kib = NAN;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status)) {
        if (strncmp(line, "VmRSS:", 6) == 0)
            kib = strtod(line + 6, NULL);
    }
    if (status)
        fclose(status);
    return kib / 1024;
}

/* Every tile reuses its thread's memory, so a tenth of the product shows the peak. */
static bool watch_memory(void *peak, double fraction_done)
{
    *(double *)peak = fmax(*(double *)peak, resident_mib());
    return fraction_done < 0.1;
}

double bench_extra_memory(const bench_case *wanted, int threads)
{
    bench_product product;
    bench_set_up(&product, wanted, 0);
    malloc_trim(0);
    double before = resident_mib();
    double peak = before;
    product.args.threads = threads;
    product.args.progress = watch_memory;
    product.args.progress_context = &peak;
    tcemu_status status = tcemu_gemm(product.unit, &product.args, &error);
    require(status == TCEMU_CANCELLED ? TCEMU_OK : status);
    bench_release(&product);
    return peak - before;
}
