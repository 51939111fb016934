#include "record/tiles.h"

#include "format/formats.h"

#include <stdlib.h>

enum {
    ARRAYS = 6
};

struct array {
    void **data;
    size_t tile_bytes;
};

static void list_arrays(struct card_tiles *tiles, const struct card_instruction *it,
                        struct array arrays[ARRAYS])
{
    size_t k = (size_t)it->k;
    size_t blocks = (size_t)it->scale_blocks;
    arrays[0] = (struct array){&tiles->a, tiles->m * k * tcemu_format_bytes(it->a)};
    arrays[1] = (struct array){&tiles->b, k * tiles->n * tcemu_format_bytes(it->b)};
    arrays[2] = (struct array){&tiles->c, tiles->m * tiles->n * tcemu_format_bytes(it->c)};
    arrays[3] = (struct array){&tiles->d, tiles->m * tiles->n * tcemu_format_bytes(it->d)};
    arrays[4] = (struct array){&tiles->scale_a, tiles->m * blocks};
    arrays[5] = (struct array){&tiles->scale_b, blocks * tiles->n};
}

bool tiles_allocate(struct card_tiles *tiles, const struct card_instruction *instruction,
                    size_t count, size_t m, size_t n)
{
    struct array arrays[ARRAYS];
    *tiles = (struct card_tiles){.count = count, .m = m, .n = n};
    list_arrays(tiles, instruction, arrays);
    for (size_t i = 0; i < ARRAYS; i++) {
        if (arrays[i].tile_bytes == 0)
            continue;
        *arrays[i].data = calloc(count, arrays[i].tile_bytes);
        if (!*arrays[i].data) {
            tiles_free(tiles);
            return false;
        }
    }
    return true;
}

void tiles_free(struct card_tiles *tiles)
{
    free(tiles->a);
    free(tiles->b);
    free(tiles->c);
    free(tiles->d);
    free(tiles->scale_a);
    free(tiles->scale_b);
    *tiles = (struct card_tiles){0};
}

struct card_tiles tiles_at(const struct card_tiles *tiles,
                           const struct card_instruction *instruction, size_t index)
{
    struct array arrays[ARRAYS];
    struct card_tiles tile = *tiles;
    tile.count = 1;
    list_arrays(&tile, instruction, arrays);
    for (size_t i = 0; i < ARRAYS; i++) {
        if (*arrays[i].data)
            *arrays[i].data = (char *)*arrays[i].data + index * arrays[i].tile_bytes;
    }
    return tile;
}

/* `count` elements, each side starting at its own index and moving by its own step. */
static void copy_line(tcemu_format format, size_t count, const void *from, size_t from_index,
                      size_t from_step, void *to, size_t to_index, size_t to_step)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t code = tcemu_load_code(from, (ptrdiff_t)(from_index + i * from_step), format);
        tcemu_store_code(to, (ptrdiff_t)(to_index + i * to_step), format, code);
    }
}

void tiles_copy_result(const struct card_instruction *instruction, const struct card_tiles *from,
                       struct place source, const struct card_tiles *to, struct place destination)
{
    const struct card_instruction *it = instruction;
    struct card_tiles f = tiles_at(from, it, source.tile);
    struct card_tiles t = tiles_at(to, it, destination.tile);
    size_t k = (size_t)it->k;
    size_t blocks = (size_t)it->scale_blocks;
    size_t f_result = source.row * f.n + source.column;
    size_t t_result = destination.row * t.n + destination.column;
    copy_line(it->a, k, f.a, source.row * k, 1, t.a, destination.row * k, 1);
    copy_line(it->b, k, f.b, source.column, f.n, t.b, destination.column, t.n);
    copy_line(it->c, 1, f.c, f_result, 0, t.c, t_result, 0);
    copy_line(it->d, 1, f.d, f_result, 0, t.d, t_result, 0);
    copy_line(it->scale, blocks, f.scale_a, source.row * blocks, 1, t.scale_a,
              destination.row * blocks, 1);
    copy_line(it->scale, blocks, f.scale_b, source.column, f.n, t.scale_b, destination.column, t.n);
}
