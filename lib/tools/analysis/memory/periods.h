// Divides a trace into the periods of host time over which memory growth is measured.
#pragma once

#include <cstdint>
#include <vector>

#include "tools/analysis/context.h"

namespace gpuscope::analysis {

struct Periods {
  int64_t from_ns() const { return edges_ns.front(); }
  int64_t to_ns() const { return edges_ns.back(); }

  std::vector<int64_t> edges_ns;  // the start of each, then the end of the last; or empty
  size_t steps_per_period = 0;    // 0 in a trace with no marked steps
};

// The steady steps or, in a trace with no marked steps, up to 32 periods with equal numbers of
// launches.
Periods ChoosePeriods(const AnalysisContext& context);

}  // namespace gpuscope::analysis
