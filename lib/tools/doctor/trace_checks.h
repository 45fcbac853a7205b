// Compares a trace of the known work with the work itself.
#pragma once

#include "core/model/trace.h"
#include "tools/doctor/check.h"

namespace gpuscope::doctor {

// One check for the trace's losses, one for each kind of work, and one for the clocks.
Checks CheckKnownWork(const model::Trace& trace, int device_count);

}  // namespace gpuscope::doctor
