// The doctor's self-test. It records known work on every device, first with the library injected
// and then with it only linked, and checks both traces.
#pragma once

#include "tools/doctor/check.h"
#include "tools/doctor/probe_runner.h"

namespace gpuscope::doctor {

Checks RunSelfTest(const ProbeRunner& runner, int device_count);

}  // namespace gpuscope::doctor
