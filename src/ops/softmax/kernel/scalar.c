/* The scalar definition: the vector kernel's body, with one lane. */
#include "ops/softmax/kernel/vector/softmax.c" // NOLINT(bugprone-suspicious-include)
