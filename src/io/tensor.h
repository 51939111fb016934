/* An array read from a file, or on its way to one. */
#ifndef TCEMU_IO_TENSOR_H
#define TCEMU_IO_TENSOR_H

#include <tcemu/gemm.h>

#define IO_MAX_RANK 16
#define IO_NAME_SIZE 512

/* How much a file says about its elements. */
typedef enum io_typing {
    IO_TYPED,    /* `format` is the data's own. */
    IO_NUMBERS,  /* Text or wide integers, held as f64. They suggest no format. */
    IO_BITS,     /* Words of `bytes` bytes, as NumPy saves ml_dtypes arrays. */
    IO_UNSIGNED, /* Integers of `bytes` bytes, which may be values or a view of bits. */
    IO_SIGNED
} io_typing;

/* Row-major, in native byte order, one element to a byte or more. All fields zero is "absent". */
typedef struct io_tensor {
    void *data;
    tcemu_format format; /* TCEMU_NO_FORMAT for the last three typings. See io/interpret.h. */
    io_typing typing;
    size_t bytes; /* Of an element. */
    int rank;
    size_t shape[IO_MAX_RANK];
    bool is_text;            /* A matrix from text, which may have been meant as a vector. */
    size_t headings;         /* Lines of a text file that were skipped as titles or labels. */
    bool may_hold_labels;    /* Its first row or column counts from 0, as pandas's labels do. */
    char name[IO_NAME_SIZE]; /* For messages. */
} io_tensor;

/* Both fill with zeros. The second takes the size, the rank and the shape that the tensor holds. */
tcemu_status io_tensor_create(io_tensor *tensor, tcemu_format format, int rank, const size_t *shape,
                              tcemu_error *error);
tcemu_status io_tensor_allocate(io_tensor *tensor, tcemu_error *error);
void io_tensor_free(io_tensor *tensor);

/* Fails if the shape's size in bits would overflow. io_tensor_count assumes that it doesn't. */
tcemu_status io_tensor_check_size(const io_tensor *tensor, tcemu_error *error);
size_t io_tensor_count(const io_tensor *tensor);

/* An element's bits, in a tensor of any typing. */
uint64_t io_tensor_word(const io_tensor *tensor, size_t index);

/* These replace the tensor's data. Resizing cuts one axis, or extends it with the code `fill`.
 * Axis i of a permuted tensor is axis `order[i]` of the old one. */
tcemu_status io_tensor_resize(io_tensor *tensor, int axis, size_t length, uint64_t fill,
                              tcemu_error *error);
tcemu_status io_tensor_permute(io_tensor *tensor, const int *order, tcemu_error *error);
tcemu_status io_tensor_transpose(io_tensor *tensor, tcemu_error *error);
void io_tensor_replace(io_tensor *tensor, io_tensor *replacement);

/* The last two axes as a matrix and the others as a batch. An axis of length 1 has stride 0. */
tcemu_matrix io_tensor_matrix(const io_tensor *tensor);
tcemu_output io_tensor_output(io_tensor *tensor);

/* "[2, 3]", by value so that it can be an argument: io_shape(tensor).text. */
typedef struct io_shape_text {
    char text[(IO_MAX_RANK * 22) + 3];
} io_shape_text;
io_shape_text io_shape(const io_tensor *tensor);

#endif
