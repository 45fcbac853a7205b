// Records known work on every device, in both ways that the library can be started.
#pragma once

#include "doctor/check.h"
#include "doctor/prober.h"

namespace gpuscope::doctor {

Checks RunSelfTest(const Prober& prober, int device_count);

}  // namespace gpuscope::doctor
