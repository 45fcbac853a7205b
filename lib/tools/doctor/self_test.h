// Records known work on every device, in both ways that the library can be started.
#pragma once

#include "tools/doctor/check.h"
#include "tools/doctor/prober.h"

namespace gpuscope::doctor {

Checks RunSelfTest(const Prober& prober, int device_count);

}  // namespace gpuscope::doctor
