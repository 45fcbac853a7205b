// Follows device memory and losses from the start. That is cheap, and they could not be
// reconstructed once live figures are asked for.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/format/records.h"
#include "core/model/memory_ledger.h"
#include "runtime/live/figures.h"
#include "runtime/live/slices.h"

namespace gpuscope::runtime {

class GaugeTracker {
 public:
  GaugeTracker(int64_t window_ns, size_t max_allocations)
      : slice_ns_(SliceNs(window_ns)),
        max_allocations_(max_allocations),
        ledger_(max_allocations) {}

  // All memory events before `settled_ns` have been added by now.
  const Gauges& Add(const pb::State& state, const format::Records& batch, int64_t settled_ns);

 private:
  void FollowAllocations(const format::Records& batch, int64_t settled_ns);

  const int64_t slice_ns_;
  const size_t max_allocations_;
  model::MemoryLedger ledger_;
  std::vector<format::MemoryEvent> waiting_;  // a free can arrive before its allocation
  std::map<std::string, SlidingSum> losses_;
  Gauges gauges_;
};

}  // namespace gpuscope::runtime
