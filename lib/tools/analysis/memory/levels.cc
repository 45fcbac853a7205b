#include "tools/analysis/memory/levels.h"

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/model/left_out.h"
#include "tools/analysis/memory/backing.h"

namespace gpuscope::analysis {
namespace {

// Far beyond any machine, and low enough that no difference overflows.
int64_t ClampBytes(uint64_t bytes) {
  return static_cast<int64_t>(std::min(bytes, uint64_t{1} << 60));
}

// What a category adds to its device's total. Blocks inside other memory are already counted there.
int64_t Footprint(const MemoryCategory& category) {
  if (category.backing != pb::MEMORY_UNKNOWN) return 0;
  return std::max(Last(category.live), Last(category.reserved));
}

class LevelsBuilder {
 public:
  explicit LevelsBuilder(const model::Trace& trace)
      : trace_(trace), backings_(FindBackings(trace)) {}

  MemoryLevels Build() && {
    const model::MemoryHistory& history = trace_.memory;
    for (uint32_t account = 0; account < history.accounts.size(); ++account) {
      const int64_t bytes = history.accounts[account].bytes;
      if (bytes != 0) Set(CategoryOf(account, {}), &MemoryCategory::live, {0, bytes});
    }
    for (const model::MemoryChange& change : history.changes) {
      ApplyPoolSizesBefore(change.time_ns);
      const bool earlier = change.allocation == model::kEarlierEvent;
      const uint32_t category =
          CategoryOf(change.account, earlier ? Backing() : backings_[change.allocation]);
      levels_.change_category.push_back(category);
      Set(category, &MemoryCategory::live,
          {change.time_ns, Last(levels_.categories[category].live) + change.bytes});
    }
    ApplyPoolSizesBefore(INT64_MAX);
    return std::move(levels_);
  }

 private:
  uint32_t CategoryOf(uint32_t account, Backing backing) {
    const auto [entry, added] = category_ids_.try_emplace(
        std::tuple(account, int{backing.kind}, backing.device), levels_.categories.size());
    if (!added) return entry->second;
    MemoryCategory& category = levels_.categories.emplace_back();
    category.account = trace_.memory.accounts[account];
    category.backing = backing.kind;
    if (category.IsTracked()) category.account.device = backing.device;
    pool_categories_.try_emplace(
        std::tuple(int{category.account.kind}, category.account.device,
                   absl::string_view(trace_.memory.accounts[account].allocator)),
        entry->second);
    return entry->second;
  }

  void ApplyPoolSizesBefore(int64_t time_ns) {
    const std::vector<format::MemoryEvent>& events = trace_.records.memory;
    for (; next_event_ < events.size() && events[next_event_].time_ns < time_ns; ++next_event_) {
      const format::MemoryEvent& event = events[next_event_];
      if (event.pool_bytes == 0) continue;
      const auto category = pool_categories_.find(
          std::tuple(int{event.kind}, event.device, trace_.records.strings[event.allocator]));
      if (category == pool_categories_.end()) continue;
      Set(category->second, &MemoryCategory::reserved,
          {event.time_ns, ClampBytes(event.pool_bytes)});
    }
  }

  void Set(uint32_t id, Levels MemoryCategory::*series, Level level) {
    MemoryCategory& category = levels_.categories[id];
    const int64_t before_bytes = Footprint(category);
    (category.*series).push_back(level);
    const uint32_t device = category.account.device;
    if (device == format::kNoId || Footprint(category) == before_bytes) return;
    const uint64_t total = totals_[device] += Footprint(category) - before_bytes;
    levels_.devices[device].allocated.push_back({level.time_ns, ClampBytes(total)});
  }

  const model::Trace& trace_;
  const std::vector<Backing> backings_;
  MemoryLevels levels_;
  // By account, and the kind and device of the backing.
  absl::flat_hash_map<std::tuple<uint32_t, int, uint32_t>, uint32_t> category_ids_;
  // By the fields that a memory event has: kind, device and allocator.
  absl::flat_hash_map<std::tuple<int, uint32_t, absl::string_view>, uint32_t> pool_categories_;
  // By device. Unsigned, so that absurd sizes in a damaged trace wrap and do not overflow.
  absl::flat_hash_map<uint32_t, uint64_t> totals_;
  size_t next_event_ = 0;
};

// The process's own samples of a device are preferred to device-wide ones; they are never mixed.
void AddSamples(const model::Trace& trace, MemoryLevels& levels) {
  absl::flat_hash_set<uint32_t> in_use;
  absl::flat_hash_set<uint32_t> has_own_samples;
  for (const pb::Context& context : trace.state.contexts()) in_use.insert(context.device());
  for (const auto& [device, unused] : levels.devices) in_use.insert(device);
  for (const format::MemorySample& sample : trace.records.memory_samples) {
    if (sample.device_wide == 0) has_own_samples.insert(sample.device);
  }
  for (const format::MemorySample& sample : trace.records.memory_samples) {
    const bool device_wide = sample.device_wide != 0;
    if (device_wide && (has_own_samples.contains(sample.device) || !in_use.contains(sample.device)))
      continue;
    DeviceLevels& device = levels.devices[sample.device];
    const int64_t used_bytes = ClampBytes(sample.used_bytes);
    device.device_wide = device_wide;
    device.used.push_back({sample.time_ns, used_bytes});
    if (model::LeftOut(trace.state, base::Detail::kMemory)) continue;
    device.unexplained.push_back(
        {sample.time_ns, used_bytes - LevelAt(device.allocated, sample.time_ns)});
  }
}

int64_t Rise(const Levels& levels, format::Interval time) {
  auto first = absl::c_partition_point(
      levels, [&](const Level& level) { return level.time_ns <= time.start_ns; });
  if (first != levels.begin()) --first;
  int64_t rise_bytes = 0;
  for (auto level = first; level != levels.end(); ++level) {
    rise_bytes = std::max(rise_bytes, level->bytes - first->bytes);
    if (level->time_ns >= time.end_ns()) break;
  }
  return rise_bytes;
}

}  // namespace

int64_t LevelAt(const Levels& levels, int64_t time_ns) {
  const auto after =
      absl::c_partition_point(levels, [&](const Level& level) { return level.time_ns <= time_ns; });
  return after == levels.begin() ? 0 : std::prev(after)->bytes;
}

int64_t Peak(const Levels& levels) {
  int64_t peak_bytes = 0;
  for (const Level& level : levels) peak_bytes = std::max(peak_bytes, level.bytes);
  return peak_bytes;
}

int64_t UnexplainedRise(const DeviceLevels& device, format::Interval time) {
  return std::min(Rise(device.unexplained, time), Rise(device.used, time));
}

MemoryLevels ComputeMemoryLevels(const model::Trace& trace) {
  MemoryLevels levels = LevelsBuilder(trace).Build();
  AddSamples(trace, levels);
  return levels;
}

}  // namespace gpuscope::analysis
