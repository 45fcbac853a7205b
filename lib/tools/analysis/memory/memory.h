// How much memory of each kind was allocated, at the peak and at the end, and by whom?
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"
#include "tools/analysis/memory/holders.h"

namespace gpuscope::analysis {

struct MemoryUse {
  uint32_t process = 0;                         // which of the traces
  model::MemoryAccount account;                 // its bytes are those still live at the end
  pb::MemoryKind backing = pb::MEMORY_UNKNOWN;  // of an allocator: the memory that it lies in
  uint64_t allocations = 0;
  uint64_t frees = 0;
  int64_t allocated_bytes = 0;
  int64_t peak_bytes = 0;
  // The size of the pool that it lies in, at its largest and when last seen.
  std::optional<int64_t> pool_peak_bytes;
  std::optional<int64_t> pool_bytes;
};

struct DeviceMemory {
  // Pass peak_bytes or live_bytes.
  std::optional<int64_t> IfKnown(int64_t allocated_bytes) const {
    return knows_allocations ? std::optional(allocated_bytes) : std::nullopt;
  }

  uint32_t process = 0;
  uint32_t device = 0;
  // All kinds together: pools at their size, and nothing that lies inside other memory.
  int64_t peak_bytes = 0;
  int64_t live_bytes = 0;
  // From the driver's samples, where there are any.
  std::optional<int64_t> used_peak_bytes;
  std::optional<int64_t> used_bytes;         // in the last one
  std::optional<int64_t> unexplained_bytes;  // in the highest one
  bool device_wide = false;
  bool knows_allocations = true;  // if not, peak_bytes and live_bytes mean nothing
};

struct MemorySummary {
  // By process: devices, then the host. Allocators follow the memory that they lie in.
  std::vector<MemoryUse> uses;
  std::vector<DeviceMemory> devices;
  std::vector<MemoryHolder> by_scope;
  std::vector<MemoryHolder> by_stack;  // and scope
};

// Adds this trace's rows to `summary`.
std::vector<Finding> MeasureMemory(const AnalysisContext& context, MemorySummary& summary);

}  // namespace gpuscope::analysis
