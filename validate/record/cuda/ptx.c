/* The fragment layouts are those of the PTX ISA, "Warp Level Matrix Multiply-Accumulate
 * Instructions". A lane is thread t = lane % 4 of group g = lane / 4. */
#include "record/cuda/ptx.h"

#include "base/error.h"
#include "format/formats.h"
#include "record/cuda/pack.h"

#include <string.h>

/* One operand's registers, named after it: a0, a1 and so on. */
struct fragment {
    char name;
    tcemu_format type;
    int registers;
    int register_bytes;
};

struct kernel {
    FILE *out;
    const struct card_instruction *it;
    struct record_layout a_record, b_record;
    struct fragment a, b, c, d;
};

int ptx_block_threads(const struct card_instruction *instruction)
{
    return instruction->family == CARD_WGMMA ? 128 : 32;
}

/* f16 mma.m8n8k4 is four products at once, one for each quad pair of eight lanes. */
static bool uses_quad_pairs(const struct card_instruction *it)
{
    return it->m == 8 && it->k == 4 && it->a == TCEMU_F16;
}

static struct fragment fragment(const struct card_instruction *it, char name, tcemu_format type,
                                int bytes)
{
    int threads = uses_quad_pairs(it) ? 8 : ptx_block_threads(it);
    int register_bytes = tcemu_formats[type].bytes == 8 ? 8 : 4;
    int registers = bytes / threads / register_bytes;
    bool input = name == 'a' || name == 'b';
    if (it->family == CARD_WMMA && input && type == TCEMU_F16)
        registers = 8; /* whatever the shape: Volta holds elements more than once */
    return (struct fragment){name, type, registers, register_bytes};
}

static void write_list(FILE *out, const struct fragment *fragment)
{
    for (int r = 0; r < fragment->registers; r++)
        fprintf(out, "%s%c%d", r ? ", " : "{", fragment->name, r);
    fputc('}', out);
}

/* Loads register r from `offset` bytes past the operand's pointer, or for d, stores it there. */
static void write_move(FILE *out, const struct fragment *fragment, int r, int offset)
{
    char x = fragment->name;
    int bits = fragment->register_bytes * 8;
    if (x == 'd')
        fprintf(out, "@stores st.global.b%d [pd+%d], d%d;\n", bits, offset, r);
    else
        fprintf(out, "ld.global.b%d %c%d, [p%c+%d];\n", bits, x, r, x, offset);
}

/* Adds `index` times `bytes` to an operand's pointer. */
static void write_advance(FILE *out, char operand, const char *index, int bytes)
{
    fprintf(out, "mad.wide.u32 p%c, %s, %d, p%c;\n", operand, index, bytes, operand);
}

static void write_advance_to_element(FILE *out, const struct fragment *fragment, const char *row,
                                     const char *column)
{
    fprintf(out, "mad.lo.u32 i, %s, n, %s;\n", row, column);
    write_advance(out, fragment->name, "i", tcemu_formats[fragment->type].bytes);
}

/* Declares the registers, and points pa, pb, pc and pd at this block's tile. */
static void write_prologue(const struct kernel *k, const char *name)
{
    FILE *out = k->out;
    fprintf(out,
            "\n// %s\n.visible .entry %s(.param .u64 in_a, .param .u64 in_b, .param .u64 in_c,\n"
            ".param .u64 out_d, .param .u32 rows, .param .u32 columns)\n{\n",
            k->it->name, name);
    const struct fragment *all[] = {&k->a, &k->b, &k->c, &k->d};
    for (size_t i = 0; i < 4; i++)
        fprintf(out, ".reg .b%d %c<%d>;\n", all[i]->register_bytes * 8, all[i]->name,
                all[i]->registers + 1);
    fputs(".reg .b64 pa, pb, pc, pd, p, descriptor;\n"
          ".reg .b32 m, n, x, y, row, column, thread, g, t, i, j, metadata, scale_a, scale_b;\n"
          ".reg .pred stores;\n"
          "ld.param.u64 pa, [in_a];\nld.param.u64 pb, [in_b];\n"
          "ld.param.u64 pc, [in_c];\nld.param.u64 pd, [out_d];\n"
          "ld.param.u32 m, [rows];\nld.param.u32 n, [columns];\n"
          "mov.u32 x, %ctaid.x;\nmov.u32 y, %ctaid.y;\nmov.u32 thread, %tid.x;\n"
          "bfe.u32 g, thread, 2, 3;\nand.b32 t, thread, 3;\nsetp.eq.u32 stores, 0, 0;\n",
          out);
    fprintf(out, "mul.lo.u32 row, x, %d;\nmul.lo.u32 column, y, %d;\n", k->it->m, k->it->n);
    write_advance(out, 'a', "row", k->a_record.bytes);
    fputs("div.u32 i, row, m;\nmad.lo.u32 i, i, n, column;\n", out);
    write_advance(out, 'b', "i", k->b_record.bytes);
    write_advance_to_element(out, &k->c, "row", "column");
    write_advance_to_element(out, &k->d, "row", "column");
}

static void write_qualifiers(const struct kernel *k, const char *const *words)
{
    for (; *words; words++) {
        if (card_instruction_has(k->it, *words))
            fprintf(k->out, ".%s", *words);
    }
}

static const char *const roundings[] = {"rz", "rm", "rp", NULL};
static const char *const saturation[] = {"satfinite", NULL};

static void write_bit_operation(const struct kernel *k)
{
    if (k->it->a == TCEMU_B1)
        fprintf(k->out, ".%s.popc", card_instruction_has(k->it, "xor") ? "xor" : "and");
}

static void write_shape(const struct kernel *k)
{
    fprintf(k->out, ".m%dn%dk%d", k->it->m, k->it->n, k->it->k);
}

static void write_types_and_operands(const struct kernel *k)
{
    const struct card_instruction *it = k->it;
    fprintf(k->out, ".%s", tcemu_format_names[it->d]);
    if (it->family != CARD_WMMA || it->a != TCEMU_F16)
        fprintf(k->out, ".%s.%s", tcemu_format_names[it->a], tcemu_format_names[it->b]);
    fprintf(k->out, ".%s", tcemu_format_names[it->c]);
    if (it->scale)
        fprintf(k->out, ".%s", tcemu_format_names[it->scale]);
    if (it->family == CARD_WMMA)
        write_qualifiers(k, saturation);
    else
        write_bit_operation(k);
    const struct fragment *all[] = {&k->d, &k->a, &k->b, &k->c};
    for (size_t i = 0; i < 4; i++) {
        fputs(i ? ", " : " ", k->out);
        write_list(k->out, all[i]);
    }
}

static void write_mma_instruction(const struct kernel *k)
{
    static const char *const kinds[] = {"f8f6f4", "mxf8f6f4", "mxf4", "mxf4nvf4"};
    const struct card_instruction *it = k->it;
    const char *kind = NULL;
    for (size_t i = 0; i < TCEMU_COUNT(kinds); i++) {
        if (card_instruction_has(it, kinds[i]))
            kind = kinds[i];
    }
    const char *sparse = kind ? ".sp::ordered_metadata" : ".sp";
    fprintf(k->out, "mma%s.sync.aligned", it->sparse_group ? sparse : "");
    write_shape(k);
    fputs(".row.col", k->out);
    write_qualifiers(k, roundings);
    write_qualifiers(k, saturation);
    if (kind)
        fprintf(k->out, ".kind::%s", kind);
    if (it->scale)
        fprintf(k->out, ".block_scale.scale_vec::%dX", it->scale_blocks);
    write_types_and_operands(k);
    fprintf(k->out, "%s%s;\n", it->sparse_group ? ", metadata, 0" : "",
            it->scale ? ", {scale_a}, {0, 0}, {scale_b}, {0, 0}" : "");
}

static void write_wmma_move(const struct kernel *k, const struct fragment *fragment)
{
    char x = fragment->name;
    fprintf(k->out, "wmma.%s.%c.sync.aligned.%s", x == 'd' ? "store" : "load", x,
            x == 'b' ? "col" : "row");
    write_shape(k);
    fprintf(k->out, ".global.%s %s", tcemu_format_names[fragment->type], x == 'd' ? "[pd], " : "");
    write_list(k->out, fragment);
    if (x != 'd')
        fprintf(k->out, ", [p%c]", x);
    if (x == 'a' || x == 'b')
        fprintf(k->out, ", %d;\n", k->it->k);
    else
        fputs(", n;\n", k->out);
}

/* wmma's layouts are not public: its own loads and stores deal with them. */
static void write_wmma(const struct kernel *k)
{
    write_wmma_move(k, &k->a);
    write_wmma_move(k, &k->b);
    write_wmma_move(k, &k->c);
    fputs("wmma.mma", k->out);
    write_bit_operation(k);
    fputs(".sync.aligned.row.col", k->out);
    write_shape(k);
    write_qualifiers(k, roundings);
    write_types_and_operands(k);
    fputs(";\n", k->out);
    write_wmma_move(k, &k->d);
}

/* A lane has one row of f16 results, or two rows' columns {0, 1, 4, 5} or {2, 3, 6, 7} of f32. */
static void write_quad_pair_accumulator(FILE *out, const struct fragment *fragment)
{
    if (tcemu_formats[fragment->type].bytes == 2) {
        write_advance_to_element(out, fragment, "row", "0");
        for (int r = 0; r < 4; r++)
            write_move(out, fragment, r, 4 * r);
        return;
    }
    fputs("and.b32 j, row, 5;\nand.b32 column, row, 2;\n", out);
    write_advance_to_element(out, fragment, "j", "column");
    for (int lower = 0; lower < 4; lower += 2) {
        for (int r = 0; r < 8; r++) {
            if ((r & 2) == lower)
                write_move(out, fragment, r, 4 * (r & 5));
        }
        write_advance(out, fragment->name, "n", 2 * 4);
    }
}

/* All four quad pairs compute the tile, and blocks take turns in which one reports it. */
static void write_quad_pairs(const struct kernel *k)
{
    FILE *out = k->out;
    fputs("add.u32 i, x, y;\nxor.b32 i, i, g;\nand.b32 i, i, 3;\nsetp.eq.u32 stores, i, 0;\n"
          "and.b32 row, g, 4;\nadd.u32 row, row, t;\n",
          out);
    write_advance(out, 'a', "row", k->a_record.bytes);
    write_advance(out, 'b', "row", k->b_record.bytes);
    for (int r = 0; r < 2; r++) {
        write_move(out, &k->a, r, 4 * r);
        write_move(out, &k->b, r, 4 * r);
    }
    write_quad_pair_accumulator(out, &k->c);
    write_mma_instruction(k);
    write_quad_pair_accumulator(out, &k->d);
}

/* A lane has columns 2t and 2t + 1 of its row, and of the row eight below if there is one. */
static void write_accumulator(const struct kernel *k, const struct fragment *fragment)
{
    int row_bytes = 2 * tcemu_formats[fragment->type].bytes;
    fputs("shl.b32 column, t, 1;\n", k->out);
    write_advance_to_element(k->out, fragment, "row", "column");
    for (int r = 0; r < fragment->registers; r++) {
        int offset = r * fragment->register_bytes;
        if (offset == row_bytes)
            write_advance(k->out, fragment->name, "n", 8 * tcemu_formats[fragment->type].bytes);
        write_move(k->out, fragment, r, offset < row_bytes ? offset : offset - row_bytes);
    }
}

/* With pa at the lane's row: the sparsity metadata, for selector 0, and a's scales. */
static void write_extras_of_a(const struct kernel *k)
{
    FILE *out = k->out;
    int extras = k->a_record.element_bytes;
    int lower_row = 8 * k->a_record.bytes;
    if (k->it->sparse_group && tcemu_format_bytes(k->it->a) > 1) {
        /* Thread t has the t-th 16 bits of both its rows. */
        fprintf(out,
                "mad.wide.u32 p, t, 2, pa;\nld.global.u16 i, [p+%d];\nld.global.u16 j, [p+%d];\n"
                "bfi.b32 metadata, j, i, 16, 16;\n",
                extras + RECORD_METADATA, extras + RECORD_METADATA + lower_row);
        return;
    }
    /* Odd threads serve the lower row, and threads 2 and 3 the second word of metadata. */
    fprintf(out, "and.b32 i, t, 1;\nmad.wide.u32 p, i, %d, pa;\n", lower_row);
    if (k->it->scale)
        fprintf(out, "ld.global.b32 scale_a, [p+%d];\n", extras + RECORD_SCALES);
    if (k->it->sparse_group)
        fprintf(out,
                "and.b32 i, t, 2;\nmad.wide.u32 p, i, 2, p;\nld.global.b32 metadata, [p+%d];\n",
                extras + RECORD_METADATA);
}

/* A lane has every fourth word of its row from word t on, alternating with the row eight below. */
static void write_load_a(const struct kernel *k)
{
    int rows = k->it->m == 8 ? 1 : 2;
    int word = k->a.register_bytes;
    fputs("shr.u32 row, thread, 5;\nmad.lo.u32 row, row, 16, g;\n", k->out);
    write_advance(k->out, 'a', "row", k->a_record.bytes);
    if (k->it->sparse_group || k->it->scale)
        write_extras_of_a(k);
    write_advance(k->out, 'a', "t", word);
    for (int r = 0; r < k->a.registers; r++)
        write_move(k->out, &k->a, r, r % rows * 8 * k->a_record.bytes + r / rows * 4 * word);
}

static void write_mma(const struct kernel *k)
{
    write_load_a(k);
    write_advance(k->out, 'b', "g", k->b_record.bytes);
    if (k->it->scale)
        fprintf(k->out, "ld.global.b32 scale_b, [pb+%d];\n",
                k->b_record.element_bytes + RECORD_SCALES);
    write_advance(k->out, 'b', "t", k->b.register_bytes);
    for (int r = 0; r < k->b.registers; r++)
        write_move(k->out, &k->b, r, r * 4 * k->b.register_bytes);
    write_accumulator(k, &k->c);
    write_mma_instruction(k);
    write_accumulator(k, &k->d);
}

/* wgmma reads b from shared memory, as core matrices of 8 columns by 16 bytes. Makes their
 * descriptor: the address, and 128 bytes from one to the next, both in units of 16 bytes. */
static void write_shared_b(const struct kernel *k)
{
    FILE *out = k->out;
    fprintf(out,
            ".shared .align 128 .b8 shared_b[512];\n.reg .pred copies;\n"
            "setp.lt.u32 copies, thread, %d;\n",
            8 * k->b_record.element_bytes / 4);
    write_advance(out, 'b', "g", k->b_record.bytes);
    fputs("shr.u32 i, thread, 5;\nmad.lo.u32 i, i, 4, t;\n", out);
    write_advance(out, 'b', "i", 4);
    fputs(
        "mov.u32 j, shared_b;\nmad.lo.u32 i, thread, 4, j;\n"
        "@copies ld.global.b32 b0, [pb];\n@copies st.shared.b32 [i], b0;\n"
        "fence.proxy.async.shared::cta;\nbar.sync 0;\n"
        "bfe.u32 j, j, 4, 14;\nor.b32 j, j, 0x80000;\nmov.u32 i, 8;\nmov.b64 descriptor, {j, i};\n",
        out);
}

static void write_wgmma(const struct kernel *k)
{
    const struct card_instruction *it = k->it;
    FILE *out = k->out;
    write_shared_b(k);
    write_load_a(k);
    write_accumulator(k, &k->c);
    for (int r = 0; r < k->d.registers; r++)
        fprintf(out, "mov.b32 d%d, c%d;\n", r, r);
    fprintf(out, "wgmma.fence.sync.aligned;\nwgmma.mma_async%s.sync.aligned",
            it->sparse_group ? ".sp" : "");
    write_shape(k);
    write_qualifiers(k, saturation);
    fprintf(out, ".%s.%s.%s", tcemu_format_names[it->d], tcemu_format_names[it->a],
            tcemu_format_names[it->b]);
    write_bit_operation(k);
    fputc(' ', out);
    write_list(out, &k->d);
    fputs(", ", out);
    write_list(out, &k->a);
    /* Add to d; negate neither a nor b; don't transpose b. */
    fprintf(out, ", descriptor%s, 1%s%s;\n", it->sparse_group ? ", metadata, 0" : "",
            tcemu_is_integer(it->a) ? "" : ", 1, 1", tcemu_format_bytes(it->a) == 2 ? ", 0" : "");
    fputs("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;\n", out);
    write_accumulator(k, &k->d);
}

void ptx_write_kernel(FILE *out, const char *name, const struct card_instruction *instruction)
{
    const struct card_instruction *it = instruction;
    struct kernel k = {
        .out = out, .it = it, .a_record = pack_layout_a(it), .b_record = pack_layout_b(it)};
    k.a = fragment(it, 'a', it->a, it->m * k.a_record.element_bytes);
    k.b = fragment(it, 'b', it->b, it->n * k.b_record.element_bytes);
    k.c = fragment(it, 'c', it->c, it->m * it->n * tcemu_formats[it->c].bytes);
    k.d = fragment(it, 'd', it->d, it->m * it->n * tcemu_formats[it->d].bytes);
    write_prologue(&k, name);
    if (it->family == CARD_WMMA)
        write_wmma(&k);
    else if (it->family == CARD_WGMMA)
        write_wgmma(&k);
    else if (uses_quad_pairs(it))
        write_quad_pairs(&k);
    else
        write_mma(&k);
    fputs("ret;\n}\n", out);
}

void ptx_write_header(FILE *out, int sm, int ptx_version)
{
    /* The newest of these that the card reaches. The driver compiles a plain target for any later
     * card; an "a" target adds the instructions of that one compute capability alone. */
    static const struct {
        int sm, ptx_version;
        bool exact;
    } targets[] = {{70, 63, false}, {72, 63, false}, {75, 63, false},
                   {80, 70, false}, {89, 78, false}, {90, 78, false},
                   {90, 80, true},  {120, 87, true}, {121, 88, true}};
    size_t best = 0;
    for (size_t i = 0; i < TCEMU_COUNT(targets); i++) {
        if (targets[i].exact ? sm == targets[i].sm : sm >= targets[i].sm)
            best = i;
    }
    if (ptx_version < targets[best].ptx_version)
        ptx_version = targets[best].ptx_version;
    fprintf(out, ".version %d.%d\n.target sm_%d%s\n.address_size 64\n", ptx_version / 10,
            ptx_version % 10, targets[best].sm, targets[best].exact ? "a" : "");
}
