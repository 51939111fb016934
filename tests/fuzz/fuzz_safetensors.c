#include "fuzz.h"

#include "io/shards.h"

static void read_each_tensor(FILE *stream)
{
    static const char *const names[] = {NULL, "a", "b", "model.layers.0.weight"};
    io_safetensors file;
    tcemu_error error;
    bool opened = io_safetensors_open(stream, &file, &error) == TCEMU_OK;
    for (size_t i = 0; opened && i < TCEMU_COUNT(names); i++) {
        io_tensor tensor;
        if (io_safetensors_read(&file, names[i], &tensor, &error) == TCEMU_OK)
            fuzz_use_tensor(&tensor);
        io_tensor_free(&tensor);
    }
    io_safetensors_close(&file);
}

static tcemu_status accept_any(const io_safetensors *old, const io_safetensors_content *content,
                               tcemu_error *error)
{
    (void)old, (void)content, (void)error;
    return TCEMU_OK;
}

static tcemu_status count_tensors(FILE *stream, void *count, tcemu_error *error)
{
    io_safetensors file;
    tcemu_status status = io_safetensors_open(stream, &file, error);
    *(size_t *)count = json_object_size(file.tensors) - !!json_object_get(file.tensors, "a");
    io_safetensors_close(&file);
    return status;
}

/* Writing the tensor "a" into the file must keep the others. */
static void add_a_tensor(FILE *stream)
{
    size_t before = 0;
    size_t after = 0;
    if (count_tensors(stream, &before, NULL) != TCEMU_OK)
        return;
    char path[] = "/dev/shm/tcemu-fuzz-XXXXXX";
    FILE *copy = fdopen(mkstemp(path), "wb");
    FUZZ_REQUIRE(copy);
    rewind(stream);
    for (int byte = 0; (byte = getc(stream)) != EOF;)
        putc(byte, copy);
    fclose(copy);
    io_tensor one = {.data = &(float){1}, .format = TCEMU_TF32, .bytes = sizeof(float)};
    io_safetensors_content content = {&(io_named_tensor){"a", &one}, 1, .accepts = accept_any};
    io_safetensors_save(path, &content, NULL, NULL);
    FUZZ_REQUIRE(io_read_file(path, count_tensors, &after, NULL) == TCEMU_OK && after == before);
    remove(path);
}

tcemu_status fuzz_parse(FILE *stream, tcemu_error *error)
{
    json_t *shard = NULL;
    if (io_safetensors_shard(stream, "a", &shard, error) == TCEMU_OK)
        FUZZ_REQUIRE(json_is_string(shard));
    json_decref(shard);
    read_each_tensor(stream);
    add_a_tensor(stream);
    *error->message = '\0';
    io_recording recording;
    tcemu_status status = io_recording_read(stream, &recording, error);
    if (status == TCEMU_OK)
        status = fuzz_use_recording(&recording, error);
    io_recording_free(&recording);
    return status;
}
