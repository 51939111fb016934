/* A unit is one dot-product datapath. docs/reference/arithmetic.md defines its parameters. */
#ifndef TCEMU_UNIT_H
#define TCEMU_UNIT_H

#include <tcemu/format.h>
#include <tcemu/parameter.h>

TCEMU_BEGIN_DECLS

typedef struct tcemu_unit tcemu_unit;

typedef enum tcemu_operand {
    TCEMU_OPERAND_A,
    TCEMU_OPERAND_B,
    TCEMU_OPERAND_C,
    TCEMU_OPERAND_D,
    TCEMU_OPERAND_ACCUMULATOR, /* That of C and D too, in all but a few mixed instructions. */
    TCEMU_OPERAND_SCALE        /* TCEMU_NO_FORMAT unless the unit is block-scaled. */
} tcemu_operand;

/* Makes a unit that can be changed: a copy of `base`, or for NULL, of every parameter's default. */
TCEMU_API tcemu_status tcemu_unit_create(const tcemu_unit *base, tcemu_unit **unit,
                                         tcemu_error *error);
TCEMU_API void tcemu_unit_free(tcemu_unit *unit);

/* NULL past the last parameter. */
TCEMU_API const tcemu_parameter *tcemu_unit_parameter(size_t index);

/* Checks the value's own range, and leaves the unit as it was on failure. */
TCEMU_API tcemu_status tcemu_unit_set(tcemu_unit *unit, const char *name, const char *value,
                                      tcemu_error *error);
TCEMU_API tcemu_status tcemu_unit_get(const tcemu_unit *unit, const char *name,
                                      char value[TCEMU_VALUE_SIZE], tcemu_error *error);

/* Checks that the parameters fit together. Every computation does so first. */
TCEMU_API tcemu_status tcemu_unit_check(const tcemu_unit *unit, tcemu_error *error);

TCEMU_API tcemu_format tcemu_unit_format(const tcemu_unit *unit, tcemu_operand operand);

/* *d = *c + a[0] b[0] + ... + a[k-1] b[k-1], on contiguous elements in the unit's own formats.
 * `c` may be NULL for zero. Block-scaled units need tcemu_gemm. */
TCEMU_API tcemu_status tcemu_dot(const tcemu_unit *unit, size_t k, const void *a, const void *b,
                                 const void *c, void *d, tcemu_error *error);

TCEMU_END_DECLS
#endif
