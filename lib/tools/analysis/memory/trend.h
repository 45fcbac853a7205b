// Does an amount of memory keep growing?
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/analysis/memory/levels.h"

namespace gpuscope::analysis {

// The lowest level in each period, at the time when the period began. `edges_ns` holds their
// starts in order, then the end of the last.
Levels FloorsOf(const Levels& levels, const std::vector<int64_t>& edges_ns);

struct Trend {
  int64_t bytes = 0;  // gained after the first quarter, which is left to warm-up
  uint64_t periods = 0;
  int64_t from_ns = 0;
  int64_t duration_ns = 0;
  uint64_t rises = 0;  // periods in which it grew
};

// Empty unless the floors rise at a fairly even rate, are not given back, and still rise at the
// end.
std::optional<Trend> FindTrend(const Levels& floors);

}  // namespace gpuscope::analysis
