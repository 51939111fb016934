/* The scalar definition is the vector kernel, on one lane. */
#include "ops/pointwise/vector/formulas.c" /* NOLINT(bugprone-suspicious-include) */
