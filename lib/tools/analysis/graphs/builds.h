// Finds the calls that built each executable CUDA graph, and counts that graph's replays.
#pragma once

#include <cstdint>
#include <vector>

#include "tools/analysis/context.h"

namespace gpuscope::analysis {

// An instantiation, or an update from a new capture, with the calls that led up to it.
struct GraphBuild {
  uint32_t call = 0;  // the instantiation or update
  uint64_t replays = 0;
  uint64_t earlier_replays = 0;  // of any graph, before this one was built
  int64_t live_executables = 0;  // instantiations less destructions, up to and including this
};

struct GraphBuilds {
  std::vector<GraphBuild> all;       // in time order
  std::vector<uint32_t> call_build;  // by call: a position in `all`, or kNoRow
  // By call: host time spent building. A capture's whole time is booked on its first call, and the
  // calls inside it have none.
  std::vector<int64_t> building_ns;
  std::vector<uint32_t> calls;  // those that build, destroy or launch a graph, in time order
  uint64_t replays = 0;
};

// Every member is empty for a trace with no graph call.
GraphBuilds FindGraphBuilds(const AnalysisContext& context);

}  // namespace gpuscope::analysis
