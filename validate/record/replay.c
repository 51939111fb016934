#include "record/replay.h"

#include "format/formats.h"
#include "io/interpret.h"
#include "io/stream.h"
#include "io/text.h"
#include "unit/unit.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static json_t *code_at(const io_tensor *tensor, size_t index)
{
    int digits = 2 * (int)tcemu_format_bytes(tensor->format);
    return json_sprintf("0x%0*" PRIx64, digits, io_tensor_word(tensor, index));
}

static json_t *codes(const io_tensor *tensor, size_t first, size_t stride, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, code_at(tensor, first + (i * stride)));
    return list;
}

static json_t *row_of(const io_tensor *tensor, size_t tile, size_t row)
{
    size_t length = tensor->shape[2];
    return tensor->data ? codes(tensor, ((tile * tensor->shape[1]) + row) * length, 1, length)
                        : NULL;
}

static json_t *column_of(const io_tensor *tensor, size_t tile, size_t column)
{
    size_t length = tensor->shape[1];
    size_t width = tensor->shape[2];
    return tensor->data ? codes(tensor, (tile * length * width) + column, width, length) : NULL;
}

static json_t *element(const io_tensor *tensor, size_t index)
{
    return json_pack("{so ss}", "bits", code_at(tensor, index), "value",
                     io_value(io_tensor_value(tensor, index), true).text);
}

static json_t *describe(const io_recording *recording, const io_tensor *ours, size_t index,
                        const char *kernel)
{
    size_t column = index % ours->shape[2];
    size_t row = index / ours->shape[2] % ours->shape[1];
    size_t tile = index / ours->shape[2] / ours->shape[1];
    return json_pack(
        "{sI sI sI ss? so so so* so* so so so}", "tile", (json_int_t)tile, "row", (json_int_t)row,
        "column", (json_int_t)column, "kernel", kernel, "a", row_of(&recording->a, tile, row), "b",
        column_of(&recording->b, tile, column), "scale_a", row_of(&recording->scale_a, tile, row),
        "scale_b", column_of(&recording->scale_b, tile, column), "c", element(&recording->c, index),
        "card", element(&recording->d, index), "model", element(ours, index));
}

static bool differs(const io_recording *recording, const io_tensor *ours, size_t index)
{
    return io_tensor_word(ours, index) != io_tensor_word(&recording->d, index) &&
           !(recording->any_nan && isnan(io_tensor_value(ours, index)) &&
             isnan(io_tensor_value(&recording->d, index)));
}

/* `wrong` has a byte for each result, set once a kernel has missed it. */
static tcemu_status run_kernel(const io_recording *recording, const tcemu_unit *unit,
                               struct replay_options options, io_tensor *ours, unsigned char *wrong,
                               struct replay *replay, tcemu_error *error)
{
    tcemu_gemm_report report = {.size = sizeof report};
    tcemu_gemm_args args = io_recording_args(recording);
    args.d = io_tensor_output(ours);
    args.threads = options.threads;
    args.kernel = options.kernel;
    args.report = &report;
    TCEMU_TRY(tcemu_gemm(unit, &args, error));
    replay->vector_tiles += report.narrow_tiles + report.wide_tiles;
    replay->scalar_tiles += report.scalar_tiles;
    for (size_t i = 0; i < replay->compared; i++) {
        if (wrong[i] || !differs(recording, ours, i))
            continue;
        wrong[i] = 1;
        if (replay->mismatches++ == 0)
            replay->first_mismatch = describe(recording, ours, i, report.kernel);
    }
    return TCEMU_OK;
}

/* The card ran whole instructions: products that a recording leaves out were zero. */
static tcemu_status pad(io_recording *recording, const tcemu_unit *unit, size_t step,
                        tcemu_error *error)
{
    size_t given = recording->a.shape[2];
    size_t k = given > step && step ? (given + step - 1) / step * step : step;
    TCEMU_TRY(io_recording_pad(recording, k, error));
    if (!recording->scale_a.data)
        return TCEMU_OK;
    size_t block = (size_t)unit->scale_block;
    size_t blocks = (recording->a.shape[2] + block - 1) / block;
    size_t held = recording->scale_a.shape[2];
    if (held > blocks || held * block < given)
        return IO_FAIL(error, "%zu scales do not cover a k of %zu in blocks of %zu", held, given,
                       block);
    uint64_t one = tcemu_code_from_double(recording->scale_a.format, 1);
    TCEMU_TRY(io_tensor_resize(&recording->scale_a, 2, blocks, one, error));
    return io_tensor_resize(&recording->scale_b, 1, blocks, one, error);
}

tcemu_status replay_recording(io_recording *recording, const tcemu_unit *unit, size_t k,
                              struct replay_options options, struct replay *replay,
                              tcemu_error *error)
{
    *replay = (struct replay){.compared = io_tensor_count(&recording->d)};
    TCEMU_TRY(io_recording_set_formats(recording, unit, error));
    TCEMU_TRY(pad(recording, unit, k, error));

    io_tensor ours = {0};
    io_tensor wrong = {0};
    tcemu_status status =
        io_tensor_create(&ours, recording->d.format, 3, recording->d.shape, error);
    if (status == TCEMU_OK)
        status = io_tensor_create(&wrong, TCEMU_U8, 1, &replay->compared, error);
    bool all = options.kernel && strcmp(options.kernel, "all") == 0;
    for (size_t i = 0; status == TCEMU_OK && (all ? tcemu_kernel_name(i) != NULL : i == 0); i++) {
        options.kernel = all ? tcemu_kernel_name(i) : options.kernel;
        status = run_kernel(recording, unit, options, &ours, wrong.data, replay, error);
    }
    io_tensor_free(&ours);
    io_tensor_free(&wrong);
    return status;
}
