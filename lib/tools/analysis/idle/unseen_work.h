// Finds when a device may have been busy with copies or memsets that the settings left out.
#pragma once

#include <vector>

#include "core/model/trace.h"

namespace gpuscope::analysis {

// Each interval runs from a call that can queue such work until its thread waits for the whole
// device. A call's record names no stream or device, so a wait for a stream proves nothing, and
// neither does any wait in a process with several contexts.
std::vector<format::Interval> TimesOfUnrecordedWork(const model::Trace& trace);

}  // namespace gpuscope::analysis
