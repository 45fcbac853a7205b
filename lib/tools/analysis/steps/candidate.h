// One way of cutting a trace into steps, before the steps are timed.
#pragma once

#include <cstddef>
#include <vector>

#include "tools/analysis/steps/steps.h"

namespace gpuscope::analysis {

// Fewer repeats than this may be chance.
inline constexpr size_t kMinTurns = 3;

struct Candidate {
  bool empty() const { return steps.empty(); }
  size_t size() const { return steps.size(); }

  StepOrigin origin;
  std::vector<Step> steps;     // with `host`, `thread`, `scope`, `whole` and `lacks_gap` set
  int64_t typical_gap_ns = 0;  // if its steps begin with the gap; otherwise tiling measures it
};

}  // namespace gpuscope::analysis
