#include "tools/analysis/memory/growth.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "core/base/clock.h"
#include "core/base/tally.h"
#include "core/model/names.h"
#include "tools/analysis/findings/locations.h"
#include "tools/analysis/graphs/churn.h"
#include "tools/analysis/lost_records.h"
#include "tools/analysis/memory/floor.h"
#include "tools/analysis/memory/holders.h"
#include "tools/analysis/memory/periods.h"
#include "tools/analysis/memory/trend.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

// Allocations are reported if they grow by 64 KiB, or rise in 16 periods however little they grow.
constexpr int64_t kMinGrowthBytes = 64 << 10;
constexpr uint64_t kMinRisesOfSmallGrowth = 16;
// The driver's samples are resampled into at most this many slices.
constexpr int64_t kMaxSampleSlices = 32;

// The growth for each step or, if `steps` is 0, for each second.
evidence::GrowthRate RateOf(const Trend& trend, double steps) {
  const double seconds = static_cast<double>(std::max<int64_t>(trend.duration_ns, 1)) / 1e9;
  const double rate = static_cast<double>(trend.bytes) / (steps > 0 ? steps : seconds);
  return {static_cast<uint64_t>(std::clamp(rate + 0.5, 1.0, 1e18)), steps > 0};
}

struct Survivors {
  void Add(int64_t size_bytes) {
    ++count;
    base::Accumulate(bytes, size_bytes);
  }

  uint64_t count = 0;
  int64_t bytes = 0;
};

// The entry with the most bytes. In a tie, the lowest key.
template <class Map>
auto Largest(const Map& survivors) {
  return absl::c_max_element(
      survivors, [](const auto& a, const auto& b) { return a.second.bytes < b.second.bytes; });
}

// Sets the finding's scope to the one that holds the most bytes of the old survivors, and its stack
// to the one that holds the most within that scope. Returns all that the scope still holds.
Survivors LocateLargestHolder(const model::Trace& trace, const Floor& floor, Finding& finding) {
  const auto events = absl::MakeConstSpan(floor.survivors).first(floor.old_survivors);
  const auto path_of = [&](uint32_t event) { return trace.PathOfScope(trace.memory_scope[event]); };
  const auto bytes_of = [&](uint32_t event) {
    return static_cast<int64_t>(trace.records.memory[event].bytes);
  };
  absl::btree_map<uint32_t, Survivors> by_path;
  for (const uint32_t event : events) by_path[path_of(event)].Add(bytes_of(event));
  const uint32_t path = Largest(by_path)->first;
  Survivors held;
  for (const uint32_t event : floor.survivors) {
    if (path_of(event) == path) held.Add(bytes_of(event));
  }
  absl::btree_map<uint32_t, Survivors> by_stack;
  uint32_t scope = kNoRow;
  for (const uint32_t event : events) {
    if (path_of(event) != path) continue;
    scope = trace.memory_scope[event];
    const uint32_t stack = StackOfAllocation(trace, event);
    if (stack != 0) by_stack[stack].Add(bytes_of(event));
  }
  finding.scope = model::PathName(trace.records, path);
  finding.stack = StackOrScopeLine(trace, by_stack.empty() ? 0 : Largest(by_stack)->first, scope);
  return held;
}

// The rows of records.memory that free what was allocated before the trace.
std::vector<uint32_t> FreesOfEarlierMemory(const model::Trace& trace) {
  std::vector<uint32_t> rows;
  if (trace.memory.unmatched_frees == 0) return rows;
  absl::flat_hash_set<std::tuple<uint32_t, uint64_t, uint64_t>> live;
  for (uint32_t row = 0; row < trace.records.memory.size(); ++row) {
    const format::MemoryEvent& event = trace.records.memory[row];
    const std::tuple block(event.allocator, event.address, event.handle);
    if (event.action == pb::MEMORY_ALLOCATE) live.insert(block);
    if (event.action == pb::MEMORY_FREE && live.erase(block) == 0) rows.push_back(row);
  }
  return rows;
}

class GrowthFinder {
 public:
  GrowthFinder(const AnalysisContext& context, const MemoryLevels& levels, Periods periods)
      : context_(context),
        trace_(context.trace),
        levels_(levels),
        periods_(std::move(periods)),
        floors_(FindFloors(trace_, levels, periods_)),
        earlier_frees_(FreesOfEarlierMemory(trace_)) {}

  std::vector<Finding> Find() && {
    // An allocator that leaks makes its backing grow too, and is the one to blame.
    for (const bool tracked : {true, false}) {
      for (uint32_t id = 0; id < levels_.categories.size(); ++id) {
        if (levels_.categories[id].IsTracked() == tracked) CheckCategory(id);
      }
    }
    CheckDevices();
    absl::c_stable_sort(found_, [](const auto& a, const auto& b) { return a.first > b.first; });
    std::vector<Finding> findings;
    findings.reserve(found_.size());
    for (auto& [bytes, finding] : found_) findings.push_back(std::move(finding));
    return findings;
  }

 private:
  // Whether no free can have been lost. A lost free looks like a leak.
  bool HasAllFrees(const MemoryCategory& category) const {
    const pb::MemoryKind kind = category.account.kind;
    if (category.IsTracked() || kind == pb::MEMORY_VMM || kind == pb::MEMORY_VMM_HOST) {
      return !LostHostRecords(trace_);
    }
    return !LostCudaRecords(trace_);
  }

  // With no steps, under a second of growth may be one pass through a model, in which each layer
  // keeps its result until the pass ends. That is assumed if over half of the growth is freed
  // afterwards, or if the trace is from another profiler.
  bool MayBeOnePass(const MemoryCategory& category, const Trend& trend) const {
    if (periods_.steps_per_period > 0 || periods_.to_ns() - periods_.from_ns() >= base::kSecondNs) {
      return false;
    }
    return !trace_.state.imported_from().empty() ||
           Last(category.live) < LevelAt(category.live, periods_.to_ns()) - trend.bytes / 2;
  }

  // A full cache frees an entry from before the trace for each new entry. The ledger counts only
  // the new ones, which looks like growth. It is not reported if such frees make up at least half
  // of it. A free with no size is taken to be as large as the middle one of the surviving
  // allocations.
  bool ReplacesEarlierMemory(uint32_t id, const Trend& trend) const {
    const std::vector<format::MemoryEvent>& events = trace_.records.memory;
    const std::vector<uint32_t>& survivors = floors_[id].survivors;
    const format::MemoryEvent& typical = events[survivors[survivors.size() / 2]];
    double freed_bytes = 0;
    for (const uint32_t row : earlier_frees_) {
      const format::MemoryEvent& event = events[row];
      if (event.time_ns < trend.from_ns || event.time_ns > periods_.to_ns()) continue;
      if (event.kind != typical.kind || event.allocator != typical.allocator) continue;
      freed_bytes += static_cast<double>(event.bytes != 0 ? event.bytes : typical.bytes);
    }
    return 2 * freed_bytes >= static_cast<double>(trend.bytes);
  }

  Finding& Add(int64_t bytes, GrowingMemory memory, FindingEvidence facts) {
    Finding& finding =
        found_.emplace_back(bytes, Finding(FindingKind::kMemoryGrowth, std::move(facts))).second;
    finding.growing = memory;
    return finding;
  }

  void CheckCategory(uint32_t id) {
    const MemoryCategory& category = levels_.categories[id];
    const model::MemoryAccount& account = category.account;
    // A trend needs three rises, and so at least three surviving allocations.
    if (floors_[id].old_survivors < 3 || !HasAllFrees(category) ||
        growing_backings_.contains(std::pair(int{account.kind}, account.device))) {
      return;
    }
    const std::optional<Trend> trend = FindTrend(floors_[id].levels);
    if (!trend || (trend->bytes < kMinGrowthBytes && trend->rises < kMinRisesOfSmallGrowth) ||
        MayBeOnePass(category, *trend) || ReplacesEarlierMemory(id, *trend)) {
      return;
    }
    if (category.backing != pb::MEMORY_UNKNOWN) {
      growing_backings_.emplace(int{category.backing}, account.device);
    }
    evidence::LiveAllocations live;
    live.kind = account.kind;
    live.allocator = account.allocator;
    if (account.device != format::kNoId) live.device = account.device;
    live.rate = RateOf(*trend, static_cast<double>(trend->periods * periods_.steps_per_period));
    live.floor_to_bytes = Last(floors_[id].levels);
    live.floor_from_bytes = live.floor_to_bytes - trend->bytes;
    Finding& finding = Add(trend->bytes, {account.device, id}, std::move(live));
    const Survivors held = LocateLargestHolder(trace_, floors_[id], finding);
    finding.count = held.count;
    std::get<evidence::LiveAllocations>(finding.evidence).held_bytes = held.bytes;
  }

  // The driver's samples are fewer than the steps, and grow further apart over time, so they are
  // read at evenly spaced times and not once in each period.
  std::optional<Trend> TrendOfSamples(const Levels& samples) const {
    Levels inside;
    absl::c_copy_if(samples, std::back_inserter(inside), [&](const Level& sample) {
      return periods_.from_ns() <= sample.time_ns && sample.time_ns <= periods_.to_ns();
    });
    if (inside.size() < 2) return std::nullopt;
    const int64_t slices = std::min(kMaxSampleSlices, static_cast<int64_t>(inside.size() - 1));
    const int64_t slice_ns = (inside.back().time_ns - inside.front().time_ns) / slices;
    Levels even;
    for (int64_t left = slices; left >= 0; --left) {
      const int64_t time_ns = inside.back().time_ns - left * slice_ns;
      even.push_back({time_ns, LevelAt(inside, time_ns)});
    }
    const std::optional<Trend> trend = FindTrend(even);
    return trend && trend->bytes >= kMinUnexplainedGrowthBytes ? trend : std::nullopt;
  }

  // Unexplained memory that rises while executable graphs pile up needs no trend, and is taken to
  // be this process's even if the samples are device-wide. Returns whether it added a finding.
  bool CheckPileUp(uint32_t index, const DeviceLevels& device, const PileUp& pile_up) {
    const int64_t bytes = UnexplainedRise(device, pile_up.time);
    if (bytes < kMinUnexplainedGrowthBytes) return false;
    AddUnexplained({index, device.device_wide, bytes, std::nullopt}).stack = pile_up.stack;
    return true;
  }

  void CheckUnexplained(uint32_t index, const DeviceLevels& device) {
    // Device-wide growth may be another process's.
    if (device.device_wide || periods_.edges_ns.empty()) return;
    const std::optional<Trend> trend = TrendOfSamples(device.unexplained);
    const format::Interval time{periods_.from_ns(), periods_.to_ns() - periods_.from_ns()};
    const int64_t bytes = UnexplainedRise(device, time);
    // Unexplained memory also rises when a recorded free does not lower the driver's count. So used
    // memory must have risen too, by at least half of the trend.
    if (!trend || bytes < trend->bytes / 2) return;
    const auto steps =
        static_cast<double>((periods_.edges_ns.size() - 1) * periods_.steps_per_period);
    const double share_of_time = static_cast<double>(trend->duration_ns) /
                                 static_cast<double>(std::max<int64_t>(time.duration_ns, 1));
    AddUnexplained({index, device.device_wide, bytes, RateOf(*trend, steps * share_of_time)});
  }

  Finding& AddUnexplained(const evidence::UnexplainedMemory& memory) {
    Finding& finding = Add(memory.rise_bytes, {memory.device, kNoRow}, memory);
    finding.count = 1;
    if (!context_.steps.all.empty() && context_.steps.all.back().scope != kNoRow) {
      const uint32_t step = context_.steps.all.back().scope;
      finding.scope = model::PathName(trace_.records, trace_.scope_path[step]);
    }
    return finding;
  }

  void CheckDevices() {
    if (trace_.records.memory_samples.empty() || LostCudaRecords(trace_) || LostHostRecords(trace_))
      return;
    const std::optional<PileUp> pile_up = FindPileUp(context_, FindGraphBuilds(context_));
    for (const auto& [index, device] : levels_.devices) {
      if (!pile_up || !CheckPileUp(index, device, *pile_up)) CheckUnexplained(index, device);
    }
  }

  const AnalysisContext& context_;
  const model::Trace& trace_;
  const MemoryLevels& levels_;
  const Periods periods_;
  const std::vector<Floor> floors_;
  const std::vector<uint32_t> earlier_frees_;
  absl::flat_hash_set<std::pair<int, uint32_t>> growing_backings_;  // kind and device
  std::vector<std::pair<int64_t, Finding>> found_;                  // with the bytes gained
};

}  // namespace

std::vector<Finding> FindMemoryGrowth(const AnalysisContext& context, const MemoryLevels& levels) {
  if (levels.categories.empty() && levels.devices.empty()) return {};
  return GrowthFinder(context, levels, ChoosePeriods(context)).Find();
}

}  // namespace gpuscope::analysis
