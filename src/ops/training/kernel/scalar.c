/* The scalar definition is the vector kernel's body, on one lane. */
#include "ops/training/kernel/vector/rows.c" // NOLINT(bugprone-suspicious-include)
