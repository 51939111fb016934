#include "support/problem.h"

#include "base/sizes.h"
#include "format/formats.h"
#include "record/emulate.h"
#include "record/tiles.h"

static struct card_instruction shape_of(const tcemu_unit *unit, size_t k)
{
    /* The scales cover all of k, and the rest one tile of it. */
    struct card_instruction shape = card_instruction_of(unit, k ? (int)k : 1);
    shape.k = tcemu_min(shape.k, CARD_MAX_K);
    if (shape.sparse_group)
        shape.k += -shape.k & (shape.sparse_group - 1);
    return shape;
}

/* Makes a matrix whose rows are cut from those of `source`, `width` elements at a time. The pieces
 * of one row lie `tile_size` elements apart. */
static tcemu_matrix gather(void **data, tcemu_format format, size_t rows, size_t columns,
                           const void *source, size_t width, size_t tile_size)
{
    *data = test_allocate(rows * columns, tcemu_format_bytes(format));
    for (size_t i = 0; i < rows * columns; i++) {
        size_t row = i / columns, column = i % columns;
        size_t from = column / width * tile_size + row * width + column % width;
        tcemu_store_code(*data, (ptrdiff_t)i, format,
                         tcemu_load_code(source, (ptrdiff_t)from, format));
    }
    return (tcemu_matrix){*data, format, (ptrdiff_t)columns, 1, 0};
}

static tcemu_matrix copy(void **data, tcemu_format format, size_t rows, size_t columns,
                         const void *source)
{
    return gather(data, format, rows, columns, source, columns, 0);
}

problem problem_create(const tcemu_unit *unit, size_t m, size_t n, size_t k, uint64_t number)
{
    /* A long k is several of the generator's tiles side by side, all of one kind. */
    struct card_instruction shape = shape_of(unit, k);
    size_t depth = (size_t)shape.k;
    struct card_tiles tiles;
    REQUIRE(tiles_allocate(&tiles, &shape, tcemu_divide_up(k ? k : 1, depth), m ? m : 1, n ? n : 1),
            "out of memory");
    for (size_t i = 0; i < tiles.count; i++) {
        struct card_tiles tile = tiles_at(&tiles, &shape, i);
        cases_fill(&tile, &shape, i, number);
    }

    problem p = {.unit = unit, .number = number};
    tcemu_gemm_args_init(&p.args, sizeof p.args);
    p.args.m = m;
    p.args.n = n;
    p.args.k = k;
    p.args.a = gather(&p.a, shape.a, m, k, tiles.a, depth, tiles.m * depth);
    p.args.b = copy(&p.b, shape.b, k, n, tiles.b);
    p.args.c = copy(&p.c, shape.c, m, n, tiles.c);
    if (shape.scale) {
        size_t blocks = (size_t)shape.scale_blocks;
        p.args.scale_a = copy(&p.scale_a, shape.scale, m, blocks, tiles.scale_a);
        p.args.scale_b = copy(&p.scale_b, shape.scale, blocks, n, tiles.scale_b);
    }
    p.d = test_allocate(m * n, tcemu_format_bytes(shape.d));
    p.wanted = test_allocate(m * n, tcemu_format_bytes(shape.d));
    /* So that a result that is never written is not taken for zero. */
    memset(p.d, 0xA5, m * n * tcemu_format_bytes(shape.d));
    p.args.d = (tcemu_output){p.d, shape.d, (ptrdiff_t)n, 1, 0};
    tiles_free(&tiles);
    return p;
}

void problem_free(problem *p)
{
    void *arrays[] = {p->a, p->b, p->c, p->d, p->scale_a, p->scale_b, p->wanted};
    for (size_t i = 0; i < TCEMU_COUNT(arrays); i++)
        free(arrays[i]);
}

tcemu_gemm_args problem_reference_args(const problem *p)
{
    tcemu_gemm_args args = p->args;
    args.d.data = p->wanted;
    args.report = NULL;
    return args;
}

void problem_run_scalar(const problem *p)
{
    tcemu_gemm_args args = problem_reference_args(p);
    args.kernel = "scalar";
    args.threads = 1;
    REQUIRE_OK(tcemu_gemm(p->unit, &args, &test_error));
}

static void list_codes(tcemu_phrase *text, const char *name, tcemu_matrix matrix, ptrdiff_t row,
                       ptrdiff_t column, ptrdiff_t stride, size_t count)
{
    ptrdiff_t first = row * matrix.row_stride + column * matrix.column_stride;
    for (ptrdiff_t i = 0; matrix.data && (size_t)i < count && i < 64; i++)
        tcemu_phrase_add(text, "%s %" PRIx64, i ? "" : name,
                         tcemu_load_code(matrix.data, first + i * stride, matrix.format));
}

void problem_compare(const problem *p, const char *what)
{
    const tcemu_gemm_args *args = &p->args;
    for (ptrdiff_t i = 0; (size_t)i < args->m * args->n; i++) {
        uint64_t got = tcemu_load_code(p->d, i, args->d.format);
        uint64_t wanted = tcemu_load_code(p->wanted, i, args->d.format);
        if (got == wanted)
            continue;
        ptrdiff_t row = i / (ptrdiff_t)args->n, column = i % (ptrdiff_t)args->n;
        tcemu_phrase text = {""};
        list_codes(&text, "\nc:", args->c, row, column, 0, 1);
        list_codes(&text, "\nfirst scale_a:", args->scale_a, row, 0, 0, 1);
        list_codes(&text, "\nfirst scale_b:", args->scale_b, 0, column, 0, 1);
        list_codes(&text, "\na:", args->a, row, 0, args->a.column_stride, args->k);
        list_codes(&text, "\nb:", args->b, 0, column, args->b.row_stride, args->k);
        test_fail(__FILE__, __LINE__,
                  "%s: d[%td, %td] is %" PRIx64 ", not %" PRIx64 " (%zu x %zu x %zu, case %" PRIu64
                  ": %s)\nunit: %s%s",
                  what, row, column, got, wanted, args->m, args->n, args->k, p->number,
                  case_kind_name(p->number), unit_text(p->unit), text.text);
    }
}
