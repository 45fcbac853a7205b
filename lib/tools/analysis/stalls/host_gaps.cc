// Finds host_gap: the program's own code on the critical path, by scope and by Python function.
#include <algorithm>
#include <string>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "core/base/tally.h"
#include "core/model/frame_owners.h"
#include "core/model/left_out.h"
#include "core/model/names.h"
#include "tools/analysis/findings/locations.h"
#include "tools/analysis/intervals.h"
#include "tools/analysis/pauses.h"
#include "tools/analysis/prediction/edits.h"
#include "tools/analysis/stalls/places.h"
#include "tools/analysis/stalls/python_frames.h"
#include "tools/analysis/stalls/sampled_gaps.h"
#include "tools/analysis/stalls/search.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

struct HostStretch {
  uint32_t task;
  int64_t ns;              // of the task, that belongs to the group
  bool is_repeat = false;  // of a collection that has stopped another thread too
};
using HostStretches = std::vector<HostStretch>;

using GapCause = evidence::HostCode::Cause;

// What tells one piece of host code from another.
struct HostCodeKey {
  GapCause cause = GapCause::kOwnCode;
  uint32_t family = 0;  // of its scope
  uint32_t site = 0;    // of a recorded Python function
  uint32_t line = 0;    // that samples show, or of a call nearby
  uint32_t calling_line = 0;

  auto Tied() const { return std::tie(cause, family, site, line, calling_line); }
  bool operator<(const HostCodeKey& other) const { return Tied() < other.Tied(); }
};

struct HostCodeGroup {
  HostStretches stretches;
  double critical_ns = 0;
  GapCause cause = GapCause::kOwnCode;
  uint32_t scope = kNoRow;
  uint32_t frame = kNoRow;  // a recorded Python frame
  const SampledPlace* sampled = nullptr;
  uint32_t stack = 0;  // of a call nearby, if there is none of those
};

std::string NameOfStack(const format::Records& records, uint32_t stack) {
  return model::FirstPlaceName(model::BlamedLines(records, stack));
}

void AddSamples(const format::Records& records, const SampledPlace& place,
                evidence::HostCode& code) {
  code.samples = place.samples;
  code.samples_at_line = place.line.samples;
  for (const SampledPlace::Line& line : place.other_lines)
    code.other_lines.emplace_back(line.samples, NameOfStack(records, line.frame));
  code.caller = NameOfStack(records, records.stacks[place.line.frame].caller);
  // A line that the loader calls, such as a dataset's, is slow code like any other.
  const bool is_blocked = model::IsBlockedInStandardLibrary(records, records.stacks[place.stack]);
  if (is_blocked)
    code.cause =
        IsInDataLoader(records, place.stack) ? GapCause::kDataLoader : GapCause::kWaitsForInput;
}

class HostGapFinder {
 public:
  explicit HostGapFinder(StallSearch& search)
      : search_(search),
        trace_(search.trace),
        graph_(search.graph),
        steps_(search.pricer.context.steps),
        sampled_(search),
        collections_(GarbageCollections(search.trace)) {}

  void Find() {
    for (const replay::Thread& thread : graph_.threads) {
      uint32_t stack = 0;
      for (uint32_t index = thread.begin; index < thread.end; ++index) {
        const replay::Task& task = graph_.tasks[index];
        if (task.call != kNoRow && graph_.calls[task.call].stack != 0)
          stack = graph_.calls[task.call].stack;
        if (task.kind == replay::TaskKind::kHostCode && search_.IsOpen(index))
          Add(index, thread, stack);
      }
    }
    ForEachCostliest(search_.pricer, groups_, [&](HostCodeGroup& group) { Propose(group); });
  }

 private:
  // The time that a framework spends around the CUDA calls of an operator is not the program's.
  int64_t OperatorNs(uint32_t index, const replay::Thread& thread) const {
    const replay::Task& task = graph_.tasks[index];
    int64_t ns = 0;
    for (const int direction : {-1, 1}) {
      uint32_t other = index + direction;
      // Steps that are not marked begin between a call and its host code.
      while (other >= thread.begin && other < thread.end &&
             graph_.tasks[other].kind == replay::TaskKind::kJoin)
        other += direction;
      if (other < thread.begin || other >= thread.end || graph_.tasks[other].call == kNoRow)
        continue;
      const uint32_t scope =
          OutermostOperator(trace_, graph_.calls[graph_.tasks[other].call].scope);
      const int64_t inside_ns = scope == kNoRow ? 0 : OverlapNs(task, trace_.records.scopes[scope]);
      if (inside_ns <= kMaxDispatchNs) ns += inside_ns;
    }
    return ns;
  }

  void Add(uint32_t index, const replay::Thread& thread, uint32_t nearest_stack) {
    const replay::Task& task = graph_.tasks[index];
    const int64_t ns = search_.OwnNs(index) - OperatorNs(index, thread);
    if (ns <= 0) return;
    // These two stop a thread at whichever line it happens to be, so each is one group.
    if (const int64_t collecting_ns = collections_.Within(task); collecting_ns > ns / 2) {
      HostCodeGroup& group =
          Join({GapCause::kGarbageCollection}, index, std::min(ns, collecting_ns));
      size_t collection = 0;
      collections_.At(task.start_ns + task.duration_ns / 2, collection);
      group.stretches.back().is_repeat = !seen_collections_.insert(collection).second;
      return;
    }
    const SampledPlace* const sampled = sampled_.PlaceOf(index);
    if (sampled != nullptr && sampled->waits_for_gil) {
      Join({GapCause::kGil}, index, ns);
      return;
    }
    const PythonFrameIndex::Spent spent = search_.frames.Dominant(task.thread, task);
    HostCodeKey key{GapCause::kOwnCode, search_.sites.FamilyOf(task.scope)};
    if (spent.frame != kNoRow) {
      key.site = trace_.records.python_frames[spent.frame].site;
    } else if (sampled != nullptr) {
      key.line = search_.sites.LineOf(sampled->line.frame);
      key.calling_line = search_.sites.LineOf(trace_.records.stacks[sampled->line.frame].caller);
    } else if (task.scope == kNoRow) {
      key.line = search_.sites.LineOf(nearest_stack);
    }
    HostCodeGroup& group = Join(key, index, spent.frame == kNoRow ? ns : std::min(ns, spent.ns));
    group.scope = task.scope;
    group.frame = spent.frame;
    if (sampled == nullptr) {
      if (key.line != 0) group.stack = nearest_stack;
    } else if (group.sampled == nullptr || group.sampled->samples < sampled->samples) {
      group.sampled = sampled;
    }
  }

  HostCodeGroup& Join(const HostCodeKey& key, uint32_t index, int64_t ns) {
    HostCodeGroup& group = groups_[key];
    group.cause = key.cause;
    group.stretches.push_back({index, ns});
    if (search_.pricer.critical[index])
      group.critical_ns += graph_.tasks[index].weight * static_cast<double>(ns);
    return group;
  }

  size_t StepOf(const HostStretch& stretch) const {
    const int64_t time_ns = graph_.tasks[stretch.task].start_ns;
    return absl::c_partition_point(
               steps_.all, [&](const Step& step) { return step.host.start_ns <= time_ns; }) -
           steps_.all.begin();
  }

  // If over half of the group's time on the critical path is in a few steps that take far longer
  // than the others, returns the longest stretch of each such step, with the time beyond the usual.
  HostStretches Pauses(const HostStretches& stretches) const {
    struct InStep {
      int64_t ns = 0;
      HostStretch longest{0, 0};
    };
    absl::btree_map<size_t, InStep> by_step;
    int64_t total_ns = 0, paused_ns = 0;
    for (const HostStretch& stretch : stretches) {
      InStep& step = by_step[StepOf(stretch)];
      base::Accumulate(step.ns, stretch.ns);
      if (search_.pricer.critical[stretch.task]) base::Accumulate(total_ns, stretch.ns);
      if (stretch.ns > step.longest.ns) step.longest = stretch;
    }
    std::vector<int64_t> times_ns(std::max(by_step.size(), graph_.spans.size()));
    absl::c_transform(by_step, times_ns.begin(), [](const auto& entry) { return entry.second.ns; });
    const int64_t usual_ns = base::Percentile(times_ns, 50).value_or(0);
    HostStretches pauses;
    for (const auto& [index, step] : by_step) {
      const int64_t excess_ns = std::min(step.ns - usual_ns, step.longest.ns);
      if (excess_ns / 2 <= usual_ns || excess_ns < kMaxDispatchNs) continue;
      pauses.push_back({step.longest.task, excess_ns});
      if (search_.pricer.critical[step.longest.task]) base::Accumulate(paused_ns, excess_ns);
    }
    return paused_ns > total_ns / 2 && !steps_.origin.may_be_layers ? pauses : HostStretches();
  }

  // On a busy machine the sampler misses some waits for the GIL. A few gaps as long as those, of
  // which nothing is known, are no reason to blame a line.
  bool MayBeMissedGilWaits(const HostCodeGroup& group, int64_t mean_ns) const {
    const auto gil = groups_.find({GapCause::kGil});
    if (gil == groups_.end() || group.cause != GapCause::kOwnCode || group.sampled != nullptr ||
        group.frame != kNoRow || group.critical_ns > gil->second.critical_ns)
      return false;
    return static_cast<double>(mean_ns) * static_cast<double>(gil->second.stretches.size()) >
           gil->second.critical_ns / 2;
  }

  void Propose(HostCodeGroup& group) {
    // Outside a loop that the program marks, a single pause is just the program moving to its next
    // phase. And if the settings left calls out, it may be one slow call.
    if (!steps_.origin.IsMarked() || model::LeftOut(trace_.state, base::Detail::kOtherCalls))
      DropOneOffs(search_, group.stretches);
    const HostStretches pauses =
        group.cause == GapCause::kGarbageCollection ? group.stretches : Pauses(group.stretches);
    const HostStretches& stretches = pauses.empty() ? group.stretches : pauses;
    int64_t longest_ns = 0;
    for (const HostStretch& stretch : stretches) longest_ns = std::max(longest_ns, stretch.ns);
    replay::Edit edit;
    WeightedTally times;
    for (const auto& [task, ns, is_repeat] : stretches) {
      edit.Shorten(graph_, task, ns);
      if (!pauses.empty()) search_.interrupted_ns[task] += ns;
      // The few instructions around a call are no occurrences of their own.
      if (pauses.empty() && ns < std::min(longest_ns / 100, kMaxDispatchNs / 10)) continue;
      if (!is_repeat) times.Add(graph_.tasks[task], ns);
    }
    // Gaps of a few microseconds are the cost of making calls, and a few brief ones are noise.
    if (times.mean_ns() < (times.count() < 8 ? 100'000 : 20'000)) return;
    if (MayBeMissedGilWaits(group, times.mean_ns())) return;
    evidence::HostCode code{times.mean_ns(), !pauses.empty(),
                            group.sampled == nullptr && group.stack != 0, group.cause};
    if (group.sampled != nullptr) {
      AddSamples(trace_.records, *group.sampled, code);
      group.stack = group.sampled->stack;
    }
    Finding* const finding =
        search_.Propose(FindingKind::kHostGap, std::move(code), std::move(edit));
    if (finding == nullptr) return;
    finding->count = times.count();
    PlaceTally places(search_.pricer);
    for (const HostStretch& stretch : stretches)
      places.Add(graph_.tasks[stretch.task].scope, 0, static_cast<double>(stretch.ns));
    finding->scope = model::PathName(trace_.records, trace_.PathOfScope(places.CommonScope(0.75)));
    if (group.cause == GapCause::kGarbageCollection) finding->scope = "gc";
    finding->stack = group.frame != kNoRow ? search_.frames.Lines(group.frame)
                                           : StackOrScopeLine(trace_, group.stack, group.scope);
  }

  StallSearch& search_;
  const model::Trace& trace_;
  const replay::Graph& graph_;
  const Steps& steps_;
  const SampledGaps sampled_;
  const model::IntervalSet collections_;
  absl::flat_hash_set<size_t> seen_collections_;
  absl::btree_map<HostCodeKey, HostCodeGroup> groups_;
};

}  // namespace

void FindHostGaps(StallSearch& search) {
  double critical_ns = 0;
  for (uint32_t index = 0; index < search.graph.tasks.size(); ++index) {
    const replay::Task& task = search.graph.tasks[index];
    if (task.kind == replay::TaskKind::kHostCode && search.pricer.critical[index] &&
        search.IsOpen(index))
      critical_ns += task.weight * static_cast<double>(task.duration_ns);
  }
  if (search.pricer.ShareOf(critical_ns) >= kMinGainShare * 3 / 4) HostGapFinder(search).Find();
}

}  // namespace gpuscope::analysis
