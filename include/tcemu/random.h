/* The card's random numbers, as PyTorch draws them. Tensors here have one axis, which runs in the
 * order in which the kernel numbers its elements. */
#ifndef TCEMU_RANDOM_H
#define TCEMU_RANDOM_H

#include <tcemu/operator.h>

TCEMU_BEGIN_DECLS

/* Each operator moves the offset past what it drew. Choosing a plan needs no generator. This struct
 * is fixed for good. */
typedef struct tcemu_generator {
    uint64_t seed;
    uint64_t offset; /* In Philox's 32-bit words, and a multiple of 4. */
} tcemu_generator;

/* Each is followed by its parameters. */
typedef enum tcemu_distribution {
    TCEMU_UNIFORM,     /* The least value, and the bound above. */
    TCEMU_NORMAL,      /* The mean and the standard deviation. */
    TCEMU_LOG_NORMAL,  /* Those of its logarithm. */
    TCEMU_CAUCHY,      /* The median and the scale. */
    TCEMU_EXPONENTIAL, /* The rate. */
    TCEMU_GEOMETRIC,   /* The probability that a trial succeeds. */
    TCEMU_BERNOULLI    /* The probability of 1. */
} tcemu_distribution;

typedef struct tcemu_random_args {
    size_t size;
    tcemu_tensor y; /* f16, bf16, f32 or f64. */
    tcemu_distribution distribution;
    double parameters[2];
    /* Optional, for TCEMU_BERNOULLI: one for each element, in f64 if y is, and otherwise in f32. */
    tcemu_tensor probabilities;
    tcemu_generator *generator;
} tcemu_random_args;

TCEMU_API const tcemu_op_kind *tcemu_random_kind(void);
TCEMU_API tcemu_status tcemu_random_choose(const tcemu_card *card, const tcemu_request *request,
                                           const tcemu_random_args *args, tcemu_op_choice *choice,
                                           tcemu_error *error);
TCEMU_API tcemu_status tcemu_random(const tcemu_op_choice *choice, const tcemu_random_args *args,
                                    const tcemu_context *context, tcemu_error *error);

typedef struct tcemu_random_integers_args {
    size_t size;
    int64_t *values;
    size_t length;
    int64_t least;
    uint64_t range;    /* How many values there are to draw from. 0 stands for 2^64. */
    int element_bytes; /* Of the type that the card stores them in. */
    bool is_unbounded; /* The range is that type's own, as for random_() with no arguments. */
    tcemu_generator *generator;
} tcemu_random_integers_args;

TCEMU_API const tcemu_op_kind *tcemu_random_integers_kind(void);
TCEMU_API tcemu_status tcemu_random_integers_choose(const tcemu_card *card,
                                                    const tcemu_request *request,
                                                    const tcemu_random_integers_args *args,
                                                    tcemu_op_choice *choice, tcemu_error *error);
TCEMU_API tcemu_status tcemu_random_integers(const tcemu_op_choice *choice,
                                             const tcemu_random_integers_args *args,
                                             const tcemu_context *context, tcemu_error *error);

/* The numbers from 0 to length - 1, shuffled. */
typedef struct tcemu_permutation_args {
    size_t size;
    int64_t *values;
    size_t length;
    tcemu_generator *generator;
} tcemu_permutation_args;

TCEMU_API const tcemu_op_kind *tcemu_permutation_kind(void);
TCEMU_API tcemu_status tcemu_permutation_choose(const tcemu_card *card,
                                                const tcemu_request *request,
                                                const tcemu_permutation_args *args,
                                                tcemu_op_choice *choice, tcemu_error *error);
TCEMU_API tcemu_status tcemu_permutation(const tcemu_op_choice *choice,
                                         const tcemu_permutation_args *args,
                                         const tcemu_context *context, tcemu_error *error);

/* y = x * mask / keep. Its gradient is tcemu_rescale's, in training.h. */
typedef struct tcemu_dropout_args {
    size_t size;
    tcemu_tensor x, y; /* f16, bf16, f32 or f64. */
    tcemu_tensor mask; /* u8. It receives 1 where an element is kept. */
    double keep;       /* The probability of that, above 0. */
    bool has_gaps;     /* On the card, x does not fill a block of memory. */
    tcemu_generator *generator;
} tcemu_dropout_args;

TCEMU_API const tcemu_op_kind *tcemu_dropout_kind(void);
TCEMU_API tcemu_status tcemu_dropout_choose(const tcemu_card *card, const tcemu_request *request,
                                            const tcemu_dropout_args *args, tcemu_op_choice *choice,
                                            tcemu_error *error);
TCEMU_API tcemu_status tcemu_dropout(const tcemu_op_choice *choice, const tcemu_dropout_args *args,
                                     const tcemu_context *context, tcemu_error *error);

/* Sampling with replacement takes two calls, with a running sum between them. All three tensors are
 * matrices of one format, f16, bf16 or f32, with a distribution in each row. */
typedef struct tcemu_multinomial_args {
    size_t size;
    /* The first call gives only these, and each row is divided by its sum, in place. */
    tcemu_tensor weights;
    /* The second adds the running sums of those rows, and fills rows x samples `choices`. */
    tcemu_tensor running_sums;
    int64_t *choices;
    size_t samples;
    tcemu_generator *generator;
} tcemu_multinomial_args;

TCEMU_API const tcemu_op_kind *tcemu_multinomial_kind(void);
TCEMU_API tcemu_status tcemu_multinomial_choose(const tcemu_card *card,
                                                const tcemu_request *request,
                                                const tcemu_multinomial_args *args,
                                                tcemu_op_choice *choice, tcemu_error *error);
TCEMU_API tcemu_status tcemu_multinomial(const tcemu_op_choice *choice,
                                         const tcemu_multinomial_args *args,
                                         const tcemu_context *context, tcemu_error *error);

TCEMU_END_DECLS
#endif
