#include "base/phase.h"
