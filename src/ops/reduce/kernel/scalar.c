/* The scalar definition: the vector kernel's body, with one lane. */
#include "ops/reduce/kernel/vector/reduce.c" // NOLINT(bugprone-suspicious-include)
