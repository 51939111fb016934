/* Tiles as a recording and back, sharing their memory. For code that links tcemu_io. */
#ifndef TCEMU_RECORD_AS_RECORDING_H
#define TCEMU_RECORD_AS_RECORDING_H

#include "base/error.h"
#include "format/formats.h"
#include "io/recording.h"
#include "record/card.h"

static inline io_tensor tensor_view(void *data, tcemu_format format, size_t tiles, size_t rows,
                                    size_t columns)
{
    if (!data)
        return (io_tensor){0};
    return (io_tensor){.data = data,
                       .format = format,
                       .bytes = tcemu_format_bytes(format),
                       .rank = 3,
                       .shape = {tiles, rows, columns}};
}

/* Takes over the reference to `metadata`, which may be NULL after a failed allocation. */
static inline tcemu_status tiles_save(const char *path, const struct card_tiles *tiles,
                                      const struct card_instruction *it, json_t *metadata,
                                      tcemu_error *error)
{
    size_t k = (size_t)it->k;
    size_t blocks = (size_t)it->scale_blocks;
    io_recording recording = {
        .a = tensor_view(tiles->a, it->a, tiles->count, tiles->m, k),
        .b = tensor_view(tiles->b, it->b, tiles->count, k, tiles->n),
        .c = tensor_view(tiles->c, it->c, tiles->count, tiles->m, tiles->n),
        .d = tensor_view(tiles->d, it->d, tiles->count, tiles->m, tiles->n),
        .scale_a = tensor_view(tiles->scale_a, it->scale, tiles->count, tiles->m, blocks),
        .scale_b = tensor_view(tiles->scale_b, it->scale, tiles->count, blocks, tiles->n),
        .metadata = metadata};
    tcemu_status status =
        metadata ? io_recording_save(path, &recording, error) : TCEMU_OUT_OF_MEMORY(error);
    json_decref(metadata);
    return status;
}

static inline struct card_tiles tiles_of(const io_recording *r)
{
    return (struct card_tiles){r->d.shape[0], r->d.shape[1],   r->d.shape[2],
                               r->a.data,     r->b.data,       r->c.data,
                               r->d.data,     r->scale_a.data, r->scale_b.data};
}

#endif
