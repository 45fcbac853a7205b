// Turns a trace's memory history into the counters that a timeline draws.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "core/model/trace.h"

namespace gpuscope::chrome {

struct MemorySeries {
  uint32_t device;  // format::kNoId for the host
  std::string name;
  std::vector<std::pair<int64_t, int64_t>> points;  // time and bytes, in time order
};

// One series for the allocated and one for the used memory of each device, and one for each kind of
// host memory and each tracked allocator. Memory that was already live is placed at `start_ns`.
std::vector<MemorySeries> MemorySeriesOf(const model::Trace& trace, int64_t start_ns);

}  // namespace gpuscope::chrome
