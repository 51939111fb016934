/* safetensors files. Only the header and the tensors asked for are read.
 *
 * A format with no dtype is stored in a plain one (tf32 as F32, the others as U8), and the metadata
 * key "format.NAME" says what it is. */
#ifndef TCEMU_IO_SAFETENSORS_H
#define TCEMU_IO_SAFETENSORS_H

#include "io/json.h"
#include "io/stream.h"
#include "io/tensor.h"

#include <stdio.h>

#define IO_MAX_SAFETENSORS_HEADER 100000000
#define IO_METADATA "__metadata__"
#define IO_FORMAT_KEY "format.%s"

typedef struct io_dtype {
    const char *name;
    int bits;
    tcemu_format format;
    io_typing typing;
} io_dtype;

/* The dtype in which a format is stored. */
const io_dtype *io_safetensors_dtype(tcemu_format format, bool packed);

typedef struct io_safetensors {
    FILE *stream;
    json_t *tensors;  /* By name. */
    json_t *metadata; /* NULL, or an object of strings. */
    size_t data_start, data_size;
} io_safetensors;

/* Needs closing after a failure too. The stream stays the caller's. */
tcemu_status io_safetensors_open(FILE *stream, io_safetensors *file, tcemu_error *error);
void io_safetensors_close(io_safetensors *file);

/* A NULL name takes a file's only tensor. After a failure the tensor may still need freeing. */
tcemu_status io_safetensors_read(const io_safetensors *file, const char *name, io_tensor *tensor,
                                 tcemu_error *error);

/* Where an entry's bytes begin and end, counted from `data_start`. */
tcemu_status io_safetensors_span(const io_safetensors *file, const json_t *entry, size_t span[2],
                                 tcemu_error *error);

/* Fails, with the keys of `tensors` that are nearest to `name`, which may be NULL. */
tcemu_status io_no_such_tensor(json_t *tensors, const char *name, tcemu_error *error);

typedef struct io_named_tensor {
    const char *name;
    const io_tensor *tensor; /* Left out if its data is NULL. */
} io_named_tensor;

typedef struct io_safetensors_content {
    const io_named_tensor *tensors;
    size_t count;
    json_t *metadata; /* NULL, or an object of strings. */
    bool packed;      /* FP4 and FP6 as F4 and F6, and not one to a byte. */
    /* Fails if the tensors do not belong in an existing file. */
    tcemu_status (*accepts)(const io_safetensors *old, const struct io_safetensors_content *content,
                            tcemu_error *error);
    const void *context; /* For `accepts`. */
} io_safetensors_content;

/* Adds the tensors and the metadata to a file, in place of any with their names. All else in it
 * stays byte for byte. `growth`, if not NULL, gets the change in the bytes of all tensors. */
tcemu_status io_safetensors_save(const char *path, const io_safetensors_content *content,
                                 json_int_t *growth, tcemu_error *error);

/* Whether io_safetensors_save could start. It needs only the tensors' names. */
tcemu_status io_safetensors_check_savable(const char *path, const io_safetensors_content *content,
                                          tcemu_error *error);

#endif
