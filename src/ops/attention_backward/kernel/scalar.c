/* The same body, on vectors of one lane. */
#include "ops/attention_backward/kernel/vector/gradients.c" // NOLINT(bugprone-suspicious-include)
