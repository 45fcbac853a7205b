// Tells a loop that waits by polling from a thread that polls now and then while it works.
#pragma once

#include <cstdint>

#include "core/model/trace.h"

namespace gpuscope::replay {

// `time` runs from the thread's first poll to its last. There must be three polls or more, and no
// scope or function of the program may do work between them.
bool IsPollingLoop(const model::Trace& trace, uint32_t thread, const format::Interval& time,
                   uint64_t polls);

}  // namespace gpuscope::replay
