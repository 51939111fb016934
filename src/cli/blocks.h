/* Quantising an array to a block format. */
#ifndef TCEMU_CLI_BLOCKS_H
#define TCEMU_CLI_BLOCKS_H

#include "cli/arrays.h"

#include <tcemu/quantize.h>
#include <tcemu/tensor.h>

typedef struct cli_block_options {
    const char *rule;
    double tensor_scale; /* 0 to choose it from the values. */
} cli_block_options;

extern const cli_option cli_block_table[];

/* Takes the name of a format or of a block format. `block` is NULL for the first, and `element` is
 * the format of the elements for either. `option` names the option in a message. */
tcemu_status cli_parse_format(const char *option, const char *name, tcemu_format *element,
                              const tcemu_block_format **block, tcemu_error *error);

tcemu_status cli_parse_scale_rule(cli_call *call, const cli_block_options *options,
                                  tcemu_scale_rule *rule);

/* A file's array as the library takes it, perhaps with its last two axes exchanged. */
tcemu_tensor cli_view(const io_tensor *tensor, bool transposed);

/* The call owns the tensors. */
typedef struct cli_quantized {
    io_tensor *elements, *scales;
    io_tensor *values; /* What the elements and the scales stand for, in f32. */
    double tensor_scale;
    double relative_error; /* In the Euclidean norm, over the finite values. */
} cli_quantized;

/* Blocks run along the last axis. Notes the error. */
tcemu_status cli_quantize(cli_call *call, const io_tensor *tensor, const tcemu_block_format *format,
                          const cli_block_options *options, cli_quantized *result);

/* For blocks that were made from `tensor`: gives their values and their error, and notes that. */
tcemu_status cli_note_quantized(cli_call *call, const tcemu_tensor *tensor,
                                const tcemu_blocks *blocks, cli_quantized *result);

#endif
