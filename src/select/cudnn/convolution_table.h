/* The kernels that cuDNN chose for convolutions on a Hopper card, from models/cudnn. */
#ifndef TCEMU_SELECT_CUDNN_CONVOLUTION_TABLE_H
#define TCEMU_SELECT_CUDNN_CONVOLUTION_TABLE_H

#include "ops/convolution/arguments.h"

typedef struct tcemu_cudnn_kernel {
    const char
        *surveyed_on;   /* The card that made this very call, or NULL if a tree gave the kernel. */
    bool is_recorded;   /* That card is the one that was asked for. */
    char knowledge[16]; /* Of its plan: confirmed, likely or guessed. */
    char instruction[32]; /* Or matrix for the usual one, ffma for none, tf32 for any format. */
    char words[256];      /* Its plan, as name=value apart by spaces. */
    char remark[96];      /* What is not modelled, if it is guessed. */
    bool varies;
    /* Of a persistent kernel, which splits the sums of its last wave: how many blocks run at once,
     * and the tiles of k that one more level of adding the splits must save. Otherwise 0. */
    int wave, saving;
} tcemu_cudnn_kernel;

/* A call as a matrix product. In a weight's gradient, images are channels and positions taps. */
typedef struct tcemu_cudnn_sums {
    size_t filters, columns, channels, taps;
} tcemu_cudnn_sums;

tcemu_cudnn_sums tcemu_cudnn_sums_of(const tcemu_convolution_call *call);

/* The card's own choice, or else that of an H100 or an H200, or else a tree's. */
tcemu_cudnn_kernel tcemu_cudnn_convolution_kernel(const tcemu_convolution_call *call,
                                                  const char *card);

#endif
