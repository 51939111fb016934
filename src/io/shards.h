/* A sharded checkpoint's index, which says in which file beside it each tensor lies. */
#ifndef TCEMU_IO_SHARDS_H
#define TCEMU_IO_SHARDS_H

#include "io/safetensors.h"

#define IO_SHARD_INDEX ".safetensors.index.json"

/* The name of the file that holds a tensor, as a string for the caller to release. */
tcemu_status io_safetensors_shard(FILE *stream, const char *name, json_t **shard,
                                  tcemu_error *error);

/* io_safetensors_save, which also keeps true any index beside the file that lists it. */
tcemu_status io_shard_save(const char *path, const io_safetensors_content *content,
                           tcemu_error *error);

#endif
