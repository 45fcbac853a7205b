// Computes the level of memory over time, for each category of memory and each device.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/btree_map.h"
#include "core/model/trace.h"

namespace gpuscope::analysis {

// A smaller rise in unexplained memory is normal: the driver takes memory in large blocks, and
// loads code when it is first needed.
inline constexpr int64_t kMinUnexplainedGrowthBytes = int64_t{32} << 20;

// A snapshot begins by restating the allocations that were already live. Returns whether an event
// at `time_ns` is such a restatement, and not a new allocation.
inline bool IsRestatedAtSnapshotStart(const model::Trace& trace, int64_t time_ns) {
  return trace.state.has_snapshot() && time_ns <= trace.state.start_ns();
}

struct Level {
  int64_t time_ns = 0;
  int64_t bytes = 0;  // from then on
};
using Levels = std::vector<Level>;  // in time order

int64_t LevelAt(const Levels& levels, int64_t time_ns);  // 0 before the first
int64_t Peak(const Levels& levels);
inline int64_t Last(const Levels& levels) { return levels.empty() ? 0 : levels.back().bytes; }

// Memory of one kind on one device, or the blocks of one allocator inside such memory.
struct MemoryCategory {
  bool IsTracked() const { return account.kind == pb::MEMORY_TRACKED; }

  model::MemoryAccount account;  // for an allocator, `device` is that of its backing, if known
  pb::MemoryKind backing = pb::MEMORY_UNKNOWN;
  Levels live;
  Levels reserved;  // the size of its pool; empty if it has none
};

struct DeviceLevels {
  Levels allocated;    // pools at their size, without blocks that lie inside other memory
  Levels used;         // the driver's samples
  Levels unexplained;  // at each sample, used less allocated
  bool device_wide = false;
};

// How far unexplained memory rose: from the last sample at or before the start of `time`, to the
// highest sample up to the first one at or after its end. The result is capped at the rise in used
// memory.
int64_t UnexplainedRise(const DeviceLevels& device, format::Interval time);

struct MemoryLevels {
  std::vector<MemoryCategory> categories;
  std::vector<uint32_t> change_category;  // by row of trace.memory.changes
  absl::btree_map<uint32_t, DeviceLevels> devices;
};

MemoryLevels ComputeMemoryLevels(const model::Trace& trace);

}  // namespace gpuscope::analysis
