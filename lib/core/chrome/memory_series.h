// Memory as the counters that a timeline draws.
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

// What is allocated and what is used on each device, each kind of host memory, and each tracked
// allocator. What was live from the start is placed at `start_ns`.
std::vector<MemorySeries> MemorySeriesOf(const model::Trace& trace, int64_t start_ns);

}  // namespace gpuscope::chrome
