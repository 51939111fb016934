/* A safetensors file is written anew, with what the old one held copied into it. */
#include "io/safetensors.h"

#include "base/sizes.h"
#include "format/formats.h"
#include "io/packing.h"

#include <stdlib.h>

/* One tensor of the new file. */
typedef struct piece {
    json_t *entry;
    const io_tensor *tensor; /* NULL for one that is copied. */
    size_t start, size;      /* For a new tensor, `start` only keeps the order. */
} piece;

typedef struct update {
    const io_safetensors_content *content;
    io_safetensors old;
    json_t *header;
    piece *pieces;
    size_t count, data_size;
} update;

static tcemu_status inspect(FILE *stream, void *context, tcemu_error *error)
{
    update *file = context;
    if (io_expect_text(stream, NULL, NULL) == TCEMU_OK)
        return TCEMU_OK;
    TCEMU_TRY(io_safetensors_open(stream, &file->old, error));
    size_t held = 0;
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(file->old.tensors, name, entry)
    {
        size_t span[2];
        TCEMU_TRY(
            io_at(io_safetensors_span(&file->old, entry, span, error), error, "tensor '%s'", name));
        held += span[1] - span[0];
    }
    if (held != file->old.data_size)
        return IO_FAIL(error, "it is damaged, with %zu bytes of data for tensors of %zu",
                       file->old.data_size, held);
    return file->content->accepts(&file->old, file->content, error);
}

static tcemu_status add_new(update *file, const io_named_tensor *named, tcemu_error *error)
{
    const io_tensor *tensor = named->tensor;
    const io_dtype *dtype = io_safetensors_dtype(tensor->format, file->content->packed);
    size_t bits = io_tensor_count(tensor) * (size_t)dtype->bits;
    if (bits % 8)
        return IO_FAIL(error, "shape %s does not fill whole bytes when packed",
                       io_shape(tensor).text);
    if (strlen(named->name) >= IO_NAME_SIZE || strcmp(named->name, IO_METADATA) == 0)
        return IO_FAIL(error, "a tensor's name must be under %d bytes, and not " IO_METADATA,
                       IO_NAME_SIZE);
    json_t *shape = json_array();
    for (int axis = 0; axis < tensor->rank; axis++)
        json_array_append_new(shape, json_integer((json_int_t)tensor->shape[axis]));
    json_t *entry = json_pack("{ss so}", "dtype", dtype->name, "shape", shape);
    if (json_object_set_new(file->header, named->name, entry) != 0)
        return IO_FAIL(error, "a tensor's name must be UTF-8");
    file->pieces[file->count] = (piece){entry, tensor, file->old.data_size + file->count, bits / 8};
    file->count++;

    json_t *metadata = json_object_get(file->header, IO_METADATA);
    tcemu_phrase key = tcemu_phrase_of(IO_FORMAT_KEY, named->name);
    json_object_del(metadata, key.text);
    if (dtype->format != tensor->format || dtype->typing != IO_TYPED)
        json_object_set_new(metadata, key.text, json_string(tcemu_format_names[tensor->format]));
    return TCEMU_OK;
}

/* The largest element that a tensor of this size could have, whatever its dtype. */
static size_t alignment_of(const piece *tensor)
{
    size_t size = tensor->size | 8;
    return size & -size;
}

/* The widest go first, so that each tensor is aligned. */
static int in_file_order(const void *left_piece, const void *right_piece)
{
    const piece *left = left_piece;
    const piece *right = right_piece;
    if (alignment_of(left) != alignment_of(right))
        return alignment_of(left) > alignment_of(right) ? -1 : 1;
    return (left->start > right->start) - (left->start < right->start);
}

static tcemu_status lay_out(update *file, tcemu_error *error)
{
    const io_safetensors_content *content = file->content;
    json_t *metadata = json_object();
    json_object_update(metadata, file->old.metadata);
    json_object_update(metadata, content->metadata);
    file->header = json_pack("{so}", IO_METADATA, metadata);
    file->pieces = calloc(json_object_size(file->old.tensors) + content->count, sizeof(piece));
    if (!file->header || !file->pieces ||
        (file->old.tensors && json_object_update(file->header, file->old.tensors) != 0))
        return TCEMU_OUT_OF_MEMORY(error);
    for (size_t i = 0; i < content->count; i++)
        if (content->tensors[i].tensor->data)
            TCEMU_TRY(add_new(file, &content->tensors[i], error));
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(file->old.tensors, name, entry)
    {
        size_t span[2];
        TCEMU_TRY(io_safetensors_span(&file->old, entry, span, error));
        if (json_object_get(file->header, name) == entry)
            file->pieces[file->count++] = (piece){entry, NULL, span[0], span[1] - span[0]};
    }
    qsort(file->pieces, file->count, sizeof(piece), in_file_order);
    for (const piece *next = file->pieces; next < file->pieces + file->count; next++) {
        json_int_t start = (json_int_t)file->data_size;
        file->data_size += next->size;
        if (json_object_set_new(next->entry, "data_offsets",
                                json_pack("[II]", start, (json_int_t)file->data_size)) != 0)
            return TCEMU_OUT_OF_MEMORY(error);
    }
    if (!json_object_size(metadata))
        json_object_del(file->header, IO_METADATA);
    return TCEMU_OK;
}

static tcemu_status copy_piece(FILE *stream, const io_safetensors *old, const piece *tensor,
                               tcemu_error *error)
{
    char buffer[1 << 16];
    if (fseeko(old->stream, (off_t)(old->data_start + tensor->start), SEEK_SET) != 0)
        return TCEMU_FAIL(error, TCEMU_IO_ERROR, "cannot seek to its data");
    for (size_t done = 0; done < tensor->size && !ferror(stream); done += sizeof buffer) {
        size_t size = tcemu_smaller(tensor->size - done, sizeof buffer);
        TCEMU_TRY(io_read_bytes(old->stream, buffer, size, "the data", error));
        fwrite(buffer, 1, size, stream);
    }
    return TCEMU_OK;
}

static tcemu_status write_update(FILE *stream, const void *context, tcemu_error *error)
{
    update *file = (update *)context;
    TCEMU_TRY(lay_out(file, error));
    char *text = json_dumps(file->header, JSON_COMPACT);
    if (!text)
        return TCEMU_OUT_OF_MEMORY(error);
    uint64_t length = tcemu_round_up(strlen(text), 8);
    fwrite(&length, sizeof length, 1, stream);
    fprintf(stream, "%-*s", (int)length, text);
    free(text);
    if (length > IO_MAX_SAFETENSORS_HEADER)
        return IO_FAIL(error, "the header would pass its limit: name a new file");
    for (const piece *next = file->pieces; next < file->pieces + file->count; next++) {
        const io_tensor *tensor = next->tensor;
        if (!tensor)
            TCEMU_TRY(copy_piece(stream, &file->old, next, error));
        else if (next->size < io_tensor_count(tensor))
            io_write_packed(stream, tensor->data, io_tensor_count(tensor),
                            io_safetensors_dtype(tensor->format, true)->bits);
        else
            fwrite(tensor->data, 1, next->size, stream);
    }
    return TCEMU_OK;
}

tcemu_status io_safetensors_save(const char *path, const io_safetensors_content *content,
                                 json_int_t *growth, tcemu_error *error)
{
    update file = {.content = content};
    tcemu_status status = io_replace_file(path, inspect, write_update, &file, error);
    if (growth)
        *growth = (json_int_t)file.data_size - (json_int_t)file.old.data_size;
    free(file.pieces);
    json_decref(file.header);
    io_safetensors_close(&file.old);
    return status;
}

tcemu_status io_safetensors_check_savable(const char *path, const io_safetensors_content *content,
                                          tcemu_error *error)
{
    update file = {.content = content};
    tcemu_status status = io_replace_file(path, inspect, NULL, &file, error);
    io_safetensors_close(&file.old);
    return status;
}
