/* The matrix instructions that the recorder can run, and the compute capabilities that have them.
 */
#ifndef TCEMU_RECORD_INSTRUCTION_H
#define TCEMU_RECORD_INSTRUCTION_H

#include <tcemu/format.h>

enum {
    CARD_MAX_K = 256
};

enum card_family {
    CARD_MMA,
    CARD_WMMA,
    CARD_WGMMA
};

struct card_instruction {
    char name[80]; /* as in recordings: mma.m16n8k16.f32.f16.f16.f32 */
    enum card_family family;
    int m, n, k; /* a sparse instruction's k counts the zeros too */
    tcemu_format a, b, c, d;
    tcemu_format scale; /* TCEMU_NO_FORMAT unless block-scaled */
    int scale_blocks;   /* scales in a row of a, or 0 */
    int sparse_group;   /* half of every so many neighbours in a row of a are zero; 0 if dense */
    int ptx_version;    /* the first PTX ISA that has it, times ten */
};

/* The instructions of compute capability `sm` (90 for 9.0), in an array that the caller frees.
 * Returns NULL when memory runs out. */
struct card_instruction *card_instructions_of(int sm, size_t *count);

/* Whether the name has a qualifier such as "satfinite". */
bool card_instruction_has(const struct card_instruction *instruction, const char *word);

/* The room that an element of a or b takes in a register. */
int card_register_bits(const struct card_instruction *instruction, tcemu_format type);

#endif
