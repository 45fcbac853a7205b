// Sums memory by holder: the scope and the stack that allocated it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/model/stacks.h"
#include "core/model/trace.h"
#include "tools/analysis/memory/levels.h"

namespace gpuscope::analysis {

// What one scope, or one stack in that scope, allocated in one category of memory. It does not
// matter who frees the memory.
struct MemoryHolder {
  uint32_t category = 0;  // an index into MemorySummary::categories
  std::string scope;      // a path
  std::vector<model::SourceLine> stack;
  uint64_t allocations = 0;
  uint64_t live_allocations = 0;
  int64_t live_bytes = 0;
  int64_t peak_bytes = 0;
};

// The stack taken at this row of records.memory, or 0.
uint32_t StackOfAllocation(const model::Trace& trace, uint32_t event);

// Sorted by most live bytes, then by highest peak. In these results, `category` is still an index
// into `levels.categories`.
std::vector<MemoryHolder> HoldersByScope(const model::Trace& trace, const MemoryLevels& levels);
std::vector<MemoryHolder> HoldersByStack(const model::Trace& trace, const MemoryLevels& levels);

}  // namespace gpuscope::analysis
