// How much memory was held in each place, moment by moment?
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/btree_map.h"
#include "core/model/trace.h"

namespace gpuscope::analysis {

// The driver takes memory in large blocks, and loads code as it is first needed.
inline constexpr int64_t kLeastUnexplainedGrowthBytes = int64_t{32} << 20;

// Whether what happened at this time only restates what was held when a snapshot begins.
inline bool IsOpeningBalance(const model::Trace& trace, int64_t time_ns) {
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
struct MemoryPlace {
  bool IsTracked() const { return account.kind == pb::MEMORY_TRACKED; }

  model::MemoryAccount account;  // for an allocator, `device` is that of its backing, if known
  pb::MemoryKind backing = pb::MEMORY_UNKNOWN;
  Levels live;
  Levels reserved;  // the size of its pool; empty if it has none
};

struct DeviceLevels {
  Levels allocated;    // pools at their size, and nothing that lies inside other memory
  Levels used;         // the driver's samples
  Levels unexplained;  // at each sample, used less allocated
  bool device_wide = false;
};

// From the sample before `time` to the highest, up to the one after it. It counts only as far as
// used memory rose too.
int64_t UnexplainedRise(const DeviceLevels& device, format::Interval time);

struct MemoryLevels {
  std::vector<MemoryPlace> places;
  std::vector<uint32_t> change_place;  // by row of trace.memory.changes
  absl::btree_map<uint32_t, DeviceLevels> devices;
};

MemoryLevels FollowMemory(const model::Trace& trace);

}  // namespace gpuscope::analysis
