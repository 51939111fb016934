#include "io/shards.h"

#include <dirent.h>
#include <limits.h>
#include <string.h>

enum {
    MAX_INDEX_MIB = 100
};

static tcemu_status find_shard(const json_t *index, const char *name, json_t **shard,
                               tcemu_error *error)
{
    json_t *shards = json_object_get(index, "weight_map");
    if (!json_is_object(shards))
        return IO_FAIL(error, "not a checkpoint's index: it has no \"weight_map\" object");
    json_t *found = name ? json_object_get(shards, name) : NULL;
    if (!found)
        return io_no_such_tensor(shards, name, error);
    const char *file = json_string_value(found);
    if (!file || strchr(file, '/') || !io_has_suffix(file, ".safetensors"))
        return IO_FAIL(error, "the shard of '%s' is not a .safetensors file beside the index",
                       tcemu_shown(name).text);
    *shard = json_incref(found);
    return TCEMU_OK;
}

tcemu_status io_safetensors_shard(FILE *stream, const char *name, json_t **shard,
                                  tcemu_error *error)
{
    json_t *index = NULL;
    TCEMU_TRY(io_json_read(stream, MAX_INDEX_MIB, &index, error));
    tcemu_status status = find_shard(index, name, shard, error);
    json_decref(index);
    return status;
}

typedef struct index_change {
    const io_safetensors_content *content;
    json_t *shard; /* Its file's name. */
    json_int_t growth;
    json_t *index;
    bool is_needed;
} index_change;

/* Reads an index, and changes it in memory if it lists the shard. */
static tcemu_status change_index(FILE *stream, void *context, tcemu_error *error)
{
    index_change *change = context;
    json_decref(change->index);
    io_json_read(stream, MAX_INDEX_MIB, &change->index, NULL);
    json_t *shards = json_object_get(change->index, "weight_map");
    const char *name = NULL;
    json_t *shard = NULL;
    bool is_listed = false;
    json_object_foreach(shards, name, shard) is_listed |= json_equal(shard, change->shard);
    json_t *size = json_object_get(json_object_get(change->index, "metadata"), "total_size");
    json_int_t total = 0;
    change->is_needed = is_listed && change->growth &&
                        !__builtin_add_overflow(json_integer_value(size), change->growth, &total) &&
                        json_integer_set(size, total) == 0;
    for (size_t i = 0; is_listed && i < change->content->count; i++) {
        name = change->content->tensors[i].name;
        shard = json_object_get(shards, name);
        if (shard && !json_equal(shard, change->shard))
            return IO_FAIL(error, "it has '%s' in another shard: write it there, or rename it",
                           tcemu_shown(name).text);
        change->is_needed |= !shard;
        json_object_set(shards, name, change->shard);
    }
    return TCEMU_OK;
}

static tcemu_status write_index(FILE *stream, const void *change, tcemu_error *error)
{
    return io_json_write(stream, ((const index_change *)change)->index, error);
}

/* With no `write`, it only checks. */
static tcemu_status change_indexes(const char *folder, index_change *change, io_writer write,
                                   tcemu_error *error)
{
    DIR *files = opendir(*folder ? folder : ".");
    tcemu_status status = TCEMU_OK;
    for (const struct dirent *file = NULL;
         files && status == TCEMU_OK && (file = readdir(files));) {
        char path[PATH_MAX + NAME_MAX];
        snprintf(path, sizeof path, "%s%s", folder, file->d_name);
        if (!io_has_suffix(path, IO_SHARD_INDEX))
            continue;
        status = io_read_file(path, change_index, change, error);
        if (status == TCEMU_IO_ERROR)
            status = TCEMU_OK; /* An index that cannot be opened is no one's. */
        else if (status == TCEMU_OK && change->is_needed)
            status = io_replace_file(path, change_index, write, change, error);
    }
    if (files)
        closedir(files);
    return status;
}

tcemu_status io_shard_save(const char *path, const io_safetensors_content *content,
                           tcemu_error *error)
{
    const char *slash = strrchr(path, '/');
    const char *file = slash ? slash + 1 : path;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)(file - path), path);
    /* The check assumes that the size changes. */
    index_change change = {.content = content, .shard = json_string(file), .growth = 1};
    tcemu_status status = change_indexes(folder, &change, NULL, error);
    if (status == TCEMU_OK)
        status = io_safetensors_save(path, content, &change.growth, error);
    if (status == TCEMU_OK)
        status = change_indexes(folder, &change, write_index, error);
    json_decref(change.index);
    json_decref(change.shard);
    return status;
}
