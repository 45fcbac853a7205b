#include "runtime/live/gauge_tracker.h"

#include <algorithm>

#include "absl/algorithm/container.h"

namespace gpuscope::runtime {

void GaugeTracker::FollowAllocations(const format::Records& batch, int64_t settled_ns) {
  for (const format::MemoryEvent& event : batch.memory) {
    if (event.kind != pb::MEMORY_TRACKED) waiting_.emplace_back(event).allocator = 0;
  }
  if (waiting_.empty()) return;
  absl::c_stable_sort(waiting_, [](const auto& a, const auto& b) { return a.time_ns < b.time_ns; });
  const auto kept = static_cast<std::ptrdiff_t>(std::min(waiting_.size(), max_allocations_ / 4));
  const auto cut =
      std::partition_point(waiting_.end() - kept, waiting_.end(),
                           [&](const auto& event) { return event.time_ns < settled_ns; });
  format::Records settled;
  settled.memory.assign(waiting_.begin(), cut);
  waiting_ = std::vector(cut, waiting_.end());

  const model::MemoryHistory history = ledger_.Replay(settled);
  gauges_.misses_allocations |= history.dropped_allocations > 0;
  for (const model::MemoryChange& change : history.changes) {
    const uint32_t device = history.accounts[change.account].device;
    if (device != format::kNoId) gauges_.devices[device].allocated_bytes += change.bytes;
  }
}

const Gauges& GaugeTracker::Add(const pb::State& state, const format::Records& batch,
                                int64_t settled_ns) {
  gauges_.trace_minus_monotonic_ns = state.clock().trace_ns() - state.clock().monotonic_ns();
  gauges_.cupti_problem = state.cupti().problem();
  for (const std::string& name : state.cupti().left_out()) {
    if (const std::optional<base::Detail> detail = base::DetailNamed(name))
      gauges_.left_out.Add(*detail);
  }
  for (const pb::Device& device : state.devices()) {
    gauges_.devices[device.index()].name = device.name();
    gauges_.devices[device.index()].capacity_bytes = device.memory_bytes();
  }
  for (const format::MemorySample& sample : batch.memory_samples) {
    gauges_.devices[sample.device].used_bytes = sample.used_bytes;
    gauges_.devices[sample.device].used_is_device_wide = sample.device_wide != 0;
  }
  FollowAllocations(batch, settled_ns);

  const int64_t slice = state.clock().trace_ns() / slice_ns_;
  for (const format::Loss& loss : batch.losses) {
    losses_[std::string(batch.strings[loss.reason])].Add(slice, loss.count);
  }
  gauges_.losses.clear();
  for (auto& [reason, sum] : losses_) {
    gauges_.losses.push_back({reason, sum.total(), sum.InWindow(slice)});
  }
  return gauges_;
}

}  // namespace gpuscope::runtime
