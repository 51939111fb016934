#include "io/safetensors.h"

#include "base/sizes.h"
#include "format/formats.h"
#include "io/interpret.h"
#include "io/packing.h"
#include "io/stream.h"
#include "io/suggest.h"

#include <stdlib.h>

static const io_dtype dtypes[] = {
    {"F64", 64, TCEMU_F64, IO_TYPED},
    {"F32", 32, TCEMU_F32, IO_TYPED},
    {"F16", 16, TCEMU_F16, IO_TYPED},
    {"BF16", 16, TCEMU_BF16, IO_TYPED},
    {"F8_E4M3", 8, TCEMU_E4M3, IO_TYPED},
    {"F8_E5M2", 8, TCEMU_E5M2, IO_TYPED},
    {"F8_E4M3FNUZ", 8, TCEMU_E4M3FNUZ, IO_TYPED},
    {"F8_E5M2FNUZ", 8, TCEMU_E5M2FNUZ, IO_TYPED},
    {"F8_E8M0", 8, TCEMU_UE8M0, IO_TYPED},
    {"F6_E2M3", 6, TCEMU_E2M3, IO_TYPED},
    {"F6_E3M2", 6, TCEMU_E3M2, IO_TYPED},
    {"F4", 4, TCEMU_E2M1, IO_TYPED},
    {"U8", 8, TCEMU_U8, IO_UNSIGNED},
    {"I8", 8, TCEMU_S8, IO_SIGNED},
    {"U16", 16, TCEMU_NO_FORMAT, IO_UNSIGNED},
    {"I16", 16, TCEMU_NO_FORMAT, IO_SIGNED},
    {"U32", 32, TCEMU_NO_FORMAT, IO_UNSIGNED},
    {"I32", 32, TCEMU_S32, IO_SIGNED},
    {"U64", 64, TCEMU_NO_FORMAT, IO_UNSIGNED},
    {"I64", 64, TCEMU_NO_FORMAT, IO_SIGNED},
    {"BOOL", 8, TCEMU_U8, IO_TYPED},
};

static tcemu_status take_metadata(io_safetensors *file, tcemu_error *error)
{
    file->metadata = json_incref(json_object_get(file->tensors, IO_METADATA));
    json_object_del(file->tensors, IO_METADATA);
    if (json_is_null(file->metadata))
        file->metadata = NULL;
    if (file->metadata && !json_is_object(file->metadata))
        return IO_FAIL(error, IO_METADATA " is not an object");
    return TCEMU_OK;
}

static tcemu_status read_header(io_safetensors *file, size_t length, tcemu_error *error)
{
    char *text = malloc(length + 1);
    if (!text)
        return TCEMU_OUT_OF_MEMORY(error);
    tcemu_status status = io_read_bytes(file->stream, text, length, "the header", error);
    if (status == TCEMU_OK)
        status = io_at(io_json_parse(text, length, JSON_ALLOW_NUL, &file->tensors, error), error,
                       "header");
    free(text);
    return status;
}

tcemu_status io_safetensors_open(FILE *stream, io_safetensors *file, tcemu_error *error)
{
    *file = (io_safetensors){.stream = stream};
    size_t file_size = 0;
    uint64_t length = 0;
    TCEMU_TRY(io_stream_size(stream, &file_size, error));
    TCEMU_TRY(io_read_bytes(stream, &length, sizeof length, "the header's length", error));
    if (memcmp(&length, "version ", sizeof length) == 0)
        return IO_FAIL(error, "this is a Git LFS pointer, not the data: run git lfs pull");
    if (length > IO_MAX_SAFETENSORS_HEADER)
        return IO_FAIL(error,
                       "not a safetensors file: byte 0 claims a header of %llu bytes, and the "
                       "limit is %d",
                       (unsigned long long)length, IO_MAX_SAFETENSORS_HEADER);
    file->data_start = sizeof length + length;
    if (file->data_start > file_size)
        return IO_FAIL(error, "the file is cut short: it ends at byte %zu, inside a header of %zu",
                       file_size, (size_t)length);
    file->data_size = file_size - file->data_start;
    TCEMU_TRY(read_header(file, length, error));
    return take_metadata(file, error);
}

void io_safetensors_close(io_safetensors *file)
{
    json_decref(file->tensors);
    json_decref(file->metadata);
    *file = (io_safetensors){0};
}

static tcemu_status find_dtype(const json_t *entry, const io_dtype **dtype, tcemu_error *error)
{
    const char *name = json_string_value(json_object_get(entry, "dtype"));
    if (!name)
        return IO_FAIL(error, "the header gives no dtype");
    for (*dtype = dtypes; *dtype < dtypes + TCEMU_COUNT(dtypes); ++*dtype)
        if (strcmp((*dtype)->name, name) == 0)
            return TCEMU_OK;
    tcemu_error_set(error, "dtype %s is not read. These are:", io_excerpt(name, strlen(name)).text);
    for (size_t i = 0; i < TCEMU_COUNT(dtypes); i++)
        tcemu_error_append(error, " %s", dtypes[i].name);
    return TCEMU_INVALID;
}

static tcemu_status read_sizes(const json_t *entry, const char *key, size_t least, size_t most,
                               size_t *sizes, tcemu_error *error)
{
    const json_t *list = json_object_get(entry, key);
    size_t count = json_array_size(list);
    if (!json_is_array(list) || count < least || count > most)
        return IO_FAIL(error, "%s must be a list of %s%zu numbers", key,
                       least < most ? "at most " : "", most);
    for (size_t i = 0; i < count; i++) {
        const json_t *size = json_array_get(list, i);
        if (!json_is_integer(size) || json_integer_value(size) < 0)
            return IO_FAIL(error, "%s[%zu] is not a whole number, 0 or more", key, i);
        sizes[i] = (size_t)json_integer_value(size);
    }
    return TCEMU_OK;
}

tcemu_status io_safetensors_span(const io_safetensors *file, const json_t *entry, size_t span[2],
                                 tcemu_error *error)
{
    TCEMU_TRY(read_sizes(entry, "data_offsets", 2, 2, span, error));
    if (span[0] > span[1])
        return IO_FAIL(error, "data_offsets are [%zu, %zu]", span[0], span[1]);
    if (span[1] > file->data_size)
        return IO_FAIL(
            error, "the file is cut short: data_offsets end at %zu, and it has %zu bytes of data",
            span[1], file->data_size);
    return TCEMU_OK;
}

/* Two tensors in one place, or bytes after the last, mean that the data is not where the header
 * says: a transfer in text mode, for one, moves it. */
static tcemu_status check_place(const io_safetensors *file, const json_t *entry,
                                const size_t span[2], tcemu_error *error)
{
    const char *name = NULL;
    json_t *other = NULL;
    size_t end = 0;
    json_object_foreach(file->tensors, name, other)
    {
        size_t theirs[2];
        if (read_sizes(other, "data_offsets", 2, 2, theirs, NULL) != TCEMU_OK)
            continue;
        end = tcemu_larger(end, theirs[1]);
        if (other != entry && tcemu_larger(span[0], theirs[0]) < tcemu_smaller(span[1], theirs[1]))
            return IO_FAIL(error, "its data_offsets overlap those of '%s'", tcemu_shown(name).text);
    }
    if (end < file->data_size)
        return IO_FAIL(error, "the file is damaged: %zu bytes follow its last tensor",
                       file->data_size - end);
    return TCEMU_OK;
}

static tcemu_status read_data(const io_safetensors *file, const json_t *entry, int bits,
                              io_tensor *tensor, tcemu_error *error)
{
    size_t span[2];
    TCEMU_TRY(io_safetensors_span(file, entry, span, error));
    size_t count = io_tensor_count(tensor);
    size_t size = count * (size_t)bits / 8;
    if (count * (size_t)bits % 8)
        return IO_FAIL(error, "shape %s does not fill whole bytes", io_shape(tensor).text);
    if (span[1] - span[0] != size)
        return IO_FAIL(error, "shape %s needs %zu bytes, but data_offsets are [%zu, %zu]",
                       io_shape(tensor).text, size, span[0], span[1]);
    TCEMU_TRY(check_place(file, entry, span, error));
    TCEMU_TRY(io_tensor_allocate(tensor, error));
    if (fseeko(file->stream, (off_t)(file->data_start + span[0]), SEEK_SET) != 0)
        return TCEMU_FAIL(error, TCEMU_IO_ERROR, "cannot seek to its data");
    TCEMU_TRY(io_read_bytes(file->stream, tensor->data, size, "the data", error));
    if (bits < 8)
        io_unpack(tensor->data, count, bits);
    return TCEMU_OK;
}

static void apply_format_key(const io_safetensors *file, const char *name, io_tensor *tensor)
{
    tcemu_phrase key = tcemu_phrase_of(IO_FORMAT_KEY, name);
    const char *stated = json_string_value(json_object_get(file->metadata, key.text));
    tcemu_format format = TCEMU_NO_FORMAT;
    if (stated && tcemu_format_parse(stated, &format, NULL) == TCEMU_OK &&
        tcemu_format_bytes(format) == tensor->bytes &&
        (tensor->typing != IO_TYPED || (tensor->format == TCEMU_F32 && format == TCEMU_TF32))) {
        tensor->format = format;
        tensor->typing = IO_TYPED;
    }
}

static tcemu_status read_entry(const io_safetensors *file, const json_t *entry, io_tensor *tensor,
                               tcemu_error *error)
{
    const io_dtype *dtype = NULL;
    TCEMU_TRY(find_dtype(entry, &dtype, error));
    tensor->typing = dtype->typing;
    tensor->format = dtype->typing == IO_TYPED ? dtype->format : TCEMU_NO_FORMAT;
    tensor->bytes = (size_t)(dtype->bits + 7) / 8;
    TCEMU_TRY(read_sizes(entry, "shape", 0, IO_MAX_RANK, tensor->shape, error));
    tensor->rank = (int)json_array_size(json_object_get(entry, "shape"));
    TCEMU_TRY(io_tensor_check_size(tensor, error));
    TCEMU_TRY(read_data(file, entry, dtype->bits, tensor, error));
    if (strcmp(dtype->name, "BOOL") == 0)
        io_tensor_as_booleans(tensor);
    return TCEMU_OK;
}

tcemu_status io_no_such_tensor(json_t *tensors, const char *name, tcemu_error *error)
{
    size_t count = json_object_size(tensors);
    if (!count)
        return IO_FAIL(error, "holds no tensor");
    if (name)
        tcemu_error_set(
            error, "no tensor is named '%s'. Nearest of its %zu:", tcemu_shown(name).text, count);
    else
        tcemu_error_set(error, "holds %zu tensors: name one, as FILE:NAME. Among them:", count);
    io_suggestions near = {.wanted = name};
    const char *candidate = NULL;
    json_t *entry = NULL;
    json_object_foreach(tensors, candidate, entry) io_suggest(&near, candidate);
    io_suggestions_append(&near, error);
    return TCEMU_INVALID;
}

tcemu_status io_safetensors_read(const io_safetensors *file, const char *name, io_tensor *tensor,
                                 tcemu_error *error)
{
    *tensor = (io_tensor){0};
    if (!name && json_object_size(file->tensors) == 1)
        name = json_object_iter_key(json_object_iter(file->tensors));
    const json_t *entry = name ? json_object_get(file->tensors, name) : NULL;
    if (!entry)
        return io_no_such_tensor(file->tensors, name, error);
    TCEMU_TRY(io_at(read_entry(file, entry, tensor, error), error, "tensor '%s'", name));
    apply_format_key(file, name, tensor);
    snprintf(tensor->name, sizeof tensor->name, "tensor '%.400s'", tcemu_shown(name).text);
    return TCEMU_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): once, for a format that has a dtype. */
const io_dtype *io_safetensors_dtype(tcemu_format format, bool packed)
{
    for (size_t i = 0; i < TCEMU_COUNT(dtypes); i++)
        if (dtypes[i].format == format && (packed || dtypes[i].bits >= 8))
            return &dtypes[i];
    return io_safetensors_dtype(format == TCEMU_TF32 ? TCEMU_F32 : TCEMU_U8, packed);
}
