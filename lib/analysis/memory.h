// How much memory of each kind was allocated, at the peak and at the end?
#pragma once

#include <cstdint>
#include <vector>

#include "model/trace.h"

namespace gpuscope::analysis {

struct MemoryUse {
  uint32_t process = 0;          // which of the traces
  model::MemoryAccount account;  // its bytes are those still live at the end
  uint64_t allocations = 0;
  uint64_t frees = 0;
  int64_t allocated_bytes = 0;
  int64_t peak_bytes = 0;
};

// Devices first, then host memory, then tracked allocators.
std::vector<MemoryUse> MeasureMemory(const model::Trace& trace);

}  // namespace gpuscope::analysis
