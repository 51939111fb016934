/* One small product on two GPUs. This file is C++ too.
 *
 *     cc matmul.c $(pkg-config --cflags --libs tcemu)
 */
#include <stdio.h>
#include <tcemu/tcemu.h>

enum {
    M = 2,
    N = 2,
    K = 4
};

int main(void)
{
    /* The first result is 1 + 2^-24 + 2^-24. A V100 cuts each small term off before it adds. */
    const float tiny = 1.0F / 4096;
    const float a[M * K] = {1, tiny, tiny, 0, 1, 2, 3, 4};
    const float b[K * N] = {1, 5, tiny, 6, tiny, 7, 0, 8};
    const char *const gpus[] = {"V100", "H100"};
    for (int i = 0; i < 2; i++) {
        float d[M * N];
        tcemu_error error;
        if (tcemu_sgemm(gpus[i], "f16", NULL, TCEMU_ROW_MAJOR, TCEMU_NO_TRANSPOSE,
                        TCEMU_NO_TRANSPOSE, M, N, K, 1, a, K, b, N, 0, d, N, &error) != TCEMU_OK) {
            fprintf(stderr, "%s\n", error.message);
            return 1;
        }
        printf("%s: %.8f %.8f %.8f %.8f\n", gpus[i], d[0], d[1], d[2], d[3]);
    }
    return 0;
}
