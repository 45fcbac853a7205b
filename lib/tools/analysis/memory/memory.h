// Summarizes memory by category, device and holder, at the peak and at the end, and reports growth.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"
#include "tools/analysis/memory/holders.h"

namespace gpuscope::analysis {

// The totals of one MemoryCategory.
struct MemoryStats {
  uint32_t process = 0;                         // the index of the trace
  model::MemoryAccount account;                 // its bytes are those still live at the end
  pb::MemoryKind backing = pb::MEMORY_UNKNOWN;  // for an allocator: the memory that it lies in
  uint64_t allocations = 0;
  uint64_t frees = 0;
  int64_t allocated_bytes = 0;
  int64_t peak_bytes = 0;
  // The size of the pool that holds these allocations, at its largest and when last seen.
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
  // All kinds together. Pools count at their size, and blocks inside other memory do not count.
  int64_t peak_bytes = 0;
  int64_t live_bytes = 0;
  // From the driver's samples, where there are any.
  std::optional<int64_t> used_peak_bytes;
  std::optional<int64_t> used_bytes;         // in the last sample
  std::optional<int64_t> unexplained_bytes;  // in the highest sample
  bool device_wide = false;
  bool knows_allocations = true;  // if not, peak_bytes and live_bytes mean nothing
};

struct MemorySummary {
  // Ordered by process, then by device with the host last. An allocator follows the memory that it
  // lies in.
  std::vector<MemoryStats> categories;
  std::vector<DeviceMemory> devices;
  std::vector<MemoryHolder> by_scope;
  std::vector<MemoryHolder> by_stack;  // by scope and stack
};

// Adds this trace's rows to `summary`.
std::vector<Finding> MeasureMemory(const AnalysisContext& context, MemorySummary& summary);

}  // namespace gpuscope::analysis
