#include "io/npy.h"

#include "io/interpret.h"
#include "io/stream.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are read and written as they lie");

#define MAGIC "\x93NUMPY"
enum {
    MAGIC_SIZE = 6,
    MAX_HEADER = 10000, /* numpy.load's own limit. */
    ALIGNMENT = 64
};

static const struct npy_type {
    const char *code;
    tcemu_format format;
    io_typing typing;
} types[] = {
    {"f8", TCEMU_F64, IO_TYPED},          {"f4", TCEMU_F32, IO_TYPED},
    {"f2", TCEMU_F16, IO_TYPED},          {"f1", TCEMU_E5M2, IO_TYPED},
    {"V1", TCEMU_NO_FORMAT, IO_BITS},     {"V2", TCEMU_NO_FORMAT, IO_BITS},
    {"V4", TCEMU_NO_FORMAT, IO_BITS},     {"V8", TCEMU_NO_FORMAT, IO_BITS},
    {"i1", TCEMU_NO_FORMAT, IO_SIGNED},   {"i2", TCEMU_NO_FORMAT, IO_SIGNED},
    {"i4", TCEMU_NO_FORMAT, IO_SIGNED},   {"i8", TCEMU_NO_FORMAT, IO_SIGNED},
    {"u1", TCEMU_NO_FORMAT, IO_UNSIGNED}, {"u2", TCEMU_NO_FORMAT, IO_UNSIGNED},
    {"u4", TCEMU_NO_FORMAT, IO_UNSIGNED}, {"u8", TCEMU_NO_FORMAT, IO_UNSIGNED},
    {"b1", TCEMU_U8, IO_TYPED},
};

/* The header is a Python dictionary. */
typedef struct header {
    char text[MAX_HEADER + 1];
    const char *next;
    size_t offset; /* Of the text in the file. */
    bool big_endian, fortran_order, is_boolean;
    io_tensor *tensor;
} header;

static bool accept(header *head, const char *word)
{
    head->next += strspn(head->next, " \t\r\n");
    if (strncmp(head->next, word, strlen(word)) != 0)
        return false;
    head->next += strlen(word);
    return true;
}

static tcemu_status expected(const header *head, const char *what, tcemu_error *error)
{
    return IO_FAIL(error, "byte %zu of the header: expected %s, found \"%s\"",
                   head->offset + (size_t)(head->next - head->text), what,
                   io_excerpt(head->next, strcspn(head->next, " \n")).text);
}

static tcemu_status read_string(header *head, io_excerpt_text *string, tcemu_error *error)
{
    const char *end = NULL;
    if (accept(head, "'") || accept(head, "\""))
        end = strchr(head->next, head->next[-1]);
    if (!end)
        return expected(head, "a quoted string", error);
    *string = io_excerpt(head->next, (size_t)(end - head->next));
    head->next = end + 1;
    return TCEMU_OK;
}

static tcemu_status read_type(header *head, tcemu_error *error)
{
    if (accept(head, "["))
        return IO_FAIL(error, "holds a structured array: save one field as a plain array");
    io_excerpt_text descr;
    TCEMU_TRY(read_string(head, &descr, error));
    const char *code = descr.text + (descr.text[0] && strchr("<>|=", descr.text[0]));
    head->big_endian = descr.text[0] == '>';
    for (size_t i = 0; i < TCEMU_COUNT(types); i++) {
        if (strcmp(code, types[i].code) == 0) {
            head->is_boolean = *code == 'b';
            head->tensor->format = types[i].format;
            head->tensor->typing = types[i].typing;
            head->tensor->bytes = (size_t)(code[1] - '0');
            return TCEMU_OK;
        }
    }
    return IO_FAIL(error,
                   "the header's dtype '%s' is not read: save real numbers of up to 64 bits, not "
                   "complex numbers, strings or objects",
                   descr.text);
}

static tcemu_status read_order(header *head, tcemu_error *error)
{
    head->fortran_order = accept(head, "True");
    return head->fortran_order || accept(head, "False") ? TCEMU_OK
                                                        : expected(head, "True or False", error);
}

static tcemu_status read_shape(header *head, tcemu_error *error)
{
    io_tensor *tensor = head->tensor;
    if (!accept(head, "("))
        return expected(head, "the shape's (", error);
    for (bool more = true; !accept(head, ")"); more = accept(head, ",")) {
        if (!more || !isdigit((unsigned char)*head->next))
            return expected(head, more ? "a length in the shape" : "the shape's )", error);
        if (tensor->rank == IO_MAX_RANK)
            return IO_FAIL(error, "the shape has more than %d dimensions", IO_MAX_RANK);
        char *end = NULL;
        errno = 0;
        tensor->shape[tensor->rank++] = strtoull(head->next, &end, 10);
        if (errno)
            return expected(head, "a length that does not overflow", error);
        head->next = end + (*end == 'L'); /* Python 2 wrote the L. */
    }
    return TCEMU_OK;
}

static tcemu_status read_dictionary(header *head, tcemu_error *error)
{
    static const char *const keys[] = {"descr", "fortran_order", "shape"};
    static tcemu_status (*const readers[])(header *, tcemu_error *) = {read_type, read_order,
                                                                       read_shape};
    bool seen[TCEMU_COUNT(keys)] = {false};
    if (!accept(head, "{"))
        return expected(head, "{", error);
    for (bool more = true; !accept(head, "}"); more = accept(head, ",")) {
        io_excerpt_text key;
        TCEMU_TRY(more ? read_string(head, &key, error) : expected(head, ", or }", error));
        size_t i = 0;
        while (i < TCEMU_COUNT(keys) && strcmp(key.text, keys[i]) != 0)
            i++;
        if (i == TCEMU_COUNT(keys) || seen[i])
            return IO_FAIL(error, "the header has an unknown or repeated key '%s'", key.text);
        seen[i] = true;
        TCEMU_TRY(accept(head, ":") ? readers[i](head, error) : expected(head, ":", error));
    }
    for (size_t i = 0; i < TCEMU_COUNT(keys); i++)
        if (!seen[i])
            return IO_FAIL(error, "the header lacks '%s'", keys[i]);
    return TCEMU_OK;
}

static tcemu_status read_header(FILE *stream, header *head, tcemu_error *error)
{
    unsigned char start[MAGIC_SIZE + 2];
    TCEMU_TRY(io_read_bytes(stream, start, sizeof start, "the header", error));
    if (memcmp(start, MAGIC, MAGIC_SIZE) != 0)
        return IO_FAIL(error, "not an npy file: byte 0 does not begin \\x93NUMPY%s",
                       memcmp(start, "PK", 2) == 0 ? " (it is a zip archive, such as an npz)" : "");
    int version = start[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return IO_FAIL(error, "the header gives npy version %d, and 1 to 3 are read", version);
    uint32_t length = 0;
    size_t length_size = version == 1 ? 2 : 4;
    TCEMU_TRY(io_read_bytes(stream, &length, length_size, "the header", error));
    if (length > MAX_HEADER)
        return IO_FAIL(error, "the header claims %u bytes, and the limit is %d", length,
                       MAX_HEADER);
    TCEMU_TRY(io_read_bytes(stream, head->text, length, "the header", error));
    head->next = head->text;
    head->offset = sizeof start + length_size;
    TCEMU_TRY(read_dictionary(head, error));
    accept(head, "");
    if (head->next != head->text + length)
        return expected(head, "only padding after the }", error);
    head->offset += length;
    return TCEMU_OK;
}

static void swap_bytes(io_tensor *tensor)
{
    unsigned char *element = tensor->data;
    for (size_t left = io_tensor_count(tensor); left; left--, element += tensor->bytes) {
        for (size_t low = 0, high = tensor->bytes - 1; low < high; low++, high--) {
            unsigned char byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
    }
}

/* Fortran order is C order with the axes reversed. */
static tcemu_status to_row_major(io_tensor *tensor, tcemu_error *error)
{
    io_tensor stated = *tensor;
    int order[IO_MAX_RANK];
    for (int axis = 0; axis < tensor->rank; axis++) {
        order[axis] = tensor->rank - 1 - axis;
        tensor->shape[axis] = stated.shape[order[axis]];
    }
    return io_tensor_permute(tensor, order, error);
}

tcemu_status io_npy_read(FILE *stream, io_tensor *tensor, tcemu_error *error)
{
    header head = {.tensor = tensor};
    size_t file_size = 0;
    *tensor = (io_tensor){0};
    TCEMU_TRY(io_stream_size(stream, &file_size, error));
    TCEMU_TRY(read_header(stream, &head, error));
    TCEMU_TRY(io_tensor_check_size(tensor, error));
    size_t size = io_tensor_count(tensor) * tensor->bytes;
    size_t held = file_size - head.offset;
    if (size != held)
        return IO_FAIL(error,
                       "the header's shape %s needs %zu bytes from byte %zu on, but %zu follow: %s",
                       io_shape(tensor).text, size, head.offset, held,
                       held < size ? "the file is cut short, or its header is wrong"
                                   : "the header is wrong, or several arrays were saved in a row");
    TCEMU_TRY(io_tensor_allocate(tensor, error));
    TCEMU_TRY(io_read_bytes(stream, tensor->data, size, "the data", error));
    if (head.is_boolean)
        io_tensor_as_booleans(tensor);
    if (head.big_endian)
        swap_bytes(tensor);
    return head.fortran_order ? to_row_major(tensor, error) : TCEMU_OK;
}

tcemu_status io_npy_inspect(FILE *stream, void *unused, tcemu_error *error)
{
    io_tensor old = {0};
    header head = {.tensor = &old};
    size_t file_size = 0;
    if (io_expect_text(stream, unused, error) == TCEMU_OK)
        return TCEMU_OK;
    TCEMU_TRY(io_stream_size(stream, &file_size, error));
    if (read_header(stream, &head, NULL) != TCEMU_OK)
        return head.next ? TCEMU_OK : TCEMU_INVALID; /* One array of another type may go. */
    if (file_size - head.offset > io_tensor_count(&old) * old.bytes)
        return IO_FAIL(error, "it holds several arrays, which would be lost: name a new file");
    return TCEMU_OK;
}

static char kind_of(tcemu_format format)
{
    switch (format) {
    case TCEMU_F64:
    case TCEMU_F32:
    case TCEMU_TF32:
    case TCEMU_F16:
        return 'f';
    case TCEMU_S32:
    case TCEMU_S8:
        return 'i';
    case TCEMU_U8:
        return 'u';
    default:
        return 'V';
    }
}

void io_npy_write(FILE *stream, const io_tensor *tensor)
{
    io_shape_text shape = io_shape(tensor);
    char text[sizeof shape + 80];
    int length = snprintf(
        text, sizeof text, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (%.*s%s), }",
        tensor->bytes == 1 ? '|' : '<', kind_of(tensor->format), tensor->bytes,
        (int)strlen(shape.text) - 2, shape.text + 1, tensor->rank == 1 ? "," : "");
    int before = MAGIC_SIZE + 4;
    int padded = (((before + length) / ALIGNMENT + 1) * ALIGNMENT) - before;
    fprintf(stream, MAGIC "%c%c%c%c%-*s\n", 1, 0, padded & 0xFF, padded >> 8, padded - 1, text);
    fwrite(tensor->data, tensor->bytes, io_tensor_count(tensor), stream);
}
