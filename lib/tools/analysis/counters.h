// The range of values that each of the program's counters took.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/model/trace.h"

namespace gpuscope::analysis {

struct CounterStats {
  uint32_t process = 0;
  std::string name;
  uint64_t count = 0;
  double min = 0;
  double max = 0;
  double last = 0;
};

// In order of name. Values that are infinite or not a number are left out.
std::vector<CounterStats> MeasureCounters(const model::Trace& trace, uint32_t process);

}  // namespace gpuscope::analysis
