#include "io/operand.h"

#include "io/interpret.h"
#include "io/npy.h"
#include "io/shards.h"
#include "io/stream.h"
#include "io/text.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define SAFETENSORS ".safetensors"

typedef struct operand_parts {
    char path[PATH_MAX];
    const char *name; /* Of a tensor, or NULL. */
} operand_parts;

static tcemu_status split(const char *operand, operand_parts *parts, tcemu_error *error)
{
    const char *suffix = strcasestr(operand, SAFETENSORS ":");
    suffix = suffix ? suffix : strcasestr(operand, IO_SHARD_INDEX ":");
    size_t length = suffix ? (size_t)(strchr(suffix, ':') - operand) : strlen(operand);
    if (!length || length >= sizeof parts->path)
        return IO_FAIL(error, "a file's name is %s", length ? "too long" : "empty");
    memcpy(parts->path, operand, length);
    parts->path[length] = '\0';
    parts->name = suffix && operand[length + 1] ? operand + length + 1 : NULL;
    return TCEMU_OK;
}

bool io_names_safetensors(const char *operand)
{
    return io_has_suffix(operand, SAFETENSORS) || strcasestr(operand, SAFETENSORS ":") ||
           strcasestr(operand, IO_SHARD_INDEX ":");
}

typedef struct loading {
    operand_parts parts;
    io_tensor *tensor;
} loading;

/* Of the first byte, which is all that a pipe lets us put back. */
static bool begins_as_npy(FILE *stream)
{
    return ungetc(getc(stream), stream) == 0x93;
}

static tcemu_status parse_operand(FILE *stream, void *context, tcemu_error *error)
{
    static const char *const unread[] = {".npz", ".pt",   ".pth", ".mat", ".xlsx", ".xls",
                                         ".pkl", ".gguf", ".h5",  ".gz",  ".bin",  ".parquet"};
    const loading *load = context;
    const char *path = load->parts.path;
    for (size_t i = 0; i < TCEMU_COUNT(unread); i++)
        if (io_has_suffix(path, unread[i]))
            return IO_FAIL(error, "%s files are not read: save it as .npy, .safetensors or .csv",
                           unread[i]);
    if (!io_has_suffix(path, SAFETENSORS))
        return (io_has_suffix(path, ".npy") || begins_as_npy(stream) ? io_npy_read : io_text_read)(
            stream, load->tensor, error);
    io_safetensors file;
    tcemu_status status = io_safetensors_open(stream, &file, error);
    if (status == TCEMU_OK)
        status = io_safetensors_read(&file, load->parts.name, load->tensor, error);
    io_safetensors_close(&file);
    /* Another program may have packed the bytes since tcemu stated their format. */
    if (status == TCEMU_OK && load->tensor->format)
        status = io_tensor_as_bits(load->tensor, load->tensor->format, error);
    return status;
}

/* Changes the path from that of a checkpoint's index to that of the shard that has the tensor. */
static tcemu_status parse_index(FILE *stream, void *context, tcemu_error *error)
{
    operand_parts *parts = context;
    json_t *shard = NULL;
    TCEMU_TRY(io_safetensors_shard(stream, parts->name, &shard, error));
    char *slash = strrchr(parts->path, '/');
    char *file = slash ? slash + 1 : parts->path;
    snprintf(file, sizeof parts->path - (size_t)(file - parts->path), "%s",
             json_string_value(shard));
    json_decref(shard);
    return TCEMU_OK;
}

static tcemu_status locate(const char *operand, operand_parts *parts, tcemu_error *error)
{
    TCEMU_TRY(split(operand, parts, error));
    if (io_has_suffix(parts->path, IO_SHARD_INDEX))
        return io_read_file(parts->path, parse_index, parts, error);
    return TCEMU_OK;
}

tcemu_status io_load(const char *operand, io_tensor *tensor, tcemu_error *error)
{
    loading load = {.tensor = tensor};
    *tensor = (io_tensor){0};
    TCEMU_TRY(locate(operand, &load.parts, error));
    tcemu_status status = io_read_file(load.parts.path, parse_operand, &load, error);
    if (status != TCEMU_OK)
        io_tensor_free(tensor);
    snprintf(tensor->name, sizeof tensor->name, "%s", operand);
    io_make_printable(tensor->name, IO_ONE_LINE);
    return status;
}

/* 0 if the path does not name a text file. */
static char separator_for(const char *path)
{
    if (io_has_suffix(path, ".csv"))
        return ',';
    if (io_has_suffix(path, ".tsv"))
        return '\t';
    return io_has_suffix(path, ".txt") ? ' ' : 0;
}

typedef struct saving {
    operand_parts parts;
    const io_tensor *tensor;
    const io_save_options *options;
} saving;

/* Whether a tensor is NAME or one of its scales. */
static bool belongs_to(const char *tensor, const char *name)
{
    size_t length = strlen(name);
    return strncmp(tensor, name, length) == 0 &&
           (!tensor[length] || strcmp(tensor + length, IO_SCALE_SUFFIX) == 0 ||
            strcmp(tensor + length, IO_TENSOR_SCALE_SUFFIX) == 0);
}

static bool is_source(const saving *save, const char *name)
{
    operand_parts source;
    struct stat input;
    struct stat output;
    return save->options->source && locate(save->options->source, &source, NULL) == TCEMU_OK &&
           source.name && strcmp(source.name, name) == 0 && stat(source.path, &input) == 0 &&
           stat(save->parts.path, &output) == 0 && input.st_dev == output.st_dev &&
           input.st_ino == output.st_ino;
}

/* Only what the user named is replaced, with the scales of its earlier elements. NAME_scale and
 * NAME_scale_2 count as those if NAME had 8 bits or fewer and is not the input. */
static tcemu_status accepts_tensors(const io_safetensors *old,
                                    const io_safetensors_content *content, tcemu_error *error)
{
    const saving *save = content->context;
    const char *name = content->tensors[0].name;
    const char *other = NULL;
    json_t *entry = NULL;
    json_object_foreach(old->tensors, other, entry)
    {
        if (!save->parts.name && !belongs_to(other, name))
            return IO_FAIL(error,
                           "it holds the tensor '%s': name the one to add or replace, as "
                           "FILE:NAME, or name a new file",
                           tcemu_shown(other).text);
    }
    const char *dtype =
        json_string_value(json_object_get(json_object_get(old->tensors, name), "dtype"));
    bool has_scales = dtype && (strchr(dtype, '8') || !strcmp(dtype, "F4") || strstr(dtype, "F6_"));
    for (size_t i = 1; i < content->count; i++) {
        other = content->tensors[i].name;
        if (json_object_get(old->tensors, other) && (!has_scales || is_source(save, name)))
            return IO_FAIL(error, "the new scales would replace its tensor '%s': give another NAME",
                           tcemu_shown(other).text);
    }
    return TCEMU_OK;
}

static tcemu_status save_safetensors(const saving *save, tcemu_error *error)
{
    const io_save_options *options = save->options;
    enum {
        COMPANIONS = TCEMU_COUNT(options->companions)
    };
    tcemu_phrase names[COMPANIONS];
    const char *name = save->parts.name ? save->parts.name : options->name;
    io_named_tensor tensors[1 + COMPANIONS] = {{name, save->tensor}};
    io_safetensors_content content = {.tensors = tensors,
                                      .count = 1,
                                      .packed = options->packed,
                                      .accepts = accepts_tensors,
                                      .context = save};
    for (size_t i = 0; i < COMPANIONS && options->companions[i].tensor; i++) {
        names[i] = tcemu_phrase_of("%s%s", name, options->companions[i].suffix);
        tensors[content.count++] = (io_named_tensor){names[i].text, options->companions[i].tensor};
    }
    return (save->tensor ? io_shard_save : io_safetensors_check_savable)(save->parts.path, &content,
                                                                         error);
}

static tcemu_status write_array(FILE *stream, const void *context, tcemu_error *error)
{
    const saving *save = context;
    char separator = separator_for(save->parts.path);
    (void)error;
    if (separator)
        io_text_write(stream, save->tensor, separator, save->options->hex);
    else
        io_npy_write(stream, save->tensor);
    return TCEMU_OK;
}

/* With no tensor, it only checks. */
static tcemu_status save_operand(const char *operand, int rank, const io_tensor *tensor,
                                 const io_save_options *options, tcemu_error *error)
{
    saving save = {.tensor = tensor, .options = options};
    const char *path = save.parts.path;
    TCEMU_TRY(locate(operand, &save.parts, error));
    if (io_has_suffix(path, SAFETENSORS))
        return save_safetensors(&save, error);
    bool text = separator_for(path);
    const char *fault = NULL;
    if (!text && !io_has_suffix(path, ".npy"))
        fault = "an output's name ends in .npy, .safetensors, .csv, .tsv or .txt";
    else if (text && rank > 2)
        fault = "a text file holds one matrix, and this has more dimensions: write .npy";
    else if (options->packed || options->companions[0].tensor)
        fault = "only a .safetensors file holds packed elements, or elements with their scales";
    if (fault)
        return io_at(IO_FAIL(error, "%s", fault), error, "%s", path);
    return io_replace_file(path, text ? io_expect_text : io_npy_inspect,
                           tensor ? write_array : NULL, &save, error);
}

tcemu_status io_check_savable(const char *operand, int rank, tcemu_error *error)
{
    return save_operand(operand, rank, NULL, &(io_save_options){.name = IO_RESULT_NAME}, error);
}

tcemu_status io_save(const char *operand, const io_tensor *tensor, const io_save_options *options,
                     tcemu_error *error)
{
    return save_operand(operand, tensor->rank, tensor, options, error);
}
