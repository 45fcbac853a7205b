// Over which stretches of host time is growth looked for?
#pragma once

#include <cstdint>
#include <vector>

#include "tools/analysis/context.h"

namespace gpuscope::analysis {

struct Periods {
  int64_t from_ns() const { return edges_ns.front(); }
  int64_t to_ns() const { return edges_ns.back(); }

  std::vector<int64_t> edges_ns;  // their starts, then the end of the last; or empty
  size_t steps_each = 0;          // 0 in a trace with no steps
};

// The steady steps or, with none, equal parts of the work.
Periods ChoosePeriods(const AnalysisContext& context);

}  // namespace gpuscope::analysis
