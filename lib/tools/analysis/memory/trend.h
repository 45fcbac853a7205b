// Decides whether an amount of memory keeps growing, as a leak does and a bounded cache does not.
#pragma once

#include <cstdint>
#include <optional>

#include "tools/analysis/memory/levels.h"

namespace gpuscope::analysis {

struct Trend {
  int64_t bytes = 0;     // gained during the trend
  uint64_t periods = 0;  // that the trend spans
  int64_t from_ns = 0;
  int64_t duration_ns = 0;
  uint64_t rises = 0;  // periods in which it grew
};

// `levels` has one for each period, and its first quarter is ignored as warm-up. Returns a trend
// only if the rest rise at a fairly even rate, do not fall back, and are still rising at the end.
std::optional<Trend> FindTrend(const Levels& levels);

}  // namespace gpuscope::analysis
