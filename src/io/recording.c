#include "io/recording.h"

#include "format/formats.h"
#include "io/interpret.h"
#include "io/safetensors.h"
#include "io/stream.h"
#include "io/vectors.h"

static const struct part {
    const char *name;
    size_t offset;
    tcemu_operand operand;
} parts[] = {
    {"a", offsetof(io_recording, a), TCEMU_OPERAND_A},
    {"b", offsetof(io_recording, b), TCEMU_OPERAND_B},
    {"c", offsetof(io_recording, c), TCEMU_OPERAND_C},
    {"d", offsetof(io_recording, d), TCEMU_OPERAND_D},
    {"scale_a", offsetof(io_recording, scale_a), TCEMU_OPERAND_SCALE},
    {"scale_b", offsetof(io_recording, scale_b), TCEMU_OPERAND_SCALE},
};

static io_tensor *tensor_of(const io_recording *recording, const struct part *part)
{
    return (io_tensor *)((const char *)recording + part->offset);
}

static tcemu_status expect_shape(const io_tensor *tensor, size_t tiles, size_t rows, size_t columns,
                                 tcemu_error *error)
{
    if (tensor->shape[0] == tiles && tensor->shape[1] == rows && tensor->shape[2] == columns)
        return TCEMU_OK;
    return IO_FAIL(error, "%s has shape %s, and the others call for [%zu, %zu, %zu]", tensor->name,
                   io_shape(tensor).text, tiles, rows, columns);
}

tcemu_status io_recording_check(const io_recording *recording, tcemu_error *error)
{
    size_t tiles = recording->a.shape[0];
    size_t m = recording->a.shape[1];
    size_t k = recording->a.shape[2];
    size_t n = recording->b.shape[2];
    size_t blocks = recording->scale_a.shape[2];
    TCEMU_TRY(expect_shape(&recording->b, tiles, k, n, error));
    TCEMU_TRY(expect_shape(&recording->c, tiles, m, n, error));
    TCEMU_TRY(expect_shape(&recording->d, tiles, m, n, error));
    if (!io_tensor_count(&recording->d))
        return IO_FAIL(error, "holds no results");
    if (!recording->scale_a.data)
        return TCEMU_OK;
    TCEMU_TRY(expect_shape(&recording->scale_a, tiles, m, blocks, error));
    return expect_shape(&recording->scale_b, tiles, blocks, n, error);
}

static tcemu_status read_parts(const io_safetensors *file, io_recording *recording,
                               tcemu_error *error)
{
    TCEMU_TRY(io_json_check_version(json_object_get(file->metadata, "version"),
                                    IO_RECORDING_VERSION, error));
    bool scaled =
        json_object_get(file->tensors, "scale_a") || json_object_get(file->tensors, "scale_b");
    for (const struct part *part = parts; part < parts + TCEMU_COUNT(parts); part++) {
        io_tensor *tensor = tensor_of(recording, part);
        if (part->operand == TCEMU_OPERAND_SCALE && !scaled)
            continue;
        if (!json_object_get(file->tensors, part->name))
            return IO_FAIL(error, "not a recording: it has no tensor '%s'", part->name);
        TCEMU_TRY(io_safetensors_read(file, part->name, tensor, error));
        if (tensor->rank != 3)
            return IO_FAIL(error, "%s has shape %s, and a recording's are [tiles, rows, columns]",
                           tensor->name, io_shape(tensor).text);
    }
    return io_recording_check(recording, error);
}

tcemu_status io_recording_read(FILE *stream, io_recording *recording, tcemu_error *error)
{
    *recording = (io_recording){0};
    io_safetensors file;
    tcemu_status status = io_safetensors_open(stream, &file, error);
    if (status == TCEMU_OK)
        status = read_parts(&file, recording, error);
    recording->metadata = json_incref(file.metadata);
    io_json_make_printable(recording->metadata);
    io_safetensors_close(&file);
    return status;
}

static tcemu_status parse_recording(FILE *stream, void *recording, tcemu_error *error)
{
    return io_recording_read(stream, recording, error);
}

tcemu_status io_recording_load(const char *path, io_recording *recording, tcemu_error *error)
{
    *recording = (io_recording){0};
    TCEMU_TRY(io_refuse_vectors(path, error));
    return io_read_file(path, parse_recording, recording, error);
}

void io_recording_free(io_recording *recording)
{
    for (size_t i = 0; i < TCEMU_COUNT(parts); i++)
        io_tensor_free(tensor_of(recording, &parts[i]));
    json_decref(recording->metadata);
    recording->metadata = NULL;
}

static bool have_same(const json_t *left, const json_t *right, const char *key)
{
    const json_t *value = json_object_get(left, key);
    return value ? json_equal(value, json_object_get(right, key)) : !json_object_get(right, key);
}

/* A recording replaces an earlier one of its own card and instruction, and a prediction replaces a
 * prediction. No old part may be left over beside the new ones. */
static tcemu_status accepts_recording(const io_safetensors *old,
                                      const io_safetensors_content *content, tcemu_error *error)
{
    size_t replaced = 0;
    for (size_t i = 0; i < content->count; i++)
        replaced += content->tensors[i].tensor->data &&
                    json_object_get(old->tensors, content->tensors[i].name);
    const json_t *metadata = content->metadata;
    bool is_prediction = json_object_get(old->metadata, IO_PREDICTED);
    if (replaced == json_object_size(old->tensors) &&
        have_same(old->metadata, metadata, IO_PREDICTED) &&
        (is_prediction || (have_same(old->metadata, metadata, "device") &&
                           have_same(old->metadata, metadata, "instruction"))))
        return TCEMU_OK;
    return IO_FAIL(error, "it holds other tensors or another recording, which would be lost: "
                          "name a new file or folder");
}

tcemu_status io_recording_save(const char *path, const io_recording *recording, tcemu_error *error)
{
    io_named_tensor tensors[TCEMU_COUNT(parts)];
    for (size_t i = 0; i < TCEMU_COUNT(parts); i++)
        tensors[i] = (io_named_tensor){parts[i].name, tensor_of(recording, &parts[i])};
    io_safetensors_content content = {
        .tensors = tensors,
        .count = TCEMU_COUNT(parts),
        .accepts = accepts_recording,
        .metadata = json_pack("{so}", "version", json_sprintf("%d", IO_RECORDING_VERSION))};
    if (!content.metadata)
        return TCEMU_OUT_OF_MEMORY(error);
    json_object_update_missing(content.metadata, recording->metadata);
    tcemu_status status = io_safetensors_save(path, &content, NULL, error);
    json_decref(content.metadata);
    return status;
}

const char *io_recording_text(const io_recording *recording, const char *key)
{
    return json_string_value(json_object_get(recording->metadata, key));
}

static tcemu_status find_model(const io_recording *recording, const char *gpu,
                               const tcemu_model **model, tcemu_error *error)
{
    const char *arch = io_recording_text(recording, "arch");
    const char *device = io_recording_text(recording, "device");
    if (!gpu && !arch && !device)
        return IO_FAIL(error, "the metadata gives neither 'arch' nor 'device'");
    if (!gpu)
        gpu = arch && (!device || tcemu_model_find(arch, model, NULL) == TCEMU_OK) ? arch : device;
    return tcemu_model_find(gpu, model, error);
}

tcemu_status io_recording_instruction(const io_recording *recording, const char *gpu,
                                      const tcemu_model **model,
                                      const tcemu_instruction **instruction, tcemu_error *error)
{
    TCEMU_TRY(find_model(recording, gpu, model, error));
    const char *name = io_recording_text(recording, "instruction");
    if (!name)
        return IO_FAIL(error, "the metadata gives no 'instruction'");
    return tcemu_instruction_find(*model, name, TCEMU_NO_FORMAT, TCEMU_NO_FORMAT, TCEMU_NO_FORMAT,
                                  instruction, error);
}

static bool is_stored_as(tcemu_format format, tcemu_format stored)
{
    return stored == format || stored == TCEMU_NO_FORMAT ||
           (format == TCEMU_TF32 && stored == TCEMU_F32) ||
           (format == TCEMU_UE4M3 && stored == TCEMU_E4M3);
}

static tcemu_status set_format(io_tensor *tensor, tcemu_format format, tcemu_error *error)
{
    const char *name = tcemu_format_names[format];
    if (tensor->typing == IO_NUMBERS) {
        size_t inexact = 0;
        TCEMU_TRY(io_tensor_convert(tensor, format == TCEMU_TF32 ? TCEMU_F32 : format,
                                    TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE, &inexact, error));
        if (inexact)
            return IO_FAIL(error, "%s has %zu value%s that %s cannot hold", tensor->name, inexact,
                           inexact == 1 ? "" : "s", name);
    }
    if (!is_stored_as(format, tensor->format) || tensor->bytes != tcemu_format_bytes(format))
        return IO_FAIL(error, "%s holds %s, and the instruction takes %s", tensor->name,
                       tensor->format ? tcemu_format_names[tensor->format] : "integers", name);
    /* Not io_tensor_as_bits: a recording may test that the card ignores a byte's spare bits. */
    tensor->format = format;
    tensor->typing = IO_TYPED;
    return TCEMU_OK;
}

tcemu_status io_recording_set_formats(io_recording *recording, const tcemu_unit *unit,
                                      tcemu_error *error)
{
    for (const struct part *part = parts; part < parts + TCEMU_COUNT(parts); part++) {
        io_tensor *tensor = tensor_of(recording, part);
        tcemu_format format = tcemu_unit_format(unit, part->operand);
        if (!format != !tensor->data)
            return IO_FAIL(error, "'%s' is %s, and the instruction is %sblock-scaled", part->name,
                           format ? "missing" : "there", format ? "" : "not ");
        if (format)
            TCEMU_TRY(set_format(tensor, format, error));
    }
    return TCEMU_OK;
}

tcemu_status io_recording_pad(io_recording *recording, size_t k, tcemu_error *error)
{
    if (recording->a.shape[2] >= k)
        return TCEMU_OK;
    TCEMU_TRY(io_tensor_resize(&recording->a, 2, k, 0, error));
    return io_tensor_resize(&recording->b, 1, k, 0, error);
}

tcemu_gemm_args io_recording_args(const io_recording *recording)
{
    tcemu_gemm_args args;
    tcemu_gemm_args_init(&args, sizeof args);
    args.batch = recording->a.shape[0];
    args.m = recording->a.shape[1];
    args.k = recording->a.shape[2];
    args.n = recording->b.shape[2];
    args.a = io_tensor_matrix(&recording->a);
    args.b = io_tensor_matrix(&recording->b);
    args.c = io_tensor_matrix(&recording->c);
    if (recording->scale_a.data) {
        args.scale_a = io_tensor_matrix(&recording->scale_a);
        args.scale_b = io_tensor_matrix(&recording->scale_b);
    }
    return args;
}
