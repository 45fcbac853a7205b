#include "cupti/release.h"

const char sim::kBuiltRelease[] = SIM_CUPTI_RELEASE;
