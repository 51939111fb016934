/* The same body, on vectors of one lane. */
#include "ops/attention/kernel/vector/rows.c" // NOLINT(bugprone-suspicious-include)
