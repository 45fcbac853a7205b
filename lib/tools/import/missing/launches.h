// Finds the launches whose GPU work a profiler failed to record. Profilers seldom say that they
// dropped records, but a launch with no kernel shows it.
#pragma once

#include <cstdint>
#include <vector>

#include "core/model/trace.h"

namespace gpuscope::import {

struct LostLaunch {
  uint64_t correlation = 0;
  format::Interval time;  // in which its work may have run
};

// In order of time. A launch is not lost if it failed, if it was captured into a graph, or if its
// work may have run before or after the recording.
std::vector<LostLaunch> FindLostLaunches(const model::Trace& trace);

}  // namespace gpuscope::import
