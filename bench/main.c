#include "bench.h"

#include <cblas.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SIZE = 1024
};

static const char usage[] =
    "usage: tcemu_bench [--kernel NAME] [--threads N] [--rounds N] [--quick] [WORD...]\n"
    "Runs the cases whose group or label holds one of the words, or all of them.\n"
    "The groups are rounded, units, variants, data, shapes, other, memory and scaling.\n"
    "--quick leaves out 2048 cubed. The default kernel is the fastest that the CPU runs.\n";

typedef struct options {
    const char *kernel;
    int threads, rounds;
    bool quick;
    char **words;
} options;

static bool is_wanted(const options *asked, const char *group, const char *label)
{
    for (char **word = asked->words; *word; word++) {
        if (strcmp(group, *word) == 0 || strstr(label, *word))
            return true;
    }
    return !*asked->words;
}

static const bench_case *case_named(const char *label)
{
    const bench_case *found = bench_cases;
    while (found->label && strcmp(found->label, label) != 0)
        found++;
    return found;
}

static bench_times time_case(const bench_case *wanted, size_t size, int threads, int rounds,
                             char shape[32])
{
    bench_product product;
    bench_set_up(&product, wanted, size);
    const tcemu_gemm_args *args = &product.args;
    if (shape && args->batch > 1)
        snprintf(shape, 32, "%zu of %zux%zux%zu", args->batch, args->m, args->n, args->k);
    else if (shape)
        snprintf(shape, 32, "%zux%zux%zu", args->m, args->n, args->k);
    bench_times times = bench_time(&product, threads, rounds);
    bench_release(&product);
    return times;
}

static void print_case(const options *asked, const bench_case *wanted, size_t size)
{
    char shape[32];
    bench_times times = time_case(wanted, size, asked->threads, asked->rounds, shape);
    printf("%-34s %-17s %9.2f %8.2f %6.2f", wanted->label, shape, 1e3 * times.tcemu,
           1e3 * times.blas, times.tcemu / times.blas);
    if (wanted->against || wanted->against_f32_result) {
        bench_case other = wanted->against ? *case_named(wanted->against) : *wanted;
        other.result = TCEMU_NO_FORMAT;
        printf("  %.2f x %s",
               times.tcemu / time_case(&other, size, asked->threads, asked->rounds, NULL).tcemu,
               wanted->against ? wanted->against : "an f32 result");
    }
    printf("\n");
}

static void print_memory(const options *asked)
{
    const bench_case shapes[] = {
        {.gpu = "h100", .input = TCEMU_F16, .m = 8192, .n = 8192, .k = 8192},
        {.gpu = "h100", .input = TCEMU_F16, .m = 256, .n = 256, .k = 1000000}};
    printf("\nmemory\n");
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        printf("H100 f16, %zux%zux%zu: %.1f MiB more\n", shapes[i].m, shapes[i].n, shapes[i].k,
               bench_extra_memory(&shapes[i], asked->threads));
}

static void print_scaling(const options *asked)
{
    const bench_case *plain = case_named("H100 f16");
    printf("\nscaling\n");
    for (size_t size = SIZE; size <= (size_t)(asked->quick ? 2 : 4) * SIZE; size *= 2) {
        bench_times one = time_case(plain, size, 1, 1, NULL);
        bench_times all = time_case(plain, size, asked->threads, asked->rounds, NULL);
        printf("%s, %zu cubed: parallel efficiency %.0f%%, and %.0f%% for BLAS\n", plain->label,
               size, 100 * one.tcemu / all.tcemu / asked->threads,
               100 * one.blas / all.blas / asked->threads);
    }
}

/* OpenBLAS must use the same instruction set, and chooses one as it is loaded. */
static void restart_with_kernel(const char *kernel, char **arguments)
{
    const char *wanted = strcmp(kernel, "avx512") == 0 ? "SkylakeX"
                         : strcmp(kernel, "avx2") == 0 ? "Haswell"
                                                       : NULL;
    const char *loaded = getenv("OPENBLAS_CORETYPE");
    setenv("TCEMU_KERNEL", kernel, true);
    if (!wanted || (loaded && strcmp(loaded, wanted) == 0))
        return;
    setenv("OPENBLAS_CORETYPE", wanted, true);
    execv("/proc/self/exe", arguments);
}

static bool read_options(int count, char **arguments, options *asked)
{
    static const struct option known[] = {{"kernel", required_argument, NULL, 'k'},
                                          {"threads", required_argument, NULL, 't'},
                                          {"rounds", required_argument, NULL, 'r'},
                                          {"quick", no_argument, NULL, 'q'},
                                          {0}};
    *asked = (options){
        .kernel = tcemu_kernel_name(0), .threads = openblas_get_num_threads(), .rounds = 3};
    for (int option; (option = getopt_long(count, arguments, "", known, NULL)) != -1;) {
        if (option == '?')
            return false;
        if (option == 'q')
            asked->quick = true;
        else if (option == 'k')
            asked->kernel = optarg;
        else
            *(option == 't' ? &asked->threads : &asked->rounds) = (int)strtol(optarg, NULL, 10);
    }
    asked->words = arguments + optind;
    return asked->threads > 0 && asked->rounds > 0;
}

int main(int count, char **arguments)
{
    options asked;
    if (!read_options(count, arguments, &asked)) {
        fputs(usage, stderr);
        return 2;
    }
    restart_with_kernel(asked.kernel, arguments);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("tcemu's %s kernel against OpenBLAS's f32 GEMM (%s), on %d threads\n\n", asked.kernel,
           openblas_get_corename(), asked.threads);
    printf("%-34s %-17s %9s %8s %6s\n", "", "m x n x k", "tcemu ms", "BLAS ms", "ratio");
    const char *group = "";
    for (const bench_case *next = bench_cases; next->label; next++) {
        if (!is_wanted(&asked, next->group, next->label))
            continue;
        if (strcmp(group, next->group) != 0)
            printf("\n%s\n", group = next->group);
        print_case(&asked, next, SIZE);
        if (next->at_twice_the_size_too && !asked.quick)
            print_case(&asked, next, (size_t)2 * SIZE);
    }
    if (is_wanted(&asked, "memory", ""))
        print_memory(&asked);
    if (is_wanted(&asked, "scaling", ""))
        print_scaling(&asked);
    return 0;
}
