// Follows the program's counters and the live bytes of its own allocators, for the metrics file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/format/records.h"
#include "runtime/live/figures.h"

namespace gpuscope::runtime {

inline constexpr size_t kMaxLiveCounters = 256;
inline constexpr size_t kMaxLiveAllocators = 64;

class ProgramTracker {
 public:
  // With under 1 MiB it has room for fewer names than the limits above.
  explicit ProgramTracker(size_t budget_bytes);

  // All host events before `until_ns` have been added by now.
  const ProgramFigures& Add(const format::Records& batch, int64_t until_ns);

 private:
  struct BlockEvent {
    int64_t time_ns;
    uint64_t address;
    uint64_t bytes;
    uint32_t allocator;
    bool allocates;
  };

  void AddCounters(const format::Records& batch);
  void QueueBlockEvents(const format::Records& batch);
  void Apply(const BlockEvent& event);

  const size_t max_counters_;
  const size_t max_allocators_;
  const size_t max_blocks_;
  ProgramFigures figures_;
  std::map<const double*, int64_t> updated_ns_;  // by counter, since threads are read in any order
  std::vector<uint64_t*> allocator_bytes_;       // these and the above point into figures_
  std::vector<BlockEvent> waiting_;              // a free can be read before its allocation
  absl::flat_hash_map<uint64_t, uint64_t> block_bytes_;
};

}  // namespace gpuscope::runtime
