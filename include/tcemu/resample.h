/* Pooling and interpolation over one to three axes, and their gradients, in f32, f16 and bf16.
 * operator.h says what the four parts of each are for.
 *
 * x and y are [batch, channels, ...], with any strides, and the caller gives y its shape. With
 * `backward`, y holds the gradient of the result and x receives that of the input. An array has a
 * value for each axis after the channels. */
#ifndef TCEMU_RESAMPLE_H
#define TCEMU_RESAMPLE_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

#define TCEMU_RESAMPLE_AXES 3

typedef struct tcemu_pool_args {
    size_t size;
    tcemu_tensor x, y;
    bool backward;
    bool maximum;       /* Otherwise the average. */
    bool adaptive;      /* The windows follow from the two shapes, and the arrays are not read. */
    bool channels_last; /* The layout that PyTorch would suggest for x. It bears on the choice. */
    int kernel[TCEMU_RESAMPLE_AXES], stride[TCEMU_RESAMPLE_AXES], padding[TCEMU_RESAMPLE_AXES];
    int dilation[TCEMU_RESAMPLE_AXES]; /* Of a maximum's window. 0 is taken as 1. */
    bool counts_padding;               /* In an average's divisor. */
    int divisor;                       /* If not 0, it replaces an average's own. */
    /* Where each maximum lies in its channel, counted in row-major order. They have y's shape and
     * strides. The forward call writes them unless this is NULL, and the backward call reads them.
     */
    int64_t *indices;
} tcemu_pool_args;

typedef enum tcemu_interpolation {
    TCEMU_INTERPOLATE_NEAREST,
    TCEMU_INTERPOLATE_NEAREST_EXACT,
    TCEMU_INTERPOLATE_LINEAR,
    TCEMU_INTERPOLATE_CUBIC /* Over two axes. */
} tcemu_interpolation;

typedef struct tcemu_interpolate_args {
    size_t size;
    tcemu_tensor x, y;
    tcemu_interpolation mode;
    bool backward;
    bool align_corners;
    bool antialias;     /* For the linear and cubic modes, over two axes. */
    bool channels_last; /* The layout that PyTorch would suggest for x. It bears on the choice. */
    double scales[TCEMU_RESAMPLE_AXES]; /* y's length over x's. With 0, the shapes give it. */
} tcemu_interpolate_args;

TCEMU_API const tcemu_op_kind *tcemu_pool_kind(void);
TCEMU_API tcemu_status tcemu_pool_choose(const tcemu_card *card, const tcemu_request *request,
                                         const tcemu_pool_args *args, tcemu_op_choice *choice,
                                         tcemu_error *error);
TCEMU_API tcemu_status tcemu_pool(const tcemu_op_choice *choice, const tcemu_pool_args *args,
                                  const tcemu_context *context, tcemu_error *error);

TCEMU_API const tcemu_op_kind *tcemu_interpolate_kind(void);
TCEMU_API tcemu_status tcemu_interpolate_choose(const tcemu_card *card,
                                                const tcemu_request *request,
                                                const tcemu_interpolate_args *args,
                                                tcemu_op_choice *choice, tcemu_error *error);
TCEMU_API tcemu_status tcemu_interpolate(const tcemu_op_choice *choice,
                                         const tcemu_interpolate_args *args,
                                         const tcemu_context *context, tcemu_error *error);

TCEMU_END_DECLS
#endif
