/* The plain definition is the vector body on one lane. */
#include "ops/lines/kernel/vector/lines.c" // NOLINT(bugprone-suspicious-include)
