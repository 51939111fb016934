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

tcemu_status fuzz_parse(FILE *stream, tcemu_error *error)
{
    json_t *shard = NULL;
    if (io_safetensors_shard(stream, "a", &shard, error) == TCEMU_OK)
        FUZZ_REQUIRE(json_is_string(shard));
    json_decref(shard);
    read_each_tensor(stream);
    *error->message = '\0';
    io_recording recording;
    tcemu_status status = io_recording_read(stream, &recording, error);
    if (status == TCEMU_OK)
        status = fuzz_use_recording(&recording, error);
    io_recording_free(&recording);
    return status;
}
