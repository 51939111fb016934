/* print_ptx SM: prints one PTX module with the kernel of every instruction of that compute
 * capability, for validate/compile-all or for reading. */
#include "record/cuda/ptx.h"

#include <stdlib.h>

int main(int argc, char **argv)
{
    int sm = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 0;
    size_t count = 0;
    struct card_instruction *list = card_instructions_of(sm, &count);
    if (!list || count == 0) {
        fputs("usage: print_ptx SM, where SM is 70 or above\n", stderr);
        free(list);
        return 2;
    }
    int ptx_version = 0;
    for (size_t i = 0; i < count; i++) {
        if (list[i].ptx_version > ptx_version)
            ptx_version = list[i].ptx_version;
    }
    ptx_write_header(stdout, sm, ptx_version);
    for (size_t i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "kernel%zu", i);
        ptx_write_kernel(stdout, name, &list[i]);
    }
    free(list);
    return fflush(stdout) != 0;
}
