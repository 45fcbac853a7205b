// Checks that a trace of the self-test holds the work that the probe launched.
#pragma once

#include "core/model/trace.h"
#include "tools/doctor/check.h"

namespace gpuscope::doctor {

// One check for the trace's losses, one for each kind of work, and one for the clocks.
Checks CheckKnownWork(const model::Trace& trace, int device_count);

}  // namespace gpuscope::doctor
