// Counts how often each scope built and replayed CUDA graphs, and reports graph churn.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/analysis/findings/finding.h"
#include "tools/analysis/prediction/pricer.h"

namespace gpuscope::analysis {

// The graph calls made directly in one scope. Nested scopes have rows of their own.
struct GraphStats {
  uint32_t process = 0;  // the index of the trace
  std::string scope;     // a path
  uint64_t captures = 0;
  uint64_t instantiations = 0;
  uint64_t updates = 0;
  uint64_t replays = 0;
  uint64_t destructions = 0;      // of executables
  uint64_t live_executables = 0;  // instantiated here, and not destroyed when the trace ended
  uint64_t peak_executables = 0;
  int64_t building_ns = 0;  // host time; a capture counts from its begin to its end
};

struct GraphSummary {
  std::vector<GraphStats> by_scope;  // by process, then most building time, then most replays
};

// Adds this trace's rows to `summary`.
std::vector<Finding> MeasureGraphs(const Pricer& pricer, GraphSummary& summary);

}  // namespace gpuscope::analysis
