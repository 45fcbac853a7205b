// Decides whether an amount of memory keeps growing, as a leak does and a bounded cache does not.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/analysis/memory/levels.h"

namespace gpuscope::analysis {

// The lowest level in each period, stamped with the period's start. Short-lived buffers do not show
// in it. `edges_ns` holds the starts in order, then the end of the last period.
Levels PeriodMinima(const Levels& levels, const std::vector<int64_t>& edges_ns);

struct Trend {
  int64_t bytes = 0;     // gained during the trend
  uint64_t periods = 0;  // that the trend spans
  int64_t from_ns = 0;
  int64_t duration_ns = 0;
  uint64_t rises = 0;  // periods in which it grew
};

// Ignores the first quarter of `minima` as warm-up. Returns a trend only if the rest rise at a
// fairly even rate, do not fall back, and are still rising at the end.
std::optional<Trend> FindTrend(const Levels& minima);

}  // namespace gpuscope::analysis
