/* The scalar definition is the vector kernel's body, on one lane. */
#include "ops/random/kernel/vector/draws.c" // NOLINT(bugprone-suspicious-include)
