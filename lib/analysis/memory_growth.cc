#include "analysis/memory_growth.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "analysis/finding_parts.h"
#include "analysis/memory_holders.h"
#include "analysis/memory_trend.h"
#include "analysis/tally.h"
#include "base/clock.h"
#include "base/text.h"
#include "model/names.h"

namespace gpuscope::analysis {
namespace {

using absl::StrCat;
using model::kNoRow;

// Less than this is reported only if it is seen to rise many times.
constexpr int64_t kLeastGrowthBytes = 64 << 10;
constexpr uint64_t kManyRises = 16;
constexpr int64_t kSlicesOfTime = 32;
// Bounds the work on a trace with very many steps and very many places.
constexpr size_t kMostPeriods = 1024;

// The stretches of host time over which growth is looked for.
struct Periods {
  int64_t from_ns() const { return edges_ns.front(); }
  int64_t to_ns() const { return edges_ns.back(); }

  std::vector<int64_t> edges_ns;  // their starts, then the end of the last; or empty
  size_t steps_each = 0;          // 0 for slices of time
};

// CUPTI's records come late, so those at the end of a file that was cut short are missing.
int64_t KnownUntilNs(const model::Trace& trace) {
  if (!LostAny(trace, {base::Loss::kCutShort}) || trace.records.calls.empty()) return INT64_MAX;
  int64_t until_ns = 0;
  for (const format::Call& call : trace.records.calls) until_ns = std::max(until_ns, call.end_ns());
  return until_ns;
}

Periods SteadySteps(const Subject& subject) {
  const int64_t known_until_ns = KnownUntilNs(subject.trace);
  std::vector<int64_t> starts_ns;
  int64_t end_ns = 0;
  for (const Step& step : subject.steps.all) {
    const format::Scope& scope = subject.trace.records.scopes[step.scope];
    if (step.warm_up || scope.start_ns > known_until_ns) continue;
    starts_ns.push_back(scope.start_ns);
    end_ns = std::max(end_ns, scope.end_ns());
  }
  Periods periods{{}, starts_ns.size() / kMostPeriods + 1};
  for (size_t i = 0; i < starts_ns.size(); i += periods.steps_each) {
    periods.edges_ns.push_back(starts_ns[i]);
  }
  if (!starts_ns.empty()) periods.edges_ns.push_back(end_ns);
  return periods;
}

// From the first launch of a kernel to the last, which leaves out loading and tearing down.
Periods SlicesOfWork(const model::Trace& trace) {
  int64_t from_ns = INT64_MAX;
  int64_t to_ns = 0;
  for (size_t row = 0; row < trace.records.operations.size(); ++row) {
    const uint32_t call = trace.operation_call[row];
    if (call == kNoRow || trace.ShapeOf(trace.records.operations[row]).kind != pb::OPERATION_KERNEL)
      continue;
    from_ns = std::min(from_ns, trace.records.calls[call].start_ns);
    to_ns = std::max(to_ns, trace.records.calls[call].start_ns);
  }
  Periods periods;
  if (to_ns - from_ns < kSlicesOfTime) return periods;
  for (int64_t i = 0; i <= kSlicesOfTime; ++i) {
    periods.edges_ns.push_back(from_ns + (to_ns - from_ns) / kSlicesOfTime * i);
  }
  return periods;
}

// "4.0 MiB per step", or "per second" where `steps` is 0.
std::string Rate(const Trend& trend, double steps) {
  const double seconds = static_cast<double>(std::max<int64_t>(trend.duration_ns, 1)) / 1e9;
  const double rate = static_cast<double>(trend.bytes) / (steps > 0 ? steps : seconds);
  return StrCat(base::FormatBytes(static_cast<uint64_t>(std::clamp(rate + 0.5, 1.0, 1e18))),
                steps > 0 ? " per step" : " per second");
}

std::string Title(const MemoryPlace& place) {
  const model::MemoryAccount& account = place.account;
  const std::string what = place.IsTracked()
                               ? StrCat("Memory from allocator ", Clipped(account.allocator))
                               : StrCat(model::MemoryKindName(account.kind), " memory");
  return account.device == format::kNoId ? what : StrCat(what, " on GPU ", account.device);
}

struct Survivors {
  void Add(int64_t size_bytes) {
    ++count;
    Accumulate(bytes, size_bytes);
  }

  uint64_t count = 0;
  int64_t bytes = 0;
};

template <class Map>
auto Largest(const Map& survivors) {
  return absl::c_max_element(
      survivors, [](const auto& a, const auto& b) { return a.second.bytes < b.second.bytes; });
}

// By place: the rows of records.memory allocated in the periods and still live at their end.
std::vector<std::vector<uint32_t>> SurvivingAllocations(const model::Trace& trace,
                                                        const MemoryLevels& levels,
                                                        const Periods& periods) {
  const int64_t period_ns =
      (periods.to_ns() - periods.from_ns()) / static_cast<int64_t>(periods.edges_ns.size() - 1);
  std::vector<uint32_t> event_place(trace.records.memory.size(), kNoRow);
  for (size_t row = 0; row < trace.memory.changes.size(); ++row) {
    const model::MemoryChange& change = trace.memory.changes[row];
    if (change.time_ns < periods.from_ns() || change.allocation == model::kEarlierEvent) continue;
    // The buffers of the last period may be freed just after it.
    const int64_t lifetime_ns = change.time_ns - trace.records.memory[change.allocation].time_ns;
    if (change.time_ns > periods.to_ns() && !(change.frees && lifetime_ns < period_ns)) continue;
    event_place[change.allocation] = change.frees ? kNoRow : levels.change_place[row];
  }
  std::vector<std::vector<uint32_t>> events(levels.places.size());
  for (uint32_t event = 0; event < event_place.size(); ++event) {
    if (event_place[event] != kNoRow) events[event_place[event]].push_back(event);
  }
  return events;
}

// Names the scope that holds the most of `events`, and within it the stack.
Survivors BlameHolder(const model::Trace& trace, const std::vector<uint32_t>& events,
                      Finding& finding) {
  const auto path_of = [&](uint32_t event) { return trace.PathOfScope(trace.memory_scope[event]); };
  const auto bytes_of = [&](uint32_t event) {
    return static_cast<int64_t>(trace.records.memory[event].bytes);
  };
  absl::btree_map<uint32_t, Survivors> by_path;
  for (const uint32_t event : events) by_path[path_of(event)].Add(bytes_of(event));
  const auto [path, held] = *Largest(by_path);
  absl::btree_map<uint32_t, Survivors> by_stack;
  uint32_t scope = kNoRow;
  for (const uint32_t event : events) {
    if (path_of(event) != path) continue;
    scope = trace.memory_scope[event];
    const uint32_t stack = StackOfAllocation(trace, event);
    if (stack != 0) by_stack[stack].Add(bytes_of(event));
  }
  finding.scope = model::PathName(trace.records, path);
  finding.stack = LinesOf(trace, by_stack.empty() ? 0 : Largest(by_stack)->first, scope);
  return held;
}

class GrowthFinder {
 public:
  GrowthFinder(const Subject& subject, const MemoryLevels& levels, Periods periods)
      : subject_(subject),
        trace_(subject.trace),
        levels_(levels),
        periods_(std::move(periods)),
        survivors_(SurvivingAllocations(trace_, levels, periods_)) {}

  std::vector<Finding> Find() && {
    // An allocator that leaks makes its backing grow too, and is the one to blame.
    for (const bool tracked : {true, false}) {
      for (uint32_t id = 0; id < levels_.places.size(); ++id) {
        if (levels_.places[id].IsTracked() == tracked) CheckPlace(id);
      }
    }
    for (const auto& [index, device] : levels_.devices) CheckUnexplained(index, device);
    absl::c_stable_sort(found_, [](const auto& a, const auto& b) { return a.first > b.first; });
    std::vector<Finding> findings;
    findings.reserve(found_.size());
    for (auto& [bytes, finding] : found_) findings.push_back(std::move(finding));
    return findings;
  }

 private:
  // A free that was lost looks like a leak.
  bool IsKnown(const MemoryPlace& place) const {
    const pb::MemoryKind kind = place.account.kind;
    if (place.IsTracked() || kind == pb::MEMORY_VMM || kind == pb::MEMORY_VMM_HOST) {
      return !LostHostRecords(trace_);
    }
    return !LostCudaRecords(trace_);
  }

  // With no steps, a short trace may be one pass, whose layers each keep something until it ends.
  bool MayBeOnePass(const MemoryPlace& place, const Trend& trend) const {
    if (periods_.steps_each > 0 || periods_.to_ns() - periods_.from_ns() >= base::kSecondNs) {
      return false;
    }
    return !trace_.state.imported_from().empty() ||
           Last(place.live) < LevelAt(place.live, periods_.to_ns()) - trend.bytes / 2;
  }

  Finding& Add(const Trend& trend) {
    Finding& finding = found_.emplace_back(trend.bytes, Finding()).second;
    finding.kind = "memory_growth";
    return finding;
  }

  void CheckPlace(uint32_t id) {
    const MemoryPlace& place = levels_.places[id];
    const model::MemoryAccount& account = place.account;
    if (survivors_[id].size() < 3 || !IsKnown(place) ||
        growing_backings_.contains(std::pair(int{account.kind}, account.device))) {
      return;
    }
    const std::optional<Trend> trend = FindTrend(FloorsOf(place.live, periods_.edges_ns));
    if (!trend || (trend->bytes < kLeastGrowthBytes && trend->rises < kManyRises) ||
        MayBeOnePass(place, *trend)) {
      return;
    }
    if (place.backing != pb::MEMORY_UNKNOWN) {
      growing_backings_.emplace(int{place.backing}, account.device);
    }
    Finding& finding = Add(*trend);
    const Survivors held = BlameHolder(trace_, survivors_[id], finding);
    finding.count = held.count;
    finding.message =
        StrCat(Title(place), " grows by ",
               Rate(*trend, static_cast<double>(trend->periods * periods_.steps_each)), "; ",
               base::FormatBytes(held.bytes), " in ", Counted(held.count, "allocation"),
               " made here was not freed.");
    finding.advice =
        "Free each buffer when its work is done, reuse one, or put a limit on the cache that "
        "keeps them.";
  }

  // The samples, which are far fewer than steps, serve as the periods.
  std::optional<Trend> TrendOfSamples(const Levels& samples) const {
    Levels inside;
    absl::c_copy_if(samples, std::back_inserter(inside), [&](const Level& sample) {
      return periods_.from_ns() <= sample.time_ns && sample.time_ns <= periods_.to_ns();
    });
    const std::optional<Trend> trend = FindTrend(inside);
    return trend && trend->bytes >= kLeastUnexplainedGrowthBytes ? trend : std::nullopt;
  }

  void CheckUnexplained(uint32_t index, const DeviceLevels& device) {
    // Device-wide growth may be another process's.
    if (device.device_wide || LostCudaRecords(trace_) || LostHostRecords(trace_)) return;
    const std::optional<Trend> trend = TrendOfSamples(device.unexplained);
    const int64_t from_ns = periods_.from_ns();
    const int64_t to_ns = periods_.to_ns();
    if (!trend || RiseBetween(device.used, from_ns, to_ns) < trend->bytes / 2) return;
    const auto steps = static_cast<double>((periods_.edges_ns.size() - 1) * periods_.steps_each);
    const double share_of_time = static_cast<double>(trend->duration_ns) /
                                 static_cast<double>(std::max<int64_t>(to_ns - from_ns, 1));
    Finding& finding = Add(*trend);
    if (!subject_.steps.all.empty()) {
      const uint32_t step = subject_.steps.all.back().scope;
      finding.scope = model::PathName(trace_.records, trace_.scope_path[step]);
    }
    finding.count = trend->rises;
    finding.message =
        StrCat("Memory on GPU ", index, " that no allocation explains grows by ",
               Rate(*trend, steps * share_of_time), ", ",
               base::FormatBytes(RiseBetween(device.unexplained, from_ns, to_ns)), " in all.");
    finding.advice =
        "Look for executable graphs, modules, streams or library handles that are created and "
        "never destroyed.";
  }

  const Subject& subject_;
  const model::Trace& trace_;
  const MemoryLevels& levels_;
  const Periods periods_;
  const std::vector<std::vector<uint32_t>> survivors_;
  absl::flat_hash_set<std::pair<int, uint32_t>> growing_backings_;  // kind and device
  std::vector<std::pair<int64_t, Finding>> found_;                  // with the bytes gained
};

}  // namespace

std::vector<Finding> FindMemoryGrowth(const Subject& subject, const MemoryLevels& levels) {
  Periods periods = subject.steps.all.empty() ? SlicesOfWork(subject.trace) : SteadySteps(subject);
  if (periods.edges_ns.empty()) return {};
  return GrowthFinder(subject, levels, std::move(periods)).Find();
}

}  // namespace gpuscope::analysis
