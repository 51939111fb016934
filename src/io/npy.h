/* NumPy's .npy files, versions 1 to 3, as numpy.lib.format describes them. */
#ifndef TCEMU_IO_NPY_H
#define TCEMU_IO_NPY_H

#include "io/tensor.h"

#include <stdio.h>

/* After a failure the tensor may still need freeing. */
tcemu_status io_npy_read(FILE *stream, io_tensor *tensor, tcemu_error *error);

/* For io_replace_file: passes text, and an npy file of one array. */
tcemu_status io_npy_inspect(FILE *stream, void *unused, tcemu_error *error);

/* A format that NumPy lacks is written as untyped words, as ml_dtypes arrays are. */
void io_npy_write(FILE *stream, const io_tensor *tensor);

#endif
