#include "ops/convolution/kernel/vector/rounds.c" // NOLINT(bugprone-suspicious-include)
