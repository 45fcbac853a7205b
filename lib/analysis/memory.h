// How much memory of each kind was allocated, at the peak and at the end?
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/findings.h"
#include "analysis/subject.h"

namespace gpuscope::analysis {

struct MemoryUse {
  uint32_t process = 0;          // which of the traces
  model::MemoryAccount account;  // its bytes are those still live at the end
  uint64_t allocations = 0;
  uint64_t frees = 0;
  int64_t allocated_bytes = 0;
  int64_t peak_bytes = 0;
};

struct MemorySummary {
  std::vector<MemoryUse> uses;  // devices first, then host memory, then tracked allocators
};

// Adds this trace's rows to `summary`.
std::vector<Finding> MeasureMemory(const Subject& subject, MemorySummary& summary);

}  // namespace gpuscope::analysis
