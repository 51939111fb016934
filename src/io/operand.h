/* Arrays named as on the command line: x.npy, x.safetensors[:name], a sharded checkpoint's
 * x.safetensors.index.json:name, or a text file. */
#ifndef TCEMU_IO_OPERAND_H
#define TCEMU_IO_OPERAND_H

#include "io/tensor.h"

/* A result's name in a safetensors file, unless the user gives one. */
#define IO_RESULT_NAME "d"

/* The names that checkpoints give a tensor's block scales and NVFP4's second level. */
#define IO_SCALE_SUFFIX "_scale"
#define IO_TENSOR_SCALE_SUFFIX "_scale_2"

/* Leaves nothing to free after a failure. */
tcemu_status io_load(const char *operand, io_tensor *tensor, tcemu_error *error);

typedef struct io_save_options {
    const char *name;   /* Of the tensor in a safetensors file, unless the operand gives one. */
    const char *source; /* The operand that it was made from, or NULL. */
    bool hex;           /* Text as hex floats. */
    bool packed;        /* FP4 and FP6 end to end. */
    /* Further tensors for a safetensors file, each named NAME followed by its suffix. */
    struct io_companion {
        const char *suffix;
        const io_tensor *tensor;
    } companions[2];
} io_save_options;

/* Atomically. The suffix chooses the kind: .npy, .safetensors, .csv, .tsv or .txt. A safetensors
 * file keeps its other tensors. */
tcemu_status io_save(const char *operand, const io_tensor *tensor, const io_save_options *options,
                     tcemu_error *error);

/* Whether io_save could start, for asking before a long computation. */
tcemu_status io_check_savable(const char *operand, int rank, tcemu_error *error);

bool io_names_safetensors(const char *operand);

#endif
