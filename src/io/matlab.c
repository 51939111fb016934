#include "io/matlab.h"

#include "format/formats.h"
#include "io/interpret.h"
#include "io/stream.h"
#include "io/text.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const input_names[] = {"fp16", "bf16", "tf32", "E4M3", "E5M2"};

/* The files do not say which instruction made them. These two cards' FP8 results in f32 came from
 * wgmma with c = 0, whatever the c file holds. Other FP8 results came from mma, the rest from wmma.
 */
static const char *const recorded_with_wgmma[] = {"H100", "H200"};

typedef struct file_name {
    int folder_length;
    char role, gpu[32], format[8];
} file_name;

static bool parse_name(const char *path, file_name *name)
{
    const char *slash = strrchr(path, '/');
    const char *base = slash ? slash + 1 : path;
    int length = 0;
    *name = (file_name){.folder_length = (int)(base - path), .role = *base};
    return *base && strchr("abcd", *base) &&
           sscanf(base + 1, "_%31[A-Za-z0-9]_%4[A-Za-z0-9].txt%n", name->gpu, name->format,
                  &length) == 2 &&
           length && !base[1 + length] &&
           tcemu_format_parse(name->format, &(tcemu_format){0}, NULL) == TCEMU_OK;
}

char io_matlab_role(const char *path)
{
    file_name name;
    return (char)(parse_name(path, &name) ? name.role : 0);
}

/* Leaves `next` at the line's end. */
static tcemu_status read_line(const char **next, int base, uint32_t *words, size_t *count,
                              tcemu_error *error)
{
    size_t digits = base == 2 ? 32 : 8;
    for (*count = 0;; *next += digits) {
        *next += strspn(*next, " \t\r");
        size_t length = strcspn(*next, " \t\r\n");
        if (!length)
            return TCEMU_OK;
        if (length != digits ||
            strspn(*next, base == 2 ? "01" : "0123456789abcdefABCDEF") != digits)
            return IO_FAIL(error, "word %zu, \"%s\", is not %zu %s digits", *count + 1,
                           io_excerpt(*next, length).text, digits, base == 2 ? "binary" : "hex");
        words[(*count)++] = (uint32_t)strtoul(*next, NULL, base);
    }
}

static tcemu_status read_lines(const char *text, int base, io_tensor *words, tcemu_error *error)
{
    size_t most = (strlen(text) / 8) + 1;
    TCEMU_TRY(io_tensor_create(words, TCEMU_F32, 3, (size_t[]){1, 1, most}, error));
    size_t rows = 0;
    size_t width = 0;
    for (size_t line = 1; *text; line++, text += *text == '\n') {
        size_t count = 0;
        TCEMU_TRY(
            io_at(read_line(&text, base, (uint32_t *)words->data + (rows * width), &count, error),
                  error, "line %zu", line));
        if (!count)
            continue;
        if (rows++ && count != width)
            return IO_FAIL(error, "line %zu has %zu words, and those before it %zu", line, count,
                           width);
        width = count;
    }
    words->shape[0] = rows;
    words->shape[2] = width;
    return rows ? TCEMU_OK : IO_FAIL(error, "the file is empty");
}

tcemu_status io_matlab_read_words(FILE *stream, int base, io_tensor *words, tcemu_error *error)
{
    char *text = NULL;
    *words = (io_tensor){0};
    TCEMU_TRY(io_read_text(stream, IO_MAX_TEXT_MIB, &text, error));
    tcemu_status status = read_lines(text, base, words, error);
    free(text);
    return status;
}

static tcemu_status parse_hex(FILE *stream, void *words, tcemu_error *error)
{
    return io_matlab_read_words(stream, 16, words, error);
}

static tcemu_status parse_binary(FILE *stream, void *words, tcemu_error *error)
{
    return io_matlab_read_words(stream, 2, words, error);
}

typedef struct path_text {
    char text[PATH_MAX];
} path_text;

static path_text neighbour(const char *path, const file_name *name, char role, const char *format)
{
    path_text result;
    snprintf(result.text, sizeof result.text, "%.*s%c_%s_%s.txt", name->folder_length, path, role,
             name->gpu, format);
    return result;
}

static tcemu_status load(const char *path, const file_name *name, char role, const char *format,
                         io_tensor *words, tcemu_error *error)
{
    path_text full = neighbour(path, name, role, format);
    TCEMU_TRY(io_read_file(full.text, role < 'c' ? parse_hex : parse_binary, words, error));
    snprintf(words->name, sizeof words->name, "%.200s", full.text + name->folder_length);
    words->typing = IO_NUMBERS;
    return TCEMU_OK;
}

static tcemu_status name_instruction(const file_name *name, tcemu_format in,
                                     io_recording *recording, tcemu_error *error)
{
    tcemu_format out = TCEMU_NO_FORMAT;
    TCEMU_TRY(tcemu_format_parse(name->format, &out, error));
    const char *a = tcemu_format_names[in];
    const char *d = tcemu_format_names[out];
    bool fp8 = tcemu_format_bytes(in) == 1;
    bool wgmma = false;
    for (size_t i = 0; i < TCEMU_COUNT(recorded_with_wgmma); i++)
        wgmma |= fp8 && out == TCEMU_F32 && strcmp(name->gpu, recorded_with_wgmma[i]) == 0;

    const char *shape = in == TCEMU_TF32 ? "wmma.m16n16k8" : "wmma.m16n16k16";
    json_t *instruction =
        wgmma ? json_sprintf("wgmma.m64n8k32.%s.%s.%s", d, a, a)
              : json_sprintf("%s.%s.%s.%s.%s", fp8 ? "mma.m16n8k32" : shape, d, a, a, d);
    recording->metadata = json_pack("{ss so ss}", "device", name->gpu, "instruction", instruction,
                                    "source", "Khattak and Mikaitis, MATLAB-tensor-core");
    if (wgmma)
        memset(recording->c.data, 0, io_tensor_count(&recording->c) * recording->c.bytes);
    /* For an f16 result, the recording program rounded c. */
    return io_tensor_convert(&recording->c, out, TCEMU_NEAREST_EVEN, TCEMU_OVERFLOW_IEEE, NULL,
                             error);
}

tcemu_status io_matlab_load(const char *path, io_recording *recording, tcemu_error *error)
{
    *recording = (io_recording){0};
    file_name name;
    if (!parse_name(path, &name) || name.role != 'd')
        return IO_FAIL(error, "%s: holds operands: give its folder, or the d file beside it",
                       tcemu_shown(path).text);
    size_t input = 0;
    while (input < TCEMU_COUNT(input_names) &&
           access(neighbour(path, &name, 'a', input_names[input]).text, F_OK) != 0)
        input++;
    if (input == TCEMU_COUNT(input_names))
        return IO_FAIL(error, "%s: there is no a_%s_FORMAT.txt beside it", tcemu_shown(path).text,
                       name.gpu);

    TCEMU_TRY(load(path, &name, 'a', input_names[input], &recording->a, error));
    TCEMU_TRY(load(path, &name, 'b', input_names[input], &recording->b, error));
    TCEMU_TRY(load(path, &name, 'c', "fp32", &recording->c, error));
    TCEMU_TRY(load(path, &name, 'd', name.format, &recording->d, error));
    recording->b.shape[1] = recording->b.shape[2];
    recording->b.shape[2] = 1;
    TCEMU_TRY(io_at(io_recording_check(recording, error), error, "%s", path));
    tcemu_format format = TCEMU_NO_FORMAT;
    TCEMU_TRY(tcemu_format_parse(input_names[input], &format, error));
    return name_instruction(&name, format, recording, error);
}
