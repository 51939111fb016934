/* The old name of corner_cases.h, until tests/support/problem.h takes the new one. */
#include "record/corner_cases.h"
