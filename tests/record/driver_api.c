/* The recorder's declarations of the driver are cuda.h's. Including both compares the typedefs. */
#include "record/cuda/driver_api.h"

#include <cuda.h>
#include <stdio.h>
#include <string.h>

#define SAME_VALUE(prefix, name, value) _Static_assert(prefix##name == (value), #name);
DRIVER_CONSTANTS(SAME_VALUE)

#define SAME_TYPE(name, suffix, ...)                                                               \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), driver_result(__VA_ARGS__)),     \
                   #name);
DRIVER_CALLS(SAME_TYPE)

/* cuda.h renames some calls with macros, cuMemAlloc to cuMemAlloc_v2 for one. */
#define QUOTE(name) #name
#define SYMBOLS(name, suffix, ...) {#name suffix, QUOTE(name)},

int main(void)
{
    static const struct {
        const char *ours, *theirs;
    } symbols[] = {DRIVER_CALLS(SYMBOLS)};
    int failed = 0;
    for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
        if (strcmp(symbols[i].ours, symbols[i].theirs) != 0) {
            printf("cuda.h has %s, not %s\n", symbols[i].theirs, symbols[i].ours);
            failed = 1;
        }
    }
    return failed;
}
