// Groups the calls that can block by their place in the program.
#pragma once

#include <cstdint>
#include <vector>

#include "tools/analysis/stalls/search.h"

namespace gpuscope::analysis {

// What one change to the program would remove: a wait, the calls of one operator that wait, or the
// allocations of a buffer together with its frees. Calls are positions in Graph::calls, in order.
struct WaitSite {
  std::vector<uint32_t> calls;
  std::vector<uint32_t> removable;  // those that the fix takes away
  bool allocates = false;
};

std::vector<WaitSite> ListWaitSites(StallSearch& search);

// The longest stretch of host code between a call and the thread's next launch, or kNoTask.
uint32_t HostCodeAfter(const replay::Graph& graph, uint32_t call);

}  // namespace gpuscope::analysis
