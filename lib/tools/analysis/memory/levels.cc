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
int64_t Bounded(uint64_t bytes) { return static_cast<int64_t>(std::min(bytes, uint64_t{1} << 60)); }

// What a category adds to its device's total. Blocks inside other memory are already counted there.
int64_t Footprint(const MemoryPlace& place) {
  if (place.backing != pb::MEMORY_UNKNOWN) return 0;
  return std::max(Last(place.live), Last(place.reserved));
}

class Follower {
 public:
  explicit Follower(const model::Trace& trace) : trace_(trace), backings_(FindBackings(trace)) {}

  MemoryLevels Follow() && {
    const model::MemoryHistory& history = trace_.memory;
    for (uint32_t account = 0; account < history.accounts.size(); ++account) {
      const int64_t bytes = history.accounts[account].bytes;
      if (bytes != 0) Set(PlaceOf(account, {}), &MemoryPlace::live, {0, bytes});
    }
    for (const model::MemoryChange& change : history.changes) {
      ApplyPoolSizesBefore(change.time_ns);
      const bool earlier = change.allocation == model::kEarlierEvent;
      const uint32_t place =
          PlaceOf(change.account, earlier ? Backing() : backings_[change.allocation]);
      levels_.change_place.push_back(place);
      Set(place, &MemoryPlace::live,
          {change.time_ns, Last(levels_.places[place].live) + change.bytes});
    }
    ApplyPoolSizesBefore(INT64_MAX);
    return std::move(levels_);
  }

 private:
  uint32_t PlaceOf(uint32_t account, Backing backing) {
    const auto [entry, added] = place_ids_.try_emplace(
        std::tuple(account, int{backing.kind}, backing.device), levels_.places.size());
    if (!added) return entry->second;
    MemoryPlace& place = levels_.places.emplace_back();
    place.account = trace_.memory.accounts[account];
    place.backing = backing.kind;
    if (place.IsTracked()) place.account.device = backing.device;
    pool_places_.try_emplace(
        std::tuple(int{place.account.kind}, place.account.device,
                   absl::string_view(trace_.memory.accounts[account].allocator)),
        entry->second);
    return entry->second;
  }

  void ApplyPoolSizesBefore(int64_t time_ns) {
    const std::vector<format::MemoryEvent>& events = trace_.records.memory;
    for (; next_event_ < events.size() && events[next_event_].time_ns < time_ns; ++next_event_) {
      const format::MemoryEvent& event = events[next_event_];
      if (event.pool_bytes == 0) continue;
      const auto place = pool_places_.find(
          std::tuple(int{event.kind}, event.device, trace_.records.strings[event.allocator]));
      if (place == pool_places_.end()) continue;
      Set(place->second, &MemoryPlace::reserved, {event.time_ns, Bounded(event.pool_bytes)});
    }
  }

  void Set(uint32_t id, Levels MemoryPlace::*series, Level level) {
    MemoryPlace& place = levels_.places[id];
    const int64_t before_bytes = Footprint(place);
    (place.*series).push_back(level);
    const uint32_t device = place.account.device;
    if (device == format::kNoId || Footprint(place) == before_bytes) return;
    const uint64_t total = totals_[device] += Footprint(place) - before_bytes;
    levels_.devices[device].allocated.push_back({level.time_ns, Bounded(total)});
  }

  const model::Trace& trace_;
  const std::vector<Backing> backings_;
  MemoryLevels levels_;
  // By account, and the kind and device of the backing.
  absl::flat_hash_map<std::tuple<uint32_t, int, uint32_t>, uint32_t> place_ids_;
  // By the fields that a memory event has: kind, device and allocator.
  absl::flat_hash_map<std::tuple<int, uint32_t, absl::string_view>, uint32_t> pool_places_;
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
    const int64_t used_bytes = Bounded(sample.used_bytes);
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

MemoryLevels FollowMemory(const model::Trace& trace) {
  MemoryLevels levels = Follower(trace).Follow();
  AddSamples(trace, levels);
  return levels;
}

}  // namespace gpuscope::analysis
