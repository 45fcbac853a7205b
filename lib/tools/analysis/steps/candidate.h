// One way of cutting a trace into steps, before the steps are timed.
#pragma once

#include <algorithm>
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

// Whether each step of `outer` holds at least two of `inner`, or nearly so.
inline bool IsAround(const Candidate& outer, const Candidate& inner) {
  return !outer.empty() && outer.size() * 7 <= inner.size() * 4;
}

// Whether `count` differs from `turns` by no more than a loop's two ends explain.
inline bool IsAbout(size_t count, size_t turns) {
  return turns > 0 && std::max(count, turns) - std::min(count, turns) <= 1 + turns / 20;
}

}  // namespace gpuscope::analysis
