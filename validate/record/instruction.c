#include "record/instruction.h"

#include "base/error.h"
#include "format/formats.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FP8 "{e4m3,e5m2}"
#define NARROW "{e4m3,e5m2,e3m2,e2m3,e2m1}"
#define INT8 "{s8,u8}"
#define INT4 "{s4,u4}"
#define SAT "{,satfinite.}"
#define ROUND "{,rz.,rm.,rp.}"
#define WMMA_SHAPES "{m16n16k16,m32n8k16,m8n32k16}"
#define ON INT_MAX

/* Names expand like a shell's braces. The limits are from the PTX ISA's notes on mma, mma.sp,
 * wmma.mma and wgmma.mma_async. */
static const struct family {
    int first_sm, last_sm, ptx_version;
    const char *names;
} families[] = {
    {70, ON, 63, "wmma." WMMA_SHAPES ".{f32,f16}.f16.f16.{f32,f16}"},
    {70, ON, 64, "mma.m8n8k4.f32.f16.f16.{f32,f16}"},
    {70, ON, 64, "mma.m8n8k4.f16.f16.f16.f16"},
    {72, ON, 63, "wmma." WMMA_SHAPES "." SAT "s32.s8.s8.s32"},
    {72, ON, 63, "wmma." WMMA_SHAPES "." SAT "s32.u8.u8.s32"},

    {75, ON, 65, "mma.m16n8k8.f32.f16.f16.f32"},
    {75, ON, 65, "mma.m16n8k8.f16.f16.f16.f16"},
    {75, ON, 65, "mma.m8n8k16." SAT "s32." INT8 "." INT8 ".s32"},
    {75, ON, 65, "mma.m8n8k32." SAT "s32." INT4 "." INT4 ".s32"},
    {75, ON, 63, "wmma.m8n8k32." SAT "s32.s4.s4.s32"},
    {75, ON, 63, "wmma.m8n8k32." SAT "s32.u4.u4.s32"},
    {75, ON, 70, "{mma,wmma}.m8n8k128.xor.s32.b1.b1.s32"},

    {80, ON, 70, "mma.m16n8k16.f32.f16.f16.f32"},
    {80, ON, 70, "mma.m16n8k16.f16.f16.f16.f16"},
    {80, ON, 70, "mma.m16n8k{8,16}.f32.bf16.bf16.f32"},
    {80, ON, 70, "mma.m16n8k{4,8}.f32.tf32.tf32.f32"},
    {80, ON, 70, "wmma." WMMA_SHAPES ".f32.bf16.bf16.f32"},
    {80, ON, 70, "wmma.m16n16k8.f32.tf32.tf32.f32"},
    {80, ON, 70, "{mma,wmma}.m8n8k4." ROUND "f64.f64.f64.f64"},
    {80, ON, 70, "mma.m16n8k{16,32}." SAT "s32." INT8 "." INT8 ".s32"},
    {80, ON, 70, "mma.m16n8k{32,64}." SAT "s32." INT4 "." INT4 ".s32"},
    {80, ON, 71, "{mma,wmma}.m8n8k128.and.s32.b1.b1.s32"},
    {80, ON, 71, "mma.m16n8k{128,256}.{and,xor}.s32.b1.b1.s32"},
    {80, ON, 71, "mma.sp.m16n8k{16,32}.f32.f16.f16.f32"},
    {80, ON, 71, "mma.sp.m16n8k{16,32}.f16.f16.f16.f16"},
    {80, ON, 71, "mma.sp.m16n8k{16,32}.f32.bf16.bf16.f32"},
    {80, ON, 71, "mma.sp.m16n8k{8,16}.f32.tf32.tf32.f32"},
    {80, ON, 71, "mma.sp.m16n8k{32,64}." SAT "s32." INT8 "." INT8 ".s32"},
    {80, ON, 71, "mma.sp.m16n8k{64,128}." SAT "s32." INT4 "." INT4 ".s32"},

    {89, ON, 84, "mma.m16n8k32.f32." FP8 "." FP8 ".f32"},
    {89, ON, 87, "mma.m16n8k16.f32." FP8 "." FP8 ".f32"},
    {89, ON, 87, "mma.m16n8k{16,32}.f16." FP8 "." FP8 ".f16"},
    {89, ON, 84, "mma.sp.m16n8k64.f32." FP8 "." FP8 ".f32"},

    {90, ON, 78, "mma.m16n8k{4,8,16}." ROUND "f64.f64.f64.f64"},
    {90, 90, 82, "wgmma.{m64n8k16,sp.m64n8k32}.{f32,f16}.f16.f16"},
    {90, 90, 82, "wgmma.{m64n8k16,sp.m64n8k32}.f32.bf16.bf16"},
    {90, 90, 82, "wgmma.{m64n8k8,sp.m64n8k16}.f32.tf32.tf32"},
    {90, 90, 82, "wgmma.{m64n8k32,sp.m64n8k64}.{f32,f16}." FP8 "." FP8},
    {90, 90, 84, "wgmma.{m64n8k32,sp.m64n8k64}." SAT "s32." INT8 "." INT8},
    {90, 90, 80, "wgmma.m64n8k256.and.s32.b1.b1"},

    {120, 121, 87, "mma.{m16n8k32,sp.m16n8k64}.f8f6f4.f32." NARROW "." NARROW ".f32"},
    {120, 121, 87, "mma.{m16n8k32,sp.m16n8k64}.f8f6f4.f16." NARROW "." NARROW ".f16"},
    {120, 121, 87, "mma.{m16n8k32,sp.m16n8k64}.mxf8f6f4.1x.f32." NARROW "." NARROW ".f32.ue8m0"},
    {120, 121, 87, "mma.{m16n8k64,sp.m16n8k128}.{mxf4,mxf4nvf4}.2x.f32.e2m1.e2m1.f32.ue8m0"},
    {120, 121, 87, "mma.{m16n8k64,sp.m16n8k128}.mxf4nvf4.4x.f32.e2m1.e2m1.f32.ue4m3"},
};

static tcemu_format find_type(const char *word, size_t length)
{
    for (int format = 1; tcemu_format_names[format]; format++) {
        const char *name = tcemu_format_names[format];
        if (strlen(name) == length && !strncmp(name, word, length))
            return (tcemu_format)format;
    }
    return TCEMU_NO_FORMAT;
}

bool card_instruction_has(const struct card_instruction *instruction, const char *word)
{
    char dotted[24];
    snprintf(dotted, sizeof dotted, ".%s.", word);
    return strstr(instruction->name, dotted) != NULL;
}

int card_register_bits(const struct card_instruction *instruction, tcemu_format type)
{
    return strstr(instruction->name, "f8f6f4") ? 8 : tcemu_format_bits(type);
}

static void read_shape(struct card_instruction *instruction)
{
    char *end = strstr(instruction->name, ".m") + 1;
    instruction->m = (int)strtol(end + 1, &end, 10);
    instruction->n = (int)strtol(end + 1, &end, 10);
    instruction->k = (int)strtol(end + 1, &end, 10);
}

static void read_types(struct card_instruction *instruction)
{
    tcemu_format *in_order[] = {&instruction->d, &instruction->a, &instruction->b, &instruction->c,
                                &instruction->scale};
    size_t found = 0;
    for (const char *dot = instruction->name; (dot = strchr(dot, '.')) != NULL; dot++) {
        tcemu_format type = find_type(dot + 1, strcspn(dot + 1, "."));
        if (type)
            *in_order[found++] = type;
    }
    if (!instruction->c) /* wgmma accumulates in place */
        instruction->c = instruction->d;
}

static struct card_instruction describe(const char *name, int ptx_version)
{
    struct card_instruction it = {.ptx_version = ptx_version};
    snprintf(it.name, sizeof it.name, "%.*s", (int)sizeof it.name - 1, name);
    it.family = name[0] == 'm' ? CARD_MMA : name[1] == 'm' ? CARD_WMMA : CARD_WGMMA;
    read_shape(&it);
    read_types(&it);
    if (it.scale)
        it.scale_blocks = strstr(name, "x.f32")[-1] - '0';
    if (card_instruction_has(&it, "sp")) {
        int bits = card_register_bits(&it, it.a);
        it.sparse_group = bits == 32 ? 2 : bits == 4 ? 8 : 4;
    }
    return it;
}

/* Writes choice number `index` of a pattern, the last braces varying fastest. Returns how many
 * choices it has. */
static size_t expand(const char *pattern, size_t index, char *name, size_t size)
{
    size_t choices = 1;
    snprintf(name, size, "%s", pattern);
    for (char *open; (open = strrchr(name, '{')) != NULL;) {
        const char *close = strchr(open, '}');
        size_t options = 1;
        for (const char *p = open; p < close; p++)
            options += *p == ',';
        const char *option = open + 1;
        for (size_t skip = index / choices % options; skip > 0; skip--)
            option = strchr(option, ',') + 1;
        size_t length = strcspn(option, ",}");
        memmove(open, option, length);
        memmove(open + length, close + 1, strlen(close + 1) + 1);
        choices *= options;
    }
    return choices;
}

/* Counts the instructions, and describes them too unless `list` is NULL. */
static size_t collect(int sm, struct card_instruction *list)
{
    size_t count = 0;
    for (size_t f = 0; f < TCEMU_COUNT(families); f++) {
        const struct family *family = &families[f];
        if (sm < family->first_sm || sm > family->last_sm)
            continue;
        char name[160];
        for (size_t i = 0; i < expand(family->names, i, name, sizeof name); i++, count++) {
            if (list)
                list[count] = describe(name, family->ptx_version);
        }
    }
    return count;
}

struct card_instruction *card_instructions_of(int sm, size_t *count)
{
    *count = collect(sm, NULL);
    struct card_instruction *list = calloc(*count + 1, sizeof *list);
    if (list)
        collect(sm, list);
    return list;
}
